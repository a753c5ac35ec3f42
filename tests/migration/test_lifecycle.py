"""Every interruption point of every lifecycle step, and states that earlier releases left."""

import asyncio
import threading
from dataclasses import replace

import psycopg
import pytest

import slimvec
from examples.dict_adapter import DictBackend
from slimvec.adapter import registry
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from slimvec.contract.interruptions import SCENARIOS, InterruptionHarness
from slimvec.errors import UnsupportedFormatError, validate_format_version


@pytest.fixture
def refitted():
    with slimvec.open(":memory:", dim=DIMENSION) as collection:
        collection.upsert(range(60), create_embeddings(60))
        for recipe in ("pca8", "pca12"):
            collection.shrink(recipe=recipe)
        yield collection


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_step_recovers_from_every_interruption(monkeypatch, scenario):
    with slimvec.open(DictBackend(), dim=DIMENSION) as collection:
        harness = InterruptionHarness(collection, SCENARIOS[scenario], monkeypatch)
        cases = harness.list_cases()
        assert len(cases) >= 8
        for case in cases:
            harness.assert_recovers(*case)


@pytest.mark.parametrize("method", ["retire_original", "drop_version"])
def test_failed_finalize_is_not_reported_as_finalized(refitted, monkeypatch, method):
    def raise_timeout(*_):
        raise slimvec.BackendError("lock timeout")

    with monkeypatch.context() as patch, pytest.raises(slimvec.BackendError):
        patch.setattr(refitted.adapter, method, raise_timeout)
        refitted.finalize()
    assert (refitted.status().finalized, refitted.status().unfinished_step) == (False, "finalize")
    assert refitted.revert().unfinished_step is None


def test_half_finalized_format_1_state_finishes(refitted, monkeypatch):
    state, calls = refitted.adapter.load_state(), []
    refitted.adapter.save_state(replace(state, previous=None, retired=(state.previous,), finalized=True))
    monkeypatch.setattr(refitted.adapter, "retire_original", lambda: calls.append("retire_original"))
    assert refitted.finalize().finalized
    assert (calls, refitted.adapter.load_state().retired) == (["retire_original"], ())


def test_half_reverted_format_1_state_keeps_active_version(refitted):
    state = refitted.adapter.load_state()
    refitted.adapter.save_state(replace(state, active=state.previous, previous=None, retired=(state.active,)))
    assert refitted.revert().active == state.previous


def test_format_1_state_interrupted_after_switch_reverts(refitted):
    oldest = refitted.status().previous
    refitted.shrink(recipe="pca16")
    refitted.adapter.save_state(replace(refitted.adapter.load_state(), retired=(oldest,)))
    assert refitted.revert().active.recipe == "pca12"
    assert refitted.adapter.load_state().retired == ()


def test_validate_format_version_accepts_earlier_versions_only():
    for version in (1, 2):
        validate_format_version("state", version, 2)
    for version in (0, 3, True, "1", None):
        with pytest.raises(UnsupportedFormatError):
            validate_format_version("state", version, 2)


def test_open_rejects_async_connection():
    connection = psycopg.AsyncConnection.__new__(psycopg.AsyncConnection)
    with pytest.raises(slimvec.InputError, match="open_async"):
        slimvec.open(connection, table="docs")


def test_open_async_connects_sync_client_in_thread(monkeypatch):
    threads = []

    class SyncClient:
        def close(self): ...

    class RecordingBackend(DictBackend):
        async def connect(self, target, **options):
            threads.append(threading.current_thread())
            return await super().connect(target, **options)

    async def count_rows():
        async with slimvec.open_async(SyncClient(), dim=DIMENSION) as collection:
            return await collection.count()

    monkeypatch.setattr(registry, "find_backend", lambda _: RecordingBackend())
    assert asyncio.run(count_rows()) == 0
    assert threads != [threading.current_thread()]


def test_async_backup_copies_rows(tmp_path):
    async def write_backup():
        async with slimvec.open_async(tmp_path / "store", dim=DIMENSION) as collection:
            await collection.upsert(range(5), create_embeddings(5))
            await collection.backup(tmp_path / "backup")

    asyncio.run(write_backup())
    with slimvec.open(tmp_path / "backup") as backup:
        assert len(backup) == 5
