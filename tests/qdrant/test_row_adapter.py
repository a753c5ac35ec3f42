"""Upserts and deletes in collections with several vectors, and UUID spellings."""

import uuid

import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.fixtures import DIMENSION
from slimvec.model.reports import Audit
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    QUERY_3,
    create_point,
    create_vector_params,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
)

UUID = uuid.UUID("550e8400-e29b-41d4-a716-446655440000")
SPELLINGS = [str(UUID).upper(), UUID.hex, UUID.urn, f"{{{UUID}}}"]


@run_on("local", "rest", "grpc")
@pytest.mark.parametrize("is_shrunk", [False, True])
def test_upsert_keeps_other_vectors(qdrant, is_shrunk):
    qdrant.plain_client.create_collection(
        qdrant.name,
        vectors_config={"text": create_vector_params("Dot"), "image": create_vector_params("Dot")},
        sparse_vectors_config={"bm25": models.SparseVectorParams()},
    )
    sparse = models.SparseVector(indices=[3], values=[1.0])
    vectors = {"text": QUERY, "image": QUERY_2, "bm25": sparse}
    qdrant.plain_client.upsert(qdrant.name, [create_point(point_id, vectors, old=1) for point_id in (1, 2)])
    if is_shrunk:
        shrink_with_fixed_plan(qdrant, vector="text")
    with slimvec.open(qdrant.plain_client, collection=qdrant.name, vector="text") as collection:
        collection.upsert([1, 2, "new"], [QUERY_3] * 3, [{"n": 1}, {}, {"n": 3}])
        rows = collection.get([1, 2, "new"])
        if is_shrunk:
            assert collection.adapter.audit(collection.status().active, repair=False) == Audit()
    assert [row.payload for row in rows] == [{"n": 1}, {}, {"n": 3}]
    assert all(row.vector == pytest.approx(QUERY_3) for row in rows)
    for record in qdrant.plain_client.retrieve(qdrant.name, [1, 2], with_vectors=True):
        assert (record.vector["image"], record.vector["bm25"]) == (pytest.approx(QUERY_2), sparse)


@run_on("local", "rest")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_uuid_spellings_address_one_point(qdrant, spelling):
    with slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=DIMENSION) as collection:
        qdrant.plain_client.upsert(qdrant.name, [create_point(str(UUID), QUERY, n=1)])
        assert [row.payload for row in collection.get([spelling])] == [{"n": 1}]
        collection.upsert([spelling], [QUERY_2], [{"n": 2}])
        assert [(hit.id, hit.payload) for hit in collection.search(QUERY_2)] == [(spelling, {"n": 2})]
        assert [row.payload for row in collection.get([str(UUID)])] == [{"n": 2}]
        collection.delete([SPELLINGS[0]])
        assert len(collection) == 0


def test_uuid_spelling_stored_under_its_hash_stays_addressable(qdrant):
    stored_id = uuid.uuid5(uuid.uuid5(uuid.NAMESPACE_OID, "slimvec"), f'"{UUID.hex}"')
    with slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=DIMENSION) as collection:
        qdrant.plain_client.upsert(
            qdrant.name, [create_point(str(stored_id), QUERY, slimvec_id=f'"{UUID.hex}"')]
        )
        collection.upsert([UUID.hex], [QUERY_2], [{"n": 2}])
        assert (len(collection), collection.get([UUID.hex])[0].payload) == (1, {"n": 2})
        collection.delete([UUID.hex])
        assert len(collection) == 0


def test_delete_of_hashed_uuid_spelling_keeps_canonical_point(qdrant):
    hashed_id = uuid.uuid5(uuid.uuid5(uuid.NAMESPACE_OID, "slimvec"), f'"{UUID.hex}"')
    with slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=DIMENSION) as collection:
        points = [
            create_point(str(hashed_id), QUERY, slimvec_id=f'"{UUID.hex}"'),
            create_point(str(UUID), QUERY_2),
        ]
        qdrant.plain_client.upsert(qdrant.name, points)
        collection.delete([UUID.hex])
        assert [hit.id for hit in collection.search(QUERY)] == [str(UUID)]


@pytest.mark.parametrize(
    ("qdrant", "max_conditions"),
    [("local", None), ("engine", None), ("rest", None), ("rest", 1)],
    indirect=["qdrant"],
)
def test_delete_ignores_point_without_the_vector(qdrant, max_conditions):
    qdrant.plain_client.create_collection(
        qdrant.name, vectors_config={"text": create_vector_params(), "image": create_vector_params()}
    )
    qdrant.plain_client.upsert(
        qdrant.name, [create_point(1, {"text": QUERY, "image": QUERY_2}), create_point(2, {"image": QUERY_2})]
    )
    if max_conditions:
        strict_mode = models.StrictModeConfig(enabled=True, filter_max_conditions=max_conditions)
        qdrant.plain_client.update_collection(qdrant.name, strict_mode_config=strict_mode)
    slimvec.open(qdrant.plain_client, collection=qdrant.name, vector="text").delete([1, 2])
    assert [record.id for record in qdrant.plain_client.retrieve(qdrant.name, [1, 2])] == [2]


@run_on("local", "rest")
def test_upsert_of_one_vector_replaces_payload_of_concurrent_insert(qdrant, monkeypatch):
    qdrant.plain_client.create_collection(
        qdrant.name, vectors_config={"text": create_vector_params("Dot"), "image": create_vector_params()}
    )
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, vector="text")

    def insert_point(*_):
        qdrant.plain_client.upsert(qdrant.name, [create_point(1, {"text": QUERY_2}, writer="other")])

    record_calls(monkeypatch, qdrant.plain_client, "batch_update_points", insert_point)
    collection.upsert([1], [QUERY], [{"writer": "slimvec"}])
    [row] = collection.get([1])
    assert (row.vector, row.payload) == (pytest.approx(QUERY), {"writer": "slimvec"})
