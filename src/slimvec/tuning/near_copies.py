"""Finds the near copies of a row, which make a query derived from that row easier than a real query."""

import math
from collections.abc import Iterator

import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import Metric, compute_norms, compute_similarity, normalize_rows, select_top_k

SMALL_GROUP_ROWS = 128
_MAX_GROUP_FRACTION = 0.02  # a larger group is a cluster, which real queries search within
# The next three are fractions of a score's height above the lowest score examined.
_MIN_GAP = 0.35  # between a group's last member and the next row
_MIN_SMALL_GROUP_HEIGHT = 0.4  # of a group's last member, relative to its first
_MIN_LARGE_GROUP_HEIGHT = 0.8
_CHUNK_ROWS = 256


def get_max_group_size(row_count: int) -> int:
    """Return the size of the largest group that counts as near copies among `row_count` rows."""
    return max(SMALL_GROUP_ROWS, math.ceil(_MAX_GROUP_FRACTION * row_count))


def count_near_copies(scores: Float32Array, *, rows_per_entry: float = 1.0) -> Int64Array:
    """Count the leading scores that a gap separates from the rest: descending (m, depth) -> (m,).

    The gap is relative, so the result depends on no distance threshold. Only the first half of `scores` can
    be counted. In a sample, each score represents `rows_per_entry` rows of the collection.
    """
    half = scores.shape[1] // 2
    if not half:
        return np.zeros(len(scores), np.int64)
    heights = scores[:, : half + 1] - scores[:, -1:]
    sizes = np.arange(1, half + 1)
    is_small = (sizes - 1) * rows_per_entry < SMALL_GROUP_ROWS
    min_heights = np.where(is_small, _MIN_SMALL_GROUP_HEIGHT, _MIN_LARGE_GROUP_HEIGHT) * heights[:, :1]
    last_members, next_rows = heights[:, :-1], heights[:, 1:]
    ends_group = (last_members - next_rows > _MIN_GAP * last_members) & (last_members >= min_heights)
    counts: Int64Array = (ends_group * sizes).max(axis=1)
    return counts


def iterate_groups(vectors: Float32Array, metric: Metric, row_count: int) -> Iterator[list[int]]:
    """Partition a sample (n, D) of `row_count` rows lazily into groups of near copies, as indices."""
    points = prepare_points(vectors, metric)
    is_assigned = np.zeros(len(points), bool)
    for start in range(0, len(points), _CHUNK_ROWS):
        neighbors, counts = _find_near_copies(points[start : start + _CHUNK_ROWS], points, metric, row_count)
        for index, (nearest, count) in enumerate(zip(neighbors, counts, strict=True), start):
            if not is_assigned[index]:
                is_assigned[index] = True
                copies = nearest[:count][~is_assigned[nearest[:count]]]
                is_assigned[copies] = True
                yield [index, *copies.tolist()]


def estimate_neighbor_distance(vectors: Float32Array, metric: Metric) -> float:
    """Return the median distance from a row of a sample (n, D) to its nearest row that is not a near copy."""
    points = prepare_points(vectors, metric)
    sources = points[:_CHUNK_ROWS]
    neighbors, counts = _find_near_copies(sources, points, metric, len(points))
    columns = counts.clip(1, None).clip(None, neighbors.shape[1] - 1)
    nearest = neighbors[np.arange(len(sources)), columns]
    return float(np.median(compute_norms(sources - points[nearest])))


def prepare_points(vectors: Float32Array, metric: Metric) -> Float32Array:
    """Return `vectors` (n, D) in the space in which copies are near each other."""
    # Under dot the rows with the largest norms score highest for any query, so direction is compared.
    return vectors if metric == "l2" else normalize_rows(vectors)


def _find_near_copies(
    sources: Float32Array, points: Float32Array, metric: Metric, row_count: int
) -> tuple[Int64Array, Int64Array]:
    """Return each source's nearest `points` (m, depth), and how many of them are its near copies (m,)."""
    scores = compute_similarity("l2" if metric == "l2" else "dot", sources, points)
    neighbors = select_top_k(scores, 2 * get_max_group_size(len(points)))
    sorted_scores = np.take_along_axis(scores, neighbors, axis=1)
    return neighbors, count_near_copies(sorted_scores, rows_per_entry=row_count / len(points))
