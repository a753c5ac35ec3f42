"""Exact nearest neighbors of query sets, from one streaming scan."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import Metric, compute_norms, compute_similarity
from slimvec.model.progress import ProgressCallback, ignore_progress
from slimvec.model.rows import Id, Rows
from slimvec.tuning.near_copies import SMALL_GROUP_ROWS, count_near_copies
from slimvec.tuning.query_sets import QueryOrigin, QuerySet

_MAX_SCORES_IN_MEMORY = 8_000_000
_MAX_HEAP_ENTRIES = 8_000_000
TIE_TOLERANCE = 1e-6  # relative; float32 rounding


class Neighbors(NamedTuple):
    """One query's nearest rows, best first, without the rows that its origin excludes."""

    ids: list[Id]
    positions: Int64Array  # in scan order
    scores: Float32Array  # as `closeness` computes them
    excluded_ranks: dict[Id, int]  # each excluded row, and how many of `ids` score above it

    def count_excluded(self, k: int) -> int:
        """Count the excluded rows that an exact search returns before it has `k` other rows."""
        return sum(rank < k for rank in self.excluded_ranks.values())

    def is_tied(self, k: int) -> bool:
        """Return whether the row after the first `k` has the same score as the last of them."""
        return len(self.ids) > k and not exceeds_score(float(self.scores[k - 1]), float(self.scores[k]))


@dataclass(frozen=True)
class GroundTruth:
    """A query set with the exact neighbors of each query."""

    queries: QuerySet
    neighbors: list[Neighbors]
    skipped_row_count: int = 0  # stored rows that have no score

    def __len__(self) -> int:
        return len(self.neighbors)

    def __add__(self, other: GroundTruth) -> GroundTruth:
        return GroundTruth(
            self.queries + other.queries, self.neighbors + other.neighbors, self.skipped_row_count
        )

    def take(self, indices: Iterable[int]) -> GroundTruth:
        """Return the ground truth of the queries at `indices`."""
        selected = list(indices)
        neighbors = [self.neighbors[index] for index in selected]
        return GroundTruth(self.queries.take(selected), neighbors, self.skipped_row_count)


def exceeds_score(score: float, other: float) -> bool:
    """Return whether `score` is above `other` by more than float32 rounding."""
    return score - other > TIE_TOLERANCE * max(abs(score), abs(other))


def compute_ground_truth(
    batches: Iterable[Rows],
    metric: Metric,
    requests: Sequence[tuple[QuerySet, int]],
    *,
    max_group_size: int = SMALL_GROUP_ROWS,
    progress: ProgressCallback = ignore_progress,
    row_count: int | None = None,
) -> list[GroundTruth]:
    """Find the neighbors for each (query set, k) of `requests`, in memory that does not grow with the rows.

    `max_group_size` bounds the groups of near copies that are excluded. `row_count` is for `progress`.
    """
    collectors = [_NeighborCollector(queries, k, metric, max_group_size) for queries, k in requests]
    step = max(1, _MAX_SCORES_IN_MEMORY // max(1, *(len(queries) for queries, _ in requests)))
    position = skipped_row_count = 0
    for batch in batches:
        usable = batch.drop_unscorable(metric)
        skipped_row_count += len(batch) - len(usable)
        for start in range(0, len(usable), step):
            ids, vectors = usable.ids[start : start + step], usable.vectors[start : start + step]
            for collector in collectors:
                collector.add_rows(ids, vectors, position)
            position += len(ids)
        progress("ground truth", position + skipped_row_count, row_count)
    return [
        GroundTruth(collector.queries, collector.get_neighbors(), skipped_row_count)
        for collector in collectors
    ]


class TopScores:
    """The `depth` highest scores so far for each query, each with a row position and a float32 value."""

    def __init__(self, query_count: int, depth: int) -> None:
        import faiss

        self._heap = faiss.ResultHeap(query_count, depth, keep_max=True)
        self._get_pointer = faiss.swig_ptr

    def add_scores(self, scores: Float32Array, values: Float32Array, first_position: int) -> None:
        """Add `scores` (m, n) for n consecutive rows, with `values` (m, n), or (n,) for all queries."""
        scores, column_count = np.ascontiguousarray(scores, np.float32), scores.shape[1]
        # The heap holds one int64 per entry: the position is its high half, and the value its low half.
        positions = np.arange(first_position, first_position + column_count)
        tags = np.ascontiguousarray(values.view(np.uint32) | (positions << 32))
        stride = column_count if tags.ndim == 2 else 0
        self._heap.heaps.addn_with_ids(
            column_count, self._get_pointer(scores), self._get_pointer(tags), stride
        )

    def get_positions_from(self, first_position: int) -> list[int]:
        """Return the distinct positions from `first_position` on that some query holds."""
        tags = self._heap.I
        positions: list[int] = np.unique(tags[tags >= first_position << 32] >> 32).tolist()
        return positions

    def sort_entries(self) -> tuple[Int64Array, Float32Array, Float32Array]:
        """Finish, and return positions, scores and values (m, depth), best first. Unused positions are -1."""
        self._heap.finalize()
        tags = self._heap.I
        values = np.where(tags < 0, np.float32(-np.inf), tags.astype(np.uint32).view(np.float32))
        tags >>= 32
        return tags, self._heap.D, values


class _NeighborCollector:
    def __init__(self, queries: QuerySet, k: int, metric: Metric, max_group_size: int) -> None:
        self.queries, self._k, self._metric = queries, k, metric
        self._copy_depth = 0
        if any(origin.excludes_near_copies for origin in queries.origins):
            affordable_depth = max(2 * SMALL_GROUP_ROWS, _MAX_HEAP_ENTRIES // len(queries))
            self._copy_depth = min(2 * max_group_size, affordable_depth)
        # Room for two source rows, and for one more neighbor that shows a tie.
        depth = max(self._copy_depth, k + self._copy_depth // 2) + 3
        self._top_scores = TopScores(len(queries), depth)
        self._ids: dict[int, Id] = {}
        self._max_id_count = 2 * len(queries) * depth  # above it, the ids of evicted rows are dropped

    def add_rows(self, ids: list[Id], vectors: Float32Array, first_position: int) -> None:
        if not self.queries:
            return
        scores = compute_similarity(self._metric, self.queries.vectors, vectors)
        self._top_scores.add_scores(scores, compute_norms(vectors), first_position)
        positions = self._top_scores.get_positions_from(first_position)
        self._ids |= {position: ids[position - first_position] for position in positions}
        if len(self._ids) > self._max_id_count:
            self._ids = {position: self._ids[position] for position in self._top_scores.get_positions_from(0)}

    def get_neighbors(self) -> list[Neighbors]:
        if not self.queries:
            return []
        return list(
            map(self._exclude_origin, self.queries.origins, *self._top_scores.sort_entries(), strict=True)
        )

    def _exclude_origin(
        self, origin: QueryOrigin, positions: Int64Array, scores: Float32Array, norms: Float32Array
    ) -> Neighbors:
        ids = [self._ids[position] for position in positions[positions >= 0].tolist()]
        is_excluded = np.array([row_id in origin.ids for row_id in ids], bool)
        if origin.excludes_near_copies:
            depth = min(self._copy_depth, len(ids))
            similarities = scores[:depth]
            if self._metric == "dot":  # a copy is near in direction, whatever its norm
                similarities = similarities / np.maximum(norms[:depth], np.finfo(np.float32).tiny)
            order = np.argsort(-similarities, kind="stable")
            is_excluded[order[: count_near_copies(similarities[order][None])[0]]] = True
        retained_scores = scores[: len(ids)][~is_excluded]
        # A row that ties with an excluded one may follow it in a search, so it does not count as above it.
        thresholds = scores[: len(ids)] + TIE_TOLERANCE * np.abs(scores[: len(ids)])
        excluded_ranks = {
            ids[index]: int(np.sum(retained_scores > thresholds[index]))
            for index in np.flatnonzero(is_excluded)
        }
        retained = np.flatnonzero(~is_excluded)[: self._k + 1]
        return Neighbors(
            [ids[index] for index in retained], positions[retained], scores[retained], excluded_ranks
        )
