"""Maintains the field index: one (name, value, slot) entry in the table `fields` for each payload scalar."""

import hashlib
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from slimvec.model import filters
from slimvec.model.filters import Operand, Scalar
from slimvec.model.instants import Instant, parse_instant
from slimvec.model.rows import Payload

type PayloadParser = Callable[[bytes | None], Payload]
type SlotPayload = tuple[int, Payload]
type IndexValue = float | str | bytes


class ValueRange(NamedTuple):
    """The index values of one type. SQLite orders numbers before strings, and strings before blobs."""

    start: IndexValue
    end: IndexValue  # exclusive


NUMBER_RANGE = ValueRange(-math.inf, "")
TEXT_RANGE = ValueRange("", b"")  # strings that are not times
TIME_TEXT_PREFIX = b"d"  # followed by a string that is a time
TIME_TEXT_RANGE = ValueRange(TIME_TEXT_PREFIX, b"e")
_INSTANT_PREFIX = b"t"  # followed by the microseconds, in 8 bytes that sort in time order
INSTANT_RANGE = ValueRange(_INSTANT_PREFIX, b"u")

MULTIPLE_VALUES_MARKER = b"several"  # the field has more than one value in this row
UNINDEXED_NUMBERS_MARKER = b"unindexed"  # filters must read the field's numbers from the payload
_PRESENT_MARKER = b"present"  # the field has no scalar but is not missing, such as an object

MAX_STRING_LENGTH = 128  # a longer string is indexed as its prefix and its hash
_HASH_LENGTH = 32
MIN_ROUNDED_INTEGER = 2**63  # SQLite has no such integer, so the index holds the nearest float
_INSTANT_BIAS = 2**63
# A field with more numbers than this in one row is an embedding. Lists of integer ids get a higher limit.
_MAX_INDEXED_FLOATS = 15
_MAX_INDEXED_NUMBERS = 127


def index_fields(db: sqlite3.Connection, rows: Iterable[SlotPayload]) -> None:
    """Add the entries of `rows`."""
    db.executemany("INSERT OR IGNORE INTO fields VALUES (?, ?, ?)", _iterate_entries(rows))


def unindex_fields(db: sqlite3.Connection, rows: Iterable[SlotPayload]) -> None:
    """Remove the entries of `rows`."""
    db.executemany("DELETE FROM fields WHERE name = ? AND value = ? AND slot = ?", _iterate_entries(rows))


def encode_value(value: Operand) -> IndexValue:
    """Return `value` as the index stores it."""
    if isinstance(value, str):
        text = value
        if len(value) > MAX_STRING_LENGTH:
            text = value[:MAX_STRING_LENGTH] + hashlib.sha256(value.encode()).hexdigest()[:_HASH_LENGTH]
        return TIME_TEXT_PREFIX + text.encode() if parse_instant(value) else text
    if isinstance(value, bool):
        return bytes([value])
    if isinstance(value, Instant):
        return _INSTANT_PREFIX + (value.microseconds + _INSTANT_BIAS).to_bytes(8)
    return float(value) if isinstance(value, float) or value >= MIN_ROUNDED_INTEGER else value


def _iterate_entries(rows: Iterable[SlotPayload]) -> Iterator[tuple[str, IndexValue, int]]:
    for slot, payload in rows:
        values_by_field: defaultdict[str, list[Scalar]] = defaultdict(list)
        for name, value in filters.iterate_fields(payload):
            values_by_field[name].append(value)
        for name in set(filters.iterate_present_fields(payload)).difference(values_by_field):
            yield name, _PRESENT_MARKER, slot
        for name, values in values_by_field.items():
            if len(values) > 1:
                yield name, MULTIPLE_VALUES_MARKER, slot
                if _is_embedding(values):
                    yield name, UNINDEXED_NUMBERS_MARKER, slot
                    values = [value for value in values if isinstance(value, bool | str)]
            for value in values:
                encoded = encode_value(value)
                yield name, encoded, slot
                if (
                    isinstance(value, str)
                    and isinstance(encoded, bytes)
                    and (instant := parse_instant(value))
                ):
                    yield name, encode_value(instant), slot


def _is_embedding(values: Sequence[Scalar]) -> bool:
    types = list(map(type, values))
    float_count = types.count(float)
    return float_count > _MAX_INDEXED_FLOATS or float_count + types.count(int) > _MAX_INDEXED_NUMBERS
