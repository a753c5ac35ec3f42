"""A drop-in client's writes include the codes."""

import copy
import uuid

import numpy as np
import pytest
from qdrant_client import models
from qdrant_client.conversions.conversion import RestToGrpc

import slimvec
from slimvec.contract.fixtures import create_embeddings
from slimvec.model.reports import Audit
from slimvec_qdrant.collection import layout
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX, get_code_vector_name
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    ROW_COUNT,
    VECTORS,
    audit_versions,
    compute_top_k,
    create_collection,
    create_point,
    create_vector_params,
    disable_cache_expiry,
    get_point_ids,
    list_code_vectors,
    run_on,
    shrink_with_fixed_plan,
)


@run_on("local", "rest", "grpc")
@pytest.mark.filterwarnings("ignore:.*grpc.PointStruct")
def test_every_write_includes_codes_of_every_version(qdrant):
    name = create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    collection = shrink_with_fixed_plan(qdrant, recipe="pca8,f16")
    client = qdrant.create_drop_in_client()
    new_vectors = iter(create_embeddings(40, 3).tolist())
    update = models.UpdateVectors(points=[models.PointVectors(id=4, vector=next(new_vectors))])
    operations = [
        models.UpsertOperation(upsert=models.PointsList(points=[create_point(1010, next(new_vectors))])),
        models.UpsertOperation(
            upsert=models.PointsBatch(batch=models.Batch(ids=[1011], vectors=[next(new_vectors)]))
        ),
        models.UpdateVectorsOperation(update_vectors=update),
        models.DeleteVectorsOperation(delete_vectors=models.DeleteVectors(points=[5], vector=[""])),
        models.SetPayloadOperation(set_payload=models.SetPayload(payload={"seen": True}, points=[6])),
    ]
    writes = [
        (
            "upsert",
            {
                "points": [
                    create_point(1, next(new_vectors)),
                    create_point(str(uuid.uuid4()), {"": next(new_vectors)}),
                    create_point(1001, {}),
                ]
            },
        ),
        (
            "upsert",
            {"points": models.Batch(ids=[1002, 1003], vectors=[next(new_vectors), next(new_vectors)])},
        ),
        ("upsert", {"points": [RestToGrpc.convert_point_struct(create_point(1004, next(new_vectors)))]}),
        (
            "upload_points",
            {
                "points": [
                    create_point(1005, next(new_vectors)),
                    models.Record(id=1006, vector=next(new_vectors)),
                ]
            },
        ),
        ("upload_collection", {"vectors": create_embeddings(5, 4), "batch_size": 2}),
        (
            "upload_collection",
            {"vectors": {"": create_embeddings(2, 5)}, "ids": [1007, 1008], "payload": [{"a": 1}] * 2},
        ),
        ("upload_collection", {"vectors": [next(new_vectors)], "ids": [1009]}),
        ("update_vectors", {"points": [models.PointVectors(id=2, vector=next(new_vectors))]}),
        ("delete_vectors", {"vectors": [""], "points": [3]}),
        ("batch_update_points", {"update_operations": operations}),
    ]
    for method, options in writes:
        arguments = copy.deepcopy(options)
        getattr(client, method)(name, wait=True, **arguments)
        assert repr(arguments) == repr(options), method
        assert audit_versions(collection) == [Audit(), Audit()], method
    assert client.count(name).count == ROW_COUNT + 17
    assert client.retrieve(name, [1008])[0].payload == {"a": 1}


@run_on("rest", "grpc")
def test_parallel_upload_includes_codes(qdrant):
    create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    qdrant.create_drop_in_client().upload_collection(
        qdrant.name, create_embeddings(200, 4), parallel=2, wait=True
    )
    assert (len(collection), audit_versions(collection)) == (ROW_COUNT + 200, [Audit()])


@run_on("engine", "rest")
def test_lazy_upload_follows_concurrent_refit(qdrant):
    create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)

    def generate_points():
        for i, vector in enumerate(create_embeddings(30, 4).tolist()):
            if i == 20:
                assert len(collection) == ROW_COUNT + 20
                shrink_with_fixed_plan(qdrant, recipe="pca8").finalize()
            yield create_point(1000 + i, vector)

    qdrant.create_drop_in_client().upload_points(qdrant.name, generate_points(), batch_size=10, wait=True)
    assert (len(collection), audit_versions(collection)) == (ROW_COUNT + 30, [Audit()])


@run_on("engine", "rest", "grpc")
@pytest.mark.filterwarnings("ignore:Batch upload failed")
@pytest.mark.parametrize("call", ["query", "upsert", "upload"])
def test_client_retries_after_codes_are_dropped(qdrant, monkeypatch, call):
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    client = qdrant.create_drop_in_client()
    client.query_points(name, QUERY)
    with monkeypatch.context() as patch:
        patch.setattr(layout.LayoutCache, "wait_for_cache_expiry", lambda self: None)
        collection.unshrink()
        disable_cache_expiry(patch, client)
        if call == "query":
            assert get_point_ids(client.query_points(name, QUERY)) == compute_top_k(QUERY)
        elif call == "upsert":
            client.upsert(name, [create_point(1000 + i, QUERY) for i in range(3)])
        else:
            client.upload_points(
                name, (create_point(1000 + i, QUERY) for i in range(3)), batch_size=2, wait=True
            )
    assert len(collection) == ROW_COUNT + 3 * (call != "query")


@run_on("engine", "rest")
def test_update_vectors_ignores_cached_layout(qdrant, monkeypatch):
    name = create_collection(qdrant)
    client = qdrant.create_drop_in_client()
    client.query_points(name, QUERY)
    collection = shrink_with_fixed_plan(qdrant)
    disable_cache_expiry(monkeypatch, client)
    client.update_vectors(name, [models.PointVectors(id=1, vector=QUERY)])
    assert audit_versions(collection) == [Audit()]


@run_on("local", "engine", "rest")
def test_zero_vector_is_skipped_and_not_counted_as_missing(qdrant):
    vectors = create_embeddings(600)
    vectors[7] = 0
    create_collection(qdrant, vectors=vectors)
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name)
    if qdrant.mode == "local":
        shrink_with_fixed_plan(qdrant)
    else:
        assert collection.shrink(recipe="balanced16").skipped == 1
    assert audit_versions(collection) == [Audit()]
    assert np.isfinite([hit.score for hit in collection.search(QUERY, 600)]).all()


def test_float16_code_is_clipped(qdrant):
    name = create_collection(qdrant, distance="Dot")
    collection = shrink_with_fixed_plan(qdrant, recipe="balanced16,f16")
    collection.upsert([1000], VECTORS[:1] * 1e9)
    [code] = list_code_vectors(qdrant)
    assert (
        np.abs(qdrant.plain_client.retrieve(name, [1000], with_vectors=True)[0].vector[code]).max() == 65504
    )
    assert collection.search(VECTORS[0], 1)[0].id == 1000


@run_on("local", "rest")
def test_deleting_collection_or_vector_deletes_slimvec_data(qdrant):
    name = qdrant.name
    client = qdrant.create_drop_in_client()
    client.create_collection(
        name, vectors_config={"text": create_vector_params(), "image": create_vector_params()}
    )
    client.upsert(
        name,
        [create_point(i, {"text": values, "image": values}) for i, values in enumerate(VECTORS.tolist())],
    )
    text_collection, _ = (shrink_with_fixed_plan(qdrant, vector=vector) for vector in ("text", "image"))
    client.delete_vector_name(name, "image")
    assert list_code_vectors(qdrant) == [get_code_vector_name(text_collection.status().active)]
    assert [hit.id for hit in text_collection.search(QUERY)] == compute_top_k(QUERY)
    client.delete_collection(name)
    assert not qdrant.plain_client.collection_exists(name + SIDE_COLLECTION_SUFFIX)


@run_on("local", "rest")
def test_client_follows_alias_to_another_collection(qdrant):
    first = create_collection(qdrant)
    second = create_collection(qdrant, qdrant.create_name(), vectors=-VECTORS)
    alias = qdrant.create_name()
    client = qdrant.create_drop_in_client()
    for name, vectors in ((first, VECTORS), (second, -VECTORS)):
        alias_operation = models.CreateAliasOperation(
            create_alias=models.CreateAlias(collection_name=name, alias_name=alias)
        )
        client.update_collection_aliases([alias_operation])
        shrink_with_fixed_plan(qdrant, alias)
        assert qdrant.plain_client.collection_exists(name + SIDE_COLLECTION_SUFFIX)
        assert get_point_ids(client.query_points(alias, QUERY)) == compute_top_k(QUERY, vectors)


@run_on("local", "rest")
def test_missing_transform_allows_exact_search_and_unshrink(qdrant):
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    qdrant.plain_client.delete_collection(name + SIDE_COLLECTION_SUFFIX)
    client = qdrant.create_drop_in_client()
    client.upsert(name, [create_point(1000, QUERY_2)])
    assert get_point_ids(client.query_points(name, QUERY_2, limit=1)) == [1000]
    with pytest.raises(slimvec.StateError, match="transform cannot be read"):
        client.update_vectors(name, [models.PointVectors(id=1, vector=QUERY)])
    with pytest.raises(slimvec.FormatError, match="run unshrink"):
        audit_versions(collection)
    collection.unshrink()
    assert list_code_vectors(qdrant) == []
