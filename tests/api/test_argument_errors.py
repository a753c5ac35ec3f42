from pathlib import Path

import pytest

import slimvec


@pytest.fixture
def collection():
    with slimvec.open(":memory:", dim=2) as collection:
        yield collection


def test_unknown_search_option_raises_input_error(collection):
    with pytest.raises(slimvec.InputError, match=r"no option 'filter'; expected one of k, where, offset"):
        collection.search([1, 0], filter={"lang": "en"})


@pytest.mark.parametrize("value", ["queries.npz", Path("queries.npz")])
def test_text_in_place_of_queries_raises_input_error(collection, value):
    for call in (
        collection.search,
        collection.search_batch,
        lambda queries: collection.shrink(queries=queries),
    ):
        with pytest.raises(slimvec.InputError, match="in place of a query; expected numbers"):
            call(value)


def test_repr_shows_backend_until_closed(collection):
    assert repr(collection) == "<Collection on embedded: dim=2, metric='cosine'>"
    collection.close()
    assert "closed" in repr(collection)
