"""Bytes of vectors, codes and HNSW graphs, computed from settings. Qdrant reports no size per vector."""

import math

from qdrant_client import models

from slimvec.model.recipe import Recipe
from slimvec.model.reports import Size
from slimvec_qdrant.collection.code_vectors import (
    FLOAT16_BYTES,
    FLOAT32_BYTES,
    FLOAT_ENCODINGS,
    compute_product_code_bytes,
    compute_vector_bytes,
)
from slimvec_qdrant.collection.metadata import get_dense_vectors

_DEFAULT_HNSW_M = 16
_MIN_BITS_PER_LINK = 10  # Qdrant packs a link into about as many bits as a point's index needs
_LINKS_PER_M = 1.5  # the base layer holds between m and 2m links per point
_BITS_PER_BYTE = 8

_OVERHEAD_BYTES_BY_ENCODING = {"int8": 4, "q4": 8, "q2": 8, "q1": 8}  # stored with each quantized vector
_TURBO_BITS_PER_DIMENSION = {"bits1": 1, "bits1_5": 1.5, "bits2": 2, "bits4": 4, "bits8": 8}
_BINARY_BITS_PER_DIMENSION = {"two_bits": 2, "one_and_half_bits": 1.5}


def compute_code_bytes(recipe: Recipe, dimension: int) -> int:
    """Return the bytes per code, including the quantizer's overhead."""
    return recipe.code_bytes(dimension) + _OVERHEAD_BYTES_BY_ENCODING.get(recipe.encoding, 0)


def estimate_graph_bytes(point_count: int, m: int = _DEFAULT_HNSW_M) -> int:
    """Return the bytes of HNSW links per point."""
    bits_per_link = max(_MIN_BITS_PER_LINK, math.log2(point_count + 1))
    return math.ceil(m * bits_per_link * _LINKS_PER_M / _BITS_PER_BYTE)


def estimate_default_size(recipe: Recipe | None, dimension: int, point_count: int) -> Size:
    """Return the size of a version, or for None of the full vectors, under Qdrant's default settings."""
    vector_bytes = FLOAT32_BYTES * dimension if recipe is None else compute_code_bytes(recipe, dimension)
    ram_bytes = estimate_graph_bytes(point_count) + vector_bytes
    float_copy_bytes = 0
    if recipe is not None and recipe.encoding not in FLOAT_ENCODINGS:
        code_dimension = recipe.size if recipe.encoding == "bit" else recipe.get_output_dimension(dimension)
        float_copy_bytes = FLOAT16_BYTES * code_dimension
    return Size(point_count * ram_bytes, point_count * (ram_bytes + float_copy_bytes))


def estimate_vector_size(
    info: models.CollectionInfo, vector_name: str, recipe: Recipe | None, dimension: int
) -> Size:
    """Return the size of a named vector under its current settings. `recipe` is None for a user's vector."""
    params = get_dense_vectors(info).get(vector_name)
    if params is None:
        return Size(0, 0)
    point_count = info.points_count or 0
    graph_bytes = estimate_graph_bytes(point_count, _get_effective_m(info, params))
    float_bytes = compute_vector_bytes(params)
    is_cold = params.memory == models.Memory.COLD if params.memory else bool(params.on_disk)
    if recipe is None:
        quantization = params.quantization_config or info.config.quantization_config
        quantized_bytes = _compute_quantized_bytes(quantization, dimension)
    elif recipe.encoding in FLOAT_ENCODINGS:
        quantized_bytes = 0
    else:
        quantized_bytes = compute_code_bytes(recipe, dimension)
        is_cold = True
    # Without quantization, a graph traversal reads the floats regardless of their memory setting.
    are_floats_resident = not is_cold or (graph_bytes and not quantized_bytes)
    index_bytes = graph_bytes + quantized_bytes
    ram_bytes = index_bytes + (float_bytes if are_floats_resident else 0)
    return Size(point_count * ram_bytes, point_count * (index_bytes + float_bytes))


def _get_effective_m(info: models.CollectionInfo, params: models.VectorParams) -> int:
    """Return the vector's HNSW `m`, or its `payload_m` if it has only per-tenant graphs."""
    override = params.hnsw_config or models.HnswConfigDiff()
    default = info.config.hnsw_config
    m = default.m if override.m is None else override.m
    payload_m = default.payload_m if override.payload_m is None else override.payload_m
    return m or payload_m or 0


def _compute_quantized_bytes(config: models.QuantizationConfig | None, dimension: int) -> int:
    if isinstance(config, models.ScalarQuantization):
        return dimension + _OVERHEAD_BYTES_BY_ENCODING["int8"]
    if isinstance(config, models.ProductQuantization):
        return compute_product_code_bytes(dimension, config.product.compression)
    if isinstance(config, models.BinaryQuantization):
        bits = _BINARY_BITS_PER_DIMENSION.get(config.binary.encoding or "", 1)
        return math.ceil(dimension * bits / _BITS_PER_BYTE)
    if isinstance(config, models.TurboQuantization):
        bits = _TURBO_BITS_PER_DIMENSION[config.turbo.bits or "bits4"]
        return math.ceil(dimension * bits / _BITS_PER_BYTE) + _OVERHEAD_BYTES_BY_ENCODING["q4"]
    return 0
