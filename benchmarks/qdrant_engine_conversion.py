"""Converts qdrant-client's models to the types of qdrant-edge-py, and its results back."""

from typing import Any

import qdrant_edge as edge
from qdrant_client import models

from slimvec_qdrant.collection.metadata import get_dense_vectors, is_code_vector_name
from slimvec_qdrant.proxy.query_nodes import DEFAULT_QUERY_LIMIT

_MAX_SEGMENT_KILOBYTES = 100_000_000  # so that a shard has one segment
_NO_GRAPH = models.HnswConfigDiff(m=0, payload_m=0)
_RECORD_TEMPLATE = models.Record(id=0)


def apply_diff[Config](target: Config, diff: Any) -> Config:
    """Set the fields of `target` that `diff` specifies, and return `target`."""
    for name, value in dict(diff or {}).items():
        if value is not None:
            setattr(target, name, None if value == models.Disabled.DISABLED else value)
    return target


def convert_id(point_id: object) -> int | str:
    return point_id if isinstance(point_id, int) else str(point_id)


def convert_point(point: Any, template: Any = _RECORD_TEMPLATE, **fields: Any) -> Any:
    return template.model_copy(
        update={"id": convert_id(point.id), "vector": point.vector, "payload": point.payload, **fields}
    )


def convert_query_node(node: Any) -> dict[str, Any]:
    params, inner = node.params, node.prefetch or []
    quantization = params and params.quantization
    return {
        "limit": node.limit or DEFAULT_QUERY_LIMIT,
        "query": edge.Query.Nearest(getattr(node.query, "nearest", node.query), node.using),
        "prefetches": [
            edge.Prefetch(**convert_query_node(child))
            for child in (inner if isinstance(inner, list) else [inner])
        ],
        "filter": convert_filter(node.filter),
        "score_threshold": node.score_threshold,
        "params": params
        and edge.SearchParams(
            hnsw_ef=params.hnsw_ef,
            exact=bool(params.exact),
            acorn=params.acorn and edge.AcornSearchParams(params.acorn.enable, params.acorn.max_selectivity),
            quantization=quantization
            and edge.QuantizationSearchParams(
                bool(quantization.ignore), quantization.rescore, quantization.oversampling
            ),
        ),
    }


def convert_filter(model: models.Condition | None) -> Any:
    match model:
        case None:
            return None
        case models.Filter():
            clauses = {"must": model.must, "should": model.should, "must_not": model.must_not}
            return edge.Filter(
                **{name: list(map(convert_filter, parts)) for name, parts in clauses.items() if parts}
            )
        case models.HasIdCondition():
            return edge.HasIdCondition(set(model.has_id))
        case models.HasVectorCondition():
            return edge.HasVectorCondition(model.has_vector)
        case models.IsEmptyCondition():
            return edge.IsEmptyCondition(model.is_empty.key)
        case models.FieldCondition(match=models.MatchValue(value=value)):
            typed: Any = _wrap_boolean(value) if isinstance(value, bool) else value
            return edge.FieldCondition(model.key, match=edge.MatchValue(typed))
        case models.FieldCondition(match=models.MatchAny(any=values)):
            return edge.FieldCondition(model.key, match=edge.MatchAny(values))
    range_class = edge.RangeFloat if isinstance(model.range, models.Range) else edge.RangeDateTime
    return edge.FieldCondition(model.key, range=range_class(**model.range.model_dump(mode="json")))


def _wrap_boolean(value: bool) -> object:
    """Return a boolean for the binding, which reads True as 1 and detects np.bool_ by its name."""
    return type("bool_", (), {"__module__": "numpy", "__bool__": lambda self: value})()


def _convert_memory(model: models.Memory | None) -> Any:
    return model and getattr(edge.Memory, model.value.title())


def convert_datatype(params: models.VectorParams) -> Any:
    return params.datatype and getattr(edge.VectorStorageDatatype, params.datatype.value.title())


def _convert_quantization(model: models.QuantizationConfig | None) -> Any:
    pinned = edge.Memory.Pinned
    match model:
        case models.ScalarQuantization():
            return edge.ScalarQuantizationConfig(edge.ScalarType.Int8, model.scalar.quantile, memory=pinned)
        case models.ProductQuantization():
            ratio = getattr(edge.CompressionRatio, model.product.compression.value.upper())
            return edge.ProductQuantizationConfig(ratio, memory=pinned)
        case models.BinaryQuantization():
            query = model.binary.query_encoding and edge.BinaryQuantizationQueryEncoding.Scalar8Bits
            return edge.BinaryQuantizationConfig(query_encoding=query, memory=pinned)
        case models.TurboQuantization():
            bits = getattr(edge.TurboQuantBitSize, model.turbo.bits.value.title())
            return edge.TurboQuantQuantizationConfig(bits=bits, memory=pinned)
    return None


def build_shard_config(info: models.CollectionInfo, *, is_original_retired: bool) -> edge.EdgeConfig:
    def build_hnsw_config(overrides: models.HnswConfigDiff | None) -> edge.HnswIndexConfig:
        config = apply_diff(info.config.hnsw_config.model_copy(), overrides)
        return edge.HnswIndexConfig(
            config.m, config.ef_construct, config.full_scan_threshold, payload_m=config.payload_m
        )

    vectors = {
        name: edge.EdgeVectorParams(
            params.size,
            getattr(edge.Distance, params.distance.value),
            datatype=convert_datatype(params),
            quantization_config=_convert_quantization(
                params.quantization_config or info.config.quantization_config
            ),
            hnsw_config=build_hnsw_config(
                _NO_GRAPH if is_original_retired and not is_code_vector_name(name) else params.hnsw_config
            ),
            memory=_convert_memory(params.memory),
        )
        for name, params in get_dense_vectors(info).items()
    }
    threshold = info.config.optimizer_config.indexing_threshold
    optimizers = edge.EdgeOptimizersConfig(
        default_segment_number=1, indexing_threshold=threshold, max_segment_size=_MAX_SEGMENT_KILOBYTES
    )
    return edge.EdgeConfig(vectors, optimizers=optimizers, max_search_threads=1)
