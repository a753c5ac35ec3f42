"""Converts Arrow arrays to vectors and Python values."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from slimvec.files.parsing.errors import RowDescriber
from slimvec.files.parsing.vectors import (
    copy_as_float32,
    create_value_error,
    infer_text_dimension,
    normalize_vector_text,
    parse_vectors,
    validate_dimensions,
)
from slimvec.model.arrays import Float32Array

_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def is_numeric_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a float or integer type."""
    return bool(pa.types.is_floating(data_type) or pa.types.is_integer(data_type))


def infer_column_dimension(column: pa.Array) -> int:
    """Return the dimension of the first vector in `column`, or 0 if it has none."""
    column = _unwrap_extension(column)
    if isinstance(column.type, _LIST_TYPES) and is_numeric_type(column.type.value_type):
        lengths = pc.list_value_length(column).to_pylist()
        return getattr(column.type, "list_size", 0) or next(filter(None, lengths), 0)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        first_text = next(filter(None, column.to_pylist()), "")
        return infer_text_dimension(first_text) if first_text.startswith("[") else 0
    return 0


def convert_to_vectors(
    columns: Sequence[pa.Array], dimension: int, describe_row: RowDescriber
) -> Float32Array:
    """Convert one column of lists or text, or one column per dimension, to an array (n, D)."""
    if len(columns) > 1:
        values = pa.concat_arrays([column.cast(pa.float64(), safe=False) for column in columns])
        _reject_nulls(values, lambda index: describe_row(index % len(columns[0])))
        return copy_as_float32(values.to_numpy().reshape(dimension, -1).T)
    column = _unwrap_extension(columns[0])
    if not isinstance(column.type, _LIST_TYPES):
        texts = [normalize_vector_text(text or "") for text in column.to_pylist()]
        return parse_vectors(texts, dimension, describe_row)
    validate_dimensions(pc.list_value_length(column).fill_null(0).to_numpy(), dimension, describe_row)
    values = column.flatten()
    _reject_nulls(values, lambda index: describe_row(index // dimension))
    return copy_as_float32(values.to_numpy().reshape(-1, dimension))


def convert_to_python(column: pa.Array) -> Iterable[object]:
    """Return the values of `column` with their stored precision."""
    if pa.types.is_float32(column.type) or pa.types.is_float16(column.type):
        return np.asarray(column)  # `to_pylist` would convert 0.1 to 0.10000000149
    if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
        try:
            column = column.cast(pa.timestamp("us", column.type.tz))
        except pa.ArrowInvalid:  # Python's datetime has no nanoseconds
            column = pc.strftime(column, "%Y-%m-%dT%H:%M:%S" + ("%Ez" if column.type.tz else ""))
    return list(column.to_pylist(maps_as_pydicts="strict"))


def _unwrap_extension(column: pa.Array) -> pa.Array:
    """Return the list array that stores a tensor column, or else `column`."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _reject_nulls(values: pa.Array, describe_value: RowDescriber) -> None:
    if values.null_count:
        first_null_index = pc.index(values.is_null(), True).as_py()
        raise create_value_error(describe_value(first_null_index), "null")
