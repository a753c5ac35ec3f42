"""The requirements for shrinking a table."""

from typing import NamedTuple

from psycopg.sql import Identifier

from slimvec.errors import BackendError, InputError
from slimvec_pgvector.catalog.description import parse_extension_version
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import SyncDatabase
from slimvec_pgvector.migration.original_indexes import list_replaced_indexes
from slimvec_pgvector.sql import compose_fragment, compose_statement

_MIN_SERVER_MAJOR_VERSION = 14
_VERSION_NUMBERS_PER_MAJOR = 10_000
_MIN_SCHEMA_PUBLICATION_VERSION = 150_000  # the first server_version_num with FOR TABLES IN SCHEMA
_RECOMMENDED_EXTENSION_VERSION = (0, 8, 4)


class _PreflightFacts(NamedTuple):
    server_version: int
    role_name: str
    database_name: str
    is_read_only: bool
    is_owner: bool
    can_create_schema: bool
    is_row_security_forced: bool
    has_inheritance_children: bool


def check_requirements(database: SyncDatabase, table: Table, *, require_writable: bool) -> None:
    """Raise unless the current role can maintain a code for every row of the table."""
    [row] = database.fetch_rows(
        table.compose_statement("select_preflight_facts", opened_read_only=database.read_only)
    )
    facts, owner = _PreflightFacts(*row), table.description["owner"]
    major_version = facts.server_version // _VERSION_NUMBERS_PER_MAJOR
    if major_version < _MIN_SERVER_MAJOR_VERSION:
        raise BackendError(
            f"the server is PostgreSQL {major_version}; slimvec needs {_MIN_SERVER_MAJOR_VERSION} or later"
        )
    if table.description["kind"] not in ("r", "p") or facts.has_inheritance_children:
        raise InputError(
            f"{table.name} is a view, a foreign table or an inheritance parent, whose writes triggers "
            "cannot track; shrink the table that stores the rows"
        )
    if facts.is_read_only and require_writable:
        raise BackendError("this connection is read-only; migrate on the primary, as the table's owner")
    if not facts.is_owner:
        raise BackendError(
            f"role {facts.role_name!r} does not own {table.name}; connect as {owner!r} or a member of it"
        )
    if not facts.can_create_schema and table.schema_name is None:
        grant = compose_fragment(
            t"GRANT CREATE ON DATABASE {Identifier(facts.database_name)} TO {Identifier(facts.role_name)}"
        )
        raise BackendError(
            f"role {facts.role_name!r} cannot create slimvec's schema; run {grant.as_string()}"
        )
    if facts.is_row_security_forced:
        raise BackendError(
            f"{table.name} has FORCE ROW LEVEL SECURITY, so its owner {owner!r} cannot read every row to "
            "encode it; give that role BYPASSRLS, or use NO FORCE and connect the application as another role"
        )


def check_publications(database: SyncDatabase, table: Table) -> None:
    """Raise `BackendError` if a logical replication publication would include slimvec's tables."""
    queries = [
        compose_statement(
            "list_all_tables_publications", min_schema_publication_version=_MIN_SCHEMA_PUBLICATION_VERSION
        ),
        compose_statement("list_slimvec_schema_publications", schema_name=table.schema_name),
    ]
    rows = [row for query in queries for row in database.fetch_rows(query)]
    if rows:
        publication_names = ", ".join(dict.fromkeys(repr(name) for name, _ in rows))
        remedy = " ".join(statement for _, statement in rows)
        raise BackendError(
            f"publication {publication_names} would publish slimvec's own tables, which stops logical "
            "replication on every subscriber. Publish only your own schemas or tables, and add future ones "
            f"explicitly. As a superuser, run: {remedy}"
        )


def list_warnings(database: SyncDatabase, table: Table) -> list[str]:
    """Return what the table's owner should know before shrinking it."""
    warnings = ["Each server connection that searches or writes loads its own copy of the transform."]
    if parse_extension_version(table.extension) < _RECOMMENDED_EXTENSION_VERSION:
        warnings.append(
            f"pgvector {table.extension['version']} has HNSW vacuum bugs that 0.8.4 fixes; upgrade it."
        )
    if indexes := list_replaced_indexes(database, table):
        index_names = ", ".join(index.qualified_name for index in indexes)
        warnings.append(
            f"After finalize, DROP INDEX (even with IF EXISTS) and a plain CREATE INDEX of {index_names} "
            "fail until unshrink."
        )
    elif not table.is_managed and not table.record:
        warnings.append(
            f"The column has no {table.metric} index. If searches use another metric, pass --metric."
        )
    if not table.declares_dimension:
        warnings.append(
            f"The column declares no dimension; only its vectors of {table.dim} dimensions get codes."
        )
    if table.is_partitioned:
        warnings.append("After attaching a non-empty partition, searches are slower until check --repair.")
    return warnings
