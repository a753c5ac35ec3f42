"""Waits for the optimizers and the lock are reported and time out."""

from types import SimpleNamespace

import pytest
from qdrant_client import models

import slimvec
from slimvec.adapter.waiting import WaitPolicy, use_wait_policy
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, read_entries
from slimvec_qdrant.migration import optimizers
from tests.qdrant.helpers import create_collection, list_code_vectors, run_on, shrink_with_fixed_plan


def create_busy_client(running_poll_count):
    """Return a mock that runs an optimization for some polls, and then stays yellow without one."""
    job = SimpleNamespace(segments=[SimpleNamespace(uuid="a")])
    polls = []

    def get_optimizations(collection, with_):
        polls.append(collection)
        return SimpleNamespace(running=[job] if len(polls) <= running_poll_count else [], queued=[job])

    client = SimpleNamespace(
        get_collection=lambda _: SimpleNamespace(status=models.CollectionStatus.YELLOW),
        get_optimizations=get_optimizations,
    )
    return client, polls


def test_wait_for_idle_optimizers_times_out_only_while_no_optimizer_runs():
    client, polls = create_busy_client(4)
    steps = []
    policy = WaitPolicy(0.1, lambda step, *_: steps.append(step))
    with use_wait_policy(policy), pytest.raises(slimvec.BackendError, match="optimizers of 'docs'"):
        optimizers.wait_for_idle_optimizers(client, "docs", "1.19.0")
    assert len(polls) == 5
    assert "optimizers of 'docs'" in steps[0]


def test_index_wait_times_out_only_while_no_optimizer_runs():
    client, polls = create_busy_client(4)
    with use_wait_policy(WaitPolicy(0.1)), pytest.raises(slimvec.BackendError, match="lock_timeout"):
        optimizers.wait_for_indexing(client, "docs", lambda *_: None)
    assert len(polls) == 5


@run_on("engine")
def test_lock_wait_is_reported_and_times_out(qdrant):
    collection = shrink_with_fixed_plan(qdrant, create_collection(qdrant))
    steps = []
    qdrant.plain_client.update_collection(qdrant.name, metadata=build_entry(EntryKind.LOCK, "terminated", 3))
    with pytest.raises(slimvec.BackendError, match="lock_timeout"):
        collection.revert(lock_timeout=1.8, progress=lambda step, *_: steps.append(step))
    assert "another slimvec run" in steps[0]


@run_on("engine")
def test_drop_version_verifies_lock_after_optimizer_wait(qdrant, monkeypatch):
    collection = shrink_with_fixed_plan(qdrant, create_collection(qdrant))

    def delete_lock_entries(client, name, server_version):
        for token in read_entries(qdrant.plain_client.get_collection(name), EntryKind.LOCK):
            client.update_collection(name, metadata=build_entry(EntryKind.LOCK, token, None))

    monkeypatch.setattr(optimizers, "wait_for_idle_optimizers", delete_lock_entries)
    with pytest.raises(slimvec.StateError, match="took over"):
        collection.revert()
    assert len(list_code_vectors(qdrant)) == 1


def test_index_wait_ends_under_continuous_writes():
    backlogs = iter(["ab", "bc", "bc", "cd", "de", "ef", "fg", "gh", "hi"])

    def get_optimizations(collection, with_):
        segments = [SimpleNamespace(uuid=name) for name in next(backlogs)]
        return SimpleNamespace(running=[SimpleNamespace(segments=segments)], queued=None)

    busy_info = SimpleNamespace(status=models.CollectionStatus.YELLOW)
    server = SimpleNamespace(get_collection=lambda _: busy_info, get_optimizations=get_optimizations)
    optimizers.wait_for_indexing(server, "docs", lambda *_: None)
    assert list(backlogs) == ["hi"]
