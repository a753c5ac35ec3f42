"""Data on which a query derived from a document is easier than a real query."""

import resource
import subprocess
import sys

import numpy as np
import pytest

import slimvec
from benchmarks import variants
from benchmarks.recall import create_collection, measure_recall
from slimvec.model.metric import normalize_rows

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset(sample):
    return variants.Dataset(sample.vectors, sample.queries)


@pytest.fixture(scope="module")
def other_model(dataset):
    """The same embeddings in another basis and far off center, as some models produce them."""
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.standard_normal((384, 384)))[0].astype(np.float32)
    offset = 2 * normalize_rows(random.standard_normal((1, 384), np.float32))
    return variants.Dataset(*(normalize_rows(vectors @ rotation + offset) for vectors in dataset[:2]))


@pytest.mark.parametrize(("copy_count", "noise", "k"), [(2, 0.1, 1), (12, 0.2, 10), (50, 0.5, 10)])
def test_near_copies_meet_the_target(dataset, copy_count, noise, k):
    documents, queries, _ = variants.create_near_copies(dataset, copy_count, noise, 4000, seed=0)
    with create_collection(documents) as collection:
        assert collection.shrink(k=k).switched
        assert measure_recall(collection, documents, queries, k) >= 0.98
        assert collection.check().status == "healthy"


def test_check_detects_near_copies_added_after_shrink(dataset):
    documents, queries, _ = variants.create_near_copies(dataset, 40, 0.2, 4000, seed=0)
    with create_collection(dataset.documents[:4000]) as collection:
        collection.shrink(0.95, recipe="balanced384,q2")
        collection.upsert(range(4000), documents)
        assert measure_recall(collection, documents, queries) < 0.93
        assert any(reason.startswith("Recall@10") for reason in collection.check().reasons)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_stored_rows_as_queries_are_treated_as_documents(dataset, dtype, monkeypatch):
    monkeypatch.setattr("slimvec.migration.shrink.get_sample_size", lambda dim: 3000)
    stored = 3 * dataset.documents[:1500].astype(dtype)
    with create_collection(dataset.documents) as collection:
        report = collection.shrink(queries=stored)
        assert (report.switched, report.measured) == (True, False)
        assert any("1,500 of the queries are stored rows" in note for note in report.notes)
        assert measure_recall(collection, dataset.documents, dataset.queries) >= 0.98
        assert not collection.check(queries=stored).measured


def test_real_queries_among_stored_rows_still_measure_the_recall(dataset):
    with create_collection(dataset.documents[:4000]) as collection:
        assert collection.shrink(
            queries=np.concatenate([dataset.documents[:2000], dataset.queries[:500]])
        ).measured
        assert measure_recall(collection, dataset.documents[:4000], dataset.queries[500:]) >= 0.98


def test_repeated_queries_do_not_measure_the_recall(dataset):
    noise = np.random.default_rng(0).normal(0, 0.001, (500, 384))
    for queries in (np.repeat(dataset.queries[:10], 50, axis=0), dataset.documents[:500]):
        with create_collection(dataset.documents[:2000]) as collection:
            assert not collection.shrink(queries=queries + noise, dry_run=True).measured


def test_outlier_does_not_make_real_queries_count_as_stored(dataset):
    documents = dataset.documents[:2000].copy()
    documents[0] *= 3000
    with create_collection(documents, "l2") as collection:
        report = collection.shrink(queries=dataset.queries, recipe="full,f16", dry_run=True)
    assert report.measured
    assert not any("stored rows" in note for note in report.notes)


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
@pytest.mark.parametrize("distinct_count", [1, 10])
def test_exact_duplicates_are_not_misses(dataset, metric, distinct_count):
    documents = np.repeat(dataset.documents[:distinct_count, :32], 600 // distinct_count, axis=0)
    with create_collection(documents, metric) as collection:
        assert collection.shrink(recipe="full,q4").lower_bound >= 0.98
        assert collection.check().status == "healthy"


def test_dot_with_skewed_norms_serves_queries_orthogonal_to_the_mean(dataset):
    offset = 0.5 * normalize_rows(np.ones((1, 384), np.float32))
    shifted = dataset._replace(documents=normalize_rows(dataset.documents[:3000] + offset))
    documents, queries, metric = variants.skew_norms(shifted, "dot", 1.5, seed=0)
    with create_collection(documents, metric) as collection:
        assert collection.shrink().switched
        assert measure_recall(collection, documents, queries) >= 0.98


def test_distant_cluster_is_served(dataset, other_model):
    documents, queries, _ = variants.add_distant_cluster(dataset, other_model, 0.036, seed=0)
    with create_collection(documents) as collection:
        assert collection.shrink().switched
        assert measure_recall(collection, documents, queries) >= 0.98


def test_distant_cluster_outside_the_given_queries_is_named(dataset, other_model):
    documents = np.concatenate([dataset.documents, other_model.documents[:300]])
    with create_collection(documents) as collection:
        report = collection.shrink(queries=dataset.queries)
        assert collection.check(queries=dataset.queries).status == "healthy"
    (note,) = (note for note in report.notes if "near the rows with ids" in note)
    assert int(note.partition("with ids ")[2].partition(",")[0]) >= len(dataset.documents)


def test_check_detects_a_distant_cluster(dataset, other_model):
    with create_collection(dataset.documents) as collection:
        collection.shrink()
        collection.upsert(range(10**6, 10**6 + 200), other_model.documents[:200])
        health = collection.check()
        assert health.status == "drifted"
        assert any("with ids 1000" in reason for reason in health.reasons)
        assert collection.check(refit=True).status == "healthy"


@pytest.mark.parametrize("seed", [1, 2])
def test_lower_bound_holds_on_image_patches(seed):
    documents, queries, metric = variants.create_image_patches(30_000, 1000, seed)
    with create_collection(documents, metric) as collection:
        report = collection.shrink(seed=seed)
        assert measure_recall(collection, documents, queries) >= report.lower_bound >= 0.98


def test_highest_target_is_verified_at_k_1(dataset):
    with create_collection(dataset.documents[:3000]) as collection:
        assert collection.shrink(0.999, k=1).lower_bound >= 0.999
        assert measure_recall(collection, dataset.documents[:3000], dataset.queries, 1) >= 0.998


def test_plan_no_faster_than_exact_search_is_not_switched_to(dataset):
    documents = variants.skew_norms(dataset, "l2", 1.0, seed=0).documents[:3000]
    documents[0] *= 1000  # one outlier takes up the range of every quantizer
    with create_collection(documents, "l2") as collection:
        report = collection.shrink()
        assert not report.switched
        assert "faster than exact search" in report.verdict
        with pytest.raises(slimvec.RecallError, match="no faster than exact search"):
            collection.shrink(recipe="balanced8,q1")
        assert list(collection.status().sizes) == ["original"]


def test_fit_at_the_maximum_dimension_needs_under_4_gb():
    script = """
import numpy as np, slimvec
random = np.random.default_rng(0)
vectors = random.standard_normal((1200, 48), np.float32) @ random.standard_normal((48, 16_384), np.float32)
for recipe in ("balanced64", "pca64"):
    transform = slimvec.fit(vectors, recipe)
    products = transform.queries(vectors[:50]) @ transform.documents(vectors).T
    assert (products.argmax(axis=1) == np.arange(50)).mean() > 0.95
with slimvec.open(":memory:", dim=16_384) as collection:
    collection.upsert(range(1200), vectors)
    assert collection.shrink(recipe="balanced64,q4").switched
"""

    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))

    subprocess.run([sys.executable, "-c", script], preexec_fn=limit_address_space, check=True)
