"""The `where` language, parsed into a small tree that each adapter translates."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any, Literal

import numpy as np

from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.instants import MAX_INSTANT, MIN_INSTANT, Instant, parse_instant, parse_operand_instant
from slimvec.model.json_values import JsonValue, convert_to_json
from slimvec.model.rows import Id, Payload
from slimvec.model.types import Where
from slimvec.model.validation import validate_ids

type Scalar = bool | int | float | str
type Operand = Scalar | Instant
type IdNormalizer = Callable[[list[Id]], list[Id]]
type Comparison = Literal["<", "<=", ">", ">="]


@dataclass(frozen=True)
class In:
    """The field, or an element of it, equals one of the values. 1 equals 1.0, and neither equals True.

    An `Instant` equals every string that parses to that time; a string equals only the same text.
    """

    field: str
    values: tuple[Operand, ...]


@dataclass(frozen=True)
class Compare:
    """The field, or an element of it, has the type of `bound` (number, string or instant) and satisfies it.

    `text_bound` is the caller's string, if `bound` is an `Instant` that was parsed from one. A stored string
    that is not a time is then compared with it as text. A backend that cannot order text ignores it.
    """

    field: str
    operator: Comparison
    bound: int | float | str | Instant
    text_bound: str | None = None


@dataclass(frozen=True)
class Missing:
    """The field is absent, null or an empty list. An object, even `{}`, and `[null]` are values."""

    field: str


@dataclass(frozen=True)
class HasId:
    """The row's id is in `ids`."""

    ids: tuple[Id, ...]

    @cached_property
    def members(self) -> frozenset[Id]:
        """`ids` as a set."""
        return frozenset(self.ids)


@dataclass(frozen=True)
class And:
    """All parts match. Without parts, every row matches."""

    parts: tuple[Filter, ...]


@dataclass(frozen=True)
class Or:
    """At least one part matches. Without parts, no row matches."""

    parts: tuple[Filter, ...]


@dataclass(frozen=True)
class Not:
    """The complement of `part`, which includes rows that lack the field."""

    part: Filter


type Filter = In | Compare | Missing | HasId | And | Or | Not

_RANGE_OPERATORS: dict[str, Comparison] = {"$lt": "<", "$lte": "<=", "$gt": ">", "$gte": ">="}
COMPARISONS: dict[Comparison, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LIST_TYPES = (list, tuple, set, frozenset, range)


def parse_filter(where: Where | None, normalize_ids: IdNormalizer = list) -> Filter | None:
    """Parse a filter such as {"lang": "en", "year": {"$gte": 2020}}. Return None if it is empty.

    `normalize_ids` is applied to the operands of `$id`. Raise `InputError` if the filter is malformed.
    """
    if where is None:
        return None
    tree = _FilterParser(normalize_ids).parse_clause(where, 1)
    return None if tree == And(()) else tree


def iterate_fields(value: JsonValue, path: str = "") -> Iterator[tuple[str, Scalar]]:
    """Yield (dotted field, scalar) for every non-null scalar in a payload, including list elements."""
    if isinstance(value, dict):
        for key, element in value.items():
            yield from iterate_fields(element, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for element in value:
            yield from iterate_fields(element, path)
    elif value is not None:
        yield path, value


def iterate_present_fields(value: object, path: str = "") -> Iterator[str]:
    """Yield every dotted field of a payload that `Missing` does not match. A field may repeat."""
    if isinstance(value, dict):
        for key, element in value.items():
            field = f"{path}.{key}" if path else key
            if element is not None and element != []:
                yield field
                yield from iterate_present_fields(element, field)
    elif isinstance(value, list):
        for element in value:
            yield from iterate_present_fields(element, path)


def matches_filter(where: Filter | None, row_id: Id, payload: Payload) -> bool:
    """Return whether a row matches `where`. This is the reference for every adapter's translation."""
    match where:
        case None:
            return True
        case And(parts):
            return all(matches_filter(part, row_id, payload) for part in parts)
        case Or(parts):
            return any(matches_filter(part, row_id, payload) for part in parts)
        case Not(part):
            return not matches_filter(part, row_id, payload)
        case HasId():
            return row_id in where.members
        case Missing(field):
            return field not in iterate_present_fields(payload)
    stored_values = (value for field, value in iterate_fields(payload) if field == where.field)
    if isinstance(where, Compare):
        return any(_satisfies_comparison(value, where) for value in stored_values)
    return any(
        _compare_values(value, operator.eq, operand) for value in stored_values for operand in where.values
    )


def _satisfies_comparison(value: Scalar, where: Compare) -> bool:
    comparison = COMPARISONS[where.operator]
    if where.text_bound is not None and isinstance(value, str) and parse_instant(value) is None:
        return comparison(value, where.text_bound)
    return _compare_values(value, comparison, where.bound)


def _compare_values(value: Scalar, comparison: Callable[[Any, Any], bool], operand: Operand) -> bool:
    """Apply `comparison` to a stored value and an operand. Return False if their types differ."""
    if isinstance(operand, Instant):
        instant = parse_instant(value) if isinstance(value, str) else None
        return instant is not None and comparison(instant, operand)
    return get_scalar_type(value) == get_scalar_type(operand) and comparison(value, operand)


def get_scalar_type(value: Operand) -> Literal["boolean", "number", "string", "instant"]:
    """Return the type of a scalar or an operand. Values of different types never match."""
    if isinstance(value, Instant):
        return "instant"
    if isinstance(value, bool):
        return "boolean"
    return "string" if isinstance(value, str) else "number"


class _FilterParser:
    """Parses one filter, and enforces the limits on its depth and term count."""

    def __init__(self, normalize_ids: IdNormalizer) -> None:
        self._normalize_ids = normalize_ids
        self._term_count = 0

    def parse_clause(self, where: object, depth: int) -> Filter:
        if not isinstance(where, Mapping):
            raise InputError(f"where has the clause {where!r:.60}; expected a dict such as {{'lang': 'en'}}")
        if depth > limits.MAX_FILTER_DEPTH:
            raise InputError(f"where nests more than {limits.MAX_FILTER_DEPTH} levels, which is the limit")
        self._term_count += max(1, len(where))
        if self._term_count > limits.MAX_FILTER_TERMS:
            raise InputError(f"where has over {limits.MAX_FILTER_TERMS} terms; use '$in' for lists of values")
        return _create_conjunction([self._parse_term(key, value, depth) for key, value in where.items()])

    def _parse_term(self, key: object, value: object, depth: int) -> Filter:
        if isinstance(key, str) and key in ("$and", "$or"):
            parts = tuple(self.parse_clause(part, depth + 1) for part in _validate_list(key, value))
            return And(parts) if key == "$and" else Or(parts)
        if key == "$not":
            return Not(self.parse_clause(value, depth + 1))
        if key == "$id":
            return HasId(tuple(self._normalize_ids(validate_ids(_validate_list("$id", value)))))
        if not isinstance(key, str) or not key or key.startswith("$"):
            raise InputError(f"filter key {key!r:.60} is unknown; expected a field, $and, $or, $not or $id")
        if not isinstance(value, Mapping):
            return _parse_condition(key, "$in" if _is_list(value) else "$eq", value)
        if not value:
            raise InputError(f"the filter on {key!r} is empty; expected an operator such as '$eq'")
        return _create_conjunction([_parse_condition(key, name, operand) for name, operand in value.items()])


def _create_conjunction(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def _parse_condition(field: str, name: str, operand: object) -> Filter:
    if name in _RANGE_OPERATORS:
        bound, original_bound = _convert_bound(field, name, operand), _unwrap_scalar(operand)
        is_time_text = isinstance(bound, Instant) and isinstance(original_bound, str)
        return Compare(field, _RANGE_OPERATORS[name], bound, str(original_bound) if is_time_text else None)
    if name not in ("$eq", "$ne", "$in", "$nin"):
        raise InputError(
            f"operator {name!r:.60} on {field!r} is unknown; expected $eq, $ne, $in, $nin, $lt, $lte, $gt or "
            "$gte (a nested field is written 'outer.inner')"
        )
    operands = _validate_list(name, operand) if name in ("$in", "$nin") else [operand]
    converted_values = (_convert_operand(field, value) for value in operands)
    values = tuple(value for value in converted_values if value is not None)
    condition: Filter = In(field, values)
    if len(values) < len(operands):
        condition = Or((condition, Missing(field))) if values else Missing(field)
    return Not(condition) if name in ("$ne", "$nin") else condition


def _is_list(value: object) -> bool:
    return isinstance(value, _LIST_TYPES) or getattr(value, "ndim", 0) > 0  # numpy and pandas arrays


def _validate_list(name: str, values: Any) -> list[Any]:
    if not _is_list(values):
        raise InputError(f"{name} got {values!r:.60}; expected a list")
    limits.validate_integer(f"the length of {name}", len(values), 0, limits.MAX_FILTER_VALUES)
    # Iterating over a pandas Series converts float32 to float64.
    return list(getattr(values, "array", values))


def _convert_operand(field: str, value: object) -> Operand | None:
    """Return `value` as a payload would store it, or as an `Instant` if it has a date or datetime type."""
    value = _unwrap_scalar(value)
    try:
        converted = convert_to_json(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the filter on {field!r} got an unsupported operand: {error}") from error
    if isinstance(converted, list | dict):
        raise InputError(
            f"the filter on {field!r} got {value!r:.60}; expected a string, a number, a bool or a date"
        )
    if isinstance(converted, str) and isinstance(value, date | np.datetime64):
        return _convert_time_text(field, converted)
    return converted


def _convert_bound(field: str, name: str, value: object) -> int | float | str | Instant:
    value = _unwrap_scalar(value)
    bound = _convert_operand(field, value)
    # Infinities, durations and bytes are stored as text that does not sort in their own order.
    is_unordered = isinstance(bound, str) and isinstance(
        value, float | np.number | Decimal | timedelta | bytes
    )
    if bound is None or isinstance(bound, bool) or is_unordered:
        raise InputError(
            f"{name} on {field!r} got {value!r:.60}; expected a finite number, a string or a date"
        )
    return _convert_time_text(field, bound) if isinstance(bound, str) else bound


def _convert_time_text(field: str, text: str) -> str | Instant:
    """Return `text` as an `Instant`, or unchanged if it is not a time."""
    instant = parse_operand_instant(text)
    if instant and not MIN_INSTANT <= instant <= MAX_INSTANT:
        raise InputError(f"the filter on {field!r} got {text!r}; expected a time in the years 1 to 9999 UTC")
    return instant or text


def _unwrap_scalar(value: object) -> object:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    return value.value if isinstance(value, Enum) else value
