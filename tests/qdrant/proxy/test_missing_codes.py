"""Points that a plain client wrote without a code are found and repaired."""

import pytest
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from slimvec.model.reports import Audit
from slimvec_qdrant.collection import layout
from slimvec_qdrant.proxy import missing_codes
from tests.qdrant.helpers import (
    QUERY,
    QUERY_2,
    audit_versions,
    create_collection,
    create_point,
    disable_cache_expiry,
    get_point_ids,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
    wait_for_cache_expiry,
)


def upsert_without_code(qdrant, point_id, vector):
    """A plain client's upsert. Local mode requires the dict form once a named vector exists."""
    qdrant.plain_client.upsert(
        qdrant.name, [create_point(point_id, {"": vector} if qdrant.mode == "local" else vector)]
    )


@run_on("local", "engine", "rest", "grpc")
def test_plain_upsert_is_found_and_repaired_within_cache_ttl(qdrant, monkeypatch):
    monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    client = qdrant.create_drop_in_client()
    collection.finalize()
    collection.delete(range(100, 200))  # after deletes, Qdrant's approximate count of missing codes is 0
    upsert_without_code(qdrant, 1, QUERY)
    wait_for_cache_expiry()
    assert get_point_ids(client.query_points(name, QUERY, limit=1)) == [1]
    assert audit_versions(collection) == [Audit()]
    disable_cache_expiry(monkeypatch, client)
    upsert_without_code(qdrant, 1000, QUERY_2)
    assert get_point_ids(client.query_points(name, QUERY_2, limit=1)) == [1000]
    assert audit_versions(collection) == [Audit(missing=1)]


@run_on("engine", "rest")
def test_healthy_collection_is_checked_once_per_ttl_and_uses_one_prefetch(qdrant, monkeypatch):
    monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
    name = create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    monkeypatch.setattr(layout, "CACHE_TTL_SECONDS", 1000)
    client = qdrant.create_drop_in_client()
    scroll_calls, info_calls, calls = (
        record_calls(monkeypatch, client, method) for method in ("scroll", "get_collection", "query_points")
    )
    for _ in range(20):
        client.query_points(name, QUERY)
    assert (len(scroll_calls), len(info_calls), [len(call["prefetch"]) for call in calls]) == (1, 1, [1] * 20)


@run_on("engine")
def test_plain_client_receives_full_vector_under_empty_key(qdrant):
    name = create_collection(qdrant)
    (original,) = qdrant.plain_client.retrieve(name, [1], with_vectors=True)
    shrink_with_fixed_plan(qdrant)
    (point,) = qdrant.plain_client.retrieve(name, [1], with_vectors=True)
    assert point.vector[""] == pytest.approx(original.vector)


def test_small_collection_returns_plain_upserts_immediately(qdrant, monkeypatch):
    name = create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    monkeypatch.setattr(layout, "CACHE_TTL_SECONDS", 1000)
    client = qdrant.create_drop_in_client()
    client.query_points(name, QUERY)
    upsert_without_code(qdrant, 1000, QUERY)
    assert get_point_ids(client.query_points(name, QUERY, limit=1)) == [1000]


def test_read_only_client_finds_plain_upserts_and_attempts_repair_once(qdrant, monkeypatch):
    monkeypatch.setattr(missing_codes, "MAX_POINTS_ALWAYS_SCANNED", 0)
    name = create_collection(qdrant)
    shrink_with_fixed_plan(qdrant)
    upsert_without_code(qdrant, 1000, QUERY)

    def deny_access(*_):
        raise UnexpectedResponse(403, "Forbidden", b"", {})

    client = qdrant.create_drop_in_client()
    update_calls = record_calls(monkeypatch, client, "update_vectors", deny_access)
    for _ in range(3):
        assert get_point_ids(client.query_points(name, QUERY, limit=1)) == [1000]
        wait_for_cache_expiry()
    assert len(update_calls) == 1


@run_on("local", "engine", "rest")
def test_audit_finds_and_repairs_defects_from_plain_clients(qdrant):
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    upsert_without_code(qdrant, 1000, QUERY_2)
    qdrant.plain_client.update_vectors(name, [models.PointVectors(id=1, vector={"": QUERY})])
    qdrant.plain_client.delete_vectors(name, [""], [2])
    assert (
        audit_versions(collection)
        == audit_versions(collection, repair=True)
        == [Audit(missing=1, stale=1, orphan=1)]
    )
    assert audit_versions(collection) == [Audit()]
    assert collection.search(QUERY, 1)[0].id == 1


@run_on("local", "engine", "rest", "grpc")
def test_backfill_preserves_writes_between_its_read_and_write(qdrant, monkeypatch):
    name = create_collection(qdrant)

    def write_concurrently(call_count, _):
        if call_count == 1:
            upsert_without_code(qdrant, 1, QUERY)
            qdrant.plain_client.delete(name, [2])

    record_calls(monkeypatch, qdrant.plain_client, "update_vectors", write_concurrently)
    collection = shrink_with_fixed_plan(qdrant)
    assert (audit_versions(collection), collection.get([2]), collection.search(QUERY, 1)[0].id) == (
        [Audit()],
        [],
        1,
    )
