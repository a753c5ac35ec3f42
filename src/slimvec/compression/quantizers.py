"""The encodings of a transformed vector: rotations, product quantization, int8 and float16."""

import math

import numpy as np
from numpy.typing import NDArray

from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array, Float64Array, Uint8Array
from slimvec.model.recipe import Recipe

PRODUCT_ENCODINGS = ("q4", "q2", "q1", "pq")
_CENTROID_COUNT = 16  # four bits per subspace, as the SIMD lookup kernels require
_CENTROID_INDICES = np.arange(_CENTROID_COUNT, dtype=np.int32)[:, None, None]
_MAX_CODEBOOK_TRAINING_ROWS = 4096
_KMEANS_ITERATIONS = 10
_MAX_ROTATION_TRAINING_ROWS = 8192
_ROTATION_ITERATIONS = 8
_ROTATION_REGULARIZATION = 1e-4
_MIN_RELATIVE_EIGENVALUE = 1e-14
_ALIGNMENT_ITERATIONS = 4
_ALIGNMENT_STEP_RANGE = (0.6, 1.6)  # of the factor by which one iteration can rescale a vector
_MIN_ENCODING_BATCH_ROWS = 32
_ENCODING_BATCH_SUBVECTORS = 8192  # keeps the working set in the CPU cache
_MAX_UINT8 = 255
_MIN_INT8_RANGE = 1e-20


def get_code_dimension(recipe: Recipe, dim: int) -> int:
    """Return the dimension that the encoding takes: one per bit, or a multiple of the subspace count."""
    output_dimension = recipe.get_output_dimension(dim)
    if recipe.encoding == "bit":
        return recipe.size
    if recipe.encoding not in PRODUCT_ENCODINGS:
        return output_dimension
    subspace_count = 2 * recipe.code_bytes(dim)
    if recipe.encoding == "pq" and subspace_count > output_dimension + 1:
        raise InputError(
            f"recipe '{recipe}' has more bytes than {output_dimension} dimensions can use; "
            f"the maximum is {output_dimension // 2}"
        )
    return math.ceil(output_dimension / subspace_count) * subspace_count


def create_random_rotation(row_count: int, column_count: int, generator: np.random.Generator) -> Float32Array:
    """Return a random (row_count, column_count) matrix that is orthonormal along its shorter side."""
    tall_shape = max(row_count, column_count), min(row_count, column_count)
    orthonormal, triangular = np.linalg.qr(generator.standard_normal(tall_shape))
    rotation: Float32Array = (orthonormal * np.sign(np.diag(triangular))).astype(np.float32)
    return rotation if row_count >= column_count else rotation.T


def train_sign_rotation(
    vectors: Float32Array, bit_count: int, generator: np.random.Generator
) -> Float32Array:
    """Return the rotation for sign bits that iterative quantization finds: (n, d) -> (d, bit_count)."""
    vectors = vectors[:_MAX_ROTATION_TRAINING_ROWS]
    rotation = create_random_rotation(vectors.shape[1], bit_count, generator)
    for _ in range(_ROTATION_ITERATIONS):
        cross_covariance = (vectors.T @ np.sign(vectors @ rotation)).astype(np.float64)
        # The previous rotation determines the directions in which the sample has no variance.
        cross_covariance += _ROTATION_REGULARIZATION * (np.abs(cross_covariance).max() or 1.0) * rotation
        rotation = _compute_polar_factor(cross_covariance).astype(np.float32)
    return rotation


def _compute_polar_factor(matrix: Float64Array) -> Float64Array:
    """Return the nearest orthonormal matrix. The small Gram matrix makes it faster than an SVD."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    tall = matrix if is_tall else matrix.T
    eigenvalues, eigenvectors = np.linalg.eigh(tall.T @ tall)
    singular_values = np.sqrt(np.maximum(eigenvalues, _MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]))
    factor: Float64Array = tall @ ((eigenvectors / singular_values) @ eigenvectors.T)
    return factor if is_tall else factor.T


def train_codebook(vectors: Float32Array, subspace_count: int, *, aligned: bool) -> Float32Array:
    """Run k-means in each subspace: (n, d) -> (subspace_count, 16, d / subspace_count)."""
    vectors = vectors[:_MAX_CODEBOOK_TRAINING_ROWS]
    subvectors = vectors.reshape(len(vectors), subspace_count, -1)
    codebook = np.ascontiguousarray(subvectors[np.arange(_CENTROID_COUNT) % len(vectors)].swapaxes(0, 1))
    offsets = np.arange(subspace_count) * _CENTROID_COUNT
    for _ in range(_KMEANS_ITERATIONS):
        assignments = (ProductQuantizer(codebook, aligned=False).assign_centroids(vectors) + offsets).ravel()
        flat_counts = np.bincount(assignments, minlength=subspace_count * _CENTROID_COUNT)
        counts = flat_counts.reshape(subspace_count, _CENTROID_COUNT)
        for axis in range(subvectors.shape[2]):
            sums = np.bincount(assignments, subvectors[:, :, axis].ravel(), counts.size).reshape(counts.shape)
            np.divide(sums, counts, out=codebook[:, :, axis], where=counts > 0, casting="unsafe")
    if aligned:
        # Centroids have smaller norms than their points, so they are scaled to remove the bias.
        reconstructed = ProductQuantizer(codebook, aligned=False).reconstruct(vectors)
        inner_product = float(np.vdot(vectors, reconstructed))
        codebook *= float(np.vdot(vectors, vectors)) / inner_product if inner_product > 0 else 1.0
    return codebook


class ProductQuantizer:
    """Four-bit product quantization. An `aligned` code has no error parallel to its vector.

    A query is nearly parallel to its near neighbors, so a parallel error would change their scores most.
    Under this constraint, the best code is the nearest code to a rescaled copy of the vector.
    """

    def __init__(self, codebook: Float32Array, *, aligned: bool) -> None:
        self._codebook = codebook  # (subspaces, 16, subspace dimension)
        self._iteration_count = _ALIGNMENT_ITERATIONS if aligned else 1
        # (subspace dimension, 16, subspaces, 1)
        self._coordinates = np.ascontiguousarray(codebook.transpose(2, 1, 0))[..., None]
        self._half_squared_norms = (self._coordinates**2).sum(axis=0) / 2
        self._subspace_offsets = np.arange(len(codebook)) * _CENTROID_COUNT

    def encode(self, vectors: Float32Array) -> Uint8Array:
        """Return packed codes, with two subspaces per byte: (n, d) -> (n, subspaces / 2)."""
        assignments = self.assign_centroids(vectors)
        return (assignments[:, 0::2] | (assignments[:, 1::2] << 4)).astype(np.uint8)

    def assign_centroids(self, vectors: Float32Array) -> Uint8Array:
        """Return the index of each subvector's centroid: (n, d) -> (n, subspaces)."""
        assignments = np.empty((len(vectors), len(self._codebook)), np.uint8)
        batch_size = max(_MIN_ENCODING_BATCH_ROWS, _ENCODING_BATCH_SUBVECTORS // len(self._codebook))
        for start in range(0, len(vectors), batch_size):
            batch = slice(start, start + batch_size)
            assignments[batch] = self._assign_batch(vectors[batch]).T
        return assignments

    def reconstruct(self, vectors: Float32Array) -> Float32Array:
        """Encode and decode `vectors`: (n, d) -> (n, d)."""
        centroids = self._codebook.reshape(-1, self._codebook.shape[2])
        centroid_indices = self.assign_centroids(vectors) + self._subspace_offsets
        return centroids.take(centroid_indices, axis=0).reshape(vectors.shape)

    def _assign_batch(self, vectors: Float32Array) -> NDArray[np.int32]:
        """Return the index of each subvector's centroid: (n, d) -> (subspaces, n)."""
        # Elementwise operations keep a row's code independent of its batch. They are also several times
        # faster than FAISS's encoder, which mispredicts a branch for every subspace.
        row_count, subspace_count = len(vectors), len(self._codebook)
        coordinates = np.ascontiguousarray(vectors.reshape(row_count, subspace_count, -1).transpose(2, 1, 0))
        products = self._coordinates[0] * coordinates[0]  # (16, subspaces, n)
        scores = np.empty_like(products)
        for centroid_coordinate, coordinate in zip(self._coordinates[1:], coordinates[1:], strict=True):
            products += np.multiply(centroid_coordinate, coordinate, out=scores)
        score_bits = scores.view(np.int32)
        squared_norms = (coordinates**2).sum(axis=(0, 1), dtype=np.float64)
        subspace_indices = np.arange(subspace_count)[:, None]
        scales = np.ones(row_count, np.float32)
        for _ in range(self._iteration_count):
            np.multiply(products, scales, out=scores)
            scores -= self._half_squared_norms
            # With the centroid's index in the lowest bits of each score, `max` also gives the argmax.
            score_bits &= -_CENTROID_COUNT
            score_bits |= _CENTROID_INDICES
            best_scores = scores.max(axis=0)
            assignments: NDArray[np.int32] = best_scores.view(np.int32) & (_CENTROID_COUNT - 1)
            best_scores += self._half_squared_norms.take(assignments * subspace_count + subspace_indices)
            inner_products = best_scores.sum(axis=0, dtype=np.float64) / scales
            steps = np.divide(squared_norms, inner_products, out=np.ones(row_count), where=inner_products > 0)
            scales *= steps.clip(*_ALIGNMENT_STEP_RANGE)
        return assignments


def encode_int8(vectors: Float32Array, bounds: Float32Array) -> Uint8Array:
    """Quantize (n, d) to 256 levels between each coordinate's `bounds` (2, d). Other values saturate."""
    ranges = np.maximum(bounds[1] - bounds[0], _MIN_INT8_RANGE)
    levels: Float32Array = np.floor((vectors - bounds[0]) / ranges * _MAX_UINT8)
    return levels.clip(0, _MAX_UINT8).astype(np.uint8)


def decode_int8(codes: Uint8Array, bounds: Float32Array) -> Float32Array:
    """Return the midpoint of each level in `codes` (n, d), for the same `bounds` (2, d)."""
    vectors: Float32Array = bounds[0] + (codes + np.float32(0.5)) / _MAX_UINT8 * (bounds[1] - bounds[0])
    return vectors


def encode_float16(vectors: Float32Array) -> NDArray[np.float16]:
    """Convert `vectors` to half precision. Values beyond its range saturate."""
    max_value = float(np.finfo(np.float16).max)
    return vectors.clip(-max_value, max_value).astype(np.float16)
