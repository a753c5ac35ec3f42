"""Resolves the inputs of a query to the vector that the first pass projects."""

import struct
from collections.abc import Mapping
from typing import Any
from uuid import UUID

import numpy as np
from qdrant_client import AsyncQdrantClient, models

from slimvec.compression.transform import Transform
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import is_scorable
from slimvec_qdrant.points.codes import get_named_vectors
from slimvec_qdrant.proxy.query_nodes import POINT_ID_TYPES, QueryInputs, QueryNode, convert_to_model
from slimvec_qdrant.proxy.write_requests import INFERENCE_TYPES, create_inference_error


async def resolve_point_ids(
    client: AsyncQdrantClient,
    collection: str,
    node: QueryNode,
    inputs: QueryInputs,
    read_options: Mapping[str, Any],
) -> QueryInputs:
    """Return `inputs` with each point id replaced by its stored vector, or by None if there is none."""
    non_vectors = [value for value in inputs.positive + inputs.negative if type(value) is not list]
    if not non_vectors:
        return inputs
    if any(isinstance(value, INFERENCE_TYPES) for value in non_vectors):
        raise create_inference_error(node.using or "")
    point_ids = [value for value in non_vectors if isinstance(value, POINT_ID_TYPES)]
    if not point_ids:
        return inputs
    vector_by_id = await _fetch_vectors(client, collection, node, point_ids, read_options)

    def resolve_input(value: object) -> object:
        return vector_by_id.get(_normalize_point_id(value)) if isinstance(value, POINT_ID_TYPES) else value

    return QueryInputs([*map(resolve_input, inputs.positive)], [*map(resolve_input, inputs.negative)])


def compute_query_vector(transform: Transform, inputs: QueryInputs) -> Float32Array | None:
    """Return the query vector (D,) as Qdrant computes it, or None for inputs that Qdrant should validate."""
    positive, negative = inputs
    # struct reads a list of floats several times faster than numpy, and checks its length.
    pack = struct.Struct(f"{transform.dim}f").pack
    try:
        data = b"".join([pack(*(value if isinstance(value, list) else ())) for value in positive + negative])
    except struct.error, TypeError, OverflowError:
        return None
    vectors = np.frombuffer(data, np.float32).reshape(-1, transform.dim)
    query: Float32Array = vectors[0] if len(positive) == 1 else vectors[: len(positive)].mean(axis=0)
    if negative:
        query = 2 * query - vectors[len(positive) :].mean(axis=0)
    squared_norm = float(np.vdot(query, query))
    if not is_scorable(squared_norm, transform.metric):
        return None
    return query * squared_norm**-0.5 if transform.metric == "cosine" else query


async def _fetch_vectors(
    client: AsyncQdrantClient,
    collection: str,
    node: QueryNode,
    point_ids: list[models.ExtendedPointId],
    read_options: Mapping[str, Any],
) -> dict[models.ExtendedPointId, object]:
    lookup = convert_to_model(models.LookupLocation, node.lookup_from)
    vector_name = lookup.vector if lookup and lookup.vector is not None else node.using or ""
    try:
        records = await client.retrieve(
            lookup.collection if lookup else collection,
            ids=point_ids,
            with_payload=False,
            with_vectors=[vector_name],
            shard_key_selector=lookup.shard_key if lookup else None,  # as in Qdrant, not the query's key
            **read_options,
        )
    except Exception:
        return {}  # the query is then sent unchanged, and fails with Qdrant's own error
    return {
        _normalize_point_id(record.id): get_named_vectors(record.vector).get(vector_name)
        for record in records
    }


def _normalize_point_id(point_id: models.ExtendedPointId) -> models.ExtendedPointId:
    try:
        return point_id if isinstance(point_id, int) else UUID(str(point_id))
    except ValueError:
        return point_id
