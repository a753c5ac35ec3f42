"""`shrink`: preflight, plan, backfill, index, verify and switch."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace

from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import SyncAdapter
from slimvec.compression.transform import Transform
from slimvec.errors import RecallError
from slimvec.migration import drift, lifecycle
from slimvec.migration.options import BackfillOptions, ShrinkOptions
from slimvec.migration.planning import ShrinkProposal, add_transform_details, propose_shrink, reject_shrink
from slimvec.migration.verification import VerificationData, verify_version
from slimvec.model.progress import ProgressCallback
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.reports import ShrinkReport
from slimvec.model.sampling import get_sample_size
from slimvec.model.version import Version
from slimvec.tuning import selection
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.index_calibration import SlowPlanError
from slimvec.tuning.selection import SimulatedPlan

logger = logging.getLogger("slimvec")

_MAX_BUILD_ATTEMPTS = 3


def run_shrink(adapter: Adapter, options: ShrinkOptions, progress: ProgressCallback) -> ShrinkReport:
    """Shrink a collection, resume an unfinished shrink, or report why nothing was changed."""
    choice = options.validate_choice(adapter.backend, adapter.dim, adapter.metric)
    queries = options.validate_queries(adapter.dim, adapter.metric)
    notes = list(adapter.preflight())
    with nullcontext() if options.dry_run else adapter.lock():
        progress("sample", 0, None)
        target, row_count = options.target, SyncAdapter(adapter).count()
        resumed = _find_resumable_version(adapter, choice, target, row_count)
        if resumed:
            notes.append(f"Resumed version {resumed.name} from its {resumed.phase} step.")
            target = replace(target, max_bytes=target.max_bytes or resumed.max_bytes)
        dataset = None
        if sample := adapter.sample(get_sample_size(adapter.dim), target.seed):
            dataset = TuningDataset.from_sample(
                sample, row_count, adapter.metric, queries, target, adapter.scan
            )
        del sample
        proposal = propose_shrink(
            dataset,
            adapter.backend,
            target,
            adapter.load_transform(resumed) if resumed else choice,
            size_before=adapter.size(None),
            notes=notes,
            progress=progress,
        )
        if proposal.transform is None:
            return proposal.report
        if options.dry_run:
            version = lifecycle.create_next_version(adapter.load_state(), proposal.transform)
            return replace(proposal.report, statements=tuple(adapter.preview(version, proposal.transform)))
        fixed_recipe = choice is not None or (resumed is not None and resumed.fixed_recipe)
        builder = _VersionBuilder(adapter, options.backfill, target.max_bytes, fixed_recipe, progress)
        if dataset is not None and proposal.plans:
            return builder.build_verified_version(proposal, dataset, resumed)
        # A given transform stays pending, so that a later shrink verifies it and fits nothing.
        return builder.build_unverified_version(proposal, resumed, activate=isinstance(choice, Recipe))


def _find_resumable_version(
    adapter: Adapter, choice: Recipe | Transform | None, target: RecallTarget, row_count: int
) -> Version | None:
    """Return the pending version, unless `choice` or the budget of `target` asks for another."""
    pending = adapter.load_state().pending
    if pending is None:
        return None
    if isinstance(choice, Transform):
        return pending if choice.id == pending.transform else None
    recipe = Recipe.parse(pending.recipe)
    ram_bytes = adapter.backend.estimate(recipe, adapter.dim, row_count).ram
    fits_budget = target.max_bytes is None or ram_bytes <= target.max_bytes * row_count
    return pending if choice in (None, recipe) and fits_budget else None


@dataclass(frozen=True)
class _VersionBuilder:
    """Executes a proposal, under the constraints that the user set."""

    adapter: Adapter
    backfill: BackfillOptions
    max_bytes: int | None
    fixed_recipe: bool
    progress: ProgressCallback

    def build_unverified_version(
        self, proposal: ShrinkProposal, resumed: Version | None, *, activate: bool
    ) -> ShrinkReport:
        """Write codes to a collection that is too small to verify. Its searches stay exact."""
        assert proposal.transform is not None
        version = self._build_version(proposal.transform, resumed)
        verdict = (
            f"The collection is too small ({proposal.report.rows:,} rows) to verify a recall. "
            "Rows get codes; searches stay exact until a later shrink."
        )
        report = replace(proposal.report, verdict=verdict, after=None)
        return self._activate_version(version, report) if activate else report

    def build_verified_version(
        self, proposal: ShrinkProposal, dataset: TuningDataset, resumed: Version | None
    ) -> ShrinkReport:
        """Build and verify the best plan, or more accurate ones if it fails, and switch to it."""
        simulated, alternatives = proposal.plans[0], None
        max_shortlist = selection.get_max_shortlist(dataset, is_user_choice=self.fixed_recipe)
        data = None
        for remaining_attempts in reversed(range(_MAX_BUILD_ATTEMPTS)):
            version = self._build_version(simulated.transform, resumed)
            data = data or VerificationData.compute(self.adapter, dataset, self.progress)
            try:
                plan, warnings = verify_version(
                    self.adapter, version, dataset, data, simulated.shortlist, max_shortlist, self.progress
                )
                break
            except RecallError as error:
                lifecycle.drop_pending_version(self.adapter)
                alternatives = alternatives or self._simulate_alternatives(dataset)
                fallback = selection.select_fallback(alternatives, simulated, is_last=remaining_attempts == 1)
                if fallback is None or not remaining_attempts:
                    if isinstance(error, SlowPlanError) and not (self.fixed_recipe or self.max_bytes):
                        return reject_shrink(proposal.report, selection.TOO_SLOW_REASON)
                    raise
                logger.info("%s; trying %s", error, fallback.recipe)
                simulated, resumed = fallback, None
        if simulated.recipe.method == "full" and not self.fixed_recipe:
            warnings.append("The backend's own quantization, with no reduction, is the better plan here.")
        basis = "measured" if plan.measured else "estimated"
        report = replace(
            add_transform_details(proposal.report, simulated.transform),
            verdict=(
                f"Searches now use {version.recipe}: recall@{plan.k} is {plan.recall:.4f} "
                f"({basis}; at least {plan.lower_bound:.4f})."
            ),
            shortlist=plan.shortlist,
            effort=plan.effort,
            recall=plan.recall,
            lower_bound=plan.lower_bound,
            skipped=data.test.skipped_row_count if data else 0,
            notes=(*proposal.report.notes, *warnings),
        )
        baseline = drift.compute_baseline(simulated.transform, dataset.held_out_rows.vectors)
        return self._activate_version(replace(version, plan=plan, baseline=baseline), report)

    def _simulate_alternatives(self, dataset: TuningDataset) -> list[SimulatedPlan]:
        if self.fixed_recipe:
            return []
        # Planning skipped the more accurate recipes, which could not be the fastest.
        plans = selection.simulate_candidates(dataset, self.adapter.backend, self.progress, prune=False)
        return selection.rank_plans(plans, dataset)

    def _build_version(self, transform: Transform, resumed: Version | None) -> Version:
        version = resumed or lifecycle.add_pending_version(
            self.adapter, transform, max_bytes=self.max_bytes, fixed_recipe=self.fixed_recipe
        )
        version = replace(version, max_bytes=self.max_bytes, fixed_recipe=self.fixed_recipe)
        return lifecycle.build_version(self.adapter, version, self.backfill, self.progress)

    def _activate_version(self, version: Version, report: ShrinkReport) -> ShrinkReport:
        lifecycle.activate_version(self.adapter, version)
        return replace(report, switched=True, after=self.adapter.size(version))
