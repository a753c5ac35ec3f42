"""Filters against the reference evaluator, and the cache of their results."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from slimvec.model import filters
from slimvec_memory.search.filtering import FilterEvaluator
from tests.memory.helpers import (
    VECTORS,
    create_memory_store,
    create_store,
)


def assert_filters_match_reference(payloads, conditions):
    ids = range(len(payloads))
    with slimvec.open(":memory:", dim=DIMENSION) as collection:
        collection.upsert(ids, VECTORS[ids], [{"f": value} for value in reversed(payloads)])
        collection.upsert(ids, VECTORS[ids], [{"f": value} for value in payloads])
        for condition in conditions:
            where = {"f": condition}
            expected = {
                i for i in ids if filters.matches_filter(filters.parse_filter(where), i, {"f": payloads[i]})
            }
            assert {hit.id for hit in collection.search(VECTORS[0], 100, where=where)} == expected, where


def test_filters_on_unindexed_lists_match_reference():
    floats = [i / 4 for i in range(100)]
    payloads = [floats, [*floats, "a", True], [floats, [-1.5]], list(range(200)), floats[:3], 0.25, None]
    conditions = [0.25, 150, "a", True, None, [-1.5, "a"], {"$ne": 0.5}, {"$gt": 30}, {"$gt": 90, "$lt": 1}]
    assert_filters_match_reference(payloads, conditions)


def test_filters_on_large_integers_match_reference():
    numbers = [2**63 - 1, 2**63, 2**63 + 1, float(2**63), 2**64 - 2, 2**64 - 1, float(2**64), 5]
    conditions = [{name: value} for value in numbers for name in ("$eq", "$lt", "$lte", "$gt", "$gte")]
    assert_filters_match_reference(numbers, [*conditions, {"$gt": 2**63, "$lt": 2**64 - 1}])


def test_filters_on_times_and_objects_match_reference():
    times = ["2024-01-01T20:00:00-08:00", "2024-01-02T04:00:00Z", "2024-01-02", "1969-07-20T20:17:00Z"]
    times += ["2024-01-02T12:00+09:00", "2024-01-02t04:00Z", "2024-01-01T23:59:60Z"]
    payloads = [
        *times,
        "2024-01-02T04",
        "2024-01-02_run",
        "2023-12-31_run",
        "NaT",
        True,
        7,
        {"name": "x"},
        {},
        [],
        [None],
        None,
    ]
    bounds = [
        datetime.datetime(2024, 1, 2, 4, tzinfo=datetime.UTC),
        "2024-01-02T01:00:00Z",
        "1970-01-01",
        "2024",
        "2024-01-02",
    ]
    conditions = [{name: bound} for bound in bounds for name in ("$eq", "$lt", "$gte")]
    conditions += [None, {"$ne": None}, {"$gt": "2024-01-02T03:00:00Z", "$lt": "2024-01-02T05:00:00Z"}]
    assert_filters_match_reference(payloads, conditions)
    assert_filters_match_reference([*payloads, [times[0], times[3]]], conditions)


def test_embedding_in_payload_is_not_indexed_and_size_is_real(tmp_path):
    with slimvec.open(tmp_path, dim=DIMENSION) as collection:
        second_embeddings = np.random.default_rng(0).standard_normal((600, 96)).round(6).tolist()
        collection.upsert(range(600), VECTORS, [{"image": values} for values in second_embeddings])
        assert (payload_bytes := len(str(second_embeddings))) > 500_000
        collection.shrink(recipe="balanced24,q4")
        reported_bytes = sum(size.disk for size in collection.status().sizes.values())
    assert (tmp_path / "store.sqlite").stat().st_size < 2 * payload_bytes
    assert reported_bytes == pytest.approx(sum(path.stat().st_size for path in tmp_path.iterdir()), rel=0.01)


def test_id_exclusions_reuse_cached_filter(monkeypatch):
    where, evaluated = {"n": {"$lt": 50}}, []
    with create_store(":memory:") as collection:
        collection.search(VECTORS[0], where=where)
        select_range = FilterEvaluator._select_range

        def record_evaluation(*arguments):
            evaluated.append(arguments)
            return select_range(*arguments)

        monkeypatch.setattr(FilterEvaluator, "_select_range", record_evaluation)
        for row_id in range(40):
            hits = collection.search(
                VECTORS[row_id], 100, where={"$and": [where, {"$not": {"$id": [row_id]}}]}
            )
            assert {hit.id for hit in hits} == set(range(50)) - {row_id}
            assert len(collection.search(VECTORS[row_id], 100, where={"$not": {"$id": [row_id]}})) == 99
        assert len(collection.search(VECTORS[0], 100, where=where)) == 50
    assert evaluated == []


def test_cached_filter_follows_writes():
    vectors = create_embeddings(3000)
    with create_memory_store(vectors, payloads=[{"odd": i % 2} for i in range(3000)]) as collection:
        for iteration in range(4):
            assert (
                collection.search(vectors[2 * iteration + 1], 1, where={"odd": 1})[0].id == 2 * iteration + 1
            )
            collection.upsert(
                [2 * iteration, f"new{iteration}"],
                vectors[[2 * iteration, 2 * iteration]],
                [{"odd": 1}, {"odd": 1}],
            )
            collection.upsert([2 * iteration + 1], vectors[[2 * iteration + 1]], [{"odd": 0}])
            collection.delete([2999 - 2 * iteration])
            found_ids = {hit.id for hit in collection.search(vectors[0], 3000, where={"odd": 1})}
            added_ids = {*range(0, 2 * iteration + 1, 2), *(f"new{i}" for i in range(iteration + 1))}
            assert found_ids == {*range(2 * iteration + 3, 2999 - 2 * iteration, 2), *added_ids}


SCALARS = st.sampled_from(
    [0, 1, 1.0, -2.5, 2**62, True, False, "", "1", "a", "é", "x" * 200, "x" * 201, "a\0b"]
)
VALUES = st.one_of(SCALARS, st.none(), st.lists(SCALARS, max_size=2), st.fixed_dictionaries({"c": SCALARS}))
BOUNDS = st.sampled_from([0, 1, 0.5, "", "a", "x" * 100])
CONDITIONS = st.one_of(
    SCALARS,
    st.none(),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(SCALARS | st.none(), max_size=3), min_size=1),
    st.dictionaries(st.sampled_from(["$lt", "$lte", "$gt", "$gte", "$ne"]), BOUNDS, min_size=1),
)
FILTERS = st.recursive(
    st.dictionaries(st.sampled_from(["a", "b", "a.c"]), CONDITIONS, min_size=1),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3), min_size=1)
    ),
    max_leaves=4,
)


@given(
    st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), min_size=8, max_size=8),
    st.lists(FILTERS, min_size=3),
)
def test_random_filters_match_reference(payloads, where_clauses):
    with create_memory_store(create_embeddings(8), payloads=payloads[::-1]) as collection:
        collection.upsert(range(8), create_embeddings(8), payloads)
        for where in where_clauses:
            tree = filters.parse_filter(where)
            expected = [i for i in range(8) if tree is None or filters.matches_filter(tree, i, payloads[i])]
            assert sorted(hit.id for hit in collection.search(np.ones(DIMENSION), where=where)) == expected


def test_different_list_elements_can_satisfy_each_bound():
    with create_memory_store(create_embeddings(3), payloads=[{"n": 5}, {"n": 9}, {"n": "5"}]) as collection:
        assert [
            hit.id for hit in collection.search(np.ones(DIMENSION), where={"n": {"$gt": 4, "$lt": 6}})
        ] == [0]
        collection.upsert([1], create_embeddings(1), [{"n": [1, 9]}])
        assert {
            hit.id for hit in collection.search(np.ones(DIMENSION), where={"n": {"$gt": 4, "$lt": 6}})
        } == {
            0,
            1,
        }
