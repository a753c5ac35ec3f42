"""Recall of every encoding and index layout, and the threads that a search uses."""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, compute_exact_scores, compute_recall, create_embeddings
from slimvec_memory.backend import EmbeddedBackend
from slimvec_memory.index import fast_scan, partitions
from slimvec_memory.index.scanners import IvfScanner
from slimvec_memory.search import ranking
from tests.memory.helpers import create_memory_store, create_store, get_ids

ENCODINGS = ["f32", "f16", "int8", "q4", "q2", "q1", "pq6", "bit128"]


@pytest.fixture
def forced_partitions(monkeypatch):
    """Use partitions from 2,000 rows, even where a flat scan would be faster."""
    list_efforts = EmbeddedBackend.efforts
    monkeypatch.setattr(partitions, "MIN_PARTITIONED_ROWS", 2000)
    monkeypatch.setattr(EmbeddedBackend, "efforts", lambda *arguments: list_efforts(*arguments)[1:] or [0])


def measure_recall(collection, queries, ids, vectors, **options):
    """Return recall@10 against an exact search of the rows `ids` of `vectors`."""
    results = collection.search_batch(queries, **options)
    return compute_recall(collection.metric, results, queries, ids, vectors[ids], 10)


@pytest.mark.parametrize(
    "metric", ["cosine", *(pytest.param(metric, marks=pytest.mark.slow) for metric in ("dot", "l2"))]
)
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("layout", ["partitioned", "flat"])
def test_encoding_keeps_recall_after_writes(request, layout, encoding, metric):
    if layout == "partitioned":
        request.getfixturevalue("forced_partitions")
    vectors, queries = create_embeddings(4400), create_embeddings(60, 1)
    payloads = [{"odd": i % 2} for i in range(4300)]
    with create_memory_store(vectors[:4300], metric=metric, payloads=payloads) as collection:
        assert collection.shrink(recipe=f"balanced24,{encoding}").shortlist < len(
            collection
        )  # not exhaustive
        for start in range(4300, 4400, 25):
            collection.upsert(range(start, start + 25), vectors[start : start + 25], [{"odd": 0}] * 25)
            assert collection.search(vectors[start], 1, where={"$id": [start]}, rescore=False)[0].id == start
        collection.delete(range(20))
        assert measure_recall(collection, queries, range(20, 4400), vectors) >= 0.97
        assert measure_recall(collection, queries, range(21, 4300, 2), vectors, where={"odd": 1}) >= 0.97
        hits = collection.search(queries[0], 4380, rescore=False)
        assert len(get_ids(hits)) == 4380
        exact_scores = compute_exact_scores(metric, queries[0], vectors)[[hit.id for hit in hits]]
        assert np.corrcoef([hit.score for hit in hits], exact_scores)[0, 1] > 0.75


@pytest.mark.slow
def test_post_filter_keeps_recall_on_real_embeddings(monkeypatch, forced_partitions, sample):
    rankers, create_ranker = [], ranking._create_post_filter_ranker

    def record_ranker(*arguments):
        rankers.append(ranker := create_ranker(*arguments))
        return ranker

    monkeypatch.setattr(ranking, "_create_post_filter_ranker", record_ranker)
    monkeypatch.setattr(ranking, "_CODES_PER_RESCORED_VECTOR", 2)  # so that a store this small post-filters
    vectors, queries = sample.vectors, sample.unseen
    first_component = vectors @ np.linalg.eigh(np.cov(vectors.T))[1][:, -1]
    masks = {
        "uniform": np.arange(len(vectors)) % 10 < 8,
        "correlated": first_component < np.quantile(first_component, 0.7),
    }
    payloads = [{name: bool(mask[i]) for name, mask in masks.items()} for i in range(len(vectors))]
    with create_memory_store(vectors, payloads=payloads) as collection:
        effort = collection.shrink(queries=sample.queries).effort
        assert 0 < effort < partitions.get_partition_count(len(collection)) / 2
        assert measure_recall(collection, queries, range(len(vectors)), vectors) >= 0.98
        for name, mask in masks.items():
            rankers.clear()
            matching_ids = np.flatnonzero(mask).tolist()
            assert measure_recall(collection, queries, matching_ids, vectors, where={name: True}) >= 0.98
            assert rankers and all(rankers)  # each thread of a batch can create its own


def test_unclustered_rows_keep_flat_scan(monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITIONED_ROWS", 2000)
    with create_memory_store(np.random.default_rng(0).standard_normal((3000, DIMENSION))) as collection:
        report = collection.shrink(recipe="full,q4")
    assert report.effort == 0
    assert report.after.ram == pytest.approx(2 * 3000 * (DIMENSION // 2 + 7), rel=0.1)


def test_check_refits_store_that_needs_partitions(forced_partitions):
    vectors, queries = create_embeddings(3000), create_embeddings(60, 1)
    with create_memory_store(vectors[:1000]) as collection:
        assert collection.shrink(0.99, recipe="balanced24,q4").effort == 0
        collection.upsert(range(1000, 3000), vectors[1000:])
        assert collection.status().active.plan.rows == 1000
        assert collection.check(refit=True).refit.switched
        version = collection.status().active
        assert (version.recipe, version.plan.target, version.plan.rows) == ("balanced24,q4", 0.99, 3000)
        assert version.plan.effort > 0
        assert measure_recall(collection, queries, range(3000), vectors) >= 0.99


def test_different_block_layout_raises_backend_error(tmp_path, monkeypatch):
    with create_store(tmp_path, 600) as collection:
        collection.shrink(recipe="balanced24,q4")
    pack_blocks = fast_scan.pack_blocks
    monkeypatch.setattr(fast_scan, "pack_blocks", lambda codes: pack_blocks(codes[::-1]))
    fast_scan.verify_block_layout.cache_clear()
    with slimvec.open(tmp_path) as collection, pytest.raises(slimvec.BackendError, match="block layout"):
        collection.search(np.ones(DIMENSION), rescore=False)


@pytest.mark.parametrize("query_count", [1, 5, 60])
def test_search_limits_faiss_threads_and_restores_setting(forced_partitions, monkeypatch, query_count):
    thread_counts, scan_codes = [], IvfScanner._scan_codes

    def record_thread_count(*arguments):
        thread_counts.append(faiss.omp_get_max_threads())
        return scan_codes(*arguments)

    def search_with_three_threads():
        faiss.omp_set_num_threads(3)
        thread_counts.clear()
        collection.search_batch(create_embeddings(query_count, 1))
        return faiss.omp_get_max_threads()

    monkeypatch.setattr(IvfScanner, "_scan_codes", record_thread_count)
    with create_memory_store(create_embeddings(4300)) as collection, ThreadPoolExecutor(1) as pool:
        collection.shrink(recipe="balanced24,q4")
        assert pool.submit(search_with_three_threads).result() == 3
    assert set(thread_counts) == {1}
