"""Converts the payload values of typed formats to JSON values."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

import numpy as np

from slimvec.errors import InputError
from slimvec.model.json_values import DecimalFloat, JsonValue, convert_to_json
from slimvec.model.rows import Payload

_DATE_UNITS = ("Y", "M", "W", "D")


def convert_payload_value(value: object) -> JsonValue:
    """Return `convert_to_json(value)`, except for three values that it would reject or change.

    An integer above 64 bits is kept, a numpy date gets no time, and an inexact decimal becomes text.
    """
    match value:
        case None | str() | int():
            return value
        case dict():
            return {str(convert_payload_value(key)): convert_payload_value(value[key]) for key in value}
        case list() | tuple() | np.ndarray():
            return [convert_payload_value(item) for item in value]
        case np.datetime64() if np.datetime_data(value.dtype)[0] in _DATE_UNITS and not np.isnat(value):
            return str(value)
    try:
        converted = convert_to_json(value)
    except ValueError as error:
        raise InputError(f"a payload value is not JSON: {error}; save it as text") from error
    if isinstance(converted, DecimalFloat):
        return float(converted) if is_exact_float(converted.digits) else converted.digits
    return converted


def is_exact_float(text: str) -> bool:
    """Return whether the decimal number `text` converts to a float without losing a digit."""
    return Decimal(text) == Decimal(repr(float(text)))


def build_payloads(columns: Mapping[str, Iterable[object]]) -> list[Payload] | None:
    """Return a payload for each row of `columns`, or None if there are no columns."""
    converted_columns = [map(convert_payload_value, values) for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*converted_columns, strict=True)] or None
