"""Bulk uploads, which compute their codes one batch at a time.

Uploads block in both of Qdrant's clients, so `layout_cache` must never suspend.
"""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from qdrant_client import models

from slimvec.adapter.sync import run_sync
from slimvec_qdrant.collection.layout import CollectionLayout, LayoutCache
from slimvec_qdrant.driver.transport import Transport
from slimvec_qdrant.proxy.write_requests import add_codes_to_vectors

_DEFAULT_BATCH_SIZE = 64  # Qdrant's
_POINT_TEMPLATE = models.PointStruct(id=0, vector={})  # copying a model is faster than constructing one


class _UnvalidatedPoint(NamedTuple):
    id: object
    vector: object
    payload: object


type _Point = models.PointStruct | models.Record | _UnvalidatedPoint


def upload_points(
    transport: Transport,
    layout_cache: LayoutCache,
    collection_name: str,
    points: Iterable[_Point],
    **options: Any,
) -> None:
    """Run the client's `upload_points` with codes, and resume it if a version is dropped meanwhile."""
    upload = transport.inner_client.upload_points
    layout = run_sync(layout_cache.get_layout(collection_name))
    if not layout.code_vector_names:
        upload(collection_name, points=points, **options)  # type: ignore[arg-type]
        return
    remaining_points = iter(points)
    batch_size = options.get("batch_size", _DEFAULT_BATCH_SIZE)
    unsent_batch: list[_Point] = []

    def generate_points_with_codes() -> Iterator[models.PointStruct]:
        nonlocal unsent_batch, layout
        while unsent_batch := unsent_batch or list(itertools.islice(remaining_points, batch_size)):
            layout = run_sync(layout_cache.get_layout(collection_name))
            yield from _add_codes_to_batch(layout, unsent_batch)
            if len(unsent_batch) < batch_size:
                return  # a partial batch is sent only after this generator ends, and may need a retry
            unsent_batch = []

    while True:
        try:
            upload(collection_name, points=generate_points_with_codes(), **options)
            return
        except Exception:
            # With parallel workers, the batch that failed need not be `unsent_batch`.
            can_resume = unsent_batch and options.get("parallel", 1) == 1 and not transport.is_local
            if not can_resume or not run_sync(layout_cache.has_deleted_codes(collection_name, layout)):
                raise


def upload_collection(
    transport: Transport,
    layout_cache: LayoutCache,
    collection_name: str,
    vectors: Any,
    payload: Iterable[Any] | None = None,
    ids: Iterable[Any] | None = None,
    **options: Any,
) -> None:
    """Run the client's `upload_collection` with codes. `vectors` is an iterable, or a dict of arrays."""
    has_unequal_lengths = isinstance(vectors, dict) and len(set(map(len, vectors.values()))) != 1
    if has_unequal_lengths or not run_sync(layout_cache.get_layout(collection_name)).code_vector_names:
        upload = transport.inner_client.upload_collection
        upload(collection_name, vectors=vectors, payload=payload, ids=ids, **options)
        return
    if isinstance(vectors, dict):
        vector_names = list(vectors)
        vectors = (dict(zip(vector_names, row, strict=True)) for row in zip(*vectors.values(), strict=True))
    point_ids = (str(uuid.uuid4()) for _ in itertools.count()) if ids is None else ids
    payloads = itertools.repeat(None) if payload is None else payload
    points = map(_UnvalidatedPoint, point_ids, vectors, payloads, strict=False)
    upload_points(transport, layout_cache, collection_name, points, **options)


def _add_codes_to_batch(layout: CollectionLayout, batch: list[_Point]) -> Iterator[models.PointStruct]:
    named_vectors = add_codes_to_vectors(layout, (point.vector for point in batch))
    for point, vectors in zip(batch, named_vectors, strict=True):
        vector = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vectors.items()
        }
        yield _POINT_TEMPLATE.model_copy(update={"id": point.id, "vector": vector, "payload": point.payload})
