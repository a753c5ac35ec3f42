"""A uniform view of the nodes of a query tree: `query_points` arguments, requests and prefetches."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self
from uuid import UUID

from pydantic import BaseModel
from qdrant_client import grpc, models
from qdrant_client.conversions import common_types as types
from qdrant_client.conversions.conversion import GrpcToRest

from slimvec_qdrant.proxy.write_requests import INFERENCE_TYPES

DEFAULT_QUERY_LIMIT = 10  # Qdrant's
POINT_ID_TYPES = (int, str, UUID)

type NodeChanges = dict[str, Any]  # new values, by the field names of `QueryNode`


class QueryNode(NamedTuple):
    """The fields of a request or prefetch that the rewriter reads, in any form that the client accepts."""

    query: object
    using: str | None
    prefetch: object
    filter: types.Filter | None
    params: types.SearchParams | None
    limit: int | None
    lookup_from: types.LookupLocation | None
    offset: int | None = None
    score_threshold: float | None = None
    shard_key: types.ShardKeySelector | None = None

    @classmethod
    def from_model(cls, request: models.QueryRequest | models.Prefetch) -> Self:
        """Return the node of a batched request or of a prefetch."""
        return cls._make(map(vars(request).get, cls._fields))

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the node of a `query_points` or `query_points_groups` call."""
        return cls._make(map(arguments.get, _ARGUMENT_NAMES))

    @property
    def mmr(self) -> models.Mmr | None:
        """The query's maximal marginal relevance options, if it has any."""
        return self.query.mmr if isinstance(self.query, models.NearestQuery) else None

    def list_prefetches(self) -> list[models.Prefetch]:
        """Return the node's children."""
        children = self.prefetch if isinstance(self.prefetch, list | tuple) else [self.prefetch]
        prefetches = (convert_to_model(models.Prefetch, child) for child in children)
        return [prefetch for prefetch in prefetches if prefetch is not None]


class QueryInputs(NamedTuple):
    """The vectors, point ids or inference objects from which Qdrant computes one query vector."""

    positive: list[object]
    negative: list[object]


_ARGUMENT_NAME_BY_FIELD = {
    "filter": "query_filter",
    "params": "search_params",
    "shard_key": "shard_key_selector",
}
_ARGUMENT_NAMES = [_ARGUMENT_NAME_BY_FIELD.get(field, field) for field in QueryNode._fields]
_CONVERTER_BY_GRPC_TYPE: dict[type, Callable[[Any], Any]] = {
    grpc.SearchParams: GrpcToRest.convert_search_params,
    grpc.Filter: GrpcToRest.convert_filter,
    grpc.LookupLocation: GrpcToRest.convert_lookup_location,
    grpc.PrefetchQuery: GrpcToRest.convert_prefetch_query,
}


def convert_to_arguments(changes: NodeChanges) -> dict[str, Any]:
    """Return `changes` as keyword arguments of `query_points`."""
    return {_ARGUMENT_NAME_BY_FIELD.get(field, field): value for field, value in changes.items()}


def convert_to_model[Model: BaseModel](model_class: type[Model], value: object) -> Model | None:
    """Return `value` as a `model_class`. The client also accepts dicts and gRPC messages."""
    if value is None or isinstance(value, model_class):
        return value
    convert_message = _CONVERTER_BY_GRPC_TYPE.get(type(value))
    model: Model = convert_message(value) if convert_message else model_class.model_validate(value)
    return model


def extract_query_inputs(query: object) -> QueryInputs | None:
    """Return the inputs of `query`, or None unless it is a nearest-neighbor search for one vector."""
    if isinstance(query, models.NearestQuery):
        return QueryInputs([query.nearest], [])
    if isinstance(query, (list, *POINT_ID_TYPES, *INFERENCE_TYPES)):
        return QueryInputs([query], [])
    if isinstance(query, models.RecommendQuery):
        recommend = query.recommend
        if recommend.positive and recommend.strategy in (None, models.RecommendStrategy.AVERAGE_VECTOR):
            return QueryInputs([*recommend.positive], [*(recommend.negative or ())])
    return None


def remove_added_prefetch_scores(node: QueryNode, results: Iterable[Any]) -> None:
    """Remove slimvec's prefetches from the `with_prefetch_scores` trees of `results`, in place.

    A result is a `ScoredPoint` or one of its prefetch results, whose class older clients lack.
    """
    prefetches = node.list_prefetches()
    for result in results:
        if result is None or not result.prefetch:
            continue
        for prefetch, child_result in zip(prefetches, result.prefetch, strict=False):
            remove_added_prefetch_scores(QueryNode.from_model(prefetch), [child_result])
        if not prefetches:
            result.prefetch = None
