"""Forks while other threads hold the store's locks."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import slimvec
from slimvec_memory.search import parallel
from tests.memory.helpers import (
    VECTORS,
    create_store,
    hold_in_thread,
    ignore_fork_warning,
    requires_fork,
    run_in_fork,
    write_rows,
)

pytestmark = [requires_fork, ignore_fork_warning]


@pytest.mark.parametrize("in_memory", [False, True])
def test_child_can_write_after_fork_during_write(tmp_path, in_memory):
    with create_store(":memory:" if in_memory else tmp_path) as collection:

        def write_and_search():
            write_rows(collection, [100])
            assert collection.search(VECTORS[100], 1)[0].id == 100

        with hold_in_thread(collection.adapter._catalog.write, 0.3):
            run_in_fork(write_and_search)
        assert len(collection) == (100 if in_memory else 101)


def test_fork_inherits_no_lifecycle_or_pool_lock():
    with create_store(":memory:") as collection:

        def acquire_locks():
            collection.unshrink()
            assert not parallel._pool_lock.locked()

        with hold_in_thread(collection.adapter.lock, 60), hold_in_thread(lambda: parallel._pool_lock, 60):
            run_in_fork(acquire_locks)


def test_forked_child_gets_lifecycle_lock_after_parent_releases_it(tmp_path):
    context = multiprocessing.get_context("fork")
    checked, released = context.Event(), context.Event()
    with create_store(tmp_path) as collection:

        def run_lifecycle_step():
            with pytest.raises(slimvec.StateError, match="another life"):
                collection.unshrink()
            checked.set()
            assert released.wait(30)
            collection.unshrink()

        child = context.Process(target=run_lifecycle_step, daemon=True)
        with hold_in_thread(collection.adapter.lock, 60):
            child.start()
            assert checked.wait(30)
        released.set()
        child.join(30)
        assert child.exitcode == 0


def test_fork_while_threads_reopen_store_loses_no_rows(tmp_path):
    finished = threading.Event()

    def write_until_finished(row_id):
        while not finished.is_set():
            with slimvec.open(tmp_path) as handle:
                write_rows(handle, [row_id])

    with create_store(tmp_path) as collection, ThreadPoolExecutor() as pool:
        writers = [pool.submit(write_until_finished, row_id) for row_id in (0, 1)]
        try:
            for row_id in range(100, 110):
                run_in_fork(lambda row_id=row_id: write_rows(collection, [row_id]))
        finally:
            finished.set()
        for writer in writers:
            writer.result()
        assert len(collection.get(range(110))) == 110
