"""Finds a region of the collection with low recall, which the mean over all queries would hide."""

from dataclasses import dataclass

import numpy as np

from slimvec.adapter.protocols import Adapter
from slimvec.model.arrays import Float32Array, Float64Array
from slimvec.model.metric import Metric, compute_similarity, select_top_k
from slimvec.model.search import SearchRequest
from slimvec.tuning.confidence import compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.ground_truth import GroundTruth, compute_ground_truth
from slimvec.tuning.measurement import measure_recall
from slimvec.tuning.near_copies import count_near_copies
from slimvec.tuning.query_sets import QuerySet

_NEIGHBORHOOD_QUERY_COUNT = 16
_MAX_CENTERS = 500
_Z_SCORE_SUSPECT = 1.0  # a suspect region costs one more scan, which confirms it on other rows
_REGION_FRACTION = 0.01
_MIN_REGION_ROWS = 30
_MIN_ISOLATED_ROWS = 10
_NAMED_ID_COUNT = 5


@dataclass(frozen=True)
class Region:
    """Neighboring rows, as queries, with their mean recall."""

    truth: GroundTruth
    recall: float
    is_isolated: bool  # a gap in similarity separates it from the other rows

    def describe_recall(self, k: int) -> str:
        """Return a clause that gives the recall and names some of the rows."""
        ids = ", ".join(f"{origin.ids[0]!r:.60}" for origin in self.truth.queries.origins[:_NAMED_ID_COUNT])
        return f"Recall@{k} is {self.recall:.3f} for queries near the rows with ids {ids}"


def find_low_recall_region(
    adapter: Adapter, dataset: TuningDataset, truth: GroundTruth, search: SearchRequest, threshold: float
) -> Region | None:
    """Return a region whose recall under `search` is significantly below `threshold`, if there is one.

    `truth` holds document queries from all over the collection, which locate the region.
    """
    metric: Metric = "l2" if adapter.metric == "l2" else "cosine"
    recalls = measure_recall(adapter, truth, search)
    center = _find_suspect_center(truth.queries.vectors, recalls, metric, search.k, threshold)
    if center is None:
        return None
    row_count = max(_MIN_REGION_ROWS, round(_REGION_FRACTION * len(dataset.training_rows)))
    scores = compute_similarity(metric, center[None], dataset.training_rows.vectors)
    rows = dataset.training_rows.take(select_top_k(scores, row_count)[0].tolist())
    (region_truth,) = compute_ground_truth(
        adapter.scan(), adapter.metric, [(QuerySet.from_documents(rows), search.k)]
    )
    recalls = measure_recall(adapter, region_truth, search)
    if compute_recall_interval(recalls, search.k)[1] >= threshold:
        return None
    nearer_half = -np.sort(-scores)[:, : scores.shape[1] // 2]
    rows_before_gap = count_near_copies(nearer_half, rows_per_entry=0)[0]  # a group of any size
    return Region(region_truth, float(recalls.mean()), bool(rows_before_gap >= _MIN_ISOLATED_ROWS))


def _find_suspect_center(
    queries: Float32Array, recalls: Float64Array, metric: Metric, k: int, threshold: float
) -> Float32Array | None:
    """Return the query (D,), among those with misses, whose neighboring queries have the lowest recall."""
    centers = np.argsort(recalls)[: min(_MAX_CENTERS, int(np.sum(recalls < 1)))]
    if not len(centers) or len(queries) <= _NEIGHBORHOOD_QUERY_COUNT:
        return None
    scores = compute_similarity(metric, queries[centers], queries)
    scores[np.arange(len(centers)), centers] = -np.inf  # a center was selected for its own misses
    neighborhoods = recalls[select_top_k(scores, _NEIGHBORHOOD_QUERY_COUNT)]
    worst = int(neighborhoods.mean(axis=1).argmin())
    center: Float32Array = queries[centers[worst]]
    return (
        center if compute_recall_interval(neighborhoods[worst], k, _Z_SCORE_SUSPECT)[1] < threshold else None
    )
