"""Helpers for the PostgreSQL tests."""

import json
import subprocess
from urllib.parse import urlsplit

import numpy as np
import psycopg

import slimvec
from slimvec.model.metric import compute_similarity, select_top_k
from slimvec.model.reports import Audit
from tests.pgvector.cluster import find_program


def replace_url_parts(url, *, database=None, user=None, password="open-sesame", port=None):
    parts = urlsplit(url)
    credentials = f"{user}:{password}" if user else parts.netloc.rpartition("@")[0]
    netloc = f"{credentials}@{parts.hostname}:{port or parts.port or 5432}"
    return parts._replace(netloc=netloc, path=f"/{database}" if database else parts.path).geturl()


def format_vector(vector):
    return json.dumps(np.asarray(vector).tolist())


def compute_ground_truth(vectors, queries, k=10, candidate_ids=None, metric="cosine"):
    candidate_ids = np.arange(len(vectors)) if candidate_ids is None else np.asarray(candidate_ids)
    return candidate_ids[
        select_top_k(compute_similarity(metric, queries, vectors[candidate_ids]), k)
    ].tolist()


def find_nearest_ids(vectors, query, *args, **options):
    return compute_ground_truth(vectors, query[None], *args, **options)[0]


def compute_mean_recall(actual_ids, expected_ids):
    return np.mean(
        [
            len(set(actual) & set(expected)) / len(expected)
            for actual, expected in zip(actual_ids, expected_ids, strict=True)
        ]
    )


def get_ids(hits):
    return [hit[0] for hit in hits]


def has_correct_codes(docs):
    """Return whether an audit of every written version finds no missing, stale or orphan code."""
    versions = docs.adapter.load_state().written
    return bool(versions) and all(docs.adapter.audit(v, repair=False) == Audit() for v in versions)


class Database:
    """A test database, with an open connection as its owner."""

    def __init__(self, root_url, owner):
        self.root_url, self.owner, self.reader = root_url, owner, f"{owner}_reader"
        self.url, self.reader_url = (replace_url_parts(root_url, user=role) for role in (owner, self.reader))
        self.connection = self.connect()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.connection.close()

    def connect(self, autocommit=True, **options):
        return psycopg.connect(self.url, autocommit=autocommit, **options)

    def open(self, table="docs", **options):
        return slimvec.open(self.url, table=table, **options)

    def execute(self, statement, *params):
        cursor = self.connection.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None

    def fetch_value(self, statement, *params):
        return self.execute(statement, *params)[0][0]

    def create_docs_table(self, vectors, vector_type="vector", index_metric=None):
        """Create a typical application table `docs`. A row's id is its index in `vectors`."""
        self.execute(
            f"CREATE TABLE docs (id bigint PRIMARY KEY, bucket int, title text, meta jsonb, "
            f"embedding {vector_type}({vectors.shape[1]}))"
        )
        self.copy_rows(vectors)
        if index_metric:
            self.execute(
                f"CREATE INDEX docs_embedding_idx ON docs "
                f"USING hnsw (embedding {vector_type}_{index_metric}_ops)"
            )
        self.execute("ANALYZE docs")

    def copy_rows(self, vectors, first_id=0, table="docs"):
        with self.connection.cursor().copy(
            f"COPY {table} (id, bucket, title, meta, embedding) FROM STDIN"
        ) as stream:
            for i, vector in enumerate(vectors, first_id):
                stream.write_row(
                    (i, i % 100, f"row {i}", json.dumps({"odd": i % 2 == 1}), format_vector(vector))
                )

    def run_program(self, name, *arguments, url=None, **options):
        major_version = self.connection.info.server_version // 10_000
        command = [find_program(name, major_version), f"--dbname={url or self.url}", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def dump_schema(self):
        lines = self.run_program("pg_dump", "--schema-only").splitlines()
        return [line for line in lines if not line.startswith("\\")]  # \restrict carries a random key
