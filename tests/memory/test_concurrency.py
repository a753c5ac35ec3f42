"""Searches during writes by other threads and processes."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, compute_exact_scores, create_embeddings
from tests.memory.helpers import (
    ignore_fork_warning,
    requires_fork,
)


def search_until(collection, is_finished):
    """Each payload holds its row's vector, which reveals a hit that mixes two writes."""
    search_count = 0
    while not is_finished() or search_count == 0:
        query = create_embeddings(1, search_count)[0]
        hits = collection.search(query, 20, where={"v": {"$gt": -9}} if search_count % 3 == 0 else None)
        assert len({hit.id for hit in hits}) == 20
        exact_scores = compute_exact_scores("cosine", query, np.array([hit.payload["v"] for hit in hits]))
        assert [hit.score for hit in hits] == pytest.approx(exact_scores, abs=1e-5)
        search_count += 1
    return search_count


def rewrite_rows(collection, iteration_count):
    for iteration in range(iteration_count):
        vectors = create_embeddings(40, iteration)
        ids = np.random.default_rng(iteration).choice(400, 40, replace=False)
        collection.upsert(ids, vectors, [{"v": vector} for vector in vectors.tolist()])
        if iteration % 25 == 0:
            collection.shrink(recipe=f"balanced{16 + iteration // 25},q4")


def create_vector_payload_store(target):
    collection, vectors = slimvec.open(target, dim=DIMENSION), create_embeddings(400)
    collection.upsert(range(400), vectors, [{"v": vector} for vector in vectors.tolist()])
    return collection


@pytest.mark.parametrize("in_memory", [False, True])
def test_hits_are_consistent_while_thread_writes(tmp_path, in_memory):
    is_finished = threading.Event()
    with (
        create_vector_payload_store(":memory:" if in_memory else tmp_path) as collection,
        ThreadPoolExecutor() as pool,
    ):
        searchers = [pool.submit(search_until, collection, is_finished.is_set) for _ in range(2)]
        try:
            rewrite_rows(collection, 30)
        finally:
            is_finished.set()
        assert all(searcher.result() > 0 for searcher in searchers)


def rewrite_directory(directory):
    with slimvec.open(directory) as collection:
        rewrite_rows(collection, 100)


@pytest.mark.slow
def test_hits_are_consistent_while_process_writes(tmp_path):
    with create_vector_payload_store(tmp_path) as collection:
        writer = multiprocessing.get_context("spawn").Process(target=rewrite_directory, args=(tmp_path,))
        writer.start()
        assert search_until(collection, lambda: not writer.is_alive()) > 1
        assert writer.exitcode == 0


@requires_fork
@ignore_fork_warning
def test_store_opened_before_fork_works_in_parent_and_child(tmp_path):
    with create_vector_payload_store(tmp_path) as collection:
        collection.search_batch(create_embeddings(200))

        def search_and_write():
            collection.search_batch(create_embeddings(200))
            collection.upsert(["child"], create_embeddings(1))

        child = multiprocessing.get_context("fork").Process(target=search_and_write, daemon=True)
        child.start()
        collection.upsert(["parent"], create_embeddings(1))
        child.join(60)
        assert len(collection.get(["child", "parent"])) == 2
