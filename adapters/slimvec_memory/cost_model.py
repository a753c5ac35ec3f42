"""Models the time and the size of a plan in the embedded store.

Only the ratios between plans affect the choice. `python -m benchmarks.embedded_cost_model` times real
searches, and fits one scale factor to each field of `QueryCost`; multiply that field's coefficients by it.
"""

import math
from typing import NamedTuple

from slimvec.compression.quantizers import PRODUCT_ENCODINGS
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Size
from slimvec_memory.index.codes import RECORD_TRAILER_BYTES, SLOT_ID_BYTES
from slimvec_memory.index.fast_scan import CODES_PER_BLOCK
from slimvec_memory.index.partitions import SPILL_FRACTION, get_partition_count

_OVERHEAD_MICROSECONDS = 15

_PROJECTION_MULTIPLICATIONS_PER_MICROSECOND = 20_000

# FAISS computes lookup tables faster if a subspace has an even number of dimensions.
_EVEN_SUBSPACE_CODE_BYTES_PER_MICROSECOND = 20
_ODD_SUBSPACE_CODE_BYTES_PER_MICROSECOND = 7

_SCALAR_DIMENSIONS_PER_NANOSECOND = {"f32": 15, "f16": 20, "int8": 12}
_SIGN_CODE_NANOSECONDS = 6
_SIGN_BYTES_PER_NANOSECOND = 30
_PRODUCT_CODE_NANOSECONDS = 0.15
_PRODUCT_BYTES_PER_NANOSECOND = 80
_PARTITION_MICROSECONDS = 0.15
_CPU_CACHE_BYTES = 32e6  # a scan takes up to twice as long as the codes approach this size

_CANDIDATE_MICROSECONDS = 0.16
_RESCORED_DIMENSIONS_PER_MICROSECOND = 5500

_TYPICAL_EFFORT_PER_SQRT_PARTITION = 4
_FLOAT_BYTES = 4


class QueryCost(NamedTuple):
    """The microseconds of each stage of one query."""

    overhead: float
    lookup_tables: float
    projection: float  # including the scores of the centroids
    scan: float
    rescoring: float


def estimate_query_cost(
    recipe: Recipe, dim: int, row_count: int, shortlist: int, effort: int | None
) -> QueryCost:
    """Return the cost of a query that scans `effort` partitions: all for 0, a typical number for None."""
    partition_count = get_partition_count(row_count)
    code_size, code_dimension = recipe.code_bytes(dim), recipe.get_output_dimension(dim)
    if effort is None:
        typical_effort = round(_TYPICAL_EFFORT_PER_SQRT_PARTITION * math.sqrt(partition_count))
        effort = min(partition_count, typical_effort) if partition_count > 1 else 0

    has_even_subspaces = code_dimension % (4 * code_size) == 0  # a byte holds two subspaces
    table_speed = (
        _EVEN_SUBSPACE_CODE_BYTES_PER_MICROSECOND
        if has_even_subspaces
        else _ODD_SUBSPACE_CODE_BYTES_PER_MICROSECOND
    )
    matrix_rows = (dim if recipe.width else 0) + (partition_count if effort else 0)

    entries_per_row = 1 + SPILL_FRACTION if effort else 1
    scanned_fraction = min(1, effort / partition_count) if effort else 1
    scanned_entries = row_count * entries_per_row * scanned_fraction
    code_nanoseconds = _estimate_code_nanoseconds(recipe.encoding, code_size, code_dimension)
    cached_scan = scanned_entries * code_nanoseconds / 1000 + _PARTITION_MICROSECONDS * effort
    cache_miss_factor = 1 + min(1, row_count * code_size / _CPU_CACHE_BYTES)

    candidate_cost = _CANDIDATE_MICROSECONDS * entries_per_row + dim / _RESCORED_DIMENSIONS_PER_MICROSECOND
    return QueryCost(
        overhead=_OVERHEAD_MICROSECONDS,
        lookup_tables=code_size / table_speed,
        projection=code_dimension * matrix_rows / _PROJECTION_MULTIPLICATIONS_PER_MICROSECOND,
        scan=cached_scan * cache_miss_factor,
        rescoring=shortlist * candidate_cost,
    )


def estimate_size(recipe: Recipe | None, dim: int, row_count: int) -> Size:
    """Return the size of the codes of `recipe`, or of the full vectors for None."""
    if recipe is None:
        vector_bytes = _FLOAT_BYTES * dim * row_count
        return Size(vector_bytes, vector_bytes)
    code_size, partition_count = recipe.code_bytes(dim), get_partition_count(row_count)
    entry_count = row_count * (1 + SPILL_FRACTION if partition_count > 1 else 1)
    has_ids = partition_count > 1 or recipe.encoding not in PRODUCT_ENCODINGS
    entry_bytes = code_size + (SLOT_ID_BYTES if has_ids else 0)
    padding_bytes = CODES_PER_BLOCK // 2 * code_size  # a partition's last block is half empty on average
    centroid_bytes = _FLOAT_BYTES * recipe.get_output_dimension(dim)
    live_mask_bytes = row_count
    ram = entry_count * entry_bytes + live_mask_bytes + partition_count * (padding_bytes + centroid_bytes)
    return Size(round(ram), row_count * (code_size + RECORD_TRAILER_BYTES))


def _estimate_code_nanoseconds(encoding: str, code_size: int, code_dimension: int) -> float:
    if encoding in _SCALAR_DIMENSIONS_PER_NANOSECOND:
        return code_dimension / _SCALAR_DIMENSIONS_PER_NANOSECOND[encoding]
    if encoding == "bit":
        return _SIGN_CODE_NANOSECONDS + code_size / _SIGN_BYTES_PER_NANOSECOND
    return _PRODUCT_CODE_NANOSECONDS + code_size / _PRODUCT_BYTES_PER_NANOSECOND
