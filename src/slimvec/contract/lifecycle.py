"""The lifecycle steps: shrink, refit, revert, finalize and unshrink."""

import asyncio
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from slimvec import api
from slimvec.api.collection import Collection
from slimvec.compression.fitting import fit
from slimvec.contract.fixtures import (
    DIMENSION,
    POPULATED_ROW_COUNT,
    CollectionFactory,
    ContractFixtures,
    Location,
    create_embeddings,
    measure_recall,
)
from slimvec.contract.interruptions import SCENARIOS, Interruption, InterruptionHarness
from slimvec.errors import InputError, StateError
from slimvec.model.progress import ProgressCallback
from slimvec.model.reports import Audit

IDS = range(POPULATED_ROW_COUNT)
VECTORS = create_embeddings(POPULATED_ROW_COUNT)
QUERIES = create_embeddings(20, 1)
MIN_RECALL = 0.97
_INTERRUPTION_SAMPLE_SIZE = 2


def create_interrupting_callback(step_name: str) -> ProgressCallback:
    """Return a progress callback that raises `Interruption` when the step `step_name` reports progress."""

    def raise_at_step(step: str, done: int, total: int | None) -> None:
        if step == step_name:
            raise Interruption

    return raise_at_step


def assert_min_recall(docs: Collection) -> None:
    assert measure_recall(docs, QUERIES, VECTORS) >= MIN_RECALL


def get_active_recipe(docs: Collection) -> str | None:
    version = docs.status().active
    return version.recipe if version else None


class LifecycleContract(ContractFixtures):
    def test_open_client_follows_every_step(
        self, populated_docs: Collection, connect: CollectionFactory
    ) -> None:
        docs, other_client = populated_docs, connect()
        initial_rows = docs.get(IDS)
        steps: list[tuple[Callable[[], object], str | None]] = [
            (lambda: docs.shrink(recipe="balanced16"), "balanced16"),
            (docs.revert, None),
            (lambda: docs.shrink(recipe="balanced16"), "balanced16"),
            (lambda: docs.shrink(recipe="pca24"), "pca24"),
            (docs.revert, "balanced16"),
            (lambda: docs.shrink(recipe="balanced20"), "balanced20"),
            (lambda: docs.finalize(force=True), "balanced20"),
            (docs.unshrink, None),
        ]
        for run_step, expected_recipe in steps:
            run_step()
            assert_min_recall(other_client)
            other_client.upsert([0], VECTORS[:1], [{"n": 0}])
            assert get_active_recipe(other_client) == expected_recipe
        for row, initial_row in zip(docs.get(IDS), initial_rows, strict=True):
            assert row.payload == initial_row.payload
            assert np.array_equal(row.vector, initial_row.vector)
        assert list(docs.status().sizes) == ["original"]

    def test_inapplicable_step_raises_state_error(self, populated_docs: Collection) -> None:
        for run_step in (populated_docs.revert, populated_docs.finalize):
            with pytest.raises(StateError, match="not shrunk"):
                run_step()
        populated_docs.shrink(recipe="balanced16")
        populated_docs.finalize(force=True)
        with pytest.raises(StateError, match="after finalize"):
            populated_docs.revert()

    @pytest.mark.parametrize("step", ["backfill", "index", "verify"])
    def test_interrupted_shrink_resumes_pending_version(
        self, populated_docs: Collection, connect: CollectionFactory, step: str
    ) -> None:
        docs = populated_docs
        with pytest.raises(Interruption):
            docs.shrink(recipe="balanced16", progress=create_interrupting_callback(step))
        pending_version = docs.status().pending
        assert pending_version is not None
        assert get_active_recipe(docs) is None
        assert_min_recall(docs)
        connect().shrink()
        active_version = docs.status().active
        assert active_version is not None
        assert active_version.name == pending_version.name
        assert_min_recall(docs)

    @pytest.mark.parametrize("scenario", SCENARIOS)
    def test_interrupted_step_recovers(
        self, docs: Collection, monkeypatch: pytest.MonkeyPatch, scenario: str
    ) -> None:
        harness = InterruptionHarness(docs, SCENARIOS[scenario], monkeypatch)
        for case in random.Random(scenario).sample(harness.list_cases(), _INTERRUPTION_SAMPLE_SIZE):
            harness.assert_recovers(*case)

    def test_closed_collection_raises_state_error(self, docs: Collection, tmp_path: Path) -> None:
        docs.close()
        docs.close()
        calls: list[Callable[[], object]] = [
            *(docs.count, docs.status, docs.shrink, docs.check, docs.revert, docs.finalize, docs.unshrink),
            lambda: docs.upsert([1], QUERIES[:1]),
            lambda: docs.get([]),
            lambda: docs.delete([1]),
            lambda: docs.search(QUERIES[0]),
            lambda: docs.export(tmp_path / "rows.parquet"),
            lambda: docs.backup(tmp_path / "backup"),
        ]
        for call in calls:
            with pytest.raises(StateError, match="closed"):
                call()

    def test_closed_async_collection_raises_state_error(self, location: Location) -> None:
        async def close_and_count() -> None:
            unconnected_client = api.open_async(**location)
            connected_client = await api.open_async(**location, dim=DIMENSION)
            for client in (unconnected_client, connected_client):
                await client.close()
                await client.close()
                with pytest.raises(StateError, match="closed"):
                    await client.count()

        asyncio.run(close_and_count())

    def test_backfill_preserves_concurrent_writes(
        self, populated_docs: Collection, connect: CollectionFactory
    ) -> None:
        docs, writer = populated_docs, connect()
        written_ids, deleted_id = [1, POPULATED_ROW_COUNT], 2
        new_vector = create_embeddings(1, 5)[0]
        written_vectors = [new_vector, -new_vector]

        def write_during_backfill(step: str, done: int, total: int | None) -> None:
            if step == "backfill":
                writer.upsert(written_ids, written_vectors)
                writer.delete([deleted_id])

        docs.shrink(recipe="balanced16", progress=write_during_backfill)
        assert [docs.search(query, 1)[0].id for query in written_vectors] == written_ids
        assert docs.get([deleted_id]) == []
        assert docs.check().codes == Audit()

    def test_concurrent_shrink_raises_state_error(
        self, populated_docs: Collection, connect: CollectionFactory
    ) -> None:
        other_client = connect()
        was_rejected = False

        def attempt_second_shrink(step: str, done: int, total: int | None) -> None:
            nonlocal was_rejected
            if step == "index" and not was_rejected:
                with pytest.raises(StateError):
                    other_client.shrink(recipe="pca8")
                was_rejected = True

        populated_docs.shrink(recipe="balanced16", progress=attempt_second_shrink)
        assert was_rejected
        assert get_active_recipe(other_client) == "balanced16"

    def test_dry_run_changes_nothing(self, populated_docs: Collection) -> None:
        initial_status = populated_docs.status()
        report = populated_docs.shrink(recipe="balanced16", dry_run=True)
        status = populated_docs.status()
        assert (report.switched, report.recipe) == (False, "balanced16")
        assert (status.active, status.pending) == (None, None)
        assert list(status.sizes) == list(initial_status.sizes)

    def test_prefitted_transform_on_empty_collection_activates_after_verification(
        self, docs: Collection
    ) -> None:
        transform = fit(create_embeddings(500, 9), "balanced16")
        assert not docs.shrink(transform=transform).switched
        docs.upsert(IDS, VECTORS)
        assert measure_recall(docs, QUERIES, VECTORS) == 1
        assert docs.shrink().switched
        active_version = docs.status().active
        assert active_version is not None
        assert active_version.transform == transform.id
        assert_min_recall(docs)

    def test_shrink_reports_too_few_rows(self, connect: CollectionFactory) -> None:
        docs, vectors = connect(dim=384), create_embeddings(100, dim=384)
        docs.upsert(range(len(vectors)), vectors)
        assert "too small" in docs.shrink().verdict
        with pytest.raises(InputError, match="at least 256 rows"):
            docs.shrink(recipe="balanced256")
        assert docs.search(vectors[3])[0].id == 3

    def test_flat_spectrum_is_reported_and_keeps_recall_at_k_1(self, docs: Collection) -> None:
        noise = np.random.default_rng(0).standard_normal((1240, DIMENSION)).astype(np.float32)
        vectors, queries = noise[:1200], noise[1200:]
        docs.upsert(range(len(vectors)), vectors)
        report = docs.shrink(k=1, recall=0.9, recipe="balanced8")
        assert any("flat" in note for note in report.notes)
        # This fails if verification counts a row that it uses as a query as its own nearest neighbor.
        assert measure_recall(docs, queries, vectors, k=1) >= 0.9

    def test_check_reports_healthy_after_shrink(self, populated_docs: Collection) -> None:
        populated_docs.shrink(recipe="balanced16")
        health = populated_docs.check(queries=QUERIES)
        assert (health.status, health.codes, health.measured) == ("healthy", Audit(), True)
