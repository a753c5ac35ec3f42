"""Rows, batches of rows and search hits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.arrays import BoolArray, Float32Array
from slimvec.model.json_values import serialize_json
from slimvec.model.metric import Metric

type Id = int | str | tuple[Any, ...]
"""A stored id. A tuple is a composite key in PostgreSQL."""

type Payload = dict[str, Any]
"""A stored payload: a JSON object, whose value types only the application knows."""

_MIN_SQUARED_NORM = 1e-30  # below this, float32 underflow makes the cosine meaningless
_MIN_BATCH_ROWS = 128
_MAX_BATCH_ROWS = 4096
_TARGET_BATCH_ELEMENTS = 3 * 2**20  # 12 MiB of float32


class Hit(NamedTuple):
    """One search result.

    Attributes:
        id: The row's id.
        score: The similarity under cosine and dot, the distance under l2, or a hybrid search's fused score.
        payload: The row's payload, which is `{}` if it has none.
    """

    id: Id
    score: float
    payload: Payload


class Row(NamedTuple):
    """One stored row.

    Attributes:
        id: The row's id.
        vector: The full float32 vector, of shape (D,).
        payload: The row's payload, which is `{}` if it has none.
    """

    id: Id
    vector: Float32Array
    payload: Payload


@dataclass(frozen=True)
class Rows:
    """A batch of n rows: n ids, vectors of shape (n, D), and n payloads, with `{}` for a row without one."""

    ids: list[Id]
    vectors: Float32Array
    payloads: list[Payload]

    @classmethod
    def from_rows(cls, rows: Sequence[Row], dim: int) -> Rows:
        """Create a batch from `rows`, whose vectors have dimension `dim`."""
        vectors = np.array([row.vector for row in rows], np.float32).reshape(len(rows), dim)
        return cls([row.id for row in rows], vectors, [row.payload for row in rows])

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Row]:
        return map(Row, self.ids, self.vectors, self.payloads, strict=True)

    def take(self, indices: Iterable[int]) -> Rows:
        """Return the rows at `indices`, in that order."""
        selected = list(indices)
        return Rows(
            [self.ids[i] for i in selected], self.vectors[selected], [self.payloads[i] for i in selected]
        )

    def drop_unscorable(self, metric: Metric) -> Rows:
        """Return the batch without the rows that `metric` cannot score, such as zero vectors under cosine."""
        is_unscorable = find_unscorable_rows(self.vectors, metric)
        return self.take(np.flatnonzero(~is_unscorable).tolist()) if is_unscorable.any() else self


def get_batch_size(dim: int) -> int:
    """Return the number of `dim`-dimensional rows in a streamed batch."""
    return max(_MIN_BATCH_ROWS, min(_MAX_BATCH_ROWS, _TARGET_BATCH_ELEMENTS // dim))


def is_int64(value: object) -> bool:
    """Return whether `value` is an int in the signed 64-bit range."""
    return isinstance(value, int) and -(2**63) <= value < 2**63


@overload
def is_scorable(squared_norm: float, metric: Metric) -> bool: ...
@overload
def is_scorable(squared_norm: Float32Array, metric: Metric) -> BoolArray: ...
def is_scorable(squared_norm: float | Float32Array, metric: Metric) -> bool | BoolArray:
    """Return whether `metric` can score a vector with `squared_norm`, elementwise for an array."""
    lower_limit = _MIN_SQUARED_NORM if metric == "cosine" else -1
    return (squared_norm < limits.MAX_NORM**2) & (squared_norm > lower_limit)


def find_unscorable_rows(vectors: Float32Array, metric: Metric) -> BoolArray:
    """Return a mask of the vectors that are not finite, too large, or zero under cosine: (n, D) -> (n,)."""
    with np.errstate(over="ignore", invalid="ignore"):
        squared_norms: Float32Array = np.einsum("ij,ij->i", vectors, vectors)
    return ~is_scorable(squared_norms, metric)


def serialize_payload(row_id: Id, payload: Payload) -> bytes:
    """Return `payload` as JSON text. Raise `InputError`, naming `row_id`, if it has no JSON form."""
    try:
        return serialize_json(payload)
    except TypeError as error:
        raise InputError(f"the payload of id {row_id!r} is not JSON: {error}") from error
