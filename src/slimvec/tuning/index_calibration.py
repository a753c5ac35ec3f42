"""Finds the depths that a built version needs, with searches on its real index."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimvec.adapter.protocols import Adapter
from slimvec.errors import RecallError
from slimvec.model.arrays import Float64Array, Int64Array
from slimvec.model.filters import HasId
from slimvec.model.recipe import Recipe
from slimvec.model.search import SearchRequest
from slimvec.model.version import Version
from slimvec.tuning.calibration import Calibration, SearchDepth, increase_depth
from slimvec.tuning.confidence import compute_recall_interval
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.ground_truth import GroundTruth, compute_ground_truth
from slimvec.tuning.measurement import measure_recall, search_ids
from slimvec.tuning.query_sets import QuerySet
from slimvec.tuning.regions import Region, find_low_recall_region
from slimvec.tuning.simulation import get_required_shortlist

MAX_SHORTLIST_FACTOR = 1000  # times k
_MIN_FILTER_FACTOR = 3.0  # rows far from a query differ less in score, so their codes rank them worse
_FILTER_QUERY_COUNT = 150
_K_FACTOR_STEP = 1.42
_MAX_K_FACTOR = 8.0
_MAX_K_BISECTIONS = 2
_MAX_REGIONS = 3
_REGION_TOLERANCE = 0.02  # the target is a mean, so some region is always slightly below it
_MARGIN_REGION_TOLERANCE = 0.05  # the margin recovers this much, except in an isolated cluster
_MIN_UNTIED_QUERIES = 30
_HITS_PER_BATCH = 50_000


class SlowPlanError(RecallError):
    """The target needs a shortlist so long that exact search would be as fast."""


class KScaling(NamedTuple):
    """The values of `Plan.k_factors` and `Plan.max_k`."""

    factors: tuple[tuple[int, float], ...]
    max_k: int | None


class _DepthTrial(NamedTuple):
    shortfall: float
    cost: float
    depth: SearchDepth


@dataclass(frozen=True)
class IndexCalibrator:
    """Calibrates one version. Depths are those that the verification queries need, before the margin."""

    adapter: Adapter
    version: Version
    dataset: TuningDataset
    max_shortlist: int  # of a plan that is worth switching to

    def select_initial_depth(self, truth: GroundTruth, expected_shortlist: int) -> SearchDepth:
        """Return the cheapest depth that appears sufficient. One search per effort covers every shortlist."""
        backend, target, row_count = self.adapter.backend, self.dataset.target, self.dataset.row_count
        recipe = Recipe.parse(self.version.recipe)
        # Any of several tied rows is a correct hit, so the rank of one of them says nothing.
        untied = [index for index, neighbors in enumerate(truth.neighbors) if not neighbors.is_tied(target.k)]
        has_ranks = len(untied) >= min(_MIN_UNTIED_QUERIES, len(truth))
        truth = truth.take(untied) if has_ranks else truth
        trials: list[_DepthTrial] = []
        efforts = backend.efforts(recipe, row_count)
        min_effort = target.k if backend.graph else 0.0
        for effort in efforts:
            if effort < min_effort and effort != efforts[-1]:
                continue
            hit_count = effort if backend.graph else 2 * expected_shortlist + target.k
            hit_count = min(row_count, MAX_SHORTLIST_FACTOR * target.k, hit_count)
            ranks = self._measure_ranks(truth, hit_count, effort)
            recall = min(target.selection_recall, float(np.mean(ranks <= hit_count)))
            shortlist = get_required_shortlist(np.minimum(ranks, hit_count), recall, target.k)
            depth = SearchDepth(shortlist if has_ranks else target.k, effort)
            cost = backend.cost(recipe, self.adapter.dim, row_count, *self.apply_margin(depth))
            trials.append(_DepthTrial(round(target.selection_recall - recall, 3), cost, depth))
            # Misses fall no faster than the square of the effort, so lower efforts cannot reach the target.
            min_effort = effort * math.sqrt((1 - recall) / (1 - target.selection_recall))
            is_sufficient = len(trials) > 1 and trials[-1].shortfall == trials[-2].shortfall == 0
            if is_sufficient and cost >= trials[-2].cost:
                break
        return min(trials, key=lambda trial: (trial.shortfall, trial.cost)).depth

    def apply_margin(self, depth: SearchDepth) -> SearchDepth:
        """Return the depth that real queries need, where the verification queries need `depth`."""
        if self.dataset.measured:
            return depth
        return depth.scale_by(self.dataset.margin, self.dataset.margin * self.adapter.backend.effort_margin)

    def check_speed(self, depth: SearchDepth) -> None:
        """Raise `SlowPlanError` if searches at `depth` are no faster than exact ones."""
        if depth.shortlist > self.max_shortlist:
            raise SlowPlanError(
                f"recipe '{self.version.recipe}' needs a shortlist of {depth.shortlist:,} of the "
                f"{self.dataset.row_count:,} rows, which is no faster than exact search; nothing was "
                "switched. Use a larger recipe or a lower recall"
            )

    def measure_recall(
        self, truth: GroundTruth, depth: SearchDepth, k: int, where: HasId | None = None
    ) -> Float64Array:
        """Return each query's recall@`k` at `depth`: (m,)."""
        return measure_recall(self.adapter, truth, self._build_search(k, depth, where))

    def reach_target(
        self,
        truth: GroundTruth,
        depth: SearchDepth,
        *,
        z_score: float = 0.0,
        k: int | None = None,
        where: HasId | None = None,
    ) -> Calibration:
        """Increase `depth` until the lower bound for `z_score` meets the target, or raise `RecallError`."""
        target = self.dataset.target
        hit_count = k or target.k
        result = increase_depth(
            lambda trial_depth: self.measure_recall(truth, trial_depth, hit_count, where),
            depth,
            k=hit_count,
            recall=target.recall,
            z_score=z_score,
            max_shortlist=MAX_SHORTLIST_FACTOR * target.k,
        )
        if not result.reached:
            lower_bound = compute_recall_interval(result.recalls, hit_count, z_score)[0]
            raise RecallError(
                f"recipe '{self.version.recipe}' reached recall@{hit_count} of {result.recalls.mean():.4f} "
                f"(at least {lower_bound:.4f}) with a shortlist of {result.depth.shortlist:,}, and recall is "
                f"{target.recall}; nothing was switched. Use a larger recipe or a lower recall"
            )
        return result

    def measure_filter_factor(self, depth: SearchDepth) -> float:
        """Return the extra depth for a filter that selects the rows farthest from the queries."""
        dataset, k = self.dataset, self.dataset.target.k
        first_axis = dataset.fitter.covariance.spectrum[1][:, 0].astype(np.float32)
        row_count = max(len(dataset.training_rows) // 4, 2 * k)
        rows = dataset.training_rows.take(
            np.argsort(dataset.fitter.vectors @ first_axis)[-row_count:].tolist()
        )
        farthest = np.argsort(dataset.test_queries.vectors @ first_axis)[:_FILTER_QUERY_COUNT]
        # Training rows include no query's source row or near copy, so nothing has to be excluded.
        queries = QuerySet.from_real_queries(dataset.test_queries.vectors[farthest])
        (truth,) = compute_ground_truth([rows], self.adapter.metric, [(queries, k)])
        result = self.reach_target(truth, depth.scale_by(_MIN_FILTER_FACTOR), where=HasId(tuple(rows.ids)))
        return round(result.depth.shortlist / depth.shortlist, 2)

    def cover_regions(self, truth: GroundTruth, depth: SearchDepth) -> tuple[SearchDepth, Region | None]:
        """Increase `depth` for regions with low recall. Return it, and a region that it does not serve."""
        target = self.dataset.target
        threshold = target.recall - _REGION_TOLERANCE
        for attempt in range(_MAX_REGIONS + 1):
            search = self._build_search(target.k, depth)
            region = find_low_recall_region(self.adapter, self.dataset, truth, search, threshold)
            # Real queries already weigh each region by its share of the traffic.
            if region is None or self.dataset.measured or attempt == _MAX_REGIONS:
                break
            if not region.is_isolated and region.recall >= target.recall - _MARGIN_REGION_TOLERANCE:
                return depth, None
            try:
                increased = self.reach_target(region.truth, depth).depth
                self.check_speed(self.apply_margin(increased))
            except RecallError:
                break
            depth = increased
        return depth, region

    def measure_k_scaling(self, truth_by_k: dict[int, GroundTruth], depth: SearchDepth) -> KScaling:
        """Measure the extra depth that each k of `truth_by_k` needs, in ascending order."""
        factors = {self.dataset.target.k: 1.0}
        max_k = None
        for k, truth in truth_by_k.items():
            if factor := self._find_k_factor(truth, depth, k, max(factors.values())):
                factors[k] = factor
                continue
            failing_k = k
            for _ in range(_MAX_K_BISECTIONS):
                middle_k = round(math.sqrt(max(factors) * failing_k))
                if factor := self._find_k_factor(truth, depth, middle_k, max(factors.values())):
                    factors[middle_k] = factor
                else:
                    failing_k = middle_k
            max_k = max(factors)
            break
        return KScaling(tuple(factors.items())[1:], max_k)

    def _find_k_factor(self, truth: GroundTruth, depth: SearchDepth, k: int, factor: float) -> float | None:
        """Return the first factor, from `factor` up, at which searches for `k` hits meet the target."""
        target = self.dataset.target
        scaled = depth.scale_by(k / target.k, math.sqrt(k / target.k))  # as `Plan.compute_depth` scales it
        while factor <= _MAX_K_FACTOR:
            if self.measure_recall(truth, scaled.scale_by(factor), k).mean() >= target.selection_recall:
                return factor
            factor = round(_K_FACTOR_STEP * factor, 2)
        return None

    def _build_search(self, k: int, depth: SearchDepth, where: HasId | None = None) -> SearchRequest:
        return SearchRequest(
            k, where=where, shortlist=depth.shortlist, version=self.version, effort=depth.effort
        )

    def _measure_ranks(self, truth: GroundTruth, hit_count: int, effort: int) -> Int64Array:
        """Return the true neighbors' ranks by their codes; `hit_count + 1` for one that is not returned."""
        k = self.dataset.target.k
        search = self._build_search(hit_count, SearchDepth(hit_count, effort))._replace(rescore=False)
        ranks: list[int] = []
        batch_size = max(1, _HITS_PER_BATCH // hit_count)
        for start in range(0, len(truth), batch_size):
            batch = truth.take(range(start, min(len(truth), start + batch_size)))
            for neighbors, ids in zip(
                batch.neighbors, search_ids(self.adapter, batch, search, k), strict=True
            ):
                rank_by_id = {row_id: rank for rank, row_id in enumerate(ids, 1)}
                ranks += [rank_by_id.get(row_id, hit_count + 1) for row_id in neighbors.ids[:k]]
        return np.array(ranks)
