"""Small test collections, and access to the requests and data that the drop-in clients hide."""

import time
from dataclasses import replace

import numpy as np
import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from slimvec.migration import lifecycle
from slimvec.model.progress import ignore_progress
from slimvec.model.version import Plan
from slimvec_qdrant.collection import layout
from slimvec_qdrant.collection.metadata import get_dense_vectors, is_code_vector_name
from slimvec_qdrant.driver.transport import get_inner_client
from slimvec_qdrant.migration import lock
from slimvec_qdrant.points import scrolling

ROW_COUNT = 300
VECTORS = create_embeddings(ROW_COUNT)
QUERY, QUERY_2, QUERY_3 = create_embeddings(3, 1).tolist()

_LONG_TTL_SECONDS = 1000


def run_on(*modes):
    """Parametrize a test over these modes of the `qdrant` fixture."""
    return pytest.mark.parametrize("qdrant", modes, indirect=True)


def create_vector_params(distance="Cosine", **settings):
    return models.VectorParams(size=DIMENSION, distance=distance, **settings)


def create_point(point_id, vector, **payload):
    return models.PointStruct(id=point_id, vector=vector, payload=payload)


def create_collection(qdrant, name=None, *, distance="Cosine", vectors=VECTORS, **settings):
    """Create and fill a collection with one unnamed vector through the plain client. Return its name."""
    name = name or qdrant.name
    qdrant.plain_client.create_collection(name, vectors_config=create_vector_params(distance), **settings)
    points = [create_point(i, vector, n=i, group=i % 9) for i, vector in enumerate(vectors.tolist())]
    qdrant.plain_client.upsert(name, points)
    return name


def shrink_with_fixed_plan(qdrant, name=None, *, recipe="balanced16", shortlist=60, **options):
    """Build and activate a version without tuning or verification, and return the open collection."""
    collection = slimvec.open(qdrant.plain_client, collection=name or qdrant.name, **options)
    adapter = collection.adapter
    with adapter.lock():
        transform = slimvec.fit(VECTORS, recipe, metric=collection.metric)
        version = lifecycle.add_pending_version(adapter, transform)
        version = lifecycle.build_version(adapter, version, lifecycle.BackfillOptions(), ignore_progress)
        plan = Plan(shortlist, 64, 1.0, max(ROW_COUNT, len(collection)), 10, 0.98, 1.0, 1.0, True, 100)
        lifecycle.activate_version(adapter, replace(version, plan=plan))
    wait_for_cache_expiry()
    return collection


def run_lifecycle_step(url, name, step, options):
    """Run one step with short timeouts and small pages. This is the entry point of a child process."""
    layout.CACHE_TTL_SECONDS = 0.05
    lock.LOCK_EXPIRY_SECONDS = 1.0
    scrolling.MAX_FLOATS_PER_REQUEST = 4000
    getattr(slimvec.open(url, collection=name), step)(**options)


def wait_for_cache_expiry():
    """Sleep until every client's cached layouts have expired."""
    time.sleep(1.2 * layout.CACHE_TTL_SECONDS)


def disable_cache_expiry(monkeypatch, client):
    """Keep the layouts that the drop-in `client` has cached, and postpone its checks for missing codes."""
    monkeypatch.setattr(layout, "CACHE_TTL_SECONDS", _LONG_TTL_SECONDS)
    interceptor = client._client._interceptor
    if not interceptor.transport.is_local:
        for cached in interceptor.layout_cache._layout_by_collection.values():
            monkeypatch.setattr(cached, "ttl_seconds", _LONG_TTL_SECONDS)


def audit_versions(collection, *, repair=False):
    return [
        collection.adapter.audit(version, repair=repair)
        for version in collection.adapter.load_state().written
    ]


def list_code_vectors(qdrant, name=None):
    info = qdrant.plain_client.get_collection(name or qdrant.name)
    return sorted(filter(is_code_vector_name, get_dense_vectors(info)))


def get_point_ids(response):
    return [point.id for point in response.points]


def compute_top_k(query, vectors=VECTORS, k=10):
    """Return the indices of the `k` vectors with the highest cosine similarity to `query`."""
    similarities = (vectors @ query) / np.linalg.norm(vectors, axis=1)
    return np.argsort(-similarities)[:k].tolist()


def record_calls(monkeypatch, client, method, before_call=None):
    """Return a list that receives the keyword arguments of each call to the inner client's `method`.

    `before_call(call_count, options)` runs before each call.
    """
    inner_client = get_inner_client(client)
    original_method = getattr(inner_client, method)
    calls = []

    def record_call(*args, **options):
        calls.append(options)
        if before_call:
            before_call(len(calls), options)
        return original_method(*args, **options)

    monkeypatch.setattr(inner_client, method, record_call, raising=False)
    return calls


def assert_equivalent(actual, expected):
    """Assert that two responses are equal, except for rounding, point versions and creation times."""
    if hasattr(expected, "model_dump"):
        assert type(actual) is type(expected)
        actual, expected = (
            {name: value for name, value in model if name not in ("version", "created_at")}
            for model in (actual, expected)
        )
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            assert_equivalent(actual[key], value)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_equivalent(actual_item, expected_item)
    else:
        approximate = pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected
        assert actual == approximate, f"{actual!r} != {expected!r}"
