"""Partitions of the code space (an inverted file), so that a search scans only the nearest ones."""

import math
from typing import NamedTuple

import faiss
import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import Metric, compute_norms, normalize_rows

MIN_PARTITIONED_ROWS = 150_000  # below it, partitions speed up a search too little for the RAM that they add
SPILL_FRACTION = 0.5  # about this fraction of the rows is also listed in a second partition
NO_PARTITION = 0xFFFF

_PARTITIONS_PER_SQRT_ROW = 1.5
_MAX_PARTITIONS = 16_384
_TRAINING_ROWS_PER_PARTITION = 50
_MAX_TRAINING_ROWS = 120_000
_KMEANS_ITERATIONS = 8
_HELD_OUT_FRACTION = 1 / 8
_MAX_HELD_OUT_ROWS = 2048
_SCORES_PER_BATCH = 131_072  # fits the CPU cache
_MIN_BATCH_ROWS = 32
_PARALLEL_RESIDUAL_PENALTY = 1.5


def get_partition_count(row_count: int) -> int:
    """Return the number of partitions for a collection of `row_count` rows."""
    if row_count < MIN_PARTITIONED_ROWS:
        return 1
    return min(_MAX_PARTITIONS, round(_PARTITIONS_PER_SQRT_ROW * math.sqrt(row_count)))


def get_training_row_count(row_count: int) -> int:
    """Return the size of the sample on which to train the centroids."""
    return min(get_partition_count(row_count) * _TRAINING_ROWS_PER_PARTITION, _MAX_TRAINING_ROWS)


def assign_single_partition(row_count: int) -> Int64Array:
    """Return the (row_count, 2) list ids of an index with one partition."""
    return np.tile([0, NO_PARTITION], (row_count, 1))


class _Assignment(NamedTuple):
    primary_ids: Int64Array
    secondary_ids: Int64Array
    residual_norms: Float32Array  # relative to the primary centroid


class Partitions:
    """Centroids (count, code dimension). A row whose residual norm exceeds `spill_threshold` gets two."""

    def __init__(self, centroids: Float32Array, spill_threshold: float, metric: Metric) -> None:
        self.centroids, self.spill_threshold, self._is_l2 = centroids, spill_threshold, metric == "l2"

    @classmethod
    def train(cls, documents: Float32Array, partition_count: int, metric: Metric) -> Partitions:
        """Run k-means on transformed `documents` (n, code dimension)."""
        kmeans = faiss.Kmeans(
            documents.shape[1],
            partition_count,
            niter=_KMEANS_ITERATIONS,
            spherical=metric != "l2",
            min_points_per_centroid=1,
        )
        # Training rows are closer to their centroids than other rows, so the threshold uses held-out rows.
        held_out_count = min(_MAX_HELD_OUT_ROWS, int(len(documents) * _HELD_OUT_FRACTION))
        held_out, training = np.split(documents, [held_out_count])
        kmeans.train(training if metric == "l2" else normalize_rows(training))
        residual_norms = cls(kmeans.centroids, 0.0, metric)._assign_batch(held_out).residual_norms
        return cls(kmeans.centroids, float(np.quantile(residual_norms, 1 - SPILL_FRACTION)), metric)

    @classmethod
    def from_bytes(cls, data: bytes, dimension: int, metric: Metric) -> Partitions:
        """Invert `to_bytes`. Empty `data` means a single partition."""
        values = np.frombuffer(data, "<f4") if data else np.zeros(1 + dimension, np.float32)
        return cls(values[1:].reshape(-1, dimension).copy(), float(values[0]), metric)

    def to_bytes(self) -> bytes:
        return np.concatenate([[self.spill_threshold], self.centroids.ravel()], dtype="<f4").tobytes()

    def __len__(self) -> int:
        return len(self.centroids)

    def assign_rows(self, documents: Float32Array) -> Int64Array:
        """Return each row's partition, and its second or `NO_PARTITION`: (n, code dimension) -> (n, 2)."""
        if len(self) == 1:
            return assign_single_partition(len(documents))
        batch_size = _SCORES_PER_BATCH // len(self) + _MIN_BATCH_ROWS
        starts = range(0, len(documents), batch_size)
        batches = [self._assign_batch(documents[start : start + batch_size]) for start in starts]
        primary_ids, secondary_ids, residual_norms = map(np.concatenate, zip(*batches, strict=True))
        is_spilled = residual_norms > self.spill_threshold
        return np.column_stack([primary_ids, np.where(is_spilled, secondary_ids, NO_PARTITION)])

    def _assign_batch(self, documents: Float32Array) -> _Assignment:
        documents = documents if self._is_l2 else normalize_rows(documents)
        rows = np.arange(len(documents))
        scores = documents @ self.centroids.T
        if self._is_l2:
            scores -= compute_norms(self.centroids) ** 2 / 2
        primary_ids = scores.argmax(axis=1)
        centroid_scales = 1.0 if self._is_l2 else scores[rows, primary_ids][:, None]
        residuals = documents - self.centroids[primary_ids] * centroid_scales
        # A query misses the primary partition when it points along the row's residual. The same queries
        # should not miss the secondary one, so a residual parallel to the first is penalized.
        directions = normalize_rows(residuals)
        parallel_components = directions @ self.centroids.T
        if not self._is_l2:
            parallel_components *= scores
        parallel_components -= np.einsum("ij,ij->i", directions, documents)[:, None]
        parallel_components *= parallel_components
        gains = 2 * scores if self._is_l2 else scores * np.abs(scores)
        losses = _PARALLEL_RESIDUAL_PENALTY * parallel_components - gains
        losses[rows, primary_ids] = np.inf
        return _Assignment(primary_ids, losses.argmin(axis=1), compute_norms(residuals))
