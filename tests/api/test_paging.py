"""The searches that a page costs."""

import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings

ROW_COUNT = 300
QUERY = create_embeddings(1, 1)[0]


@pytest.fixture
def collection():
    with slimvec.open(":memory:", dim=DIMENSION) as collection:
        payloads = [{"n": index} for index in range(ROW_COUNT)]
        collection.upsert(range(ROW_COUNT), create_embeddings(ROW_COUNT), payloads)
        yield collection


def record_requests(collection, monkeypatch):
    requests, search = [], collection.adapter.search

    def record_and_search(queries, request):
        requests.append((request.k, request.payloads))
        return search(queries, request)

    monkeypatch.setattr(collection.adapter, "search", record_and_search)
    return requests


def test_exact_page_costs_one_search(collection, monkeypatch):
    expected = collection.search(QUERY, 210, exact=True)[200:]
    requests = record_requests(collection, monkeypatch)
    page = collection.search(QUERY, offset=200, exact=True)
    assert [(hit.id, hit.payload) for hit in page] == [(hit.id, hit.payload) for hit in expected]
    assert requests == [(211, True)]


def test_tiers_before_an_approximate_page_load_no_payloads(collection, monkeypatch):
    assert collection.shrink(0.5, recipe="balanced4").switched
    requests = record_requests(collection, monkeypatch)
    page = collection.search(QUERY, offset=155)
    assert len(page) == 10
    assert all(hit.payload == {"n": hit.id} for hit in page)
    assert requests == [(10, False), (40, False), (160, True), (640, True)]


@pytest.mark.parametrize("copy_count", [2, 3, 30])
@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
def test_exact_pages_with_tied_scores_return_every_row_once(metric, copy_count):
    vectors = np.tile(create_embeddings(ROW_COUNT // copy_count), (copy_count, 1))
    with slimvec.open(":memory:", dim=DIMENSION, metric=metric) as collection:
        collection.upsert(range(ROW_COUNT), vectors)
        pages = [collection.search(QUERY, 7, offset=offset, exact=True) for offset in range(0, ROW_COUNT, 7)]
    assert sorted(hit.id for page in pages for hit in page) == list(range(ROW_COUNT))
