"""Measures each candidate on the whole corpus: the shortlist that it requires, and the hits that result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from slimvec.compression.fitting import TransformFitter
from slimvec.evaluation.candidates import EvaluationCandidate
from slimvec.evaluation.code_scan import FirstPassHits, ScanRequest, scan_codes
from slimvec.evaluation.corpus import Corpus
from slimvec.evaluation.exact_results import ExactResults
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.model.arrays import Float64Array, Int64Array
from slimvec.model.metric import select_top_k
from slimvec.model.progress import ProgressCallback
from slimvec.tuning.calibration import SearchDepth, increase_depth
from slimvec.tuning.confidence import Z_SCORE_99, can_verify_target
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.ground_truth import TIE_TOLERANCE
from slimvec.tuning.simulation import get_required_shortlist

_NOT_FOUND_RANK = 2**40  # the rank of a true neighbor beyond the scan depth
_MIN_DEPTH_FACTOR = 10  # times k
_MAX_DEPTH_FACTOR = 500  # times k
_SIMULATED_SHORTLIST_FACTOR = 3  # deep enough that a second scan is rare
_MAX_HEAP_ENTRIES = 12_000_000  # per scan, at 12 bytes each


@dataclass(frozen=True)
class Measurement:
    """One candidate's searches over the whole corpus."""

    ranks: Int64Array  # (m, k): the first-pass rank of each query's 1st, 2nd, ... true neighbor, from 1
    scan_depth: int
    calibrated_shortlist: int  # at which the test queries meet the target
    shortlist: int  # the same, with the margin for synthetic queries
    reached: bool
    one_pass_hits: FirstPassHits  # (m, k)
    two_pass_positions: Int64Array  # (m, k)


def compute_recalls(ranks: Int64Array, shortlist: int) -> Float64Array:
    """Return each query's recall at `shortlist`: (m, k) -> (m,)."""
    return (ranks <= shortlist).mean(axis=1)


def measure_candidates(
    candidates: Sequence[EvaluationCandidate],
    corpus: Corpus,
    dataset: TuningDataset,
    query_set: EvaluationQuerySet,
    exact_results: ExactResults,
    *,
    hamming_only: bool,
    progress: ProgressCallback,
) -> dict[EvaluationCandidate, Measurement]:
    """Measure `candidates` in as few scans as memory allows. One that misses the target is scanned deeper."""
    k = dataset.target.k
    max_depth = min(_MAX_DEPTH_FACTOR * k, _MAX_HEAP_ENTRIES // len(query_set))
    max_depth = min(dataset.row_count, max(2 * k, max_depth))
    requests = _create_scan_requests(candidates, dataset, query_set, max_depth)
    measurements: dict[EvaluationCandidate, Measurement] = {}
    while requests:
        for group in _group_by_memory(requests, len(query_set)):
            group_requests = [requests[candidate] for candidate in group]
            hits = scan_codes(
                corpus, query_set, exact_results, group_requests, hamming_only=hamming_only, progress=progress
            )
            for candidate in group:
                # pop releases each candidate's arrays before the next scan allocates its own.
                measurements[candidate] = _calibrate_shortlist(hits.pop(0), exact_results, dataset, query_set)
        requests = {
            candidate: replace(request, depth=max_depth)
            for candidate, request in requests.items()
            if not measurements[candidate].reached and request.depth < max_depth
        }
    return measurements


def _create_scan_requests(
    candidates: Sequence[EvaluationCandidate],
    dataset: TuningDataset,
    query_set: EvaluationQuerySet,
    max_depth: int,
) -> dict[EvaluationCandidate, ScanRequest]:
    cross_fitter = _create_cross_fitter(dataset, query_set) if query_set.is_training_query.any() else None
    min_depth = _MIN_DEPTH_FACTOR * dataset.target.k
    requests = {}
    for candidate in candidates:
        is_fitted_to_queries = candidate.role != "transform" and candidate.recipe.method == "balanced"
        cross_fitted = cross_fitter.fit(candidate.recipe) if cross_fitter and is_fitted_to_queries else None
        depth = max(min_depth, _SIMULATED_SHORTLIST_FACTOR * candidate.plan.shortlist)
        requests[candidate] = ScanRequest(candidate.plan.transform, cross_fitted, min(max_depth, depth))
    return requests


def _create_cross_fitter(dataset: TuningDataset, query_set: EvaluationQuerySet) -> TransformFitter:
    """Return a fitter on the same rows, with the training queries replaced by as many held-out ones."""
    is_real = np.array([not origin.ids for origin in query_set.queries.origins])
    held_out_queries = query_set.queries.vectors[is_real & ~query_set.is_training_query]
    queries = held_out_queries[: int(query_set.is_training_query.sum())]
    return TransformFitter(dataset.training_rows.vectors, dataset.fitter.metric, queries, dataset.target.seed)


def _group_by_memory(
    requests: Mapping[EvaluationCandidate, ScanRequest], query_count: int
) -> Iterator[list[EvaluationCandidate]]:
    """Yield groups of candidates whose heaps fit in memory together."""
    group: list[EvaluationCandidate] = []
    total_depth = 0
    for candidate, request in requests.items():
        if group and query_count * (total_depth + request.depth) > _MAX_HEAP_ENTRIES:
            yield group
            group, total_depth = [], 0
        group.append(candidate)
        total_depth += request.depth
    yield group


def _rank_true_neighbors(hits: FirstPassHits, exact_results: ExactResults) -> Int64Array:
    """Return `Measurement.ranks`. A row that ties with the k-th neighbor counts as a true neighbor."""
    k = exact_results.k
    kth_similarities = exact_results.similarities[:, k - 1, None]
    is_neighbor = hits.similarities >= kth_similarities - TIE_TOLERANCE * np.abs(kth_similarities)
    ranks = np.full((len(is_neighbor), k), _NOT_FOUND_RANK)
    for index, query_mask in enumerate(is_neighbor):
        query_ranks = np.flatnonzero(query_mask)[:k] + 1
        ranks[index, : len(query_ranks)] = query_ranks
    return ranks


def _calibrate_shortlist(
    hits: FirstPassHits, exact_results: ExactResults, dataset: TuningDataset, query_set: EvaluationQuerySet
) -> Measurement:
    """Find the shortlist as verification does, reading recall from `hits` instead of a live index."""
    target, scan_depth = dataset.target, hits.positions.shape[1]
    ranks = _rank_true_neighbors(hits, exact_results)
    validation_ranks, test_ranks = ranks[query_set.validation_indices], ranks[query_set.test_indices]
    initial_shortlist = get_required_shortlist(validation_ranks, target.selection_recall, target.k)
    # With too few queries no confidence bound can reach the target, so the mean is compared with it.
    z_score = Z_SCORE_99 if can_verify_target(len(test_ranks), target.k, target.recall) else 0.0
    calibration = increase_depth(
        lambda depth: compute_recalls(test_ranks, depth.shortlist),
        SearchDepth(min(scan_depth, initial_shortlist)),
        k=target.k,
        recall=target.recall,
        z_score=z_score,
        max_shortlist=scan_depth,
    )
    shortlist = min(exact_results.row_count, math.ceil(calibration.depth.shortlist * dataset.margin))
    if len(query_set.required_indices):
        required_ranks = ranks[query_set.required_indices]
        shortlist = max(shortlist, get_required_shortlist(required_ranks, target.recall, target.k))
    rescored_order = select_top_k(hits.similarities[:, :shortlist], target.k)
    return Measurement(
        ranks=ranks,
        scan_depth=scan_depth,
        calibrated_shortlist=calibration.depth.shortlist,
        shortlist=min(scan_depth, shortlist),
        reached=calibration.reached and shortlist <= scan_depth,
        one_pass_hits=hits.take_first(target.k),
        two_pass_positions=np.take_along_axis(hits.positions, rescored_order, axis=1),
    )
