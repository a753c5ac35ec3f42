"""Search results before and after `shrink`."""

from typing import Unpack

import numpy as np
import pytest

from slimvec.api.collection import Collection
from slimvec.api.operations import SearchOptions
from slimvec.compression.fitting import fit
from slimvec.contract.fixtures import (
    DIMENSION,
    POPULATED_ROW_COUNT,
    CollectionFactory,
    ContractFixtures,
    compute_exact_scores,
    compute_recall,
    create_embeddings,
    list_ids,
    measure_recall,
    round_hits,
)
from slimvec.model import filters
from slimvec.model.rows import Payload
from slimvec.model.types import Where

QUERIES = create_embeddings(40, 1)
MIN_RECALL = 0.97
FILTERS: list[Where] = [
    {"lang": "en"},
    {"lang": ["de", "fr"]},
    {"lang": {"$ne": "en"}},
    {"lang": {"$nin": ["en", "de"]}},
    {"lang": None},
    {"lang": {"$in": []}},
    {"n": {"$gte": 100, "$lt": 106}},
    {"n": {"$gt": 596.5}},
    {"n": "3"},
    {"n": 3.0},
    {"even": True},
    {"even": 1},
    {"tags": "b"},
    {"meta.rank": {"$lte": 1}},
    {"day": {"$gte": "2024-01-25T00:00:00Z"}},
    {"$or": [{"n": 1}, {"$and": [{"lang": "de"}, {"n": {"$lt": 9}}]}]},
    {"$not": {"n": {"$gte": 4}}},
    {"$not": {"absent": {"$gt": 0}}},
    {"$id": [5, 6, 9999]},
]


def create_payload(row_id: int) -> Payload:
    """Return a payload with the fields that `FILTERS` use. Every seventh row has no `lang`."""
    payload: Payload = {
        "n": row_id,
        "even": row_id % 2 == 0,
        "meta": {"rank": row_id % 50},
        "day": f"2024-01-{row_id % 28 + 1:02}T00:00:00Z",
        "tags": list("abc"[: row_id % 4]),
    }
    if row_id % 7:
        payload["lang"] = ("en", "de", "fr")[row_id % 3]
    return payload


class SearchContract(ContractFixtures):
    @pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
    def test_shrink_keeps_recall(self, connect: CollectionFactory, metric: str) -> None:
        docs, vectors = connect(dim=DIMENSION, metric=metric), create_embeddings(1200)
        ids = range(len(vectors))
        docs.upsert(ids, vectors)

        def measure_recall_at(k: int, **options: Unpack[SearchOptions]) -> float:
            return compute_recall(metric, docs.search_batch(QUERIES, k, **options), QUERIES, ids, vectors, k)

        assert measure_recall_at(10) == 1
        assert docs.shrink(recipe="balanced12").switched
        assert min(measure_recall_at(k) for k in (1, 10, 100)) >= MIN_RECALL
        assert measure_recall_at(10, exact=True) == 1
        assert measure_recall_at(10, shortlist=len(vectors)) == 1
        assert 0.5 < measure_recall_at(10, shortlist=10) < 1
        estimated_hits = docs.search(QUERIES[0], rescore=False)
        exact_scores = compute_exact_scores(metric, QUERIES[0], vectors[np.array(list_ids(estimated_hits))])
        assert [hit.score for hit in estimated_hits] == pytest.approx(exact_scores, abs=0.3)
        assert len(estimated_hits) == 10

    def test_filtered_search_matches_reference_evaluator(self, docs: Collection) -> None:
        vectors, queries = create_embeddings(600), QUERIES[:10]
        ids = range(len(vectors))
        docs.upsert(ids, vectors, [create_payload(row_id) for row_id in ids])
        docs.shrink(recipe="balanced16")
        for where in FILTERS:
            tree = filters.parse_filter(where)
            assert tree is not None
            expected_ids = [
                row_id for row_id in ids if filters.matches_filter(tree, row_id, create_payload(row_id))
            ]
            exact_hits = docs.search(queries[0], len(ids), where=where, exact=True)
            assert sorted(list_ids(exact_hits)) == expected_ids, where
            results = docs.search_batch(queries, where=where)
            if expected_ids:
                recall = compute_recall("cosine", results, queries, expected_ids, vectors[expected_ids], 10)
                assert recall >= MIN_RECALL, where
            else:
                assert not any(results), where

    def test_selective_filter_and_large_k_keep_recall(self, docs: Collection) -> None:
        vectors = create_embeddings(10_000)
        ids = range(len(vectors))
        docs.upsert(ids, vectors, [{"part": row_id % 100, "n": row_id} for row_id in ids])
        docs.shrink(recipe="balanced8")
        matching_ids = ids[7::100]
        results = docs.search_batch(QUERIES, where={"part": 7})
        assert compute_recall("cosine", results, QUERIES, matching_ids, vectors[7::100], 10) >= MIN_RECALL
        assert len(docs.search(QUERIES[0], where={"n": {"$lt": 3}})) == 3
        results = docs.search_batch(QUERIES[:2], 2000, shortlist=4000)
        assert compute_recall("cosine", results, QUERIES[:2], ids, vectors, 2000) >= 0.98

    def test_offset_and_threshold_slice_exact_ranking(self, populated_docs: Collection) -> None:
        docs, query = populated_docs, QUERIES[0]
        docs.shrink(recipe="balanced24")
        ranking = docs.search(query, 30, exact=True)
        assert list_ids(docs.search(query, 10, offset=20)) == list_ids(ranking[20:])
        assert len(docs.search(query, 10, offset=POPULATED_ROW_COUNT - 5)) == 5
        threshold = (ranking[3].score + ranking[4].score) / 2
        assert list_ids(docs.search(query, threshold=threshold)) == list_ids(ranking[:4])

    def test_search_returns_k_hits_after_nearest_rows_are_deleted(self, populated_docs: Collection) -> None:
        docs, query = populated_docs, QUERIES[0]
        docs.shrink(recipe="balanced16")
        vectors = create_embeddings(POPULATED_ROW_COUNT)
        farthest_first = np.argsort(compute_exact_scores("cosine", query, vectors)).tolist()
        remaining_ids = farthest_first[:40]
        docs.delete(farthest_first[40:])
        results = [docs.search(query)]
        assert (
            compute_recall("cosine", results, QUERIES[:1], remaining_ids, vectors[remaining_ids], 10) >= 0.9
        )

    def test_duplicate_vectors_keep_recall(self, docs: Collection) -> None:
        vectors = create_embeddings(1500)
        vectors[:500] = vectors[0]
        docs.upsert(range(len(vectors)), vectors)
        docs.shrink(recipe="balanced16")
        assert len(docs.search(vectors[0], 600)) == 600
        assert measure_recall(docs, QUERIES, vectors) >= MIN_RECALL

    def test_scores_use_full_vectors(self, connect: CollectionFactory) -> None:
        docs = connect(dim=3)
        docs.upsert(["a", "b", "c"], [[0.6, 0, 0.8], [0.8, 0.6, 0], [0, 0, 1]], [{"x": 1}] * 3)
        docs.shrink(recipe="truncate2")
        for where in (None, {"x": 1}):
            for shortlist in (None, 2):
                hits = docs.search([1, 0, 0], 2, where=where, shortlist=shortlist)
                assert round_hits(hits) == [("b", 0.8), ("a", 0.6)]
            assert list_ids(docs.search([1, 0, 0], where=where, threshold=0.7)) == ["b"]
        assert round_hits(docs.search([0.6, 0, 0.8], 1)) == [("a", 1.0)]
        assert round_hits(docs.search([0, 0, 1], 1)) == [("c", 1.0)]
        assert np.isfinite([hit.score for hit in docs.search([0, 0, 1], rescore=False)]).all()

    def test_vector_equal_to_transform_mean_is_found(self, populated_docs: Collection) -> None:
        transform = fit(create_embeddings(POPULATED_ROW_COUNT), "balanced16")
        populated_docs.shrink(transform=transform)
        new_id = POPULATED_ROW_COUNT
        populated_docs.upsert([new_id], [transform.mean])
        hits = populated_docs.search(transform.mean, shortlist=500)
        assert round_hits(hits[:1]) == [(new_id, 1.0)]

    def test_dot_metric_ranks_by_norm(self, connect: CollectionFactory) -> None:
        docs = connect(dim=2, metric="dot")
        docs.upsert([1, 2], [[10, 0], [0, 1]])
        docs.shrink(recipe="balanced2")
        assert docs.search([1, 0], 1)[0].id == 1
        assert docs.search([1, 0], 1, rescore=False)[0].id == 1

    def test_vectors_with_norms_above_fitted_range_are_found(self, connect: CollectionFactory) -> None:
        docs, vectors = connect(dim=DIMENSION, metric="dot"), create_embeddings(1510)
        vectors[1500:] *= np.array([[3]] * 9 + [[1e6]], np.float32)
        docs.upsert(range(1500), vectors[:1500])
        docs.shrink()
        docs.upsert(range(1500, 1510), vectors[1500:])
        # For other queries, float32 cancellation makes the score of the largest vector inexact.
        queries = QUERIES[np.abs(QUERIES @ vectors[-1]) > 1e5]
        assert measure_recall(docs, queries, vectors, metric="dot") >= MIN_RECALL

    def test_high_dimensional_vectors_shrink(self, connect: CollectionFactory) -> None:
        docs, vectors = connect(dim=4096), create_embeddings(400, dim=4096)
        docs.upsert(range(len(vectors)), vectors)
        assert docs.shrink(0.95, recipe="truncate64").switched
        assert measure_recall(docs, create_embeddings(10, 1, dim=4096), vectors) >= 0.95
