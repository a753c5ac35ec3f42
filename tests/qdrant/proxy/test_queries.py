"""A drop-in client on a shrunk collection responds as a plain client does on an unshrunk copy."""

import copy

import numpy as np
import pytest
from qdrant_client import models
from qdrant_client.conversions.conversion import RestToGrpc

from slimvec.contract.fixtures import create_embeddings
from slimvec_qdrant.proxy import missing_codes
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    QUERY_3,
    ROW_COUNT,
    VECTORS,
    assert_equivalent,
    compute_top_k,
    create_collection,
    create_point,
    create_vector_params,
    get_point_ids,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
    wait_for_cache_expiry,
)

RANGE_FILTER = models.Filter(must=[models.FieldCondition(key="n", range=models.Range(lt=150))])
SPARSE_QUERY = models.SparseVector(indices=[1, 4], values=[1.0, 0.5])
CONTEXT_PAIR = models.ContextPair(positive=3, negative=QUERY_2)


def build_recommend_query(**arguments):
    return models.RecommendQuery(recommend=models.RecommendInput(**arguments))


def build_two_pass_calls(using, lookup_name):
    """Return calls whose dense leaf builds a shortlist from the codes."""
    leaf = models.Prefetch(query=QUERY, using=using, limit=12)
    sparse = models.Prefetch(query=SPARSE_QUERY, using="words", limit=12)
    boost = models.FormulaQuery(
        formula=models.SumExpression(sum=["$score", models.MultExpression(mult=[0.001, "n"])])
    )
    root_calls = {
        "nearest": {"query": QUERY},
        "numpy": {"query": np.array(QUERY)},
        "page": {"query": QUERY, "limit": 7, "offset": 21},
        "uneven page": {"query": 5, "limit": 20, "offset": 3},
        "filter": {"query": QUERY, "query_filter": RANGE_FILTER},
        "threshold": {"query": QUERY, "score_threshold": 0.7, "limit": 30},
        "vectors": {"query": QUERY, "with_vectors": True, "with_payload": ["n"]},
        "params": {"query": QUERY, "search_params": models.SearchParams(hnsw_ef=300)},
        "by id": {"query": 5},
        "lookup": {"query": 5, "lookup_from": models.LookupLocation(collection=lookup_name, vector="second")},
        "recommend": {"query": build_recommend_query(positive=[1, QUERY], negative=[2])},
        "mmr": {
            "query": models.NearestQuery(nearest=QUERY, mmr=models.Mmr(diversity=0.5, candidates_limit=25))
        },
    }
    return {name: call | {"using": using} for name, call in root_calls.items()} | {
        "rrf": {"prefetch": [leaf, sparse], "query": models.RrfQuery(rrf=models.Rrf(weights=[1.0, 0.37]))},
        "dbsf": {
            "prefetch": [leaf, sparse],
            "query": models.FusionQuery(fusion="dbsf"),
            "query_filter": RANGE_FILTER,
        },
        "formula": {"prefetch": leaf, "query": boost},
        "default limit": {
            "prefetch": models.Prefetch(query=models.NearestQuery(nearest=7), using=using),
            "query": boost,
            "limit": 30,
        },
        "leaf threshold": {"prefetch": leaf.model_copy(update={"score_threshold": 0.7}), "query": boost},
        "nested": {
            "prefetch": [models.Prefetch(prefetch=[leaf], query=QUERY_2, using="second", limit=8)],
            "query": QUERY_3,
            "using": using,
        },
    }


def build_single_pass_calls(using):
    """Return calls that use exact search or are sent unchanged."""
    return {
        "exact": {"query": QUERY, "using": using, "search_params": models.SearchParams(exact=True)},
        "best score": {
            "query": build_recommend_query(positive=[1, 4], negative=[2], strategy="best_score"),
            "using": using,
        },
        "sum scores": {
            "query": build_recommend_query(positive=[1, 4], strategy="sum_scores"),
            "using": using,
        },
        "discover": {
            "query": models.DiscoverQuery(discover=models.DiscoverInput(target=QUERY, context=CONTEXT_PAIR)),
            "using": using,
        },
        "sparse": {"query": SPARSE_QUERY, "using": "words"},
        "other vector": {"query": QUERY, "using": "second", "with_vectors": True},
        "rescoring": {
            "prefetch": models.Prefetch(query=SPARSE_QUERY, using="words"),
            "query": QUERY,
            "using": using,
        },
        "no query": {"with_vectors": True},
    }


def create_collection_pair(qdrant, vector, distance, **settings):
    second_vectors = create_embeddings(ROW_COUNT, 7).tolist()
    names = (qdrant.name, qdrant.create_name())
    weights = np.random.default_rng(0).random(ROW_COUNT).tolist()
    for name in names:
        qdrant.plain_client.create_collection(
            name,
            vectors_config={vector: create_vector_params(distance), "second": create_vector_params()},
            sparse_vectors_config={"words": models.SparseVectorParams()},
            **settings,
        )
        points = []
        for i, values in enumerate(VECTORS.tolist()):
            words = models.SparseVector(indices=[i % 5], values=[weights[i]])
            points.append(
                create_point(
                    i, {vector: values, "second": second_vectors[i], "words": words}, n=i, group=i % 9
                )
            )
        qdrant.plain_client.upsert(name, points)
    return names, shrink_with_fixed_plan(qdrant, vector=vector)


def uses_codes(options):
    return "slimvec_v" in repr(options)


@run_on("local", "rest", "grpc")
@pytest.mark.parametrize(
    ("vector", "distance", "shards"), [("", "Cosine", 2), ("text", "Dot", 1), ("text", "Euclid", 2)]
)
@pytest.mark.slow
def test_queries_match_plain_client(qdrant, monkeypatch, vector, distance, shards):
    (shrunk_name, plain_name), collection = create_collection_pair(
        qdrant, vector, distance, shard_number=shards
    )
    client = qdrant.create_drop_in_client()
    using = vector or None
    calls = record_calls(monkeypatch, client, "query_points")
    for finalized in (False, True):
        if finalized:
            collection.finalize()
            monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
            wait_for_cache_expiry()
        lookup_name = qdrant.create_name()
        qdrant.plain_client.create_collection(lookup_name, vectors_config={"second": create_vector_params()})
        qdrant.plain_client.upsert(lookup_name, [create_point(5, {"second": QUERY_3})])
        rewritten = build_two_pass_calls(using, lookup_name)
        if shards > 1 and qdrant.client_options:
            del rewritten["mmr"]  # across shards, Qdrant's own selection changes with any prefetch
        for name, call in (rewritten | build_single_pass_calls(using)).items():
            arguments = copy.deepcopy(call)
            expected = qdrant.plain_client.query_points(plain_name, **call)
            calls.clear()
            assert_equivalent(client.query_points(shrunk_name, **arguments), expected)
            assert uses_codes(calls) == (name in rewritten), name
            assert repr(arguments) == repr(call), name


@run_on("local", "rest", "grpc")
def test_groups_batches_context_and_distance_matrix_match_plain_client(qdrant, monkeypatch):
    (shrunk_name, plain_name), _ = create_collection_pair(qdrant, "text", "Cosine")
    client = qdrant.create_drop_in_client()
    group_calls, batch_calls = (
        record_calls(monkeypatch, client, name) for name in ("query_points_groups", "query_batch_points")
    )
    lookup = models.WithLookup(collection=shrunk_name, with_vectors=True)
    call = {"group_by": "group", "query": QUERY, "using": "text", "limit": 4, "with_vectors": True}
    assert_equivalent(
        client.query_points_groups(shrunk_name, with_lookup=lookup, **call),
        qdrant.plain_client.query_points_groups(
            plain_name, with_lookup=lookup.model_copy(update={"collection": plain_name}), **call
        ),
    )
    requests = [
        models.QueryRequest(query=QUERY, using="text", with_vector=True),
        models.QueryRequest(
            query=9, using="text", filter=RANGE_FILTER, limit=3, offset=12, with_payload=True
        ),
        models.QueryRequest(query=SPARSE_QUERY, using="words"),
    ]
    assert_equivalent(
        client.query_batch_points(shrunk_name, requests),
        qdrant.plain_client.query_batch_points(plain_name, requests),
    )
    assert uses_codes(group_calls[0])
    assert uses_codes(batch_calls[0])
    # Context scores tie, and the matrix is sampled unless the sample is everything.
    context = {"query": models.ContextQuery(context=CONTEXT_PAIR), "using": "text", "limit": ROW_COUNT}
    clients_and_names = ((client, shrunk_name), (qdrant.plain_client, plain_name))
    assert_equivalent(
        *(
            {hit.id: hit.score for hit in caller.query_points(collection_name, **context).points}
            for caller, collection_name in clients_and_names
        )
    )
    pairs = (
        caller.search_matrix_pairs(collection_name, sample=ROW_COUNT, limit=1, using="text").pairs
        for caller, collection_name in clients_and_names
    )
    assert_equivalent(*({(pair.a, pair.b): pair.score for pair in result} for result in pairs))


@pytest.mark.skipif(not hasattr(models, "PrefetchResult"), reason="this qdrant-client has no prefetch scores")
def test_prefetch_scores_omit_added_prefetches(qdrant):
    (shrunk_name, plain_name), _ = create_collection_pair(qdrant, "text", "Cosine")
    for name in ("nearest", "rrf", "nested"):
        call = build_two_pass_calls("text", plain_name)[name] | {"with_prefetch_scores": True}
        assert_equivalent(
            qdrant.create_drop_in_client().query_points(shrunk_name, **call),
            qdrant.plain_client.query_points(plain_name, **call),
        )


@run_on("local", "rest")
def test_search_params_move_to_prefetch_in_any_representation(qdrant, monkeypatch):
    create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    client = qdrant.create_drop_in_client()
    params = models.SearchParams(hnsw_ef=500)
    calls = record_calls(monkeypatch, client, "query_points")
    for search_params in (params, {"hnsw_ef": 500}, RestToGrpc.convert_search_params(params)):
        client.query_points(qdrant.name, QUERY, search_params=search_params, score_threshold=0.1)
        prefetch = calls[-1]["prefetch"][0]
        assert (prefetch.params.hnsw_ef, prefetch.score_threshold, prefetch.limit) == (500, None, 60)
        assert calls[-1]["search_params"].exact
        assert prefetch.params.acorn is None
    client.query_points(qdrant.name, QUERY, query_filter=RANGE_FILTER)
    assert calls[-1]["prefetch"][0].params.acorn.enable


@run_on("local", "engine", "rest")
def test_pages_are_disjoint_and_complete_with_short_shortlist(qdrant):
    create_collection(qdrant)
    shrink_with_fixed_plan(qdrant, recipe="balanced3", shortlist=10)
    client = qdrant.create_drop_in_client()
    pages = [
        get_point_ids(client.query_points(qdrant.name, QUERY, offset=offset))
        for offset in range(0, ROW_COUNT, 10)
    ]
    assert pages[0] != compute_top_k(QUERY)
    assert sorted(point_id for page in pages for point_id in page) == list(range(ROW_COUNT))


@run_on("engine", "rest")
def test_scores_are_exact_with_collection_quantization(qdrant):
    create_collection(
        qdrant, quantization_config=models.BinaryQuantization(binary=models.BinaryQuantizationConfig())
    )
    shrink_with_fixed_plan(qdrant)
    hits = qdrant.create_drop_in_client().query_points(qdrant.name, QUERY).points
    unit_vectors = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    assert [hit.id for hit in hits] == compute_top_k(QUERY)
    assert [hit.score for hit in hits] == pytest.approx(
        unit_vectors[compute_top_k(QUERY)] @ QUERY / np.linalg.norm(QUERY), abs=1e-5
    )
