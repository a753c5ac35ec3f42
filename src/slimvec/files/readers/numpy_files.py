"""Reads `.npy` and `.npz` files, without pickle."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnOptions, is_conventional_name
from slimvec.files.parsing.errors import create_concatenation_error
from slimvec.files.readers.arrays import (
    NUMERIC_DTYPE_KINDS,
    Array,
    MatrixReader,
    NamedArraysReader,
    split_into_blocks,
)


class _ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[np.generic]


class NpyReader(MatrixReader):
    """Reads one memory-mapped matrix, or a single vector."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        super().__init__(path, options)
        with path.open("rb") as stream:
            header = _read_header(stream)
            data_end = stream.tell() + math.prod(header.shape) * header.dtype.itemsize
        _reject_pickle(header, "the array")
        if path.stat().st_size > data_end:
            raise create_concatenation_error("array")
        if len(header.shape) not in (1, 2) or header.dtype.kind not in NUMERIC_DTYPE_KINDS:
            raise InputError(
                f"the array is {header.dtype} of shape {header.shape}; expected numbers (rows, dimensions)"
            )
        self.dimension = self._map_matrix().shape[1]

    def _read_blocks(self, batch_size: int) -> Iterator[Array]:
        return split_into_blocks(self._map_matrix(), batch_size)

    def _map_matrix(self) -> Array:
        array: Array = np.load(self.path, mmap_mode="r")
        return np.atleast_2d(array)


class NpzReader(NamedArraysReader):
    """Reads the arrays of an archive as columns, and decompresses one batch at a time."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        self.path = path
        headers = {}
        with ZipFile(path) as archive:
            if min((member.header_offset for member in archive.infolist()), default=0) > 0:
                raise create_concatenation_error("archive")
            for member_name in archive.namelist():
                with archive.open(member_name) as stream:
                    headers[member_name.removesuffix(".npy")] = _read_header(stream)
        matrix_names = {
            name
            for name, header in headers.items()
            if len(header.shape) == 2 and header.dtype.kind in NUMERIC_DTYPE_KINDS
        }
        for name, header in headers.items():
            # A pickled payload array is rejected only when it is read.
            if not matrix_names or is_conventional_name(name) or name in options:
                _reject_pickle(header, f"array {name!r}")
        self._assign_columns({name: header.shape for name, header in headers.items()}, matrix_names, options)

    def _read_blocks(self, name: str, batch_size: int) -> Iterator[Array]:
        with ZipFile(self.path) as archive, archive.open(f"{name}.npy") as stream:
            header = _read_header(stream)
            _reject_pickle(header, f"array {name!r}")
            read_blocks = _read_column_major_blocks if header.is_fortran_order else _read_row_major_blocks
            yield from read_blocks(stream, header, batch_size)


def _read_header(stream: IO[bytes]) -> _ArrayHeader:
    if npy_format.read_magic(stream) == (1, 0):
        return _ArrayHeader(*npy_format.read_array_header_1_0(stream))
    return _ArrayHeader(*npy_format.read_array_header_2_0(stream))


def _reject_pickle(header: _ArrayHeader, description: str) -> None:
    if header.dtype.hasobject:
        raise InputError(
            f"{description} holds pickled Python objects, which are unsafe to load; save vectors as "
            "np.stack(vectors), and ids or text as np.array(values, dtype=str)"
        )


def _read_row_major_blocks(stream: IO[bytes], header: _ArrayHeader, batch_size: int) -> Iterator[Array]:
    row_count, *row_shape = header.shape
    for start in range(0, row_count, batch_size):
        block_shape = (min(batch_size, row_count - start), *row_shape)
        content = stream.read(math.prod(block_shape) * header.dtype.itemsize)
        yield np.frombuffer(content, header.dtype).reshape(block_shape)


def _read_column_major_blocks(stream: IO[bytes], header: _ArrayHeader, batch_size: int) -> Iterator[Array]:
    # Each row spans the whole stream, which has no random access.
    with tempfile.TemporaryFile() as temporary_file:
        shutil.copyfileobj(stream, temporary_file)
        temporary_file.flush()
        array = np.memmap(temporary_file, header.dtype, "r", shape=header.shape, order="F")
        yield from split_into_blocks(array, batch_size)
