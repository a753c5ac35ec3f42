"""Adds codes to the arguments of write requests. The caller's objects are never modified."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qdrant_client import grpc, models
from qdrant_client.conversions.conversion import GrpcToRest

from slimvec.errors import InputError, StateError
from slimvec_qdrant.collection.layout import CollectionLayout, ShrunkVector
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX, get_code_vector_name
from slimvec_qdrant.points.codes import NamedVectors, encode_vectors, get_named_vectors

INFERENCE_TYPES = (models.Document, models.Image, models.InferenceObject)

type _PointInput = models.PointStruct | grpc.PointStruct | dict[str, Any]
type _UpsertInput = models.PointsList | models.PointsBatch | models.Batch | Iterable[_PointInput]


def create_inference_error(vector_name: str) -> InputError:
    """Return the error for a cloud inference object in place of the shrunk vector `vector_name`."""
    return InputError(
        f"the shrunk vector {vector_name!r} received an object for cloud inference, so the client has no "
        "vector to project; embed on the client (cloud_inference=False), or run unshrink"
    )


def add_codes_to_vectors(layout: CollectionLayout, vectors: Iterable[object]) -> list[NamedVectors]:
    """Return each point's `vector` field as a dict, with the code of every written version."""
    points = [get_named_vectors(vector) for vector in vectors]
    for vector_name, shrunk_vector in layout.shrunk_vectors.items():
        points_with_vector = [point for point in points if point.get(vector_name) is not None]
        if any(isinstance(point[vector_name], INFERENCE_TYPES) for point in points_with_vector):
            raise create_inference_error(vector_name)
        try:
            matrix = np.array([point[vector_name] for point in points_with_vector], np.float32)
        except ValueError, TypeError:
            continue  # Qdrant rejects these with its own error, as it does a wrong dimension
        for code_vector_name, transform in shrunk_vector.transforms.items():
            if matrix.shape[1:] == (transform.dim,):
                codes = encode_vectors(transform, matrix).tolist()
                for point, code in zip(points_with_vector, codes, strict=True):
                    point[code_vector_name] = code
    return points


def add_codes_to_upsert(layout: CollectionLayout, points: _UpsertInput) -> _UpsertInput:
    """Return the `points` of `upsert` with codes, in the same container type."""
    if isinstance(points, models.PointsList):
        return points.model_copy(update={"points": add_codes_to_upsert(layout, points.points)})
    if isinstance(points, models.PointsBatch):
        return points.model_copy(update={"batch": _add_codes_to_batch(layout, points.batch)})
    if isinstance(points, models.Batch):
        return _add_codes_to_batch(layout, points)
    return _add_codes_to_points(layout, [_convert_point(point) for point in points])


def add_codes_to_vector_updates(
    layout: CollectionLayout, points: Iterable[models.PointVectors | dict[str, Any]]
) -> list[models.PointVectors]:
    """Return the `points` of `update_vectors` with codes. Raise `StateError` if a code would become stale."""
    updates = [models.PointVectors(**point) if isinstance(point, dict) else point for point in points]
    for vector_name, shrunk_vector in layout.shrunk_vectors.items():
        unreadable_names = set(_list_code_vectors(layout, shrunk_vector)) - shrunk_vector.transforms.keys()
        if unreadable_names and any(vector_name in get_named_vectors(update.vector) for update in updates):
            raise StateError(
                f"cannot update the shrunk vector {vector_name!r}, since its transform cannot be read; "
                f"restore or grant access to the *{SIDE_COLLECTION_SUFFIX} collection, or run unshrink"
            )
    return _add_codes_to_points(layout, updates)


def add_code_vector_names(layout: CollectionLayout, vector_names: Iterable[str]) -> list[str]:
    """Return the `vectors` of `delete_vectors`, followed by the names of their code vectors."""
    names = list(vector_names)
    shrunk_vectors = [layout.shrunk_vectors[name] for name in names if name in layout.shrunk_vectors]
    return names + [name for vector in shrunk_vectors for name in _list_code_vectors(layout, vector)]


def add_codes_to_operations(
    layout: CollectionLayout, operations: Iterable[models.UpdateOperation]
) -> list[models.UpdateOperation]:
    """Return the `update_operations` of `batch_update_points` with codes."""
    return [_add_codes_to_operation(layout, operation) for operation in operations]


def _add_codes_to_operation(
    layout: CollectionLayout, operation: models.UpdateOperation
) -> models.UpdateOperation:
    if isinstance(operation, models.UpsertOperation):
        return operation.model_copy(update={"upsert": add_codes_to_upsert(layout, operation.upsert)})
    if isinstance(operation, models.UpdateVectorsOperation):
        points = add_codes_to_vector_updates(layout, operation.update_vectors.points)
        update = operation.update_vectors.model_copy(update={"points": points})
        return operation.model_copy(update={"update_vectors": update})
    if isinstance(operation, models.DeleteVectorsOperation):
        vector_names = add_code_vector_names(layout, operation.delete_vectors.vector)
        deletion = operation.delete_vectors.model_copy(update={"vector": vector_names})
        return operation.model_copy(update={"delete_vectors": deletion})
    return operation


def _add_codes_to_batch(layout: CollectionLayout, batch: models.Batch) -> models.Batch:
    columns = get_named_vectors(batch.vectors)
    for vector_name in layout.shrunk_vectors.keys() & columns.keys():
        points = add_codes_to_vectors(layout, ({vector_name: vector} for vector in columns[vector_name]))
        if points and all(point.keys() == points[0].keys() for point in points):
            columns |= {name: [point[name] for point in points] for name in points[0]}
    return batch.model_copy(update={"vectors": columns})


def _add_codes_to_points[Point: (models.PointStruct, models.PointVectors)](
    layout: CollectionLayout, points: list[Point]
) -> list[Point]:
    vectors = add_codes_to_vectors(layout, (point.vector for point in points))
    return [
        point.model_copy(update={"vector": vector}) for point, vector in zip(points, vectors, strict=True)
    ]


def _list_code_vectors(layout: CollectionLayout, shrunk_vector: ShrunkVector) -> list[str]:
    """Return the names of the existing code vectors of `shrunk_vector`."""
    names = map(get_code_vector_name, shrunk_vector.state.written)
    return [name for name in names if name in layout.code_vector_names]


def _convert_point(point: _PointInput) -> models.PointStruct:
    if isinstance(point, grpc.PointStruct):
        return GrpcToRest.convert_point_struct(point)
    return models.PointStruct(**point) if isinstance(point, dict) else point
