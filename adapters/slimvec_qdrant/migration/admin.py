"""The synchronous interface through which lifecycle steps read and change one collection."""

from collections.abc import Mapping
from typing import Any

from qdrant_client import models

from slimvec.adapter.sync import run_sync
from slimvec.compression.transform import Transform
from slimvec.errors import FormatError
from slimvec.model.progress import ProgressCallback
from slimvec.model.version import Version
from slimvec_qdrant.collection import code_vectors, transform_store
from slimvec_qdrant.collection.layout import CollectionLayout
from slimvec_qdrant.collection.metadata import EntryKind, MetadataUpdate, get_code_vector_name, read_entries
from slimvec_qdrant.driver import server_version
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.driver.transport import create_async_client, create_sync_client
from slimvec_qdrant.migration import optimizers
from slimvec_qdrant.migration.lock import DistributedLock
from slimvec_qdrant.points.repair import CodeRepairer
from slimvec_qdrant.proxy.interceptor import RequestInterceptor

_VECTOR_SCHEMA_METHODS = ("create_vector_name", "delete_vector_name")
_LAYOUT_CHANGING_METHODS = (*_VECTOR_SCHEMA_METHODS, "create_collection", "update_collection")


class CollectionAdmin:
    """One collection, as its coordinator sees it. It runs the coroutines shared with the drop-in clients.

    Attributes:
        client: A synchronous client that neither adds nor hides codes. Before it changes a vector, index
            or optimizer setting, it waits until that is safe and verifies that `lock` is still held.
    """

    def __init__(self, transport: ManagedTransport, interceptor: RequestInterceptor, collection: str) -> None:
        self.collection = collection
        self.is_local = transport.is_local
        self.lock = DistributedLock(transport, collection)
        self.client = create_sync_client(self._call_method)
        self._async_client = create_async_client(self._call_method)
        self._transport = transport
        self._interceptor = interceptor

    def get_info(self) -> models.CollectionInfo:
        """Return the collection's current description, with slimvec's vectors and metadata."""
        return self.client.get_collection(self.collection)

    def get_layout(self) -> CollectionLayout:
        """Return the collection's cached layout."""
        return run_sync(self._interceptor.layout_cache.get_layout(self.collection))

    def update_metadata(self, metadata: MetadataUpdate) -> None:
        """Set or delete metadata entries atomically."""
        self.client.update_collection(self.collection, metadata=metadata)

    def require_supported_server(self) -> None:
        """Raise `BackendError` if the server is too old for lifecycle steps."""
        run_sync(server_version.require_supported_server(self._transport))

    def resolve_side_collection(self) -> str:
        """Return the name of the collection in which new transforms are stored."""
        return run_sync(transform_store.resolve_side_collection(self._async_client, self.collection))

    def load_transform(self, version: Version) -> Transform:
        """Return the transform of `version`. Raise `FormatError` if it is missing or corrupt."""
        side_collection = read_entries(self.get_info(), EntryKind.SIDE_COLLECTION).get(version.name)
        if side_collection is None or not self.client.collection_exists(side_collection):
            raise FormatError(
                f"the collection {side_collection!r} with the transform of {version.name} is missing; "
                "restore that collection, or run unshrink and then shrink"
            )
        return run_sync(transform_store.load_transform(self._async_client, side_collection, version))

    def create_repairer(self, vector_name: str, version: Version) -> CodeRepairer:
        """Return the repairer of the codes that `version` stores for `vector_name`."""
        code_vector_name = get_code_vector_name(version)
        transform = self.load_transform(version)
        return CodeRepairer(self._async_client, self.collection, vector_name, code_vector_name, transform)

    def delete_version(self, version: Version) -> None:
        """Delete the codes, transform and metadata entries of `version`, as far as they exist."""
        run_sync(code_vectors.delete_version(self._async_client, self.collection, version))

    def upsert_with_codes(self, points: list[models.PointStruct], shard_key: models.ShardKey | None) -> None:
        """Write `points` as a drop-in client does."""
        run_sync(
            self._interceptor.upsert(self.collection, points=points, wait=True, shard_key_selector=shard_key)
        )

    def wait_for_indexing(self, progress: ProgressCallback) -> None:
        """Return once the collection's indexes serve searches."""
        if not self.is_local:
            optimizers.wait_for_indexing(self.client, self.collection, progress)

    async def _call_method(self, method: str, /, *args: Any, **options: Any) -> object:
        if _cancels_optimizations(method, options):
            # An older server loses the deletes that were made during a canceled optimization.
            version = await server_version.get_version_if_older(
                self._transport, server_version.DELETE_FIX_RELEASE
            )
            if version is not None:
                optimizers.wait_for_idle_optimizers(self.client, self.collection, version)
            self.lock.verify_ownership()  # another coordinator may have taken over during the wait
        if method in _LAYOUT_CHANGING_METHODS:
            return await self._interceptor.call_and_invalidate_cache(method, *args, **options)
        return await self._transport.call_method(method, *args, **options)


def _cancels_optimizations(method: str, options: Mapping[str, object]) -> bool:
    if method == "update_collection":
        return bool(options.keys() - {"metadata"})
    return method in _VECTOR_SCHEMA_METHODS
