"""Translates filters into SQL conditions that the table's own indexes can serve."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from psycopg.sql import SQL, Composable

from slimvec.errors import InputError
from slimvec.model.filters import And, Compare, Filter, HasId, In, Missing, Not, Operand, Or, get_scalar_type
from slimvec.model.instants import Instant
from slimvec.model.rows import is_int64
from slimvec_pgvector.catalog.column import INTEGER_VALUE_BITS, UUID_INPUT, Column
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.query.json_filters import get_operands, translate_json_comparison, translate_missing
from slimvec_pgvector.query.parameters import ParameterList
from slimvec_pgvector.query.payloads import format_bytea, is_decimal_text
from slimvec_pgvector.query.time_filters import build_time_condition
from slimvec_pgvector.sql import (
    TRUE,
    compose_fragment,
    compose_statement,
    join_conditions,
    join_list,
    validate_text,
)

_TIME_TYPES = ("date", "timestamp", "timestamptz")
_TEXT_TYPES = ("text", "varchar", "bpchar", "citext")
# The server parses an operand for these types, and reports an invalid one as it does in SQL.
_SERVER_PARSED_TYPES = ("time", "timetz", "interval", "inet", "cidr", "macaddr", "macaddr8")


class FieldLocation(NamedTuple):
    column: Column
    path: str | None  # the dotted path inside a JSON value, or None for the column itself


def translate_filter(where: Filter | None, table: Table, params: ParameterList) -> Composable:
    """Return a condition on the row `d`, and append its values to `params`."""
    match where:
        case None:
            return TRUE
        case And(parts):
            return join_conditions("AND", [translate_filter(part, table, params) for part in parts])
        case Or(parts):
            return join_conditions("OR", [translate_filter(part, table, params) for part in parts])
        case Not(part):
            return compose_fragment(t"({translate_filter(part, table, params)} IS NOT TRUE)")
        case HasId():
            return _translate_ids(where, table, params)
    column, path = locate_field(where.field, table)
    if isinstance(where, Missing):
        return translate_missing(column, path, params)
    if path is None:
        return _translate_column_comparison(where, column, params)
    return translate_json_comparison(where, column, path, params)


def locate_field(field: str, table: Table) -> FieldLocation:
    """Return where a payload field is stored. Raise `InputError` if no column can contain it."""
    if table.is_managed:
        return FieldLocation(table.columns["payload"], validate_text(field))
    if field in table.columns:
        return FieldLocation(table.columns[field], None)
    for name, column in table.columns.items():
        if field.startswith(f"{name}."):
            return FieldLocation(column, validate_text(field.removeprefix(f"{name}.")))
    raise InputError(
        f"the table has no column for the field {field!r:.60}; its columns are {list(table.columns)}, "
        "and a field inside a JSON column is written 'column.field'"
    )


def _translate_ids(where: HasId, table: Table, params: ParameterList) -> Composable:
    key = table.key
    arrays, columns = key.build_array_parameters(len(params) + 1), key.qualify_columns()
    params.extend(key.encode_ids(where.ids))
    if len(arrays) == 1:
        return compose_fragment(
            t"({columns[0]} OPERATOR({SQL(key.operator_schemas[0])}.=) ANY ({arrays[0]}))"
        )
    source = compose_fragment(t"unnest({join_list(arrays)}) _ids({join_list(map(SQL, key.field_names))})")
    return compose_fragment(
        t"(EXISTS (SELECT FROM {source} WHERE {key.build_match(columns, key.qualify_fields('_ids'))}))"
    )


def _translate_column_comparison(where: In | Compare, column: Column, params: ParameterList) -> Composable:
    literals: list[str] = []
    other_operands: list[Operand] = []
    for operand in get_operands(where):
        if (literal := _format_operand(operand, column.element_type_name)) is not None:
            literals.append(literal)
        elif _can_match_json(operand, column.element_type_name):
            other_operands.append(operand)
    conditions = []
    if literals:
        conditions.append(_translate_literals(where, literals, column, params))
    if other_operands:
        conditions.append(_translate_other_operands(where, other_operands, column, params))
    return join_conditions("OR", conditions)


def _translate_literals(
    where: In | Compare, literals: list[str], column: Column, params: ParameterList
) -> Composable:
    """Compare with the column's own operators and collation."""
    type_name = column.element_type_name
    value = SQL("_element") if column.is_array else column.build_reference()
    type_schema = column.qualified_type.rpartition(".")[0]
    operand_type = _choose_operand_type(where, type_name, type_schema)
    operator: Composable = SQL("=" if isinstance(where, In) else where.operator)
    if type_name == "citext":  # Its schema may not be on the search path.
        operator = compose_fragment(t"OPERATOR({SQL(type_schema)}.{operator})")
    if isinstance(where, In):
        condition = compose_fragment(t"{value} {operator} ANY ({params.bind_value(literals, operand_type)})")
    else:
        condition = compose_fragment(t"{value} {operator} {params.bind_value(literals[0], operand_type)}")
        if type_name == "numeric":  # NaN sorts above every number.
            condition = compose_fragment(t"({condition} AND {value} <> 'NaN')")
    if column.is_array:
        return compose_fragment(
            t"EXISTS (SELECT FROM unnest({column.build_reference()}) _element WHERE {condition})"
        )
    return condition


def _translate_other_operands(
    where: In | Compare, operands: list[Operand], column: Column, params: ParameterList
) -> Composable:
    """Compare the `operands` that have no literal in the column's type. An enum keeps its own order."""
    if column.type_name in ("text", "varchar"):
        instants = [operand for operand in operands if isinstance(operand, Instant)]
        return build_time_condition(where, instants, column.build_reference(), params)
    if isinstance(where, In):
        return translate_json_comparison(In(where.field, tuple(operands)), column, None, params)
    json_condition = translate_json_comparison(where, column, None, params)
    if not isinstance(where.bound, str) or column.qualified_type.startswith("pg_catalog."):
        return json_condition
    return compose_statement(
        "compare_enum",
        column_type=params.bind_value(column.qualified_type, "regtype"),
        labels=compose_fragment(
            t"{column.build_reference()}::text[]"
            if column.is_array
            else t"ARRAY[{column.build_reference()}::text]"
        ),
        operator=SQL(where.operator),
        bound=params.bind_value(validate_text(where.bound), "text"),
        non_enum_condition=json_condition,
    )


def _format_operand(operand: Operand, type_name: str) -> str | None:
    """Return `operand` as a literal to compare with a column of this type, or None if it is not one."""
    if type_name in _TIME_TYPES:
        return _format_time(operand, type_name)
    if isinstance(operand, str):
        return _format_string(operand, type_name)
    if type_name in INTEGER_VALUE_BITS or type_name == "numeric":
        return repr(operand) if get_scalar_type(operand) == "number" else None
    return str(operand) if type_name == "bool" and isinstance(operand, bool) else None


def _format_string(operand: str, type_name: str) -> str | None:
    if type_name in (*_TEXT_TYPES, *_SERVER_PARSED_TYPES):
        return validate_text(operand)
    if type_name == "uuid" and UUID_INPUT.fullmatch(operand):
        return str(UUID(operand))
    if type_name == "numeric" and is_decimal_text(operand):
        return operand
    return format_bytea(operand) if type_name == "bytea" else None


def _format_time(operand: Operand, type_name: str) -> str | None:
    try:
        if isinstance(operand, str):
            operand = Instant.from_datetime(datetime.fromisoformat(operand))
        if not isinstance(operand, Instant):
            return None
        time = operand.to_datetime()
    except ValueError, OverflowError:
        return None
    # A timestamptz column reads a naive time in the session's time zone, on writes and in filters alike.
    keeps_offset = type_name == "timestamptz" and not operand.is_naive
    return (time if keeps_offset else time.replace(tzinfo=None)).isoformat()


def _can_match_json(operand: Operand, type_name: str) -> bool:
    """Return whether an operand that is not a literal of this type can match the column's JSON form."""
    if type_name in _TEXT_TYPES:
        return isinstance(operand, Instant)
    if type_name in (*_TIME_TYPES, "uuid", "numeric"):  # such as 'infinity', or a prefix as a bound
        return isinstance(operand, str)
    return type_name not in (*INTEGER_VALUE_BITS, "bool")


def _choose_operand_type(where: In | Compare, type_name: str, type_schema: str) -> str:
    if type_name in INTEGER_VALUE_BITS:
        numbers = [operand for operand in get_operands(where) if get_scalar_type(operand) == "number"]
        return "int8" if all(map(is_int64, numbers)) else "numeric"
    return {"date": "timestamp", "varchar": "text", "citext": f"{type_schema}.citext"}.get(
        type_name, type_name
    )
