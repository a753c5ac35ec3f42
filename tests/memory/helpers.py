"""Stores, subprocesses and platform markers that the embedded store's tests share."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings

VECTORS = create_embeddings(600)

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs OFD locks or /proc")
requires_fork = pytest.mark.skipif(
    sys.platform != "linux", reason="Windows has no fork, and macOS system libraries do not support it"
)
requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="needs symlinks, file modes, resource limits, or renaming of open files"
)
ignore_fork_warning = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def create_store(target, row_count=100, vectors=VECTORS, **options):
    """Return an open store with the ids `range(row_count)`."""
    collection = slimvec.open(target, dim=DIMENSION, **options)
    write_rows(collection, range(row_count), vectors)
    return collection


def create_memory_store(vectors, *, metric="cosine", payloads=None):
    """Return an open in-memory store in which a row's id is its index in `vectors`."""
    collection = slimvec.open(":memory:", dim=vectors.shape[1], metric=metric)
    collection.upsert(range(len(vectors)), vectors, payloads)
    return collection


def write_rows(collection, ids, vectors=VECTORS):
    collection.upsert(ids, vectors[list(ids)], [{"n": i, "body": f"word{i}"} for i in ids])


def get_ids(hits):
    return {hit.id for hit in hits}


def read_files(directory):
    """Return the content of each file. Windows cannot read SQLite's locked shared memory file."""
    paths = [path for path in directory.iterdir() if os.name == "posix" or not path.name.endswith("-shm")]
    return {path.name: path.read_bytes() for path in paths}


def run_python(source, *arguments):
    """Run `source` in another process, and return its output."""
    return subprocess.check_output(
        [sys.executable, "-c", source, *map(str, arguments)], text=True, timeout=60
    )


def run_in_fork(function):
    """Call `function` in a forked child, and assert that it succeeds."""
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(20)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0


@contextmanager
def hold_in_thread(create_context, seconds):
    """Enter `create_context()` in another thread, until `seconds` have passed or the block ends."""
    entered, finished = threading.Event(), threading.Event()

    def hold_context():
        with create_context():
            entered.set()
            finished.wait(seconds)

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(hold_context)
        assert entered.wait(30)
        try:
            yield
        finally:
            finished.set()
        holder.result()


@contextmanager
def limit_file_size(max_bytes):
    """Make every write beyond `max_bytes` in a file fail, as on a full disk."""
    resource = pytest.importorskip("resource", reason="needs RLIMIT_FSIZE")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
