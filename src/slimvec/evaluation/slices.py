"""Results for subsets of the queries and for the worst queries, which a mean recall does not show."""

import math

import numpy as np

from slimvec.evaluation.exact_results import ExactResults, convert_to_scores
from slimvec.evaluation.measurement import Measurement, compute_recalls
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.evaluation.results import MissedNeighbor, QueryResult, SliceResult
from slimvec.model.arrays import Float64Array, Int64Array
from slimvec.model.metric import Metric, compute_norms
from slimvec.model.recall_target import RecallTarget
from slimvec.tuning.confidence import Z_SCORE_99, compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.simulation import get_required_shortlist

_NEAR_TIE_SLICE_NAME = "near-tied neighbors (automatic)"
_NEAR_TIE_SLICE_DIVISOR = 5  # the slice is one fifth of the test queries
_WORST_QUERY_COUNT = 10
_MAX_RECALL_TOLERANCE = 0.05
_NDCG_TOLERANCE = 0.02  # a fraction of the slice's exact nDCG
_MIN_QUERY_NORM = 1e-30  # avoids division by zero


def evaluate_slices(
    measurement: Measurement,
    exact_results: ExactResults,
    dataset: TuningDataset,
    query_set: EvaluationQuerySet,
    *,
    exact_ndcgs: Float64Array,
    two_pass_ndcgs: Float64Array,
) -> list[SliceResult]:
    """Return results for the user's slices, then the near-tie slice. nDCGs are (m,), NaN if unlabeled."""
    target = dataset.target

    def evaluate_slice(name: str, indices: Int64Array) -> SliceResult:
        is_synthetic = bool(query_set.queries.origins[indices[0]].ids)
        margin = dataset.margin if is_synthetic else 1
        shortlist = measurement.calibrated_shortlist if is_synthetic else measurement.shortlist
        ranks = measurement.ranks[indices]
        recalls = compute_recalls(ranks, shortlist)
        required_shortlist = get_required_shortlist(ranks, target.recall, target.k)
        is_within_scan = required_shortlist <= measurement.scan_depth
        labeled_indices = indices[~np.isnan(exact_ndcgs[indices])]
        exact, two_pass = exact_ndcgs[labeled_indices], two_pass_ndcgs[labeled_indices]
        return SliceResult(
            name=name,
            query_count=len(indices),
            recall_one_pass=float(compute_recalls(ranks, target.k).mean()),
            recall=float(recalls.mean()),
            interval=compute_recall_interval(recalls, target.k),
            shortlist=math.ceil(required_shortlist * margin) if is_within_scan else None,
            ndcg=float(two_pass.mean()) if len(labeled_indices) else None,
            ndcg_exact=float(exact.mean()) if len(labeled_indices) else None,
            harmed=_has_recall_loss(recalls, target) or _has_ndcg_loss(exact, two_pass),
        )

    near_tie_indices = _find_near_tie_queries(exact_results, query_set, dataset.fitter.metric)
    slices = [*query_set.slices.items(), (_NEAR_TIE_SLICE_NAME, near_tie_indices)]
    return [evaluate_slice(name, indices) for name, indices in slices]


def find_worst_queries(
    measurement: Measurement, exact_results: ExactResults, query_set: EvaluationQuerySet, metric: Metric
) -> list[QueryResult]:
    """Return the queries with the lowest recall at the measurement's shortlist, if it is below 1."""
    recalls = compute_recalls(measurement.ranks, measurement.shortlist)
    results = []
    for index in np.argsort(recalls, kind="stable")[:_WORST_QUERY_COUNT].tolist():
        if recalls[index] == 1:
            break
        neighbors = exact_results.ground_truth.neighbors[index]
        scores = convert_to_scores(metric, neighbors.scores).tolist()
        returned_positions = set(measurement.two_pass_positions[index].tolist())
        missed_neighbors = [
            MissedNeighbor(neighbors.ids[offset], offset + 1, scores[offset])
            for offset, position in enumerate(neighbors.positions[: exact_results.k].tolist())
            if position not in returned_positions
        ]
        grades = query_set.grades.get(index, {})
        relevant_ids = [neighbor.id for neighbor in missed_neighbors if grades.get(str(neighbor.id), 0) > 0]
        results.append(
            QueryResult(query_set.ids[index], float(recalls[index]), missed_neighbors, relevant_ids)
        )
    return results


def _find_near_tie_queries(
    exact_results: ExactResults, query_set: EvaluationQuerySet, metric: Metric
) -> Int64Array:
    """Return the indices of the test queries with the smallest gap between neighbors k and 2k."""
    test_indices = query_set.test_indices
    similarities = exact_results.similarities[test_indices]
    gaps = similarities[:, exact_results.k - 1] - similarities[:, -1]
    if metric == "dot":  # a query's norm scales all of its scores
        gaps /= np.maximum(compute_norms(query_set.queries.vectors[test_indices]), _MIN_QUERY_NORM)
    count = max(1, len(gaps) // _NEAR_TIE_SLICE_DIVISOR)
    return test_indices[np.argsort(gaps, kind="stable")[:count]]


def _has_recall_loss(recalls: Float64Array, target: RecallTarget) -> bool:
    """Return whether `recalls` (m,) are significantly below the target, and by more than a tolerance."""
    _, upper_bound = compute_recall_interval(recalls, target.k)
    tolerance = min(_MAX_RECALL_TOLERANCE, 1 - target.recall)
    return upper_bound < target.recall and float(recalls.mean()) < target.recall - tolerance


def _has_ndcg_loss(exact_ndcgs: Float64Array, two_pass_ndcgs: Float64Array) -> bool:
    """Return whether the mean loss of nDCG is significant, and above a tolerance: (m,), (m,)."""
    if len(exact_ndcgs) < 2:
        return False
    losses = exact_ndcgs - two_pass_ndcgs
    standard_error = losses.std(ddof=1) / math.sqrt(len(losses))
    return bool(losses.mean() > max(_NDCG_TOLERANCE * exact_ndcgs.mean(), Z_SCORE_99 * standard_error))
