"""Converts Python, numpy and pandas values to JSON values, for payloads and filter operands alike."""

import base64
import dataclasses
import math
import sys
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Self
from uuid import UUID

import numpy as np
import orjson

type JsonValue = bool | int | float | str | list[JsonValue] | dict[str, JsonValue] | None

MIN_INTEGER = -(2**63)
MAX_INTEGER = 2**64 - 1
MAX_SAFE_INTEGER = 2**53  # up to this magnitude, float64 represents every integer


class DecimalFloat(float):
    """A `Decimal` as a float. Its `repr` and its JSON text keep every digit, for `numeric` columns."""

    digits: str

    @classmethod
    def from_decimal(cls, value: Decimal) -> Self:
        number = cls(value)
        number.digits = str(value)
        return number

    def __repr__(self) -> str:
        return self.digits


def convert_to_json(value: object) -> JsonValue:
    """Return the JSON value that every backend stores for `value`. Raise `ValueError` if there is none.

    NaN, NaT and NA become None. Dates, times and durations become ISO 8601 text, bytes become base64,
    and UUIDs and infinities become their text.
    """
    if value is None or type(value) is str or type(value) is bool:
        return value
    if type(value) is int:
        if not MIN_INTEGER <= value <= MAX_INTEGER:
            raise ValueError(f"an integer of {value.bit_length()} bits is outside [-2**63, 2**64)")
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if type(value) is list:
        return [convert_to_json(item) for item in value]
    if isinstance(value, dict | Mapping):
        return convert_mapping(value)
    return _convert_object(value)


def convert_mapping[K](mapping: Mapping[K, object]) -> dict[str, JsonValue]:
    """Return `mapping` as a new JSON object. A key that is not a string becomes its text."""
    converted = {
        str(key if type(key) is str else convert_to_json(key)): convert_to_json(item)
        for key, item in mapping.items()
    }
    if len(converted) < len(mapping):
        raise ValueError(f"two of the keys {list(mapping)!r:.60} have the same text")
    return converted


def serialize_json(value: object) -> bytes:
    """Return `value` as JSON text. Raise `TypeError` if it has no JSON form."""
    return orjson.dumps(value, default=_serialize_object)


def _serialize_object(value: object) -> JsonValue | orjson.Fragment:
    return orjson.Fragment(value.digits) if isinstance(value, DecimalFloat) else convert_to_json(value)


def _convert_object(value: object) -> JsonValue:
    pandas = sys.modules.get("pandas")  # its null values exist only once the application has imported it
    if value is np.ma.masked or (pandas and (value is pandas.NaT or value is pandas.NA)):
        return None
    match value:
        case DecimalFloat():
            return value
        case Enum():
            return convert_to_json(value.value)
        case np.ndarray() if value.ndim == 0:
            return convert_to_json(value[()])
        case np.ndarray() if value.dtype.kind in "biu":
            return convert_to_json(value.tolist())
        case list() | tuple() | np.ndarray():
            return [convert_to_json(item) for item in value]
        case np.datetime64():
            return _convert_datetime64(value)
        case np.timedelta64():
            return convert_to_json(value.astype("timedelta64[us]").item())
        case np.floating():
            return convert_to_json(float(str(value)))  # float32 0.1 becomes 0.1, not 0.10000000149
        case np.generic():
            return convert_to_json(value.item())
        case str():
            return str.__str__(value)
        case int():
            return convert_to_json(int(value))
        case float():
            return convert_to_json(float(value))
        case Decimal():
            return _convert_decimal(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"PT{value.total_seconds():.6f}".rstrip("0").rstrip(".") + "S"
        case UUID():
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
        return convert_mapping({name: getattr(value, name) for name in names})
    raise ValueError(f"type {type(value).__name__} has no JSON form")


def _convert_datetime64(value: np.datetime64) -> str | None:
    if np.isnat(value):
        return None
    truncated = value.astype("datetime64[us]")
    timestamp: object = truncated.item()
    if not isinstance(timestamp, date):
        raise ValueError(f"datetime64 {value} is outside the years 1 to 9999")
    return timestamp.isoformat() if truncated == value else str(value)


def _convert_decimal(value: Decimal) -> JsonValue:
    if not value.is_finite():
        return None if value.is_nan() else convert_to_json(float(value))
    if not math.isfinite(value):
        raise ValueError(f"Decimal {value:.3e} is outside the range of a float")
    is_integer = value == value.to_integral_value() and MIN_INTEGER <= value <= MAX_INTEGER
    if is_integer and (value.as_tuple().exponent == 0 or abs(value) > MAX_SAFE_INTEGER):
        return int(value)
    return DecimalFloat.from_decimal(value)
