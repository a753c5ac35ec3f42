"""Upper limits on input sizes."""

import operator
from contextlib import suppress
from typing import SupportsIndex

from slimvec.errors import InputError

MAX_DIMENSION = 16_384
MAX_SEARCH_DEPTH = 100_000  # k + offset, and the shortlist
MAX_BATCH_SIZE = 10_000_000  # rows or queries in one call
MAX_ID_LENGTH = 2_048  # characters
MAX_TEXT_LENGTH = 100_000  # characters of a keyword query
MAX_FILTER_DEPTH = 16
MAX_FILTER_TERMS = 500
MAX_FILTER_VALUES = 100_000
MAX_NORM = 1e15  # keeps squared norms within float32, even at MAX_DIMENSION


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value` as an int. Raise `InputError`, naming `name`, unless it is in [`minimum`, `maximum`]."""
    if type(value) is int and minimum <= value <= maximum:
        return value
    if isinstance(value, SupportsIndex) and not isinstance(value, bool):
        with suppress(TypeError):  # every numpy array has `__index__`, but only an integer scalar converts
            if minimum <= (integer := operator.index(value)) <= maximum:
                return integer
    raise InputError(f"{name} is {value!r:.60}; expected an integer from {minimum:,} to {maximum:,}")
