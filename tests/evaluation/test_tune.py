import tempfile

import numpy as np
import pytest

import slimvec
from slimvec.adapter.waiting import is_lifecycle_step
from slimvec.evaluation import candidates
from slimvec.model.metric import normalize_rows


def compute_recall(results, exact_results):
    match_counts = [
        len({hit.id for hit in hits} & {hit.id for hit in exact_hits})
        for hits, exact_hits in zip(results, exact_results, strict=True)
    ]
    return np.mean(match_counts) / 10


def compute_pass_rate(results, threshold):
    return np.mean([hit.score >= threshold for hits in results for hit in hits])


@pytest.mark.slow
def test_default_run_evaluates_reference_and_native_recipes(report):
    results = {result.recipe: result for result in report.candidates}
    assert {"balanced64", "pca64", "whiten64", "truncate64", "full,int8", "full,bit384"} <= results.keys()
    assert results["balanced64"].shortlist < results["truncate64"].shortlist
    assert results["truncate32"].past_cliff and not report.recommended.past_cliff
    assert all(result.interval[0] >= 0.98 for result in results.values() if result.reached)
    assert 0 < report.recommended.timing.p50_ms <= report.recommended.timing.p95_ms


@pytest.mark.slow
def test_recommendation_matches_shrink_without_side_effects(labeled_data, tmp_path, monkeypatch):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    monkeypatch.setattr(candidates, "_MEASUREMENT_BUDGET_FLOPS", 0)
    with slimvec.open(tmp_path / "store", dim=384) as collection:
        collection.upsert(labeled_data.ids, labeled_data.vectors)
        initial_status = collection.status()
        report = slimvec.tune(collection, labeled_data.queries)
        assert collection.status() == initial_status
        assert not list(temporary_directory.iterdir())
        shrink_report = collection.shrink(queries=labeled_data.queries)
    assert report.recommended.recipe == shrink_report.recipe
    assert report.recommended.shortlist == pytest.approx(shrink_report.shortlist, rel=0.4)
    assert [result for result in report.candidates if result.scope == "collection"] == [report.recommended]
    assert "extrapolated" in report.to_html()


@pytest.mark.parametrize(
    ("row_count", "k", "expected_reason"), [(600, 10, "too small"), (1200, 160, "faster than exact search")]
)
def test_rejection_reason_matches_shrink(labeled_data, row_count, k, expected_reason):
    vectors, queries = labeled_data.vectors[:row_count, :64], labeled_data.queries[:, :64]
    report = slimvec.tune(vectors, queries, k=k)
    with slimvec.open(":memory:", dim=64) as collection:
        collection.upsert(range(row_count), vectors)
        shrink_report = collection.shrink(queries=queries, k=k)
    assert report.recommended is None and not shrink_report.switched
    assert expected_reason in report.reason and report.reason in shrink_report.verdict


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
def test_recall_and_thresholds_match_real_store(labeled_data, metric):
    queries = labeled_data.queries
    norms = np.random.default_rng(0).uniform(0.8, 1.3, (len(labeled_data.vectors), 1))
    vectors = labeled_data.vectors * norms
    transform = slimvec.fit(vectors, "balanced96,int8", metric=metric)
    slices = {"all": range(len(queries))}
    report = slimvec.tune(vectors, queries, metric=metric, transform=transform, slices=slices)
    with slimvec.open(":memory:", dim=384, metric=metric) as collection:
        collection.upsert(range(len(vectors)), vectors)
        collection.shrink(transform=transform, queries=queries)
        exact = collection.search_batch(queries, exact=True)
        one_pass = collection.search_batch(queries, rescore=False)
        two_pass = collection.search_batch(queries, shortlist=report.recommended.shortlist)
    slice_result = report.recommended.slices[0]
    assert compute_recall(one_pass, exact) == pytest.approx(slice_result.recall_one_pass, abs=0.005)
    assert compute_recall(two_pass, exact) == pytest.approx(slice_result.recall, abs=0.005)
    median = report.thresholds[2]
    expected_pass_rate = compute_pass_rate(exact, median.old)
    assert compute_pass_rate(one_pass, median.new) == pytest.approx(expected_pass_rate, abs=0.07)


def test_given_transform_is_compared_with_refitted_recipe(labeled_data):
    reversed_vectors = normalize_rows(labeled_data.vectors[:, ::-1].copy())
    mismatched_transform = slimvec.fit(reversed_vectors, "balanced64")
    report = slimvec.tune(labeled_data.vectors, labeled_data.queries, transform=mismatched_transform)
    results = {result.role: result for result in report.candidates}
    assert results["transform"].shortlist > 2 * results["reference"].shortlist
    assert any("Fitted to this collection" in note for note in report.notes)


def test_ram_includes_transform(labeled_data):
    transform = slimvec.fit(labeled_data.vectors, "balanced64")
    report = slimvec.tune(labeled_data.vectors, transform=transform)
    [result] = [result for result in report.candidates if result.role == "transform"]
    code_bytes = len(labeled_data.vectors) * result.code_bytes
    assert result.size.ram >= code_bytes + transform.search_bytes > code_bytes + 4 * 64 * transform.dim


def test_recipe_below_target_recall_is_not_recommended(sample):
    report = slimvec.tune(sample.vectors, sample.queries[:300], recipes="truncate2")
    assert report.recommended is None and not report.candidates[0].reached
    assert report.verdict.startswith("No recipe reaches")


def test_small_collection_keeps_exact_search(labeled_data):
    report = slimvec.tune(labeled_data.vectors[:100, :32], labeled_data.queries[:5, :32])
    assert report.recommended is None
    assert "too small" in report.reason and report.reason in report.to_html()


def test_every_step_runs_under_wait_policy(labeled_data):
    has_policy = set()
    slimvec.tune(
        labeled_data.vectors[:300, :32],
        recipes="truncate16",
        progress=lambda step, completed, total: has_policy.add(is_lifecycle_step()),
    )
    assert has_policy == {True}


def test_duplicate_rows_do_not_reduce_recall(labeled_data):
    vectors = np.repeat(labeled_data.vectors[:500], 3, axis=0)
    report = slimvec.tune(vectors, labeled_data.queries, recipes="full")
    assert report.candidates[0].recall_one_pass == 1


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"recall": 2}, "recall is 2"),
        ({"recipes": ["pca999"]}, "only 384"),
        ({"backend": "nothing"}, "no backend is named"),
        ({"queries": np.ones((5, 7))}, "7 dimensions; expected 384"),
        ({"queries": None, "qrels": {"0": {"0": 1}}}, "pass queries too"),
        ({"qrels": {"other": {"0": 1}}}, "no query id in qrels"),
        ({"qrels": {"0": {"other": 1}}}, "no document id in qrels"),
        ({"qrels": [1]}, "expected a path"),
        ({"qrels": {"0": {"7": 1}}, "ids": [7] * 600}, "more than once"),
        ({"slices": {"a": ["other"]}}, "no query id in slices"),
        ({"compare": np.ones((600, 8))}, "a comparison needs"),
        ({"ids": [1]}, "1 ids and 600 vectors"),
        ({"vectors": np.full((600, 384), np.nan)}, "NaN"),
        ({"vectors": np.ones((9, 384))}, "got 9 rows"),
        ({"vectors": "missing.npy"}, "missing.npy"),
    ],
)
def test_invalid_argument_raises_descriptive_error(labeled_data, arguments, expected_message):
    defaults = {
        "vectors": labeled_data.vectors[:600],
        "queries": labeled_data.queries,
        "recipes": "truncate64",
    }
    with pytest.raises(slimvec.Error, match=expected_message):
        slimvec.tune(**(defaults | arguments))


@pytest.mark.long
def test_thorough_run_times_finalists_on_all_rows(sample):
    noise = np.random.default_rng(0).normal(0, 0.02, (60_000, 64))
    vectors = np.tile(sample.vectors[:, :64], (6, 1)) + noise
    report = slimvec.tune(vectors, sample.queries[:, :64], recipes="balanced64,q4", thorough=True)
    assert report.recommended.timing.rows == 60_000
