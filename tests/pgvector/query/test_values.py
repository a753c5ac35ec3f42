"""Ids and payload values are unchanged by a read followed by a write or a filter."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

import slimvec
from slimvec.model.filters import matches_filter, parse_filter
from tests.pgvector.support import get_ids

VECTOR = [1, 0]
UNUSUAL_SETTINGS = (
    "-c datestyle=SQL,DMY -c timezone=Asia/Kolkata -c extra_float_digits=0 -c bytea_output=escape"
)


@pytest.mark.parametrize(
    ("key_type", "expression"),
    [
        ("timestamptz", "'2024-01-01Z'::timestamptz + n * interval '30 minutes'"),
        ("timestamp", "'2024-01-01'::timestamp + n * interval '25 hours 0.5 seconds'"),
        ("date", "'2024-01-01'::date + n"),
        ("float8", "n / 7.0"),
        ("float4", "n / 7.0"),
        ("bytea", "int4send(n)"),
    ],
)
def test_ids_round_trip_under_any_session_settings(db, key_type, expression):
    db.execute(f"CREATE TABLE docs (id {key_type} PRIMARY KEY, embedding vector(2), n int)")
    db.execute(f"INSERT INTO docs SELECT {expression}, '[1,0]', n FROM generate_series(1, 20) n")
    with db.connect(options=UNUSUAL_SETTINGS) as connection, slimvec.open(connection, table="docs") as docs:
        hits = docs.search(VECTOR, 20)
        assert [row.payload["n"] for row in docs.get(get_ids(hits))] == list(range(1, 21))
    with db.open() as docs:
        docs.delete([hits[1].id])
        assert db.fetch_value("SELECT array_agg(n ORDER BY n) FROM docs") == [1, *range(3, 21)]
        assert docs.search(VECTOR, 1)[0].id == db.fetch_value("SELECT id::text FROM docs WHERE n = 1")


@pytest.mark.parametrize(("key_type", "value"), [("int[]", "{1}"), ("pair", "(1,2)"), ("jsonb", '{"a": 1}')])
def test_unsupported_key_is_rejected_at_open(db, key_type, value):
    db.execute(
        f"CREATE TYPE pair AS (a int, b int); CREATE TABLE docs (id {key_type} PRIMARY KEY, v vector(2))"
    )
    db.execute(f"INSERT INTO docs VALUES ('{value}', '[1,0]')")
    with pytest.raises(slimvec.InputError, match=r"key column 'id' .* unsupported"):
        db.open()


@pytest.mark.parametrize(
    ("column_type", "value", "stored_text"),
    [
        ("timestamp", datetime.fromisoformat("2024-01-01T12:00-08:00"), "2024-01-01 20:00:00"),
        ("bytea", b"\0\1abc", r"\x0001616263"),
        ("numeric", "12345678901234567.89", "12345678901234567.89"),
        ("numeric", "1" * 30, "1" * 30),
        ("numeric", 2.5, "2.5"),
        ("float8", 1.2345678901234567e18, "1.2345678901234568e+18"),
        ("jsonb", 6.02e23, "602000000000000000000000.0"),
    ],
)
def test_column_value_round_trips(db, column_type, value, stored_text):
    db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, embedding vector(2), field {column_type})")
    with db.connect(options=UNUSUAL_SETTINGS) as connection, slimvec.open(connection, table="docs") as docs:
        docs.upsert([1], [VECTOR], [{"field": value}])
        [row] = docs.get([1])
        docs.upsert([2], [VECTOR], [row.payload])
    assert db.execute("SELECT field::text FROM docs") == [(stored_text,)] * 2
    with db.open() as docs:
        for operand in (value, row.payload["field"]):
            assert get_ids(docs.search(VECTOR, where={"field": operand})) == [1, 2]


def test_large_json_floats_stay_floats(db):
    payload = {"values": [6.02e23, -1.2345678901234567e18, 1e300], "integer": 2**64 - 1}
    with db.open(dim=2) as docs:
        docs.upsert([1], [VECTOR], [payload])
        db.execute("""INSERT INTO docs VALUES ('2', '[1,0]', '{"f": 6.02e23}')""")
        assert [row.payload for row in docs.get([1, 2])] == [payload, {"f": 6.02e23}]


@pytest.mark.parametrize("column_type", ["text", "jsonb"])
def test_time_filters_match_reference_near_and_far_from_bound(db, column_type):
    bound = datetime(2024, 5, 1, 12, tzinfo=UTC)
    suffixes = ["", "T12:00Z", "t00:01+23:59", " 23:59:60.5-23:59", "T14:00:00+02", "T12", "_run"]
    texts = [f"{(bound + timedelta(days)).date()}{suffix}" for days in range(-4, 5) for suffix in suffixes]
    payloads = [{"t": text} for text in [*texts, "0001-01-01", "9999-12-31", "2024-06-31", "z", ""]]
    operands = [bound, "2024-05-01", "2024-05-01T23:00-12:00", datetime.min, datetime.max]
    filters = [{"t": {operator: operand}} for operator in ("$lt", "$gte", "$eq") for operand in operands]
    db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, embedding vector(2), t {column_type})")
    with db.open() as docs:
        docs.upsert(range(len(payloads)), [VECTOR] * len(payloads), payloads)
        for where in filters:
            expected = [
                key
                for key, payload in enumerate(payloads)
                if matches_filter(parse_filter(where), key, payload)
            ]
            assert get_ids(docs.search(VECTOR, 100, where=where)) == expected, where


def test_count_obeys_statement_timeout(db):
    db.open(dim=2).close()
    with (
        psycopg.connect(db.url, options="-c statement_timeout=300") as connection,
        slimvec.open(connection, table="docs") as docs,
        db.connect() as blocker,
    ):
        assert len(docs) == 0
        blocker.execute("SET idle_in_transaction_session_timeout = '20s'; BEGIN; LOCK docs")
        with pytest.raises(slimvec.BackendError, match="statement timeout"):
            len(docs)
