"""Translates psycopg errors into slimvec errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psycopg

from slimvec.errors import BackendError, InputError, redact_secrets


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise a psycopg error as `InputError` or `BackendError`, with a cause that contains no password."""
    try:
        yield
    except psycopg.Error as error:
        message = error.diag.message_primary or " ".join(str(error).split())
        # The error of a failed connection attempt holds the password in its `pgconn`.
        cause = error.with_traceback(None) if error.sqlstate else type(error)(redact_secrets(str(error)))
        if isinstance(error, psycopg.DataError | psycopg.IntegrityError):
            raise InputError(f"PostgreSQL rejected the input: {message}") from cause
        raise BackendError(f"PostgreSQL: {message}") from cause


def describe_processes(process_ids: Sequence[int] | None) -> str:
    """Name blocking server processes. PostgreSQL reports a prepared transaction as process 0."""
    names = [f"PostgreSQL process {pid}" if pid else "a prepared transaction" for pid in process_ids or ()]
    return ", ".join(dict.fromkeys(names)) or "another transaction"
