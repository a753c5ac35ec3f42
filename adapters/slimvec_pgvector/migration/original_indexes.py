"""Retires and restores the table's original vector indexes."""

import time

from psycopg.sql import SQL, Composable, Identifier

from slimvec.adapter import ProgressCallback
from slimvec.errors import StateError
from slimvec.model.serialization import deserialize_object, serialize_object
from slimvec_pgvector.catalog.indexes import VectorIndex, parse_vector_indexes
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import SyncDatabase
from slimvec_pgvector.migration.coordinator import Coordinator
from slimvec_pgvector.migration.schema import build_record_update
from slimvec_pgvector.sql import compose_fragment, compose_statement

_STATISTICS_DELAY_SECONDS = 1.1  # A busy server process reports its statistics once per second.


def list_replaced_indexes(database: SyncDatabase, table: Table) -> list[VectorIndex]:
    """Return the valid indexes for the table's metric and dimension, which slimvec's index replaces."""
    return [index for index in _list_indexes(database, table) if _is_replaced(index, table)]


def get_scan_counts(database: SyncDatabase, table: Table) -> dict[str, int]:
    return {index.qualified_name: index.scan_count for index in list_replaced_indexes(database, table)}


def check_indexes_unused(coordinator: Coordinator, table: Table) -> None:
    """Raise `StateError` if an index was scanned since the switch, or since this check last failed."""
    database = coordinator.database
    if not list_replaced_indexes(database, table):
        return
    time.sleep(_STATISTICS_DELAY_SECONDS)
    for index in list_replaced_indexes(database, table):
        new_scan_count = index.scan_count - table.record.get("scans", {}).get(index.qualified_name, 0)
        if new_scan_count > 0 and index.was_scanned_recently:
            coordinator.run_transaction(
                table, [build_record_update(table, {"scans": get_scan_counts(database, table)})]
            )
            noun = "search" if new_scan_count == 1 else "searches"
            raise StateError(
                f"index {index.qualified_name} served {new_scan_count:,} {noun} since the switch or the "
                "last finalize, and without it searches would scan the table. Move those readers to "
                f"slimvec_pgvector.register or {table.schema_name}.search and finalize again, or pass "
                "force=True (--force)"
            )


def retire_indexes(coordinator: Coordinator, table: Table) -> None:
    """Drop the indexes, in the transaction that records their definitions."""
    retired = _load_retired_indexes(table)
    partitioned_clauses = {
        index.build_using_clause(table.vector_column.identifier).as_string()
        for index in retired.values()
        if index.is_partitioned
    }
    records = dict(table.record.get("retired", {}))
    statements: list[Composable] = []
    for index in _list_indexes(coordinator.database, table):
        is_recorded = index.qualified_name in retired
        # An interrupted restore leaves invalid indexes, and partition indexes that have no parent yet.
        if is_recorded and not index.is_valid:
            statements += [_build_drop(index), _build_placeholder(table, index)]
        elif not is_recorded and index.partition and index.using_clause in partitioned_clauses:
            statements.append(_build_drop(index))
        elif _is_replaced(index, table):
            records[index.qualified_name] = serialize_object(index)
            statements += [_build_drop(index), _build_placeholder(table, index)]
    for name, index in retired.items():  # A restore can also stop between dropping a placeholder and a build.
        query = compose_statement(
            "is_name_available", index_name=name, schema_name=Identifier(index.schema).as_string()
        )
        if coordinator.fetch_value(query):
            statements.append(_build_placeholder(table, index))
    if statements:
        coordinator.run_transaction(
            table, [build_record_update(table, {"retired": records}), *statements], locks_table=True
        )


def restore_indexes(coordinator: Coordinator, table: Table, progress: ProgressCallback) -> None:
    """Rebuild the retired indexes without blocking writers. They stay recorded until all are valid."""
    for name, index in _load_retired_indexes(table).items():
        if coordinator.fetch_value(compose_statement("is_placeholder", index_name=name)):
            coordinator.execute(compose_fragment(t"DROP TYPE {index.identifier}"))
        relation_name = index.partition or table.name
        if not coordinator.fetch_value(compose_fragment(t"SELECT to_regclass({relation_name})::oid")):
            continue  # The partition was dropped.
        if not coordinator.keep_index_if_valid(index.identifier):
            _rebuild_index(coordinator, table, index, progress)
        if index.comment:
            coordinator.execute(compose_fragment(t"COMMENT ON INDEX {index.identifier} IS {index.comment}"))
    coordinator.execute(SQL("RESET default_tablespace"))
    coordinator.run_transaction(table, [build_record_update(table, {"retired": {}})])


def _list_indexes(database: SyncDatabase, table: Table) -> list[VectorIndex]:
    return parse_vector_indexes(database.fetch_value(table.compose_statement("list_vector_indexes")))


def _is_replaced(index: VectorIndex, table: Table) -> bool:
    return index.is_valid and index.metric == table.metric and index.covers_dimension(table.dim)


def _load_retired_indexes(table: Table) -> dict[str, VectorIndex]:
    return {
        name: deserialize_object(VectorIndex, fields)
        for name, fields in table.record.get("retired", {}).items()
    }


def _build_drop(index: VectorIndex) -> Composable:
    return compose_fragment(t"DROP INDEX {index.identifier}")


def _build_placeholder(table: Table, index: VectorIndex) -> Composable:
    return table.compose_statement("create_placeholder", index_name=index.identifier)


def _rebuild_index(
    coordinator: Coordinator, table: Table, index: VectorIndex, progress: ProgressCallback
) -> None:
    coordinator.execute(compose_fragment(t"SET default_tablespace = {index.tablespace}"))
    relation_name = index.partition or table.name
    using_clause = index.build_using_clause(table.vector_column.identifier)
    definition = compose_fragment(t"{Identifier(index.name)} ON {SQL(relation_name)} {using_clause}")
    if not index.is_partitioned:
        statement = compose_fragment(t"CREATE INDEX CONCURRENTLY {definition}")
        coordinator.build_index(table, statement, index_bytes=index.size_bytes, progress=progress)
        return
    indexed_partitions = {
        other.partition
        for other in _list_indexes(coordinator.database, table)
        if other.operator_class == index.operator_class
        and other.covers_dimension(table.dim) == index.covers_dimension(table.dim)
        and other.partition
        and coordinator.keep_index_if_valid(other.identifier)
    }
    leaf_query = compose_statement(
        "list_leaf_partitions", table_oid=compose_fragment(t"{relation_name}::regclass")
    )
    for _, partition_name in coordinator.execute(leaf_query).fetchall():
        if partition_name not in indexed_partitions:
            statement = compose_fragment(t"CREATE INDEX CONCURRENTLY ON {SQL(partition_name)} {using_clause}")
            coordinator.build_index(table, statement, index_bytes=index.size_bytes, progress=progress)
    # The parent index only attaches the partitions' indexes.
    coordinator.run_transaction(table, [compose_fragment(t"CREATE INDEX {definition}")], locks_table=True)
