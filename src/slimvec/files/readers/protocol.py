"""The interface that the reader of each format implements."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric
from slimvec.model.rows import Id, Payload

type Role = Literal["documents", "queries"]


class Batch(NamedTuple):
    """Rows of one file, with `vectors` (n, D). `ids` and `payloads` are None if absent or not requested."""

    ids: list[Id] | None
    vectors: Float32Array
    payloads: list[Payload] | None


class Reader(Protocol):
    """Reads one file. `dimension` is 0 if the file is empty and its schema specifies none."""

    path: Path
    dimension: int
    metric: Metric | None = None
    text_field: str | None = None

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        """Yield the rows in order."""
        ...
