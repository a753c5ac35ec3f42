"""Translated filters select the same rows as `matches_filter`."""

import operator
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qdrant_client import models

import slimvec
from slimvec.model import filters
from tests.qdrant.helpers import (
    QUERY,
    VECTORS,
    create_collection,
    get_point_ids,
    run_on,
    shrink_with_fixed_plan,
)

DAYS = [f"2024-0{month}-01T00:00:00Z" for month in (1, 2, 3)]
NUMBERS = [0, 1, 1.0, -2, 2.5, 2**62]
SCALARS = [*NUMBERS, True, False, "", "1", "a", "é 'x\"", 2**62 + 1]
FIELDS = ["a", "b c", "é[0]", "o.x", "o.p.y", "absent"]
IDS = [*range(60), -1, "x", "007"]


def generate_payload(rng):
    def generate_value(choices=SCALARS):
        return rng.choice([rng.choice(choices), rng.sample(choices, rng.randint(0, 3)), None])

    def generate_object():
        return {
            "x": generate_value(),
            "p": rng.choice([{"y": generate_value()}, [{"y": generate_value()}, {}]]),
        }

    fields = {
        "a": generate_value(),
        "b c": generate_value(),
        "é[0]": generate_value(),
        "o.x": generate_value(),
        "day": generate_value(DAYS),
    }
    fields["o"] = rng.choice([generate_object(), [generate_object(), generate_object()]])
    return {name: value for name, value in fields.items() if rng.random() < 0.7}


def build_term_strategy(field, operators, values):
    return st.builds(
        lambda name, operator, operand: {name: {operator: operand}}, field, st.sampled_from(operators), values
    )


scalars = st.sampled_from([*SCALARS, None])
range_operators = ["$lt", "$lte", "$gt", "$gte"]
where_filters = st.recursive(
    build_term_strategy(st.sampled_from(FIELDS), ["$eq", "$ne"], scalars)
    | build_term_strategy(st.sampled_from(FIELDS), ["$in", "$nin"], st.lists(scalars, max_size=4))
    | build_term_strategy(st.sampled_from(FIELDS), range_operators, st.sampled_from(NUMBERS[:-1]))
    | build_term_strategy(st.just("day"), range_operators, st.sampled_from(DAYS))
    | st.builds(lambda ids: {"$id": ids}, st.lists(st.sampled_from(IDS), max_size=5)),
    lambda inner: (
        st.builds(lambda part: {"$not": part}, inner)
        | st.builds(
            lambda key, parts: {key: parts}, st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3)
        )
    ),
    max_leaves=5,
)


@run_on("local", "engine", "rest", "grpc")
@pytest.mark.slow
def test_filter_matches_reference_evaluator(qdrant):
    rng = random.Random(0)
    payloads = [generate_payload(rng) for _ in IDS]
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=len(QUERY))
    collection.upsert(IDS, VECTORS[: len(IDS)], payloads)

    @settings(max_examples=200)
    @given(where_filters)
    def check_filter(where):
        tree = filters.parse_filter(where) or filters.And(())
        expected = {
            row_id
            for row_id, fields in zip(IDS, payloads, strict=True)
            if filters.matches_filter(tree, row_id, fields)
        }
        assert {hit.id for hit in collection.search(QUERY, len(IDS), where=where)} == expected

    check_filter()


@pytest.mark.parametrize(
    ("where", "pattern"),
    [
        ({"a": {"$gt": 2**63}}, r"below 2\*\*63"),
        ({"a": {"$gt": "m"}}, "ISO dates"),
        ({'a"b': 1}, "no quote"),
        ({"a.b.c.d.e.f": 1}, "payload index"),
    ],
)
def test_unsupported_filter_raises_input_error(qdrant, where, pattern):
    with pytest.raises(slimvec.InputError, match=pattern):
        slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=len(QUERY)).search(QUERY, where=where)


@run_on("engine", "rest", "grpc")
@pytest.mark.parametrize("schema", [None, "integer", "float"])
def test_numeric_ranges_are_exact_with_any_payload_index(qdrant, schema):
    bases = (0, 2**52 + 7, 2**53, -(2**53), 2**60)
    integers = [base + step for base in bases for step in (-129, -128, -1, 0, 1, 2, 128, 129, 256)]
    values = integers if schema == "integer" else [*integers, 2.0**60, 0.5]
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=len(QUERY))
    if schema:
        qdrant.plain_client.create_payload_index(qdrant.name, "n", schema)
    collection.upsert(range(len(values)), VECTORS[: len(values)], [{"n": value} for value in values])
    values = [row.payload["n"] for row in collection.get(range(len(values)))]
    for bound in [*integers[::4], 2**53 - 1, -(2**63), 2**60, 2.0**60, 0.5, -0.5]:
        for name in ("eq", "lt", "lte", "gt", "gte"):
            compare = getattr(operator, name.replace("te", "e"))
            hits = collection.search(QUERY, len(values), where={"n": {f"${name}": bound}})
            expected = {key for key, value in enumerate(values) if compare(value, bound)}
            assert {hit.id for hit in hits} == expected, (name, bound)


@run_on("rest")
def test_pages_beyond_max_query_limit_are_disjoint(qdrant):
    create_collection(qdrant)
    shrink_with_fixed_plan(qdrant, recipe="balanced3", shortlist=10)
    strict_mode = models.StrictModeConfig(enabled=True, max_query_limit=25)
    qdrant.plain_client.update_collection(qdrant.name, strict_mode_config=strict_mode)
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name)
    client = qdrant.create_drop_in_client()
    offsets = range(0, 60, 10)
    assert len({hit.id for offset in offsets for hit in collection.search(QUERY, offset=offset)}) == 60
    assert (
        len(
            {key for i in offsets for key in get_point_ids(client.query_points(qdrant.name, QUERY, offset=i))}
        )
        == 60
    )
