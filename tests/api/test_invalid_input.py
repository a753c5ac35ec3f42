"""Invalid arguments raise an error that names the cause, and change nothing."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import slimvec
from slimvec.model import limits


@pytest.fixture
def collection():
    with slimvec.open(":memory:", dim=2) as collection:
        collection.upsert([1], [[1, 0]])
        yield collection
        assert [row.id for row in collection.get([1, 2, 3])] == [1]


def create_nested_filter(depth):
    return {"a": 1} if depth == 0 else {"$not": create_nested_filter(depth - 1)}


@pytest.mark.parametrize(
    ("arguments", "message_pattern"),
    [
        (([2, 3], [[1, 1]]), "2 ids and 1 vectors"),
        (([2], [[1, 1, 1]]), "id 2 has 3 dimensions; expected 2"),
        (([2, 3], [[1, 1], None]), "id 3 has 0 dimensions"),
        (([2], [["a", "b"]]), "real numbers"),
        (([2], [[1j, 1]]), "real numbers"),
        (([2], [[np.inf, 1]]), "infinite"),
        (([2], [1, 1]), "shape"),
        (("ab", [[1, 1], [1, 1]]), "expected a list"),
        (([2.5], [[1, 1]]), "expected an int or a string"),
        (([True], [[1, 1]]), "expected an int or a string"),
        ((["x" * 5000], [[1, 1]]), "the limit is 2,048"),
        (([2, "\ud800"], [[1, 1], [1, 1]]), "not valid Unicode"),
        (([2], [[1, 1]], []), "1 ids and 0 payloads"),
        (([2], [[1, 1]], ["text"]), "payload of id 2 is a str"),
        (([2, 3], [[1, 1], [1, 1]], [{}, {"a": object()}]), "payload of id 3"),
        (([2], [[1, 1]], [{"a": 2**64}]), "payload of id 2 .* 65 bits"),
        (([2], [[1, 1]], [{1: "a", "1": "b"}]), "payload of id 2 .* same text"),
        (([2], [[1, 1]], [{"a": np.datetime64("12000")}]), "payload of id 2 .* years 1 to 9999"),
        ((range(limits.MAX_BATCH_SIZE + 1), [[1, 1]]), "batch size"),
    ],
)
def test_invalid_upsert_error_names_cause(collection, arguments, message_pattern):
    with pytest.raises(slimvec.InputError, match=message_pattern):
        collection.upsert(*arguments)


@pytest.mark.parametrize(
    ("options", "message_pattern"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 10**9}, "to 100,000"),
        ({"k": 2.0}, "expected an integer"),
        ({"k": np.array([1, 2])}, "k is .* expected an integer"),
        ({"offset": -1}, "offset is -1"),
        ({"shortlist": 0}, "shortlist is 0"),
        ({"threshold": float("nan")}, "threshold"),
        ({"where": "lang = 'en'"}, "expected a dict"),
        ({"where": {"a": {"$like": "x"}}}, r"'\$like' on 'a' is unknown"),
        ({"where": {"a": {"$in": "xy"}}}, "expected a list"),
        ({"where": {"a": {"$gt": None}}}, "got None"),
        ({"where": {"a": {"$gt": pd.NaT}}}, "got NaT"),
        ({"where": {"a": {"$lt": np.inf}}}, "got inf; expected a finite number"),
        ({"where": {"a": {"$lt": timedelta(1)}}}, "got datetime.timedelta"),
        ({"where": {"a": {"$gt": "0001-01-01T00:00:00+01:00"}}}, "years 1 to 9999"),
        ({"where": {"a": 2**64}}, "on 'a' .* 65 bits"),
        ({"where": {"a": {"$in": [[1]]}}}, r"on 'a' got \[1\]"),
        ({"where": create_nested_filter(100)}, "nests more than 16"),
        ({"where": {"$or": [{"a": 1}] * 1000}}, "over 500 terms"),
        ({"where": {"a": range(10**9)}}, "to 100,000"),
        ({"rescore": False}, "shrink it first"),
        ({"text": "x"}, "text_field"),
        ({"text": "x" * 200_000}, "length of text"),
    ],
)
def test_invalid_search_error_names_cause(collection, options, message_pattern):
    with pytest.raises(slimvec.Error, match=message_pattern):
        collection.search([1, 0], **options)


@pytest.mark.parametrize(
    ("query", "message_pattern"), [([0, 0], "zero"), ([np.nan, 1], "NaN"), (np.eye(2), "search_batch")]
)
def test_invalid_query_error_names_cause(collection, query, message_pattern):
    with pytest.raises(slimvec.InputError, match=message_pattern):
        collection.search(np.array(query, np.float32))


@pytest.mark.parametrize(
    ("options", "message_pattern"),
    [
        ({"recall": 98}, "0.5 to 0.999"),
        ({"recall": 1.0}, "exact=True"),
        ({"recipe": "pca3"}, "only 2"),
        ({"queries": [[1, 2, 3]]}, "3 dimensions; expected 2"),
        ({"transform": slimvec.fit(np.eye(3), "pca2")}, "for 3 dimensions"),
        ({"workers": 0}, "workers"),
    ],
)
def test_invalid_shrink_error_names_cause(collection, options, message_pattern):
    with pytest.raises(slimvec.InputError, match=message_pattern):
        collection.shrink(**options)


@pytest.mark.parametrize(
    ("target", "options", "message_pattern"),
    [
        (":memory:", {}, "pass dim="),
        (":memory:", {"dim": 10**6}, "to 16,384"),
        (":memory:", {"dim": 2, "metric": "manhattan"}, "'cosine', 'dot' or 'l2'"),
        (":memory:", {"dim": 2, "table": "docs"}, "table="),
        ("mysql://localhost/app", {}, "no backend is named 'mysql'"),
        (42, {}, "cannot open"),
    ],
)
def test_invalid_open_error_names_cause(target, options, message_pattern):
    with pytest.raises(slimvec.InputError, match=message_pattern):
        slimvec.open(target, **options)
