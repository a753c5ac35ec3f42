"""The modeled latency of a two-pass query, by which the tuner ranks plans.

The coefficients model the "Engine ms" column of `python -m benchmarks.qdrant`, whose table also has
their inputs: "Code bytes", "ef" and "Full reads". They are set by hand, and no script fits them.
"""

from slimvec.model.recipe import Recipe
from slimvec_qdrant.collection.sizes import compute_code_bytes

_REQUEST_MICROSECONDS = 100
_QUERY_DIMENSIONS_PER_MICROSECOND = 8  # decoding and projecting the query vector
_TYPICAL_HNSW_EF = 96
_TRAVERSAL_MICROSECONDS_PER_CANDIDATE = 0.6
_TRAVERSAL_CODE_BYTES_PER_MICROSECOND = 600
# Twice the cost of a cached read, since finalize moves the full vectors to cold storage.
_RESCORE_MICROSECONDS_PER_CANDIDATE = 0.8
_RESCORE_DIMENSIONS_PER_MICROSECOND = 1000


def estimate_query_microseconds(recipe: Recipe, dimension: int, shortlist: int, hnsw_ef: int | None) -> float:
    """Return the modeled latency of one query. An `hnsw_ef` of None means a typical value."""
    request_cost = _REQUEST_MICROSECONDS + dimension / _QUERY_DIMENSIONS_PER_MICROSECOND
    code_cost = compute_code_bytes(recipe, dimension) / _TRAVERSAL_CODE_BYTES_PER_MICROSECOND
    candidate_count = max(hnsw_ef or _TYPICAL_HNSW_EF, shortlist)
    traversal_cost = candidate_count * (_TRAVERSAL_MICROSECONDS_PER_CANDIDATE + code_cost)
    vector_cost = dimension / _RESCORE_DIMENSIONS_PER_MICROSECOND
    rescore_cost = shortlist * (_RESCORE_MICROSECONDS_PER_CANDIDATE + vector_cost)
    return request_cost + traversal_cost + rescore_cost
