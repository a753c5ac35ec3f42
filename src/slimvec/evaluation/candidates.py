"""Lists the recipes to evaluate: those that `shrink` would try, and others for reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from slimvec.adapter.protocols import Backend
from slimvec.compression.quantizers import PRODUCT_ENCODINGS
from slimvec.compression.transform import Transform
from slimvec.evaluation.results import CandidateRole
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.selection import SimulatedPlan, rank_plans, select_plans, simulate_plan

_REFERENCE_METHODS = ("balanced", "pca", "whiten", "truncate")
_MAX_REFERENCE_DIMENSION_COUNT = 5
_MEASUREMENT_BUDGET_FLOPS = 6e11  # a few seconds of one core
_FLOPS_PER_PRODUCT_CODE_BYTE = 20_000  # as slow as encoding one byte of a product code
_FLOPS_PER_HEAP_UPDATE = 200


@dataclass(frozen=True, eq=False)
class EvaluationCandidate:
    """A recipe that was fitted and simulated on the sample, and its role in the report."""

    plan: SimulatedPlan
    role: CandidateRole

    @property
    def recipe(self) -> Recipe:
        return self.plan.recipe


class CandidateLists(NamedTuple):
    """The candidates of one run."""

    ranked: list[EvaluationCandidate]  # eligible for recommendation, in the order that `shrink` tries them
    unranked: list[EvaluationCandidate]


def simulate_candidates(
    dataset: TuningDataset,
    backend: Backend,
    *,
    user_choices: Sequence[Recipe | Transform],
    extra_recipes: Sequence[Recipe],
    progress: ProgressCallback,
) -> CandidateLists:
    """Simulate `user_choices` or else the backend's plans, then the reference and `extra_recipes`."""
    if user_choices:
        ranked, unranked = _simulate_user_choices(dataset, backend, user_choices, progress)
        reference_recipes = [choice.recipe for choice in user_choices if isinstance(choice, Transform)]
    else:
        ranked = [_create_candidate(plan, "plan") for plan in select_plans(dataset, backend, None, progress)]
        unranked = []
        reference_recipes = _list_reference_recipes(dataset, backend)
    fitted_recipes = {candidate.recipe for candidate in (*ranked, *unranked) if candidate.role != "transform"}
    remaining_recipes = [
        recipe
        for recipe in dict.fromkeys([*reference_recipes, *extra_recipes])
        if recipe not in fitted_recipes
        and recipe.encoding in backend.encodings
        and recipe.width <= dataset.fitter.max_components
    ]
    remaining_recipes.sort(key=lambda recipe: recipe.method)
    for index, recipe in enumerate(remaining_recipes):
        progress("fit reference recipes", index, len(remaining_recipes))
        plan = simulate_plan(dataset, backend, dataset.fitter.fit(recipe))
        unranked.append(_create_candidate(plan, "reference"))
    return CandidateLists(ranked, unranked)


def limit_to_budget(
    candidates: Sequence[EvaluationCandidate], dataset: TuningDataset, query_count: int
) -> list[EvaluationCandidate]:
    """Return the first candidate, and as many more as can be measured within the compute budget."""
    dim, total_flops = dataset.fitter.dim, 0
    for index, candidate in enumerate(candidates):
        matrix_flops = 2 * candidate.plan.transform.width * (dim + query_count)
        flops_per_row = matrix_flops + _FLOPS_PER_HEAP_UPDATE * query_count
        if candidate.recipe.encoding in PRODUCT_ENCODINGS:
            flops_per_row += _FLOPS_PER_PRODUCT_CODE_BYTE * candidate.recipe.code_bytes(dim)
        total_flops += dataset.row_count * flops_per_row
        if index and total_flops > _MEASUREMENT_BUDGET_FLOPS:
            return list(candidates[:index])
    return list(candidates)


def list_reference_dimensions(dim: int) -> list[int]:
    """Return up to five powers of two below `dim`, ascending, as the reference recipes' dimensions."""
    minimum, maximum = min(32, dim // 4), min(dim - 1, max(256, dim // 2))
    powers = (2**exponent for exponent in range(maximum.bit_length()))
    return [power for power in powers if power >= minimum][-_MAX_REFERENCE_DIMENSION_COUNT:]


def _simulate_user_choices(
    dataset: TuningDataset,
    backend: Backend,
    user_choices: Sequence[Recipe | Transform],
    progress: ProgressCallback,
) -> CandidateLists:
    """Simulate and rank the user's recipes and transform. Those above `max_bytes` are unranked."""
    candidates = []
    for index, choice in enumerate(user_choices):
        progress("fit", index, len(user_choices))
        if isinstance(choice, Transform):
            plan = simulate_plan(dataset, backend, choice, fitted_here=False)
            candidates.append(EvaluationCandidate(plan, "transform"))
        else:
            plan = simulate_plan(dataset, backend, dataset.fitter.fit(choice))
            candidates.append(_create_candidate(plan, "plan"))
    ranked_plans = rank_plans([candidate.plan for candidate in candidates], dataset)
    candidates_by_plan = {id(candidate.plan): candidate for candidate in candidates}
    ranked = [candidates_by_plan[id(plan)] for plan in ranked_plans]
    return CandidateLists(ranked, [candidate for candidate in candidates if candidate not in ranked])


def _list_reference_recipes(dataset: TuningDataset, backend: Backend) -> list[Recipe]:
    """Return the native recipes, scalar encodings at one dimension, and each method at each dimension."""
    dim = dataset.fitter.dim
    dimensions = list_reference_dimensions(dim)
    backend_recipes = backend.candidates(dim, dataset.fitter.metric, dataset.row_count)
    recipes = [recipe for recipe in backend_recipes if recipe.method == "full"]
    if dim % 8 == 0:
        recipes.append(Recipe("full", 0, "bit", dim))
    if len(dimensions) > 1:
        recipes += [Recipe("balanced", dimensions[-2], encoding) for encoding in ("f16", "int8")]
    return recipes + [Recipe(method, dimension) for method in _REFERENCE_METHODS for dimension in dimensions]


def _create_candidate(plan: SimulatedPlan, default_role: CandidateRole) -> EvaluationCandidate:
    return EvaluationCandidate(plan, "native" if plan.recipe.method == "full" else default_role)
