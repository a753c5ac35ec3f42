"""The read and write methods of the Qdrant adapter. They share the drop-in clients' interceptor."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus

import numpy as np
import orjson
from qdrant_client import models

from slimvec.adapter.protocols import Adapter, Backend
from slimvec.errors import BackendError, InputError
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import Hit, Id, Payload, Rows, serialize_payload
from slimvec.model.search import SearchRequest
from slimvec_qdrant.collection.layout import CollectionLayout
from slimvec_qdrant.collection.selection import SelectedVector
from slimvec_qdrant.driver.errors import get_status_code
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.points.codes import build_has_vector_filter, get_named_vectors
from slimvec_qdrant.points.ids import (
    ROW_ID_FIELD,
    build_stored_payload,
    convert_to_point_id,
    extract_id_and_payload,
    hash_row_id,
    is_noncanonical_uuid,
)
from slimvec_qdrant.points.scrolling import compute_page_size, scroll_pages, sort_shard_keys
from slimvec_qdrant.proxy.interceptor import RequestInterceptor
from slimvec_qdrant.search import search_batch

_MAX_QUERIES_PER_REQUEST = 64
_MAX_IDS_PER_REQUEST = 10_000
_MAX_UPDATE_ATTEMPTS = 5


class QdrantRowAdapter(Adapter):
    """Presents the points that have one dense vector as rows."""

    def __init__(
        self, backend: Backend, transport: ManagedTransport, collection: str, vector: SelectedVector
    ) -> None:
        self.backend = backend
        self.transport = transport
        self.collection = collection
        self.vector_name = vector.name
        self.dim = vector.dimension
        self.metric = vector.metric
        self.blocking = transport.is_blocking
        self.interceptor = RequestInterceptor(transport)
        self._client = transport.async_client

    async def count(self) -> int:
        limits = (await self._get_layout()).limits
        has_vector = build_has_vector_filter(self.vector_name)
        if limits.allows_exact_search:
            return (await self._client.count(self.collection, count_filter=has_vector, exact=True)).count
        row_count = 0
        offset = None
        while True:  # strict mode forbids an exact count, but not a scroll
            records, offset = await self._client.scroll(
                self.collection,
                scroll_filter=has_vector,
                limit=min(_MAX_IDS_PER_REQUEST, limits.max_query_limit),
                offset=offset,
                with_payload=False,
            )
            row_count += len(records)
            if offset is None:
                return row_count

    async def upsert(self, rows: Rows) -> None:
        # A cached layout could lack a new vector name, whose vectors a whole-point upsert would delete.
        layout = await self._get_layout(refresh=True)
        if layout.has_custom_sharding:
            raise InputError(
                f"collection {self.collection!r} has custom shard keys, which upsert cannot specify; write "
                "with slimvec_qdrant.QdrantClient and its shard_key_selector"
            )
        payloads = list(map(_prepare_payload, rows.ids, rows.payloads, strict=True))
        batch_size = compute_page_size(2 * self.dim, layout.limits)  # the full vector and its codes
        for start in range(0, len(rows), batch_size):
            batch = slice(start, start + batch_size)
            point_ids = await self._resolve_point_ids(rows.ids[batch])
            vectors = rows.vectors[batch].tolist()
            # Two spellings of a UUID address one point, and the last one wins.
            point_by_id = {
                point_id: models.PointStruct.model_construct(
                    id=point_id, vector={self.vector_name: vector}, payload=payload
                )
                for point_id, vector, payload in zip(point_ids, vectors, payloads[batch], strict=True)
            }
            points = list(point_by_id.values())
            if layout.user_vector_names - {self.vector_name}:
                await self._upsert_keeping_other_vectors(points)
            else:
                await self.interceptor.upsert(self.collection, points=points, wait=True)

    async def get(self, ids: list[Id]) -> Rows:
        batch_size = compute_page_size(self.dim, (await self._get_layout()).limits)
        found_ids: list[Id] = []
        records: list[models.Record] = []
        for start in range(0, len(ids), batch_size):
            row_ids = ids[start : start + batch_size]
            point_ids = await self._resolve_point_ids(row_ids)
            record_by_id = await self._retrieve_with_vector(point_ids, with_payload=True)
            for row_id, point_id in zip(row_ids, point_ids, strict=True):
                if point_id in record_by_id:
                    found_ids.append(row_id)
                    records.append(record_by_id[point_id])
        rows = self._convert_to_rows(records)
        return Rows(found_ids, rows.vectors, rows.payloads)

    async def delete(self, ids: list[Id]) -> None:
        layout = await self._get_layout()
        shard_keys: list[models.ShardKey | None] = [None]
        if layout.has_custom_sharding:
            shard_keys = sort_shard_keys(await self._client.list_shard_keys(self.collection))
        batch_size = min(_MAX_IDS_PER_REQUEST, layout.limits.max_query_limit)
        for start in range(0, len(ids), batch_size):
            point_ids = await self._resolve_point_ids(ids[start : start + batch_size])
            selector = await self._select_points_with_vector(point_ids, layout)
            for shard_key in shard_keys:
                await self._client.delete(
                    self.collection, points_selector=selector, wait=True, shard_key_selector=shard_key
                )

    async def search(self, queries: Float32Array, search: SearchRequest) -> list[list[Hit]]:
        results: list[list[Hit]] = []

        async def search_next_batch(layout: CollectionLayout) -> list[list[Hit]]:
            batch_size = min(_MAX_QUERIES_PER_REQUEST, layout.limits.max_search_batch_size)
            batch = queries[len(results) : len(results) + batch_size]
            rewriter = self.interceptor.create_query_rewriter(self.collection, layout, {}, overrides=search)
            return await search_batch(rewriter, self.vector_name, batch, search)

        while len(results) < len(queries):
            results += await self.interceptor.layout_cache.run_with_layout(self.collection, search_next_batch)
        return results

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        for page in scroll_pages(
            self.transport.sync_client,
            self.collection,
            floats_per_point=self.dim,
            with_payload=payloads or [ROW_ID_FIELD],
            with_vectors=[self.vector_name],
        ):
            if rows := self._convert_to_rows(page.records):
                yield rows

    async def close(self) -> None:
        await self.transport.release_client()

    async def _get_layout(self, *, refresh: bool = False) -> CollectionLayout:
        return await self.interceptor.layout_cache.get_layout(self.collection, refresh=refresh)

    async def _resolve_point_ids(self, row_ids: list[Id]) -> list[models.ExtendedPointId]:
        """Return each row's point id. For a UUID spelling, a point stored under its hash takes precedence."""
        hash_by_row_id = {row_id: hash_row_id(row_id) for row_id in row_ids if is_noncanonical_uuid(row_id)}
        existing_ids = (
            await self._find_existing_ids(list(hash_by_row_id.values())) if hash_by_row_id else set()
        )
        return [
            hash_by_row_id[row_id]
            if hash_by_row_id.get(row_id) in existing_ids
            else convert_to_point_id(row_id)
            for row_id in row_ids
        ]

    async def _find_existing_ids(
        self, point_ids: Sequence[models.ExtendedPointId]
    ) -> set[models.ExtendedPointId]:
        records = await self._client.retrieve(self.collection, ids=point_ids, with_payload=False)
        return {record.id for record in records}

    async def _retrieve_with_vector(
        self, point_ids: list[models.ExtendedPointId], *, with_payload: bool
    ) -> dict[models.ExtendedPointId, models.Record]:
        """Return the points among `point_ids` that have this adapter's vector, by id."""
        records = await self._client.retrieve(
            self.collection,
            ids=list(set(point_ids)),
            with_payload=with_payload,
            with_vectors=[self.vector_name],
        )
        return {
            record.id: record for record in records if self.vector_name in get_named_vectors(record.vector)
        }

    async def _select_points_with_vector(
        self, point_ids: list[models.ExtendedPointId], layout: CollectionLayout
    ) -> models.PointsSelector:
        """Return a selector for the points among `point_ids` that have this adapter's vector."""
        if not layout.limits.allows_any_filter:
            record_by_id = await self._retrieve_with_vector(point_ids, with_payload=False)
            return models.PointIdsList(points=list(record_by_id))
        has_id = models.HasIdCondition(has_id=point_ids)
        has_vector = models.HasVectorCondition(has_vector=self.vector_name)
        return models.FilterSelector(filter=models.Filter(must=[has_id, has_vector]))

    async def _upsert_keeping_other_vectors(self, points: list[models.PointStruct]) -> None:
        for attempt in range(1, _MAX_UPDATE_ATTEMPTS + 1):
            existing_ids = await self._find_existing_ids([point.id for point in points])
            operations = _build_partial_upsert(points, existing_ids)
            try:
                await self.interceptor.batch_update_points(
                    self.collection, update_operations=operations, wait=True
                )
                return
            except BackendError as error:
                # NOT_FOUND means that a point was deleted concurrently. The next attempt inserts it.
                if get_status_code(error) != HTTPStatus.NOT_FOUND or attempt == _MAX_UPDATE_ATTEMPTS:
                    raise

    def _convert_to_rows(self, records: Sequence[models.Record]) -> Rows:
        """Return the records that have this adapter's vector as rows."""
        row_ids, vectors, payloads = [], [], []
        for record in records:
            if (vector := get_named_vectors(record.vector).get(self.vector_name)) is not None:
                row_id, payload = extract_id_and_payload(record)
                row_ids.append(row_id)
                vectors.append(vector)
                payloads.append(payload)
        return Rows(row_ids, np.array(vectors, np.float32).reshape(len(vectors), self.dim), payloads)


def _build_partial_upsert(
    points: list[models.PointStruct], existing_ids: set[models.ExtendedPointId]
) -> list[models.UpdateOperation]:
    """Return operations that write the vector and payload of each point, and keep its other vectors."""
    operations: list[models.UpdateOperation] = []
    if new_points := [
        point.model_copy(update={"vector": {}}) for point in points if point.id not in existing_ids
    ]:
        insert = models.PointsList(points=new_points, update_mode=models.UpdateMode.INSERT_ONLY)
        operations.append(models.UpsertOperation(upsert=insert))
    vectors = [models.PointVectors.model_construct(id=point.id, vector=point.vector) for point in points]
    operations.append(models.UpdateVectorsOperation(update_vectors=models.UpdateVectors(points=vectors)))
    # For new points too: the insert is skipped if another client has created the point meanwhile.
    for point in points:
        payload = models.SetPayload(payload=point.payload or {}, points=[point.id])
        operations.append(models.OverwritePayloadOperation(overwrite_payload=payload))
    return operations


def _prepare_payload(row_id: Id, payload: Payload) -> Payload:
    """Return the JSON payload to store. Raise `InputError` before any batch of the upsert is sent."""
    if ROW_ID_FIELD in payload and convert_to_point_id(row_id) != row_id:
        raise InputError(
            f"the payload of id {row_id!r} has the field {ROW_ID_FIELD!r}, which stores the id; rename it"
        )
    return build_stored_payload(row_id, orjson.loads(serialize_payload(row_id, payload)))
