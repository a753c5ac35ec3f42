"""Parses vectors from text, and converts and validates their values."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from slimvec.errors import InputError
from slimvec.files.parsing.errors import RowDescriber
from slimvec.model.arrays import Float32Array

NUMBER_PATTERN = re.compile(
    r"\s*[-+]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE | re.ASCII
)

_CLOSING_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")  # the repr of a scalar in numpy 2
_MIN_UNBRACKETED_DIMENSION = 3  # `1,5` is a number with a decimal comma


def is_number(text: str) -> bool:
    """Return whether `text` is one number, with a decimal point or comma."""
    return NUMBER_PATTERN.fullmatch(text) is not None


def normalize_vector_text(cell: str) -> str:
    """Return the numbers in `cell` joined by semicolons. An unmatched bracket is kept, for the error."""
    cell = cell.strip()
    if _is_bracketed(cell):
        cell = cell[1:-1]
    if "np." in cell:
        cell = _NUMPY_SCALAR.sub(r"\1", cell)
    return cell.replace(",", ";") if "," in cell else ";".join(cell.split())


def infer_text_dimension(cell: str) -> int:
    """Return the dimension of the vector that `cell` appears to hold, or 0. It may still fail to parse."""
    cell = cell.strip()
    items = normalize_vector_text(cell).split(";")
    number_count = sum(map(is_number, items))
    if _is_bracketed(cell):
        is_vector = 2 * number_count >= len(items) and (len(items) > 1 or cell[0] == "[")
    else:
        is_vector = number_count == len(items) >= _MIN_UNBRACKETED_DIMENSION
    return len(items) if is_vector else 0


def parse_vectors(texts: Sequence[str], dimension: int, describe_row: RowDescriber) -> Float32Array:
    """Parse n results of `normalize_vector_text` into an array (n, D)."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for index, text in enumerate(texts):
        if ";...;" in text:
            raise InputError(
                f"{describe_row(index)} has a vector that numpy shortened with '...', so values are missing; "
                "save the vectors again as lists, with tolist(), or as Parquet"
            )
    validate_dimensions([text.count(";") + 1 if text else 0 for text in texts], dimension, describe_row)
    items = pc.split_pattern(pa.array(texts, pa.large_string()), ";").flatten()
    if any(" " in text or "\t" in text or "\n" in text for text in texts):
        items = pc.ascii_trim_whitespace(items)
    try:
        values = items.cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid as error:
        for index, text in enumerate(texts):
            for item in text.split(";"):
                if not is_number(item):
                    raise create_value_error(describe_row(index), repr(item.strip())) from error
        raise InputError(f"{describe_row(0)} or a later row has an invalid number: {error}") from error
    return copy_as_float32(values.reshape(-1, dimension))


def validate_dimensions(dimensions: ArrayLike, expected_dimension: int, describe_row: RowDescriber) -> None:
    """Raise `InputError` for the first of `dimensions` (n,) that differs. 0 means a missing vector."""
    dimensions = np.asarray(dimensions)
    mismatches = np.flatnonzero(dimensions != expected_dimension)
    if len(mismatches):
        index = int(mismatches[0])
        actual = f"{dimensions[index]} dimensions" if dimensions[index] else "no vector"
        raise InputError(
            f"{describe_row(index)} has {actual}; "
            f"expected {expected_dimension} dimensions, as in the first vector"
        )


def create_value_error(location: str, value_text: str) -> InputError:
    """Return the error for a vector element that is not a number."""
    return InputError(f"{location} has {value_text:.40} in its vector; expected a number")


def copy_as_float32(values: ArrayLike) -> Float32Array:
    """Return a C-contiguous copy. A value that overflows becomes infinite, which row validation rejects."""
    with np.errstate(over="ignore"):
        return np.array(values, dtype=np.float32, order="C")


def _is_bracketed(cell: str) -> bool:
    return bool(cell) and _CLOSING_BRACKETS.get(cell[0]) == cell[-1]
