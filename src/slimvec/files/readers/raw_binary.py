"""Reads `.fvecs`, `.fbin` and their variants for other dtypes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from slimvec.errors import InputError
from slimvec.files.formats import BIN_DTYPES, VECS_DTYPES, get_format_suffix
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.errors import create_row_describer
from slimvec.files.parsing.vectors import validate_dimensions
from slimvec.files.readers.arrays import Array, MatrixReader, split_into_blocks

_FVECS_ROW_HEADER_BYTES = 4
_FBIN_HEADER_BYTES = 8


class FvecsReader(MatrixReader):
    """Reads rows of a little-endian int32 dimension and values whose dtype the suffix specifies."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        super().__init__(path, options)
        self._dtype = np.dtype(VECS_DTYPES[get_format_suffix(path)])
        with path.open("rb") as stream:
            self.dimension = int.from_bytes(stream.read(_FVECS_ROW_HEADER_BYTES), "little")
        row_bytes = _FVECS_ROW_HEADER_BYTES + self._dtype.itemsize * self.dimension
        file_bytes = path.stat().st_size
        if file_bytes % row_bytes:
            raise InputError(
                f"the file is truncated: it has {file_bytes:,} bytes; "
                f"expected a multiple of {row_bytes:,} for rows of {self.dimension} dimensions"
            )

    def _read_blocks(self, batch_size: int) -> Iterator[Array]:
        row_dtype = np.dtype([("dimension", "<i4"), ("vector", self._dtype, (self.dimension,))])
        rows = np.memmap(self.path, row_dtype, "r")
        for start in range(0, len(rows), batch_size):
            block = rows[start : start + batch_size]
            describe_row = create_row_describer("row", range(start, start + batch_size))
            validate_dimensions(block["dimension"], self.dimension, describe_row)
            yield block["vector"]


class FbinReader(MatrixReader):
    """Reads a little-endian uint32 row count and dimension, and a matrix whose dtype the suffix specifies."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        super().__init__(path, options)
        self._dtype = np.dtype(BIN_DTYPES[get_format_suffix(path)])
        self._row_count, self.dimension = np.fromfile(path, "<u4", count=2).tolist()
        expected_bytes = _FBIN_HEADER_BYTES + self._row_count * self.dimension * self._dtype.itemsize
        file_bytes = path.stat().st_size
        if file_bytes != expected_bytes:
            raise InputError(
                f"the file has {file_bytes:,} bytes; expected {expected_bytes:,} for the {self._row_count:,} "
                f"rows of {self.dimension:,} {self._dtype.name} values that its header specifies"
            )

    def _read_blocks(self, batch_size: int) -> Iterator[Array]:
        shape = (self._row_count, self.dimension)
        matrix = np.memmap(self.path, self._dtype, "r", offset=_FBIN_HEADER_BYTES, shape=shape)
        return split_into_blocks(matrix, batch_size)
