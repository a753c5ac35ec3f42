"""Translates a filter on a JSON value into jsonpath conditions, which a GIN index can serve."""

import itertools
import json

from psycopg.sql import SQL, Composable

from slimvec.model.filters import Compare, In, Operand
from slimvec.model.instants import Instant
from slimvec.model.json_values import DecimalFloat
from slimvec_pgvector.catalog.column import Column
from slimvec_pgvector.query.parameters import ParameterList
from slimvec_pgvector.query.time_filters import (
    ANCHORED_INSTANT_PATTERN,
    build_time_condition,
    compute_text_window,
)
from slimvec_pgvector.sql import compose_fragment, join_conditions, validate_text

_UNNEST_ARRAYS = "[*]" * 4  # In lax mode each unnests one level of arrays, and passes other values through.
_MAX_INLINE_VALUES = 16  # A GIN index can serve values inside the path; a longer list is faster hashed.
_MAX_AMBIGUOUS_DOTS = 5  # Up to this count, each dot can be a path separator or part of a key.


def get_operands(where: In | Compare) -> tuple[Operand, ...]:
    return where.values if isinstance(where, In) else (where.bound,)


def translate_json_comparison(
    where: In | Compare, column: Column, path: str | None, params: ParameterList
) -> Composable:
    """Return the condition on the values at the dotted `path` of `column`, or on the column itself."""
    document, json_paths = _build_document(column), _list_json_paths(path)
    operands = get_operands(where)
    instants = [operand for operand in operands if isinstance(operand, Instant)]
    constants = [_format_constant(operand) for operand in operands if not isinstance(operand, Instant)]
    conditions: list[Composable] = []
    if instants:
        conditions += [
            _translate_times(where, instants, document, json_path, params) for json_path in json_paths
        ]
    if len(constants) > _MAX_INLINE_VALUES:
        is_listed = compose_fragment(t"_item = ANY ({params.bind_value(constants, 'jsonb')})")
        conditions += [_build_any_item(document, json_path, is_listed, params) for json_path in json_paths]
    elif constants:
        operator = "==" if isinstance(where, In) else where.operator
        predicate = " || ".join(f"@ {operator} {constant}" for constant in constants)
        conditions += [_build_path_test(document, json_path, predicate, params) for json_path in json_paths]
    return join_conditions("OR", conditions)


def translate_missing(column: Column, path: str | None, params: ParameterList) -> Composable:
    """Return the condition that the field is absent, null or an empty array."""
    document = _build_document(column)
    if path is None:
        return compose_fragment(t"(coalesce({document}, 'null') IN ('null', '[]'))")
    has_value = SQL("_item NOT IN ('null', '[]')")
    conditions = [
        _build_any_item(document, json_path.removesuffix(_UNNEST_ARRAYS), has_value, params)
        for json_path in _list_json_paths(path)
    ]
    return compose_fragment(t"(NOT {join_conditions('OR', conditions)})")


def _translate_times(
    where: In | Compare, instants: list[Instant], document: Composable, json_path: str, params: ParameterList
) -> Composable:
    """Decide strings far from the operands in jsonpath, and run a subquery only for the others."""
    start, end = map(_format_constant, compute_text_window(instants))
    is_near = f"@ >= {start} && @ < {end}"
    item_condition = build_time_condition(where, instants, SQL("""((_item #>> '{}') COLLATE "C")"""), params)
    has_near_item = _build_path_test(document, json_path, is_near, params)
    near_item_matches = _build_any_item(document, f"{json_path} ? ({is_near})", item_condition, params)
    condition = compose_fragment(t"({has_near_item} AND {near_item_matches})")
    if isinstance(where, In):
        return condition
    far_item_matches = f"@ >= {end}" if where.operator.startswith(">") else f"@ < {start}"
    if where.text_bound is None:
        far_item_matches += f" && @ like_regex {_format_constant(ANCHORED_INSTANT_PATTERN)}"
    return compose_fragment(
        t"({_build_path_test(document, json_path, far_item_matches, params)} OR {condition})"
    )


def _build_path_test(
    document: Composable, json_path: str, predicate: str, params: ParameterList
) -> Composable:
    return compose_fragment(t"{document} @? {params.bind_value(f'{json_path} ? ({predicate})', 'jsonpath')}")


def _build_any_item(
    document: Composable, json_path: str, condition: Composable, params: ParameterList
) -> Composable:
    """Return whether any JSON value `_item` at `json_path` satisfies `condition`."""
    path_parameter = params.bind_value(json_path, "jsonpath")
    return compose_fragment(
        t"EXISTS (SELECT FROM jsonb_path_query({document}, {path_parameter}) _item WHERE {condition})"
    )


def _build_document(column: Column) -> Composable:
    return (
        column.build_reference()
        if column.type_name == "jsonb"
        else compose_fragment(t"to_jsonb({column.build_reference()})")
    )


def _format_constant(value: Operand) -> str:
    if isinstance(value, DecimalFloat):
        return value.digits
    return json.dumps(validate_text(value) if isinstance(value, str) else value, ensure_ascii=False)


def _list_json_paths(path: str | None) -> list[str]:
    """Return a jsonpath for each interpretation of a dotted path, because a key can contain dots."""
    if path is None:
        return [f"${_UNNEST_ARRAYS}"]
    first_segment, *segments = (_format_constant(segment)[1:-1] for segment in path.split("."))
    separators = (f'"{_UNNEST_ARRAYS}."', ".")
    if len(segments) <= _MAX_AMBIGUOUS_DOTS:
        combinations = list(itertools.product(separators, repeat=len(segments)))
    else:
        combinations = [(separator,) * len(segments) for separator in separators]
    suffixes = ("".join(map(str.__add__, combination, segments, strict=True)) for combination in combinations)
    return [f'${_UNNEST_ARRAYS}."{first_segment}{suffix}"{_UNNEST_ARRAYS}' for suffix in suffixes]
