"""Reads a table's description from the catalog. The typed dicts are the JSON of sql/catalog.sql."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NotRequired, TypedDict

from psycopg.sql import SQL, Composable

from slimvec.adapter import CacheGroup, Metric
from slimvec.errors import BackendError, FormatError, validate_format_version
from slimvec_pgvector.sql import compose_fragment, compose_statement

# Runs a query, and returns its one text value.
type ScalarQueryExecutor = Callable[[Composable], Awaitable[str | None]]

RECORD_FORMAT = 1
CACHE_TTL_SECONDS = 1.0  # how long a client uses a description; unshrink waits for it to expire
DESCRIPTION_CACHES = CacheGroup()  # invalidated whenever this process changes a table's state
_MIN_EXTENSION_VERSION = (0, 8, 0)


class StoredRecord(TypedDict, total=False):
    """The JSON that `slimvec_state()` returns. The keys are a stored format."""

    format: int
    dim: int
    metric: Metric
    state: str  # `State.to_json()`
    scans: dict[str, int]  # each original index's scan count at the switch or the last rejected finalize
    retired: dict[str, dict[str, Any]]  # each dropped `VectorIndex`, serialized


class SchemaDescription(TypedDict):
    name: str
    accessors: dict[str, str]  # the column that each of _k1, _k2, ... and _v returns
    is_published: bool
    record: NotRequired[StoredRecord]


class ExtensionDescription(TypedDict):
    schema: str  # quoted
    version: str
    type_oids: dict[str, int]


class UniqueKeyDescription(TypedDict):
    is_primary: bool
    operator_schemas: dict[str, str]  # by column name, in key order; quoted


class TableDescription(TypedDict):
    oid: int
    schema: str
    name: str
    kind: str  # pg_class.relkind
    owner: str
    has_row_security: bool
    is_row_security_active: bool
    can_update: bool
    encoding: str
    same_name_count: int
    columns: list[dict[str, Any]] | None  # the fields of `Column`
    unique_keys: list[UniqueKeyDescription] | None
    slimvec_schemas: list[SchemaDescription] | None
    extension: ExtensionDescription | None


class CatalogSnapshot(NamedTuple):
    """A table's description, or None if it does not exist, and a fingerprint that changes with it."""

    fingerprint: str | None = None
    description: TableDescription | None = None


async def refresh_snapshot(
    execute: ScalarQueryExecutor, table_name: str, previous: CatalogSnapshot
) -> CatalogSnapshot:
    """Return the current snapshot of the quoted `table_name`: `previous` itself if nothing changed."""
    fingerprint = await execute(compose_statement("select_fingerprint", table_name=table_name))
    if fingerprint == previous.fingerprint:
        return previous
    return CatalogSnapshot(fingerprint, await describe_table(execute, table_name))


async def describe_table(execute: ScalarQueryExecutor, table_name: str) -> TableDescription | None:
    """Return the description of the quoted `table_name`, or None if it does not exist."""
    text = await execute(compose_statement("describe_table", table_name=table_name))
    if text is None:
        return None
    description: TableDescription = json.loads(text)
    description["extension"] = await describe_extension(execute)
    for schema in description["slimvec_schemas"] or ():
        if schema["is_published"]:
            record_text = await execute(compose_fragment(t"SELECT {SQL(schema['name'])}.slimvec_state()"))
            schema["record"] = _parse_record(record_text or "", schema["name"])
    return description


async def describe_extension(execute: ScalarQueryExecutor) -> ExtensionDescription | None:
    """Return the description of pgvector, or None if it is not installed."""
    text = await execute(compose_statement("describe_extension"))
    return json.loads(text) if text else None


def parse_extension_version(extension: ExtensionDescription) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", extension["version"])))


def validate_extension(extension: ExtensionDescription | None) -> ExtensionDescription:
    """Return `extension`. Raise `BackendError` if pgvector is missing or too old."""
    if extension is None:
        raise BackendError("pgvector is not installed in this database; run CREATE EXTENSION vector")
    if parse_extension_version(extension) < _MIN_EXTENSION_VERSION:
        raise BackendError(
            f"the database has pgvector {extension['version']}, and slimvec needs 0.8.0 or later; "
            "install it and run ALTER EXTENSION vector UPDATE"
        )
    return extension


def _parse_record(text: str, schema_name: str) -> StoredRecord:
    try:
        record: StoredRecord = json.loads(text)
        format_version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(
            f"{schema_name}.slimvec_state() is corrupt; restore or drop the schema {schema_name}"
        ) from error
    validate_format_version(schema_name, format_version, RECORD_FORMAT)
    return record
