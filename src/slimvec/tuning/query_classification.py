"""Separates the user's queries that can prove a recall from stored rows and repeats, which cannot."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from slimvec.model.arrays import BoolArray, Float32Array
from slimvec.model.metric import Metric, compute_norms, compute_similarity
from slimvec.model.rows import Rows
from slimvec.tuning.near_copies import estimate_neighbor_distance, prepare_points

_MAX_COPY_DISTANCE = 0.25  # as a fraction of the usual distance between neighboring rows
_SKETCH_DIMENSION = 16
_CHUNK_ROWS = 256


class QueryGroups(NamedTuple):
    """The user's distinct queries in random order, as three disjoint arrays (m, D)."""

    real: Float32Array
    stored: Float32Array  # near copies of stored rows
    repeated: Float32Array  # near copies of earlier queries


def classify_queries(
    queries: Float32Array | None,
    sample: Rows,
    batches: Iterable[Rows],
    metric: Metric,
    *,
    max_count: int,
    seed: int,
) -> QueryGroups:
    """Classify up to `max_count` of `queries` (m, D) against all rows, which `batches` streams."""
    if queries is None or not len(queries):
        return QueryGroups(*[sample.vectors[:0]] * 3)
    queries = np.random.default_rng(seed).permutation(np.unique(queries, axis=0))[:max_count]
    max_distance = _MAX_COPY_DISTANCE * estimate_neighbor_distance(sample.vectors, metric)
    matcher = _CopyMatcher(prepare_points(queries, metric), max_distance)
    is_stored = np.zeros(len(queries), bool)
    for batch in batches:
        if rows := batch.drop_unscorable(metric):
            is_stored |= matcher.match_rows(prepare_points(rows.vectors, metric))
    is_repeated = ~is_stored & matcher.match_earlier_queries()
    return QueryGroups(queries[~is_stored & ~is_repeated], queries[is_stored], queries[is_repeated])


class _CopyMatcher:
    """Compares each query in full with one candidate, which a small random projection selects."""

    def __init__(self, queries: Float32Array, max_distance: float) -> None:
        self._queries, self._max_distance = queries, max_distance
        # In float64, because a distant cluster would cancel the digits that select a candidate.
        self._projection = np.random.default_rng(0).standard_normal((queries.shape[1], _SKETCH_DIMENSION))
        self._sketches = queries @ self._projection

    def match_rows(self, rows: Float32Array, *, only_earlier: bool = False) -> BoolArray:
        """Return which queries are near one of `rows` (n, D): (m,)."""
        row_sketches = rows @ self._projection
        is_match = np.zeros(len(self._queries), bool)
        for start in range(0, len(self._queries), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            scores = compute_similarity("l2", self._sketches[chunk], row_sketches)
            if only_earlier:
                scores[~np.tri(len(scores), len(rows), k=start - 1, dtype=bool)] = -np.inf
            distances = compute_norms(self._queries[chunk] - rows[scores.argmax(axis=1)])
            is_match[chunk] = (distances <= self._max_distance) & np.isfinite(scores.max(axis=1))
        return is_match

    def match_earlier_queries(self) -> BoolArray:
        """Return which queries are near a query with a lower index: (m,)."""
        return self.match_rows(self._queries, only_earlier=True)
