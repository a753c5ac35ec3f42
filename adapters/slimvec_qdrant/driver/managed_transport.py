"""The adapter's transport: client lifetime, read-only mode, forks, retries and error translation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

from qdrant_client import AsyncQdrantClient, QdrantClient
from qdrant_client.async_qdrant_remote import AsyncQdrantRemote
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.qdrant_remote import QdrantRemote

from slimvec.errors import CollectionClosedError, StateError
from slimvec_qdrant.driver.consistency import MetadataWriteTracker
from slimvec_qdrant.driver.errors import translate_error
from slimvec_qdrant.driver.transport import (
    Client,
    Transport,
    get_inner_client,
    get_reconnect_options,
    make_sync,
)

_MAX_RATE_LIMIT_RETRIES = 20
_READ_METHOD_PREFIXES = ("get_", "list_", "query_", "collection_", "count", "info", "retrieve", "scroll")

_open_transports: WeakSet[ManagedTransport] = WeakSet()
# Referenced until exit: collecting a client would close it, which can block on a lock copied by the fork.
_inherited_clients: list[Client] = []


class ManagedTransport(Transport):
    """Retries after rate limits, and raises `slimvec.Error` without the API key.

    It references `client`, which would close itself when collected, and closes it only if `owns_client`.
    """

    def __init__(self, client: Client, *, owns_client: bool = False, read_only: bool = False) -> None:
        super().__init__(get_inner_client(client))
        self._client: Client | None = client
        self._api_key: str = (client.init_options.get("api_key") or "").strip()
        self._owns_client = owns_client
        self._read_only = read_only
        self._is_inherited = False
        self._tracker_by_collection: dict[str, MetadataWriteTracker] = {}
        _open_transports.add(self)

    async def call_method(self, method: str, /, *args: Any, **options: Any) -> Any:
        if self._client is None:
            raise CollectionClosedError
        if self._read_only and not method.startswith(_READ_METHOD_PREFIXES):
            raise StateError(f"cannot call {method}: the collection was opened with read_only=True")
        if self._is_inherited:
            self._reconnect_after_fork(self._client)
        if method == "update_collection" and (tracker := self._tracker_by_collection.get(args[0])):
            with tracker.record_write(options.get("metadata") or {}):
                return await self._call_with_retries(method, *args, **options)
        if method == "get_collection" and (tracker := self._tracker_by_collection.get(args[0])):
            # Only a lock holder tracks writes, and its transport is blocking.
            read_info = partial(make_sync(self._call_with_retries), method, *args, **options)
            return tracker.read_consistent_info(read_info)
        return await self._call_with_retries(method, *args, **options)

    @contextmanager
    def track_metadata_writes(self, collection: str) -> Iterator[None]:
        """Make `get_collection` reflect this transport's writes. No other may write the same keys."""
        self._tracker_by_collection[collection] = MetadataWriteTracker(collection)
        try:
            yield
        finally:
            del self._tracker_by_collection[collection]

    async def release_client(self) -> None:
        """Drop the reference to the client, and close it if this process created it for this transport."""
        client, self._client = self._client, None
        _open_transports.discard(self)
        if client is not None and self._owns_client and not self._is_inherited:
            await self._call_with_retries("close")

    def mark_inherited(self) -> None:
        """Stop using the parent's connections. Called in a forked child."""
        if self._client is not None and isinstance(self.inner_client, QdrantRemote | AsyncQdrantRemote):
            _inherited_clients.append(self._client)
            self._is_inherited = True

    async def _call_with_retries(self, method: str, /, *args: Any, **options: Any) -> Any:
        retry_count = 0
        while True:
            try:
                return await super().call_method(method, *args, **options)
            except Exception as error:
                if not isinstance(error, ResourceExhaustedResponse) or retry_count == _MAX_RATE_LIMIT_RETRIES:
                    url = None if self.is_local else getattr(self.inner_client, "rest_uri", "the server")
                    translated = translate_error(error, method=method, api_key=self._api_key, url=url)
                    break
                retry_count += 1
                delay_seconds = error.retry_after_s
            await self.sleep(delay_seconds)
        raise translated  # outside the handler: the cause references the request headers, with the API key

    def _reconnect_after_fork(self, inherited_client: Client) -> None:
        options = get_reconnect_options(inherited_client)
        if options.get("prefer_grpc"):
            raise StateError(
                "the collection was opened with prefer_grpc=True before a fork, which gRPC does not "
                "support; open it only after the fork, or use REST"
            )
        client = QdrantClient(**options) if self.is_blocking else AsyncQdrantClient(**options)
        _inherited_clients.append(client)  # a concurrent first call may replace it while it is in use
        self._client = client
        self.inner_client = get_inner_client(client)
        self._owns_client = True
        self._is_inherited = False


def _mark_transports_inherited() -> None:
    for transport in _open_transports:
        transport.mark_inherited()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mark_transports_inherited)
