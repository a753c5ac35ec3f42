"""Fits the embedded store's cost model to this machine.

    python -m benchmarks.embedded_cost_model DATA_DIRECTORY...

It times single searches for every candidate recipe at several shortlists, and prints the factor by which to
multiply each stage's coefficients in `slimvec_memory.cost_model`. Pass datasets of several sizes and
dimensions, one of them with at least 150,000 rows: on one dataset the stages are hard to separate.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

import slimvec
from benchmarks import harness
from benchmarks.embedded import search_each
from slimvec.model.search import SearchRequest
from slimvec_memory.backend import BACKEND
from slimvec_memory.cost_model import QueryCost, estimate_query_cost

_RECALL_TARGET = 0.9  # low, so that the small recipes reach it too
_SHORTLISTS = (20, 80, 320)
_QUERY_COUNT = 100


class Measurement(NamedTuple):
    modeled: QueryCost
    microseconds: float


def measure_searches(dataset: harness.Dataset) -> Iterator[Measurement]:
    row_count, dim = dataset.documents.shape
    queries = dataset.test_queries[:_QUERY_COUNT]
    with slimvec.open(":memory:", dim=dim) as collection:
        collection.upsert(range(row_count), dataset.documents)
        for recipe in BACKEND.candidates(dim, "cosine", row_count):
            collection.shrink(_RECALL_TARGET, recipe=str(recipe), queries=dataset.tuning_queries)
            state = collection.adapter.load_state()
            runs = {
                shortlist: partial(search_each, partial(collection.search, shortlist=shortlist), queries)
                for shortlist in _SHORTLISTS
            }
            with threadpool_limits(1):
                seconds = harness.time_interleaved(runs)
            for shortlist in _SHORTLISTS:
                first_pass = state.first_pass(SearchRequest(shortlist=shortlist), row_count)
                assert first_pass is not None
                modeled = estimate_query_cost(recipe, dim, row_count, shortlist, first_pass.effort)
                yield Measurement(modeled, 1e6 * seconds[shortlist] / len(queries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directories", type=Path, nargs="+")
    measurements: list[Measurement] = []
    for directory in parser.parse_args().data_directories:
        measurements += measure_searches(harness.load_dataset(directory))
    # Dividing by the measured time minimizes the relative error.
    relative_costs = np.array([np.divide(modeled, microseconds) for modeled, microseconds in measurements])
    factors, _ = nnls(relative_costs, np.ones(len(measurements)))
    rows = [(stage, f"{factor:.2f}") for stage, factor in zip(QueryCost._fields, factors, strict=True)]
    print(harness.format_table(["Stage", "Factor"], rows))
    current_error = np.median(np.abs(relative_costs.sum(axis=1) - 1))
    fitted_error = np.median(np.abs(relative_costs @ factors - 1))
    print(f"Median relative error: {current_error:.0%} now, {fitted_error:.0%} with these factors.")


if __name__ == "__main__":
    main()
