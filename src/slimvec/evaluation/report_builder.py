"""Runs the stages of an evaluation in order: simulate, measure, time, recommend and diagnose."""

from collections.abc import Sequence
from dataclasses import replace

from slimvec.adapter.protocols import Backend
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.evaluation import diagnostics
from slimvec.evaluation.candidate_results import (
    MAX_EFFICIENT_SHORTLIST_FACTOR,
    estimate_size,
    find_min_efficient_code_bytes,
    summarize_measurement,
    summarize_simulation,
)
from slimvec.evaluation.candidates import (
    CandidateLists,
    EvaluationCandidate,
    limit_to_budget,
    simulate_candidates,
)
from slimvec.evaluation.corpus import Corpus
from slimvec.evaluation.exact_results import ExactResults, compute_exact_results
from slimvec.evaluation.labeled_queries import UserQueries
from slimvec.evaluation.measurement import measure_candidates
from slimvec.evaluation.report import TuneReport
from slimvec.evaluation.report_queries import EvaluationQuerySet, find_training_queries
from slimvec.evaluation.results import CandidateResult, ExactBaseline
from slimvec.evaluation.slices import find_worst_queries
from slimvec.evaluation.timing import time_finalists
from slimvec.evaluation.verdict import list_warnings, recommend_plan
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.tuning.dataset_split import TuningDataset

_MAX_FINALIST_COUNT = 3


def build_report(
    corpus: Corpus,
    backend: Backend,
    dataset: TuningDataset,
    user_queries: UserQueries,
    *,
    user_choices: Sequence[Recipe | Transform],
    extra_recipes: Sequence[Recipe],
    thorough: bool,
    progress: ProgressCallback,
) -> TuneReport:
    """Evaluate `user_choices`, or else the backend's plans, along with `extra_recipes` for reference."""
    target = dataset.target
    candidate_lists = simulate_candidates(
        dataset, backend, user_choices=user_choices, extra_recipes=extra_recipes, progress=progress
    )
    ranked, finalists = candidate_lists.ranked, _select_finalists(candidate_lists)
    candidates = list(dict.fromkeys([*finalists, *ranked, *candidate_lists.unranked]))
    if not candidates:
        raise InputError(
            f"the {backend.name} backend has no recipe for {corpus.dim} dimensions; pass recipes"
        )

    is_quick = not (thorough or user_choices or user_queries.grades or user_queries.slices)
    query_set = EvaluationQuerySet.from_dataset(dataset, user_queries, quick=is_quick)
    exact_results = compute_exact_results(
        corpus,
        query_set,
        k=target.k,
        expected_row_count=dataset.row_count,
        max_group_size=dataset.max_group_size,
        progress=progress,
    )
    measurements = measure_candidates(
        limit_to_budget(candidates, dataset, len(query_set)) if is_quick else candidates,
        corpus,
        dataset,
        query_set,
        exact_results,
        hamming_only=backend.hamming_only,
        progress=progress,
    )
    results = {
        candidate: summarize_measurement(candidate, measurement, exact_results, dataset, query_set, backend)
        if (measurement := measurements.get(candidate))
        else summarize_simulation(candidate, dataset, backend)
        for candidate in candidates
    }
    successful = [
        candidate for candidate in ranked if candidate in measurements and results[candidate].reached
    ]
    detailed = successful[0] if successful else candidates[0]

    finalists = [
        candidate for candidate in dict.fromkeys([detailed, *finalists]) if results[candidate].reached
    ]
    shortlists = {candidate: results[candidate].shortlist for candidate in finalists[:_MAX_FINALIST_COUNT]}
    timed_batches = corpus.scan_rows() if thorough else [dataset.training_rows, dataset.held_out_rows]
    timings = time_finalists(shortlists, timed_batches, dataset, progress)
    for candidate, timing in timings.by_candidate.items():
        results[candidate] = replace(results[candidate], timing=timing)

    progress("diagnose", 0, None)
    exact_metrics = exact_results.compute_baseline_metrics() if query_set.grades else None
    baseline = ExactBaseline(
        code_bytes=4 * corpus.dim,
        size=estimate_size(backend, None, dataset),
        ndcg=exact_metrics["ndcg"] if exact_metrics else None,
        labels=exact_metrics,
        timing=timings.exact,
    )
    recommendation = recommend_plan(
        ranked, results, baseline, dataset, backend_name=backend.name, has_user_choices=bool(user_choices)
    )
    sorted_results = _sort_results(list(results.values()), user_choices)
    thresholds = []
    if not (backend.hamming_only and detailed.recipe.encoding == "bit"):  # a Hamming distance is not a score
        thresholds = diagnostics.map_score_thresholds(
            detailed.plan.transform, measurements[detailed], exact_results, query_set
        )
    training_queries = user_queries.vectors[find_training_queries(dataset, user_queries.vectors)]
    return TuneReport(
        verdict=recommendation.verdict,
        reason=recommendation.reason,
        recommended=recommendation.result,
        source=corpus.name,
        backend=backend.name,
        rows=dataset.row_count,
        dim=corpus.dim,
        metric=corpus.metric,
        target=target.recall,
        k=target.k,
        measured=dataset.measured,
        test_query_count=len(query_set.test_indices),
        labeled_query_count=len(query_set.grades),
        sample_rows=len(dataset.training_rows),
        baseline=baseline,
        candidates=sorted_results,
        max_efficient_shortlist=MAX_EFFICIENT_SHORTLIST_FACTOR * target.k,
        min_efficient_code_bytes=find_min_efficient_code_bytes(sorted_results),
        detailed=results[detailed],
        worst_queries=find_worst_queries(measurements[detailed], exact_results, query_set, corpus.metric),
        thresholds=thresholds,
        spectrum=diagnostics.analyze_spectrum(dataset),
        matryoshka=diagnostics.detect_matryoshka_training(dataset),
        fit_sizes=diagnostics.evaluate_fit_sizes(dataset, detailed.recipe, training_queries),
        comparison=None,
        notes=[
            *list_warnings(results[detailed], sorted_results, dataset),
            *user_queries.warnings,
            *_list_corpus_warnings(exact_results, dataset),
        ],
    )


def _select_finalists(candidate_lists: CandidateLists) -> list[EvaluationCandidate]:
    """Return the best plan, the fastest native candidate and the second-best plan, which may coincide."""
    ranked, unranked = candidate_lists
    native = [candidate for candidate in (*ranked, *unranked) if candidate.role == "native"]
    native.sort(key=lambda candidate: candidate.plan.cost)
    return [*ranked[:1], *native[:1], *ranked[1:2]]


def _sort_results(
    results: Sequence[CandidateResult], user_choices: Sequence[Recipe | Transform]
) -> list[CandidateResult]:
    """Return the user's recipes in the order given, then the others by code size."""
    indices_by_recipe = {str(choice): index for index, choice in enumerate(user_choices)}
    return sorted(
        results,
        key=lambda result: (indices_by_recipe.get(result.recipe, len(user_choices)), result.code_bytes),
    )


def _list_corpus_warnings(exact_results: ExactResults, dataset: TuningDataset) -> list[str]:
    warnings = []
    if missing_count := exact_results.count_missing_documents():
        warnings.append(
            f"{missing_count:,} labeled documents are not in the collection, and count as not found."
        )
    if (skipped_count := dataset.row_count - exact_results.row_count) > 0:
        warnings.append(f"Skipped {skipped_count:,} stored rows that have no score.")
    return warnings
