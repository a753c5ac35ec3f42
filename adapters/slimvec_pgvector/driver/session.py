"""Statements and transactions on one psycopg connection, blocking or asyncio."""

import copy
import inspect
import math
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, nullcontext
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow, tuple_row
from psycopg.sql import Composable

from slimvec_pgvector.driver.wire import BinaryValue, BinaryValueDumper
from slimvec_pgvector.sql import compose_fragment, join_list

type AnyConnection = psycopg.Connection[Any] | psycopg.AsyncConnection[Any]
type Parameters = Sequence[object]

_MAX_TIMEOUT_MILLISECONDS = 2**31 - 1
_TRANSACTION_TIMEOUT_SERVER_VERSION = 170_000


async def maybe_await[T](value: T | Awaitable[T]) -> T:
    """Return the result of a call to a blocking or an asyncio driver."""
    return await value if inspect.isawaitable(value) else value


@asynccontextmanager
async def enter_context[T](
    manager: AbstractContextManager[T] | AbstractAsyncContextManager[T],
) -> AsyncIterator[T]:
    """Enter a blocking or an asynchronous context manager."""
    if isinstance(manager, AbstractAsyncContextManager):
        async with manager as value:
            yield value
    else:
        with manager as value:
            yield value


def is_idle(connection: AnyConnection) -> bool:
    """Return whether `connection` has no open transaction."""
    return connection.pgconn.transaction_status == TransactionStatus.IDLE


@asynccontextmanager
async def lock_connection(connection: AnyConnection) -> AsyncIterator[AnyConnection]:
    """Hold the lock of the caller's `connection`, and yield a private handle on its session.

    The lock keeps the statements of other tasks and threads out of slimvec's transactions and savepoints.
    The handle is a shallow copy, so autocommit can be enabled on it without changing `connection`.
    """
    would_begin_transaction = not connection.autocommit and is_idle(connection)
    if connection.pgconn.pipeline_status:  # A pipeline takes the lock itself, and is bound to `connection`.
        async with enter_context(connection.transaction()) if would_begin_transaction else nullcontext():
            yield connection
        return
    async with enter_context(connection.lock):
        handle: Any = copy.copy(connection)
        try:
            handle.lock = type(connection.lock)()
            if not handle.autocommit and is_idle(handle):
                await maybe_await(handle.set_autocommit(True))
            yield handle
        finally:
            del handle.pgconn  # Otherwise the handle's finalizer warns of an open connection.


def create_cursor(connection: psycopg.Connection[Any]) -> psycopg.RawCursor[TupleRow]:
    """Return a cursor that takes $1 parameters and ignores the connection's cursor and row factories."""
    cursor = psycopg.RawCursor(connection, row_factory=tuple_row)
    cursor.adapters.register_dumper(BinaryValue, BinaryValueDumper)
    return cursor


async def execute_statement(
    connection: AnyConnection, statement: Composable, params: Parameters = ()
) -> None:
    """Execute `statement`, which can be several statements if there are no `params`."""
    cursor = _create_any_cursor(connection)
    result: object = cursor.execute(statement.as_string(), params or None, prepare=False)
    await maybe_await(result)


async def fetch_rows(
    connection: AnyConnection, query: Composable, params: Parameters = (), *, prepare: bool | None = False
) -> list[TupleRow]:
    """Return the rows of one statement."""
    cursor = _create_any_cursor(connection)
    result: object = cursor.execute(query.as_string(), params, prepare=prepare, binary=True)
    await maybe_await(result)
    return await maybe_await(cursor.fetchall())


@asynccontextmanager
async def open_transaction(connection: AnyConnection, lock_timeout: float | None) -> AsyncIterator[None]:
    """Open a transaction or a savepoint. Inside it, `lock_timeout` replaces all of the session's timeouts."""
    is_nested = not is_idle(connection)
    async with enter_context(connection.transaction()):
        if lock_timeout is None:
            yield
            return
        settings = {
            "statement_timeout": "0",
            "idle_in_transaction_session_timeout": "0",
            "lock_timeout": str(min(math.ceil(1000 * lock_timeout), _MAX_TIMEOUT_MILLISECONDS)),
        }
        if connection.info.server_version >= _TRANSACTION_TIMEOUT_SERVER_VERSION:
            settings["transaction_timeout"] = "0"
        previous_values = None
        if is_nested:  # A local setting outlives its savepoint.
            calls = join_list(compose_fragment(t"current_setting({name})") for name in settings)
            [previous_values] = await fetch_rows(connection, compose_fragment(t"SELECT {calls}"))
        await _set_local_settings(connection, settings)
        yield
        if previous_values:
            await _set_local_settings(connection, dict(zip(settings, previous_values, strict=True)))


@asynccontextmanager
async def open_pipeline(connection: AnyConnection) -> AsyncIterator[None]:
    """Enter pipeline mode. If a statement fails, raise its error rather than a later `PipelineAborted`."""
    first_error: BaseException | None = None
    try:
        pipeline: psycopg.Pipeline | psycopg.AsyncPipeline
        manager: Any = connection.pipeline()
        async with enter_context(manager) as pipeline:
            try:
                yield
                await maybe_await(pipeline.sync())
            except BaseException as error:  # If it propagated, psycopg would log the aborted statements.
                first_error = error
    except psycopg.Error:
        if first_error is None:
            raise
    if first_error is not None:
        raise first_error


def _create_any_cursor(
    connection: AnyConnection,
) -> psycopg.RawCursor[TupleRow] | psycopg.AsyncRawCursor[TupleRow]:
    if isinstance(connection, psycopg.Connection):
        return create_cursor(connection)
    cursor = psycopg.AsyncRawCursor(connection, row_factory=tuple_row)
    cursor.adapters.register_dumper(BinaryValue, BinaryValueDumper)
    return cursor


async def _set_local_settings(connection: AnyConnection, settings: dict[str, str]) -> None:
    calls = join_list(
        compose_fragment(t"set_config({name}, {value}, true)") for name, value in settings.items()
    )
    await fetch_rows(connection, compose_fragment(t"SELECT {calls}"))
