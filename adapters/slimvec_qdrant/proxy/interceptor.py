"""The client methods that slimvec changes, implemented once for synchronous and asynchronous clients."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qdrant_client import models
from qdrant_client.http.models import QueryResponse

from slimvec.model.search import SearchRequest
from slimvec_qdrant.collection.code_vectors import delete_version
from slimvec_qdrant.collection.layout import CollectionLayout, LayoutCache
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX, EntryKind, build_entry, read_states
from slimvec_qdrant.collection.original_index import build_unshrunk_info, rewrite_collection_update
from slimvec_qdrant.driver.transport import Transport, create_async_client
from slimvec_qdrant.points.codes import remove_codes
from slimvec_qdrant.proxy.missing_codes import MissingCodeMonitor
from slimvec_qdrant.proxy.query_nodes import (
    NodeChanges,
    QueryNode,
    convert_to_arguments,
    remove_added_prefetch_scores,
)
from slimvec_qdrant.proxy.query_rewriter import QueryRewriter
from slimvec_qdrant.proxy.write_requests import (
    add_code_vector_names,
    add_codes_to_operations,
    add_codes_to_upsert,
    add_codes_to_vector_updates,
)

# These are sent unchanged, but can change the collection or the vectors that a name refers to.
CACHE_INVALIDATING_METHODS = (
    "create_collection",
    "create_vector_name",
    "update_collection_aliases",
    "recover_snapshot",
    "recover_shard_snapshot",
)
_NO_OVERRIDES = SearchRequest()
_PARTIAL_UPDATE_TYPES = (models.UpdateVectorsOperation, models.DeleteVectorsOperation)


class RequestInterceptor:
    """Adds codes to writes, rewrites queries, and hides slimvec's data in responses.

    A coroutine with the name of a client method replaces it, and takes its arguments by keyword.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.layout_cache = LayoutCache(transport)
        self._client = transport.async_client
        self._invalidating_client = create_async_client(self.call_and_invalidate_cache)
        self._monitor = MissingCodeMonitor()

    def create_query_rewriter(
        self,
        collection: str,
        layout: CollectionLayout,
        options: Mapping[str, Any],
        *,
        overrides: SearchRequest = _NO_OVERRIDES,
    ) -> QueryRewriter:
        """Return the rewriter for one client call with the keyword arguments `options`."""
        read_options = {"consistency": options.get("consistency"), "timeout": options.get("timeout")}
        return QueryRewriter(self._client, self._monitor, collection, layout, read_options, overrides)

    async def call_and_invalidate_cache(self, method: str, /, *args: Any, **options: Any) -> object:
        """Call a client method that can change a collection's layout."""
        try:
            return await self.transport.call_method(method, *args, **options)
        finally:
            self.layout_cache.invalidate()

    async def query_points(self, collection_name: str, **options: Any) -> QueryResponse:
        root = QueryNode.from_arguments(options)

        async def send_request(changes_by_index: dict[int, NodeChanges]) -> list[QueryResponse]:
            arguments = options | convert_to_arguments(changes_by_index[0])
            return [await self.transport.call_method("query_points", collection_name, **arguments)]

        async def run_query(layout: CollectionLayout) -> list[QueryResponse]:
            if not layout.shrunk_vectors:
                return await send_request({0: {}})
            rewriter = self.create_query_rewriter(collection_name, layout, options)
            return await rewriter.run_queries([root], send_request)

        [response] = await self.layout_cache.run_with_layout(collection_name, run_query)
        if options.get("with_vectors"):
            remove_codes(response.points)
        if options.get("with_prefetch_scores"):
            remove_added_prefetch_scores(root, response.points)
        return response

    async def query_batch_points(
        self, collection_name: str, requests: Sequence[models.QueryRequest], **options: Any
    ) -> list[QueryResponse]:
        async def run_batch(layout: CollectionLayout) -> list[QueryResponse]:
            if not layout.shrunk_vectors:
                return await self._client.query_batch_points(collection_name, requests=requests, **options)
            rewriter = self.create_query_rewriter(collection_name, layout, options)
            return await rewriter.run_batch(requests, **options)

        responses = await self.layout_cache.run_with_layout(collection_name, run_batch)
        for request, response in zip(requests, responses, strict=True):
            if request.with_vector:
                remove_codes(response.points)
            if getattr(request, "with_prefetch_scores", None):
                remove_added_prefetch_scores(QueryNode.from_model(request), response.points)
        return responses

    async def query_points_groups(self, collection_name: str, **options: Any) -> models.GroupsResult:
        async def run_query(layout: CollectionLayout) -> models.GroupsResult:
            arguments = options
            if layout.shrunk_vectors:
                # Qdrant multiplies each prefetch's limit by group_size, and fills groups by filtering.
                rewriter = self.create_query_rewriter(collection_name, layout, options)
                changes = await rewriter.rewrite_node(QueryNode.from_arguments(options), is_filtered=True)
                arguments = options | convert_to_arguments(changes)
            return await self._client.query_points_groups(collection_name, **arguments)

        result = await self.layout_cache.run_with_layout(collection_name, run_query)
        for group in result.groups:
            remove_codes(group.hits)
            if group.lookup:
                remove_codes([group.lookup])
        return result

    async def scroll(self, collection_name: str, **options: Any) -> tuple[list[models.Record], object]:
        records, next_offset = await self._client.scroll(collection_name, **options)
        remove_codes(records)
        return records, next_offset

    async def retrieve(self, collection_name: str, **options: Any) -> list[models.Record]:
        records = await self._client.retrieve(collection_name, **options)
        remove_codes(records)
        return records

    async def upsert(self, collection_name: str, **options: Any) -> object:
        return await self._write_with_codes("upsert", collection_name, options, "points", add_codes_to_upsert)

    async def update_vectors(self, collection_name: str, **options: Any) -> object:
        return await self._write_with_codes(
            "update_vectors", collection_name, options, "points", add_codes_to_vector_updates, is_partial=True
        )

    async def delete_vectors(self, collection_name: str, **options: Any) -> object:
        return await self._write_with_codes(
            "delete_vectors", collection_name, options, "vectors", add_code_vector_names, is_partial=True
        )

    async def batch_update_points(self, collection_name: str, **options: Any) -> object:
        return await self._write_with_codes(
            "batch_update_points",
            collection_name,
            options,
            "update_operations",
            add_codes_to_operations,
            is_partial=any(
                isinstance(update, _PARTIAL_UPDATE_TYPES) for update in options["update_operations"]
            ),
        )

    async def get_collection(self, collection_name: str, **options: Any) -> models.CollectionInfo:
        return build_unshrunk_info(await self._client.get_collection(collection_name, **options))

    async def get_collections(self, **options: Any) -> models.CollectionsResponse:
        entries = (await self._client.get_collections(**options)).collections
        user_entries = [entry for entry in entries if not entry.name.endswith(SIDE_COLLECTION_SUFFIX)]
        return models.CollectionsResponse(collections=user_entries)

    async def update_collection(self, collection_name: str, **options: Any) -> bool:
        if options.get("vectors_config") or options.get("quantization_config"):
            options = rewrite_collection_update(await self._client.get_collection(collection_name), options)
        return await self._invalidating_client.update_collection(collection_name, **options)

    async def delete_collection(self, collection_name: str, **options: Any) -> bool:
        result = await self._invalidating_client.delete_collection(collection_name, **options)
        await self._delete_side_collection(collection_name)
        return result

    async def recreate_collection(self, collection_name: str, **options: Any) -> bool:
        result = await self._invalidating_client.recreate_collection(collection_name, **options)
        await self._delete_side_collection(collection_name)
        return result

    async def delete_vector_name(self, collection_name: str, vector_name: str, **options: Any) -> object:
        client = self._invalidating_client
        state = read_states(await self._client.get_collection(collection_name)).get(vector_name)
        result = await client.delete_vector_name(collection_name, vector_name=vector_name, **options)
        if state is not None:
            deletions = build_entry(EntryKind.STATE, vector_name, None)
            deletions |= build_entry(EntryKind.ORIGINAL_INDEX, vector_name, None)
            await client.update_collection(collection_name, metadata=deletions)
            for version in (*state.written, *state.retired):
                await delete_version(self._client, collection_name, version)
        return result

    async def _delete_side_collection(self, collection: str) -> None:
        side_collection = collection + SIDE_COLLECTION_SUFFIX
        if await self._client.collection_exists(side_collection):
            await self._client.delete_collection(side_collection)

    async def _write_with_codes(
        self,
        method: str,
        collection: str,
        options: dict[str, Any],
        argument_name: str,
        add_codes: Callable[[CollectionLayout, Any], object],
        *,
        is_partial: bool = False,
    ) -> object:
        """Call `method` with `add_codes` applied to `options[argument_name]`.

        A partial write keeps a point's other vectors, so an omitted code would become stale. It therefore
        never uses a cached layout.
        """

        async def send_request(layout: CollectionLayout) -> object:
            arguments = options
            if layout.code_vector_names:
                arguments = options | {argument_name: add_codes(layout, options[argument_name])}
            return await self.transport.call_method(method, collection, **arguments)

        return await self.layout_cache.run_with_layout(collection, send_request, refresh=is_partial)
