"""Scores codes by exhaustive scan, to compare recipes without building an index."""

import numpy as np

from slimvec.compression import quantizers
from slimvec.compression.transform import Transform
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import compute_norms


def compute_code_scores(
    transform: Transform, documents: Float32Array, queries: Float32Array, *, hamming_only: bool
) -> Float32Array:
    """Score as a backend would from codes: transformed documents (n, d) and queries (m, d) -> (m, n)."""
    is_l2 = transform.metric == "l2"
    if is_l2:  # the last coordinate is recomputed from the code
        documents, queries = documents[:, :-1], queries[:, :-1]
    if transform.recipe.encoding == "bit":
        agreement: Float32Array = _compute_signs(queries) @ _compute_signs(documents).T
        if hamming_only:
            return agreement
        scores: Float32Array = np.sin(agreement * np.float32(np.pi / 2 / documents.shape[1]))
        scores *= compute_norms(documents)
        scores *= compute_norms(queries)[:, None]
    else:
        documents = _simulate_quantization(transform, documents)
        scores = queries @ documents.T
    if is_l2:
        scores -= compute_norms(documents) ** 2 / 2
    return scores


def compute_ranks(scores: Float32Array, neighbors: Int64Array) -> Int64Array:
    """Return the rank of each true neighbor, after all that tie with it: (m, n), (m, k) -> (m, k)."""
    ranks = np.empty(neighbors.shape, np.int64)
    for index, (query_scores, query_neighbors) in enumerate(zip(scores, neighbors, strict=True)):
        neighbor_scores = query_scores[query_neighbors]
        competing_scores = np.sort(query_scores[query_scores >= neighbor_scores.min()])
        ranks[index] = len(competing_scores) - np.searchsorted(competing_scores, neighbor_scores)
    return ranks


def get_required_shortlist(ranks: Int64Array, recall: float, k: int) -> int:
    """Return the shortest shortlist, at least `k`, that holds the fraction `recall` of these `ranks`."""
    return max(k, int(np.quantile(ranks, max(0.0, recall - 1e-12), method="inverted_cdf")))


def _compute_signs(vectors: Float32Array) -> Float32Array:
    return np.where(vectors > 0, np.float32(1), np.float32(-1))


def _simulate_quantization(transform: Transform, vectors: Float32Array) -> Float32Array:
    if transform.recipe.encoding == "f16":
        return quantizers.encode_float16(vectors).astype(np.float32)
    if transform.codebook is None:
        return vectors
    if transform.recipe.encoding == "int8":
        return quantizers.decode_int8(quantizers.encode_int8(vectors, transform.codebook), transform.codebook)
    return quantizers.ProductQuantizer(transform.codebook, aligned=transform.metric != "l2").reconstruct(
        vectors
    )
