"""Run as a program: kill forked writers and migrations with SIGKILL, and check the store after each."""

import contextlib
import itertools
import os
import signal
import sys
import time

import numpy as np

import slimvec
from slimvec.contract.fixtures import DIMENSION, compute_recall, create_embeddings
from slimvec.model.reports import Audit


def generate_write(write_number):
    """Return the ids of a write, and their vectors or None for a deletion."""
    rng = np.random.default_rng(write_number)
    ids = rng.choice(900, rng.choice([1, 30]), replace=False).tolist()
    return ids, create_embeddings(len(ids), write_number) if write_number % 5 else None


def apply_write(expected_rows, write_number):
    ids, vectors = generate_write(write_number)
    if vectors is None:
        return {row_id: row for row_id, row in expected_rows.items() if row_id not in ids}
    return expected_rows | {
        row_id: (vector.tobytes(), write_number) for row_id, vector in zip(ids, vectors, strict=True)
    }


def write_until_killed(directory, first_write_number, run_migrations, acknowledgment_descriptor):
    with slimvec.open(directory) as collection:
        steps = [
            lambda: collection.shrink(recipe="balanced16,q4"),
            collection.shrink,
            collection.finalize,
            collection.revert,
            collection.unshrink,
        ]
        for write_number in itertools.count(first_write_number):
            ids, vectors = generate_write(write_number)
            if vectors is None:
                collection.delete(ids)
            else:
                collection.upsert(ids, vectors, [{"n": write_number}] * len(ids))
            os.write(acknowledgment_descriptor, b".")
            with contextlib.suppress(slimvec.StateError):
                if run_migrations:
                    steps[np.random.default_rng(write_number).choice(5, p=[0.5, 0.1, 0.15, 0.15, 0.1])]()


def main(directory, kill_count):
    rng, vectors, write_number = np.random.default_rng(0), create_embeddings(600), 1
    expected_rows = {row_id: (vector.tobytes(), 0) for row_id, vector in enumerate(vectors)}
    with slimvec.open(directory, dim=DIMENSION) as collection:
        collection.upsert(range(600), vectors, [{"n": 0}] * 600)
        collection.shrink(recipe="balanced16,q4")
    for kill_index in range(kill_count):
        read_descriptor, write_descriptor = os.pipe()
        if (child := os.fork()) == 0:
            write_until_killed(directory, write_number, kill_index % 2, write_descriptor)
        os.close(write_descriptor)
        os.read(read_descriptor, 1)
        time.sleep(rng.uniform(0, 0.25 if kill_index % 2 else 0.03))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        with os.fdopen(read_descriptor, "rb") as acknowledgments:
            for _ in range(1 + len(acknowledgments.read())):
                expected_rows, write_number = apply_write(expected_rows, write_number), write_number + 1
        with slimvec.open(directory) as collection:
            stored_rows = collection.get(range(900))
            stored = {row.id: (row.vector.tobytes(), row.payload["n"]) for row in stored_rows}
            assert stored in (expected_rows, apply_write(expected_rows, write_number)), (
                "a write was lost or torn"
            )
            expected_rows = stored
            write_number += 1
            queries = create_embeddings(10, kill_index)
            assert len(collection) == len(expected_rows)
            vectors = np.array([row.vector for row in stored_rows])
            results = collection.search_batch(queries)
            assert compute_recall("cosine", results, queries, list(stored), vectors, 10) >= 0.95
            if collection.status().pending:
                assert collection.shrink().switched
            assert collection.check().codes == Audit()
    print(kill_count, "kills survived")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
