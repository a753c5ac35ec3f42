"""Converts and validates the ids in a file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from slimvec.errors import InputError
from slimvec.files.parsing.errors import RowDescriber
from slimvec.model.json_values import MAX_SAFE_INTEGER
from slimvec.model.rows import Id
from slimvec.model.validation import validate_ids

FLOAT64_BYTES = 8

_FLOAT_NOTATION = re.compile(r"-?(0|[1-9][0-9]{0,15})[.,][0-9]+([eE][-+][0-9]{2})?")


def convert_ids(
    values: Sequence[object], describe_row: RowDescriber, *, float_bytes: int = FLOAT64_BYTES
) -> list[Id]:
    """Return `values` as ids. Raise `InputError` with the row of one that is missing or invalid.

    A float with an integer value becomes an int. `float_bytes` is the size of a float in the file.
    """
    if "" not in values:
        with suppress(InputError):  # the loop below finds the row
            return validate_ids(values)
    ids: list[Id] = []
    for index, value in enumerate(values):
        if value is None or value == "":
            raise InputError(
                f"{describe_row(index)} has no id; add one to every row, or specify another --id-column"
            )
        try:
            ids += validate_ids([_convert_id(value, float_bytes)])
        except (InputError, UnicodeDecodeError) as error:
            raise InputError(f"{describe_row(index)}: {error}") from error
    return ids


def parse_float_id(text: str) -> int | None:
    """Return the integer that `text` writes as a float with all of its digits, such as `100.0`, or None."""
    if not _FLOAT_NOTATION.fullmatch(text):
        return None
    value = Decimal(text.replace(",", "."))
    has_all_digits = int(value.as_tuple().exponent) < 0  # a spreadsheet's 1.23457E+11 is rounded
    is_safe_integer = value == int(value) and abs(value) < MAX_SAFE_INTEGER
    return int(value) if has_all_digits and is_safe_integer else None


def _convert_id(value: object, float_bytes: int) -> object:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    if isinstance(value, float) and value.is_integer():
        significand_bits = np.finfo(f"f{float_bytes}").nmant + 1
        if abs(value) >= 2**significand_bits:
            raise InputError(
                f"id {value!r} is a float of at least 2**{significand_bits}, so it may have been rounded; "
                "save the ids as integers or strings"
            )
        return int(value)
    return value
