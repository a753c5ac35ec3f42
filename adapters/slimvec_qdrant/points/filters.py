"""Translates a `where` filter to a Qdrant filter that matches the same rows."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from qdrant_client import models

from slimvec.errors import InputError
from slimvec.model.filters import COMPARISONS, And, Compare, Filter, HasId, In, Missing, Not, Operand, Or
from slimvec.model.instants import Instant
from slimvec.model.json_values import MAX_INTEGER, MAX_SAFE_INTEGER, MIN_INTEGER
from slimvec.model.rows import is_int64
from slimvec_qdrant.points.ids import list_possible_point_ids

type PayloadSchema = Mapping[str, models.PayloadIndexInfo]

_RANGE_FIELD_BY_OPERATOR = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
# Qdrant compares ranges as floats, and its REST parser reads "N.0" as float(10 * N) / 10. From this
# magnitude on, a bound can therefore miss an integer by up to `_MAX_ERROR_ULPS` units in the last place.
_MIN_INEXACT_BOUND = MAX_SAFE_INTEGER // 5
_MAX_ERROR_ULPS = 3
_ULP_ROUND_UP_FACTOR = 1 + 1e-12  # the ulp doubles at a power of two
_MAX_FLOAT_MATCHES = 100  # in a longer list, an integer from 2**53 on matches only stored integers
_MAX_UNINDEXED_FIELD_PARTS = 5


def translate_filter(where: Filter, payload_schema: PayloadSchema) -> models.Filter:
    """Return the Qdrant filter for `where`. Raise `InputError` if Qdrant cannot express it."""
    match where:
        case And(parts):
            return models.Filter(must=[translate_filter(part, payload_schema) for part in parts])
        case Or(parts):
            return _build_disjunction([translate_filter(part, payload_schema) for part in parts])
        case Not(part):
            return models.Filter(must_not=[translate_filter(part, payload_schema)])
        case HasId(ids):
            return models.Filter(must=[models.HasIdCondition(has_id=list_possible_point_ids(ids))])
    conditions: list[models.Condition] = []
    for path in _list_field_paths(where.field, payload_schema):
        match where:
            case Missing():
                conditions.append(models.IsEmptyCondition(is_empty=models.PayloadField(key=path)))
            case In(_, values):
                conditions += _translate_equality(path, values, payload_schema.get(path))
            case Compare():
                conditions += _translate_range(path, where)
    return models.Filter(must=conditions) if isinstance(where, Missing) else _build_disjunction(conditions)


def _build_disjunction(conditions: Sequence[models.Condition]) -> models.Filter:
    # Qdrant treats an empty `should` as true.
    return models.Filter(should=list(conditions) or [models.HasIdCondition(has_id=[])])


def _list_field_paths(field: str, payload_schema: PayloadSchema) -> list[str]:
    """Return the Qdrant paths of `field`, one per nesting of arrays and dotted keys, or its indexed paths."""
    if indexed_paths := [path for path in payload_schema if re.sub(r'\[\]|"', "", path) == field]:
        return indexed_paths
    first_part, *other_parts = field.split(".")
    if len(other_parts) >= _MAX_UNINDEXED_FIELD_PARTS or re.search(r'["\\]', field):
        raise InputError(
            f"Qdrant cannot filter on the field {field!r:.80}; expected no quote or backslash in it, and at "
            f"most {_MAX_UNINDEXED_FIELD_PARTS} dotted parts unless it has a payload index"
        )
    paths = []
    # A dot enters an object, enters an array of objects, or (None) is part of a key.
    for separators in itertools.product((".", "[].", None), repeat=len(other_parts)):
        prefix, key = "", first_part
        for separator, part in zip(separators, other_parts, strict=True):
            if separator is None:
                key = f"{key}.{part}"
            else:
                prefix += _quote_key(key) + separator
                key = part
        path = prefix + _quote_key(key)
        paths += [path, f"{path}[]"]
    return paths


def _quote_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else f'"{key}"'


def _translate_equality(
    path: str, values: tuple[Operand, ...], index: models.PayloadIndexInfo | None
) -> list[models.Condition]:
    """Return conditions of which at least one holds exactly when `path` equals one of `values`."""
    # `match` distinguishes 1 from 1.0, and `range` reads every number as a float.
    has_integer_index = index is not None and index.data_type == models.PayloadSchemaType.INTEGER
    is_long_list = len(values) > _MAX_FLOAT_MATCHES
    strings: list[str] = []
    integers: list[int] = []
    conditions: list[models.Condition] = []
    for value in values:
        if isinstance(value, str):
            strings.append(value)
        elif isinstance(value, bool):
            conditions.append(models.FieldCondition(key=path, match=models.MatchValue(value=value)))
        elif isinstance(value, Instant):
            time = value.to_datetime()
            conditions.append(models.FieldCondition(key=path, range=models.DatetimeRange(gte=time, lte=time)))
        elif has_integer_index and value == int(value) and is_int64(int(value)):
            integers.append(int(value))
        elif _needs_integer_match(value) and value == int(value):
            integers.append(int(value))
            is_large_id = isinstance(value, int) and abs(value) >= MAX_SAFE_INTEGER and is_long_list
            nearby = _list_nearby_integers(value, margin_count=1)
            if float(value) == value and is_int64(nearby[-1]) and not is_large_id:
                others = [other for other in nearby if other != value]
                conditions.append(_match_range_except(path, models.Range(gte=value, lte=value), others))
        else:
            conditions.append(models.FieldCondition(key=path, range=models.Range(gte=value, lte=value)))
    if strings:
        conditions.append(_match_any(path, strings))
    if integers:
        conditions.append(_match_any(path, integers))
    return conditions


def _translate_range(path: str, where: Compare) -> list[models.Condition]:
    """Return conditions of which at least one holds exactly when the comparison does."""
    range_field, bound = _RANGE_FIELD_BY_OPERATOR[where.operator], where.bound
    if isinstance(bound, str):
        raise InputError(
            f"the filter on {where.field!r} compares with {bound!r:.60}; Qdrant orders only numbers "
            "and ISO dates such as '2024-05-01T12:00:00Z'"
        )
    if isinstance(bound, Instant):
        # `where.text_bound` is unused: Qdrant cannot order the stored strings that are not times.
        time_range = models.DatetimeRange(**{range_field: bound.to_datetime()})
        return [models.FieldCondition(key=path, range=time_range)]
    if not _needs_integer_match(bound):
        return [models.FieldCondition(key=path, range=models.Range(**{range_field: bound}))]
    # Integers near the bound are listed, and `distant_range` starts beyond any rounding error.
    compare = COMPARISONS[where.operator]
    margin = _compute_margin(bound) if where.operator.startswith(">") else -_compute_margin(bound)
    distant_range = models.Range(**{range_field: bound + margin})
    conditions: list[models.Condition] = [models.FieldCondition(key=path, range=distant_range)]
    if included := [value for value in _list_nearby_integers(bound, margin_count=2) if compare(value, bound)]:
        conditions.append(_match_any(path, included))
    excluded = [value for value in _list_nearby_integers(bound, margin_count=1) if not compare(value, bound)]
    if all(map(is_int64, excluded)):  # this adds the stored floats near the bound
        rounded_field = range_field.removesuffix("e") + ("e" if compare(float(bound), bound) else "")
        conditions.append(_match_range_except(path, models.Range(**{rounded_field: bound}), excluded))
    return conditions


def _needs_integer_match(value: float) -> bool:
    """Return whether a range cannot distinguish the stored integers near `value`."""
    if abs(value) < _MIN_INEXACT_BOUND or not MIN_INTEGER <= value <= MAX_INTEGER:
        return False
    return isinstance(value, int) or is_int64(int(value))


def _compute_margin(value: float) -> int:
    """Return a distance from `value` that exceeds Qdrant's rounding error."""
    return math.ceil(_MAX_ERROR_ULPS * math.ulp(value * _ULP_ROUND_UP_FACTOR))


def _list_nearby_integers(value: float, *, margin_count: int) -> range:
    """Return the storable integers within `margin_count` margins of `value`."""
    radius = margin_count * _compute_margin(value)
    return range(max(MIN_INTEGER, int(value) - radius), int(value) + radius + 1)


def _match_range_except(path: str, bounds: models.Range, excluded: list[int]) -> models.Filter:
    """Match the numbers within `bounds`, other than the `excluded` integers."""
    return models.Filter(
        must=[models.FieldCondition(key=path, range=bounds)],
        must_not=[_match_any(path, excluded)] if excluded else None,
    )


def _match_any(path: str, values: list[str] | list[int]) -> models.FieldCondition:
    for value in values:
        if isinstance(value, int) and not is_int64(value):
            raise InputError(
                f"the filter on {path!r} needs an exact comparison with {value}; Qdrant compares "
                "integers exactly only below 2**63"
            )
    return models.FieldCondition(key=path, match=models.MatchAny(any=values))
