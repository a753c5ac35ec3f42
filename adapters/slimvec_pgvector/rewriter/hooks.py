"""Installs the rewriter between an application and its driver: psycopg, SQLAlchemy or Django."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, Protocol

import psycopg
from psycopg.sql import Composable

from slimvec.adapter import run_sync
from slimvec.errors import InputError
from slimvec_pgvector.driver.session import AnyConnection, fetch_rows, lock_connection
from slimvec_pgvector.rewriter.decisions import Decision, Rewriter
from slimvec_pgvector.rewriter.placeholders import DriverParameters


class SQLAlchemyEngine(Protocol):
    """A SQLAlchemy `Engine` or `AsyncEngine`."""

    @property
    def dialect(self) -> object: ...


class DjangoConnection(Protocol):
    """`django.db.connection`, or an entry of `django.db.connections`."""

    @property
    def alias(self) -> str: ...

    @property
    def execute_wrappers(self) -> object: ...


def register(
    target: AnyConnection | SQLAlchemyEngine | DjangoConnection, *, shortlist: int | None = None
) -> Rewriter:
    """Run the nearest-neighbor statements of `target` as two-pass searches.

    Each `SELECT ... ORDER BY column <=> query LIMIT ...` on a shrunk column gets one more condition, the
    shortlist. Other statements run unchanged. It can be called before or after the table is shrunk.

    Args:
        target: A psycopg connection or a SQLAlchemy engine, blocking or asyncio, or a Django connection.
            For a psycopg pool, call `register` from the pool's `configure` callback.
        shortlist: The number of rows to rescore, in place of the tuned number.

    Returns:
        The rewriter, whose `last` attribute is the `Decision` on the latest statement with a distance
        operator.

    Raises:
        InputError: `target` has an unsupported type, or `shortlist` is not a positive integer in range.
    """
    rewriter = Rewriter(shortlist=shortlist)
    if isinstance(target, psycopg.Connection | psycopg.AsyncConnection):
        _install_psycopg_hook(target, rewriter)
    elif hasattr(target, "dialect"):
        _install_sqlalchemy_hook(getattr(target, "sync_engine", target), rewriter)
    elif hasattr(target, "execute_wrappers"):
        _install_django_hook(target.alias, rewriter)
    else:
        raise InputError(
            f"cannot register a {type(target).__name__}; expected target to be a psycopg connection, a "
            "SQLAlchemy engine or a Django connection. For a psycopg pool, pass "
            "configure=slimvec_pgvector.register"
        )
    return rewriter


def rewrite(connection: psycopg.Connection[Any], statement: str) -> Decision:
    """Return the two-pass form of `statement`, for use from any client, without running it.

    The result remains valid through refits, until `unshrink`.

    Args:
        connection: A blocking psycopg connection, which is used only to read the catalog.
        statement: One SELECT, with $1, $2, ... for its parameters.

    Returns:
        A `Decision`. Its `statement` takes the same parameters. If the statement is unsupported or its column
        is not shrunk, `statement` is unchanged and `reason` says why.

    Raises:
        psycopg.Error: A catalog query failed.
    """
    execute = partial(_fetch_psycopg_value, connection)
    return run_sync(Rewriter().rewrite_statement(statement, None, execute, is_pyformat=False))


async def _fetch_psycopg_value(connection: AnyConnection, query: Composable) -> str | None:
    async with lock_connection(connection) as handle:
        rows = await fetch_rows(handle, query)
    return rows[0][0] if rows else None


def _install_psycopg_hook(connection: AnyConnection, rewriter: Rewriter) -> None:
    """Replace the cursor factory with a subclass whose `execute` rewrites its statement."""
    base: Any = getattr(connection.cursor_factory, "slimvec_base_class", connection.cursor_factory)
    is_raw_cursor = issubclass(base, psycopg.RawCursor | psycopg.AsyncRawCursor)

    async def rewrite_arguments(
        cursor: Any, query: object, params: DriverParameters
    ) -> tuple[object, DriverParameters]:
        text = query.as_string(cursor) if isinstance(query, Composable) else query
        if not isinstance(text, str):
            return query, params
        fetch_value = partial(_fetch_psycopg_value, cursor.connection)
        is_pyformat = params is not None and not is_raw_cursor
        decision = await rewriter.rewrite_statement(text, params, fetch_value, is_pyformat=is_pyformat)
        return (decision.statement, decision.params) if decision.rewritten else (query, params)

    def execute(self: object, query: object, params: DriverParameters = None, **options: object) -> object:
        return base.execute(self, *run_sync(rewrite_arguments(self, query, params)), **options)

    async def execute_async(
        self: object, query: object, params: DriverParameters = None, **options: object
    ) -> object:
        return await base.execute(self, *await rewrite_arguments(self, query, params), **options)

    method = execute if isinstance(connection, psycopg.Connection) else execute_async
    connection.cursor_factory = type(base.__name__, (base,), {"execute": method, "slimvec_base_class": base})


def _rewrite_over_dbapi(
    rewriter: Rewriter, connection: Any, text: str, params: DriverParameters, *, is_pyformat: bool
) -> Decision:
    """Decide on a statement, reading the catalog through any DB-API `connection`."""

    async def fetch_value(query: Composable) -> str | None:
        with closing(connection.cursor()) as cursor:
            cursor.execute(query.as_string())
            row = cursor.fetchone()
        return row[0] if row else None

    return run_sync(rewriter.rewrite_statement(text, params, fetch_value, is_pyformat=is_pyformat))


def _install_sqlalchemy_hook(engine: object, rewriter: Rewriter) -> None:
    from sqlalchemy import Connection, event
    from sqlalchemy.engine.default import DefaultExecutionContext

    def rewrite_before_execute(
        connection: Connection,
        cursor: object,
        text: str,
        params: DriverParameters,
        context: DefaultExecutionContext | None,
        executemany: bool,
    ) -> tuple[str, DriverParameters]:
        style = connection.dialect.paramstyle
        is_sent_verbatim = context is not None and context.no_parameters and not params
        if executemany or is_sent_verbatim or style not in ("pyformat", "numeric_dollar"):
            return text, params
        decision = _rewrite_over_dbapi(
            rewriter, connection.connection, text, params, is_pyformat=style == "pyformat"
        )
        return decision.statement, decision.params

    event.listen(engine, "before_cursor_execute", rewrite_before_execute, retval=True)


def _install_django_hook(alias: str, rewriter: Rewriter) -> None:
    from django.db import connections
    from django.db.backends.signals import connection_created

    def wrap_execute(
        execute: Callable[..., object],
        text: object,
        params: DriverParameters,
        many: bool,
        context: Mapping[str, Any],
    ) -> object:
        if not many and isinstance(text, str):
            connection = context["connection"].connection
            decision = _rewrite_over_dbapi(rewriter, connection, text, params, is_pyformat=params is not None)
            text, params = decision.statement, decision.params
        return execute(text, params, many, context)

    def install_wrapper(connection: Any, **signal_arguments: object) -> None:
        if connection.alias == alias and wrap_execute not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, wrap_execute)  # Django pops its own wrappers from the end.

    install_wrapper(connections[alias])
    connection_created.connect(install_wrapper, weak=False)  # Each thread has its own connection.
