"""The one search for a depth whose recall meets a target."""

import math
from collections.abc import Callable
from typing import NamedTuple

from slimvec.model import limits
from slimvec.model.arrays import Float64Array
from slimvec.tuning.confidence import compute_recall_interval

_INITIAL_STEP = 1.1
_STEP_GROWTH = 1.03
_MAX_STEP = 2.0
_MISS_RATIO_EXPONENT = 0.4  # the step is the ratio of actual to allowed misses, to this power
_MAX_EFFORT_FIRST_STEP = 1.25


class SearchDepth(NamedTuple):
    """How many candidates a search rescores, and how hard the index looks for them."""

    shortlist: int
    effort: int = 0

    def scale_by(self, shortlist_factor: float, effort_factor: float | None = None) -> SearchDepth:
        """Multiply both values, rounding up. `effort_factor` defaults to `shortlist_factor`."""
        shortlist = min(limits.MAX_SEARCH_DEPTH, math.ceil(self.shortlist * shortlist_factor))
        return SearchDepth(shortlist, math.ceil(self.effort * (effort_factor or shortlist_factor)))


class Calibration(NamedTuple):
    """The last depth measured, each query's recall at it (m,), and whether that meets the target."""

    depth: SearchDepth
    recalls: Float64Array
    reached: bool


def increase_depth(
    measure: Callable[[SearchDepth], Float64Array],
    depth: SearchDepth,
    *,
    k: int,
    recall: float,
    z_score: float,
    max_shortlist: int,
) -> Calibration:
    """Increase `depth` until the lower bound, `z_score` standard errors down, is at least `recall`.

    `measure` returns each query's recall@`k` at a depth. The shortlist stops growing at `max_shortlist`.
    """
    min_step = _INITIAL_STEP
    while True:
        recalls = measure(depth)
        lower_bound = compute_recall_interval(recalls, k, z_score)[0]
        if lower_bound >= recall or depth.shortlist >= min(max_shortlist, limits.MAX_SEARCH_DEPTH):
            return Calibration(depth, recalls, lower_bound >= recall)
        miss_ratio = (1 - lower_bound) / (1 - recall)
        step = max(min_step, min(_MAX_STEP, miss_ratio**_MISS_RATIO_EXPONENT))
        # Misses fall faster with the shortlist than with the effort, so at first the shortlist grows less.
        favors_effort = depth.effort > 0 and min_step < _MAX_EFFORT_FIRST_STEP
        depth = depth.scale_by(math.sqrt(step) if favors_effort else step, step)
        depth = depth._replace(shortlist=min(depth.shortlist, max_shortlist))
        min_step = min(_MAX_STEP, min_step * _STEP_GROWTH)
