"""Decides what a shrink will build. A dry run reports this decision, and a real run executes it."""

from dataclasses import dataclass, replace

from slimvec.adapter.protocols import Backend
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.model.progress import ProgressCallback
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.reports import ShrinkReport, Size
from slimvec.tuning import selection
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.selection import SimulatedPlan


@dataclass(frozen=True)
class ShrinkProposal:
    """The outcome of planning, before anything is written."""

    report: ShrinkReport  # complete for a dry run
    transform: Transform | None = None  # None if the shrink changes nothing
    plans: tuple[SimulatedPlan, ...] = ()  # best first; empty if there are too few rows to verify a plan


def propose_shrink(
    dataset: TuningDataset | None,
    backend: Backend,
    target: RecallTarget,
    choice: Recipe | Transform | None,
    *,
    size_before: Size,
    notes: list[str],
    progress: ProgressCallback,
) -> ShrinkProposal:
    """Plan a shrink of the rows that `dataset` samples, which is None for an empty collection.

    `choice` is the only recipe or transform to consider. It is the user's, or that of a resumed version.
    """
    row_count = dataset.row_count if dataset else 0
    report = ShrinkReport(False, "", row_count, target.recall, target.k, size_before, notes=tuple(notes))
    plans: list[SimulatedPlan] = []
    if dataset is None or selection.is_too_small(dataset, is_user_choice=choice is not None):
        if choice is None:
            return ShrinkProposal(reject_shrink(report, selection.describe_too_small(row_count)))
        transform = _fit_unverified_transform(dataset, choice)
    else:
        if dataset.fitter.covariance.is_flat:
            notes = [*notes, "The spectrum is flat: every direction matters, so only quantization can help."]
        report = replace(report, notes=(*notes, *dataset.warnings))
        plans = selection.select_plans(dataset, backend, choice, progress)
        if reason := selection.get_rejection_reason(dataset, plans, is_user_choice=choice is not None):
            return ShrinkProposal(reject_shrink(report, reason))
        transform = plans[0].transform
        report = replace(report, shortlist=plans[0].shortlist, measured=dataset.measured)
    report = replace(
        add_transform_details(report, transform),
        verdict=f"Dry run: {transform.recipe} would be built. Nothing was changed.",
        after=backend.estimate(transform.recipe, transform.dim, row_count),
    )
    return ShrinkProposal(report, transform, tuple(plans))


def add_transform_details(report: ShrinkReport, transform: Transform) -> ShrinkReport:
    """Return `report` with the recipe and sizes of `transform`."""
    return replace(
        report,
        recipe=str(transform.recipe),
        code_bytes=transform.recipe.code_bytes(transform.dim),
        transform_bytes=transform.search_bytes,
    )


def reject_shrink(report: ShrinkReport, reason: str) -> ShrinkReport:
    """Return a report without a plan, whose verdict gives the sentence `reason`."""
    verdict = f"{reason} Nothing was changed."
    return ShrinkReport(
        False, verdict, report.rows, report.target, report.k, report.before, notes=report.notes
    )


def _fit_unverified_transform(dataset: TuningDataset | None, choice: Recipe | Transform) -> Transform:
    if isinstance(choice, Transform):
        return choice
    if dataset is None:
        raise InputError(
            f"recipe '{choice}' needs at least {choice.width or 1} rows to fit, and there are none; "
            "add rows, or pass a transform that was fitted elsewhere"
        )
    return dataset.fitter.fit(choice)
