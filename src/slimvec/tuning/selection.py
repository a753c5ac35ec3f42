"""Selects the plans worth building from a backend's candidate recipes, by simulation on a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from slimvec.adapter.protocols import Backend
from slimvec.compression.quantizers import get_code_dimension
from slimvec.compression.transform import Transform
from slimvec.errors import InputError, RecallError
from slimvec.model.arrays import Int64Array
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Size
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.simulation import compute_code_scores, compute_ranks, get_required_shortlist

TOO_SLOW_REASON = "No plan is faster than exact search at this recall."

_MIN_ROW_COUNT = 1000  # below this, exact search is as fast, and the transform outweighs the saving
_MAX_RAM_FRACTION = 0.8  # of the original RAM
_MAX_SHORTLIST_FRACTION = 0.125  # of the rows; random reads of more take as long as scanning all
_SHORTLIST_GROWTH_EXPONENT = 0.35  # of the row count; typical, where a stored plan's is conservative
_MAX_FALLBACK_SHORTLIST_RATIO = 0.8


@dataclass(frozen=True)
class SimulatedPlan:
    """A fitted recipe, and the simulation's estimates for it at the collection's full size."""

    transform: Transform
    ranks: Int64Array  # of the validation queries' neighbors within the sample: (m, k)
    shortlist: int
    size: Size
    cost: float  # modeled microseconds per query
    slack: float  # `Backend.slack`

    @property
    def recipe(self) -> Recipe:
        return self.transform.recipe


def validate_choice(
    backend: Backend, dim: int, metric: Metric, recipe: str | None, transform: Transform | None
) -> Recipe | Transform | None:
    """Return the user's `recipe` or `transform`. Raise `InputError` unless it suits the collection."""
    if transform is None:
        if recipe is None:
            return None
        parsed = Recipe.parse(recipe)
        get_code_dimension(parsed, dim)
        _check_backend_support(backend, parsed, dim, metric)
        return parsed
    if not isinstance(transform, Transform):
        raise InputError(
            f"transform is a {type(transform).__name__}; expected one from fit or Transform.load"
        )
    if recipe is not None:
        raise InputError("got both recipe and transform; a transform already has its recipe")
    if (transform.dim, transform.metric) != (dim, metric):
        raise InputError(
            f"transform is for {transform.dim} dimensions under {transform.metric}, "
            f"and the collection has {dim} under {metric}"
        )
    _check_backend_support(backend, transform.recipe, dim, metric)
    return transform


def _check_backend_support(backend: Backend, recipe: Recipe, dim: int, metric: Metric) -> None:
    if recipe.encoding not in backend.encodings:
        raise InputError(
            f"recipe '{recipe}' uses {recipe.encoding}, which the {backend.name} backend does not have; "
            f"it has {', '.join(backend.encodings)}"
        )
    backend.check(recipe, dim, metric)


def is_too_small(dataset: TuningDataset, *, is_user_choice: bool) -> bool:
    """Return whether there are too few rows to verify a plan or, unless `is_user_choice`, to gain from it."""
    return not dataset.is_verifiable or (not is_user_choice and dataset.row_count < _MIN_ROW_COUNT)


def describe_too_small(row_count: int) -> str:
    """Return the reason for not shrinking a collection for which `is_too_small` holds."""
    return f"The collection is too small ({row_count:,} rows) to gain from shrinking at this recall."


def get_max_shortlist(dataset: TuningDataset, *, is_user_choice: bool) -> int:
    """Return the longest shortlist worth switching to. A user's own recipe or budget may trade speed."""
    if is_user_choice or dataset.target.max_bytes is not None:
        return dataset.row_count - 1
    return math.floor(_MAX_SHORTLIST_FRACTION * dataset.row_count)


def get_rejection_reason(
    dataset: TuningDataset, plans: Sequence[SimulatedPlan], *, is_user_choice: bool
) -> str | None:
    """Return a sentence that says why none of `plans` is worth building, or None if one is."""
    if is_too_small(dataset, is_user_choice=is_user_choice):
        return describe_too_small(dataset.row_count)
    if not plans:
        return "No plan would save enough RAM on this collection."
    if is_user_choice or dataset.target.max_bytes is not None:
        return None  # the simulation is pessimistic under ties, so verification decides
    max_shortlist = get_max_shortlist(dataset, is_user_choice=False)
    return TOO_SLOW_REASON if all(plan.shortlist > max_shortlist for plan in plans) else None


def simulate_plan(
    dataset: TuningDataset, backend: Backend, transform: Transform, *, fitted_here: bool = True
) -> SimulatedPlan:
    """Find the shortlist that a transform's codes need on the sample, and scale it to the collection."""
    fitter, target, row_count = dataset.fitter, dataset.target, dataset.row_count
    documents = (
        fitter.transform_sample(transform)
        if fitted_here
        else transform.documents(dataset.training_rows.vectors)
    )
    queries = transform.queries(dataset.validation_queries.vectors)
    scores = compute_code_scores(transform, documents, queries, hamming_only=backend.hamming_only)
    ranks = compute_ranks(scores, dataset.sample_neighbors)
    extra_candidates = max(1, get_required_shortlist(ranks, target.selection_recall, target.k) - target.k)
    growth = (row_count / len(dataset.training_rows)) ** _SHORTLIST_GROWTH_EXPONENT
    shortlist = min(row_count, math.ceil((target.k + extra_candidates * growth) * dataset.margin))
    size = backend.estimate(transform.recipe, fitter.dim, row_count)
    cost = backend.cost(transform.recipe, fitter.dim, row_count, shortlist, None)
    return SimulatedPlan(transform, ranks, shortlist, size, cost, backend.slack)


def simulate_candidates(
    dataset: TuningDataset, backend: Backend, progress: ProgressCallback, *, prune: bool = True
) -> list[SimulatedPlan]:
    """Fit and simulate the backend's candidates that save RAM and, with `prune`, could rank first."""
    fitter, target, row_count = dataset.fitter, dataset.target, dataset.row_count
    ram_bytes = {
        recipe: backend.estimate(recipe, fitter.dim, row_count).ram
        for recipe in backend.candidates(fitter.dim, fitter.metric, row_count)
        if recipe.width <= fitter.max_components
    }
    max_ram_bytes = _MAX_RAM_FRACTION * backend.estimate(None, fitter.dim, row_count).ram
    if target.max_bytes is not None:
        max_ram_bytes = min(max_ram_bytes, target.max_bytes * row_count)
        # The smallest candidate always remains, so that an error can name its size.
        max_ram_bytes = max(max_ram_bytes, min(ram_bytes.values(), default=0))
    min_shortlist = math.ceil((target.k + 1) * dataset.margin)
    min_costs = {
        recipe: backend.cost(recipe, fitter.dim, row_count, min_shortlist, None)
        for recipe in ram_bytes
        if ram_bytes[recipe] <= max_ram_bytes
    }
    plans: list[SimulatedPlan] = []
    for index, recipe in enumerate(sorted(min_costs, key=min_costs.__getitem__)):
        progress("fit", index, len(min_costs))
        lowest_cost = min((plan.cost for plan in plans if prune), default=math.inf)
        can_be_fastest = min_costs[recipe] < lowest_cost
        can_be_nearly_fastest = min_costs[recipe] <= backend.slack * lowest_cost
        if can_be_fastest or (
            can_be_nearly_fastest and ram_bytes[recipe] < rank_plans(plans, dataset)[0].size.ram
        ):
            plans.append(simulate_plan(dataset, backend, fitter.fit(recipe)))
    progress("fit", len(min_costs), len(min_costs))
    return plans


def select_plans(
    dataset: TuningDataset, backend: Backend, choice: Recipe | Transform | None, progress: ProgressCallback
) -> list[SimulatedPlan]:
    """Return the plans to try, best first: the user's `choice`, or the backend's candidates that save RAM."""
    if choice is None:
        plans = simulate_candidates(dataset, backend, progress)
    elif isinstance(choice, Transform):
        plans = [simulate_plan(dataset, backend, choice, fitted_here=False)]
    else:
        plans = [simulate_plan(dataset, backend, dataset.fitter.fit(choice))]
    return rank_plans(plans, dataset)


def rank_plans(plans: Sequence[SimulatedPlan], dataset: TuningDataset) -> list[SimulatedPlan]:
    """Sort best first: the least RAM among the nearly fastest, or under a budget the fastest within it."""
    if not plans:
        return []
    max_bytes = dataset.target.max_bytes
    if max_bytes is None:
        acceptable_cost = min(plan.slack * plan.cost for plan in plans)
        return sorted(plans, key=lambda plan: (max(plan.cost, acceptable_cost), plan.size.ram))
    within_budget = [plan for plan in plans if plan.size.ram <= max_bytes * dataset.row_count]
    if not within_budget:
        min_bytes = math.ceil(min(plan.size.ram for plan in plans) / dataset.row_count)
        raise RecallError(
            f"no plan fits in {max_bytes} bytes per vector (max_bytes); the smallest takes {min_bytes}"
        )
    return sorted(within_budget, key=lambda plan: plan.cost)


def select_fallback(
    ranked_plans: Sequence[SimulatedPlan], failed: SimulatedPlan, *, is_last: bool
) -> SimulatedPlan | None:
    """Return the best plan that is more accurate than `failed`, or the most accurate if it `is_last`."""
    max_shortlist = _MAX_FALLBACK_SHORTLIST_RATIO * failed.shortlist
    more_accurate = [plan for plan in ranked_plans if plan.shortlist < max_shortlist]
    # Ties can hide from the simulation that a larger code is more accurate.
    more_accurate = more_accurate or [plan for plan in ranked_plans if plan.size.ram > failed.size.ram]
    if is_last:
        more_accurate.sort(key=lambda plan: plan.shortlist)
    return more_accurate[0] if more_accurate else None
