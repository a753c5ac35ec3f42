import numpy as np
import pytest

import slimvec
from benchmarks.recall import create_collection, measure_recall, measure_shrink
from benchmarks.variants import Dataset
from slimvec.contract.fixtures import create_embeddings
from slimvec.migration import shrink, verification
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.rows import Rows
from slimvec.tuning import index_calibration
from slimvec.tuning.confidence import compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset


@pytest.fixture(scope="module")
def collection(sample):
    with create_collection(sample.vectors) as collection:
        yield collection


@pytest.mark.parametrize("target", [0.95, 0.98, 0.995])
@pytest.mark.slow
def test_estimated_recall_holds_on_real_queries(sample, collection, target):
    report = collection.shrink(target)
    assert (report.switched, report.measured) == (True, False)
    assert "estimated" in report.verdict
    assert report.after.ram * 5 < 4 * sample.vectors.size
    assert min(measure_recall(collection, sample.vectors, sample.queries, k) for k in (1, 10, 100)) >= target


def test_real_queries_give_measured_recall(sample, collection):
    report = collection.shrink(queries=sample.queries[:500])
    assert report.measured
    assert report.recall > report.lower_bound >= 0.98
    assert measure_recall(collection, sample.vectors, sample.queries[500:]) >= 0.98


def test_too_few_queries_are_satisfied_but_not_measured(sample, collection):
    random_queries = np.random.default_rng(0).standard_normal((30, 384)).astype(np.float32)
    random_queries /= np.linalg.norm(random_queries, axis=1, keepdims=True)
    report = collection.shrink(queries=random_queries, recipe="balanced192,pq32")
    assert not report.measured
    assert any("too few" in note for note in report.notes)
    assert measure_recall(collection, sample.vectors, random_queries) >= 0.96


@pytest.mark.slow
def test_max_bytes_is_respected_or_raises_recall_error(sample, tmp_path):
    collection = slimvec.open(tmp_path, dim=384)
    collection.upsert(sample.ids[:3000], sample.vectors[:3000])
    assert collection.shrink(max_bytes=36).after.ram <= 36 * len(collection)
    with pytest.raises(slimvec.RecallError, match="no plan fits in 4 bytes"):
        collection.shrink(max_bytes=4)


@pytest.mark.slow
def test_unreachable_recall_switches_nothing(sample, monkeypatch):
    monkeypatch.setattr(index_calibration, "MAX_SHORTLIST_FACTOR", 20)
    with create_collection(sample.vectors) as collection:
        with pytest.raises(slimvec.RecallError, match="nothing was switched"):
            collection.shrink(recipe="truncate4")
        assert list(collection.status().sizes) == ["original"]


@pytest.mark.slow
def test_failed_verification_falls_back_to_larger_recipe(sample, monkeypatch):
    attempted_code_bytes = []

    def fail_first_verification(adapter, version, *more):
        attempted_code_bytes.append(Recipe.parse(version.recipe).code_bytes(384))
        if len(attempted_code_bytes) == 1:
            raise slimvec.RecallError("not on this index")
        return verification.verify_version(adapter, version, *more)

    monkeypatch.setattr(shrink, "verify_version", fail_first_verification)
    with create_collection(sample.vectors[:4000]) as collection:
        assert collection.shrink().code_bytes == attempted_code_bytes[1] > attempted_code_bytes[0]


@pytest.mark.slow
def test_recall_holds_after_tenfold_growth(sample):
    rows = np.random.default_rng(0).permutation(sample.vectors)
    with create_collection(rows[:1000]) as collection:
        assert collection.shrink().switched
        collection.upsert(range(1000, len(rows)), rows[1000:])
        assert measure_recall(collection, rows, sample.queries) >= 0.98


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.slow
def test_recall_holds_with_unequal_norms(sample, metric):
    rows = sample.vectors * np.random.default_rng(0).lognormal(0, 0.3, (len(sample.vectors), 1)).astype("f4")
    with create_collection(rows, metric) as collection:
        assert collection.shrink().switched
        assert measure_recall(collection, rows, sample.queries) >= 0.98


def test_dataset_splits_are_disjoint():
    rows, queries = create_embeddings(3000), create_embeddings(600, 1)
    sample = Rows(list(range(3000)), rows, [{}] * 3000)
    dataset = TuningDataset.from_sample(
        sample, 3000, "dot", np.concatenate([queries, queries]), RecallTarget()
    )
    splits = [
        {row.tobytes() for row in queries.vectors}
        for queries in (dataset.validation_queries, dataset.test_queries)
    ]
    assert not splits[0] & splits[1]
    assert sum(map(len, splits)) == len(dataset.validation_queries) + len(dataset.test_queries) < 600
    dataset = TuningDataset.from_sample(sample, 3000, "dot", None, RecallTarget())
    assert not set(dataset.training_rows.ids) & {
        row_id
        for origin in (dataset.validation_queries + dataset.test_queries).origins
        for row_id in origin.ids
    }


def test_lower_bound_covers_clustered_misses():
    random = np.random.default_rng(0)
    trials = [random.binomial(10, random.beta(9.8, 0.2, 400)) / 10 for _ in range(1000)]
    assert np.mean([compute_recall_interval(recalls, 10)[0] <= 0.98 for recalls in trials]) >= 0.975


@pytest.mark.long
def test_target_holds_in_forty_seeded_runs(sample):
    recalls = []
    for seed in range(40):
        given, unseen = np.array_split(np.random.default_rng(seed).permutation(sample.queries), 2)
        dataset = Dataset(sample.vectors, unseen if seed % 2 else sample.queries)
        recalls.append(measure_shrink(dataset, queries=given if seed % 2 else None, seed=seed).recall)
    assert sum(recall >= 0.98 for recall in recalls) >= 38
