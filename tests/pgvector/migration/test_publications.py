"""Logical replication. The tests start their own clusters, because they need wal_level=logical."""

import time
from contextlib import contextmanager

import psycopg
import pytest

import slimvec
from tests.pgvector import cluster
from tests.pgvector.interruption import RECIPE
from tests.pgvector.support import Database, has_correct_codes, replace_url_parts

pytestmark = pytest.mark.slow

REFIT_RECIPE = "balanced32,f16"
REPLICATION_TIMEOUT_SECONDS = 60
SELECT_PUBLICATION_OPTIONS = (
    "SELECT to_jsonb(p) - 'oid' - 'puballtables' FROM pg_publication p ORDER BY pubname"
)
SELECT_PUBLISHED_TABLES = "SELECT pubname, schemaname, tablename FROM pg_publication_tables ORDER BY 1, 2, 3"


@pytest.fixture(scope="module")
def publisher_url():
    with cluster.run_cluster(wal_level="logical") as postgres:
        yield postgres.url


@contextmanager
def create_application_database(server_url):
    """Yield a database whose owner is not a superuser, and drop it afterwards."""
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute("CREATE ROLE app LOGIN PASSWORD 'open-sesame'")
        admin.execute("CREATE DATABASE app OWNER app")
        try:
            with Database(replace_url_parts(server_url, database="app"), "app") as database:
                execute_as_superuser(database, "CREATE EXTENSION vector")
                database.execute('CREATE SCHEMA "Sales"; CREATE TABLE "Sales".orders (id int PRIMARY KEY)')
                yield database
        finally:
            admin.execute("DROP DATABASE app WITH (FORCE)")
            admin.execute("DROP ROLE app")


@pytest.fixture
def publisher(publisher_url, sample):
    with create_application_database(publisher_url) as database:
        database.create_docs_table(sample.vectors[:300], index_metric="cosine")
        yield database


@pytest.fixture
def subscriber(publisher, sample):
    """A subscriber to the publication `everything`, which is FOR ALL TABLES."""
    execute_as_superuser(publisher, "CREATE PUBLICATION everything FOR ALL TABLES")
    with (
        cluster.run_cluster(wal_retrieve_retry_interval="100ms") as postgres,
        create_application_database(postgres.url) as database,
    ):
        database.create_docs_table(sample.vectors[:0])
        execute_as_superuser(
            database, f"CREATE SUBSCRIPTION replica CONNECTION '{publisher.root_url}' PUBLICATION everything"
        )
        try:
            yield database
        finally:
            execute_as_superuser(database, "DROP SUBSCRIPTION replica")


def execute_as_superuser(database, statement):
    with psycopg.connect(database.root_url, autocommit=True) as connection:
        connection.execute(statement)


def assert_shrink_rejected(database, publication_pattern):
    """Assert that a shrink and its dry run fail and change nothing, and return the SQL in the error."""
    expected_schema = database.dump_schema()
    with database.open() as docs:
        for dry_run in (True, False):
            with pytest.raises(
                slimvec.BackendError, match=f"^publication {publication_pattern} would"
            ) as error:
                docs.shrink(0.6, recipe=REFIT_RECIPE, dry_run=dry_run)
    assert database.dump_schema() == expected_schema
    return str(error.value).partition("run: ")[2]


def wait_until_replicated(publisher, subscriber):
    query = (
        "SELECT (SELECT md5(string_agg(d::text, '' ORDER BY id)) FROM docs d), "
        '(SELECT array_agg(id ORDER BY id) FROM "Sales".orders)'
    )
    expected, deadline = publisher.execute(query), time.monotonic() + REPLICATION_TIMEOUT_SECONDS
    while (actual := subscriber.execute(query)) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert actual == expected


def test_subscriber_replicates_through_lifecycle_after_remedy(publisher, subscriber, sample):
    row_ids = iter(range(100))

    def write_rows():
        row_id = next(row_ids)
        publisher.copy_rows(sample.vectors[300 + row_id][None], first_id=300 + row_id)
        publisher.execute("UPDATE docs SET embedding = embedding + embedding WHERE id = %s", 100 + row_id)
        publisher.execute("DELETE FROM docs WHERE id = %s", row_id)
        publisher.execute('INSERT INTO "Sales".orders VALUES (%s)', row_id)

    remedy = assert_shrink_rejected(publisher, "'everything'")
    wait_until_replicated(publisher, subscriber)
    # The subscriber lags while the publication is replaced.
    execute_as_superuser(subscriber, "ALTER SUBSCRIPTION replica DISABLE")
    write_rows()
    execute_as_superuser(publisher, remedy)
    write_rows()
    execute_as_superuser(subscriber, "ALTER SUBSCRIPTION replica ENABLE")
    with publisher.open() as docs:
        for run_step in (
            lambda: docs.shrink(0.6, recipe=RECIPE).switched,
            lambda: docs.shrink(0.6, recipe=REFIT_RECIPE).switched,
            lambda: docs.finalize(force=True).finalized,
            lambda: docs.unshrink().active is None,
        ):
            assert run_step()
            write_rows()
            wait_until_replicated(publisher, subscriber)


@pytest.mark.parametrize("supports_schemas", [True, False])
def test_remedy_preserves_tables_and_options(publisher, monkeypatch, supports_schemas):
    if not supports_schemas:
        monkeypatch.setattr("slimvec_pgvector.migration.preflight._MIN_SCHEMA_PUBLICATION_VERSION", 10**7)
    publisher.execute(
        "CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);"
        "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10)"
    )
    options = "publish = 'insert, delete', publish_via_partition_root"
    if publisher.connection.info.server_version >= 180_000:
        options += ", publish_generated_columns = stored"
    execute_as_superuser(
        publisher,
        f'CREATE PUBLICATION "A; b" FOR ALL TABLES WITH ({options}); CREATE PUBLICATION c FOR ALL TABLES;'
        "CREATE PUBLICATION only_docs FOR TABLE docs",
    )
    queries = (SELECT_PUBLICATION_OPTIONS, SELECT_PUBLISHED_TABLES)
    expected = [publisher.execute(query) for query in queries]
    execute_as_superuser(publisher, assert_shrink_rejected(publisher, "'A; b', 'c'"))
    with publisher.open() as docs:
        assert docs.shrink(0.6, recipe=RECIPE).switched
    assert [publisher.execute(query) for query in queries] == expected


@pytest.mark.parametrize(
    "members", ["ALL TABLES", "TABLES IN SCHEMA public, slimvec_docs", "TABLE docs, slimvec_docs.{}_codes"]
)
def test_refit_is_rejected_until_remedy(publisher, members):
    with publisher.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        members = members.format(docs.status().active.name)
        execute_as_superuser(publisher, f"CREATE PUBLICATION later FOR {members}")
        execute_as_superuser(publisher, assert_shrink_rejected(publisher, "'later'"))
        assert docs.shrink(0.6, recipe=REFIT_RECIPE).switched
    published_tables = {name for _, _, name in publisher.execute(SELECT_PUBLISHED_TABLES)}
    assert published_tables - {"orders"} == {"docs"}


def test_shrunk_table_supports_check_revert_and_unshrink_under_publication(publisher):
    with publisher.open() as docs:
        docs.shrink(0.6, recipe=RECIPE)
        docs.shrink(0.6, recipe=REFIT_RECIPE)
        execute_as_superuser(publisher, "CREATE PUBLICATION everything FOR ALL TABLES")
        publisher.execute(f"DELETE FROM slimvec_docs.{docs.status().active.name}_codes WHERE _k1 < 5")
        assert docs.check().codes.missing == 5
        docs.check(repair=True)
        assert has_correct_codes(docs)
        assert docs.revert().active.recipe == RECIPE
        docs.finalize(force=True)
        docs.unshrink()
    assert publisher.fetch_value("SELECT to_regnamespace('slimvec_docs')") is None
    assert publisher.fetch_value("SELECT to_regclass('docs_embedding_idx')")
