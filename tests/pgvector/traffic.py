"""An application that keeps writing and searching a table `docs` while it is migrated."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from slimvec_pgvector import register
from tests.pgvector.support import format_vector

UPSERT = (
    "INSERT INTO docs (id, embedding) VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET "
    "embedding = excluded.embedding"
)


@contextmanager
def run_traffic(db, vectors, row_count):
    """Write and search in threads. `vector_indexes` maps each id to the index of its expected vector."""
    stop_event, history = (
        threading.Event(),
        SimpleNamespace(vector_indexes={i: i for i in range(row_count)}, writes=[], searches=[]),
    )

    def write_rows(parity):
        generator = np.random.default_rng(parity)
        with db.connect() as connection:
            while not stop_event.wait(0.02):
                key, vector_index = (
                    2 * int(generator.integers(row_count // 2 + 50)) + parity,
                    int(generator.integers(len(vectors))),
                )
                if generator.random() < 0.2:
                    connection.execute("DELETE FROM docs WHERE id = %s", [key])
                    history.vector_indexes.pop(key, None)
                else:
                    connection.execute(UPSERT, [key, format_vector(vectors[vector_index])])
                    history.vector_indexes[key] = vector_index
                history.writes.append(key)

    def search_rows():
        with db.connect(autocommit=False) as connection, db.open() as docs:
            register(connection)
            while not stop_event.wait(0.03):
                query = vectors[len(history.searches) % len(vectors)]
                where = "WHERE id %% 2 = 0" if len(history.searches) % 2 else ""
                statement = f"SELECT id FROM docs {where} ORDER BY embedding <=> %s LIMIT 5"
                assert len(connection.execute(statement, [format_vector(query)]).fetchall()) == 5
                connection.commit()
                assert len(docs.search(query, 50)) == 50
                history.searches.append(where)

    with ThreadPoolExecutor(3) as executor:
        futures = [
            executor.submit(write_rows, 0),
            executor.submit(write_rows, 1),
            executor.submit(search_rows),
        ]
        try:
            yield history
        finally:
            stop_event.set()
        for future in futures:
            future.result()
    with db.open() as docs:
        stored = {row.id: row.vector for batch in docs.adapter.scan() for row in batch}
    assert stored.keys() == history.vector_indexes.keys()
    assert all(
        np.array_equal(stored[key], vectors[vector_index])
        for key, vector_index in history.vector_indexes.items()
    )
