"""Waits on other transactions, and the timeouts that a role or database sets."""

from contextlib import contextmanager

import psycopg
import pytest

import slimvec
from slimvec.model.progress import ignore_progress
from tests.pgvector.interruption import RECIPE, create_phase_callback
from tests.pgvector.support import has_correct_codes

OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
IDLE_WRITER = "BEGIN; UPDATE docs SET title = 'changed' WHERE id = 7"
INDEX_VALIDITY = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('docs_embedding_idx')"


@pytest.fixture
def docs(db, sample):
    db.create_docs_table(sample.vectors[:300], index_metric="cosine")
    with db.open() as collection:
        yield collection


@contextmanager
def expect_timeout(db, statement=None):
    """Yield a connection that has run `statement`, and expect a timeout that names only its process."""
    with db.connect() as blocker, db.connect() as unrelated_reader:
        if statement:
            blocker.execute(statement)
        unrelated_reader.execute("BEGIN; SELECT 1")
        message = f"lock_timeout=.* waiting for PostgreSQL process {blocker.info.backend_pid};"
        with pytest.raises(slimvec.BackendError, match=message):
            yield blocker
        blocker.rollback()


@pytest.mark.parametrize(
    ("phase", "statement"),
    [
        ("index", OLD_SNAPSHOT),
        ("index", "BEGIN; LOCK {codes} IN SHARE UPDATE EXCLUSIVE MODE"),
        ("verify", "BEGIN; LOCK docs"),
    ],
)
@pytest.mark.slow
def test_shrink_times_out_and_resumes(db, docs, phase, statement):
    def start_transaction():
        blocker.execute(
            statement.format(codes=f"slimvec_docs.{docs.adapter.load_state().pending.name}_codes")
        )

    with expect_timeout(db) as blocker:
        docs.shrink(
            0.6, recipe=RECIPE, lock_timeout=0.5, progress=create_phase_callback(phase, start_transaction)
        )
    assert docs.shrink(0.6, recipe=RECIPE).switched
    assert has_correct_codes(docs)


def test_progress_names_blocker_until_it_ends(db, docs):
    with db.connect() as blocker:
        blocker.execute(OLD_SNAPSHOT)
        progress = create_phase_callback(
            f"waiting for PostgreSQL process {blocker.info.backend_pid}", blocker.rollback
        )
        assert docs.shrink(0.6, recipe=RECIPE, lock_timeout=20, progress=progress).switched


@pytest.mark.slow
def test_backfill_and_repair_name_row_lock_holder(db, docs, monkeypatch):
    monkeypatch.setattr("slimvec_pgvector.migration.backfill.get_batch_size", lambda dim: 50)
    lock_row = "BEGIN; SELECT FROM docs WHERE id = 170 FOR UPDATE"
    with db.connect() as reader:

        def start_transactions():
            reader.execute("BEGIN; SELECT FROM docs LIMIT 1")
            blocker.execute(lock_row)

        with expect_timeout(db) as blocker:
            docs.shrink(
                0.6,
                recipe=RECIPE,
                lock_timeout=0.5,
                progress=create_phase_callback("backfill", start_transactions),
            )
    assert docs.shrink(0.6, recipe=RECIPE).switched
    db.execute(f"DELETE FROM slimvec_docs.{docs.status().active.name}_codes WHERE _k1 = 170")
    with expect_timeout(db, lock_row):
        docs.check(repair=True, lock_timeout=0.5)
    assert docs.check(repair=True).repaired
    assert has_correct_codes(docs)


def test_finalize_timeout_leaves_revert_possible(db, docs):
    docs.shrink(0.6, recipe=RECIPE)
    with expect_timeout(db, IDLE_WRITER):
        docs.finalize(force=True, lock_timeout=0.5)
    assert not docs.status().finalized
    assert not docs.revert().shrunk
    assert db.execute(INDEX_VALIDITY) == [(True,)]


@pytest.mark.slow
def test_unshrink_timeout_can_be_resumed_or_finalized(db, docs):
    schema = db.dump_schema()
    docs.shrink(0.6, recipe=RECIPE)
    docs.finalize(force=True)
    for _ in range(2):  # The second run waits in DROP INDEX CONCURRENTLY, for the first one's invalid index.
        with expect_timeout(db, IDLE_WRITER):
            docs.unshrink(lock_timeout=0.5)
        assert db.execute(INDEX_VALIDITY) == [(False,)]
    assert docs.finalize(force=True).finalized
    assert db.execute(INDEX_VALIDITY) == []
    docs.unshrink()
    assert db.dump_schema() == schema


def test_retire_and_restore_are_idempotent(db, docs):
    docs.shrink(0.6, recipe=RECIPE)
    docs.adapter.retire_original()
    db.execute("DROP TYPE docs_embedding_idx")  # as a restore that was killed before the build leaves it
    docs.adapter.retire_original()
    assert db.fetch_value("SELECT to_regtype('docs_embedding_idx')")
    for _ in range(2):
        docs.adapter.restore_original(ignore_progress)
        assert db.execute(INDEX_VALIDITY) == [(True,)]
    db.execute("DROP INDEX docs_embedding_idx")
    docs.adapter.restore_original(ignore_progress)
    assert db.execute(INDEX_VALIDITY) == []


@pytest.mark.slow
def test_statement_timeout_cancels_only_ordinary_searches(db, sample, tmp_path):
    """A policy on the table makes each statement that reads it exceed the timeout, in a role's session."""
    db.create_docs_table(sample.vectors[:300])
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
    db.execute(
        f"GRANT SELECT ON docs TO {db.reader}; ALTER TABLE docs ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY slow ON docs USING ((SELECT pg_sleep(0.6)) IS NOT NULL);"
        f"ALTER DATABASE {db.connection.info.dbname} SET statement_timeout = 500"
    )
    with slimvec.open(db.reader_url, table="docs") as docs:
        assert docs.export(tmp_path / "docs.parquet") == docs.status().rows == 300
        with pytest.raises(slimvec.BackendError, match="statement timeout"):
            docs.search(sample.vectors[0])


@pytest.mark.parametrize("target", ["url", "connection"])
@pytest.mark.slow
def test_session_timeouts_do_not_cancel_lifecycle_steps(db, sample, target):
    """At each phase, a lock holds up the next read for longer than the timeouts."""
    db.create_docs_table(sample.vectors[:300])
    timeouts = "name ~ '^(statement|transaction|idle_in_transaction_session)_timeout$'"
    names = [name for (name,) in db.execute(f"SELECT name FROM pg_settings WHERE {timeouts}")]
    with db.connect() as blocker:
        for name in names + ["idle_session_timeout"] * (target == "url"):
            db.execute(f"ALTER DATABASE {db.connection.info.dbname} SET {name} = 500")
        phases, waits = {"verify", "audit"}, []

        def block_next_read(step, done, total):
            if step in phases:
                phases.remove(step)
                blocker.execute("BEGIN; LOCK docs")
            elif step.startswith("waiting for") and blocker.info.transaction_status:
                waits.append(step)
                blocker.rollback()

        with (
            psycopg.connect(db.url) as connection,
            slimvec.open(db.url if target == "url" else connection, table="docs") as docs,
        ):
            assert docs.shrink(0.6, recipe=RECIPE, progress=block_next_read).switched
            assert docs.check(progress=block_next_read).rows == 300
    assert len(waits) == 2
