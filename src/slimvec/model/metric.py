"""The three metrics, and exact scoring under each."""

import math
from functools import reduce
from typing import Literal, cast, get_args

import numpy as np
from numpy.typing import NDArray

from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array, Int64Array

type Metric = Literal["cosine", "dot", "l2"]
"""How vectors are scored: cosine similarity, inner product or Euclidean distance."""

_MAX_SINGLE_THREAD_ELEMENTS = 400_000  # OpenBLAS multiplies a vector by a larger matrix in threads
_ORIGIN_SAMPLE_ROWS = 256


def validate_metric(name: object) -> Metric:
    """Return `name` as a `Metric`. Raise `InputError` if it is not one."""
    if name in get_args(Metric.__value__):
        return cast(Metric, name)
    raise InputError(f"metric is {name!r}; expected 'cosine', 'dot' or 'l2'")


def compute_norms[Real: (np.float32, np.float64)](vectors: NDArray[Real]) -> NDArray[Real]:
    """Return the Euclidean norm of each row: (n, D) -> (n,)."""
    norms: NDArray[Real] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return norms


def normalize_rows[Real: (np.float32, np.float64)](
    vectors: NDArray[Real], target_norm: NDArray[Real] | float = 1.0
) -> NDArray[Real]:
    """Scale each row of (n, D) to `target_norm`, which is a number or (n,). A zero row stays zero."""
    if len(vectors) == 1 and isinstance(target_norm, float):  # for one query, numpy's overhead dominates
        norm = math.sqrt(np.vdot(vectors, vectors))
        return vectors * (target_norm / norm) if norm else vectors
    norms = compute_norms(vectors)
    scales = np.divide(target_norm, norms, out=np.zeros_like(norms), where=norms > 0)
    normalized: NDArray[Real] = vectors * scales[:, None]
    return normalized


def multiply_matrices(vectors: Float32Array, matrix: Float32Array) -> Float32Array:
    """Return `vectors @ matrix` for the search path: (m, D), (D, n) -> (m, n).

    A single row is multiplied by a large matrix in blocks, so that BLAS starts no threads. They would save
    microseconds on an idle machine, and cost milliseconds on a busy one.
    """
    if matrix.size <= _MAX_SINGLE_THREAD_ELEMENTS or len(vectors) != 1:
        product: Float32Array = vectors.dot(matrix)
        return product
    block_rows = max(1, _MAX_SINGLE_THREAD_ELEMENTS // matrix.shape[1])
    blocks = (slice(start, start + block_rows) for start in range(0, len(matrix), block_rows))
    return reduce(np.add, (vectors[:, block] @ matrix[block] for block in blocks))


def compute_similarity[Real: (np.float32, np.float64)](
    metric: Metric, queries: NDArray[Real], vectors: NDArray[Real]
) -> NDArray[Real]:
    """Return values that rank `vectors` as `metric` does, highest first: (m, D), (n, D) -> (m, n)."""
    if metric == "cosine":
        queries, vectors = normalize_rows(queries), normalize_rows(vectors)
    elif metric == "l2":
        # Far from the origin, expanding |q − x|² in float32 causes catastrophic cancellation.
        origin = vectors[:_ORIGIN_SAMPLE_ROWS].mean(axis=0) if len(vectors) else 0
        queries, vectors = queries - origin, vectors - origin
    similarities: NDArray[Real] = queries @ vectors.T
    if metric == "l2":
        similarities -= compute_norms(vectors) ** 2 / 2
        similarities -= (compute_norms(queries) ** 2 / 2)[:, None]
    return similarities


def compute_scores(metric: Metric, query: Float32Array, vectors: Float32Array) -> Float32Array:
    """Return `Hit.score` for each vector, a similarity or the l2 distance: (D,), (n, D) -> (n,)."""
    if metric == "l2":
        return compute_norms(vectors - query)
    scores: Float32Array = compute_similarity(metric, query[None], vectors)[0]
    return scores


def select_top_k(values: Float32Array, k: int) -> Int64Array:
    """Return the column indices of each row's k highest values, highest first: (m, n) -> (m, min(k, n))."""
    if k >= values.shape[1]:
        return np.argsort(-values, axis=1, kind="stable")
    top_indices = np.argpartition(values, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(values, top_indices, axis=1), axis=1, kind="stable")
    return np.take_along_axis(top_indices, order, axis=1)
