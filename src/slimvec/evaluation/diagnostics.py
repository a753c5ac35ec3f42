"""Diagnostics that do not affect the recommendation: spectrum, Matryoshka test, fit size and thresholds."""

import numpy as np

from slimvec.compression.fitting import TransformFitter
from slimvec.compression.transform import Transform
from slimvec.evaluation.candidates import list_reference_dimensions
from slimvec.evaluation.exact_results import ExactResults, convert_to_scores
from slimvec.evaluation.measurement import Measurement, compute_recalls
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.evaluation.results import FitSizeResult, MatryoshkaResult, SpectrumResult, ThresholdMapping
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import compute_similarity
from slimvec.model.recipe import Recipe
from slimvec.tuning.dataset_split import TuningDataset
from slimvec.tuning.simulation import compute_code_scores, compute_ranks, get_required_shortlist

_REPORTED_VARIANCE_FRACTION = 0.9
_MATRYOSHKA_BLOCK_COUNT = 8
_MIN_PREFIX_RECALL_GAIN = 0.02  # over the best later block
_FIT_ROW_COUNTS = (500, 2500)
_THRESHOLD_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def analyze_spectrum(dataset: TuningDataset) -> SpectrumResult:
    """Return the variance along each principal component, and whether dimension reduction can help."""
    covariance = dataset.fitter.covariance
    variances = covariance.spectrum[0]
    fractions = variances / (variances.sum() or 1.0)
    cumulative = np.cumsum(fractions)
    component_count = min(covariance.dim, int(np.searchsorted(cumulative, _REPORTED_VARIANCE_FRACTION)) + 1)
    summary = (
        f"{component_count:,} of the {covariance.dim:,} components explain "
        f"{_REPORTED_VARIANCE_FRACTION:.0%} of the variance"
    )
    if covariance.is_flat:
        verdict = f"The spectrum is flat: {summary}, so only quantization can help."
    else:
        verdict = f"The spectrum decays: {summary}, so the dimension can be reduced."
    explained = {count: float(cumulative[count - 1]) for count in list_reference_dimensions(covariance.dim)}
    return SpectrumResult(fractions.tolist(), explained, covariance.is_flat, verdict)


def detect_matryoshka_training(dataset: TuningDataset) -> MatryoshkaResult:
    """Test whether the leading coordinates retrieve better than every later block of the same dimension."""
    dim = dataset.fitter.dim
    block_size = max(1, dim // _MATRYOSHKA_BLOCK_COUNT)
    prefix_recall, *later_recalls = (
        _measure_block_recall(dataset, slice(start, start + block_size))
        for start in range(0, dim - block_size + 1, block_size)
    )
    later_recalls = later_recalls or [prefix_recall]
    other_recall = float(np.mean(later_recalls))
    is_trained = prefix_recall > max(later_recalls) + _MIN_PREFIX_RECALL_GAIN
    conclusion = "behaves as if Matryoshka-trained" if is_trained else "shows no sign of Matryoshka training"
    verdict = (
        f"The model {conclusion}: the first {block_size} coordinates find {prefix_recall:.0%} of the "
        f"neighbors, and later blocks {other_recall:.0%}."
    )
    return MatryoshkaResult(block_size, prefix_recall, other_recall, is_trained, verdict)


def evaluate_fit_sizes(
    dataset: TuningDataset, recipe: Recipe, training_queries: Float32Array
) -> list[FitSizeResult]:
    """Evaluate the reduction of `recipe`, unquantized, when fitted to fewer rows and to the whole sample."""
    fitter, target, rows = dataset.fitter, dataset.target, dataset.training_rows.vectors
    method = recipe.method if recipe.method in ("pca", "whiten") else "balanced"
    dimension = recipe.width if 0 < recipe.width < fitter.dim else max(1, fitter.dim // 2)
    unquantized = Recipe(method, min(dimension, len(rows)))

    def evaluate_transform(transform: Transform, documents: Float32Array, row_count: int) -> FitSizeResult:
        queries = transform.queries(dataset.validation_queries.vectors)
        scores = compute_code_scores(transform, documents, queries, hamming_only=False)
        ranks = compute_ranks(scores, dataset.sample_neighbors)
        recall_one_pass = float(compute_recalls(ranks, target.k).mean())
        shortlist = get_required_shortlist(ranks, target.recall, target.k)
        return FitSizeResult(str(unquantized), row_count, recall_one_pass, shortlist)

    results = []
    for row_count in _FIT_ROW_COUNTS:
        if unquantized.width <= row_count < len(rows):
            subset_fitter = TransformFitter(rows[:row_count], fitter.metric, training_queries, target.seed)
            transform = subset_fitter.fit(unquantized)
            documents = transform.truncate_and_rotate(transform.project_to_basis(rows))
            results.append(evaluate_transform(transform, documents, row_count))
    transform = fitter.fit(unquantized)
    return [*results, evaluate_transform(transform, fitter.transform_sample(transform), len(rows))]


def map_score_thresholds(
    transform: Transform, measurement: Measurement, exact_results: ExactResults, query_set: EvaluationQuerySet
) -> list[ThresholdMapping]:
    """Map thresholds on true scores to thresholds on one-pass scores that pass as many of the top k hits."""
    metric, indices, hits = transform.metric, query_set.test_indices, measurement.one_pass_hits
    sign = -1 if metric == "l2" else 1  # makes a higher value better under every metric
    exact_scores = sign * convert_to_scores(metric, exact_results.similarities[indices, : exact_results.k])
    true_hit_scores = sign * convert_to_scores(metric, hits.similarities[indices]).ravel()
    estimated_hit_scores = sign * np.concatenate(
        [
            transform.estimate_scores(query_set.queries.vectors[index], hits.code_scores[index])
            for index in indices
        ]
    )
    descending_order = np.argsort(-estimated_hit_scores)
    rounded_quantiles = {float(f"{score:.3g}") for score in np.quantile(exact_scores, _THRESHOLD_QUANTILES)}
    mappings = []
    for threshold in sorted(rounded_quantiles):
        passing = descending_order[: int((exact_scores >= threshold).sum())]
        if len(passing):
            new_threshold = float(estimated_hit_scores[passing[-1]])
            agreement = float((true_hit_scores[passing] >= threshold).mean())
            mappings.append(ThresholdMapping(sign * threshold, sign * new_threshold, agreement))
    return mappings


def _measure_block_recall(dataset: TuningDataset, coordinates: slice) -> float:
    """Return the one-pass recall within the sample of a search that uses only `coordinates`."""
    queries = dataset.validation_queries.vectors[:, coordinates]
    rows = dataset.training_rows.vectors[:, coordinates]
    ranks = compute_ranks(compute_similarity(dataset.fitter.metric, queries, rows), dataset.sample_neighbors)
    return float(compute_recalls(ranks, dataset.target.k).mean())
