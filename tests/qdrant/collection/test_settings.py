"""Encodings, index settings, strict mode, shards and replicas."""

import time

import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.fixtures import compute_recall, create_embeddings
from slimvec.model.reports import Audit
from slimvec_qdrant.collection.metadata import get_dense_vectors
from slimvec_qdrant.driver.transport import get_inner_client
from slimvec_qdrant.proxy import missing_codes
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    ROW_COUNT,
    VECTORS,
    assert_equivalent,
    compute_top_k,
    create_collection,
    create_point,
    create_vector_params,
    get_point_ids,
    list_code_vectors,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
    wait_for_cache_expiry,
)

INT8 = models.ScalarQuantization(scalar=models.ScalarQuantizationConfig(type="int8"))


def get_vector_params(qdrant):
    return get_dense_vectors(qdrant.plain_client.get_collection(qdrant.name))


@run_on("engine")
@pytest.mark.slow
def test_default_plan_meets_recall_on_real_embeddings(qdrant, sample):
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=sample.vectors.shape[1])
    collection.upsert(sample.ids, sample.vectors)
    report = collection.shrink()
    assert report.after.ram * 6 < report.before.ram
    status = collection.finalize()
    assert status.sizes["original"].ram == 0
    assert (
        compute_recall(
            "cosine", collection.search_batch(sample.queries), sample.queries, sample.ids, sample.vectors, 10
        )
        >= 0.98
    )


@run_on("engine", "rest")
@pytest.mark.parametrize(
    ("distance", "encoding"),
    [
        *(("Cosine", encoding) for encoding in ("f16", "int8", "q4", "q2", "q1", "pq12", "bit128")),
        ("Dot", "q4"),
        ("Euclid", "q4"),
    ],
)
def test_encoding_meets_recall_and_estimates_scores(qdrant, distance, encoding):
    create_collection(qdrant, distance=distance)
    collection = shrink_with_fixed_plan(qdrant, recipe=f"balanced24,{encoding}", shortlist=120)
    queries = create_embeddings(20, 1)
    assert (
        compute_recall(
            collection.metric, collection.search_batch(queries), queries, range(ROW_COUNT), VECTORS, 10
        )
        >= 0.95
    )
    true_scores = {hit.id: hit.score for hit in collection.search(QUERY, ROW_COUNT, exact=True)}
    estimates = collection.search(QUERY, rescore=False)
    assert [hit.score for hit in estimates] == pytest.approx(
        [true_scores[hit.id] for hit in estimates], abs=0.35
    )
    code = get_vector_params(qdrant)[list_code_vectors(qdrant)[0]]
    assert code.distance == ("Euclid" if distance == "Euclid" else "Dot")
    assert (code.quantization_config is None) == (encoding == "f16")
    assert qdrant.plain_client.get_collection(qdrant.name).indexed_vectors_count >= ROW_COUNT


def test_unsupported_pq_size_error_lists_supported_sizes(qdrant):
    create_collection(qdrant)
    with pytest.raises(slimvec.InputError, match="pq30, pq15, pq8"):
        slimvec.open(qdrant.plain_client, collection=qdrant.name).shrink(recipe="balanced24,pq5")
    assert list_code_vectors(qdrant) == []


@run_on("engine", "rest", "grpc")
def test_finalize_retires_only_shrunk_vector_and_unshrink_restores_it(qdrant):
    tenant_config = models.HnswConfigDiff(m=0, payload_m=12)
    config = {
        "text": create_vector_params(hnsw_config=tenant_config, on_disk=False),
        "image": create_vector_params(),
    }
    qdrant.plain_client.create_collection(qdrant.name, vectors_config=config, quantization_config=INT8)
    qdrant.plain_client.upsert(
        qdrant.name,
        [create_point(i, {"text": values, "image": values}) for i, values in enumerate(VECTORS.tolist())],
    )
    before = qdrant.plain_client.get_collection(qdrant.name).config
    shrink_with_fixed_plan(qdrant, vector="text").finalize()
    collection = shrink_with_fixed_plan(qdrant, vector="text", recipe="pca20")
    collection.finalize()
    current_vectors = get_vector_params(qdrant)
    [code] = list_code_vectors(qdrant)
    assert (current_vectors[code].hnsw_config.m, current_vectors[code].hnsw_config.payload_m) == (0, 12)
    assert (current_vectors["text"].hnsw_config.payload_m, current_vectors["text"].memory) == (0, "cold")
    assert qdrant.plain_client.get_collection(qdrant.name).config.quantization_config is None
    assert current_vectors["image"].quantization_config == INT8
    assert_equivalent(qdrant.create_drop_in_client().get_collection(qdrant.name).config, before)
    collection.unshrink()
    after = qdrant.plain_client.get_collection(qdrant.name).config
    assert after.params.vectors["text"].memory == "cached"
    after.params.vectors["text"].memory = None
    assert (after.params, after.quantization_config) == (before.params, INT8)
    assert after.optimizer_config == before.optimizer_config


@run_on("engine", "rest")
def test_index_update_reaches_codes_and_keeps_original_index_retired(qdrant):
    name = create_collection(qdrant)
    client = qdrant.create_drop_in_client()
    collection = shrink_with_fixed_plan(qdrant)
    collection.finalize()
    hnsw_update = {"": models.VectorParamsDiff(hnsw_config=models.HnswConfigDiff(m=24))}
    client.update_collection(name, vectors_config=hnsw_update, quantization_config=INT8)
    time.sleep(1)  # in a cluster, a peer that has yet to apply the update may describe the collection
    current_vectors = get_vector_params(qdrant)
    assert (
        current_vectors[""].hnsw_config.m,
        current_vectors[list_code_vectors(qdrant)[0]].hnsw_config.m,
    ) == (0, 24)
    assert qdrant.plain_client.get_collection(name).config.quantization_config is None
    visible_config = client.get_collection(name).config
    assert (visible_config.params.vectors.hnsw_config.m, visible_config.quantization_config) == (24, INT8)
    collection.unshrink()
    assert get_vector_params(qdrant)[""].hnsw_config.m == 24
    assert qdrant.plain_client.get_collection(name).config.quantization_config == INT8


@run_on("rest", "grpc")
def test_lifecycle_respects_strict_mode(qdrant, monkeypatch):
    monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
    name = create_collection(qdrant, vectors=create_embeddings(600))
    client = qdrant.create_drop_in_client()
    vectors = create_embeddings(600)
    limits = {"max_query_limit": 100, "search_max_hnsw_ef": 128, "upsert_max_batchsize": 50}
    forbidden = {
        "search_allow_exact": False,
        "unindexed_filtering_retrieve": False,
        "unindexed_filtering_update": False,
    }
    strict_mode = models.StrictModeConfig(enabled=True, search_max_batchsize=20, **limits, **forbidden)
    qdrant.plain_client.update_collection(name, strict_mode_config=strict_mode)
    collection = slimvec.open(qdrant.plain_client, collection=name)
    assert collection.shrink(recipe="balanced16").switched
    assert get_point_ids(client.query_points(name, QUERY, limit=100)) == compute_top_k(QUERY, vectors, 100)
    with pytest.raises(slimvec.StateError, match="search_allow_exact"):
        collection.finalize()
    collection.finalize(force=True)
    qdrant.plain_client.upsert(name, [create_point(1000, QUERY_2)])
    wait_for_cache_expiry()
    assert get_point_ids(client.query_points(name, QUERY_2, limit=1)) == [1000]
    qdrant.plain_client.upsert(name, [create_point(1001, QUERY)])
    assert get_point_ids(client.query_points(name, QUERY, limit=1)) == [1001]


@run_on("engine")
@pytest.mark.slow
def test_verification_at_large_k_respects_max_query_limit(qdrant, monkeypatch):
    vectors = create_embeddings(2500)
    max_limit = 100
    create_collection(qdrant, vectors=vectors)
    info = get_inner_client(qdrant.plain_client)._shards[qdrant.name].info
    info.config.strict_mode_config = models.StrictModeConfigOutput(enabled=True, max_query_limit=max_limit)
    single_calls = record_calls(monkeypatch, qdrant.plain_client, "query_points")
    batch_calls = record_calls(monkeypatch, qdrant.plain_client, "query_batch_points")
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name)
    assert collection.shrink(recipe="balanced16").switched
    requests = [*single_calls, *(vars(request) for call in batch_calls for request in call["requests"])]
    stages = [*requests, *(vars(stage) for request in requests for stage in request["prefetch"] or ())]
    assert max(stage["limit"] for stage in stages) == max_limit
    assert any(call["offset"] for call in single_calls)
    assert [hit.id for hit in collection.search(QUERY, 100)] == compute_top_k(QUERY, vectors, 100)


@run_on("rest", "grpc")
def test_shrink_and_copy_preserve_shard_keys_and_replicas(qdrant, monkeypatch):
    monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
    cluster = qdrant.plain_client.cluster_status()
    if cluster.status == "disabled":
        pytest.skip("needs a server in cluster mode")
    name = qdrant.name
    client = qdrant.create_drop_in_client()
    replicas = min(2, len(cluster.peers))
    client.create_collection(
        name,
        create_vector_params(),
        sharding_method=models.ShardingMethod.CUSTOM,
        shard_number=2,
        replication_factor=replicas,
    )
    for shard_key, vectors in (("eu", VECTORS), (7, -VECTORS)):  # the same ids under both keys
        client.create_shard_key(name, shard_key)
        client.upsert(
            name,
            [create_point(i, values) for i, values in enumerate(vectors.tolist())],
            shard_key_selector=shard_key,
        )
    collection = shrink_with_fixed_plan(qdrant)
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()
    assert get_point_ids(client.query_points(name, QUERY, shard_key_selector="eu")) == compute_top_k(QUERY)
    shard_options = {
        "shard_key_selector": 7,
        "lookup_from": models.LookupLocation(collection=name, shard_key=7),
    }
    assert get_point_ids(client.query_points(name, 5, **shard_options)) == compute_top_k(VECTORS[5], k=11)[1:]
    qdrant.plain_client.upsert(name, [create_point(1000, QUERY_2)], shard_key_selector=7)
    wait_for_cache_expiry()
    assert get_point_ids(client.query_points(name, QUERY_2, limit=1)) == [1000]
    calls = record_calls(monkeypatch, client, "query_points")
    assert get_point_ids(client.query_points(name, 1000, shard_key_selector="eu")) == compute_top_k(QUERY_2)
    assert calls[-1]["prefetch"]  # an id is looked up under every key
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()
    with pytest.raises(slimvec.InputError, match="shard_key_selector"):
        collection.upsert([1], [QUERY])
    target = slimvec.open(
        qdrant.plain_client, collection=qdrant.create_name(), dim=collection.dim, sample=True
    )
    assert target.adapter.clone(collection.adapter, lambda *_: None)
    counts = [
        client.count(target.adapter.collection, shard_key_selector=shard_key).count for shard_key in ("eu", 7)
    ]
    assert counts == [ROW_COUNT, ROW_COUNT + 1]


@run_on("engine", "rest")
@pytest.mark.slow
def test_parallel_backfill_writes_every_code(qdrant):
    create_collection(qdrant, vectors=create_embeddings(3000), shard_number=3)
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name)
    assert collection.shrink(recipe="balanced16,q4", workers=3).switched
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()
