"""The asyncio interface to a collection."""

import asyncio
from collections.abc import Callable, Coroutine, Generator, Mapping
from typing import Self, Unpack

from slimvec.adapter import registry
from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import run_sync
from slimvec.api import operations
from slimvec.api.operations import SearchOptions
from slimvec.errors import CollectionClosedError
from slimvec.filesystem import parse_path
from slimvec.model.metric import Metric
from slimvec.model.rows import Hit, Row
from slimvec.model.types import IdsLike, PathLike, PayloadsLike, Target, VectorLike, VectorsLike

type _Operation[T] = Callable[[Adapter], Coroutine[object, None, T]]


def open_async(
    target: Target, *, dim: int | None = None, metric: Metric | None = None, **options: object
) -> AsyncCollection:
    """Open a collection for asyncio: `async with open_async(...)` or `await open_async(...)`.

    The arguments are those of `slimvec.open`, and `target` can also be an asynchronous connection, pool or
    client. It connects, and raises the errors of `slimvec.open`, when it is first entered, awaited or used.
    """
    return AsyncCollection(target, {"dim": dim, "metric": metric, **options})


class AsyncCollection:
    """The reads and writes of `Collection`, as coroutines with the same arguments, results and exceptions.

    Create one with `slimvec.open_async`. A blocking driver runs in a worker thread. For lifecycle steps such
    as `shrink`, use `slimvec.open`.
    """

    def __init__(self, target: Target, options: Mapping[str, object]) -> None:
        self._target: Target | None = target
        self._options = options
        self._is_closed = False
        self._adapter: Adapter | None = None
        self._connection_lock = asyncio.Lock()

    async def upsert(self, ids: IdsLike, vectors: VectorsLike, payloads: PayloadsLike | None = None) -> None:
        """Insert or replace rows: n ids, vectors (n, D) and n payloads. See `Collection.upsert`."""
        await self._run_operation(lambda adapter: operations.upsert_rows(adapter, ids, vectors, payloads))

    async def get(self, ids: IdsLike) -> list[Row]:
        """Return the rows with `ids`, in that order, omitting unknown ids. See `Collection.get`."""
        return await self._run_operation(lambda adapter: operations.get_rows(adapter, ids))

    async def delete(self, ids: IdsLike) -> None:
        """Delete the rows with `ids`, ignoring unknown ids. See `Collection.delete`."""
        await self._run_operation(lambda adapter: operations.delete_rows(adapter, ids))

    async def count(self) -> int:
        """Return the number of rows."""
        return await self._run_operation(lambda adapter: adapter.count())

    async def search(self, query: VectorLike, k: int = 10, **options: Unpack[SearchOptions]) -> list[Hit]:
        """Return the `k` nearest rows to `query` (D,), best first. See `Collection.search` for `options`."""
        results = await self._run_operation(
            lambda adapter: operations.search_rows(adapter, query, k, is_batch=False, **options)
        )
        return results[0]

    async def search_batch(
        self, queries: VectorsLike, k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[list[Hit]]:
        """Return the result of `search` for each of `queries` (m, D). See `Collection.search_batch`."""
        return await self._run_operation(
            lambda adapter: operations.search_rows(adapter, queries, k, is_batch=True, **options)
        )

    async def backup(self, path: PathLike) -> None:
        """Copy an embedded store to the directory `path`. See `Collection.backup`."""
        adapter = await self._get_adapter()
        await asyncio.to_thread(adapter.backup, parse_path("path", path))

    async def close(self) -> None:
        """Release the files and connections that slimvec opened. Later operations raise `StateError`."""
        async with self._connection_lock:
            adapter, self._adapter = self._adapter, None
            self._target = None
            self._is_closed = True
        if adapter is not None:
            await _dispatch_operation(adapter, lambda adapter: adapter.close())

    def __await__(self) -> Generator[object, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._get_adapter()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def _get_adapter(self) -> Adapter:
        """Return the adapter, connecting on the first call."""
        async with self._connection_lock:
            if self._is_closed:
                raise CollectionClosedError
            if self._adapter is None:
                self._adapter = await self._connect_adapter()
            return self._adapter

    async def _connect_adapter(self) -> Adapter:
        target, options = self._target, self._options
        if registry.is_client(target, asynchronous=False):
            return await asyncio.to_thread(
                lambda: run_sync(registry.connect_adapter(target, blocking=True, **options))
            )
        return await registry.connect_adapter(target, blocking=False, **options)

    async def _run_operation[T](self, operation: _Operation[T]) -> T:
        return await _dispatch_operation(self._adapter or await self._get_adapter(), operation)


async def _dispatch_operation[T](adapter: Adapter, operation: _Operation[T]) -> T:
    """Run `operation` in a worker thread if `adapter` blocks, and otherwise on the event loop."""
    if adapter.blocking:
        return await asyncio.to_thread(lambda: run_sync(operation(adapter)))
    return await operation(adapter)
