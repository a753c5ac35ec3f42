"""Keys are compared and ordered with their columns' own operators and collations."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

import slimvec
from slimvec.model.reports import Audit
from tests.pgvector.interruption import RECIPE
from tests.pgvector.support import get_ids, has_correct_codes

NAMES = ["apple", "Banana", "cherry", "Date", "elder", "Fig"]
TYPES = """
CREATE SCHEMA ext; GRANT USAGE ON SCHEMA ext TO PUBLIC; CREATE EXTENSION citext SCHEMA ext;
CREATE TYPE ext.fruit AS ENUM ('Fig', 'cherry', 'apple', 'elder', 'Date', 'Banana');
CREATE DOMAIN ext.fruit_domain AS ext.fruit;
CREATE DOMAIN ext.inner_domain AS ext.citext; CREATE DOMAIN ext.outer_domain AS ext.inner_domain;
CREATE COLLATION ext.caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)
"""
CASELESS_TYPES = ["ext.citext", "ext.outer_domain", "text COLLATE ext.caseless"]


def create_table(db, key_type):
    with psycopg.connect(db.root_url) as root:
        root.execute(TYPES)
    db.execute(
        f"CREATE TABLE docs (name {key_type}, n int, a int, embedding vector(384), PRIMARY KEY (name, n))"
    )


@pytest.mark.parametrize("key_type", [*CASELESS_TYPES, "ext.fruit", "ext.fruit_domain", "char(8)"])
@pytest.mark.slow
def test_composite_key_pages_every_row_once(db, sample, monkeypatch, key_type):
    for module in ("query.reads", "migration.backfill"):
        monkeypatch.setattr(f"slimvec_pgvector.{module}.get_batch_size", lambda dim: 25)
    create_table(db, key_type)
    keys = [(NAMES[i % 6], i // 6) for i in range(303)]
    with db.open() as docs:
        docs.upsert(keys, sample.vectors[:303])
        assert sorted(key for batch in docs.adapter.scan() for key in batch.ids) == sorted(keys)
        assert docs.shrink(0.6, recipe=RECIPE).switched
        version = docs.status().active
        db.execute(f"TRUNCATE slimvec_docs.{version.name}_codes")
        assert docs.adapter.audit(version, repair=True) == Audit(missing=303)
        docs.delete(keys[:2])
        assert [row.id for row in docs.get(keys[:4])] == keys[2:4]
        assert docs.search(sample.vectors[9], 1)[0].id == keys[9]
        assert has_correct_codes(docs)


@pytest.mark.parametrize(
    ("key_type", "spelling"), [*((key_type, "APPLE") for key_type in CASELESS_TYPES), ("char(8)", "apple  ")]
)
def test_equal_spellings_identify_one_row(db, sample, key_type, spelling):
    create_table(db, key_type)
    with db.open() as docs:
        docs.upsert([("apple", 1), (spelling, 1)], sample.vectors[:2], [{"a": 1}, {"a": 2}])
        assert [row.payload for row in docs.get([("apple", 1), (spelling, 1)])] == [{"a": 2}] * 2
        for name in ("apple", spelling):
            assert len(docs.search(sample.vectors[0], where={"$id": [(name, 1)]})) == 1
        docs.delete([("apple", 1)])
        assert len(docs) == 0


@pytest.mark.parametrize("spell", [uuid.UUID, str.upper, lambda key: key.replace("-", ""), "{{{}}}".format])
def test_uuid_spellings_identify_one_row(db, sample, spell):
    db.execute("CREATE TABLE docs (id uuid PRIMARY KEY, a int, embedding vector(384))")
    key, other_key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", str(uuid.UUID(int=1))
    with db.open() as docs:
        docs.upsert([key, other_key, spell(key)], sample.vectors[:3], [{"a": 1}, {}, {"a": 2}])
        assert [(row.id, row.payload) for row in docs.get([spell(key), "not a uuid"])] == [(key, {"a": 2})]
        assert get_ids(docs.search(sample.vectors[0], where={"$id": [spell(key)]})) == [key]
        docs.delete([spell(key)])
        assert get_ids(docs.search(sample.vectors[0])) == [other_key]


def test_concurrent_upserts_and_deletes_do_not_deadlock(db, sample):
    db.execute("CREATE TABLE docs (id int PRIMARY KEY, n int, embedding vector(8))")
    barrier = threading.Barrier(3, timeout=60)

    def write_batches(seed):
        generator, errors = np.random.default_rng(seed), []
        for _ in range(6):
            keys = generator.permutation(200).tolist()
            payloads = [{"n": 1} if has_field else {} for has_field in generator.random(200) < 0.5]
            barrier.wait()
            try:
                docs.upsert(keys, sample.vectors[:200, :8], payloads) if seed else docs.delete(keys)
            except slimvec.BackendError as error:
                errors.append(error)
        return errors

    with db.open() as docs, ThreadPoolExecutor(3) as executor:
        assert list(executor.map(write_batches, range(3))) == [[], [], []]


def test_delete_needs_no_update_privilege(db, sample):
    db.create_docs_table(sample.vectors[:5])
    db.execute(f"GRANT SELECT, DELETE ON docs TO {db.reader}")
    with slimvec.open(db.reader_url, table="docs") as docs:
        docs.delete([1, 2])
        assert len(docs) == 3


def test_shrunk_table_with_unsupported_json_key_can_be_unshrunk(db, sample):
    db.execute("CREATE TABLE docs (id jsonb PRIMARY KEY, embedding vector(384))")
    db.execute("CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops)")
    original_schema = db.dump_schema()
    with db.open() as docs:
        docs.upsert(range(300), sample.vectors[:300])
        assert docs.shrink(0.6, recipe=RECIPE).switched
        docs.finalize(force=True)
    db.execute("""INSERT INTO docs SELECT '{"a": 1}', embedding FROM docs LIMIT 1""")
    with db.open() as docs:
        docs.unshrink()
    assert db.dump_schema() == original_schema
