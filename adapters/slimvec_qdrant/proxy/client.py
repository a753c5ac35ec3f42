"""The drop-in clients. Each is Qdrant's client with a `ClientProxy` in place of its inner client."""

import inspect
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, cast

import qdrant_client

from slimvec_qdrant.collection.layout import LayoutCache
from slimvec_qdrant.driver.transport import (
    Client,
    Transport,
    get_inner_client,
    get_reconnect_options,
    make_sync,
)
from slimvec_qdrant.proxy import uploads
from slimvec_qdrant.proxy.interceptor import CACHE_INVALIDATING_METHODS, RequestInterceptor

INTERCEPTED_METHODS = tuple(
    name
    for name, member in vars(RequestInterceptor).items()
    if inspect.iscoroutinefunction(member) and hasattr(qdrant_client.QdrantClient, name)
)


class QdrantClient(qdrant_client.QdrantClient):
    """A drop-in replacement for `qdrant_client.QdrantClient`, with the same arguments and methods.

    On a shrunk collection, writes include the codes, dense queries run in two passes and return true
    scores, and responses omit slimvec's vectors and metadata. Requests for other collections are sent
    unchanged. The client follows lifecycle steps within a second, over REST, gRPC and in local mode.
    `http`, `grpc_points` and `grpc_collections` bypass slimvec.

    Qdrant's exceptions propagate unchanged. In addition, a method raises:
        slimvec.InputError: The shrunk vector receives an object for cloud inference.
        slimvec.StateError: `update_vectors` changes a shrunk vector whose transform cannot be read.
        slimvec.FormatError: slimvec's metadata is corrupt, or was written by a later release.
    """

    if not TYPE_CHECKING:  # type checkers use Qdrant's signature

        @wraps(qdrant_client.QdrantClient.__init__)
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            install_proxy(self)


class AsyncQdrantClient(qdrant_client.AsyncQdrantClient):
    """A drop-in replacement for `qdrant_client.AsyncQdrantClient`, with the same arguments and methods.

    It behaves as `slimvec_qdrant.QdrantClient` does. `upload_points` and `upload_collection` block, as
    Qdrant's do, and open one more connection to the server, which `close` closes.
    """

    if not TYPE_CHECKING:

        @wraps(qdrant_client.AsyncQdrantClient.__init__)
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            install_proxy(self)


def install_proxy(client: Client) -> None:
    """Turn a plain client into a drop-in client, in place."""
    client._client = cast(Any, ClientProxy(client))


class ClientProxy:
    """Routes the intercepted methods to a `RequestInterceptor`, and all others to the inner client."""

    def __init__(self, client: Client) -> None:
        self.inner_client = get_inner_client(client)
        self._reconnect_options = get_reconnect_options(client)
        self._upload_client: qdrant_client.QdrantClient | None = None
        self._transport = Transport(self.inner_client)
        self._interceptor = RequestInterceptor(self._transport)
        methods = {name: getattr(self._interceptor, name) for name in INTERCEPTED_METHODS}
        for name in CACHE_INVALIDATING_METHODS:
            methods[name] = partial(self._interceptor.call_and_invalidate_cache, name)
        for name, method in methods.items():
            setattr(self, name, make_sync(method) if self._transport.is_blocking else method)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `http`, `grpc_points` and the frameworks call `isinstance` on the inner client.
        return type(self.inner_client)

    def __getattr__(self, name: str) -> object:
        if name == "inner_client":
            raise AttributeError(name)
        return getattr(self.inner_client, name)

    def close(self, **options: Any) -> object:
        """Close the inner client and the upload connection. An asynchronous client awaits the result."""
        if self._upload_client is not None:
            self._upload_client.close()
        return self.inner_client.close(**options)

    def upload_points(self, **options: Any) -> None:
        """Upload points with their codes."""
        uploads.upload_points(self._transport, self._upload_layout_cache, **options)

    def upload_collection(self, **options: Any) -> None:
        """Upload vectors with their codes."""
        uploads.upload_collection(self._transport, self._upload_layout_cache, **options)

    @cached_property
    def _upload_layout_cache(self) -> LayoutCache:
        if self._transport.is_blocking or self._transport.is_local:
            return self._interceptor.layout_cache
        # The asynchronous client uploads without awaiting, so it reads layouts over a blocking connection.
        self._upload_client = qdrant_client.QdrantClient(**self._reconnect_options)
        return LayoutCache(Transport(get_inner_client(self._upload_client)))
