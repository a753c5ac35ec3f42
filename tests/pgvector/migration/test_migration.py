"""Migrations under concurrent traffic, and their interruptions."""

import json
import random
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psycopg
import pytest

import slimvec
from slimvec.adapter.sync import run_sync
from slimvec_pgvector import register
from slimvec_pgvector.catalog.description import describe_table
from tests.conftest import fill_file_system
from tests.pgvector import cluster
from tests.pgvector.interruption import RECIPE, create_phase_callback, kill_during_step
from tests.pgvector.support import format_vector, get_ids, has_correct_codes
from tests.pgvector.traffic import run_traffic

FORMAT1_DUMP = Path(__file__).parents[1] / "format1.sql"
SEARCH = "SELECT id FROM slimvec_docs.search(%s, 10)"


class InjectedError(Exception):
    pass


def raise_injected_error():
    raise InjectedError


@pytest.mark.slow
def test_kill_in_each_phase_loses_no_write(db, sample, real_grace_period):
    db.create_docs_table(sample.vectors[:1200], index_metric="cosine")
    original_schema = db.dump_schema()
    with run_traffic(db, sample.vectors, 1200) as history, db.open() as docs:
        for phase in ("backfill", "index", "verify"):
            assert kill_during_step(db, "shrink", phase)
            assert (docs.status().active, docs.status().pending.phase) == (None, phase)
        assert "Resumed" in " ".join(docs.shrink(0.6, recipe=RECIPE).notes)
        first_version = docs.status().active
        docs.shrink(0.6, recipe="balanced48,f16", workers=3)
        assert has_correct_codes(docs)
        assert docs.revert().active == first_version
        assert docs.finalize(force=True).finalized
        assert has_correct_codes(docs)
        docs.unshrink()
    assert history.writes
    assert history.searches
    assert db.dump_schema() == original_schema


@pytest.mark.parametrize("kill_count", [10, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.slow
def test_kills_at_random_statements_lose_no_write(db, sample, kill_count, real_grace_period):
    db.create_docs_table(sample.vectors[:300], index_metric="cosine")
    original_schema, generator = db.dump_schema(), random.Random(kill_count)
    with run_traffic(db, sample.vectors, 300), db.open() as docs:
        while kill_count:
            is_shrunk = docs.status().shrunk
            step = generator.choice(["shrink", "revert", "finalize", "unshrink"]) if is_shrunk else "shrink"
            kill_count -= kill_during_step(db, step, generator.randint(1, 130 if step == "shrink" else 35))
            if not docs.status().shrunk and generator.random() < 0.4:
                docs.shrink(0.6, recipe=RECIPE)
            if active := docs.status().active:
                assert docs.adapter.audit(active, repair=False) == slimvec.adapter.Audit()
        docs.unshrink()
    assert db.dump_schema() == original_schema


@pytest.mark.slow
def test_shrink_resumes_after_terminated_connection(db, sample):
    db.create_docs_table(sample.vectors[:1500])
    terminate_query = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = "
        "current_database() AND application_name = 'slimvec'"
    )
    with db.open() as docs:
        for phase in ("backfill", "index", "verify"):
            with pytest.raises(slimvec.BackendError):
                docs.shrink(
                    0.6,
                    recipe=RECIPE,
                    progress=create_phase_callback(phase, lambda: db.execute(terminate_query)),
                )
            assert not docs.status().shrunk
        assert docs.shrink(0.6, recipe=RECIPE).switched
        assert has_correct_codes(docs)


@pytest.mark.slow
def test_shrink_resumes_after_server_crash(sample):
    with cluster.run_cluster() as postgres:

        def restart_server():
            postgres.stop()
            postgres.start()

        with slimvec.open(postgres.url, table="docs", dim=384) as docs:
            docs.upsert(range(1500), sample.vectors[:1500])
            with pytest.raises(slimvec.BackendError):
                docs.shrink(0.6, recipe=RECIPE, progress=create_phase_callback("backfill", restart_server))
            assert docs.shrink(0.6, recipe=RECIPE).switched
            restart_server()
            assert docs.search(sample.vectors[5])[0].id == 5
            assert has_correct_codes(docs)


@pytest.mark.parametrize("step", ["backfill", "index"])
@pytest.mark.slow
def test_shrink_resumes_after_filesystem_is_full(sample, small_file_system, step):
    with (
        cluster.run_cluster(small_file_system) as postgres,
        slimvec.open(postgres.url, table="docs", dim=384) as docs,
    ):
        docs.upsert(range(2500), sample.vectors[:2500])
        with ExitStack() as disk:
            fill_disk = create_phase_callback(
                step, lambda: disk.enter_context(fill_file_system(small_file_system))
            )
            with pytest.raises(slimvec.BackendError, match="No space left"):
                docs.shrink(0.6, recipe=RECIPE, progress=fill_disk)
            assert docs.search(sample.vectors[5])[0].id == 5
        assert docs.shrink(0.6, recipe=RECIPE).switched
        assert len(docs) == 2500 and has_correct_codes(docs)


def test_invalid_index_is_rebuilt(db, sample):
    db.create_docs_table(sample.vectors[:400])
    with db.open() as docs:
        with pytest.raises(InjectedError):
            docs.shrink(0.6, recipe=RECIPE, progress=create_phase_callback("index", raise_injected_error))
        name = docs.status().pending.name
        with db.connect(autocommit=False) as writer, pytest.raises(psycopg.errors.QueryCanceled):
            writer.execute("DELETE FROM docs WHERE id = 1")
            db.execute("SET statement_timeout = 300")
            db.execute(f"CREATE INDEX CONCURRENTLY {name}_graph ON slimvec_docs.{name}_codes (crowded)")
        docs.shrink(0.6, recipe=RECIPE)
    validity_query = (
        "SELECT indisvalid AND pg_get_indexdef(indexrelid) ~ 'hnsw' FROM pg_index WHERE "
        "indexrelid = %s::regclass"
    )
    assert db.fetch_value(validity_query, f"slimvec_docs.{name}_graph")


def test_writer_with_old_snapshot_leaves_correct_codes(db, sample):
    db.create_docs_table(sample.vectors[:400])
    with db.open() as docs, db.connect() as old_writer:
        old_writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        write_statements = (
            f"INSERT INTO docs (id, embedding) VALUES (900, '{format_vector(sample.vectors[900])}'); DELETE "
            "FROM docs WHERE id = 3; COMMIT"
        )
        docs.shrink(
            0.6,
            recipe=RECIPE,
            progress=create_phase_callback("index", lambda: old_writer.execute(write_statements)),
        )
        assert docs.search(sample.vectors[900])[0].id == 900
        assert has_correct_codes(docs)


def test_long_transaction_blocks_migration_but_not_readers(db, sample):
    db.create_docs_table(sample.vectors[:400])
    with db.open() as docs, db.connect(autocommit=False) as idle_connection:
        idle_connection.execute("SELECT FROM docs WHERE id = 7 FOR UPDATE")
        with pytest.raises(slimvec.BackendError, match=f"timed out.*{idle_connection.info.backend_pid}"):
            docs.shrink(0.6, recipe=RECIPE, lock_timeout=0.5)
        idle_connection.commit()
        docs.shrink(0.6, recipe=RECIPE)
        idle_connection.execute("SELECT FROM docs LIMIT 1")
        with pytest.raises(slimvec.BackendError, match="timed out"):
            docs.revert(lock_timeout=0.5)
        assert get_ids(db.execute(SEARCH, format_vector(sample.vectors[4])))[0] == 4
        with pytest.raises(slimvec.StateError, match="commit it"):
            slimvec.open(idle_connection, table="docs").unshrink()
        idle_connection.commit()
        assert list(docs.unshrink().sizes) == ["original"]


@pytest.mark.slow
def test_finalize_retires_original_index_only_when_unused(db, sample):
    db.create_docs_table(sample.vectors[:400], index_metric="cosine")
    db.execute("COMMENT ON INDEX docs_embedding_idx IS 'kept'")
    original_schema, index_count_query = (
        db.dump_schema(),
        "SELECT count(*) FROM pg_indexes WHERE indexname = 'docs_embedding_idx'",
    )
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        with db.connect() as reader:
            reader.execute("SET enable_seqscan = off")
            reader.execute(
                "SELECT FROM docs ORDER BY embedding <=> %s LIMIT 1", [format_vector(sample.vectors[0])]
            )
        with pytest.raises(slimvec.StateError, match="served 1 search since"):
            docs.finalize()
        register(db.connection)
        db.execute("SET enable_seqscan = off")
        db.execute("SELECT FROM docs ORDER BY embedding <=> %s LIMIT 1", format_vector(sample.vectors[0]))
        db.execute("SELECT pg_stat_force_next_flush()")
        assert docs.finalize().sizes["original"].ram == 0
        db.execute(
            "CREATE INDEX IF NOT EXISTS docs_embedding_idx ON docs USING hnsw (embedding vector_cosine_ops)"
        )
        assert db.fetch_value(index_count_query) == 0
        docs.unshrink()
    assert db.dump_schema() == original_schema


def test_unshrink_does_not_drop_dependent_views(db, sample):
    db.create_docs_table(sample.vectors[:300])
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        db.execute(
            f"CREATE VIEW related AS "
            f"SELECT id FROM slimvec_docs.search('{format_vector(sample.vectors[8])}', 1)"
        )
        with pytest.raises(slimvec.StateError, match="view related"):
            docs.unshrink()
        assert db.execute("SELECT * FROM related") == [(8,)]
        db.execute("DROP VIEW related")
        docs.unshrink()
    assert db.fetch_value("SELECT to_regnamespace('slimvec_docs')") is None


def test_describe_table_succeeds_during_unshrink(db, sample, monkeypatch):
    db.create_docs_table(sample.vectors[:300])
    monkeypatch.setattr(
        "slimvec_pgvector.adapter.time.sleep", lambda seconds: seconds or raise_injected_error()
    )
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.revert()

        async def fetch_value(query):
            statement = query.as_string()
            if statement.endswith("slimvec_state()"):
                with pytest.raises(InjectedError):  # in the grace period, with the schema still there
                    docs.unshrink()
            return db.fetch_value(statement)

        assert run_sync(describe_table(fetch_value, "docs"))["slimvec_schemas"][0]["record"]
        assert not run_sync(describe_table(fetch_value, "docs"))["slimvec_schemas"][0]["is_published"]


def test_shrink_replaces_unpublished_schema(db, sample):
    db.create_docs_table(sample.vectors[:300])
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.revert()
    db.execute("ALTER FUNCTION slimvec_docs.slimvec_state COST 1")
    with db.open(metric="l2") as docs:
        assert docs.shrink(0.6, recipe="balanced64,f16").switched
    assert db.execute(
        "SELECT id, score FROM slimvec_docs.search(%s, 1)", format_vector(sample.vectors[2])
    ) == [(2, 0)]


def test_dry_run_lists_sql_without_changing_schema(db, sample):
    db.create_docs_table(sample.vectors[:400])
    original_schema = db.dump_schema()
    with db.open() as docs:
        statements = docs.shrink(0.6, recipe=RECIPE, dry_run=True).statements
    assert all(statement.endswith(";") and not statement.endswith(";;") for statement in statements)
    assert all(
        part in "\n".join(statements)
        for part in ("CREATE SCHEMA slimvec_docs", "CREATE TRIGGER", "CONCURRENTLY")
    )
    assert db.dump_schema() == original_schema


@pytest.mark.parametrize("part", ["--verbose", "--schema-only"])
@pytest.mark.slow
def test_restored_dump_supports_search_and_writes(db, create_database, sample, tmp_path, part):
    db.create_docs_table(sample.vectors[:400], index_metric="cosine")
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.finalize(force=True)
    with psycopg.connect(db.root_url) as root:
        root.execute(f"GRANT pg_read_all_data TO {db.reader}")
        root.commit()
        db.run_program("pg_dump", "--format=custom", part, f"--file={tmp_path / 'dump'}", url=db.reader_url)
        root.execute(f"REVOKE pg_read_all_data FROM {db.reader}")
    with create_database(schema=None) as restored:
        restored.run_program("pg_restore", "--exit-on-error", tmp_path / "dump", url=restored.root_url)
        restored.copy_rows(sample.vectors[400:420], first_id=400)
        assert get_ids(restored.execute(SEARCH, format_vector(sample.vectors[410])))[0] == 410
        with restored.open() as docs:
            assert len(docs.search(sample.vectors[0], 20)) == 20
            if part == "--schema-only":
                with pytest.raises(slimvec.FormatError, match="restore without data"):
                    has_correct_codes(docs)
            else:
                assert has_correct_codes(docs)
            docs.unshrink()
        assert restored.fetch_value("SELECT to_regclass('docs_embedding_idx')")


def test_format1_opens_unless_corrupt_or_newer(db):
    db.run_program("psql", "-Xq", "-vON_ERROR_STOP=1", f"--file={FORMAT1_DUMP}")
    with db.open() as docs:
        [row] = docs.get([7])
        docs.upsert([1000], [-row.vector])
        assert [docs.search(query, 1)[0].id for query in (row.vector, -row.vector)] == [7, 1000]
        assert docs.search(row.vector, 1, rescore=False)[0].score > 0.5
        assert has_correct_codes(docs)
        name = docs.status().active.name
    db.execute(f"UPDATE slimvec_docs.{name}_weights SET archive = substring(archive, 1, 900)")
    with db.open() as docs, pytest.raises(slimvec.FormatError, match="is corrupt"):
        has_correct_codes(docs)
    db.execute(
        "CREATE OR REPLACE FUNCTION slimvec_docs.slimvec_state() RETURNS text LANGUAGE sql "
        "RETURN '{\"format\": 2}'"
    )
    with pytest.raises(slimvec.FormatError, match=r"format 2.*upgrade slimvec"):
        db.open()
    rewriter = register(db.connection)
    assert (
        db.fetch_value("SELECT id FROM docs ORDER BY embedding <=> %s LIMIT 1", format_vector(row.vector))
        == 7
    )
    assert "upgrade slimvec" in rewriter.last.reason


@pytest.mark.slow
def test_cli_copies_file_into_new_table(db, sample, tmp_path):
    np.savez(tmp_path / "docs.npz", ids=np.arange(1500), vectors=sample.vectors[:1500])
    command = [
        sys.executable,
        "-m",
        "slimvec",
        "shrink",
        tmp_path / "docs.npz",
        "--to",
        db.url,
        "--table",
        "docs",
    ]
    result = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert json.loads(result.stdout)["switched"], result.stderr
    assert "open-sesame" not in result.stdout + result.stderr
    assert db.execute(f"{SEARCH} WHERE id = 5", format_vector(sample.vectors[5])) == [(5,)]
