"""Reads and writes of rows."""

import asyncio

import numpy as np
import pytest

from slimvec import api
from slimvec.api.collection import Collection
from slimvec.contract.fixtures import (
    DIMENSION,
    POPULATED_ROW_COUNT,
    CollectionFactory,
    ContractFixtures,
    Location,
    compute_recall,
    create_embeddings,
    round_hits,
)
from slimvec.errors import Error, InputError
from slimvec.model.rows import Hit, Id, Payload

SPECIAL_CHARACTERS = '\'; DROP TABLE docs; -- "%s" $1 {0} \\ <b>é\U0001f600'


class RowsContract(ContractFixtures):
    @pytest.mark.parametrize(
        "ids", [[7, 0, -3, 2**62], ["007", "7", "", SPECIAL_CHARACTERS]], ids=["integers", "strings"]
    )
    def test_rows_round_trip(self, connect: CollectionFactory, ids: list[Id]) -> None:
        vectors = create_embeddings(4)
        payloads: list[Payload | None] = [
            {"text": SPECIAL_CHARACTERS, SPECIAL_CHARACTERS: 1.5},
            {"nested": {"list": [1, "a", None], "flag": True}},
            {},
            None,
        ]
        connect(dim=DIMENSION, metric="dot").upsert(ids, vectors, payloads)
        docs = connect()
        rows = docs.get(ids[::-1])[::-1]
        assert (docs.dim, docs.metric, len(docs)) == (DIMENSION, "dot", 4)
        assert [row.id for row in rows] == ids
        assert [row.payload for row in rows] == [payload or {} for payload in payloads]
        assert np.array_equal([row.vector for row in rows], vectors)
        hits = docs.search(vectors[0])
        assert {hit.id: hit.payload for hit in hits} == {row.id: row.payload for row in rows}

    def test_upsert_replaces_row_with_last_duplicate_in_batch(self, docs: Collection) -> None:
        vectors = create_embeddings(3)
        docs.upsert([1], vectors[:1], [{"old": True}])
        docs.upsert([1, 1], vectors[1:], [{"new": 1}, {"new": 2}])
        hits = docs.search(vectors[2])
        assert round_hits(hits) == [(1, 1.0)]
        assert hits[0].payload == {"new": 2}

    def test_unknown_ids_are_ignored(self, docs: Collection) -> None:
        docs.upsert([1, 2], create_embeddings(2))
        docs.delete([2, 3])
        assert [row.id for row in docs.get([3, 2, 1])] == [1]
        assert len(docs) == 1

    def test_empty_collection_returns_no_rows(self, docs: Collection) -> None:
        docs.upsert([], [])
        assert len(docs) == 0
        assert docs.search(create_embeddings(1)[0]) == []
        assert docs.get([1]) == []

    @pytest.mark.parametrize(
        ("vector", "expected_message"),
        [
            ([np.nan] * DIMENSION, "NaN"),
            ([1e308] * DIMENSION, "too large"),
            ([], "0 dimensions"),
            ([0] * DIMENSION, "zero vector"),
        ],
    )
    def test_invalid_vector_rejects_batch(
        self, docs: Collection, vector: list[float], expected_message: str
    ) -> None:
        with pytest.raises(InputError, match=f"id 42 .*{expected_message}"):
            docs.upsert([41, 42], [[1.0] * DIMENSION, vector])
        assert len(docs) == 0

    def test_dimension_mismatch_reports_both_dimensions(self, connect: CollectionFactory) -> None:
        docs = connect(dim=1536)
        docs.upsert([1], create_embeddings(1, dim=1536))
        with pytest.raises(InputError, match=r"1536.*1024"):
            connect(dim=1024)
        with pytest.raises(InputError, match=r"1024.*1536"):
            docs.search(np.ones(1024))
        assert len(docs) == 1

    def test_open_without_dim_does_not_create_collection(self, connect: CollectionFactory) -> None:
        for _ in range(2):
            with pytest.raises(Error):
                connect()

    def test_async_client_reads_and_writes(self, populated_docs: Collection, location: Location) -> None:
        populated_docs.shrink(recipe="balanced24")
        new_vectors, queries = create_embeddings(2, 1), create_embeddings(8, 2)
        new_id, deleted_id = POPULATED_ROW_COUNT, POPULATED_ROW_COUNT + 1

        async def write_and_search() -> list[list[Hit]]:
            async with api.open_async(**location) as docs:
                await docs.upsert([new_id, deleted_id], new_vectors, [{"n": new_id}, None])
                await docs.delete([deleted_id])
                assert await docs.count() == POPULATED_ROW_COUNT + 1
                assert [row.payload for row in await docs.get([new_id, deleted_id])] == [{"n": new_id}]
                assert (await docs.search_batch(new_vectors[:1], 1))[0][0].id == new_id
                return await asyncio.gather(*(docs.search(query) for query in queries))

        results = asyncio.run(write_and_search())
        vectors = np.concatenate([create_embeddings(POPULATED_ROW_COUNT), new_vectors[:1]])
        assert compute_recall("cosine", results, queries, range(len(vectors)), vectors, 10) >= 0.95
