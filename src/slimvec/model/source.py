"""The input of tuning and copying: a file, an array or a collection."""

from collections.abc import Iterator
from typing import Protocol

from slimvec.model.rows import Rows


class Source(Protocol):
    """Rows that can be streamed more than once. Every blocking adapter is one."""

    dim: int

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        """Stream every row once, in batches of about `get_batch_size(dim)` rows."""
        ...
