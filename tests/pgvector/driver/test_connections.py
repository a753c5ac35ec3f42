"""Connection ownership: the caller's connection, slimvec's pool, forks, read-only mode and closing."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.pq import TransactionStatus
from psycopg.sql import SQL

import slimvec
from slimvec.adapter.sync import run_sync
from slimvec.adapter.waiting import poll_until
from slimvec_pgvector import register, rewrite
from tests.pgvector.interruption import RECIPE
from tests.pgvector.support import format_vector, replace_url_parts

NEAREST = "SELECT id FROM docs ORDER BY embedding <=> %s LIMIT 1"
SELECT_PROCESS_ID = SQL("SELECT pg_backend_pid()")
SESSION_COUNT = (
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'slimvec'"
)

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture
def vectors(db, sample):
    db.create_docs_table(sample.vectors[:300])
    return sample.vectors[:300]


def run_in_forks(function, process_count=1):
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=function, args=(index,)) for index in range(process_count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(20)
        process.kill()
        process.join()
    return [process.exitcode for process in processes]


@pytest.mark.parametrize("reader", ["register", "open_async"])
def test_rollback_discards_insert_concurrent_with_search(db, vectors, reader):
    async def search_and_insert():
        async with await psycopg.AsyncConnection.connect(db.url) as connection:
            if reader == "register":
                register(connection)
                search = connection.execute(NEAREST, [format_vector(vectors[0])])
            else:
                search = (await slimvec.open_async(connection, table="docs")).search(vectors[0])
            await asyncio.gather(search, connection.execute("INSERT INTO docs (id) VALUES (1000)"))
            await connection.rollback()

    asyncio.run(search_and_insert())
    assert db.fetch_value("SELECT count(*) FROM docs WHERE id = 1000") == 0


def test_rollback_discards_insert_concurrent_with_delete(db, vectors):
    async def delete_and_insert():
        async with await psycopg.AsyncConnection.connect(db.url) as connection:
            docs = await slimvec.open_async(connection, table="docs")
            await docs.get([1])  # loads the table metadata, so that the delete starts first
            await asyncio.gather(docs.delete([1]), connection.execute("INSERT INTO docs (id) VALUES (1000)"))
            await connection.rollback()

    asyncio.run(delete_and_insert())
    assert db.execute("SELECT id FROM docs WHERE id IN (1, 1000)") == []


def test_caller_connection_is_unchanged_during_statements(db, vectors):
    autocommit_values = set()
    with db.connect(autocommit=False) as connection:
        connection.execute("SET client_min_messages = log; SET debug_print_plan = on")
        connection.commit()
        connection.add_notice_handler(lambda notice: autocommit_values.add(connection.autocommit))
        with slimvec.open(connection, table="docs") as docs:
            docs.upsert([1, 2], vectors[1:3])
            assert docs.search(vectors[1], 1)[0].id == 1
        rewrite(connection, NEAREST.replace("%s", "$1"))
        assert connection.info.transaction_status == TransactionStatus.IDLE
    assert autocommit_values == {False}


def test_caller_transaction_keeps_its_settings_and_survives_errors(db, sample):
    db.execute("CREATE TABLE days (id date PRIMARY KEY, embedding vector(384))")
    db.execute("INSERT INTO days VALUES ('2030-01-01', %s)", format_vector(sample.vectors[0]))
    db.open(dim=384).close()
    with db.connect(autocommit=False) as connection:
        connection.execute("SET LOCAL statement_timeout = '50s'; SET LOCAL lock_timeout = '40s'")
        connection.execute("SELECT '[1]'::vector")  # loads pgvector's own settings
        settings = connection.execute("SHOW ALL").fetchall()
        for options in ({"read_only": True}, {"text_field": "body"}):
            with slimvec.open(connection, table="docs", **options) as docs:
                assert len(docs) == 0
        with slimvec.open(connection, table="days") as days, pytest.raises(slimvec.InputError):
            days.get(["not a date"])
        assert connection.execute("SHOW ALL").fetchall() == settings


def test_forked_processes_use_their_own_connections(db, vectors):
    with db.open() as docs:
        parent_pid = docs.adapter.sync_database.fetch_value(SELECT_PROCESS_ID)

        def search_rows(index):
            assert docs.adapter.sync_database.fetch_value(SELECT_PROCESS_ID) != parent_pid
            for key in range(index, 90, 3):
                assert docs.search(vectors[key], 1)[0].id == key
            docs.close()

        assert run_in_forks(search_rows, 3) == [0, 0, 0]
        assert run_in_forks(lambda index: docs.close()) == [0]
        assert docs.adapter.sync_database.fetch_value(SELECT_PROCESS_ID) == parent_pid


def test_caller_connection_after_fork_raises_state_error(db, vectors):
    with slimvec.open(db.connection, table="docs") as docs:

        def search_row(index):
            with pytest.raises(slimvec.StateError, match="after a fork"):
                docs.search(vectors[0])

        assert run_in_forks(search_row) == [0]
        assert len(docs) == 300


def test_close_releases_connections_and_threads(db, vectors):
    threads = set(threading.enumerate())
    docs = db.open()
    adapter = docs.adapter
    docs.close()
    docs.close()
    for call in (
        adapter.load_state,
        lambda: run_sync(adapter.count()),
        lambda: docs.delete([1]),
        docs.unshrink,
    ):
        with pytest.raises(slimvec.StateError, match="closed"):
            call()
    assert poll_until(lambda: db.fetch_value(SESSION_COUNT) == 0, timeout=10)
    assert set(threading.enumerate()) <= threads


def test_unclosed_collection_exits_silently(db, vectors):
    program = "import sys, slimvec; docs = slimvec.open(sys.argv[1], table='docs'); print(len(docs))"
    result = subprocess.run([sys.executable, "-c", program, db.url], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("300\n", "")


def test_async_collection_works_in_successive_event_loops(db, vectors):
    docs = slimvec.open_async(db.url, table="docs")

    async def count_concurrently(task_count):
        return await asyncio.gather(*(docs.count() for _ in range(task_count)))

    assert asyncio.run(count_concurrently(1)) == [300]
    assert asyncio.run(count_concurrently(20)) == [300] * 20
    asyncio.run(docs.close())
    assert poll_until(lambda: db.fetch_value(SESSION_COUNT) == 0, timeout=10)


def test_write_reconnects_after_idle_connection_is_terminated(db, vectors, caplog):
    with db.open() as docs:
        db.execute(SESSION_COUNT.replace("count(*)", "pg_terminate_backend(pid, 5000)"))
        docs.delete([1])
        assert len(docs) == 299
    assert not caplog.records


def test_open_rejects_async_connection(db, vectors):
    async def open_blocking():
        async with await psycopg.AsyncConnection.connect(db.url) as connection:
            with pytest.raises(slimvec.InputError, match="open_async"):
                slimvec.open(connection, table="docs")

    asyncio.run(open_blocking())


def test_open_async_uses_blocking_connection_off_the_event_loop(db, vectors):
    threads = set()
    db.execute("SET client_min_messages = log; SET debug_print_plan = on")
    db.connection.add_notice_handler(lambda notice: threads.add(threading.current_thread()))

    async def count_rows():
        async with slimvec.open_async(db.connection, table="docs") as docs:
            return await docs.count()

    assert asyncio.run(count_rows()) == 300
    assert threads
    assert threading.current_thread() not in threads


def test_read_only_collection_writes_nothing(db, sample):
    with db.open(dim=384) as docs:
        docs.upsert(range(300), sample.vectors[:300], [{"body": f"word{i}"} for i in range(300)])
    schema = db.dump_schema()
    with db.open(read_only=True, text_field="body", dim=384) as docs:
        assert docs.shrink(0.6, recipe=RECIPE, dry_run=True).statements
        assert 7 in [hit.id for hit in docs.search(sample.vectors[0], text="word7")]
        for call in (lambda: docs.delete([1]), lambda: docs.shrink(0.6, recipe=RECIPE)):
            with pytest.raises(slimvec.StateError, match="read_only=True"):
                call()
        with pytest.raises(slimvec.BackendError, match="read-only transaction"):
            run_sync(docs.adapter.database.fetch_rows(SQL("DELETE FROM docs RETURNING 1")))
    with pytest.raises(slimvec.InputError, match="no table 'missing'"):
        db.open("missing", read_only=True, dim=384)
    assert db.dump_schema() == schema


def test_connection_error_keeps_cause_without_password(db, caplog):
    url = replace_url_parts(db.url, user=db.owner, password="hunter2")
    with pytest.raises(slimvec.BackendError, match="password authentication failed") as caught:
        slimvec.open(url, table="docs")
    assert isinstance(caught.value.__cause__, psycopg.OperationalError)
    assert caught.value.__cause__.pgconn is None
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert not caplog.records


def test_read_in_pipeline_leaves_no_transaction_open(db, vectors):
    with db.connect(autocommit=False) as connection, slimvec.open(connection, table="docs") as docs:
        with connection.pipeline():
            assert docs.search(vectors[1], 1)[0].id == 1
        assert connection.info.transaction_status == TransactionStatus.IDLE


def test_close_lets_query_on_another_event_loop_finish(db, vectors):
    docs = slimvec.open_async(db.url, table="docs")
    asyncio.run(docs.count())
    with ThreadPoolExecutor(1) as executor, db.connect() as blocker:
        blocker.execute("BEGIN; LOCK docs")
        future = executor.submit(asyncio.run, docs.count())
        assert poll_until(lambda: db.fetch_value(f"{SESSION_COUNT} AND wait_event_type = 'Lock'"), timeout=10)
        asyncio.run(docs.close())
        blocker.rollback()
        assert future.result(timeout=10) == 300
