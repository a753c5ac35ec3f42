"""Existing tables of many kinds, and writers that do not use slimvec."""

import traceback
import uuid

import numpy as np
import psycopg
import pytest

import slimvec
from slimvec.model.reports import Audit
from slimvec_pgvector import register
from tests.pgvector.support import (
    find_nearest_ids,
    format_vector,
    get_ids,
    has_correct_codes,
    replace_url_parts,
)

RECIPE = "balanced64,bit256"
SEARCH = "SELECT * FROM slimvec_docs.search(%s, %s)"


@pytest.fixture
def vectors(sample):
    return sample.vectors[:400]


@pytest.fixture
def docs(db, vectors):
    db.create_docs_table(vectors)
    with db.open() as opened:
        assert opened.shrink(0.6, recipe=RECIPE).switched
        yield opened


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ("id uuid PRIMARY KEY", lambda i: str(uuid.UUID(int=i))),
        ('"Odd ""%s $1" text COLLATE "POSIX" NOT NULL UNIQUE', lambda i: f"{i:03}'\\\",{{é"),
        ("tenant varchar(9), n smallint, PRIMARY KEY (tenant, n)", lambda i: (f"t{i % 3}", i)),
        ("id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY", lambda i: i),
        ("score date PRIMARY KEY", lambda i: f"{1600 + i}-01-02"),
    ],
)
@pytest.mark.slow
def test_lifecycle_supports_key_types_and_quoted_names(db, vectors, columns, key):
    table = '"My Schema"."' + "Docs; $$ %s {x}".ljust(63, "_") + '"'
    db.execute(f'CREATE SCHEMA "My Schema"; CREATE TABLE {table} ({columns}, "Vec\'tor" halfvec(384))')
    original_schema, keys = db.dump_schema(), [key(i) for i in range(400)]
    with db.open(table) as docs:
        docs.upsert(keys[:390], vectors[:390])
        assert docs.shrink(0.6, recipe=RECIPE).switched
        docs.upsert(keys[390:], vectors[390:])
        docs.delete([keys[0], key(401)])
        assert len(docs) == 399
        assert docs.search(vectors[395])[0].id == keys[395]
        assert set(get_ids(docs.search(vectors[0], where={"$id": keys[:3]}))) == set(keys[1:3])
        rewriter = register(db.connection)
        assert (
            len(
                db.execute(
                    f"SELECT * FROM {table} ORDER BY \"Vec'tor\" <=> '{format_vector(vectors[1])}' LIMIT 7"
                )
            )
            == 7
        )
        assert rewriter.last.rewritten, rewriter.last.reason
        assert has_correct_codes(docs)
        docs.unshrink()
    assert db.dump_schema() == original_schema


def test_triggers_track_every_kind_of_write(db, docs, vectors, sample):
    db.copy_rows(sample.vectors[400:450], first_id=400)
    db.execute("GRANT ALL ON docs TO PUBLIC")
    with psycopg.connect(db.reader_url, autocommit=True) as writer:
        for statement in [
            "INSERT INTO docs (id, embedding) SELECT id + 1000, embedding FROM docs WHERE id < 5",
            "INSERT INTO docs (id, embedding) VALUES (2000, NULL), (2001, array_fill(0, '{384}'))",
            "INSERT INTO docs (id, embedding) VALUES (2002, array_fill(3e38, '{384}')), (2003, "
            "array_fill(1e-44, '{384}'))",
            "UPDATE docs SET embedding = (SELECT embedding FROM docs WHERE id = 9) WHERE id IN (10, 2000)",
            "UPDATE docs SET id = -id WHERE id BETWEEN 20 AND 29",
            "UPDATE docs SET embedding = NULL WHERE id = 30; UPDATE docs SET embedding = "
            "array_fill(0, '{384}') WHERE id = 31",
            "INSERT INTO docs (id) VALUES (32) ON CONFLICT (id) DO UPDATE SET embedding = excluded.embedding",
            "DELETE FROM docs WHERE bucket = 40",
            "BEGIN; DELETE FROM docs; ROLLBACK",
        ]:
            writer.execute(statement)
            assert has_correct_codes(docs), statement
        assert set(get_ids(docs.search(vectors[9], 3))) == {9, 10, 2000}
        assert {30, 31, 2001}.isdisjoint(get_ids(docs.search(vectors[9], 1000)))
        writer.execute("TRUNCATE docs")
    assert has_correct_codes(docs)
    assert docs.search(vectors[9]) == db.execute(SEARCH, format_vector(vectors[9]), 10) == []


@pytest.mark.parametrize("recipe", ["balanced32,f16", "pca32", "whiten32,f16", "truncate32,f16", "full,f16"])
@pytest.mark.parametrize("metric", ["dot", "l2"])
def test_server_and_client_codes_match_at_extreme_scales(db, vectors, metric, recipe):
    with db.open(dim=64, metric=metric) as docs:
        docs.upsert(range(200), vectors[:200, :64])
        docs.shrink(0.5, recipe=recipe)
        docs.upsert(range(200, 250), vectors[200:250, :64] * np.geomspace(1e-9, 1e9, 50)[:, None])
        for key, value in enumerate(["3e38", "-3e38", "1e-44", "0"], 300):
            db.execute(f"INSERT INTO docs VALUES ('{key}', array_fill({value}, '{{64}}'))")
        assert has_correct_codes(docs)


def test_triggers_track_deferred_keys_before_triggers_and_replica_sessions(db, vectors):
    db.create_docs_table(vectors)
    db.execute(
        "ALTER TABLE docs DROP CONSTRAINT docs_pkey, ADD PRIMARY KEY (id) DEFERRABLE INITIALLY DEFERRED"
    )
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        db.execute("UPDATE docs SET id = id + 1")
        db.execute(
            "BEGIN; UPDATE docs SET id = 5 WHERE id = 6; UPDATE docs SET id = 6 WHERE bucket = 4 "
            "AND id = 5; COMMIT"
        )
        db.execute(
            "CREATE FUNCTION embed() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN NEW.embedding := array_fill(1, ARRAY[384]); RETURN NEW; END';"
            "CREATE TRIGGER embed BEFORE UPDATE OF title ON docs FOR EACH ROW EXECUTE FUNCTION embed();"
            "UPDATE docs SET title = 'new' WHERE id = 50"
        )
        with psycopg.connect(db.root_url) as replica:
            replica.execute("SET session_replication_role = replica; DELETE FROM docs WHERE id = 60")
        assert has_correct_codes(docs)


def test_search_follows_table_and_column_renames(db, docs, vectors):
    db.execute("ALTER TABLE docs RENAME embedding TO vec; ALTER TABLE docs RENAME id TO k")
    assert docs.search(vectors[2])[0].id == 2
    db.execute("ALTER TABLE docs RENAME TO papers; UPDATE papers SET k = 1000 WHERE k = 1")
    assert (
        db.fetch_value(
            "SELECT id FROM slimvec_docs.search(%s, 1, '{\"bucket\": 1}')", format_vector(vectors[1])
        )
        == 1000
    )
    with db.open("papers") as papers:
        assert has_correct_codes(papers)


def test_retired_index_is_restored_on_renamed_column(db, vectors):
    db.create_docs_table(vectors, index_metric="cosine")
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.finalize(force=True)
        db.execute('ALTER TABLE docs RENAME embedding TO "Vec"')
        docs.unshrink()
    assert '("Vec" vector_cosine_ops)' in db.fetch_value(
        "SELECT pg_get_indexdef('docs_embedding_idx'::regclass)"
    )


def test_truncate_does_not_wait_for_an_index_build(db, docs):
    with db.connect(autocommit=False) as index_builder:
        index_builder.execute(
            f"LOCK slimvec_docs.{docs.status().active.name}_codes IN SHARE UPDATE EXCLUSIVE MODE"
        )
        db.execute("SET lock_timeout = '1s'; TRUNCATE docs")
    assert has_correct_codes(docs)


def test_recreated_table_has_no_state(db, docs, vectors):
    db.execute("DROP TABLE docs CASCADE")
    db.create_docs_table(vectors[::-1])
    with db.open() as recreated:
        assert not recreated.status().shrunk
        recreated.shrink(0.6, recipe=RECIPE)
    assert db.fetch_value(SEARCH, format_vector(vectors[0]), 1) == 399


def test_audit_repairs_codes_after_disabled_triggers(db, docs):
    db.execute(
        "ALTER TABLE docs DISABLE TRIGGER USER; DELETE FROM docs WHERE id < 3;"
        "INSERT INTO docs (id, embedding) SELECT 1000, embedding FROM docs WHERE id = 5;"
        "UPDATE docs SET embedding = (SELECT embedding FROM docs WHERE id = 5) WHERE id IN (6, 7)"
    )
    assert docs.adapter.audit(docs.status().active, repair=True) == Audit(missing=1, stale=2, orphan=3)
    db.execute("DELETE FROM docs WHERE id = 9")
    assert has_correct_codes(docs)


def test_audit_repairs_incorrect_norm(db, docs):
    active = docs.status().active
    db.execute(
        f"UPDATE slimvec_docs.{active.name}_codes SET norm = nullif(_k1, 0) * norm WHERE _k1 IN (0, 2)"
    )
    assert docs.adapter.audit(active, repair=True) == Audit(stale=2)
    assert has_correct_codes(docs)


def test_sign_bit_scores_use_stored_norm(db, docs, vectors):
    """The new rows lie on one line from the mean, so their sign bits are nearly identical."""
    mean = vectors.mean(axis=0)
    docs.upsert([1000, 1001], [mean + fraction * (vectors[0] - mean) for fraction in (0.1, 0.6)])
    estimated = {hit.id: hit.score for hit in docs.search(vectors[0], 20, rescore=False)}
    exact = {hit.id: hit.score for hit in docs.search(vectors[0], 20, exact=True)}
    assert estimated[1001] - estimated[1000] == pytest.approx(exact[1001] - exact[1000], abs=0.15)


def test_search_follows_attached_and_truncated_partitions(db, vectors, sample):
    db.execute(
        "CREATE TABLE docs (id int PRIMARY KEY, bucket int, title text, meta jsonb, embedding vector(384)) "
        "PARTITION BY RANGE (id);"
        "CREATE TABLE a PARTITION OF docs FOR VALUES FROM (0) TO (200);"
        "CREATE TABLE b PARTITION OF docs FOR VALUES FROM (200) TO (500);"
        "CREATE INDEX near ON docs USING hnsw (embedding vector_cosine_ops);"
        "CREATE TABLE c (embedding vector(384), meta jsonb, title text, bucket int, id int PRIMARY KEY)"
    )
    db.copy_rows(vectors)
    db.copy_rows(sample.vectors[500:600], first_id=500, table="c")
    with db.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.finalize(force=True)
        db.execute(
            "UPDATE docs SET id = 450 WHERE id = 1; ALTER TABLE docs ATTACH PARTITION c FOR "
            "VALUES FROM (500) TO (900)"
        )
        assert [docs.search(sample.vectors[i])[0].id for i in (1, 550)] == [450, 550]
        db.execute("TRUNCATE a; UPDATE c SET id = 700 WHERE id = 599")
        assert docs.adapter.audit(docs.status().active, repair=False) == Audit(missing=99, orphan=199)
        assert len(docs.search(vectors[0], 50)) == 50
        docs.adapter.audit(docs.status().active, repair=True)
        assert has_correct_codes(docs)
        docs.unshrink()
    assert (
        db.fetch_value(
            "SELECT count(*) FROM pg_partition_tree('near') JOIN pg_index ON indexrelid = relid "
            "WHERE indisvalid"
        )
        == 4
    )


@pytest.mark.parametrize("secured", ["before", "after"])
def test_search_respects_privileges_and_row_security(db, vectors, secured):
    policy = "ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON docs USING (bucket < 10)"
    db.create_docs_table(vectors)
    if secured == "before":
        db.execute(policy)
    with db.open() as docs, psycopg.connect(db.reader_url, autocommit=True) as reader:
        docs.shrink(0.6, recipe=RECIPE)
        version_prefix = f"slimvec_docs.{docs.status().active.name}"
        for statement in ("_codes", "_visible()", "_weights", "_readable_weights", "_readable_codes"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(f"SELECT * FROM {version_prefix}{statement}")
        db.execute(f"GRANT SELECT ON docs TO {db.reader}")
        if secured == "after":
            assert len(reader.execute(SEARCH, [format_vector(vectors[50]), 45]).fetchall()) == 45
            db.execute(policy)
        visible_ids = [i for i in range(400) if i % 100 < 10]
        for _ in range(2):
            assert get_ids(reader.execute(SEARCH, [format_vector(vectors[50]), 45])) == find_nearest_ids(
                vectors, vectors[50], 45, visible_ids
            )
            assert set(get_ids(reader.execute(f"SELECT _k1 FROM {version_prefix}_visible()"))) <= set(
                visible_ids
            )
            with slimvec.open(db.reader_url, table="docs") as reader_docs:
                assert len(set(get_ids(reader_docs.search(vectors[50]))) & set(visible_ids)) == 10
            docs.adapter.audit(docs.status().active, repair=True)
        assert reader.execute(f"SELECT count(*) FROM {version_prefix}_visible()").fetchone() == (40,)


def test_mixed_dimension_column_shrinks_one_dimension(db, vectors):
    db.execute("CREATE TABLE docs (id int PRIMARY KEY, bucket int, title text, meta jsonb, embedding vector)")
    db.copy_rows(vectors)
    db.copy_rows(vectors[:50, :8], first_id=1000)
    with pytest.raises(slimvec.InputError, match=r"dimensions \[8, 384\]; pass width="):
        db.open()
    with db.open(width=384) as docs:
        docs.shrink(0.6, recipe=RECIPE)
    db.copy_rows(vectors[:50, :5], first_id=2000)
    with db.open() as docs:
        assert len(docs) == len(docs.search(vectors[0], 1000)) == 400
        assert has_correct_codes(docs)
    rewriter, statement = (
        register(db.connection),
        "SELECT id FROM docs WHERE id / 1000 = %s ORDER BY embedding <=> %s LIMIT 1",
    )
    assert [
        db.fetch_value(statement, n, format_vector(vectors[3, :width])) for n, width in enumerate([384, 8, 5])
    ] == [
        3,
        1003,
        2003,
    ]
    assert rewriter.last.rewritten


def test_upsert_sets_only_payload_columns(db, vectors):
    db.create_docs_table(vectors[:3])
    with db.open() as docs:
        docs.upsert([1, 5], vectors[:2], [{"bucket": 9}, {"meta": {"a": [1]}}])
        assert [row.payload for row in docs.get([1, 5])] == [
            {"bucket": 9, "title": "row 1", "meta": {"odd": True}},
            {"bucket": None, "title": None, "meta": {"a": [1]}},
        ]
        for keys, payload, message in [
            ([7, "x"], {}, "id 'x' does not fit"),
            ([7, 8], {"color": 1}, "'color'"),
        ]:
            with pytest.raises(slimvec.InputError, match=message):
                docs.upsert(keys, vectors[:2], [{"title": "t"}, payload])
        docs.delete(["no such id", 2**70])
        assert len(docs) == 4


@pytest.mark.parametrize(
    ("setup", "options", "message"),
    [
        ("", {"table": None}, r"table= \(--table\) is missing; the tables with vectors are docs$"),
        ("", {"table": "dogs"}, "no table 'dogs'; the tables with vectors are docs. In Python, slimvec.open"),
        ("", {"column": "title"}, r"no vector column 'title'; expected one of \['embedding'\]"),
        ("", {"key": "bucket"}, "not a unique, NOT NULL key"),
        ("", {"collection": "docs"}, "no option 'collection'"),
        ("ALTER TABLE docs ADD other halfvec(3)", {}, "choose one with column="),
        ("ALTER TABLE docs DROP CONSTRAINT docs_pkey", {}, "no primary key"),
        (
            "CREATE INDEX ON docs USING hnsw (embedding vector_l2_ops);"
            "CREATE INDEX ON docs USING hnsw ((embedding::halfvec(384)) halfvec_ip_ops)",
            {},
            r"\['dot', 'l2'\]; choose one with metric=",
        ),
        ("ALTER TABLE docs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", {}, "FORCE ROW LEVEL"),
        ("CREATE TABLE child () INHERITS (docs)", {}, "inheritance"),
        ("ALTER TABLE docs OWNER TO {db.reader}; GRANT ALL ON docs TO PUBLIC", {}, "does not own"),
        (
            "REVOKE CREATE ON DATABASE {db.connection.info.dbname} FROM {db.owner}",
            {},
            "GRANT CREATE ON DATABASE",
        ),
        ("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'", {}, "0.7.4.*needs 0.8.0"),
        ("CREATE INDEX ON docs USING hnsw (embedding vector_ip_ops)", {}, "discards the norms that dot"),
    ],
)
def test_invalid_setup_is_rejected_before_any_change(db, vectors, setup, options, message):
    db.create_docs_table(vectors[:100])
    with psycopg.connect(db.root_url) as root:
        root.execute(setup.format(db=db))
    with pytest.raises(slimvec.Error, match=message), db.open(**options) as docs:
        docs.shrink(0.6, recipe=RECIPE)
    assert db.fetch_value("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'slimvec%'") == 0


def test_environment_credentials_work_and_errors_omit_password(db, vectors, monkeypatch):
    db.create_docs_table(vectors[:3])
    info = db.connection.info
    for name in ("host", "port", "user", "password"):
        monkeypatch.setenv(f"PG{name.upper()}", str(getattr(info, name)))
    monkeypatch.setenv("PGDATABASE", info.dbname)
    with slimvec.open("postgresql+psycopg://", table="docs") as docs:
        assert len(docs) == 3
    for password in ("hunter2", "hunter2%zz", "hunter2/x", "x@hunter2"):
        url = replace_url_parts(db.url, user="absent", password=password)
        with pytest.raises(slimvec.Error) as caught:
            slimvec.open(url, table="docs")
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_sql_filter_accepts_object_only_for_json_column(db, docs, vectors):
    db.execute(
        "CREATE DOMAIN document AS jsonb; ALTER TABLE docs ADD tags int[], ADD extra document;"
        """UPDATE docs SET extra = '{"a": 1, "b": 2}' WHERE id = 3"""
    )
    statement, query = "SELECT id FROM slimvec_docs.search(%s, 2, %s)", format_vector(vectors[0])
    for where in ('{"bucket": {"$lt": 5}}', '{"title": [{"$ne": "a"}]}', '{"tags": {"$in": [1]}}'):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"filter on '\w+' contains an object"):
            db.execute(statement, query, where)
    assert db.execute(statement, query, '{"extra": {"a": 1}, "meta": {"odd": true}}') == [(3,)]
