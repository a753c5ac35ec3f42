"""Runs a blocking adapter's coroutines without an event loop."""

from collections.abc import Coroutine
from typing import Protocol

from slimvec.model.arrays import Float32Array
from slimvec.model.rows import Hit, Id, Rows
from slimvec.model.search import SearchRequest


def run_sync[T](coroutine: Coroutine[object, None, T]) -> T:
    """Return the result of a coroutine that never suspends, such as one over a blocking driver."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise RuntimeError("a coroutine of an adapter with blocking=True suspended")


class _RowOperations(Protocol):
    """The coroutine methods of `Adapter`."""

    async def count(self) -> int: ...
    async def get(self, ids: list[Id], /) -> Rows: ...
    async def upsert(self, rows: Rows, /) -> None: ...
    async def delete(self, ids: list[Id], /) -> None: ...
    async def search(self, queries: Float32Array, request: SearchRequest, /) -> list[list[Hit]]: ...
    async def close(self) -> None: ...


class SyncAdapter:
    """The coroutine methods of a blocking `Adapter`, as plain methods. It does not validate input."""

    def __init__(self, adapter: _RowOperations) -> None:
        self._adapter = adapter

    def count(self) -> int:
        """Call `Adapter.count`."""
        return run_sync(self._adapter.count())

    def get(self, ids: list[Id]) -> Rows:
        """Call `Adapter.get`."""
        return run_sync(self._adapter.get(ids))

    def upsert(self, rows: Rows) -> None:
        """Call `Adapter.upsert`."""
        run_sync(self._adapter.upsert(rows))

    def delete(self, ids: list[Id]) -> None:
        """Call `Adapter.delete`."""
        run_sync(self._adapter.delete(ids))

    def search(self, queries: Float32Array, request: SearchRequest) -> list[list[Hit]]:
        """Call `Adapter.search`."""
        return run_sync(self._adapter.search(queries, request))

    def close(self) -> None:
        """Call `Adapter.close`."""
        run_sync(self._adapter.close())
