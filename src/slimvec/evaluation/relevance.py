"""Relevance metrics at k, as trec_eval defines them."""

from collections.abc import Mapping, Sequence

import numpy as np

from slimvec.evaluation.results import RelevanceMetrics
from slimvec.model.arrays import Float64Array

METRIC_NAMES = ("ndcg", "recall", "mrr", "map")


def compute_relevance_metrics(
    hit_ids: Sequence[str | None], grades: Mapping[str, int], k: int
) -> Float64Array:
    """Return one query's metrics in the order of `METRIC_NAMES`. A hit id of None is an unlabeled row."""
    hit_grades = [0 if hit_id is None else grades.get(hit_id, 0) for hit_id in hit_ids[:k]]
    gains = np.maximum(0, np.array(hit_grades, float))
    relevant_ranks = np.flatnonzero(gains) + 1
    if not len(relevant_ranks):
        return np.zeros(len(METRIC_NAMES))
    ideal_gains = np.array(sorted((grade for grade in grades.values() if grade > 0), reverse=True), float)
    precisions = np.arange(1, len(relevant_ranks) + 1) / relevant_ranks
    ndcg = _compute_dcg(gains) / _compute_dcg(ideal_gains[:k])
    recall = len(relevant_ranks) / len(ideal_gains)
    reciprocal_rank = 1 / relevant_ranks[0]
    average_precision = precisions.sum() / len(ideal_gains)
    return np.array([ndcg, recall, reciprocal_rank, average_precision])


def average_metrics(metrics_per_query: Float64Array) -> RelevanceMetrics:
    """Return the means of (m, metrics) by name, ignoring the NaN rows of unlabeled queries."""
    return dict(zip(METRIC_NAMES, np.nanmean(metrics_per_query, axis=0).tolist(), strict=True))


def divide_metrics(metrics: RelevanceMetrics, baseline: RelevanceMetrics) -> RelevanceMetrics:
    """Return each metric as a fraction of its `baseline`, or 1 where the baseline is 0."""
    return {name: metrics[name] / baseline[name] if baseline[name] else 1.0 for name in METRIC_NAMES}


def _compute_dcg(gains: Float64Array) -> float:
    """Return the discounted cumulative gain of `gains` (k,), which are in rank order."""
    ranks = np.arange(1, len(gains) + 1)
    return float((gains / np.log2(ranks + 1)).sum())
