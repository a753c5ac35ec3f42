import json
import subprocess
import sys

import pytest

import slimvec
from tests.pgvector.support import has_correct_codes

SLIMVEC = [sys.executable, "-m", "slimvec"]


def run_cli(*arguments):
    result = subprocess.run([*SLIMVEC, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "open-sesame" not in result.stdout + result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
def test_tune_and_copy_do_not_modify_source_table(db, sample, tmp_path):
    db.create_docs_table(sample.vectors[:1500])
    original_schema = db.dump_schema()
    (candidate,) = run_cli("tune", db.url, "--table", "docs", "--recipe", "balanced256,bit512")["candidates"]
    assert candidate["recall"] > candidate["recall_one_pass"]
    assert run_cli("shrink", db.url, "--table", "docs", "--to", tmp_path / "store")["switched"]
    assert db.dump_schema() == original_schema
    with slimvec.open(tmp_path / "store") as docs:
        assert docs.search(sample.vectors[7], 1)[0].payload == {
            "bucket": 7,
            "title": "row 7",
            "meta": {"odd": True},
        }


@pytest.mark.slow
def test_commands_accept_width_option(db, sample, tmp_path):
    db.create_docs_table(sample.vectors[:300])
    db.execute(
        "ALTER TABLE docs ALTER embedding TYPE vector; INSERT INTO docs VALUES (-1, 0, '', NULL, '[1,2]')"
    )
    target_arguments = [db.url, "--table", "docs", "--width", 384]
    assert (
        run_cli("status", *target_arguments)["rows"]
        == run_cli("export", *target_arguments, "--to", tmp_path / "a.parquet")["rows"]
        == 300
    )


@pytest.mark.slow
def test_shrink_resumes_after_sigint_in_backfill(db, sample, interrupt_shrink):
    db.create_docs_table(sample.vectors[:1500])
    arguments = [db.url, "--table", "docs", "--recipe", "balanced128,f16"]
    assert "interrupted" in interrupt_shrink(*arguments)
    assert any(note.startswith("Resumed") for note in run_cli("shrink", *arguments)["notes"])
    assert run_cli("check", db.url, "--table", "docs")["status"] == "healthy"


@pytest.mark.slow
def test_shrink_resumes_after_disk_full_error(db, sample):
    """The error is PostgreSQL's own for a full disk, raised by a trigger on the side table."""
    db.create_docs_table(sample.vectors[:1500])
    db.execute(
        "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$"
    )

    def install_failing_trigger(step, done, total):
        if step == "backfill" and not db.fetch_value(
            "SELECT count(*) FROM pg_trigger WHERE tgname = 'full_disk'"
        ):
            codes_table = f"slimvec_docs.{docs.adapter.load_state().pending.name}_codes"
            db.execute(
                f"CREATE TRIGGER full_disk BEFORE INSERT ON {codes_table} "
                "FOR EACH ROW EXECUTE FUNCTION full_disk()"
            )

    with db.open() as docs:
        with pytest.raises(slimvec.BackendError, match="No space left"):
            docs.shrink(recipe="balanced128,f16", progress=install_failing_trigger)
        assert docs.search(sample.vectors[7], 1)[0].id == 7
        db.execute("DROP FUNCTION full_disk CASCADE")
        assert docs.shrink().switched
        assert has_correct_codes(docs)
