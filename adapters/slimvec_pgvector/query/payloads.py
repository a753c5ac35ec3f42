"""Converts payloads to and from column values, so that a row that is read and written back is unchanged."""

import base64
import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from psycopg.sql import SQL, Composable

from slimvec.adapter import Id, Payload
from slimvec.errors import InputError
from slimvec.model.json_values import MAX_INTEGER, MIN_INTEGER, DecimalFloat, JsonValue
from slimvec.model.rows import serialize_payload
from slimvec_pgvector.catalog.column import FLOAT_TYPES, Column
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.sql import compose_fragment, join_list

type _Converter = Callable[[JsonValue], JsonValue]

NO_PAYLOAD = SQL("NULL::text")
_CACHED_TABLE_COUNT = 64
_MAX_INTEGER_CHARACTERS = len(str(MAX_INTEGER))
_MIN_EXPONENT_NOTATION = 1e16  # From this magnitude, a float is serialized with a positive exponent.
_find_positive_exponent = re.compile(rb"[0-9]e\+?[0-9]").search
_match_decimal = re.compile(r"-?[0-9]+(?:\.[0-9]+)?").fullmatch
_match_bytea_hex = re.compile(r"\\x(?:[0-9a-fA-F]{2})*").fullmatch


class PayloadCodec:
    """Reads and writes the payloads of one table. `expression` selects the payload of the row `d`."""

    def __init__(self, table: Table) -> None:
        self._is_managed = table.is_managed
        self._decoders: dict[str, _Converter] = {}
        self._encoders: dict[str, _Converter] = {}
        if table.is_managed:
            expression = compose_fragment(t"{table.columns['payload'].build_reference()}::text")
        else:
            values = join_list(map(_build_selected_value, table.payload_columns))
            expression = compose_fragment(t"(SELECT to_jsonb(_p.*)::text FROM (SELECT {values}) _p)")
            for column in table.payload_columns:
                if decoder := _DECODERS.get(column.element_type_name):
                    self._decoders[column.name] = decoder
                if encoder := _ENCODERS.get(column.element_type_name):
                    self._encoders[column.name] = encoder
        self.expression = SQL(expression.as_string())
        parse_float = float if table.is_managed else _parse_json_float
        self._parse_json = json.JSONDecoder(parse_int=_parse_json_integer, parse_float=parse_float).decode

    def decode_payload(self, text: str | None) -> Payload:
        """Return the payload for a value of `expression`, or an empty one for None."""
        if not text:
            return {}
        payload: Payload = self._parse_json(text)
        for name, decoder in self._decoders.items():
            payload[name] = _map_scalars(decoder, payload[name])
        return payload

    def encode_payload(self, row_id: Id, payload: Payload) -> str:
        """Return the JSON text that an upsert sends."""
        payload = dict(payload)
        for name in self._encoders.keys() & payload.keys():
            try:
                payload[name] = _map_scalars(self._encoders[name], payload[name])
            except (ValueError, OverflowError) as error:
                raise InputError(
                    f"field {name!r} in the payload of id {row_id!r} is invalid: {error}"
                ) from error
        serialized = serialize_payload(row_id, payload)
        if self._is_managed and _find_positive_exponent(serialized):
            payload = {name: _map_scalars(_encode_json_scalar, value) for name, value in payload.items()}
            serialized = serialize_payload(row_id, payload)
        return serialized.decode()


get_payload_codec = lru_cache(_CACHED_TABLE_COUNT)(PayloadCodec)


def format_bytea(text: str) -> str | None:
    """Return the bytea literal of base64 (the JSON form of `bytes`) or of hex output, or else None."""
    if _match_bytea_hex(text):
        return text
    try:
        return rf"\x{base64.b64decode(text, validate=True).hex()}"
    except ValueError:
        return None


def is_decimal_text(text: str) -> bool:
    """Return whether `text` is a number that a numeric column returns as text."""
    return bool(_match_decimal(text)) and isinstance(_decode_numeric(text), str)


def _build_selected_value(column: Column) -> Composable:
    """Select as text the types whose JSON form loses digits or depends on session settings."""
    if column.is_array and column.element_type_name in _DECODERS:
        return compose_fragment(t"{column.build_element_texts()} AS {column.identifier}")
    if column.type_name in _DECODERS:
        return compose_fragment(t"{column.build_text()} AS {column.identifier}")
    return column.build_reference()


def _map_scalars(convert: _Converter, value: JsonValue) -> JsonValue:
    if isinstance(value, list):
        return [_map_scalars(convert, element) for element in value]
    if isinstance(value, dict):
        return {key: _map_scalars(convert, element) for key, element in value.items()}
    return convert(value)


def _parse_json_integer(text: str) -> int | float:
    value = int(text) if len(text) <= _MAX_INTEGER_CHARACTERS else math.inf
    return value if MIN_INTEGER <= value <= MAX_INTEGER else _parse_json_float(text)


def _parse_json_float(text: str) -> float:
    """Return a float, which is a `DecimalFloat` if a plain one would lose digits."""
    value = float(text)
    shortest_text = repr(value)
    if shortest_text == text or Decimal(shortest_text) == Decimal(text):
        return value
    return DecimalFloat.from_decimal(Decimal(text))


def _decode_numeric(text: JsonValue) -> JsonValue:
    if not isinstance(text, str) or not _match_decimal(text):  # NULL, NaN or an infinity
        return text
    value = _parse_json_float(text) if "." in text else _parse_json_integer(text)
    return text if isinstance(value, DecimalFloat) else value


def _decode_float(text: JsonValue) -> JsonValue:
    return float(text) if isinstance(text, str) and math.isfinite(float(text)) else text


def _decode_bytea(text: JsonValue) -> JsonValue:
    """Return hex for an array element, whose text depends on bytea_output."""
    if not isinstance(text, str) or text.startswith(r"\x"):  # The escape format doubles a backslash.
        return text
    return r"\x" + text.encode().decode("unicode_escape").encode("latin-1").hex()


def _encode_json_scalar(value: JsonValue) -> JsonValue:
    """Give a large float a decimal point, without which jsonb returns it as a different integer."""
    if type(value) is float and abs(value) >= _MIN_EXPONENT_NOTATION:
        return DecimalFloat.from_decimal(Decimal(f"{Decimal(repr(value)):f}.0"))
    return value


def _encode_timestamp(value: JsonValue) -> JsonValue:
    """Convert a time with an offset to UTC, as a filter does. PostgreSQL would discard the offset."""
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:  # The server parses other formats, such as 'infinity'.
        return value
    return value if time.tzinfo is None else time.astimezone(UTC).replace(tzinfo=None).isoformat()


def _encode_bytea(value: JsonValue) -> JsonValue:
    literal = format_bytea(value) if isinstance(value, str) else None
    if literal is None and value is not None:
        raise ValueError(rf"a bytea column takes bytes, base64 or \x hex text, not {value!r:.60}")
    return literal


_DECODERS: dict[str, _Converter] = {
    "numeric": _decode_numeric,
    "bytea": _decode_bytea,
    **dict.fromkeys(FLOAT_TYPES, _decode_float),
}
_ENCODERS: dict[str, _Converter] = {
    "timestamp": _encode_timestamp,
    "bytea": _encode_bytea,
    "json": _encode_json_scalar,
    "jsonb": _encode_json_scalar,
}
