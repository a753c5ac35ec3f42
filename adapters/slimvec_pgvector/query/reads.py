"""Reads rows by id, in key order, or as a random sample."""

from collections.abc import Iterator

from psycopg.rows import TupleRow
from psycopg.sql import Composable

from slimvec.adapter import Id, Rows, get_batch_size
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver import wire
from slimvec_pgvector.driver.database import Database, SyncDatabase
from slimvec_pgvector.query.payloads import NO_PAYLOAD, get_payload_codec
from slimvec_pgvector.sql import EMPTY, TRUE, compose_fragment


async def get_rows(database: Database, table: Table, ids: list[Id]) -> Rows:
    """Return the rows that exist among `ids`."""
    valid_ids = table.key.select_valid_ids(ids)
    query = table.compose_statement("get_rows", payload=get_payload_codec(table).expression)
    results = await database.fetch_rows(query, table.key.encode_ids(valid_ids))
    # A row keeps the requested id, because the stored one can differ, as in case under citext.
    return _decode_rows(table, [valid_ids[ordinal - 1] for ordinal, _, _ in results], results)


def scan_rows(database: SyncDatabase, table: Table, *, payloads: bool) -> Iterator[Rows]:
    """Yield every row that has a vector, in batches in key order."""
    page_size = get_batch_size(table.dim)
    payload = get_payload_codec(table).expression if payloads else NO_PAYLOAD
    order_clause = compose_fragment(
        t"ORDER BY {table.key.build_order(table.key.qualify_columns())} LIMIT {page_size}"
    )

    def fetch_page(condition: Composable, params: list[str]) -> list[TupleRow]:
        query = table.compose_statement(
            "scan_rows", payload=payload, sample_clause=EMPTY, condition=condition, order_clause=order_clause
        )
        return database.fetch_rows(query, params)

    for page in table.key.iterate_pages(fetch_page, page_size):
        yield _decode_rows(table, [table.key.decode_id(result) for result in page], page)


def fetch_sample(database: SyncDatabase, table: Table, *, fraction: float, seed: int) -> Rows:
    """Return each row with probability `fraction`, without payloads."""
    sample_clause = compose_fragment(t"TABLESAMPLE BERNOULLI ({100 * fraction}) REPEATABLE ({int(seed)})")
    query = table.compose_statement(
        "scan_rows", payload=NO_PAYLOAD, sample_clause=sample_clause, condition=TRUE, order_clause=EMPTY
    )
    results = database.fetch_rows(query)
    return _decode_rows(table, [table.key.decode_id(result) for result in results], results)


def _decode_rows(table: Table, ids: list[Id], results: list[TupleRow]) -> Rows:
    """Decode results that end with a vector and a payload."""
    codec = get_payload_codec(table)
    vectors = wire.decode_vectors([vector for *_, vector, _ in results], table.dim)
    return Rows(ids, vectors, [codec.decode_payload(payload) for *_, payload in results])
