"""The keys of the stored record are those that release 0.1.0 wrote."""

import json

from tests.pgvector.interruption import RECIPE

RECORD_KEYS = {"format", "dim", "metric", "state", "scans", "retired"}
RETIRED_INDEX_KEYS = {
    "schema", "name", "valid", "partitioned", "partition", "operators", "definition", "column", "comment",
    "tablespace", "bytes", "scans", "recent",
}  # fmt: skip


def test_record_and_retired_index_keys_are_unchanged(db, sample):
    db.create_docs_table(sample.vectors[:300], index_metric="cosine")
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.finalize(force=True)
    record = json.loads(db.fetch_value("SELECT slimvec_docs.slimvec_state()"))
    assert record.keys() == RECORD_KEYS
    assert record["format"] == 1
    assert record["scans"].keys() == record["retired"].keys() == {'"public"."docs_embedding_idx"'}
    assert [entry.keys() for entry in record["retired"].values()] == [RETIRED_INDEX_KEYS]
