"""The drop-in clients' types, transports, exceptions and asynchronous form."""

import asyncio
import re

import numpy as np
import pytest
import qdrant_client
from qdrant_client import models

import slimvec
import slimvec_qdrant
from slimvec_qdrant.driver.transport import get_inner_client
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    QUERY_3,
    assert_equivalent,
    create_collection,
    create_point,
    get_point_ids,
    list_code_vectors,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
)


@run_on("local", "rest", "grpc")
def test_reads_and_collection_info_omit_slimvec_data(qdrant):
    shrunk_name, plain_name = (
        create_collection(qdrant, name, metadata={"owner": "search"})
        for name in (qdrant.name, qdrant.create_name())
    )
    shrink_with_fixed_plan(qdrant).finalize()
    client = qdrant.create_drop_in_client()
    assert_equivalent(
        client.scroll(shrunk_name, with_vectors=True),
        qdrant.plain_client.scroll(plain_name, with_vectors=True),
    )
    assert_equivalent(
        client.retrieve(shrunk_name, [3], with_vectors=True),
        qdrant.plain_client.retrieve(plain_name, [3], with_vectors=True),
    )
    assert_equivalent(
        client.get_collection(shrunk_name).config, qdrant.plain_client.get_collection(plain_name).config
    )
    assert [
        entry.name for entry in client.get_collections().collections if entry.name.startswith(shrunk_name)
    ] == [shrunk_name]


@run_on("local", "rest", "grpc")
def test_qdrant_exceptions_propagate_unchanged(qdrant):
    shrunk_name = create_collection(qdrant)
    plain_name = create_collection(qdrant, qdrant.create_name())
    shrink_with_fixed_plan(qdrant)
    client = qdrant.create_drop_in_client()
    for call in [
        lambda caller, name: caller.query_points(name, [1.0, 2.0]),
        lambda caller, name: caller.query_points(name, 9999),
        lambda caller, name: caller.query_points(name, QUERY, using="absent"),
        lambda caller, name: caller.query_points(name + "x", QUERY),
        lambda caller, name: caller.upsert(name, [create_point(1, [1.0, 2.0])]),
        lambda caller, name: caller.upsert(name + "x", [create_point(1, QUERY)]),
        lambda caller, name: caller.update_vectors(name, [models.PointVectors(id=9999, vector=QUERY)]),
    ]:
        with pytest.raises(Exception) as expected:
            call(qdrant.plain_client, plain_name)
        with pytest.raises(expected.type) as actual:
            call(client, shrunk_name)
        messages = [
            error.details() if hasattr(error, "details") else str(error)
            for error in (actual.value, expected.value)
        ]
        # A peer that forwards an error wraps it, and a vector in dict form is named after the cause.
        cause = re.split(r'\\*"(?:}|$| not found)', re.split("Wrong input: |Not found: ", messages[1])[-1])[0]
        assert cause in messages[0].replace(shrunk_name, plain_name)


def test_unshrunk_collection_requests_are_unchanged(qdrant, monkeypatch):
    client = qdrant.create_drop_in_client()
    points = [create_point(1, QUERY)]
    create_collection(qdrant)
    queries, upserts = (record_calls(monkeypatch, client, name) for name in ("query_points", "upsert"))
    client.query_points(qdrant.name, QUERY)
    client.upsert(qdrant.name, points)
    assert (queries[0]["prefetch"], queries[0]["search_params"]) == (None, None)
    assert upserts[0]["points"] is points


def test_cloud_inference_on_shrunk_vector_raises_input_error(qdrant):
    create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    client = qdrant.create_drop_in_client()
    text = models.Document(text="a cat", model="any")
    client.cloud_inference = True
    with pytest.raises(slimvec.InputError, match="cloud inference"):
        client.query_points(qdrant.name, text)
    with pytest.raises(slimvec.InputError, match="cloud inference"):
        client.upsert(qdrant.name, [create_point(1, text)])


@run_on("rest", "grpc")
def test_drop_in_client_subclasses_qdrant_client_and_exposes_transports(qdrant):
    client = slimvec_qdrant.QdrantClient(**qdrant.client_options)
    assert isinstance(client, qdrant_client.QdrantClient)
    assert client.http is get_inner_client(client).http
    assert client.grpc_points is not None


@run_on("local", "rest", "grpc")
def test_async_client_writes_and_searches(qdrant, tmp_path):
    options = qdrant.client_options or {"path": str(tmp_path)}
    qdrant.plain_client = qdrant_client.QdrantClient(**options)
    name = create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    [code] = list_code_vectors(qdrant)
    qdrant.plain_client.close()

    async def write_and_search():
        client = slimvec_qdrant.AsyncQdrantClient(**options)
        await client.upsert(name, [create_point(1000, QUERY)])
        client.upload_collection(name, np.array([QUERY_2]), ids=[1001], wait=True)
        client.upload_points(name, [create_point(1002, QUERY_3)], wait=True)
        stored_records = await get_inner_client(client).retrieve(
            name, ids=[1000, 1001, 1002], with_vectors=True
        )
        assert [code in record.vector for record in stored_records] == [True] * 3
        actual = await asyncio.gather(
            *(client.query_points(name, query, limit=1) for query in (QUERY, QUERY_2, QUERY_3))
        )
        assert [get_point_ids(response) for response in actual] == [[1000], [1001], [1002]]
        assert isinstance((await client.get_collection(name)).config.params.vectors, models.VectorParams)
        async with slimvec.open_async(client, collection=name) as collection:
            assert (await collection.search(QUERY, 1))[0].id == 1000
        await client.close()

    asyncio.run(write_and_search())
