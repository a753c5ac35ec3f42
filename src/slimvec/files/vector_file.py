"""A vector file, or a directory of parts, as a source of rows."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from slimvec.errors import InputError
from slimvec.files.directory import has_parts, list_parts
from slimvec.files.formats import FORMATS_BY_SUFFIX, get_format
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.errors import translate_read_errors
from slimvec.files.partitions import parse_partition_payloads
from slimvec.files.readers.factory import create_readers
from slimvec.files.readers.protocol import Reader, Role
from slimvec.filesystem import parse_path
from slimvec.model import limits
from slimvec.model.metric import Metric
from slimvec.model.rows import Rows
from slimvec.model.types import PathLike


class FileFingerprint(NamedTuple):
    """The attributes that change when a file is modified."""

    path: str
    size_bytes: int
    modification_time_ns: int


class VectorFile:
    """The rows of a file or a directory, which each scan reads from disk. `open_file` creates one.

    It keeps no file open between scans, so it needs no closing.

    Attributes:
        path: The file or the directory.
        dim: The dimension of the vectors.
        metric: The metric that the file records, or None.
        text_field: The payload field that the exported collection indexed for keyword search, or None.
    """

    def __init__(self, path: Path, options: ColumnOptions, role: Role) -> None:
        self.path = path
        self._options = options
        with translate_read_errors(path):
            paths = _list_paths(path, options)
        self._readers = [reader for reader in create_readers(paths, options, role) if reader.dimension]
        if not self._readers:
            raise InputError(f"{path}: it contains no vectors")
        self.dim: int = _get_common_dimension(self._readers, path)
        metrics = [reader.metric for reader in self._readers]
        self.metric: Metric | None = _get_common_setting("metric", metrics, path)
        text_fields = [reader.text_field for reader in self._readers]
        self.text_field: str | None = _get_common_setting("text_field", text_fields, path)

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        """Stream every row once, in file order.

        Args:
            payloads: Whether to read the payload columns. If False, every payload is empty.

        Yields:
            Batches of n rows: `ids`, `vectors` as float32 (n, `dim`), and `payloads`. Without an id column,
            the ids are row numbers from 0.

        Raises:
            InputError: The file is corrupt, or a row is invalid. The message names the file and the row.
        """
        start = 0
        has_ids: bool | None = None
        relative_paths = [reader.path.relative_to(self.path) for reader in self._readers]
        partition_payloads = parse_partition_payloads(relative_paths)
        for reader, partition_payload in zip(self._readers, partition_payloads, strict=True):
            batches = reader.read_batches(include_payloads=payloads)  # may raise with another part's path
            with translate_read_errors(reader.path):
                for batch in batches:
                    if has_ids is not None and has_ids != (batch.ids is not None):
                        raise InputError("only some parts have an id column; expected it in all, or in none")
                    has_ids = batch.ids is not None
                    row_numbers = range(start, start + len(batch.vectors))
                    row_payloads = batch.payloads or [{} for _ in row_numbers]
                    if partition_payload and payloads:
                        row_payloads = [partition_payload | payload for payload in row_payloads]
                    yield Rows(batch.ids or list(row_numbers), batch.vectors, row_payloads)
                    start = row_numbers.stop

    def get_fingerprint(self) -> tuple[FileFingerprint, ...]:
        """Return the current fingerprint of each file, which changes if one is added, removed or modified."""
        with translate_read_errors(self.path):
            stats = {str(path): path.stat() for path in _list_paths(self.path, self._options)}
        return tuple(FileFingerprint(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items())


def open_file(
    path: PathLike,
    *,
    id_column: str | None = None,
    vector_column: str | None = None,
    role: Role = "documents",
) -> VectorFile:
    """Open a vector file, or a directory of parts, for streaming.

    Args:
        path: A Parquet, Arrow, JSON, CSV, numpy, fvecs, fbin, HDF5 or safetensors file, whose suffix
            specifies the format, or a directory of files in one of these formats.
        id_column: The column of the ids. By default it is inferred from names such as `id` and `doc_id`.
        vector_column: The column of the vectors, or a pattern such as `"dim_*"` for one column per
            dimension. By default it is inferred from the values.
        role: The dataset to read from an ann-benchmarks file: `train` for "documents", `test` for "queries".

    Returns:
        The file, of which only the metadata and the first rows have been read. Its `scan` reads the rows.

    Raises:
        InputError: The file is missing, corrupt or empty, its format is unknown or needs an extra that is
            not installed, a column is missing or ambiguous, or the parts do not form one set of vectors.
        FormatError: The file is an export from a later release.
    """
    if role not in get_args(Role.__value__):
        raise InputError(f"role is {role!r}; expected 'documents' or 'queries'")
    return VectorFile(parse_path("path", path), ColumnOptions(id_column, vector_column), role)


def is_vector_file(path: PathLike) -> bool:
    """Return whether `path` is an input for `open_file`, rather than a store or a database URL.

    That is a file, a directory of parts, or a missing path with the suffix of a vector file.
    """
    if "://" in os.fspath(path) and not os.path.lexists(path):
        return False
    path = parse_path("path", path)
    if path.is_dir():
        return has_parts(path)
    return path.exists() or (get_format(path) is not None and ":/" not in str(path))


def _list_paths(path: Path, options: ColumnOptions) -> list[Path]:
    if path.is_dir():
        return list_parts(path, options)
    path.stat()  # a missing file is reported before an unknown suffix
    if get_format(path) is None:
        raise InputError(
            f"the name has an unknown suffix; expected it to end in {', '.join(FORMATS_BY_SUFFIX)}"
        )
    return [path]


def _get_common_dimension(readers: list[Reader], path: Path) -> int:
    """Return the dimension of `readers`. Raise `InputError` if it varies or is out of range."""
    dimension = limits.validate_integer(
        f"{path}: the dimension", readers[0].dimension, 1, limits.MAX_DIMENSION
    )
    for reader in readers:
        if reader.dimension != dimension:
            raise InputError(
                f"{reader.path} has {reader.dimension} dimensions; "
                f"expected {dimension}, as in {readers[0].path}"
            )
    return dimension


def _get_common_setting[T](name: str, values: list[T | None], path: Path) -> T | None:
    """Return the value of setting `name` that the parts record, or None if none records it."""
    distinct_values = list(dict.fromkeys(value for value in values if value is not None))
    if len(distinct_values) > 1:
        raise InputError(f"{path}: the parts record {name} as {distinct_values}; expected one {name}")
    return next(iter(distinct_values), None)
