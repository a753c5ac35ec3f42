import psycopg
import pytest

from tests.pgvector.interruption import RECIPE


def test_notes_report_transform_per_connection_and_reserved_index_name(db, sample):
    db.create_docs_table(sample.vectors[:300], index_metric="cosine")
    with db.open() as docs:
        notes = docs.shrink(0.6, recipe=RECIPE).notes
        docs.finalize(force=True)
        assert not any("DROP INDEX" in note for note in docs.adapter.preflight())
    assert any("Each server connection" in note for note in notes)
    assert any("DROP INDEX" in note and "docs_embedding_idx" in note for note in notes)
    with pytest.raises(psycopg.errors.WrongObjectType):
        db.execute("DROP INDEX IF EXISTS docs_embedding_idx")
