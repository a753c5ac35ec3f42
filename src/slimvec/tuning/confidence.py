"""Confidence bounds on recall, from the recall of each query."""

import math
from bisect import bisect_left

import numpy as np

from slimvec.model.arrays import Float64Array

Z_SCORE_99 = 2.33  # one-sided
_MIN_DESIGN_EFFECT = 1.5  # misses cluster on hard queries, which a small sample may not show
_MIN_QUERY_COUNT = 30
_MAX_QUERY_COUNT = 1_000_000
_MAX_UNCERTAINTY_FRACTION = 0.7  # of the allowed misses; the rest is room for observed ones


def compute_recall_interval(
    recalls: Float64Array, k: int, z_score: float = Z_SCORE_99
) -> tuple[float, float]:
    """Return Wilson's interval for the mean of `recalls` (m,), corrected for misses that share a query."""
    mean = float(recalls.mean())
    binomial_variance = mean * (1 - mean)
    design_effect = k * float(recalls.var()) / binomial_variance if binomial_variance > 0 else 0.0
    effective_count = len(recalls) * k / min(k, max(_MIN_DESIGN_EFFECT, design_effect))
    correction = z_score**2 / effective_count
    center = (mean + correction / 2) / (1 + correction)
    radius = math.sqrt(binomial_variance * correction + correction**2 / 4) / (1 + correction)
    return max(0.0, center - radius), min(1.0, center + radius)


def can_verify_target(query_count: int, k: int, recall: float) -> bool:
    """Return whether the lower bound of `query_count` queries can reach `recall` despite a few misses."""
    if query_count < _MIN_QUERY_COUNT:
        return False
    best_lower_bound = compute_recall_interval(np.ones(query_count), k)[0]
    return 1 - best_lower_bound < _MAX_UNCERTAINTY_FRACTION * (1 - recall)


def get_required_query_count(k: int, recall: float) -> int:
    """Return the smallest number of queries for which `can_verify_target` holds."""
    return bisect_left(range(_MAX_QUERY_COUNT), True, key=lambda count: can_verify_target(count, k, recall))
