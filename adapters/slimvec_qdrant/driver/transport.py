"""One interface to the inner client of a synchronous or asynchronous Qdrant client.

The inner client (`QdrantRemote`, `QdrantLocal` or their async forms) is below Qdrant's query resolution
and local inference. It has the public client's methods, but not their parameter order, so pass every
argument after the collection name by keyword.
"""

import asyncio
import inspect
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, cast

from qdrant_client import AsyncQdrantClient, QdrantClient
from qdrant_client.async_client_base import AsyncQdrantBase
from qdrant_client.client_base import QdrantBase
from qdrant_client.local.async_qdrant_local import AsyncQdrantLocal
from qdrant_client.local.qdrant_local import QdrantLocal

from slimvec.adapter.sync import run_sync

type Client = QdrantClient | AsyncQdrantClient
type InnerClient = QdrantBase | AsyncQdrantBase
type MethodCaller = Callable[..., Coroutine[Any, Any, Any]]  # (method name, *args, **options)


class Transport:
    """Calls an inner client, and propagates Qdrant's exceptions unchanged.

    Attributes:
        async_client: The typed interface for code that serves both kinds of client. Its coroutines never
            suspend if `is_blocking`.
        sync_client: The typed interface for migration code. It requires `is_blocking`.
    """

    def __init__(self, inner_client: InnerClient) -> None:
        self.inner_client = inner_client
        self.is_blocking = not inspect.iscoroutinefunction(inner_client.get_collection)
        self.is_local = isinstance(inner_client, QdrantLocal | AsyncQdrantLocal)
        self.async_client = create_async_client(self.call_method)
        self.sync_client = create_sync_client(self.call_method)

    async def call_method(self, method: str, /, *args: Any, **options: Any) -> Any:
        """Call the inner client's `method`. Every request goes through here."""
        result = getattr(self.inner_client, method)(*args, **options)
        return result if self.is_blocking else await result

    async def sleep(self, seconds: float) -> None:
        """Block the thread or suspend the task, whichever the client does."""
        if self.is_blocking:
            time.sleep(seconds)
        else:
            await asyncio.sleep(seconds)


class _MethodDispatcher:
    """Turns `dispatcher.scroll(...)` into `call_method("scroll", ...)`."""

    def __init__(self, call_method: Callable[..., object]) -> None:
        self._call_method = call_method

    def __getattr__(self, method: str) -> Callable[..., object]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call_method, method)


def make_sync[**Parameters, Result](
    function: Callable[Parameters, Coroutine[object, None, Result]],
) -> Callable[Parameters, Result]:
    """Return a plain function that runs `function`, which must not suspend."""
    return lambda *args, **options: run_sync(function(*args, **options))


def create_async_client(call_method: MethodCaller) -> AsyncQdrantClient:
    """Return a typed asynchronous client whose methods run `call_method`."""
    return cast(AsyncQdrantClient, _MethodDispatcher(call_method))


def create_sync_client(call_method: MethodCaller) -> QdrantClient:
    """Return a typed synchronous client whose methods run `call_method`, which must not suspend."""
    return cast(QdrantClient, _MethodDispatcher(make_sync(call_method)))


def get_inner_client(client: Client) -> InnerClient:
    """Return the inner client of a plain or drop-in client. It neither adds nor hides codes."""
    return getattr(client._client, "inner_client", client._client)


def get_reconnect_options(client: Client) -> dict[str, Any]:
    """Return the constructor arguments for another connection to the server of `client`."""
    return {**client.init_options, "check_compatibility": False}
