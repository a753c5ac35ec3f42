"""The types of the public API's arguments. numpy, pandas, Arrow and torch match them structurally."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, SupportsFloat, SupportsIndex
from uuid import UUID


class SupportsArray(Protocol):
    """A numpy array, a pandas Series or DataFrame, an Arrow column or a CPU tensor."""

    def __array__(self) -> object: ...


class DatabaseClient(Protocol):
    """A database driver's connection, pool or client."""

    def close(self) -> object: ...


class BackendLike(Protocol):
    """A `slimvec.adapter.Backend`."""

    @property
    def connect(self) -> object: ...


type VectorLike = SupportsArray | Sequence[SupportsFloat]
"""One vector, of shape (D,)."""

type VectorsLike = SupportsArray | Sequence[VectorLike]
"""A batch of vectors, of shape (n, D), or a column of n vectors."""

type IdLike = SupportsIndex | str | UUID | tuple[object, ...]
"""One id. A tuple is a composite key in PostgreSQL."""

type IdsLike = SupportsArray | Iterable[IdLike]
"""n ids: a list, a range, an array or a column."""

type PayloadsLike = SupportsArray | Iterable[Mapping[str, object] | None]
"""n payloads: a list or a column of dicts, or a DataFrame with one row for each."""

type Where = Mapping[str, object]
"""A filter, such as `{"lang": "en", "year": {"$gte": 2020}}`."""

type PathLike = str | os.PathLike[str]
"""A file system path."""

type Target = PathLike | DatabaseClient | BackendLike
"""A store directory, ":memory:", a database URL, a driver's connection, pool or client, or a backend."""
