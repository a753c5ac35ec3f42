"""Two-pass search through Python and through the SQL function."""

import asyncio
import json
import math
import os
import shutil
import subprocess
import time
import unicodedata

import numpy as np
import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

import slimvec
from slimvec.adapter import run_sync
from slimvec.model.filters import parse_filter
from slimvec_pgvector import register
from tests.pgvector.cluster import SERVER_USER_OPTIONS, create_server_directory, find_free_port
from tests.pgvector.support import (
    compute_ground_truth,
    compute_mean_recall,
    find_nearest_ids,
    format_vector,
    get_ids,
    replace_url_parts,
)

SEARCH = "SELECT * FROM slimvec_docs.search(%s, %s, %s)"
SETTINGS = "SELECT name, setting FROM pg_settings WHERE name ~ '^(hnsw|enable_|jit|plan_cache)' ORDER BY 1"


@pytest.mark.slow
def test_sql_function_meets_recall_with_exact_distances(shrunk_db, sample, unseen_queries):
    results = [shrunk_db.execute(SEARCH, format_vector(query), 10, None) for query in unseen_queries]
    assert (
        compute_mean_recall(map(get_ids, results), compute_ground_truth(sample.vectors, unseen_queries))
        >= 0.98
    )
    for key, distance, score in results[0]:
        assert distance == shrunk_db.fetch_value(
            "SELECT embedding <=> %s FROM docs WHERE id = %s", format_vector(unseen_queries[0]), key
        )
        assert score == pytest.approx(1 - distance)


@pytest.mark.parametrize(
    ("where", "predicate"),
    [
        ({"bucket": 7}, lambda i: i % 100 == 7),
        ({"id": [3, 4, 5]}, lambda i: i in (3, 4, 5)),
        ({"meta": {"odd": True}}, lambda i: i % 2),
        ({"title": ["row 8", "'; DROP TABLE docs; --%s"], "bucket": 8}, lambda i: i == 8),
    ],
)
@pytest.mark.slow
def test_sql_function_meets_recall_under_filter(shrunk_db, sample, where, predicate):
    candidate_ids, queries = [i for i in range(len(sample.vectors)) if predicate(i)], sample.queries[:200]
    results = [
        get_ids(shrunk_db.execute(SEARCH, format_vector(query), 10, json.dumps(where))) for query in queries
    ]
    assert {len(hits) for hits in results} == {min(10, len(candidate_ids))}
    assert (
        compute_mean_recall(
            results, compute_ground_truth(sample.vectors, queries, candidate_ids=candidate_ids)
        )
        >= 0.98
    )


def test_sql_function_rejects_invalid_arguments(shrunk_db, sample):
    query = format_vector(sample.queries[0])
    for arguments, message in [
        ((None, 10, None), "0 dimensions; expected 384"),
        (("[1,2]", 10, None), "2 dimensions; expected 384"),
        ((format_vector(np.zeros(384)), 10, None), "zero vector"),
        ((query, 0, None), "k is '0'"),
        ((query, 10, "[]"), "JSON object"),
        ((query, 10, '{"true; --": 1}'), "not a column"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            shrunk_db.execute(SEARCH, *arguments)


def test_search_reads_only_shortlisted_rows(shrunk_db, sample):
    report = shrunk_db.report
    with shrunk_db.connect(autocommit=False) as connection:
        connection.execute(SEARCH, [format_vector(sample.queries[0]), 10, None])
        graph_scan_query = (
            "SELECT sum(pg_stat_get_xact_numscans(oid)) FROM pg_class WHERE relname LIKE '%\\_graph'"
        )
        table = "SELECT seq_scan, idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'docs'"
        assert connection.execute(graph_scan_query).fetchone() == (1,)
        assert connection.execute(table).fetchone() == (0, report.shortlist)


def test_shortlist_above_ef_search_limit_is_rescored(shrunk_db, sample):
    with shrunk_db.connect(autocommit=False) as connection, slimvec.open(connection, table="docs") as docs:
        connection.execute("SET LOCAL work_mem = '64kB'; SET LOCAL hnsw.max_scan_tuples = 10")
        fetch_count_query = "SELECT pg_stat_get_xact_tuples_fetched('docs_pkey'::regclass)"
        before = connection.execute(fetch_count_query).fetchone()[0]
        assert get_ids(docs.search(sample.queries[0], shortlist=4000)) == find_nearest_ids(
            sample.vectors, sample.queries[0]
        )
        assert connection.execute(fetch_count_query).fetchone()[0] - before == 4000


def test_search_restores_settings_in_read_only_transaction(shrunk_db, sample):
    with shrunk_db.connect(autocommit=False) as connection, slimvec.open(connection, table="docs") as docs:
        connection.read_only = True
        connection.execute("SELECT '[1]'::vector; SET LOCAL hnsw.ef_search = 7")
        before, query = connection.execute(SETTINGS).fetchall(), sample.queries[0]
        register(connection)
        statement = "SELECT id FROM docs WHERE bucket < 90 ORDER BY embedding <=> %s LIMIT 100"
        assert len(docs.search(query, 100)) == len(docs.search(query, 100, where={"meta.odd": True})) == 100
        assert len(connection.execute(SEARCH, [format_vector(query), 100, None]).fetchall()) == 100
        assert len(connection.execute(statement, [format_vector(query)]).fetchall()) == 100
        assert connection.execute(SETTINGS).fetchall() == before
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS


@pytest.mark.slow
def test_sql_plan_matches_compute_depth(db, sample):
    db.create_docs_table(sample.vectors[:1000])
    with db.open() as docs:
        docs.shrink(0.8, recipe="balanced64,bit256")
        active = docs.status().active
    db.copy_rows(sample.vectors[1000:2500], first_id=1000)
    db.execute(f"ANALYZE slimvec_docs.{active.name}_codes")
    for k, filtered in [(1, False), (10, True), (35, False), (200, True)]:
        depth = db.execute(
            "SELECT _shortlist, _effort FROM slimvec_docs.plan(NULL, %s, %s, NULL, NULL)", k, filtered
        )
        assert depth == [active.plan.compute_depth(k, 2500, filtered=filtered)]


def test_one_pass_scores_approximate_exact_scores(shrunk_db, sample):
    with shrunk_db.open() as docs:
        hits = docs.search(sample.queries[0], 20, rescore=False)
    assert np.abs([hit.score - sample.vectors[hit.id] @ sample.queries[0] for hit in hits]).mean() < 0.06


def test_caller_connections_and_pools_stay_open(shrunk_db, sample):
    with shrunk_db.connect(autocommit=False) as connection, ConnectionPool(shrunk_db.url, min_size=1) as pool:
        for target in (connection, pool):
            with slimvec.open(target, table="docs") as docs:
                assert docs.search(sample.vectors[7], 1)[0].id == 7
            assert not target.closed
        assert not connection.autocommit
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    async def search():
        async with (
            AsyncConnectionPool(shrunk_db.url, min_size=1, open=False) as pool,
            pool.connection() as first,
        ):
            await pool.resize(2, 3)
            for target in (pool, first, shrunk_db.url):
                async with slimvec.open_async(target, table="docs") as docs:
                    results = await asyncio.gather(
                        *(docs.search(vector, 1) for vector in sample.vectors[:20])
                    )
                    assert [hits[0].id for hits in results] == list(range(20))

    asyncio.run(search())


@pytest.fixture
def pgbouncer_url(shrunk_db):
    """The database's URL through PgBouncer in transaction mode."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")
    info, port = shrunk_db.connection.info, find_free_port()
    with create_server_directory() as directory:
        (directory / "bouncer.ini").write_text(
            f"[databases]\n* = host={info.host} port={info.port} user={info.user} password={info.password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir "
            "=\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        with subprocess.Popen(
            [program, "--quiet", "bouncer.ini"], cwd=directory, **SERVER_USER_OPTIONS
        ) as process:
            url = replace_url_parts(shrunk_db.url, port=port)
            for _ in range(200):
                if psycopg.pq.PGconn.ping(url.encode()) != psycopg.pq.Ping.NO_RESPONSE:
                    break
                time.sleep(0.05)
            yield url
            process.kill()


def test_pgbouncer_allows_search_and_rejects_migration(pgbouncer_url, sample):
    with (
        slimvec.open(pgbouncer_url, table="docs") as first,
        slimvec.open(pgbouncer_url, table="docs") as second,
    ):
        for i in range(20):
            assert (first, second)[i % 2].search(sample.vectors[i], 100)[0].id == i
        with pytest.raises(slimvec.BackendError, match="direct connection"):
            first.revert()
    with psycopg.connect(pgbouncer_url, autocommit=True) as connection:
        assert (
            len(connection.execute(SEARCH, [format_vector(sample.queries[0]), 100, None]).fetchall()) == 100
        )
        assert connection.execute("SHOW hnsw.ef_search").fetchone() == ("40",)


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_f16_codes_support_any_vector_scale(db, sample, metric, scale):
    with db.open(dim=384, metric=metric) as docs:
        docs.upsert(range(600), sample.vectors[:600] * scale)
        docs.shrink(0.8, recipe="balanced128,f16")
        assert docs.status().active.plan.shortlist < 100
        [hit] = docs.search(sample.vectors[3] * scale, 1, rescore=False)
        assert hit.id == 3
        assert math.isfinite(hit.score)


def test_keyword_search_treats_operators_as_text(db, sample):
    titles = ["the red fox", "a red herring", "red wine and fox terriers", "o'brien & sons: *", None]
    with db.open(dim=384, text_field="about.title") as docs:
        docs.upsert(range(5), sample.vectors[:5], [{"about": {"title": title}} for title in titles])

        def search_keywords(words, where=None):
            return get_ids(run_sync(docs.adapter.search_text(words, 9, parse_filter(where))))

        assert search_keywords("Herrings, or red!")[0] == 1
        assert set(search_keywords("!fox & (wine")) == {0, 2}
        assert search_keywords("fox", {"$id": [2]}) == [2]
        assert search_keywords("O'Brien'; \\ \0 :* <->") == [3]
        assert search_keywords("") == search_keywords("&|!") == []
    assert (
        db.fetch_value(
            "SELECT count(*) FROM pg_indexes WHERE tablename = 'docs' AND indexdef ~ 'gin \\(words_'"
        )
        == 1
    )


def test_hybrid_search_uses_existing_text_column(shrunk_db, sample):
    with shrunk_db.open(text_field="title") as docs:
        assert 4321 in get_ids(docs.search(sample.queries[0], text="4321"))
    with pytest.raises(slimvec.InputError, match="no column for the field 'body'"):
        shrunk_db.open(text_field="body")


@pytest.mark.parametrize("table", ["created", "existing"])
def test_keyword_search_matches_unicode_forms(db, sample, table):
    composed, decomposed = (unicodedata.normalize(form, "résumé") for form in ("NFC", "NFD"))
    titles = ["in İstanbul", f"my {composed}", f"my {decomposed}", "Élan", "other"]
    expected = {"İstanbul": {0}, "istanbul": {0}, composed: {1, 2}, decomposed: {1, 2}, "élan": {3}}
    if table == "existing":
        db.create_docs_table(sample.vectors[:5])
    with db.open(dim=384, text_field="title") as docs:
        docs.upsert(range(5), sample.vectors[:5], [{"title": title} for title in titles])
        for query, keys in expected.items():
            assert set(get_ids(run_sync(docs.adapter.search_text(query, 9, None)))) == keys, query
