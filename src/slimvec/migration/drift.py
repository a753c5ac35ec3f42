"""Detects rows whose distribution differs from the one that a transform was fitted to."""

import math

import numpy as np

from slimvec.compression.transform import Transform
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import compute_norms, normalize_rows
from slimvec.model.reports import Drift
from slimvec.model.version import Baseline

# Fractions of rows whose reconstruction error is above the baseline.
_EXPECTED_EXCEEDANCE = 0.05
_MAX_EXCEEDANCE_OF_ALL_ROWS = 0.15
_MAX_EXCEEDANCE_OF_NEW_ROWS = 0.3
_MAX_MEAN_SHIFT = 0.15  # in standard deviations of the rows
_MIN_NEW_ROW_FRACTION = 0.05  # fewer new rows cannot be distinguished in a sample
_EXCEEDANCE_Z_SCORE = 4.0
_SHIFT_Z_SCORE = 1.5
_ROUNDING_FACTOR = 1.001  # keeps rows with equal errors below their own baseline


def compute_baseline(transform: Transform, held_out_vectors: Float32Array) -> Baseline:
    """Summarize rows (n, D) that the fit did not see."""
    errors, offset = _measure_errors_and_offset(transform, held_out_vectors)
    error = float(np.quantile(errors, 1 - _EXPECTED_EXCEEDANCE)) * _ROUNDING_FACTOR + 1e-12
    return Baseline(error, offset, len(held_out_vectors))


def assess_drift(
    transform: Transform, baseline: Baseline, sample: Float32Array, new_row_fraction: float
) -> Drift:
    """Compare a uniform sample (n, D) with `baseline`, which predates `new_row_fraction` of the rows."""
    errors, offset = _measure_errors_and_offset(transform, sample)
    # No backend records a row's age, so every difference is attributed to the new rows.
    attributed_fraction = new_row_fraction if new_row_fraction >= _MIN_NEW_ROW_FRACTION else 1.0
    standard_error = math.sqrt(1 / len(sample) + 1 / baseline.rows)

    exceedance = float(np.mean(errors > baseline.error))
    excess = exceedance - _EXPECTED_EXCEEDANCE
    new_row_exceedance = min(1.0, max(0.0, _EXPECTED_EXCEEDANCE + excess / attributed_fraction))
    is_significant = excess > _EXCEEDANCE_Z_SCORE * math.sqrt(_EXPECTED_EXCEEDANCE) * standard_error
    is_large = exceedance > _MAX_EXCEEDANCE_OF_ALL_ROWS or new_row_exceedance > _MAX_EXCEEDANCE_OF_NEW_ROWS

    shift = math.sqrt(max(0.0, offset**2 - baseline.offset**2))
    new_row_shift = shift / attributed_fraction
    has_mean_moved = shift > _SHIFT_Z_SCORE * standard_error and new_row_shift > _MAX_MEAN_SHIFT
    return Drift(
        baseline=baseline.error,
        error=float(np.quantile(errors, 1 - _EXPECTED_EXCEEDANCE)),
        above=new_row_exceedance,
        shift=new_row_shift,
        drifted=(is_significant and is_large) or has_mean_moved,
    )


def _measure_errors_and_offset(transform: Transform, vectors: Float32Array) -> tuple[Float32Array, float]:
    """Return squared reconstruction errors (n,), and the shift of the mean in standard deviations."""
    assert transform.principal is not None
    mean, axes = transform.principal[0], transform.principal[1:]
    centered = (normalize_rows(vectors) if transform.metric == "cosine" else vectors) - mean
    standard_deviation = math.sqrt(float(centered.var(axis=0, dtype=np.float64).sum())) or 1.0
    offset = float(np.linalg.norm(centered.mean(axis=0, dtype=np.float64))) / standard_deviation
    return compute_norms(centered - centered @ axes.T @ axes) ** 2, offset
