"""Converts ids and lists to SQLite parameters."""

import sqlite3
from collections.abc import Sequence
from itertools import batched
from typing import Any

from slimvec.errors import InputError
from slimvec.model.rows import Id, is_int64

type SqlValue = int | float | str | bytes | None
type SqlRow = tuple[Any, ...]  # the column types depend on the statement
type EncodedId = int | str | bytes

_MAX_PARAMETERS_PER_STATEMENT = 10_000


def encode_id(row_id: Id) -> EncodedId:
    """Return `row_id` as SQLite stores it. An int beyond 64 bits becomes a blob of its digits."""
    if isinstance(row_id, tuple):
        raise InputError(f"id {row_id!r:.60} is a tuple; the embedded store takes ints and strings")
    return str(row_id).encode() if isinstance(row_id, int) and not is_int64(row_id) else row_id


def decode_id(encoded_id: EncodedId) -> Id:
    """Invert `encode_id`."""
    return int(encoded_id) if isinstance(encoded_id, bytes) else encoded_id


def select_in(
    db: sqlite3.Connection, statement: str, values: Sequence[SqlValue], *leading_parameters: SqlValue
) -> list[SqlRow]:
    """Run a `statement` that ends in IN for any number of `values`, and return all rows."""
    rows = []
    for batch in batched(values, _MAX_PARAMETERS_PER_STATEMENT, strict=False):
        placeholders = ",".join("?" * len(batch))
        rows += db.execute(f"{statement} ({placeholders})", (*leading_parameters, *batch)).fetchall()
    return rows
