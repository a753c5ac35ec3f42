"""Which of a column's indexes `finalize` drops and `unshrink` restores."""

import pytest

from tests.pgvector.interruption import RECIPE

CREATE_TABLE = "CREATE TABLE docs (id int PRIMARY KEY, bucket int, title text, meta jsonb, embedding vector)"
CREATE_PARTITIONS = (
    f"{CREATE_TABLE} PARTITION BY RANGE (id);"
    "CREATE TABLE docs_384 PARTITION OF docs FOR VALUES FROM (0) TO (1000);"
    "CREATE TABLE docs_128 PARTITION OF docs FOR VALUES FROM (1000) TO (2000)"
)
KEY_384 = "USING hnsw ((embedding::vector(384)) vector_cosine_ops)"
KEY_128 = "USING hnsw ((embedding::vector(128)) vector_cosine_ops)"
PARTIAL_384 = f"docs {KEY_384} WHERE vector_dims(embedding) = 384"
PARTIAL_128 = f"docs {KEY_128} WHERE vector_dims(embedding) = 128"


def list_indexes(db):
    """Return the OID and the definition of each vector index of the application, by name."""
    rows = db.execute(
        "SELECT relname, c.oid, pg_get_indexdef(c.oid) FROM pg_class c JOIN pg_am m ON m.oid = relam "
        "WHERE amname IN ('hnsw', 'ivfflat') AND relnamespace = 'public'::regnamespace AND NOT relispartition"
    )
    return {name: (oid, definition) for name, oid, definition in rows}


@pytest.mark.parametrize(
    ("create_table", "replaced_index", "other_index"),
    [
        pytest.param(CREATE_PARTITIONS, f"docs_384 {KEY_384}", f"docs_128 {KEY_128}", id="partitions"),
        pytest.param(CREATE_TABLE, PARTIAL_384, PARTIAL_128, id="partial"),
        pytest.param(CREATE_PARTITIONS, PARTIAL_384, PARTIAL_128, id="partitioned-partial"),
        pytest.param(CREATE_PARTITIONS, PARTIAL_384, f"docs_128 {KEY_128}", id="parent-and-partition"),
        pytest.param(
            CREATE_TABLE,
            "docs USING hnsw ((embedding::vector(384)::halfvec(384)) halfvec_cosine_ops) WHERE id < 1000",
            "docs USING ivfflat ((embedding::vector(128))) WITH (lists = 1) WHERE id >= 1000",
            id="other-metric",
        ),
        pytest.param(
            CREATE_TABLE,
            PARTIAL_384,
            "docs USING hnsw ((subvector(embedding, 1, 64)::vector(64)) vector_cosine_ops)",
            id="subvector",
        ),
    ],
)
def test_finalize_drops_only_indexes_of_shrunk_dimension(
    db, sample, create_table, replaced_index, other_index
):
    db.execute(create_table)
    db.copy_rows(sample.vectors[:200])
    db.copy_rows(sample.vectors[:20, :128], first_id=1000)
    db.execute(f"CREATE INDEX replaced_idx ON {replaced_index}; CREATE INDEX other_idx ON {other_index}")
    original = list_indexes(db)
    with db.open(width=384) as docs:
        notes = " ".join(docs.shrink(0.6, recipe=RECIPE).notes)
        assert "replaced_idx" in notes
        assert "other_idx" not in notes
        docs.finalize(force=True)
        assert list_indexes(db) == {"other_idx": original["other_idx"]}
        docs.unshrink()
    restored = list_indexes(db)
    assert restored.keys() == original.keys()
    assert restored["other_idx"] == original["other_idx"]
    assert restored["replaced_idx"][1] == original["replaced_idx"][1]


def test_finalize_ignores_scans_of_other_dimension(db, sample):
    db.execute(f"{CREATE_TABLE}; CREATE INDEX ON {PARTIAL_384}; CREATE INDEX other_idx ON {PARTIAL_128}")
    db.copy_rows(sample.vectors[:200])
    db.copy_rows(sample.vectors[:20, :128], first_id=1000)
    with db.open(width=384) as docs:
        docs.shrink(0.6, recipe=RECIPE)
        with db.connect() as reader:  # Disconnecting reports the scan count.
            reader.execute(
                "SET enable_sort = off; SELECT id FROM docs WHERE vector_dims(embedding) = 128 "
                "ORDER BY embedding::vector(128) <=> array_fill(1, ARRAY[128])::vector LIMIT 1"
            )
        assert docs.finalize().finalized
    assert db.fetch_value("SELECT pg_stat_get_numscans('other_idx'::regclass)") == 1
