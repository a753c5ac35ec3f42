"""Words the report's recommendation and warnings. The criteria are those of `shrink`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from slimvec.evaluation.candidates import EvaluationCandidate
from slimvec.evaluation.results import CandidateResult, ExactBaseline, SliceResult
from slimvec.model.recall_target import RecallTarget
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.selection import TOO_SLOW_REASON, get_max_shortlist, get_rejection_reason

_NO_CHANGE_VERDICT = "Keep exact search."
_MIN_REPORTED_RAM_RATIO = 1.05


class Recommendation(NamedTuple):
    """The recommended result, if any, and the two sentences that present it."""

    result: CandidateResult | None
    verdict: str
    reason: str


def recommend_plan(
    ranked: Sequence[EvaluationCandidate],
    results: Mapping[EvaluationCandidate, CandidateResult],
    baseline: ExactBaseline,
    dataset: TuningDataset,
    *,
    backend_name: str,
    has_user_choices: bool,
) -> Recommendation:
    """Recommend the first of `ranked` that `shrink` would switch to, or say why there is none."""
    target, plans = dataset.target, [candidate.plan for candidate in ranked]
    if reason := get_rejection_reason(dataset, plans, is_user_choice=has_user_choices):
        return Recommendation(None, _NO_CHANGE_VERDICT, reason)
    ranked_results = [results[candidate] for candidate in ranked]
    if not any(result.reached for result in ranked_results):
        closest = max(ranked_results, key=lambda result: result.recall)
        return Recommendation(
            None,
            f"No recipe reaches recall@{target.k} of {target.recall}; try a larger code.",
            f"The closest, {closest.name}, reaches {closest.recall:.4f} "
            f"with a shortlist of {closest.shortlist:,}.",
        )
    max_shortlist = get_max_shortlist(dataset, is_user_choice=has_user_choices)
    eligible = [result for result in ranked_results if result.reached and result.shortlist <= max_shortlist]
    if not eligible:
        return Recommendation(None, _NO_CHANGE_VERDICT, TOO_SLOW_REASON)

    best = eligible[0]
    ram_ratio = baseline.size.ram / best.size.ram
    saving = f"{ram_ratio:.1f}× less RAM" if ram_ratio >= _MIN_REPORTED_RAM_RATIO else "no RAM saving"
    basis = "measured" if dataset.measured and best.scope == "collection" else "estimated"
    verdict = f"Use {best.name}: {saving} at recall@{target.k} of {best.recall:.4f} ({basis})."
    kind = "given recipes that reach the target" if has_user_choices else f"simulated {backend_name} plans"
    reason = _explain_ranking(len(eligible), kind, target) + _compare_with_native(best, [*results.values()])
    return Recommendation(best, verdict, reason)


def list_warnings(
    detailed: CandidateResult, results: Sequence[CandidateResult], dataset: TuningDataset
) -> list[str]:
    """Return sentences about harmed slices, the queries, and how the user's transform compares."""
    warnings = [
        f"{detailed.name} harms the slice “{result.name}”: {_describe_slice_loss(result, dataset.target)}."
        for result in detailed.harmed_slices
    ]
    warnings += dataset.warnings
    for given in results:
        if given.role == "transform":
            refitted = (result for result in results if result.recipe == given.recipe and result is not given)
            warnings += [_compare_transforms(given, result) for result in refitted]
    return warnings


def _explain_ranking(eligible_count: int, kind: str, target: RecallTarget) -> str:
    if eligible_count == 1:
        return "It is the only eligible plan that meets the target."
    plans = f"the {eligible_count} {kind}"
    if target.max_bytes is None:
        return f"Of {plans}, it uses the least RAM among those about as fast as the fastest on the sample."
    return f"Of {plans} within {target.max_bytes:,} bytes per vector, it is the fastest on the sample."


def _compare_with_native(best: CandidateResult, results: Sequence[CandidateResult]) -> str:
    """Return a sentence, with a leading space, about the backend's own quantization, if that was usable."""
    if best.role == "native":
        return " The backend's own quantization, with no reduction, is the better plan here."
    native_results = [result for result in results if result.role == "native" and not result.past_cliff]
    if not native_results:
        return ""
    smallest = min(native_results, key=lambda result: result.size.ram)
    return (
        f" The smallest usable native option, {smallest.recipe}, takes {smallest.size.ram_per_vector:,.0f} "
        f"bytes of RAM per vector, against {best.size.ram_per_vector:,.0f}."
    )


def _describe_slice_loss(result: SliceResult, target: RecallTarget) -> str:
    if result.recall >= target.recall and result.ndcg is not None:
        return f"nDCG falls from {result.ndcg_exact:.3f} to {result.ndcg:.3f}"
    remedy = f"; a shortlist of {result.shortlist:,} would meet the target" if result.shortlist else ""
    return f"recall is {result.recall:.3f} on its {result.query_count:,} queries{remedy}"


def _compare_transforms(given: CandidateResult, refitted: CandidateResult) -> str:
    return (
        f"The given transform needs a shortlist of {_format_shortlist(given)}, and has a one-pass recall of "
        f"{given.recall_one_pass:.3f}. Fitted to this collection, {refitted.recipe} needs "
        f"{_format_shortlist(refitted)}, and has {refitted.recall_one_pass:.3f}."
    )


def _format_shortlist(result: CandidateResult) -> str:
    return f"{result.shortlist:,}" if result.reached else f"over {result.shortlist:,}"
