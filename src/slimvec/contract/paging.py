"""Pages neither repeat nor skip a hit."""

import asyncio
from collections.abc import Sequence

import numpy as np
import pytest

from slimvec import api
from slimvec.api.collection import Collection
from slimvec.api.operations import SearchOptions
from slimvec.contract.fixtures import (
    DIMENSION,
    CollectionFactory,
    ContractFixtures,
    Location,
    create_embeddings,
    list_ids,
)
from slimvec.errors import InputError
from slimvec.model.rows import Hit, Id

ROW_COUNT = 400
QUERIES = create_embeddings(3, 1)


def populate_and_shrink(docs: Collection) -> None:
    """Store rows under a coarse plan, with which a larger shortlist often finds additional hits."""
    payloads = [
        {"part": index % 4, "text": f"word{index % 3} " * (1 + index % 7)} for index in range(ROW_COUNT)
    ]
    docs.upsert(range(ROW_COUNT), create_embeddings(ROW_COUNT), payloads)
    assert docs.shrink(0.5, recipe="balanced4").switched


def search_all_pages(docs: Collection, page_size: int, options: SearchOptions) -> list[list[Id]]:
    """Return the ids of all pages for each of `QUERIES`."""
    results: list[list[Id]] = [[] for _ in QUERIES]
    for offset in range(0, ROW_COUNT, page_size):
        pages = docs.search_batch(QUERIES, page_size, **options | {"offset": offset})
        for ids, page in zip(results, pages, strict=True):
            ids += list_ids(page)
    return results


def count_distinct_ids(pages: Sequence[list[Hit]]) -> int:
    return len({hit.id for page in pages for hit in page})


class PagingContract(ContractFixtures):
    def test_pages_return_every_matching_row_once(self, docs: Collection) -> None:
        populate_and_shrink(docs)
        cases: list[tuple[SearchOptions, range]] = [
            ({}, range(ROW_COUNT)),
            ({"shortlist": 50}, range(ROW_COUNT)),
            ({"rescore": False}, range(ROW_COUNT)),
            ({"where": {"part": 1}}, range(1, ROW_COUNT, 4)),
        ]
        for options, expected_ids in cases:
            for ids in search_all_pages(docs, 45, options):
                assert sorted(ids) == list(expected_ids), options
        exact_results = docs.search_batch(QUERIES, ROW_COUNT, exact=True, threshold=0.5)
        for ids, hits in zip(search_all_pages(docs, 45, {"threshold": 0.5}), exact_results, strict=True):
            assert sorted(ids) == sorted(list_ids(hits))

    def test_sync_and_async_pages_are_disjoint(self, docs: Collection, location: Location) -> None:
        populate_and_shrink(docs)

        async def search_odd_pages() -> list[list[list[Hit]]]:
            async with api.open_async(**location) as client:
                return [
                    [await client.search(query, offset=offset) for offset in (10, 30)] for query in QUERIES
                ]

        for query, odd_pages in zip(QUERIES, asyncio.run(search_odd_pages()), strict=True):
            even_pages = [docs.search(query, offset=offset) for offset in (0, 20, 40)]
            assert count_distinct_ids(even_pages + odd_pages) == 50
            unaligned_pages = [docs.search(query, 7, offset=offset) for offset in range(3, 38, 7)]
            assert count_distinct_ids(unaligned_pages) == 35

    def test_pages_of_tied_scores_are_disjoint(self, docs: Collection) -> None:
        docs.upsert(range(ROW_COUNT), np.tile(create_embeddings(4), (ROW_COUNT // 4, 1)))
        for ids in search_all_pages(docs, 30, {}):
            assert sorted(ids) == list(range(ROW_COUNT))

    def test_hybrid_pages_are_disjoint(self, connect: CollectionFactory) -> None:
        try:
            docs = connect(dim=DIMENSION, text_field="text")
            docs.search(QUERIES[0], text="word0")
        except InputError:
            pytest.skip("the backend has no keyword search")
        populate_and_shrink(docs)
        for ids in search_all_pages(docs, 45, {"text": ["word0", "word1", "word2"]}):
            assert sorted(ids) == list(range(ROW_COUNT))
