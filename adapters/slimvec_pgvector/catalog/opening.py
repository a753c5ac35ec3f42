"""Finds or creates the table that the options of `slimvec.open` name."""

import re
from collections.abc import Sequence
from dataclasses import replace

from psycopg.sql import SQL, Identifier

from slimvec.adapter import Metric, Rows
from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.rows import is_int64
from slimvec_pgvector.catalog.description import (
    TableDescription,
    describe_extension,
    describe_table,
    validate_extension,
)
from slimvec_pgvector.catalog.indexes import parse_vector_indexes
from slimvec_pgvector.catalog.table import MANAGED_COMMENT_PREFIX, Table, resolve_table
from slimvec_pgvector.driver.database import BoundStatement, Database
from slimvec_pgvector.sql import compose_statement, validate_text

MAX_VECTOR_DIMENSION = 16_000
_IDENTIFIER_PATTERN = r'"(?:[^"]|"")+"|[^\W\d][\w$]*'
_MAX_IDENTIFIER_BYTES = 63


async def open_table(
    database: Database,
    *,
    table: str | None = None,
    column: str | None = None,
    key: str | Sequence[str] | None = None,
    dim: int | None = None,
    width: int | None = None,
    metric: Metric | None = None,
    sample: Rows | None = None,
    **unknown_options: object,
) -> Table:
    """Return the table, and detect its dimension and metric where the options do not give them."""
    if unknown_options:
        raise InputError(
            f"PostgreSQL has no option {min(unknown_options)!r}; "
            "expected table, column, key, width or text_field"
        )
    if not isinstance(table, str) or not table:
        raise InputError(f"table= (--table) is missing; {await _describe_vector_tables(database)}")
    key_names = _parse_key_names(key)
    description = await _find_table(database, table)
    if description is None and dim is not None and not database.read_only:
        await _create_table(
            database,
            table,
            column_name=column or "embedding",
            key_names=key_names or ["id"],
            key_type=_choose_key_type(sample),
            dim=dim,
            metric=metric or "cosine",
        )
        description = await _find_table(database, table)
    if description is None:
        remedy = (
            "A read-only open, as in a dry run, creates none"
            if database.read_only
            else "In Python, slimvec.open(..., dim=) creates one"
        )
        raise InputError(f"there is no table {table!r}; {await _describe_vector_tables(database)}. {remedy}")
    resolved = resolve_table(
        description, column_name=column, key_names=key_names, dim=width or dim, metric=metric
    )
    if width is not None and limits.validate_integer("width", width, 1, MAX_VECTOR_DIMENSION) != resolved.dim:
        raise InputError(
            f"width is {width}, but the column is declared or was shrunk with dimension {resolved.dim}"
        )
    if not resolved.dim:
        resolved = replace(resolved, dim=await _detect_dimension(database, resolved))
    if not resolved.is_managed:
        if resolved.schema_name is None:  # A shrunk table must open, or it could never be unshrunk.
            await _check_json_keys(database, resolved)
        if metric is None and not resolved.record:
            resolved = replace(resolved, metric=await _detect_metric(database, resolved))
    return resolved


def _parse_key_names(key: str | Sequence[str] | None) -> list[str] | None:
    if isinstance(key, str):
        return [name.strip() for name in key.split(",")]
    return None if key is None else list(key)


def _parse_sql_name(table_name: str) -> list[str] | None:
    """Return the parts of a name in SQL syntax, or None if it is not one."""
    match = re.fullmatch(rf"(?:({_IDENTIFIER_PATTERN})\.)?({_IDENTIFIER_PATTERN})", table_name)
    if match is None:
        return None
    parts = filter(None, match.groups())
    return [part[1:-1].replace('""', '"') if part.startswith('"') else part.lower() for part in parts]


def _fits_identifier(name: str) -> bool:
    return len(validate_text(name).encode()) <= _MAX_IDENTIFIER_BYTES


async def _find_table(database: Database, table_name: str) -> TableDescription | None:
    """Look up `table_name` verbatim, and then as a name in SQL syntax."""
    for parts in ([table_name], _parse_sql_name(table_name)):
        # PostgreSQL would truncate a longer name, and could find another table.
        if parts and all(map(_fits_identifier, parts)):
            description = await describe_table(database.fetch_value, Identifier(*parts).as_string())
            if description:
                return description
    return None


async def _describe_vector_tables(database: Database) -> str:
    names = await database.fetch_value(compose_statement("list_vector_tables"))
    return f"the tables with vectors are {names}" if names else "this database has no table with vectors"


async def _detect_dimension(database: Database, table: Table) -> int:
    rows = await database.fetch_rows(table.compose_statement("list_dimensions"), maintenance=True)
    dimensions: list[int] = [dimension for (dimension,) in rows]
    if len(dimensions) != 1:
        contents = f"vectors of the dimensions {dimensions}" if dimensions else "no vectors"
        raise InputError(
            f"column {table.vector_column.name!r} declares no dimension and contains {contents}; "
            "pass width= (--width)"
        )
    return dimensions[0]


async def _detect_metric(database: Database, table: Table) -> Metric:
    indexes = parse_vector_indexes(await database.fetch_value(table.compose_statement("list_vector_indexes")))
    indexes = [index for index in indexes if index.metric and index.covers_dimension(table.dim)] or indexes
    metrics = sorted({index.metric for index in indexes if index.metric})
    if len(metrics) > 1:
        raise InputError(f"{table.name} has indexes for {metrics}; choose one with metric= (--metric)")
    return metrics[0] if metrics else "cosine"


async def _check_json_keys(database: Database, table: Table) -> None:
    """Raise `InputError` if a jsonb key column contains a value that cannot be an id."""
    for column in table.key.columns:
        if column.type_name == "jsonb":
            query = table.compose_statement("select_non_scalar_key", key_column=column.build_reference())
            if json_type := await database.fetch_value(query, maintenance=True):
                raise InputError(
                    f"key column {column.name!r} of {table.name} contains an unsupported JSON {json_type}; "
                    "expected integers or strings, or choose another key with key= (--key)"
                )


def _choose_key_type(sample: Rows | None) -> SQL:
    ids = sample.ids if sample else []
    if ids and all(map(is_int64, ids)):
        return SQL("bigint")
    if ids and all(isinstance(row_id, str) for row_id in ids):
        return SQL("text")
    return SQL("jsonb")  # It distinguishes 7 from "7".


async def _create_table(
    database: Database,
    table_name: str,
    *,
    column_name: str,
    key_names: list[str],
    key_type: SQL,
    dim: int,
    metric: Metric,
) -> None:
    is_sql_syntax = "." in table_name or '"' in table_name
    name_parts = (_parse_sql_name(table_name) if is_sql_syntax else None) or [table_name]
    for name in (*name_parts, column_name, *key_names):
        if not _fits_identifier(name):
            raise InputError(
                f"the name {name!r:.80} exceeds PostgreSQL's limit of {_MAX_IDENTIFIER_BYTES} bytes"
            )
    if dim > MAX_VECTOR_DIMENSION:
        raise InputError(f"dim is {dim}; pgvector stores at most {MAX_VECTOR_DIMENSION:,} dimensions")
    if len(key_names) != 1:
        raise InputError(f"key is {key_names}; a new table takes one key column")
    creation_lock = BoundStatement(compose_statement("lock_table_creation"))
    if await describe_extension(database.fetch_value) is None:
        await database.execute_transaction(
            [creation_lock, BoundStatement(SQL("CREATE EXTENSION IF NOT EXISTS vector"))]
        )
    extension = validate_extension(await describe_extension(database.fetch_value))
    statement = compose_statement(
        "create_table",
        table=Identifier(*name_parts),
        key_name=Identifier(key_names[0]),
        key_type=key_type,
        vector_name=Identifier(column_name),
        extension_schema=SQL(extension["schema"]),
        dimension=dim,
        comment=MANAGED_COMMENT_PREFIX + metric,
    )
    await database.execute_transaction([creation_lock, BoundStatement(statement)])
