"""The client's lifetime, forks and read-only mode."""

import asyncio
import gc
import os

import pytest
import qdrant_client

import slimvec
import slimvec_qdrant
from slimvec.contract.fixtures import DIMENSION
from tests.qdrant.helpers import (
    QUERY,
    VECTORS,
    create_collection,
    create_point,
    run_on,
    shrink_with_fixed_plan,
)


def test_temporary_client_stays_open():
    with slimvec.open(qdrant_client.QdrantClient(":memory:"), collection="docs", dim=DIMENSION) as collection:
        gc.collect()
        collection.upsert([1], [QUERY])
        assert len(collection) == 1


def run_in_child(predicate):
    if (pid := os.fork()) == 0:
        try:
            os._exit(0 if predicate() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@run_on("rest")
@pytest.mark.parametrize("from_url", [True, False])
def test_forked_child_has_its_own_connections(qdrant, from_url):
    target = qdrant.client_options["url"] if from_url else qdrant.plain_client
    with slimvec.open(target, collection=create_collection(qdrant)) as collection:
        parent_transport = collection.adapter.transport.inner_client

        def search_with_new_transport():
            hit = collection.search(VECTORS[7], 1)[0]
            return hit.id == 7 and collection.adapter.transport.inner_client is not parent_transport

        assert run_in_child(search_with_new_transport) == 0
        assert collection.search(VECTORS[8], 1)[0].id == 8


@run_on("grpc")
def test_grpc_after_fork_raises_state_error(qdrant):
    with slimvec.open(qdrant.plain_client, collection=create_collection(qdrant)) as collection:

        def count_rows():
            with pytest.raises(slimvec.StateError, match="fork"):
                collection.count()
            return True

        assert run_in_child(count_rows) == 0


@run_on("rest")
def test_async_client_closes_upload_connection(qdrant):
    create_collection(qdrant)

    async def upload_and_close():
        client = slimvec_qdrant.AsyncQdrantClient(**qdrant.client_options)
        client.upload_points(qdrant.name, [create_point(1, QUERY)], wait=True)
        await client.close()
        return client._client

    proxy = asyncio.run(upload_and_close())
    assert proxy.closed and proxy._upload_client._client.closed


def test_open_rejects_async_client():
    with pytest.raises(slimvec.InputError, match="open_async"):
        slimvec.open(qdrant_client.AsyncQdrantClient(":memory:"), collection="docs", dim=DIMENSION)


@run_on("local", "rest")
def test_read_only_collection_writes_nothing(qdrant):
    shrink_with_fixed_plan(qdrant, create_collection(qdrant))
    qdrant.plain_client.upsert(qdrant.name, [create_point(1000, {"": QUERY})])
    with slimvec.open(qdrant.plain_client, collection=qdrant.name, read_only=True) as collection:
        assert collection.search(QUERY, 1)[0].id == 1000
        assert not collection.shrink(recipe="pca8", dry_run=True).switched
        assert collection.adapter.audit(collection.status().active, repair=False).missing == 1
        for write in (
            lambda: collection.upsert([1], [QUERY]),
            lambda: collection.delete([1]),
            collection.revert,
        ):
            with pytest.raises(slimvec.StateError, match="read_only"):
                write()
