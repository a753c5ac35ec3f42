"""The second-order statistics of a sample, and the bases that are derived from them."""

import numpy as np

from slimvec.model.arrays import Float32Array, Float64Array

MAX_COMPONENTS = 4096  # above this dimension the spectrum is truncated, as a D × D matrix exhausts memory
_BATCH_ROWS = 1024
_RIDGE_FRACTION = 0.1  # of the mean eigenvalue; it stabilizes a small fit and does not affect a large one
_FLAT_VARIANCE_FRACTION = 0.6  # a spectrum is flat if its leading half explains less variance than this
_SAMPLING_NOISE_COEFFICIENT = 0.45  # times sqrt(D/n): how far sampling n isotropic rows raises that fraction
_MAX_SAMPLING_NOISE = 0.35
_MAX_QUERY_WEIGHT = 0.5
_MAX_LEADING_AXES = 128
_DIMENSIONS_PER_LEADING_AXIS = 3


class Covariance:
    """The mean and spectrum of (n, D) rows."""

    def __init__(self, rows: Float32Array, seed: int = 0) -> None:
        self.row_count, self.dim = rows.shape
        self.mean: Float64Array = rows.mean(axis=0, dtype=np.float64)
        subspace = _find_subspace(rows, seed) if self.dim > MAX_COMPONENTS else None
        rank = self.dim if subspace is None else subspace.shape[1]
        covariance = np.zeros((rank, rank))
        for start in range(0, self.row_count, _BATCH_ROWS):
            centered = rows[start : start + _BATCH_ROWS] - self.mean
            if subspace is not None:
                centered = (centered.astype(np.float32) @ subspace).astype(np.float64)
            covariance += centered.T @ centered
        covariance /= self.row_count
        eigenvalues, eigenvectors = _compute_eigenpairs(covariance)
        if subspace is not None:
            eigenvectors = subspace @ eigenvectors.astype(np.float32)
        # The eigenvalues (rank,), largest first, and the eigenvectors as columns (D, rank).
        self.spectrum = eigenvalues, eigenvectors

    @property
    def leading_axes(self) -> Float64Array:
        """The principal axes (D, d) that define the reconstruction error for drift detection."""
        return self.spectrum[1][:, : get_leading_axis_count(self.dim)]

    @property
    def is_flat(self) -> bool:
        """Whether the variance is spread so evenly that no dimension can be dropped."""
        eigenvalues = self.spectrum[0]
        sampling_noise = _SAMPLING_NOISE_COEFFICIENT * np.sqrt(self.dim / self.row_count)
        max_fraction = _FLAT_VARIANCE_FRACTION + min(sampling_noise, _MAX_SAMPLING_NOISE)
        return bool(eigenvalues[: len(eigenvalues) // 2].sum() < max_fraction * eigenvalues.sum())

    def compute_balanced_bases(self, queries: Float32Array | None) -> tuple[Float32Array, Float32Array]:
        """Return document and query bases (D, rank) whose first d columns best approximate the scores."""
        eigenvalues, eigenvectors = self.spectrum
        deviations = np.sqrt(eigenvalues + _RIDGE_FRACTION * (eigenvalues.sum() / self.dim or 1.0))
        # With Cx = L Lᵀ, the eigenvectors of Lᵀ Cq L are the right singular vectors of Cq^½ Cx^½.
        moment = self._compute_query_moment(queries)
        moment *= np.outer(deviations, deviations)
        squared_singular_values, right_vectors = _compute_eigenpairs(moment)
        scales = squared_singular_values**0.25 / deviations[:, None]
        axes = eigenvectors.astype(np.float32, copy=False)
        document_basis = axes @ (right_vectors * scales).astype(np.float32)
        query_basis = axes @ (right_vectors / scales).astype(np.float32)
        return document_basis, query_basis

    def _compute_query_moment(self, queries: Float32Array | None) -> Float64Array:
        """Return the second moment (rank, rank) of documents and `queries` (m, D), in the eigenbasis."""
        eigenvalues, eigenvectors = self.spectrum
        mean = self.mean.astype(eigenvectors.dtype) @ eigenvectors
        mean_squared_norm = eigenvalues.sum() + self.mean @ self.mean
        moment: Float64Array = np.diag(eigenvalues) + np.outer(mean, mean)
        if queries is not None and len(queries):
            weight = min(_MAX_QUERY_WEIGHT, len(queries) / (len(queries) + self.dim))
            projected = queries @ eigenvectors
            # Under dot, a query's norm is arbitrary, so the queries are rescaled to the documents' norm.
            query_scale = weight * mean_squared_norm / (np.vdot(projected, projected) or 1.0)
            moment = (1 - weight) * moment + query_scale * (projected.T @ projected)
        moment[np.diag_indices(len(eigenvalues))] += _RIDGE_FRACTION * (mean_squared_norm / self.dim or 1.0)
        return moment


def get_leading_axis_count(dim: int) -> int:
    """Return how many principal axes define the reconstruction error of `dim`-dimensional rows."""
    return min(_MAX_LEADING_AXES, dim // _DIMENSIONS_PER_LEADING_AXIS)


def _find_subspace(rows: Float32Array, seed: int) -> Float32Array:
    """Return an orthonormal basis (D, rank) for the span of `rows` (n, D), or for its dominant part."""
    import scipy.linalg  # numpy's QR converts to float64, which doubles the memory

    if len(rows) > MAX_COMPONENTS:  # a randomized range finder
        random_matrix = np.random.default_rng(seed).standard_normal((MAX_COMPONENTS, len(rows)), np.float32)
        rows = random_matrix @ rows
    basis: Float32Array = scipy.linalg.qr(rows.T, mode="economic", check_finite=False)[0]
    return basis


def _compute_eigenpairs(matrix: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the eigenvalues (d,) of a symmetric matrix, largest first, and its eigenvectors as columns."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    eigenvalues, eigenvectors = np.maximum(eigenvalues[::-1], 0), eigenvectors[:, ::-1]
    # An eigenvector's sign is arbitrary; fixing it makes a fit reproducible.
    signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0), np.arange(len(eigenvalues))])
    return eigenvalues, eigenvectors * signs
