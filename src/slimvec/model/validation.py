"""Converts and validates the user's ids, vectors and payloads."""

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, cast
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.arrays import Float32Array
from slimvec.model.json_values import convert_mapping
from slimvec.model.metric import Metric
from slimvec.model.rows import Id, Payload, Rows, find_unscorable_rows, is_scorable

_NUMERIC_DTYPE_KINDS = "fiubO"  # float, signed, unsigned, bool, and objects that may be numbers


def validate_rows(ids: object, vectors: object, payloads: object, *, dim: int | None, metric: Metric) -> Rows:
    """Return a batch with the last row of each id. Raise `InputError` if any row is invalid."""
    row_ids = validate_ids(ids)
    matrix = validate_vectors(vectors, dim=dim, metric=metric, ids=row_ids)
    rows = Rows(row_ids, matrix, _validate_payloads(payloads, row_ids))
    if len(set(row_ids)) == len(row_ids):
        return rows
    last_index_by_id = {row_id: index for index, row_id in enumerate(row_ids)}
    return rows.take(last_index_by_id.values())


def validate_ids(ids: object) -> list[Id]:
    """Return a list, array or column as built-in ints, strings and tuples. Raise `InputError` otherwise."""
    values = _convert_to_list("ids", ids)
    value_types = set(map(type, values))
    if value_types == {int} or (value_types == {str} and max(map(len, values)) <= limits.MAX_ID_LENGTH):
        return values
    return [_validate_id(value) for value in values]


def validate_vectors(
    vectors: object,
    *,
    dim: int | None,
    metric: Metric,
    ids: Sequence[Id] | None = None,
    role: str = "vector",
) -> Float32Array:
    """Return lists, arrays, columns or CPU tensors as a contiguous float32 array of shape (n, D).

    Raise `InputError` unless every row has dimension `dim`, if given, and can be scored under `metric`.
    The message calls a row `role`, and identifies it by its entry in `ids`, or else by its index.
    """

    def describe_row(index: int) -> str:
        if ids is not None and index < len(ids):
            return f"the {role} of id {ids[index]!r}"
        return f"{role} {index}"

    _reject_text(role, vectors)
    array = convert_to_array(vectors)
    if array.ndim == 1 and array.dtype == object and len(array):
        row_dimensions = [np.size(row) if row is not None else 0 for row in array]
        dim = dim or max(row_dimensions)
        for index, row_dimension in enumerate(row_dimensions):
            if row_dimension != dim:
                raise InputError(f"{describe_row(index)} has {row_dimension} dimensions; expected {dim}")
        array = convert_to_array([np.asarray(row) for row in array])
    elif array.shape == (0,):
        array = array.reshape(0, dim or 1)
    if array.ndim != 2:
        raise InputError(f"the {role} batch has shape {array.shape}; expected (rows, {dim or 'dimensions'})")
    if ids is not None and len(ids) != len(array):
        raise InputError(f"got {len(ids)} ids and {len(array)} vectors; expected one vector for each id")
    if dim is not None and array.shape[1] != dim:
        raise InputError(f"{describe_row(0)} has {array.shape[1]} dimensions; expected {dim}")
    limits.validate_integer("the vector dimension", array.shape[1], 1, limits.MAX_DIMENSION)
    limits.validate_integer("the batch size", len(array), 0, limits.MAX_BATCH_SIZE)
    matrix = _convert_to_float32(role, array)
    is_unscorable = find_unscorable_rows(matrix, metric)
    if is_unscorable.any():
        index = int(is_unscorable.argmax())
        raise InputError(f"{describe_row(index)} {_describe_unscorable_vector(matrix[index])}")
    return matrix


def validate_query(query: object, *, dim: int, metric: Metric) -> Float32Array:
    """Like `validate_vectors`, for exactly one query: (D,) -> (1, D)."""
    array = convert_to_array(query)
    if (
        array.shape == (dim,)
        and array.dtype.kind == "f"
        and is_scorable(float(np.vdot(array, array)), metric)
    ):
        return np.ascontiguousarray(array[None], np.float32)
    _reject_text("query", query)
    if array.shape == (1,) and array.dtype == object:  # a column of one row
        array = convert_to_array(array[0])
    if array.ndim == 2 and len(array) != 1:
        raise InputError(f"query has {len(array)} rows; search takes one, and search_batch takes many")
    return validate_vectors(array if array.ndim == 2 else array[None], dim=dim, metric=metric, role="query")


def convert_to_array(values: object) -> NDArray[Any]:
    """Return an array-like as an array, without a copy if possible. Ragged rows give a 1-d object array."""
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if hasattr(values, "detach"):  # numpy has no bfloat16, and rejects a tensor that tracks gradients
        values = values.detach().float()
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [convert_to_array(row) for row in values]
    try:
        return np.asarray(values)
    except ValueError:
        return np.fromiter(cast(Iterable[object], values), dtype=object)
    except TypeError as error:
        raise InputError(f"cannot read {type(values).__name__} as vectors: {error}") from error


def _reject_text(role: str, value: object) -> None:
    if isinstance(value, str | os.PathLike):
        raise InputError(
            f"got a {type(value).__name__} in place of a {role}; expected numbers. "
            "Embed text first, or read a file with slimvec.files.open_file"
        )


def _convert_to_float32(role: str, array: NDArray[Any]) -> Float32Array:
    if array.dtype.kind not in _NUMERIC_DTYPE_KINDS:
        raise InputError(f"the {role} values are of type {array.dtype}; expected real numbers")
    try:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(array, dtype=np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the {role} values must be real numbers: {error}") from error


def _describe_unscorable_vector(vector: Float32Array) -> str:
    if np.isnan(vector).any():
        return "contains NaN; expected finite numbers"
    if np.abs(vector).max() < 1:
        return "is a zero vector, which has no cosine; omit it, or use the dot or l2 metric"
    return f"is infinite or too large; expected a norm below {limits.MAX_NORM:g}"


def _convert_to_list(name: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable | Sized):
        raise InputError(f"{name} is one {type(values).__name__}; expected a list, even for a single row")
    if isinstance(values, Sized):
        limits.validate_integer("the batch size", len(values), 0, limits.MAX_BATCH_SIZE)
    for method in ("to_pylist", "tolist"):  # Arrow; numpy, pandas and tensors
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(cast(Iterable[object], values))


def _validate_id(value: object) -> Id:
    if isinstance(value, str | UUID):
        text = str(value)
        if len(text) > limits.MAX_ID_LENGTH:
            raise InputError(
                f"id {text[:40]!r}… has {len(text):,} characters; the limit is {limits.MAX_ID_LENGTH:,}"
            )
        return text
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, tuple):
        return value
    raise InputError(f"id {value!r:.60} is a {type(value).__name__}; expected an int or a string")


def _validate_payloads(payloads: object, ids: list[Id]) -> list[Payload]:
    if payloads is None:
        return [{} for _ in ids]
    if hasattr(payloads, "itertuples"):  # a pandas DataFrame, which iterates over its column names
        payloads = _convert_frame_to_records(payloads)
    values = _convert_to_list("payloads", payloads)
    if len(values) != len(ids):
        raise InputError(f"got {len(ids)} ids and {len(values)} payloads; expected one payload for each id")
    return list(map(_validate_payload, ids, values, strict=True))


def _validate_payload(row_id: Id, payload: object) -> Payload:
    if payload is None:
        return {}
    if not isinstance(payload, dict | Mapping):
        raise InputError(
            f"the payload of id {row_id!r} is a {type(payload).__name__}; expected a dict or None"
        )
    try:
        return convert_mapping(payload)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the payload of id {row_id!r} is not JSON: {error}") from error


def _convert_frame_to_records(frame: Any) -> list[dict[object, object]]:
    """Return the rows of a DataFrame. Its `to_dict` would convert a float32 0.1 to 0.10000000149."""
    columns = {name: column.array for name, column in frame.items()}
    if not columns:
        return [{} for _ in range(len(frame))]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
