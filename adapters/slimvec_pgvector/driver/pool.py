"""The connection pool of a collection that was opened from a URL."""

import asyncio
import logging
import os
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import psycopg
from psycopg_pool import AsyncConnectionPool, ConnectionPool, PoolTimeout

from slimvec_pgvector.driver.session import AnyConnection, maybe_await

MAX_POOL_SIZE = 8
_POOL_NAME = "slimvec-pool"
_CONNECT_ERROR_POLL_SECONDS = 0.25

_pooled_connections: weakref.WeakSet[AnyConnection] = weakref.WeakSet()


class _PoolKey(NamedTuple):
    process_id: int
    loop: asyncio.AbstractEventLoop | None  # None for a blocking pool


class _ConnectionFactory:
    """A pool's `connection_class`. It records connection errors, which psycopg_pool only logs."""

    def __init__(self) -> None:
        self.last_error: psycopg.Error | None = None
        self.connections: weakref.WeakSet[AnyConnection] = weakref.WeakSet()

    def connect(self, conninfo: str, **options: Any) -> Any:
        try:
            connection = psycopg.Connection.connect(conninfo, **options)
            self._configure_connection(connection, connection.execute("SELECT pg_backend_pid()").fetchone())
        except psycopg.Error as error:
            self.last_error = error
            raise
        return connection

    def _configure_connection(self, connection: AnyConnection, pid_row: tuple[int, ...] | None) -> None:
        self.connections.add(connection)
        _pooled_connections.add(connection)
        # A pooler answers with a process id of its own, and may not keep prepared statements.
        if pid_row != (connection.info.backend_pid,):
            connection.prepare_threshold = None


class _AsyncConnectionFactory(_ConnectionFactory):
    async def connect(self, conninfo: str, **options: Any) -> Any:
        try:
            connection = await psycopg.AsyncConnection.connect(conninfo, **options)
            result = await connection.execute("SELECT pg_backend_pid()")
            self._configure_connection(connection, await result.fetchone())
        except psycopg.Error as error:
            self.last_error = error
            raise
        return connection


class ProcessLocalPool:
    """One psycopg pool per process and event loop. A pool inherited by a fork is never used or closed."""

    def __init__(self, options: dict[str, Any], *, blocking: bool) -> None:
        self._options = {**options, "autocommit": True}
        self._blocking = blocking
        self._pools: dict[_PoolKey, Any] = {}
        if blocking:  # At interpreter shutdown, a pool's own finalizer can no longer join its threads.
            weakref.finalize(self, _close_blocking_pool, self._pools)

    @asynccontextmanager
    async def borrow_connection(self) -> AsyncIterator[AnyConnection]:
        """Borrow an autocommit connection. Raise the driver's error if a new one cannot be opened."""
        pool = await self._get_pool()
        previous_error = pool.connection_class.last_error
        connection = None
        while connection is None:
            if (error := pool.connection_class.last_error) is not previous_error:
                raise error
            with suppress(PoolTimeout):
                connection = await maybe_await(pool.getconn(_CONNECT_ERROR_POLL_SECONDS))
        try:
            yield connection
        finally:
            if connection.broken:  # After a server restart or an idle timeout, the idle ones are broken too.
                await maybe_await(pool.drain())
            await maybe_await(pool.putconn(connection))

    async def close(self) -> None:
        """Close this process's connections."""
        current_key = self._get_pool_key()
        for key in [key for key in list(self._pools) if key.process_id == os.getpid()]:
            if key == current_key:
                await maybe_await(self._pools[key].close())
            else:
                self._discard_pool(key)

    def _get_pool_key(self) -> _PoolKey:
        return _PoolKey(os.getpid(), None if self._blocking else asyncio.get_running_loop())

    async def _get_pool(self) -> Any:
        key = self._get_pool_key()
        if key not in self._pools:
            for other in list(self._pools):
                if other.process_id == key.process_id and other.loop is not None and other.loop.is_closed():
                    self._discard_pool(other)
            pool_class: Any = ConnectionPool if self._blocking else AsyncConnectionPool
            new_pool = pool_class(
                connection_class=_ConnectionFactory() if self._blocking else _AsyncConnectionFactory(),
                kwargs=self._options,
                min_size=0,
                max_size=MAX_POOL_SIZE,
                name=_POOL_NAME,
                reconnect_timeout=0,
                num_workers=1,
                open=False,
            )
            self._pools.setdefault(key, new_pool)
        pool = self._pools[key]
        if pool.closed:
            await maybe_await(pool.open())  # Raises for a pool that was open before.
        return pool

    def _discard_pool(self, key: _PoolKey) -> None:
        """Close the pool of another event loop, whose `close` cannot be awaited here."""
        pool = self._pools.pop(key)
        if key.loop is not None and key.loop.is_running():  # Its thread may be using the connections.
            asyncio.run_coroutine_threadsafe(pool.close(), key.loop)
            return
        for connection in list(pool.connection_class.connections):
            connection.pgconn.finish()


def _close_blocking_pool(pools: dict[_PoolKey, Any]) -> None:
    if pool := pools.get(_PoolKey(os.getpid(), None)):
        pool.close()


def _is_application_record(record: logging.LogRecord) -> bool:
    """Drop the log records of slimvec's pools: their failures are raised to the caller instead."""
    return not any(
        argument == _POOL_NAME
        if isinstance(argument, str)
        else isinstance(argument, psycopg.BaseConnection) and argument in _pooled_connections
        for argument in record.args or ()
    )


logging.getLogger("psycopg.pool").addFilter(_is_application_record)
