"""Backups of a store, under concurrent writes and failures."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import create_embeddings
from slimvec.model.reports import Audit
from tests.memory.helpers import (
    VECTORS,
    create_store,
    ignore_fork_warning,
    limit_file_size,
    read_files,
    requires_fork,
    requires_posix,
    write_rows,
)


@pytest.mark.parametrize("in_memory", [False, True])
def test_backup_keeps_rows_versions_and_codes(tmp_path, in_memory):
    with create_store(":memory:" if in_memory else tmp_path / "store", 600, text_field="body") as collection:
        collection.shrink(recipe="balanced24,q4")
        collection.shrink(recipe="balanced16,q4")
        collection.delete([1, 599])
        collection.backup(tmp_path / "backups" / "first")
        expected_status, expected_hits = collection.status(), collection.search_batch(VECTORS[:20])
        write_rows(collection, [1])
    with slimvec.open(tmp_path / "backups" / "first") as backup:
        status = backup.status()
        assert (status.rows, status.active, status.previous) == (
            598,
            expected_status.active,
            expected_status.previous,
        )
        assert backup.search_batch(VECTORS[:20]) == expected_hits
        assert 77 in [hit.id for hit in backup.search(VECTORS[0], 2, text="word77")]
        assert backup.check().codes == Audit()
        backup.revert()
        assert backup.check().codes == Audit()


def test_backup_leaves_read_only_source_unchanged(tmp_path):
    create_store(tmp_path / "store", 0).close()
    expected_files = read_files(tmp_path / "store")
    with slimvec.open(tmp_path / "store", read_only=True) as collection:
        collection.backup(tmp_path / "backup")
    assert read_files(tmp_path / "store") == expected_files
    with slimvec.open(tmp_path / "backup") as backup:
        assert len(backup) == 0


def rewrite_rows(collection, ids, started, finished):
    """Give all of `ids` the same sequence number, and vectors derived from it, in each write."""
    sequence_number = 0
    while not finished.is_set():
        sequence_number += 1
        collection.upsert(
            ids, create_embeddings(len(ids), sequence_number), [{"n": sequence_number}] * len(ids)
        )
        started.set()


@requires_fork
@ignore_fork_warning
def test_backup_is_consistent_under_writers(tmp_path):
    context = multiprocessing.get_context("fork")
    process_started, thread_started, finished = context.Event(), threading.Event(), context.Event()
    with create_store(tmp_path / "store", 600) as collection, ThreadPoolExecutor(1) as pool:
        collection.shrink(recipe="balanced24,q4")
        arguments = (collection, range(50), process_started, finished)
        (process := context.Process(target=rewrite_rows, args=arguments, daemon=True)).start()
        thread = pool.submit(rewrite_rows, collection, range(50, 100), thread_started, finished)
        try:
            assert process_started.wait(30) and thread_started.wait(30)
            for index in range(4):
                collection.backup(tmp_path / f"backup{index}")
        finally:
            finished.set()
        process.join(30)
        assert (process.exitcode, thread.result()) == (0, None)
    for index in range(4):
        with slimvec.open(tmp_path / f"backup{index}") as backup:
            assert len(backup.get(range(600))) == 600
            assert backup.check().codes == Audit()
            for rows in (backup.get(range(50)), backup.get(range(50, 100))):
                (sequence_number,) = {row.payload["n"] for row in rows}
                assert np.array_equal([row.vector for row in rows], create_embeddings(50, sequence_number))


@pytest.mark.parametrize("mode", [0o600, 0o660])
@requires_posix
def test_backup_keeps_file_permissions(tmp_path, mode):
    with create_store(tmp_path / "store", 600) as collection:
        collection.shrink(recipe="balanced24,q4")
        for path in (tmp_path / "store").iterdir():
            path.chmod(mode)
        collection.backup(tmp_path / "backup")
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "backup").iterdir()] == [mode] * 4


@requires_posix
def test_backup_never_overwrites(tmp_path):
    (tmp_path / "file").write_text("data")
    (tmp_path / "link").symlink_to("missing")
    with create_store(tmp_path / "store") as collection:
        for name in ("file", "link", "store", "."):
            with pytest.raises(slimvec.InputError, match="already exists"):
                collection.backup(tmp_path / name)
        assert len(collection) == 100
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "link", "store"]
    assert (tmp_path / "file").read_text() == "data"


@pytest.mark.parametrize("max_file_size", [1000, 150_000])
def test_failed_backup_leaves_nothing(tmp_path, max_file_size):
    with slimvec.open(":memory:", dim=VECTORS.shape[1]) as collection:
        collection.upsert(range(100), VECTORS[:100], [{"text": "x" * 5000}] * 100)
        with limit_file_size(max_file_size), pytest.raises(slimvec.BackendError):
            collection.backup(tmp_path / "backup")
        assert read_files(tmp_path) == {}
        collection.backup(tmp_path / "backup")
    with slimvec.open(tmp_path / "backup") as backup:
        assert len(backup) == 100
