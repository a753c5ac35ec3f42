"""Builds the finalists as embedded indexes in a temporary directory, and measures their latency."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slimvec.api import collection as collection_api
from slimvec.api.collection import Collection
from slimvec.compression.transform import Transform
from slimvec.errors import BackendError, RecallError
from slimvec.evaluation.candidates import EvaluationCandidate
from slimvec.evaluation.results import Timing
from slimvec.migration import lifecycle
from slimvec.migration.options import BackfillOptions
from slimvec.model.arrays import Float32Array
from slimvec.model.progress import ProgressCallback, ignore_progress
from slimvec.model.rows import Rows, get_batch_size
from slimvec.model.version import Plan, Version
from slimvec.tuning.dataset_split import TuningDataset

_TIMED_QUERY_COUNT = 200
_TIMED_EXACT_QUERY_COUNT = 40


class Timings(NamedTuple):
    """The timing of exact search, and of each finalist that could be activated."""

    exact: Timing
    by_candidate: dict[EvaluationCandidate, Timing]


def time_finalists(
    shortlists: Mapping[EvaluationCandidate, int],
    batches: Iterable[Rows],
    dataset: TuningDataset,
    progress: ProgressCallback,
) -> Timings:
    """Time exact search, and each candidate at its shortlist, on a store of the rows in `batches`."""
    k, queries = dataset.target.k, dataset.test_queries.vectors
    timings = {}
    with _create_temporary_store(dataset, batches) as store:
        exact_timing = _measure_latency(store, queries[:_TIMED_EXACT_QUERY_COUNT], k, build_seconds=None)
        for index, (candidate, shortlist) in enumerate(shortlists.items()):
            progress("build finalists", index, len(shortlists))
            transform = candidate.plan.transform
            start_time = time.perf_counter()
            version = lifecycle.add_pending_version(store.adapter, transform)
            version = lifecycle.build_version(store.adapter, version, BackfillOptions(), ignore_progress)
            build_seconds = time.perf_counter() - start_time
            try:
                _activate_version(store, version, transform, shortlist, dataset)
            except RecallError:
                continue
            timings[candidate] = _measure_latency(
                store, queries[:_TIMED_QUERY_COUNT], k, build_seconds=build_seconds
            )
            store.revert()
    return Timings(exact_timing, timings)


def _activate_version(
    store: Collection, version: Version, transform: Transform, shortlist: int, dataset: TuningDataset
) -> None:
    """Switch searches to `version`. A partitioned index needs an effort, which only verification can set."""
    target, row_count = dataset.target, len(store)
    if len(store.adapter.backend.efforts(transform.recipe, row_count)) > 1:
        queries = (dataset.validation_queries + dataset.test_queries).vectors if dataset.measured else None
        store.shrink(target.recall, queries=queries, transform=transform, k=target.k, seed=target.seed)
        return
    unverified_plan = Plan(
        shortlist=shortlist,
        effort=0,
        filter_factor=1.0,
        rows=row_count,
        k=target.k,
        target=target.recall,
        recall=0.0,
        lower_bound=0.0,
        measured=False,
        probes=0,
    )
    lifecycle.activate_version(store.adapter, replace(version, plan=unverified_plan))


@contextmanager
def _create_temporary_store(dataset: TuningDataset, batches: Iterable[Rows]) -> Iterator[Collection]:
    try:
        directory = tempfile.TemporaryDirectory(prefix="slimvec-")
    except OSError as error:
        raise BackendError(f"cannot create a temporary directory: {error.strerror}; set TMPDIR") from error
    dim, metric = dataset.fitter.dim, dataset.fitter.metric
    with directory, collection_api.open(directory.name, dim=dim, metric=metric) as store:
        row_count, batch_size = 0, get_batch_size(dim)
        for batch in batches:
            for start in range(0, len(batch), batch_size):
                vectors = batch.vectors[start : start + batch_size]
                store.upsert(range(row_count, row_count + len(vectors)), vectors)
                row_count += len(vectors)
        yield store


def _measure_latency(
    store: Collection, queries: Float32Array, k: int, *, build_seconds: float | None
) -> Timing:
    """Time each of `queries` (m, D). A first search loads the index, and counts as build time."""
    load_seconds = _time_search(store, queries[0], k)
    latencies_ms = [1000 * _time_search(store, query, k) for query in queries]
    p50_ms, p95_ms = np.quantile(latencies_ms, [0.5, 0.95]).tolist()
    return Timing(len(store), p50_ms, p95_ms, None if build_seconds is None else build_seconds + load_seconds)


def _time_search(store: Collection, query: Float32Array, k: int) -> float:
    start_time = time.perf_counter()
    store.search(query, k)
    return time.perf_counter() - start_time
