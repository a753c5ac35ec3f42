"""File locks under copies of the open files, lock timeouts, and the release of resources."""

import multiprocessing
import os
import shutil
import sqlite3
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION
from tests.memory.helpers import (
    VECTORS,
    create_store,
    hold_in_thread,
    ignore_fork_warning,
    read_files,
    requires_fork,
    requires_linux,
    run_python,
    write_rows,
)

pytestmark = ignore_fork_warning

RUN_SQL = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1] + "/store.sqlite", isolation_level=None)
for statement in sys.argv[2:]:
    print(db.execute(statement).fetchall())
db.close()
"""
TRY_UPSERT = """
import sys, slimvec
from slimvec.adapter.waiting import WaitPolicy, use_wait_policy
with slimvec.open(sys.argv[1]) as collection, use_wait_policy(WaitPolicy(0.3)):
    try:
        collection.upsert(["other"], [[1.0] * collection.dim])
    except slimvec.BackendError as error:
        print(error)
"""


def copy_directory(path):
    shutil.copytree(path, path.with_name("copy"))


def archive_directory(path):
    with tarfile.open(path.with_name("copy.tar"), "w") as archive:
        archive.add(path)


def read_files_and_reopen(path):
    with slimvec.open(path):
        read_files(path)


@pytest.mark.parametrize(
    "access_files", [copy_directory, archive_directory, read_files, read_files_and_reopen]
)
@requires_linux
def test_reading_files_in_own_process_loses_no_rows(tmp_path, access_files):
    path = tmp_path / "store"
    with create_store(path) as collection:
        access_files(path)
        assert run_python(RUN_SQL, path, "SELECT rows FROM meta") == "[(100,)]\n"
        write_rows(collection, range(100, 300))
        assert run_python(RUN_SQL, path, "SELECT rows FROM meta") == "[(300,)]\n"
    with slimvec.open(path) as collection:
        assert len(collection.get(range(300))) == 300


@requires_linux
def test_reading_files_during_write_keeps_other_writers_out(tmp_path):
    with create_store(tmp_path) as collection, collection.adapter._catalog.write():
        read_files(tmp_path)
        assert "lock_timeout=0.3" in run_python(TRY_UPSERT, tmp_path)


@requires_linux
def test_reading_files_during_read_keeps_its_snapshot(tmp_path):
    create_store(tmp_path).close()
    with slimvec.open(tmp_path) as collection, collection.adapter._catalog.read() as db:
        db.execute("SELECT rows FROM meta").fetchall()
        read_files(tmp_path)
        run_python(RUN_SQL, tmp_path, "DELETE FROM rows", "PRAGMA wal_checkpoint(PASSIVE)")
        assert db.execute("SELECT count(payload) FROM rows").fetchall() == [(100,)]


@requires_fork
def test_concurrent_creation_and_reopening_loses_no_rows(tmp_path):
    def write_with_new_handles(first_id):
        for row_id in range(first_id, first_id + 15):
            with slimvec.open(tmp_path, dim=DIMENSION) as collection:
                write_rows(collection, [row_id])
                write_rows(collection, [row_id])

    def write_in_threads(first_id):
        with ThreadPoolExecutor() as pool:
            list(pool.map(write_with_new_handles, [first_id, first_id + 15]))

    context = multiprocessing.get_context("fork")
    writers = [context.Process(target=write_in_threads, args=(30 * i,), daemon=True) for i in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join(60)
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    with slimvec.open(tmp_path) as collection:
        assert len(collection.get(range(90))) == 90


@pytest.mark.parametrize(
    "seconds", [pytest.param(2, marks=pytest.mark.slow), pytest.param(60, marks=pytest.mark.long)]
)
@requires_linux
def test_continuous_copying_corrupts_no_reader_or_writer(tmp_path, seconds):
    context = multiprocessing.get_context("fork")
    finished = context.Event()

    def open_and_close_files():
        while not finished.wait(0.001):
            for path in tmp_path.iterdir():
                with suppress(FileNotFoundError):
                    path.open("rb").close()

    def use_store(is_writer):
        threading.Thread(target=open_and_close_files, daemon=True).start()
        while not finished.is_set():
            with slimvec.open(tmp_path) as collection:
                for _ in range(3 if is_writer else 20):
                    if is_writer:
                        write_rows(collection, range(50))
                    assert len(collection.get(range(600))) == 600

    create_store(tmp_path, 600, text_field="body").close()
    processes = [context.Process(target=use_store, args=(i < 2,), daemon=True) for i in range(4)]
    for process in processes:
        process.start()
    time.sleep(seconds)
    finished.set()
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0, 0, 0, 0]


@pytest.mark.parametrize("blocker", ["sqlite_client", "other_handle", "other_thread"])
def test_lock_timeout_bounds_lifecycle_wait(tmp_path, blocker):
    @contextmanager
    def hold_write_lock():
        if blocker == "sqlite_client":
            with closing(sqlite3.connect(tmp_path / "store.sqlite")) as db:
                yield db.execute("BEGIN IMMEDIATE")
        else:
            with (other if blocker == "other_handle" else collection).adapter._catalog.write():
                yield

    with create_store(tmp_path, 600) as collection, slimvec.open(tmp_path) as other:
        collection.shrink(recipe="balanced24,q4")
        steps = []
        with hold_in_thread(hold_write_lock, 60):
            started = time.monotonic()
            with pytest.raises(slimvec.BackendError, match=r"lock_timeout=1\.4 .*another writer"):
                collection.unshrink(lock_timeout=1.4, progress=lambda step, *_: steps.append(step))
            assert time.monotonic() - started < 20
        assert any("waiting for another writer" in step for step in steps)
        assert not collection.unshrink().shrunk


def test_upsert_has_its_own_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr("slimvec_memory.storage.connection.WRITE_TIMEOUT_SECONDS", 0.2)
    with create_store(tmp_path) as collection, closing(sqlite3.connect(tmp_path / "store.sqlite")) as db:
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(slimvec.BackendError, match=r"^timed out after 0\.2 s waiting for another writer"):
            write_rows(collection, [100])


def list_open_files(directory):
    """Return the process's descriptors and maps of files in `directory`."""
    targets = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        return [line for line in [*targets, *maps] if str(directory) in line]


@requires_linux
def test_close_releases_maps_descriptors_and_threads(tmp_path):
    thread_count = threading.active_count()
    collection = create_store(tmp_path, 600, text_field="body")
    collection.shrink(recipe="balanced24,q4")
    collection.search_batch(VECTORS[:100], where={"n": {"$gt": 3}})
    collection.search(VECTORS[0], text="word1", exact=True)
    adapter = collection.adapter
    assert list_open_files(tmp_path)
    collection.close()
    collection.close()
    assert list_open_files(tmp_path) == []
    assert threading.active_count() == thread_count
    assert not list(tmp_path.glob("store.sqlite-*"))
    with pytest.raises(slimvec.StateError, match="closed"):
        adapter.load_state()


@requires_linux
def test_failed_open_releases_descriptors(tmp_path):
    create_store(tmp_path).close()
    os.truncate(tmp_path / "vectors.bin", 50)
    with pytest.raises(slimvec.FormatError) as raised:
        slimvec.open(tmp_path)
    assert raised.value and list_open_files(tmp_path) == []
