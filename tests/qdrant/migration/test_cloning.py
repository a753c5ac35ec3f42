"""Copies from Qdrant to Qdrant."""

import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.interruptions import Interruption
from slimvec.contract.lifecycle import create_interrupting_callback
from slimvec.migration.copy import copy_rows
from slimvec.model.progress import ignore_progress
from slimvec_qdrant.points import scrolling
from tests.qdrant.helpers import (
    QUERY,
    ROW_COUNT,
    VECTORS,
    assert_equivalent,
    create_collection,
    create_point,
    create_vector_params,
    list_code_vectors,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
)


def copy_collection(qdrant, target, progress=ignore_progress, **options):
    source = slimvec.open(qdrant.plain_client, collection=qdrant.name, **options).adapter
    adapter, _ = copy_rows(source, source.metric, qdrant.plain_client, {"collection": target}, progress)
    return slimvec.Collection(adapter)


@run_on("local", "rest", "grpc")
def test_copy_and_shrink_preserve_vectors_indexes_and_settings(qdrant):
    name = qdrant.name
    target = qdrant.create_name()
    client = qdrant.create_drop_in_client()
    tokens = models.VectorParams(
        size=2, distance="Dot", multivector_config=models.MultiVectorConfig(comparator="max_sim")
    )
    client.create_collection(
        name,
        vectors_config={
            "text": create_vector_params(hnsw_config=models.HnswConfigDiff(m=8)),
            "tokens": tokens,
        },
        sparse_vectors_config={"words": models.SparseVectorParams(modifier="idf")},
        shard_number=2,
        hnsw_config=models.HnswConfigDiff(ef_construct=77),
        metadata={"owner": "search"},
    )
    client.create_payload_index(name, "lang", models.KeywordIndexParams(type="keyword", is_tenant=True))
    client.create_payload_index(name, "day", "datetime")
    other_vectors = {
        "words": models.SparseVector(indices=[3], values=[0.5]),
        "tokens": [[1.0, 2.0], [3.0, 4.0]],
    }
    points = [
        create_point(
            i,
            {"text": v} | other_vectors,
            lang="en" if i % 2 else "de",
            day=f"2024-01-{i % 28 + 1:02}T00:00:00Z",
        )
        for i, v in enumerate(VECTORS.tolist())
    ]
    client.upsert(name, [*points, create_point(ROW_COUNT, {"words": other_vectors["words"]})])
    before = client.get_collection(name)
    shrink_with_fixed_plan(qdrant, vector="text").finalize()
    assert copy_collection(qdrant, target, vector="text").adapter.vector_name == "text"
    assert list_code_vectors(qdrant, target) == []
    assert_equivalent(
        *(client.scroll(collection_name, limit=1000, with_vectors=True) for collection_name in (target, name))
    )
    collection = shrink_with_fixed_plan(qdrant, target)
    for collection_name in (name, target):
        assert_equivalent(client.get_collection(collection_name).config, before.config)
        assert_equivalent(client.get_collection(collection_name).payload_schema, before.payload_schema)
    hits = collection.search(QUERY, 100, where={"lang": "en", "day": {"$gte": "2024-01-28T00:00:00Z"}})
    assert sorted(hit.id for hit in hits) == list(range(27, ROW_COUNT, 28))


@run_on("local", "rest")
def test_interrupted_copy_resumes_without_duplicate_writes(qdrant, monkeypatch):
    monkeypatch.setattr(scrolling, "MAX_FLOATS_PER_REQUEST", 4000)
    create_collection(qdrant)
    target = qdrant.create_name()
    writes = record_calls(monkeypatch, qdrant.plain_client, "upsert")
    with pytest.raises(Interruption):
        copy_collection(qdrant, target, create_interrupting_callback("copy"))
    assert 0 < qdrant.plain_client.count(target).count < ROW_COUNT
    assert len(copy_collection(qdrant, target)) == sum(len(call["points"]) for call in writes) == ROW_COUNT


@run_on("local", "rest")
def test_target_with_other_points_is_rejected_unchanged(qdrant):
    create_collection(qdrant)
    target = create_collection(qdrant, qdrant.create_name(), vectors=-VECTORS[:5])
    before = qdrant.plain_client.scroll(target, with_vectors=True)
    with pytest.raises(slimvec.StateError, match="holds points that the source does not"):
        copy_collection(qdrant, target)
    assert qdrant.plain_client.scroll(target, with_vectors=True) == before


@pytest.mark.parametrize("change", ["vector", "payload", "delete"])
def test_copy_fails_if_source_changes(qdrant, change):
    name = create_collection(qdrant)
    plain_client = qdrant.plain_client
    write = {
        "vector": lambda: plain_client.update_vectors(name, [models.PointVectors(id=0, vector=QUERY)]),
        "payload": lambda: plain_client.set_payload(name, {"n": -1}, [0]),
        "delete": lambda: plain_client.delete(name, [0]),
    }[change]
    with pytest.raises(slimvec.StateError, match="changed during the copy"):
        copy_collection(qdrant, qdrant.create_name(), lambda step, *_: step == "copy" and write())
