"""Upserts and deletes. Both lock rows in key order, so that concurrent batches cannot deadlock."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import batched, groupby

from psycopg.sql import SQL, Composable

from slimvec.adapter import Id, Payload, Rows, get_batch_size
from slimvec.errors import InputError
from slimvec_pgvector.catalog.column import Column
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver import wire
from slimvec_pgvector.driver.database import BoundStatement, Database
from slimvec_pgvector.query.payloads import get_payload_codec
from slimvec_pgvector.sql import EMPTY, compose_fragment, create_parameter, join_list


async def upsert_rows(database: Database, table: Table, rows: Rows) -> None:
    """Write `rows` atomically. On a user's table, a column that a payload omits keeps its value."""
    if not table.is_managed:
        _check_payload_fields(table, rows)
    order = await _sort_rows(database, table, rows)
    has_mixed_fields = len({_get_written_fields(table, payload) for payload in rows.payloads}) > 1
    await database.execute_transaction(_iterate_upserts(table, rows, order), pipeline=has_mixed_fields)


async def delete_rows(database: Database, table: Table, ids: list[Id]) -> None:
    """Delete the rows that exist among `ids`."""
    # FOR UPDATE needs the UPDATE privilege and applies the UPDATE policies, which a DELETE does not.
    can_lock = table.description["can_update"] and not table.description["is_row_security_active"]
    statement = table.compose_statement(
        "delete_rows", locking_clause=SQL("FOR UPDATE OF d") if can_lock else EMPTY
    )
    await database.execute_transaction([BoundStatement(statement, table.key.encode_ids(ids))])


def _check_payload_fields(table: Table, rows: Rows) -> None:
    column_names = dict.fromkeys(column.name for column in table.payload_columns)
    for row_id, payload in zip(rows.ids, rows.payloads, strict=True):
        if unknown_fields := payload.keys() - column_names:
            raise InputError(
                f"the payload of id {row_id!r} has the field {min(unknown_fields)!r}, which is not a column "
                f"of {table.name}; expected some of {list(column_names)}"
            )


async def _sort_rows(database: Database, table: Table, rows: Rows) -> list[int]:
    """Return the indexes of `rows` in key order. Of ids that the key treats as equal, the last is kept."""
    if len(rows) == 1:
        return [0]
    key, fields = table.key, table.key.qualify_fields("s")
    collated_fields = (
        compose_fragment(t"{field}{column.collation}")
        for field, column in zip(fields, key.columns, strict=True)
    )
    query = table.compose_statement(
        "sort_keys", distinct_keys=join_list(collated_fields), input_order=key.build_order(fields)
    )
    [(indexes,)] = await database.fetch_rows(query, key.encode_ids(rows.ids, strict=True))
    return list(indexes or ())


def _get_written_fields(table: Table, payload: Payload) -> frozenset[str]:
    """Return the fields of `payload` that are written to columns of their own."""
    return frozenset(() if table.is_managed else payload)


def _iterate_upserts(table: Table, rows: Rows, order: list[int]) -> Iterator[BoundStatement]:
    """Yield a statement for each run of rows in `order` whose payloads have the same fields.

    A statement must not name an omitted column, so that its default applies and its UPDATE OF triggers do
    not fire. Grouping all rows by their fields would lock them out of key order.
    """
    codec, vector_oid = get_payload_codec(table), table.extension["type_oids"]["vector"]
    get_statement = cache(partial(_build_upsert, table))
    for fields, group in groupby(order, lambda index: _get_written_fields(table, rows.payloads[index])):
        for indexes in batched(group, get_batch_size(table.dim), strict=False):
            batch = rows.take(indexes)
            vectors = wire.encode_array([wire.encode_vector(vector) for vector in batch.vectors], vector_oid)
            payloads = [codec.encode_payload(row.id, row.payload) for row in batch]
            params = [*table.key.encode_ids(batch.ids, strict=True), vectors, payloads]
            yield BoundStatement(get_statement(fields), params)


def _build_upsert(table: Table, fields: frozenset[str]) -> Composable:
    values: list[Composable] = [*table.key.qualify_fields("s"), SQL("s._v")]
    payload_record: Composable = EMPTY
    if table.is_managed:
        columns = table.payload_columns
        values.append(SQL("s._payload"))
    else:
        columns = [
            column for column in table.payload_columns if column.name in fields and not column.is_generated
        ]
        values += (column.build_reference("p") for column in columns)
        if columns:
            definitions = join_list(
                compose_fragment(t"{column.identifier} {column.sql_type}") for column in columns
            )
            payload_record = compose_fragment(t", jsonb_to_record(s._payload) p({definitions})")
    key_columns = table.key.columns
    return table.compose_statement(
        "upsert_rows",
        target_columns=join_list(
            column.identifier for column in (*key_columns, table.vector_column, *columns)
        ),
        values=join_list(values),
        vectors=create_parameter(len(key_columns) + 1),
        payloads=create_parameter(len(key_columns) + 2),
        payload_record=payload_record,
        key_names=join_list(column.identifier for column in key_columns),
        assignments=join_list(map(_build_assignment, (table.vector_column, *columns))),
    )


def _build_assignment(column: Column) -> Composable:
    return compose_fragment(t"{column.identifier} = {column.build_reference('excluded')}")
