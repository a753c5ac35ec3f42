"""The named vector that stores a version's codes: its configuration, and its deletion."""

import math

from qdrant_client import AsyncQdrantClient, models

from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.model.recipe import Recipe
from slimvec.model.version import Version
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, get_code_vector_name, get_dense_vectors
from slimvec_qdrant.collection.original_index import build_unshrunk_info
from slimvec_qdrant.collection.transform_store import delete_transform, resolve_side_collection

FLOAT_ENCODINGS = ("f32", "f16")  # stored as the vector's datatype, without quantization
FLOAT32_BYTES = 4
FLOAT16_BYTES = 2

_MIN_FULL_SCAN_THRESHOLD_KILOBYTES = 10  # Qdrant rejects a lower value
_TURBO_BIT_SIZE_BY_ENCODING = {"q4": "bits4", "q2": "bits2", "q1": "bits1"}


def build_code_vector_config(transform: Transform) -> models.DenseVectorNameConfig:
    """Return the argument of `create_vector_name`. It never uses Cosine, which would normalize the codes."""
    encoding = transform.recipe.encoding
    # The floats behind a quantizer are only read to rebuild it, so float16 suffices for bounded norms.
    is_float16 = encoding == "f16" or (encoding != "f32" and transform.metric == "cosine")
    return models.DenseVectorNameConfig(
        dense=models.DenseVectorConfig(
            size=transform.code_dimension,
            distance=models.Distance.EUCLID if transform.metric == "l2" else models.Distance.DOT,
            datatype=models.VectorStorageDatatype("float16" if is_float16 else "float32"),
        )
    )


def build_code_index_config(
    info: models.CollectionInfo, vector_name: str, transform: Transform
) -> models.VectorParamsDiff:
    """Return the codes' quantization, and the original HNSW settings of `vector_name` (tenants included)."""
    full_params = get_dense_vectors(build_unshrunk_info(info))[vector_name]
    hnsw_config = full_params.hnsw_config or models.HnswConfigDiff()
    # The threshold is in kilobytes, so it is scaled to cover the same number of points.
    threshold = hnsw_config.full_scan_threshold or info.config.hnsw_config.full_scan_threshold
    code_params = build_code_vector_config(transform).dense
    size_ratio = compute_vector_bytes(code_params) / compute_vector_bytes(full_params)
    scaled_threshold = max(_MIN_FULL_SCAN_THRESHOLD_KILOBYTES, round(threshold * size_ratio))
    quantization = build_quantization_config(transform.recipe, transform.code_dimension)
    return models.VectorParamsDiff(
        hnsw_config=hnsw_config.model_copy(update={"full_scan_threshold": scaled_threshold}),
        quantization_config=quantization,
        memory=models.Memory.COLD if quantization else models.Memory.CACHED,
    )


def build_quantization_config(recipe: Recipe, code_dimension: int) -> models.QuantizationConfig | None:
    """Return Qdrant's quantization for the encoding of `recipe`, or None for a float encoding."""
    pinned = models.Memory.PINNED
    if recipe.encoding in _TURBO_BIT_SIZE_BY_ENCODING:
        bits = models.TurboQuantBitSize(_TURBO_BIT_SIZE_BY_ENCODING[recipe.encoding])
        return models.TurboQuantization(turbo=models.TurboQuantQuantizationConfig(bits=bits, memory=pinned))
    if recipe.encoding == "int8":
        scalar = models.ScalarQuantizationConfig(type=models.ScalarType.INT8, memory=pinned)
        return models.ScalarQuantization(scalar=scalar)
    if recipe.encoding == "bit":
        query_encoding = models.BinaryQuantizationQueryEncoding.SCALAR8BITS
        binary = models.BinaryQuantizationConfig(query_encoding=query_encoding, memory=pinned)
        return models.BinaryQuantization(binary=binary)
    if recipe.encoding == "pq":
        ratio = _select_compression_ratio(recipe, code_dimension)
        product = models.ProductQuantizationConfig(compression=ratio, memory=pinned)
        return models.ProductQuantization(product=product)
    return None


def compute_vector_bytes(params: models.VectorParams | models.DenseVectorConfig) -> int:
    """Return the bytes per vector before quantization."""
    return params.size * (FLOAT16_BYTES if params.datatype == "float16" else FLOAT32_BYTES)


def compute_product_code_bytes(dimension: int, ratio: models.CompressionRatio) -> int:
    """Return the bytes per vector under product quantization."""
    return math.ceil(FLOAT32_BYTES * dimension / int(ratio.value.removeprefix("x")))


async def delete_version(client: AsyncQdrantClient, collection: str, version: Version) -> None:
    """Delete the code vector, transform and metadata entries of `version`, as far as they exist."""
    code_vector_name = get_code_vector_name(version)
    if code_vector_name in get_dense_vectors(await client.get_collection(collection)):
        await client.delete_vector_name(collection, vector_name=code_vector_name, wait=True)
    # Not the side collection in the metadata: a restored snapshot still names that of its source.
    side_collection = await resolve_side_collection(client, collection)
    await delete_transform(client, side_collection, version)
    deletions = build_entry(EntryKind.SIDE_COLLECTION, version.name, None)
    deletions |= build_entry(EntryKind.CATCH_UP, version.name, None)
    await client.update_collection(collection, metadata=deletions)


def _select_compression_ratio(recipe: Recipe, code_dimension: int) -> models.CompressionRatio:
    ratio_by_bytes = {
        compute_product_code_bytes(code_dimension, ratio): ratio for ratio in models.CompressionRatio
    }
    if recipe.size not in ratio_by_bytes:
        supported = ", ".join(f"pq{code_bytes}" for code_bytes in ratio_by_bytes)
        raise InputError(
            f"recipe '{recipe}' requires {recipe.size} bytes per vector; Qdrant's product quantizer encodes "
            f"1, 2, 4, 8 or 16 dimensions per byte, which for dimension {code_dimension} gives {supported}"
        )
    return ratio_by_bytes[recipe.size]
