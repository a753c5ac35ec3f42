"""Controls which threads a search runs on."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain

import faiss
import numpy as np
from threadpoolctl import ThreadpoolController

from slimvec.model.arrays import Float32Array

_MIN_QUERIES_PER_THREAD = 12  # fewer take less time than starting a thread
_pool_lock = threading.Lock()


def run_without_openmp[Result](function: Callable[[Float32Array], Result], queries: Float32Array) -> Result:
    """Call `function(queries)` with FAISS limited to the calling thread. Other threads are not affected.

    The OpenMP threads of FAISS and those of numpy's BLAS spin while idle. If a projection and a scan wake
    them alternately, each pool waits for the other's time slice, which adds milliseconds to every search.
    """
    thread_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return function(queries)
    finally:
        faiss.omp_set_num_threads(thread_count)


def map_in_threads[Result](
    function: Callable[[Float32Array], list[Result]], queries: Float32Array, *, max_batch_size: int
) -> list[Result]:
    """Apply `function` to equal batches of (m, D) `queries`, on as many threads as OpenMP is allowed.

    The libraries' own threads would idle while Python builds the hits, whereas batches keep every core busy.
    """
    thread_count = max(1, min(faiss.omp_get_max_threads(), len(queries) // _MIN_QUERIES_PER_THREAD))
    batches_per_thread = math.ceil(len(queries) / (thread_count * max(1, max_batch_size)))
    batches = np.array_split(queries, min(len(queries), thread_count * batches_per_thread))
    # A concurrent call would find the cores busy, and must not reset the first call's BLAS limit.
    if thread_count < 2 or not _pool_lock.acquire(blocking=False):
        return list(chain.from_iterable(map(function, batches)))
    try:
        with _get_blas_controller().limit(limits=1), ThreadPoolExecutor(thread_count, "slimvec") as pool:
            return list(chain.from_iterable(pool.map(function, batches)))
    finally:
        _pool_lock.release()


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _reset_after_fork() -> None:
    """The child has neither OpenMP's threads nor the thread that held the lock."""
    global _pool_lock
    _pool_lock = threading.Lock()
    faiss.omp_set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
