"""Competing coordinators, lagging peers and running optimizers."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.fixtures import create_embeddings
from slimvec.model.progress import ignore_progress
from slimvec_qdrant.driver import consistency
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.driver.transport import get_inner_client
from slimvec_qdrant.migration import lock, optimizers
from tests.qdrant.helpers import create_collection, run_on, shrink_with_fixed_plan
from tests.qdrant.migration.workload import (
    LIFECYCLE_STEPS,
    WORKLOAD_ROW_COUNT,
    Workload,
    assert_uninstalled,
    get_lifecycle_state,
)


class SeparateClient:
    """A distinct inner client for the same Qdrant, as another process would have."""

    def __init__(self, inner_client):
        self.inner_client = inner_client

    def __getattr__(self, name):
        return getattr(self.inner_client, name)


def create_lock(qdrant):
    transport = ManagedTransport(qdrant.plain_client)
    transport.inner_client = SeparateClient(transport.inner_client)
    return lock.DistributedLock(transport, qdrant.name)


@run_on("engine", "rest")
def test_exactly_one_concurrent_coordinator_acquires_lock(qdrant):
    create_collection(qdrant)
    barrier = threading.Barrier(3)
    rejections = threading.Semaphore(0)

    def contend_for_lock(_):
        barrier.wait()
        try:
            with create_lock(qdrant).acquire():
                return rejections.acquire(timeout=30) and rejections.acquire(timeout=30)
        except slimvec.StateError:
            rejections.release()
            return "rejected"

    with ThreadPoolExecutor(3) as pool:
        assert sorted(map(str, pool.map(contend_for_lock, range(3)))) == ["True", "rejected", "rejected"]
    assert not qdrant.plain_client.get_collection(qdrant.name).config.metadata


@run_on("engine", "rest")
def test_stalled_coordinator_loses_lock_and_raises_state_error(qdrant, monkeypatch):
    monkeypatch.setattr(lock, "LOCK_EXPIRY_SECONDS", 0.3)
    monkeypatch.setattr(lock.DistributedLock, "_send_heartbeats", lambda *_: None)
    monkeypatch.setattr(consistency, "MAX_PEER_LAG_SECONDS", 2.0)
    create_collection(qdrant)
    stalled = create_lock(qdrant)
    successor = create_lock(qdrant)
    reached = []
    with pytest.raises(slimvec.StateError, match="took over"), stalled.acquire(), successor.acquire():
        for coordinator_lock in (successor, stalled):
            coordinator_lock.verify_ownership()
            reached.append(coordinator_lock)
    assert reached == [successor]


class LaggingClient(SeparateClient):
    """A cluster in which about half of the descriptions come from a peer that is a few changes behind."""

    def __init__(self, inner_client, seed):
        super().__init__(inner_client)
        self.random = random.Random(seed)
        self.previous_infos = []

    def update_collection(self, name, **changes):
        self.previous_infos.append(self.inner_client.get_collection(name))
        result = self.inner_client.update_collection(name, **changes)
        lock_entries = [entry for key, entry in (changes.get("metadata") or {}).items() if "lock" in key]
        if lock_entries == [None]:
            self.previous_infos.clear()  # it catches up between steps
        return result

    def get_collection(self, name, **options):
        stale_infos = self.previous_infos[-3:]
        return self.random.choice(
            [*stale_infos, *[self.inner_client.get_collection(name)] * (len(stale_infos) or 1)]
        )


@run_on("engine")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_lagging_peer_never_reverts_lifecycle_state(qdrant, monkeypatch, seed):
    workload = Workload(qdrant, seed)
    collection, observer = (slimvec.open(qdrant.plain_client, collection=workload.name) for _ in range(2))
    monkeypatch.setattr(
        collection.adapter.transport,
        "inner_client",
        LaggingClient(get_inner_client(qdrant.plain_client), seed),
    )
    for step, options, expected_state in LIFECYCLE_STEPS:
        getattr(collection, step)(**options)
        assert get_lifecycle_state(observer) == expected_state
        assert observer.adapter.load_state().pending is None
        workload.assert_intact(observer)
    assert_uninstalled(qdrant)


@run_on("engine")
@pytest.mark.slow
def test_settings_change_only_while_optimizers_are_idle(qdrant, monkeypatch):
    call_with_retries, busy_poll_count, changes = ManagedTransport._call_with_retries, 2, []

    async def intercept_call(self, method, /, *args, **options):
        nonlocal busy_poll_count
        if method.endswith("_vector_name") or (
            method == "update_collection" and options.keys() - {"metadata"}
        ):
            assert busy_poll_count < 0, f"{method} would cancel an optimization"
            changes.append(method)
            busy_poll_count = 6
        result = await call_with_retries(self, method, *args, **options)
        if method == "get_collection" and (busy_poll_count := busy_poll_count - 1) >= 0:
            return result.model_copy(update={"status": models.CollectionStatus.YELLOW})
        return result

    collection = slimvec.open(
        qdrant.plain_client,
        collection=create_collection(qdrant, vectors=create_embeddings(WORKLOAD_ROW_COUNT)),
    )
    monkeypatch.setattr(ManagedTransport, "_call_with_retries", intercept_call)
    monkeypatch.setattr(optimizers, "wait_for_indexing", lambda *_: None)
    for step, options, _ in LIFECYCLE_STEPS:
        getattr(collection, step)(**options)
    assert set(changes) == {"create_vector_name", "delete_vector_name", "update_collection"}


@run_on("rest")
def test_points_deleted_during_optimization_stay_deleted(qdrant):
    name = create_collection(
        qdrant, vectors=create_embeddings(4000), optimizers_config={"indexing_threshold": 10}
    )
    collection = shrink_with_fixed_plan(qdrant, name)
    qdrant.plain_client.update_collection(name, hnsw_config=models.HnswConfigDiff(ef_construct=400))
    for _ in range(500):
        if qdrant.plain_client.get_optimizations(name).running:
            break
        time.sleep(0.01)
    qdrant.plain_client.delete(name, list(range(100)))
    collection.finalize(force=True)
    collection.adapter.admin.wait_for_indexing(ignore_progress)
    assert qdrant.plain_client.retrieve(name, list(range(100))) == []
    assert qdrant.plain_client.count(name).count == 3900
