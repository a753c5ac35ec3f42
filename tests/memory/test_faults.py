"""Killed processes, full disks and corrupt files."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, compute_recall, create_embeddings
from slimvec.model.reports import Audit
from slimvec_memory.storage import records
from tests.memory.helpers import (
    create_store,
    limit_file_size,
    requires_fork,
)

TEST_DIRECTORY = Path(__file__).parent
VECTORS, QUERIES = create_embeddings(1200), create_embeddings(30, 1)


@pytest.fixture
def store_path(tmp_path):
    with slimvec.open(tmp_path, dim=DIMENSION) as collection:
        collection.upsert(range(1200), VECTORS, [{"n": i} for i in range(1200)])
        collection.shrink(recipe="balanced24,q4")
    return tmp_path


def assert_recall(collection):
    assert (
        compute_recall("cosine", collection.search_batch(QUERIES), QUERIES, range(1200), VECTORS, 10) >= 0.97
    )


@pytest.mark.parametrize(
    "kill_count", [pytest.param(12, marks=pytest.mark.slow), pytest.param(300, marks=pytest.mark.long)]
)
@requires_fork
def test_sigkill_loses_no_write_and_migration_resumes(tmp_path, kill_count):
    # One thread, as OpenMP's pool does not survive a fork.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, TEST_DIRECTORY / "kill_writers.py", tmp_path, str(kill_count)], env=environment
    )
    assert output == b"%d kills survived\n" % kill_count


@pytest.mark.parametrize("size", [30_000, 170_000, 400_000, 900_000])
def test_full_disk_rolls_back_upsert(store_path, size):
    with slimvec.open(store_path) as collection:
        with limit_file_size(size), pytest.raises(slimvec.BackendError, match="cannot use the store"):
            collection.upsert(
                range(4000), create_embeddings(4000, 7), [{"text": str(i) * 50} for i in range(4000)]
            )
        assert len(collection) == 1200
        assert_recall(collection)
        collection.upsert([0], VECTORS[:1])
        assert collection.check().status == "healthy"


def test_migration_resumes_after_full_disk(store_path):
    with slimvec.open(store_path) as collection:
        with limit_file_size(100_000), pytest.raises(slimvec.BackendError):
            collection.shrink(recipe="balanced32")
        assert collection.status().active.recipe == "balanced24,q4"
        assert collection.shrink(recipe="balanced32").switched
        assert_recall(collection)


@pytest.mark.parametrize("name", ["vectors.bin", "store.sqlite"])
@pytest.mark.parametrize("size", [0, 50, 40_000, None])
def test_truncated_or_missing_file_raises_format_error(store_path, name, size):
    if size is None:
        (store_path / name).unlink()
    else:
        os.truncate(store_path / name, size)
    for options in ({}, {"dim": DIMENSION}):
        with pytest.raises(slimvec.FormatError, match=name):
            slimvec.open(store_path, **options)


def test_corrupt_vector_raises_until_upserted_again(store_path):
    with (store_path / "vectors.bin").open("r+b") as file:
        file.seek(5 * records.get_record_size(DIMENSION) + 1)
        file.write(b"\x55")
    with slimvec.open(store_path) as collection:
        for read in (
            lambda: collection.search(VECTORS[5]),
            lambda: collection.get([5]),
            collection.check,
            collection.shrink,
        ):
            with pytest.raises(slimvec.FormatError, match="id 5 "):
                read()
        collection.upsert([5], VECTORS[5:6])
        assert collection.search(VECTORS[5])[0].id == 5


@pytest.mark.parametrize("corrupt_file", [lambda path: os.truncate(path, 5000), Path.unlink])
def test_corrupt_codes_keep_recall_and_are_repaired(store_path, corrupt_file):
    corrupt_file(next(store_path.glob("codes-*")))
    with slimvec.open(store_path) as collection:
        assert_recall(collection)
        assert collection.check().status == "broken"
        assert collection.check(repair=True).repaired
        assert collection.check().codes == Audit()
        assert_recall(collection)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", r"format 99.*upgrade"),
        ("UPDATE meta SET state = json_set(state, '$.format', 99)", r"format 99.*upgrade"),
        ("UPDATE meta SET state = substr(state, 9)", "state is corrupt"),
        ("UPDATE meta SET state = json_set(state, '$.active.name', '../x')", "state is corrupt"),
        ("UPDATE versions SET transform = substr(transform, 1, 999)", "transform .* is corrupt"),
        ("UPDATE rows SET payload = x'7b'", "payload .* is corrupt"),
        ("DROP TABLE free", "is corrupt"),
    ],
)
def test_corrupt_or_newer_catalog_raises_format_error(store_path, statement, message):
    with closing(sqlite3.connect(store_path / "store.sqlite", isolation_level=None)) as db:
        db.execute(statement)
    with pytest.raises(slimvec.FormatError, match=message), slimvec.open(store_path) as collection:
        collection.search(QUERIES[0], rescore=False)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE rows SET checksum = 0 WHERE id = 5",
        "UPDATE rows SET payload = x'7b' WHERE id = 5",
        "UPDATE rows SET payload = x'31' WHERE id = 5",
        "DELETE FROM rows WHERE id = 5",
    ],
)
def test_scan_raises_format_error_on_corrupt_row(tmp_path, statement):
    create_store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "store.sqlite", isolation_level=None)) as db:
        db.execute(statement)
    with slimvec.open(tmp_path) as collection, pytest.raises(slimvec.FormatError, match="is corrupt"):
        list(collection.adapter.scan(payloads=True))


def test_closed_store_raises_state_error(store_path):
    collection = slimvec.open(store_path)
    collection.close()
    with pytest.raises(slimvec.StateError, match="closed"):
        collection.search(QUERIES[0])
