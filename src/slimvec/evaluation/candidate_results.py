"""Converts a candidate's simulation or measurement to its entry in the report."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slimvec.adapter.protocols import Backend
from slimvec.compression.transform import Transform
from slimvec.evaluation.candidates import EvaluationCandidate
from slimvec.evaluation.exact_results import ExactResults
from slimvec.evaluation.measurement import Measurement, compute_recalls
from slimvec.evaluation.relevance import average_metrics, divide_metrics
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.evaluation.results import CandidateResult, CurvePoint, RelevanceResult, SizeEstimate
from slimvec.evaluation.slices import evaluate_slices
from slimvec.model.arrays import Int64Array
from slimvec.tuning.confidence import compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.simulation import get_required_shortlist

# Times k. With a longer shortlist, reading full vectors costs more than a smaller code saves.
MAX_EFFICIENT_SHORTLIST_FACTOR = 20

_CURVE_POINT_COUNT = 24


def estimate_size(backend: Backend, transform: Transform | None, dataset: TuningDataset) -> SizeEstimate:
    """Estimate the collection's size with `transform` and its codes, or unshrunk if it is None."""
    dim, row_count = dataset.fitter.dim, dataset.row_count
    full_size = backend.estimate(None, dim, row_count)
    ram, disk = full_size.ram, full_size.disk
    if transform is not None:
        code_size = backend.estimate(transform.recipe, dim, row_count)
        ram, disk = code_size.ram + transform.search_bytes, code_size.disk + full_size.disk
    return SizeEstimate(ram, disk, ram / row_count, disk / row_count)


def summarize_simulation(
    candidate: EvaluationCandidate, dataset: TuningDataset, backend: Backend
) -> CandidateResult:
    """Return the result of a candidate that was only simulated on the sample."""
    plan, target = candidate.plan, dataset.target
    sample_shortlist = get_required_shortlist(plan.ranks, target.selection_recall, target.k)
    return _summarize_ranks(
        candidate, dataset, backend, plan.ranks, recall_shortlist=sample_shortlist, shortlist=plan.shortlist
    )


def summarize_measurement(
    candidate: EvaluationCandidate,
    measurement: Measurement,
    exact_results: ExactResults,
    dataset: TuningDataset,
    query_set: EvaluationQuerySet,
    backend: Backend,
) -> CandidateResult:
    """Return the result of a candidate that was measured on the whole corpus."""
    test_ranks = measurement.ranks[query_set.test_indices]
    # The margin compensates for synthetic queries being easier, so their recall is reported without it.
    recall_shortlist = measurement.shortlist if dataset.measured else measurement.calibrated_shortlist
    result = _summarize_ranks(
        candidate,
        dataset,
        backend,
        test_ranks,
        recall_shortlist=recall_shortlist,
        shortlist=measurement.shortlist,
    )
    curve_shortlists = np.geomspace(dataset.target.k, measurement.scan_depth, _CURVE_POINT_COUNT)
    curve = [
        CurvePoint(math.ceil(shortlist * dataset.margin), _compute_mean_recall(test_ranks, shortlist))
        for shortlist in sorted({recall_shortlist, *map(round, curve_shortlists.tolist())})
    ]
    exact_metrics = exact_results.compute_query_metrics(exact_results.positions)
    two_pass_metrics = exact_results.compute_query_metrics(measurement.two_pass_positions)
    result = replace(
        result,
        scope="collection",
        reached=measurement.reached,
        past_cliff=result.past_cliff or not measurement.reached,
        curve=curve,
        slices=evaluate_slices(
            measurement,
            exact_results,
            dataset,
            query_set,
            exact_ndcgs=exact_metrics[:, 0],
            two_pass_ndcgs=two_pass_metrics[:, 0],
        ),
    )
    if not query_set.grades:
        return result
    one_pass_metrics = exact_results.compute_query_metrics(measurement.one_pass_hits.positions)
    baseline, one_pass, two_pass = map(average_metrics, (exact_metrics, one_pass_metrics, two_pass_metrics))
    relevance = RelevanceResult(
        one_pass, two_pass, divide_metrics(one_pass, baseline), divide_metrics(two_pass, baseline)
    )
    return replace(result, ndcg_one_pass=one_pass["ndcg"], ndcg=two_pass["ndcg"], labels=relevance)


def find_min_efficient_code_bytes(results: Sequence[CandidateResult]) -> int | None:
    """Return the smallest code size with an efficient shortlist, or None unless a smaller code has none."""
    code_bytes = min((result.code_bytes for result in results if not result.past_cliff), default=0)
    return code_bytes if any(result.code_bytes < code_bytes for result in results) else None


def _summarize_ranks(
    candidate: EvaluationCandidate,
    dataset: TuningDataset,
    backend: Backend,
    ranks: Int64Array,
    *,
    recall_shortlist: int,
    shortlist: int,
) -> CandidateResult:
    """Return a result that recommends `shortlist`, with the recall of `ranks` at `recall_shortlist`."""
    k, dim = dataset.target.k, dataset.fitter.dim
    recalls = compute_recalls(ranks, recall_shortlist)
    return CandidateResult(
        recipe=str(candidate.recipe),
        role=candidate.role,
        scope="sample",
        code_bytes=candidate.recipe.code_bytes(dim),
        recall_one_pass=_compute_mean_recall(ranks, k),
        shortlist=shortlist,
        recall=float(recalls.mean()),
        interval=compute_recall_interval(recalls, k),
        reached=True,
        past_cliff=shortlist > MAX_EFFICIENT_SHORTLIST_FACTOR * k,
        size=estimate_size(backend, candidate.plan.transform, dataset),
        cost=backend.cost(candidate.recipe, dim, dataset.row_count, shortlist, None),
        curve=[],
    )


def _compute_mean_recall(ranks: Int64Array, shortlist: int) -> float:
    return float(compute_recalls(ranks, shortlist).mean())
