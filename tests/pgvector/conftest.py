import os
import secrets

import numpy as np
import psycopg
import pytest

from tests.pgvector import cluster
from tests.pgvector.support import Database, replace_url_parts


@pytest.fixture(scope="session")
def server_url(request, has_docker_engine):
    """A superuser's URL."""
    if url := os.environ.get("SLIMVEC_TEST_POSTGRES_URL"):
        yield url
    elif has_docker_engine:
        port = request.getfixturevalue("docker_services").port_for("postgres", 5432)
        yield f"postgresql://postgres:slimvec@127.0.0.1:{port}/postgres"
    else:
        with cluster.run_cluster() as postgres:
            yield postgres.url


@pytest.fixture(scope="session")
def create_database(server_url):
    """A factory for databases whose owner is not a superuser, with pgvector installed in `schema`."""
    owner, database_names = f"owner_{secrets.token_hex(4)}", []
    with psycopg.connect(server_url, autocommit=True) as admin:
        for role in (owner, f"{owner}_reader"):
            admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'open-sesame'")

        def create(schema="public"):
            database_names.append(name := f"slimvec_test_{secrets.token_hex(4)}")
            admin.execute(f"CREATE DATABASE {name} OWNER {owner}")
            superuser_url = replace_url_parts(server_url, database=name)
            if schema:
                with psycopg.connect(superuser_url) as connection:
                    connection.execute(
                        f"CREATE SCHEMA IF NOT EXISTS {schema}; GRANT USAGE ON SCHEMA {schema} TO PUBLIC"
                    )
                    connection.execute(f"CREATE EXTENSION vector SCHEMA {schema}")
            return Database(superuser_url, owner)

        yield create
        if os.environ.get("SLIMVEC_TEST_POSTGRES_URL"):  # A temporary server is deleted with its databases.
            for name in database_names:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE {owner}, {owner}_reader")


@pytest.fixture
def db(create_database):
    with create_database() as database:
        yield database


@pytest.fixture(scope="session")
def shrunk_db(create_database, sample):
    """The sample in a table `docs`, shrunk by the default plan. Tests must not modify it."""
    with create_database() as database:
        database.create_docs_table(sample.vectors)
        with database.open() as docs:
            database.report = docs.shrink(queries=sample.queries[200:])
        yield database


@pytest.fixture(scope="session")
def unseen_queries(sample):
    """The queries that `shrunk_db` was not tuned on. With only 200, the standard error would be 0.004."""
    return np.concatenate([sample.queries[:200], sample.unseen])


@pytest.fixture(autouse=True)
def skip_grace_period(monkeypatch, request):
    """Skip unshrink's wait for other clients' caches, unless the test requests `real_grace_period`."""
    if "real_grace_period" not in request.fixturenames:
        monkeypatch.setattr("slimvec_pgvector.adapter.UNINSTALL_GRACE_SECONDS", 0)


@pytest.fixture
def real_grace_period():
    """Disables `skip_grace_period`."""
