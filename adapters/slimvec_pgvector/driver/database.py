"""Runs statements over a URL, a connection or a pool, blocking or asyncio."""

import inspect
import os
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable

from slimvec.adapter import CollectionClosedError, get_wait_policy, is_lifecycle_step, run_sync
from slimvec.errors import InputError, StateError
from slimvec_pgvector.driver import session
from slimvec_pgvector.driver.errors import describe_processes, translate_errors
from slimvec_pgvector.driver.pool import ProcessLocalPool
from slimvec_pgvector.driver.session import AnyConnection, Parameters
from slimvec_pgvector.sql import compose_statement

_READ_LOCK_ATTEMPT_SECONDS = 1.0


class BoundStatement(NamedTuple):
    statement: Composable
    params: Parameters = ()


class Database:
    """Borrows a connection for each call. Inside a caller's transaction it neither commits nor rolls back."""

    def __init__(self, target: object, *, blocking: bool, read_only: bool = False) -> None:
        self.read_only = read_only
        self._target: Any = target
        self._is_caller_pool = hasattr(target, "getconn")
        self._own_pool: ProcessLocalPool | None = None
        if isinstance(target, str):
            self._url_options = _parse_url(target)
            self._own_pool = ProcessLocalPool(self._url_options, blocking=blocking)
        elif self._is_caller_pool or isinstance(target, psycopg.Connection | psycopg.AsyncConnection):
            blocking = not inspect.iscoroutinefunction(getattr(target, "close", None))
        else:
            raise InputError(f"target is a {type(target).__name__}; expected a psycopg connection or pool")
        self.blocking = blocking
        self._process_id = os.getpid()
        self._is_closed = False

    async def fetch_rows(
        self,
        query: Composable,
        params: Parameters = (),
        *,
        prepare: bool | None = False,
        maintenance: bool | None = None,
    ) -> list[TupleRow]:
        """Return the rows of one read-only statement.

        A `maintenance` statement is exempt from the session's timeouts, and waits for locks under the current
        `WaitPolicy`. The statements of a lifecycle step are by default.
        """
        with translate_errors():
            if not (is_lifecycle_step() if maintenance is None else maintenance):
                return await self._fetch_with_reconnect(query, params, prepare=prepare)
            policy, start_time = get_wait_policy(), time.monotonic()
            timeout = min(_READ_LOCK_ATTEMPT_SECONDS, policy.lock_timeout)
            while True:
                try:
                    return await self._fetch_with_reconnect(
                        query, params, prepare=prepare, lock_timeout=timeout
                    )
                except psycopg.errors.LockNotAvailable:
                    holder_query = compose_statement("list_exclusive_lock_holders")
                    [(process_ids,)] = await self._fetch_with_reconnect(holder_query, lock_timeout=timeout)
                policy.report_blocker(describe_processes(process_ids), time.monotonic() - start_time)

    async def fetch_value(self, query: Composable, *, maintenance: bool | None = None) -> Any:
        """Return the first value of the first row, or None if there is no row."""
        rows = await self.fetch_rows(query, maintenance=maintenance)
        return rows[0][0] if rows else None

    async def execute_transaction(
        self, statements: Iterable[BoundStatement], *, maintenance: bool = False, pipeline: bool = False
    ) -> None:
        """Execute `statements` atomically and in order. See `fetch_rows` for `maintenance`.

        With `pipeline`, each is sent without waiting for the previous result, and must be a single statement.
        """
        self.check_writable()
        lock_timeout = get_wait_policy().lock_timeout if maintenance or is_lifecycle_step() else None
        with translate_errors():
            for is_last_attempt in (False, True):
                has_begun = False
                async with self._borrow_connection() as connection:
                    try:
                        async with session.open_transaction(connection, lock_timeout):
                            has_begun = True
                            async with session.open_pipeline(connection) if pipeline else nullcontext():
                                for statement, params in statements:
                                    await session.execute_statement(connection, statement, params)
                        return
                    except psycopg.Error:
                        if has_begun or is_last_attempt or not self._can_reconnect(connection):
                            raise

    def check_writable(self) -> None:
        """Raise `StateError` if the collection was opened with read_only=True."""
        if self.read_only:
            raise StateError("the collection was opened with read_only=True; open it without that to write")

    async def is_in_transaction(self) -> bool:
        """Return whether the caller's connection has a transaction open."""
        with translate_errors():
            async with self._borrow_connection() as connection:
                return not session.is_idle(connection)

    async def get_connection_options(self) -> dict[str, Any]:
        """Return the arguments of `psycopg.connect` for this database, including the password."""
        self._check_usable()
        if self._own_pool is not None:
            return self._url_options
        async with self._borrow_connection() as connection:
            return {**connection.info.get_parameters(), "password": connection.info.password or None}

    async def close(self) -> None:
        """Close slimvec's own pool. A caller's connection or pool stays open."""
        self._is_closed = True
        if self._own_pool is not None:
            await self._own_pool.close()

    def _check_usable(self) -> None:
        if self._is_closed:
            raise CollectionClosedError
        if self._own_pool is None and os.getpid() != self._process_id:
            raise StateError(
                f"the {type(self._target).__name__} passed to slimvec.open belongs to process "
                f"{self._process_id}, and cannot be used after a fork; connect in this process, or open a URL"
            )

    def _can_reconnect(self, connection: AnyConnection) -> bool:
        """Return whether to retry: a pooled connection can break while it is idle, as in a restart."""
        return connection.broken and (self._own_pool is not None or self._is_caller_pool)

    async def _fetch_with_reconnect(
        self,
        query: Composable,
        params: Parameters = (),
        *,
        prepare: bool | None = False,
        lock_timeout: float | None = None,
    ) -> list[TupleRow]:
        is_last_attempt = False
        while True:
            async with self._borrow_connection() as connection:
                # A savepoint keeps an error, such as a malformed id, from aborting the caller's transaction.
                # Prepared searches take no such input, and skip its two round trips.
                is_in_transaction = connection.pgconn.transaction_status == TransactionStatus.INTRANS
                needs_savepoint = prepare is False and is_in_transaction
                try:
                    if lock_timeout is None and not self.read_only and not needs_savepoint:
                        return await session.fetch_rows(connection, query, params, prepare=prepare)
                    async with session.open_transaction(connection, lock_timeout):
                        if self.read_only:
                            await session.execute_statement(connection, SQL("SET TRANSACTION READ ONLY"))
                        return await session.fetch_rows(connection, query, params, prepare=prepare)
                except psycopg.Error:
                    if is_last_attempt or not self._can_reconnect(connection):
                        raise
            is_last_attempt = True

    @asynccontextmanager
    async def _borrow_connection(self) -> AsyncIterator[AnyConnection]:
        self._check_usable()
        if self._own_pool is not None:
            async with self._own_pool.borrow_connection() as connection:
                yield connection
        elif self._is_caller_pool:
            async with (
                session.enter_context(self._target.connection()) as pooled,
                session.lock_connection(pooled) as handle,
            ):
                yield handle
        else:
            async with session.lock_connection(self._target) as handle:
                yield handle


class SyncDatabase:
    """A blocking `Database` with plain methods, for scans and lifecycle steps."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.read_only = database.read_only

    def fetch_rows(self, query: Composable, params: Parameters = ()) -> list[TupleRow]:
        """Return the rows of a maintenance statement."""
        return run_sync(self._database.fetch_rows(query, params, maintenance=True))

    def fetch_value(self, query: Composable) -> Any:
        """Return the first value of a maintenance statement, or None if there is no row."""
        return run_sync(self._database.fetch_value(query, maintenance=True))

    def is_in_transaction(self) -> bool:
        """Return whether the caller's connection has a transaction open."""
        return run_sync(self._database.is_in_transaction())

    def open_connection(self) -> psycopg.Connection[TupleRow]:
        """Return a new autocommit connection to the same database, which the caller closes."""
        with translate_errors():
            options = run_sync(self._database.get_connection_options())
            return psycopg.connect(**options, autocommit=True, prepare_threshold=None)


def _parse_url(url: str) -> dict[str, Any]:
    url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", url)
    invalid_url = InputError(
        "cannot parse the PostgreSQL URL; expected postgresql://user:password@host:port/database, with "
        "characters such as @, / and % percent-encoded, or the password in PGPASSWORD"
    )
    if re.match(r"postgresql://[^/@]*[/@][^?]*@", url):
        raise invalid_url
    try:
        return {"fallback_application_name": "slimvec", **conninfo_to_dict(url), "client_encoding": "utf8"}
    except psycopg.Error:
        raise invalid_url from None  # libpq quotes the invalid part, which is often part of the password.
