"""An upsert whose payloads have different fields is equivalent to upserting each row by itself."""

import asyncio
from contextlib import nullcontext

import pytest
from psycopg.pq import PipelineStatus, TransactionStatus

import slimvec

VECTOR = [1, 0]
ROW_COUNT = 200
ALTERNATING_PAYLOADS = [{"a": 1}, {"b": 2}] * (ROW_COUNT // 2)


def create_table(db, key_type="int", a_type="int"):
    db.execute(f"CREATE TABLE docs (id {key_type} PRIMARY KEY, embedding vector(2), a {a_type}, b int)")


def create_trigger(db, event, assignment):
    db.execute(
        f"CREATE FUNCTION modify_row() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN {assignment}; RETURN NEW; END $$;"
        f"CREATE TRIGGER modify_row BEFORE {event} ON docs FOR EACH ROW EXECUTE FUNCTION modify_row()"
    )


def fetch_columns(db):
    return db.execute("SELECT a, b FROM docs ORDER BY id")


def test_omitted_column_keeps_its_value_or_gets_its_default(db):
    create_table(db, a_type="int NOT NULL DEFAULT 7")
    db.execute("INSERT INTO docs VALUES (0, NULL, 1, 1), (1, NULL, 1, 1)")
    with db.open() as docs:
        docs.upsert(range(4), [VECTOR] * 4, [{"a": 2}, {"b": None}, {"a": 2}, {"b": 3}])
    assert fetch_columns(db) == [(2, 1), (1, None), (2, None), (7, 3)]


@pytest.mark.parametrize(
    ("key_type", "ids"),
    [("text", ["A", "B"]), ("timestamp(0)", ["2024-01-01 00:00:00.2", "2024-01-02 00:00:00.2"])],
)
def test_row_is_updated_when_stored_key_differs_from_id(db, key_type, ids):
    create_table(db, key_type)
    if key_type == "text":
        create_trigger(db, "INSERT", "NEW.id := lower(NEW.id)")
    with db.open() as docs:
        docs.upsert(ids, [VECTOR] * 2, [{"a": 1, "b": 1}] * 2)
        docs.upsert(ids, [VECTOR] * 2, [{"a": 2}, {"b": 2}])
    assert fetch_columns(db) == [(2, 1), (1, 2)]


def test_default_is_independent_of_search_path(db):
    create_table(db, a_type="serial")
    db.execute("CREATE SCHEMA other; CREATE SEQUENCE other.docs_a_seq START 9000")
    with db.connect() as connection, slimvec.open(connection, table="public.docs") as docs:
        assert len(docs) == 0
        connection.execute("SET search_path = other, public")
        docs.upsert([1, 2], [VECTOR] * 2, [{"a": 5}, {}])
    assert fetch_columns(db) == [(5, None), (1, None)]


def test_update_trigger_does_not_fire_for_omitted_column(db):
    create_table(db)
    create_trigger(db, "UPDATE OF a", "NEW.b := 1")
    with db.open() as docs:
        docs.upsert([1, 2], [VECTOR] * 2)
        docs.upsert([1, 2], [VECTOR] * 2, [{"a": 2}, {}])
    assert fetch_columns(db) == [(2, 1), (None, None)]


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_failure_names_its_cause_and_preserves_caller_transaction(db, caplog, in_pipeline):
    create_table(db, a_type="int CHECK (a > 0)")
    with db.connect(autocommit=False) as connection, slimvec.open(connection, table="docs") as docs:
        connection.execute("INSERT INTO docs (id) VALUES (-1)")
        for invalid_index in (0, ROW_COUNT // 2, ROW_COUNT - 1):
            payloads = ALTERNATING_PAYLOADS.copy()
            payloads[invalid_index] = {"a": 0}
            with (
                connection.pipeline() if in_pipeline else nullcontext(),
                pytest.raises(slimvec.Error, match="docs_a_check"),
            ):
                docs.upsert(range(ROW_COUNT), [VECTOR] * ROW_COUNT, payloads)
        assert connection.info.pipeline_status == PipelineStatus.OFF
        assert connection.info.transaction_status == TransactionStatus.INTRANS
        assert connection.execute("SELECT id FROM docs").fetchall() == [(-1,)]
    assert not caplog.records


def test_cancelled_upsert_writes_nothing_and_can_be_retried(db):
    create_table(db)
    arguments = (range(ROW_COUNT), [VECTOR] * ROW_COUNT, ALTERNATING_PAYLOADS)

    async def cancel_and_retry():
        async with slimvec.open_async(db.url, table="docs") as docs:
            assert await docs.count() == 0
            with db.connect(autocommit=False) as blocker:
                blocker.execute("INSERT INTO docs (id) VALUES (5)")
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(docs.upsert(*arguments), 1)
                blocker.rollback()
            assert await docs.count() == 0
            await docs.upsert(*arguments)

    asyncio.run(cancel_and_retry())
    assert fetch_columns(db) == [(1, None), (None, 2)] * (ROW_COUNT // 2)
