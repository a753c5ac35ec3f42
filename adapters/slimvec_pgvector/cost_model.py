"""Estimates the size and the query time of a recipe on pgvector.

benchmarks/postgres.py measures what the coefficients model, and is the benchmark to refit them with: its
"Bytes per vector" column for sizes, its cached timings for CPU costs, and its timings with limited RAM for
cache misses.
"""

import math

from slimvec.adapter import Recipe, Size
from slimvec_pgvector.migration.version_sql import HNSW_M

_PAGE_BYTES = 8192
_USABLE_PAGE_BYTES = 8160
_FLOAT32_BYTES = 4
_HNSW_ELEMENT_BYTES = 104  # without the vector and the neighbor list
_HNSW_BYTES_PER_M = 12.5  # the neighbor list, over all layers
_GRAPH_BYTES_PER_ROW = _HNSW_ELEMENT_BYTES + _HNSW_BYTES_PER_M * HNSW_M
_CODE_TUPLE_OVERHEAD_BYTES = 48  # the tuple header, key and norm in the codes table
_CODE_BTREE_BYTES_PER_ROW = 52  # in the two B-trees of the codes table
_TABLE_OVERHEAD_BYTES_PER_ROW = 100  # in the user's table, besides the vector
_STORED_BYTES_PER_WEIGHT = 2 * _FLOAT32_BYTES  # once as SQL vectors, and once in the transform's archive

_STATEMENT_MICROSECONDS = 300
_PROJECTION_MULTIPLICATIONS_PER_MICROSECOND = 4000
_VISITED_NODES_PER_EFFORT = 18
_NODE_VISIT_MICROSECONDS = 0.7
_COMPARED_CODE_BYTES_PER_MICROSECOND = 1500
_MIN_TYPICAL_EFFORT = 100
_TYPICAL_EFFORT_PER_CANDIDATE = 3
_SIGN_BIT_SHORTLIST_FACTOR = 0.7  # The quantized query needs a shorter shortlist than Hamming distance.
# A table is shrunk because RAM is limited, so reading a full vector is usually a cache miss, and a larger
# index has more misses.
_RESCORE_MICROSECONDS_PER_ROW = 40
_RESCORED_DIMENSIONS_PER_MICROSECOND = 50
_CACHE_MISS_MICROSECONDS_PER_BYTE_PER_ROW = 5


def estimate_size(recipe: Recipe | None, dim: int, row_count: int) -> Size:
    """Return the size of a version, or for None that of the full vectors with an HNSW index."""
    if recipe is None:
        vector_bytes = _FLOAT32_BYTES * dim
        index_bytes = _estimate_paged_bytes(vector_bytes + _GRAPH_BYTES_PER_ROW, row_count)
        return Size(index_bytes, index_bytes + row_count * (vector_bytes + _TABLE_OVERHEAD_BYTES_PER_ROW))
    code_bytes = recipe.code_bytes(dim)
    index_bytes = _estimate_paged_bytes(code_bytes + _GRAPH_BYTES_PER_ROW, row_count)
    table_bytes = _estimate_paged_bytes(code_bytes + _CODE_TUPLE_OVERHEAD_BYTES, row_count)
    ram_bytes = index_bytes + table_bytes + row_count * _CODE_BTREE_BYTES_PER_ROW
    return Size(ram_bytes, ram_bytes + _STORED_BYTES_PER_WEIGHT * _count_weights(recipe, dim))


def estimate_query_microseconds(
    recipe: Recipe, dim: int, row_count: int, shortlist: int, effort: int | None
) -> float:
    """Return the modeled time of one search. An `effort` of None means a typical one for `shortlist`."""
    if effort is None and recipe.encoding == "bit":
        shortlist = math.ceil(_SIGN_BIT_SHORTLIST_FACTOR * shortlist)
    effort = effort or max(_MIN_TYPICAL_EFFORT, _TYPICAL_EFFORT_PER_CANDIDATE * shortlist)
    visited_nodes = min(row_count, _VISITED_NODES_PER_EFFORT * effort)
    node_time = _NODE_VISIT_MICROSECONDS + recipe.code_bytes(dim) / _COMPARED_CODE_BYTES_PER_MICROSECOND
    projection_time = 0.0
    if _has_projection(recipe):
        projection_time = dim * (recipe.size or recipe.width) / _PROJECTION_MULTIPLICATIONS_PER_MICROSECOND
    rescore_time = shortlist * (_RESCORE_MICROSECONDS_PER_ROW + dim / _RESCORED_DIMENSIONS_PER_MICROSECOND)
    index_miss_time = _CACHE_MISS_MICROSECONDS_PER_BYTE_PER_ROW * estimate_size(recipe, dim, 1).ram
    return (
        _STATEMENT_MICROSECONDS + projection_time + visited_nodes * node_time + rescore_time + index_miss_time
    )


def _estimate_paged_bytes(row_bytes: float, row_count: int) -> int:
    """Return the size of rows that are not split across pages."""
    if row_bytes <= _USABLE_PAGE_BYTES:
        row_bytes = _PAGE_BYTES / (_USABLE_PAGE_BYTES // row_bytes)
    return math.ceil(row_count * row_bytes)


def _has_projection(recipe: Recipe) -> bool:
    return recipe.method not in ("full", "truncate")


def _count_weights(recipe: Recipe, dim: int) -> int:
    if not _has_projection(recipe):
        return 2 * dim  # the document mean and the query mean
    return dim * dim + (dim + recipe.width) * (recipe.size or recipe.width)
