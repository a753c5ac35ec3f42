"""Payload values and filter operands: times, UUIDs, large integers, numpy scalars and nulls."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pytest

from slimvec.api.collection import Collection
from slimvec.contract.fixtures import ContractFixtures, create_embeddings
from slimvec.errors import InputError
from slimvec.model import filters
from slimvec.model.rows import Id

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
PACIFIC = timezone(timedelta(hours=-8))
NOON_TEXTS = [
    "2024-03-01T12:00:00Z",
    "2024-03-01T04:00:00-08:00",
    "2024-03-01 17:30:00.000+0530",
    "2024-03-01 11:30:00 -00:30",
    "2024-03-02T08:00:00+20",
    "2024-03-01 12:00:00 UTC",
    "2024-03-01T12:00:00.0000009z",
    "2024-03-01T12:00",
]
INVALID_TIMES = ["NaT", "now", "2024-13-01", "2023-02-29", "2024-03-01T25:00:00Z", "2024-03-01T12", "2024"]
RANGE_OPERATORS = ["$lt", "$lte", "$gt", "$gte"]
MAX_GENERATED_DEPTH = 2
COMBINATION_PROBABILITY = 0.3
RANGE_PROBABILITY = 0.6


class Priority(Enum):
    LOW = 1
    HIGH = "high"


TIME_OPERANDS: list[object] = [
    NOON,
    NOON.astimezone(PACIFIC) + timedelta(microseconds=1),
    datetime(2024, 3, 1, 11, 59, 59, 999_999),
    date(2024, 2, 29),
    date(1969, 12, 31),
    np.datetime64("2024-03"),
    np.datetime64("2024-03-01T12", "h"),
    np.datetime64("2024-03-01T12:00:00.000000500", "ns"),
    *NOON_TEXTS,
]
NUMBERS: list[object] = [
    *(sign * base + step for sign in (1, -1) for base in (2**53, 2**62) for step in (-1, 0, 1, 513)),
    np.int64(1_709_294_400_000_000_001),
    np.uint64(1_709_294_400_000_000_002),
    np.float32(0.1),
    np.float16(2.5),
    Decimal("0.10"),
    Decimal(3),
    0.1,
    Priority.LOW,
]
LABELS: list[object] = [UUID(int=10), str(UUID(int=10)), UUID(int=11), Priority.HIGH, "high", np.True_, 1]
NULLS: list[object] = [None, float("nan"), np.float32("nan"), np.datetime64("NaT", "ns"), Decimal("NaN")]
OPERANDS = {"time": TIME_OPERANDS, "number": NUMBERS, "label": LABELS}


def store_values(docs: Collection, values: Sequence[object]) -> None:
    """Store each value in the field `value` of the row whose id is its index."""
    docs.upsert(range(len(values)), create_embeddings(len(values)), [{"value": value} for value in values])


def select_ids(docs: Collection, where: Mapping[str, object]) -> set[Id]:
    """Return the ids of all rows that match `where`."""
    return {hit.id for hit in docs.search(create_embeddings(1)[0], 200, where=where)}


def can_order_text(docs: Collection) -> bool:
    """Return whether the backend accepts a range over text. One that does not ignores `text_bound`."""
    try:
        select_ids(docs, {"value": {"$gte": "a"}})
    except InputError:
        return False
    return True


def remove_text_bounds(tree: filters.Filter) -> filters.Filter:
    """Return `tree` as a backend that cannot order text evaluates it."""
    match tree:
        case filters.And(parts) | filters.Or(parts):
            return replace(tree, parts=tuple(map(remove_text_bounds, parts)))
        case filters.Not(part):
            return filters.Not(remove_text_bounds(part))
        case filters.Compare():
            return replace(tree, text_bound=None)
    return tree


def generate_payload(generator: random.Random) -> dict[str, object]:
    """Return a payload in which each field of `OPERANDS` is absent, one value or a list."""
    payload: dict[str, object] = {}
    for field, operands in OPERANDS.items():
        candidates = [*operands, *operands, *NULLS, *INVALID_TIMES, {}, {"name": "x"}]
        shape = generator.choices(["value", "list", "absent"], weights=[7, 2, 1])[0]
        if shape == "value":
            payload[field] = generator.choice(candidates)
        elif shape == "list":
            payload[field] = generator.sample(candidates, 2)
    return payload


def generate_filter(generator: random.Random, depth: int = 0) -> dict[str, object]:
    """Return a random filter on the fields of `OPERANDS`, for the nesting level `depth`."""
    if depth < MAX_GENERATED_DEPTH and generator.random() < COMBINATION_PROBABILITY:
        parts = [generate_filter(generator, depth + 1) for _ in range(2)]
        combinator = generator.choice(["$not", "$and", "$or"])
        return {combinator: parts[0] if combinator == "$not" else parts}
    field = generator.choice(list(OPERANDS))
    operands = OPERANDS[field]
    if field != "label" and generator.random() < RANGE_PROBABILITY:
        return {field: {name: generator.choice(operands) for name in generator.sample(RANGE_OPERATORS, 2)}}
    name = generator.choice(["$eq", "$ne", "$in", "$nin"])
    values = generator.sample([*operands, *NULLS], 3)
    return {field: {name: values if name in ("$in", "$nin") else values[0]}}


class ValuesContract(ContractFixtures):
    """Filters match the same stored values as `matches_filter` does."""

    @pytest.mark.parametrize("seed", [0, 1])
    def test_random_filters_match_the_reference_evaluator(self, docs: Collection, seed: int) -> None:
        generator = random.Random(seed)
        docs.upsert(range(120), create_embeddings(120), [generate_payload(generator) for _ in range(120)])
        rows = docs.get(range(120))
        orders_text = can_order_text(docs)
        for _ in range(80):
            where = generate_filter(generator)
            tree = filters.parse_filter(where)
            if tree is not None and not orders_text:
                tree = remove_text_bounds(tree)
            expected = {row.id for row in rows if filters.matches_filter(tree, row.id, row.payload)}
            assert select_ids(docs, where) == expected, where

    def test_times_compare_as_instants(self, docs: Collection) -> None:
        earlier, later = "2024-03-01T19:59:59+08:00", "2024-03-01T04:00:00.000001-08:00"
        store_values(docs, [earlier, later, *NOON_TEXTS, *INVALID_TIMES])
        at_noon = set(range(2, 2 + len(NOON_TEXTS)))
        for bound in (NOON, NOON.astimezone(PACIFIC), "2024-03-01T13:00+01:00", *NOON_TEXTS):
            compares_text = isinstance(bound, str) and can_order_text(docs)
            texts = dict(enumerate(INVALID_TIMES, 2 + len(NOON_TEXTS))) if compares_text else {}
            lower_ids = {index for index, text in texts.items() if text < str(bound)}
            higher_ids = texts.keys() - lower_ids
            assert select_ids(docs, {"value": {"$lt": bound}}) == {0, *lower_ids}
            assert select_ids(docs, {"value": {"$gte": bound}}) == {1, *at_noon, *higher_ids}
        assert select_ids(docs, {"value": NOON}) == at_noon
        assert select_ids(docs, {"value": NOON_TEXTS[0]}) == {2}

    def test_string_time_bound_compares_other_strings_as_text(self, docs: Collection) -> None:
        # The time is after the bound as an instant, and before it as text.
        time = "2023-12-31T23:00:00-08:00"
        store_values(docs, ["2024-05-01_run", "2023-05-01_run", time, [time, "2022"], 2025])
        later_texts, earlier_texts = ({0}, {1, 3}) if can_order_text(docs) else (set(), set())
        assert select_ids(docs, {"value": {"$gte": "2024-01-01"}}) == {2, 3, *later_texts}
        assert select_ids(docs, {"value": {"$lt": "2024-01-01"}}) == earlier_texts
        assert select_ids(docs, {"value": {"$gte": date(2024, 1, 1)}}) == {2, 3}
        assert select_ids(docs, {"value": {"$lt": date(2024, 1, 1)}}) == set()

    def test_minute_offsets_and_leap_seconds_are_times(self, docs: Collection) -> None:
        if not can_order_text(docs):
            pytest.skip("the database parses stored times itself, and defines their formats")
        noon_times = ["2024-03-01T12:00Z", "2024-03-01 14:00+02:00", "2024-03-01t04:00-08"]
        noon_times += ["2024-03-01t12:00:00z", "2024-03-01T11:59:60Z"]
        store_values(docs, [*noon_times, "2016-12-31T23:59:60.5Z"])
        assert select_ids(docs, {"value": NOON}) == set(range(5))
        assert select_ids(docs, {"value": {"$gte": NOON, "$lte": NOON}}) == set(range(5))
        assert select_ids(docs, {"value": datetime(2017, 1, 1, microsecond=500_000)}) == {5}

    def test_operands_match_their_stored_values(self, docs: Collection) -> None:
        values = [
            np.float32(0.1),
            np.datetime64("2024-03-01T12:00:00.123456789", "ns"),
            np.datetime64("2023", "Y"),
            date(2022, 5, 6),
            Decimal("19.99"),
            UUID(int=7),
            Priority.HIGH,
            np.int64(2**62 + 1),
            np.array([0.3, 0.7], np.float32)[::-1],
        ]
        store_values(docs, values)
        for index, value in enumerate(values):
            assert select_ids(docs, {"value": value}) == {index}, value
        for index, value in enumerate(values[:5]):
            assert select_ids(docs, {"value": {"$gte": value, "$lte": value}}) == {index}, value

    def test_nan_and_nat_are_null(self, docs: Collection) -> None:
        store_values(docs, [*NULLS, NOON])
        null_ids = set(range(len(NULLS)))
        assert [row.payload for row in docs.get(null_ids)] == [{"value": None}] * len(NULLS)
        assert select_ids(docs, {"value": {"$gte": date(2030, 1, 1)}}) == set()
        for null in NULLS:
            assert select_ids(docs, {"value": null}) == null_ids

    def test_none_matches_only_null_and_empty_list(self, docs: Collection) -> None:
        store_values(docs, [None, [], {"name": "x"}, {}, [None], [[]], [{}], "", 0, {"name": []}])
        assert select_ids(docs, {"value": None}) == {0, 1}
        assert select_ids(docs, {"value": {"$ne": None}}) == set(range(2, 10))
        assert select_ids(docs, {"value.name": {"$ne": None}}) == {2}

    @pytest.mark.parametrize(
        "base", [2**52 + 7, 2**53, -(2**53), 1_709_294_400_000_000_000, 2**63 - 3, 2**64 - 3]
    )
    def test_large_integer_ranges_are_exact(self, docs: Collection, base: int) -> None:
        store_values(docs, [base + step for step in range(-2, 3)])
        try:
            assert select_ids(docs, {"value": base}) == {2}
            assert select_ids(docs, {"value": {"$lte": base}}) == {0, 1, 2}
            assert select_ids(docs, {"value": {"$gt": base}}) == {3, 4}
            assert select_ids(docs, {"value": {"$gte": base - 1, "$lt": base + 1}}) == {1, 2}
        except InputError:
            assert base > 2**63 - 2**14  # a backend may reject a bound that int64 cannot compare exactly

    def test_rows_without_payloads_do_not_share_a_dict(self, docs: Collection) -> None:
        docs.upsert([1, 2], create_embeddings(2))
        first, second = docs.get([1, 2])
        first.payload["edited"] = True
        assert second.payload == {}
