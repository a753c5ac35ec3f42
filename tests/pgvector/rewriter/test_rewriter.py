"""Statements give the same rows with and without `register`."""

import asyncio
import logging

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import sql
from psycopg.rows import dict_row

import slimvec
from slimvec_pgvector import register, rewrite
from tests.pgvector.support import (
    compute_ground_truth,
    compute_mean_recall,
    find_nearest_ids,
    format_vector,
    get_ids,
)

DISTANCE = "embedding <=> %(q)s"
SUPPORTED_STATEMENTS = [
    f"SELECT id FROM docs ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT * FROM docs ORDER BY {DISTANCE}::vector LIMIT %(k)s;",
    f"select d.id from public.docs as d where d.bucket < 50 order by d.{DISTANCE} asc limit 7 offset 20",
    f"SELECT id, {DISTANCE} AS distance FROM docs ORDER BY distance LIMIT 5",
    f"SELECT id, 1 - ({DISTANCE}) AS similarity FROM docs ORDER BY {DISTANCE}, id FETCH FIRST 4 ROWS ONLY",
    f"SELECT title, {DISTANCE} FROM docs WHERE title LIKE 'row 1%%' ORDER BY 2 LIMIT 5",
    "SELECT id FROM docs ORDER BY %(q)s <=> embedding LIMIT 3",
    f"SELECT id FROM docs WHERE bucket = 7 ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE id IN (1, 2, 3) ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE false ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE bucket = 1 OR meta @> '{{\"odd\": false}}' ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE meta ? 'odd' AND id %% 7 = 0 /* 'é' */ ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE bucket IN (SELECT n FROM buckets WHERE n < 9) ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT d.id, b.name FROM docs d JOIN buckets b ON b.n = d.bucket WHERE b.n > 9 "
    f"ORDER BY {DISTANCE} LIMIT 9",
    f"SELECT id, name FROM docs LEFT JOIN buckets ON n = bucket WHERE name IS NULL "
    f"ORDER BY {DISTANCE} LIMIT 9",
    f"SELECT id, n FROM buckets JOIN docs ON n / 3 = bucket ORDER BY {DISTANCE}, n LIMIT 10",
    f"SELECT id FROM docs WHERE {DISTANCE} < 0.6 ORDER BY {DISTANCE} LIMIT 10",
    f"SELECT id FROM docs WHERE 1 - ({DISTANCE}) > 0.3 AND bucket < 80 ORDER BY {DISTANCE} LIMIT 10",
    "SELECT id FROM docs WHERE id <> 5 ORDER BY embedding <=> (SELECT embedding FROM docs "
    "WHERE id = 5) LIMIT 5",
    f"WITH near AS (SELECT id FROM docs ORDER BY {DISTANCE} LIMIT 20) SELECT count(*), sum(id) FROM near",
    "SELECT n, id FROM buckets b, LATERAL (SELECT id FROM docs WHERE bucket = b.n ORDER "
    f"BY {DISTANCE} LIMIT 2) d "
    "WHERE n < 2 ORDER BY 1, 2",
    "SELECT a.id, b.id FROM docs a, LATERAL (SELECT id FROM docs d ORDER BY d.embedding "
    "<=> a.embedding LIMIT 2) b "
    "WHERE a.id < 2 ORDER BY 1, 2",
    f"SELECT id FROM docs ORDER BY {DISTANCE} LIMIT 0",
    f"SELECT id FROM docs WHERE bucket = 3 ORDER BY {DISTANCE} LIMIT ALL",
    f"SELECT id FROM docs WHERE bucket = 3 ORDER BY {DISTANCE} LIMIT 9223372036854775807 OFFSET 2",
]
UNSUPPORTED_STATEMENTS = {
    f"SELECT DISTINCT bucket, {DISTANCE} FROM docs ORDER BY 2 LIMIT 5": "DISTINCT",
    f"SELECT id, count(*) FROM docs GROUP BY id ORDER BY {DISTANCE} LIMIT 5": "GROUP BY",
    f"SELECT id, count(*) OVER () FROM docs ORDER BY {DISTANCE} LIMIT 5": "window",
    f"SELECT id FROM docs ORDER BY {DISTANCE} LIMIT 5 FOR UPDATE": "locking",
    f"SELECT id FROM docs ORDER BY {DISTANCE} DESC LIMIT 5": "ascending",
    f"SELECT id FROM docs ORDER BY 1 - ({DISTANCE}) DESC LIMIT 5": "bare distance",
    f"SELECT id FROM docs ORDER BY bucket, {DISTANCE} LIMIT 5": "not ordered",
    f"SELECT id FROM docs WHERE bucket = 1 ORDER BY {DISTANCE}": "LIMIT",
    f"SELECT id FROM docs ORDER BY {DISTANCE} FETCH FIRST 3 ROWS WITH TIES": "LIMIT",
    "SELECT id FROM docs ORDER BY embedding <-> %(q)s LIMIT 5": "shrunk for cosine",
    f"SELECT id FROM docs WHERE random() < 2 ORDER BY {DISTANCE} LIMIT 5": "volatile",
    f"SELECT id, generate_series(1, bucket - 90) FROM docs ORDER BY {DISTANCE} LIMIT 5": "returns a set",
    f"SELECT id FROM docs WHERE {DISTANCE} > 0.8 ORDER BY {DISTANCE} LIMIT 5": "filter computes distances",
    f"SELECT id FROM buckets LEFT JOIN docs ON n = id ORDER BY docs.{DISTANCE} LIMIT 5": "outer join",
    f"SELECT id FROM docs, buckets WHERE n = id ORDER BY {DISTANCE} LIMIT 5": "FROM",
    f"WITH docs AS (SELECT * FROM docs WHERE id < 9) SELECT id FROM docs ORDER BY {DISTANCE} LIMIT 5": "WITH",
    "SELECT a.id FROM docs a JOIN docs b ON b.id = a.id + 1 ORDER BY a.embedding <=> "
    "b.embedding LIMIT 5": "row to row",
    f"SELECT id FROM few ORDER BY {DISTANCE} LIMIT 5": "not shrunk",
}


@pytest.fixture(scope="module")
def plain_connection(shrunk_db):
    shrunk_db.execute("CREATE TABLE buckets AS SELECT n, 'b' || n AS name FROM generate_series(0, 59) n")
    shrunk_db.execute("CREATE TABLE few AS SELECT * FROM docs WHERE id < 50; ANALYZE buckets")
    yield shrunk_db.connection
    shrunk_db.execute("DROP TABLE buckets, few")


@pytest.fixture(scope="module")
def exhaustive_connection(shrunk_db):
    with shrunk_db.connect() as connection:
        yield connection, register(connection, shortlist=20_000)


@pytest.mark.parametrize("statement", [*SUPPORTED_STATEMENTS, *UNSUPPORTED_STATEMENTS])
def test_exhaustive_shortlist_preserves_results(plain_connection, exhaustive_connection, sample, statement):
    connection, rewriter = exhaustive_connection
    params = {"q": format_vector(sample.queries[0]), "k": 6}
    assert (
        connection.execute(statement, params).fetchall()
        == plain_connection.execute(statement, params).fetchall()
    )
    assert rewriter.last.rewritten == (statement in SUPPORTED_STATEMENTS)
    assert UNSUPPORTED_STATEMENTS.get(statement, "") in (rewriter.last.reason or "")


@pytest.mark.parametrize("max_bucket", [100, 60, 10, 1])
@pytest.mark.slow
def test_tuned_shortlist_meets_recall_at_any_selectivity(shrunk_db, sample, unseen_queries, max_bucket):
    candidate_ids = [i for i in range(len(sample.vectors)) if i % 100 < max_bucket]
    where = "WHERE bucket < %(max_bucket)s" if max_bucket < 100 else ""
    with shrunk_db.connect() as connection:
        rewriter = register(connection)
        statement = f"SELECT id FROM docs {where} ORDER BY {DISTANCE} LIMIT %(k)s"
        results = [
            get_ids(
                connection.execute(statement, {"q": format_vector(query), "max_bucket": max_bucket, "k": 10})
            )
            for query in unseen_queries
        ]
    assert rewriter.last.rewritten
    assert {len(hits) for hits in results} == {10}
    assert (
        compute_mean_recall(
            results, compute_ground_truth(sample.vectors, unseen_queries, candidate_ids=candidate_ids)
        )
        >= 0.98
    )


def test_every_parameter_style_is_rewritten(shrunk_db, sample):
    query, prefix = format_vector(sample.queries[1]), "SELECT id FROM docs WHERE title LIKE"
    expected_ids = find_nearest_ids(sample.vectors, sample.queries[1], 3)
    styles = [
        (psycopg.Cursor, f"{prefix} 'row%%' ORDER BY embedding <=> %s LIMIT %s", (query, 3)),
        (psycopg.Cursor, f"{prefix} %t ORDER BY embedding <=> %t LIMIT %b", ["row%", query, 3]),
        (
            psycopg.Cursor,
            f"{prefix} 'r%%' AND embedding <=> %s < 2 ORDER BY embedding <=> %s LIMIT 3",
            (query, query),
        ),
        (psycopg.Cursor, f"{prefix} 'row%' ORDER BY embedding <=> '{query}' LIMIT 3", None),
        (
            psycopg.Cursor,
            sql.SQL("SELECT id FROM docs ORDER BY embedding <=> {} LIMIT 3").format(query),
            None,
        ),
        (psycopg.ClientCursor, f"{prefix} 'row%%' ORDER BY embedding <=> %s LIMIT %s", (query, 3)),
        (psycopg.RawCursor, f"{prefix} 'row%' ORDER BY embedding <=> $2 LIMIT $1", (3, query)),
    ]
    for factory, statement, params in styles:
        with shrunk_db.connect(cursor_factory=factory, row_factory=dict_row, autocommit=False) as connection:
            rewriter = register(connection)
            assert [row["id"] for row in connection.execute(statement, params)] == expected_ids
            assert rewriter.last.rewritten, rewriter.last.reason


def test_async_connection_is_rewritten(shrunk_db, sample):
    async def search():
        async with await psycopg.AsyncConnection.connect(shrunk_db.url) as connection:
            rewriter = register(connection)
            cursor = await connection.execute(
                SUPPORTED_STATEMENTS[0], {"q": format_vector(sample.vectors[9])}
            )
            return (await cursor.fetchone())[0], rewriter.last.rewritten

    assert asyncio.run(search()) == (9, True)


def test_bound_on_other_vector_logs_rejection_reason(shrunk_db, sample, caplog):
    statement = "SELECT id FROM docs WHERE embedding <=> %s < 0.01 ORDER BY embedding <=> %s LIMIT 3"
    with shrunk_db.connect() as connection, caplog.at_level(logging.DEBUG, "slimvec.pgvector"):
        register(connection)
        assert get_ids(
            connection.execute(
                statement, [format_vector(sample.vectors[4]), format_vector(sample.queries[0])]
            )
        ) == [4]
    assert "another vector" in caplog.text


def test_invalid_statement_raises_driver_error(exhaustive_connection):
    connection, _ = exhaustive_connection
    with pytest.raises(psycopg.errors.SyntaxError):
        connection.execute("SELECT id FROM docs ORDER BY embedding <=> LIMIT 3")
    with pytest.raises(psycopg.ProgrammingError, match="2 placeholders but 1"):
        connection.execute("SELECT id FROM docs ORDER BY embedding <=> %s LIMIT %s", ["[1]"])
    with pytest.raises(slimvec.InputError, match="cannot register a str"):
        register("postgresql://")


def test_rewritten_statement_cost_excludes_fallbacks(shrunk_db, sample):
    decision = rewrite(
        shrunk_db.connection, "SELECT id FROM docs WHERE bucket < $2 ORDER BY embedding <=> $1 LIMIT 3"
    )
    cursor, params = psycopg.RawCursor(shrunk_db.connection), [format_vector(sample.vectors[5]), 50]
    assert cursor.execute(decision.statement, params).fetchone() == (5,)
    [[plan]] = cursor.execute(f"EXPLAIN (FORMAT json) {decision.statement}", params).fetchone()
    [[scan]] = cursor.execute("EXPLAIN (FORMAT json) SELECT count(*) FROM docs WHERE bucket < 50").fetchone()
    assert plan["Plan"]["Total Cost"] < scan["Plan"]["Total Cost"]


def test_unqualified_name_follows_search_path(db, sample):
    db.create_docs_table(sample.vectors[:300])
    db.execute("CREATE SCHEMA other; CREATE TABLE other.docs AS SELECT id + 1000 AS id, embedding FROM docs")
    with db.open() as docs:
        assert docs.shrink(0.5, recipe="balanced32").switched
    rewriter, params = register(db.connection), {"q": format_vector(sample.vectors[3])}
    for path, expected_id in [("public", 3), ("other, public", 1003), ("public", 3)]:
        db.execute(f"SET search_path = {path}")
        assert db.connection.execute(SUPPORTED_STATEMENTS[0], params).fetchone() == (expected_id,)
        assert rewriter.last.rewritten == (expected_id == 3)


predicates = st.one_of(
    st.builds("bucket {} {}".format, st.sampled_from(["<", "=", ">=", "<>"]), st.integers(-1, 100)),
    st.builds("id %% {} = 1".format, st.integers(1, 50)),
    st.sampled_from(
        ["title <> %(t)s", "title LIKE '%%7'", "meta -> 'odd' = 'true'", "NULL", "title > $$%%(t)s$$"]
    ),
    st.just("EXISTS (SELECT FROM buckets WHERE n = bucket)"),
)
conditions = st.recursive(
    predicates,
    lambda inner: (
        st.builds("NOT ({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["AND", "OR"]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(
    conditions, st.integers(0, 30), st.integers(0, 30), st.text("row 1'%s;$-é\\", max_size=8), st.booleans()
)
@pytest.mark.slow
def test_random_filters_preserve_results(
    plain_connection, exhaustive_connection, sample, condition, k, offset, title, joined
):
    source = "docs LEFT JOIN buckets b ON b.n = docs.id" if joined else "docs"
    statement = f"SELECT id FROM {source} WHERE {condition} ORDER BY {DISTANCE} LIMIT {k} OFFSET %(o)s"
    params = {"q": format_vector(sample.queries[k]), "t": title, "o": offset}
    connection, rewriter = exhaustive_connection
    assert (
        connection.execute(statement, params).fetchall()
        == plain_connection.execute(statement, params).fetchall()
    )
    assert rewriter.last.rewritten, rewriter.last.reason


@pytest.mark.parametrize(
    "source", ["docs", "docs WHERE bucket < 80", "docs JOIN buckets ON n / 2 = bucket %% 30"]
)
@pytest.mark.slow
def test_pages_neither_repeat_nor_skip_rows(plain_connection, shrunk_db, sample, source):
    columns, tiebreaker = ("id, n", ", n") if "JOIN" in source else ("id", "")
    first_page = f"SELECT {columns} FROM {source} ORDER BY {DISTANCE}{tiebreaker} LIMIT 10"
    with shrunk_db.connect() as connection:
        rewriter = register(connection, shortlist=10)  # so short that each longer shortlist finds new hits
        for query in map(format_vector, sample.queries[:12]):
            rows = connection.execute(first_page, {"q": query}).fetchall()
            for offset in range(10, 50, 10):
                rows += connection.execute(f"{first_page} OFFSET %(o)s", {"q": query, "o": offset})
                assert rewriter.last.rewritten, rewriter.last.reason
            assert len(set(rows)) == 50
            assert set(plain_connection.execute(first_page, {"q": query}).fetchmany(5)) <= set(rows)
