"""A version of the codes, and its verified search plan."""

import math
from dataclasses import dataclass
from typing import Literal

from slimvec.model.serialization import declare_json_keys

GROWTH_EXPONENT = 0.5  # search depth grows with this power of the row count

Phase = Literal["backfill", "index", "verify", "ready"]


@declare_json_keys(
    "shortlist effort filter_factor rows k target recall lower_bound measured probes k_factors max_k "
    "worst_region_recall"
)
@dataclass(frozen=True)
class Plan:
    """Search settings that were verified on the real index, and the measurements.

    Attributes:
        shortlist: The number of candidates to rescore for k hits.
        effort: `ef` for a graph, the probed partitions for an inverted file, or 0 for a scan.
        filter_factor: The depth multiplier for filtered searches.
        rows: The row count at verification.
        k: The number of hits at which recall was measured.
        target: The requested recall.
        recall: The mean recall at k.
        lower_bound: The lower confidence bound of `recall`.
        measured: Whether real queries were used. Otherwise recall is estimated from documents, with a margin.
        probes: The number of verification queries.
        k_factors: Ascending (k, factor) pairs: the depth multiplier that searches for up to k hits need.
        max_k: A search for more hits is exact, because no depth reached the target.
        worst_region_recall: The recall in a region of the rows where no depth reached the target.
    """

    shortlist: int
    effort: int
    filter_factor: float
    rows: int
    k: int
    target: float
    recall: float
    lower_bound: float
    measured: bool
    probes: int
    k_factors: tuple[tuple[int, float], ...] = ()
    max_k: int | None = None
    worst_region_recall: float | None = None

    def get_k_factor(self, hit_count: int) -> float:
        """Return the factor of the first verified k at or above `hit_count`, or else of the last one."""
        factor = 1.0
        for k, factor in self.k_factors if hit_count > self.k else ():
            if hit_count <= k:
                return factor
        return factor

    def compute_depth(self, hit_count: int, row_count: int, *, filtered: bool) -> tuple[int, int]:
        """Return the (shortlist, effort) for `hit_count` hits at the current `row_count`."""
        k_ratio = max(1.0, hit_count / self.k)
        depth_factor = max(1.0, row_count / self.rows) ** GROWTH_EXPONENT
        if filtered:
            depth_factor *= self.filter_factor
        depth_factor *= self.get_k_factor(hit_count)
        shortlist = math.ceil(self.shortlist * k_ratio * depth_factor)
        effort = math.ceil(self.effort * math.sqrt(k_ratio) * depth_factor)
        return shortlist, effort


@declare_json_keys("error offset rows")
@dataclass(frozen=True)
class Baseline:
    """Statistics of held-out rows when a version was verified, for drift detection.

    Attributes:
        error: The 95th percentile of the squared reconstruction error.
        offset: The distance between their mean and the fitted mean, relative to their standard deviation.
        rows: The number of held-out rows.
    """

    error: float
    offset: float
    rows: int


@declare_json_keys("name recipe transform phase cursor plan baseline max_bytes fixed_recipe")
@dataclass(frozen=True)
class Version:
    """The codes of one transform, and their index.

    Attributes:
        name: Matches `v[0-9]+_[0-9a-f]{12}`, and is never reused.
        recipe: The transform's recipe.
        transform: The transform's id.
        phase: The current stage of the build.
        cursor: Where the backfill resumes, in a format that the adapter defines.
        plan: None until verification, and if there were too few rows to verify.
        baseline: The reference for drift detection.
        max_bytes: The user's RAM budget per vector, which a refit keeps.
        fixed_recipe: Whether the user chose the recipe, so that a refit keeps it.
    """

    name: str
    recipe: str
    transform: str
    phase: Phase = "backfill"
    cursor: str | None = None
    plan: Plan | None = None
    baseline: Baseline | None = None
    max_bytes: int | None = None
    fixed_recipe: bool = False
