"""Writes and audits the codes of existing rows. The client projects the vectors, to save server CPU."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from operator import methodcaller
from typing import NamedTuple, cast

from psycopg.sql import SQL, Composable

from slimvec.adapter import Audit, audit_batches, get_batch_size, map_batches, wait_until
from slimvec_pgvector.driver import wire
from slimvec_pgvector.migration.coordinator import Coordinator
from slimvec_pgvector.migration.encoder import Code
from slimvec_pgvector.migration.schema import build_set_owner_role
from slimvec_pgvector.migration.version_sql import VersionStatements
from slimvec_pgvector.sql import TRUE, compose_fragment

type KeyText = tuple[str, ...]  # the text of each key column

_MAX_BATCH_SIZE = 1_000  # rows that one statement locks


class _CodeMismatch(NamedTuple):
    key: KeyText
    row_version: str  # the xmin of the row that was read
    stored: Code | None
    expected: Code


class _BatchResult(NamedTuple):
    keys: list[KeyText]
    written_count: int
    skipped_count: int  # rows that a writer had locked


def fill_codes(
    coordinator: Coordinator, version: VersionStatements, *, cursor: str | None, worker_count: int
) -> Iterator[tuple[str, int]]:
    """Write every missing code, starting after `cursor`. Yield (cursor, codes written) after each batch."""
    partition_oids = _list_partition_oids(coordinator, version)
    is_missing = version.compose_statement("code_is_missing")
    # An interrupted run may have skipped locked rows before its cursor, so a resumed run makes two passes.
    start_keys: list[KeyText] = [tuple(json.loads(cursor)), ()] if cursor else [()]
    with ExitStack() as stack:
        connections = [
            stack.enter_context(closing(Coordinator(coordinator.database))) for _ in range(worker_count)
        ]
        workers = [partial(_fill_batch, connection, version) for connection in connections]
        for start_key in start_keys:
            incomplete_batches = []
            batches = _iterate_key_batches(coordinator, version, is_missing, start_key)
            results = cast("Generator[_BatchResult]", map_batches(workers, batches))
            for result in stack.enter_context(closing(results)):
                if result.skipped_count:
                    incomplete_batches.append(result.keys)
                next_cursor = json.dumps(result.keys[-1])
                yield next_cursor, result.written_count
            for keys in incomplete_batches:
                yield next_cursor, _repair_batch(coordinator, version, keys)
    coordinator.execute(version.compose_statement("mark_partitions_complete"), [partition_oids])


def audit_codes(coordinator: Coordinator, version: VersionStatements, *, repair: bool) -> Audit:
    """Compare each code with its row. Both come from one snapshot, so writers cause no false mismatch."""

    def audit_batch(keys: list[KeyText]) -> Audit:
        mismatches = _find_mismatches(coordinator, version, keys)
        if repair and mismatches:
            _repair_batch(coordinator, version, [mismatch.key for mismatch in mismatches])
        missing_count = sum(mismatch.stored is None for mismatch in mismatches)
        return Audit(missing=missing_count, stale=len(mismatches) - missing_count)

    partition_oids = _list_partition_oids(coordinator, version)
    audit = audit_batches(audit_batch, _iterate_key_batches(coordinator, version, TRUE))
    orphans = _build_orphan_query(version, include_zero_vectors=True)
    audit += Audit(
        orphan=coordinator.fetch_value(compose_fragment(t"SELECT count(*) FROM ({orphans}) orphans"))
    )
    if repair:
        delete_orphans(coordinator, version, include_zero_vectors=True)
        coordinator.execute(version.compose_statement("mark_partitions_complete"), [partition_oids])
    return audit


def repair_triggers_and_security(coordinator: Coordinator, version: VersionStatements) -> None:
    """Enable disabled triggers, and extend row-level security to the codes if the table now has it."""
    table = version.table
    [(has_disabled_trigger, lacks_security)] = coordinator.execute(
        version.compose_statement("select_required_repairs")
    )
    if has_disabled_trigger:
        coordinator.run_transaction(table, [version.compose_statement("enable_triggers")], locks_table=True)
    if lacks_security:
        coordinator.run_transaction(
            table, [build_set_owner_role(table), *version.build_access_control()], locks_table=True
        )


def delete_orphans(
    coordinator: Coordinator, version: VersionStatements, *, include_zero_vectors: bool = False
) -> None:
    """Delete codes without a row, such as a REPEATABLE READ writer leaves during the backfill."""
    orphans = _build_orphan_query(version, include_zero_vectors=include_zero_vectors)
    coordinator.execute(version.compose_statement("delete_orphans", orphans=orphans))


def _build_orphan_query(version: VersionStatements, *, include_zero_vectors: bool) -> Composable:
    """Select codes without a row. Finding those of zero vectors under cosine reads every vector."""
    table = version.table
    is_scorable: Composable = TRUE
    if include_zero_vectors and table.metric == "cosine":
        schema = table.extension_schema
        is_scorable = compose_fragment(
            t"{schema}.vector_norm({table.vector_column.build_reference()}::{schema}.vector) > 0"
        )
    return version.compose_statement("select_orphans", is_scorable=is_scorable)


def _list_partition_oids(coordinator: Coordinator, version: VersionStatements) -> list[int]:
    return [oid for oid, _ in coordinator.execute(version.compose_statement("list_leaf_partitions"))]


def _iterate_key_batches(
    coordinator: Coordinator, version: VersionStatements, condition: Composable, after: KeyText = ()
) -> Iterator[list[KeyText]]:
    page_size = min(_MAX_BATCH_SIZE, get_batch_size(version.table.dim))

    def fetch_page(page_condition: Composable, params: list[str]) -> list[KeyText]:
        query = version.compose_statement(
            "select_key_page", page_condition=page_condition, condition=condition, page_size=page_size
        )
        return coordinator.execute(query, params).fetchall()

    return version.table.key.iterate_pages(fetch_page, page_size, after)


def _repair_batch(coordinator: Coordinator, version: VersionStatements, keys: list[KeyText]) -> int:
    """Write the missing and stale codes of `keys`, waiting for row locks. Return the number written."""
    written_count = 0

    def try_write() -> bool:
        nonlocal written_count
        result = _fill_batch(coordinator, version, keys)
        written_count += result.written_count
        return not result.skipped_count

    def describe_blocker() -> str:
        # Row locks are not in pg_locks. Waiting briefly for one skipped row reveals its holder.
        if mismatches := _find_mismatches(coordinator, version, keys):
            lock_row = methodcaller(
                "execute", version.compose_statement("lock_rows"), _transpose_rows([mismatches[0].key])
            )
            coordinator.try_transaction([SQL("SET LOCAL lock_timeout = '200ms'"), lock_row])
        return coordinator.describe_blocker(version.table)

    wait_until(try_write, describe_blocker)
    return written_count


def _fill_batch(connection: Coordinator, version: VersionStatements, keys: list[KeyText]) -> _BatchResult:
    """Write the missing and stale codes of `keys`, skipping locked rows."""
    mismatches = _find_mismatches(connection, version, keys)
    if not mismatches:
        return _BatchResult(keys, 0, 0)
    params = [
        *_transpose_rows([mismatch.key for mismatch in mismatches]),
        [mismatch.row_version for mismatch in mismatches],
        [mismatch.expected.norm for mismatch in mismatches],
        version.encode_code_array([mismatch.expected for mismatch in mismatches]),
    ]
    written_count = connection.execute(version.build_batch_write(), params).rowcount
    return _BatchResult(keys, written_count, len(mismatches) - written_count)


def _find_mismatches(
    connection: Coordinator, version: VersionStatements, keys: list[KeyText]
) -> list[_CodeMismatch]:
    """Return the rows among `keys` whose code is missing or stale."""
    rows = connection.execute(version.compose_statement("read_batch"), _transpose_rows(keys)).fetchall()
    vectors = wire.decode_vectors([vector for *_, vector, _, _ in rows], version.table.dim)
    mismatches = []
    for row, expected in zip(rows, version.encoder.encode_vectors(vectors), strict=True):
        *key, row_version, _, stored_norm, stored_data = row
        stored = None if stored_data is None else Code(stored_norm, stored_data)
        if expected and (stored is None or not version.encoder.are_codes_close(stored, expected)):
            mismatches.append(_CodeMismatch(tuple(key), row_version, stored, expected))
    return mismatches


def _transpose_rows(keys: Sequence[KeyText]) -> list[list[str]]:
    return [list(column) for column in zip(*keys, strict=True)]
