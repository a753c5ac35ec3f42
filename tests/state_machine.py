"""Seeded random sequences of writes, searches and lifecycle steps, compared with an in-memory model."""

import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import (
    DIMENSION,
    ContractFixtures,
    compute_exact_scores,
    compute_recall,
    create_embeddings,
)
from slimvec.contract.interruptions import Interruption
from slimvec.contract.lifecycle import create_interrupting_callback
from slimvec.model.reports import Audit

INITIAL_ROW_COUNT = 500
ID_COUNT = 900
PART_COUNT = 8
MAX_SEED = 1 << 30
MIN_MEAN_RECALL = 0.97


class OperationRunner:
    """Applies each operation to a collection and to `expected_rows`, and asserts that they agree."""

    def __init__(self, connect, metric, seed):
        self.generator = np.random.default_rng(seed)
        self.connect, self.metric = connect, metric
        self.clients = [connect(dim=DIMENSION, metric=metric), connect()]
        self.expected_rows = {}
        self.recalls = []
        self.write_rows(list(range(INITIAL_ROW_COUNT)))

    def run_operations(self, operation_count):
        percentages = {
            self.upsert_rows: 25,
            self.delete_rows: 12,
            self.get_rows: 10,
            self.search_rows: 40,
            self.reopen_client: 2,
            self.run_shrink: 5,
            self.run_revert: 2,
            self.run_finalize: 2,
            self.run_unshrink: 1,
            self.audit_codes: 1,
        }
        probabilities = np.array(list(percentages.values())) / 100
        for operation in self.generator.choice(list(percentages), operation_count, p=probabilities):
            operation()
        self.audit_codes()
        assert np.mean(self.recalls) >= MIN_MEAN_RECALL

    def choose_client(self):
        return self.clients[self.generator.integers(len(self.clients))]

    def choose_ids(self):
        batch_size = self.generator.choice([1, 3, 90])
        ids = self.generator.integers(0, ID_COUNT, batch_size).tolist()
        return list(dict.fromkeys(ids))

    def generate_vectors(self, row_count):
        return create_embeddings(row_count, int(self.generator.integers(MAX_SEED)))

    def write_rows(self, ids):
        vectors = self.generate_vectors(len(ids))
        payloads = [{"part": int(part)} for part in self.generator.integers(0, PART_COUNT, len(ids))]
        self.choose_client().upsert(ids, vectors, payloads)
        for row in map(slimvec.Row, ids, vectors, payloads, strict=True):
            self.expected_rows[row.id] = row

    def upsert_rows(self):
        self.write_rows(self.choose_ids())

    def delete_rows(self):
        ids = self.choose_ids()
        self.choose_client().delete(ids)
        for row_id in ids:
            self.expected_rows.pop(row_id, None)

    def get_rows(self):
        ids = self.choose_ids()
        rows = self.choose_client().get(ids)
        assert [row.id for row in rows] == [row_id for row_id in ids if row_id in self.expected_rows]
        for row in rows:
            expected = self.expected_rows[row.id]
            assert row.payload == expected.payload
            (similarity,) = compute_exact_scores("cosine", expected.vector, row.vector[None])
            assert similarity == pytest.approx(1, abs=1e-6)
        assert len(self.choose_client()) == len(self.expected_rows)

    def search_rows(self):
        queries = self.generate_vectors(1)
        k = int(self.generator.choice([1, 10, 80]))
        part = int(self.generator.integers(-PART_COUNT, PART_COUNT))
        where = {"part": part} if part >= 0 else None
        hits = self.choose_client().search(queries[0], k, where=where)
        assert [hit.payload for hit in hits] == [self.expected_rows[hit.id].payload for hit in hits]
        matching_rows = [row for row in self.expected_rows.values() if where is None or row.payload == where]
        ids = [row.id for row in matching_rows]
        vectors = np.array([row.vector for row in matching_rows])
        self.recalls.append(compute_recall(self.metric, [hits], queries, ids, vectors, k))

    def reopen_client(self):
        self.clients.pop(0).close()
        self.clients.append(self.connect())

    def run_shrink(self):
        step_to_interrupt = self.generator.choice(["backfill", "index", "verify", "", "", ""])
        recipe = f"balanced{self.generator.choice([12, 16, 24])}"
        try:
            assert (
                self.choose_client()
                .shrink(recipe=recipe, progress=create_interrupting_callback(step_to_interrupt))
                .switched
            )
        except Interruption:
            assert self.choose_client().status().pending.recipe == recipe
        else:
            assert self.choose_client().status().active.recipe == recipe

    def run_revert(self):
        initial_status = self.choose_client().status()
        if initial_status.pending:
            assert self.choose_client().revert().active == initial_status.active
        elif initial_status.active and (initial_status.previous or not initial_status.finalized):
            assert self.choose_client().revert().active == initial_status.previous
        else:
            with pytest.raises(slimvec.StateError):
                self.choose_client().revert()

    def run_finalize(self):
        initial_status = self.choose_client().status()
        if initial_status.active and not initial_status.pending:
            status = self.choose_client().finalize(force=True)
            assert (status.active, status.previous, status.finalized) == (initial_status.active, None, True)
        else:
            with pytest.raises(slimvec.StateError):
                self.choose_client().finalize(force=True)

    def run_unshrink(self):
        assert list(self.choose_client().unshrink().sizes) == ["original"]

    def audit_codes(self):
        assert self.choose_client().check().codes == Audit()


class StateMachine(ContractFixtures):
    """A subclass defines the `location` fixture, as for `AdapterContract`."""

    @pytest.mark.slow
    @pytest.mark.parametrize(("seed", "metric"), [(0, "cosine"), (1, "dot"), (2, "l2")])
    def test_short_operation_sequence_matches_model(self, connect, seed, metric):
        OperationRunner(connect, metric, seed).run_operations(120)

    @pytest.mark.long
    @pytest.mark.parametrize(("seed", "metric"), [(3, "cosine"), (4, "dot"), (5, "l2")])
    def test_long_operation_sequence_matches_model(self, connect, seed, metric):
        OperationRunner(connect, metric, seed).run_operations(1000)
