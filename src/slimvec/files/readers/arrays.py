"""Base classes for the formats that store arrays: one matrix, or several named arrays."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnOptions, assign_columns
from slimvec.files.parsing.errors import create_row_describer
from slimvec.files.parsing.ids import convert_ids
from slimvec.files.parsing.payloads import build_payloads
from slimvec.files.parsing.vectors import copy_as_float32
from slimvec.files.readers.protocol import Batch, Reader
from slimvec.model.rows import get_batch_size

type Array = NDArray[np.generic]

NUMERIC_DTYPE_KINDS = "fiu"

_JSON_DTYPE_KINDS = "Uiub"  # for these, `tolist` returns JSON values


class MatrixReader(Reader, ABC):
    """Reads a file that is one matrix, without ids or payloads."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        if options.id_column is not None or options.vector_column is not None:
            raise InputError("this format has no named columns; omit --id-column and --vector-column")
        self.path = path

    @abstractmethod
    def _read_blocks(self, batch_size: int) -> Iterator[Array]:
        """Yield the matrix in blocks of `batch_size` rows."""

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        for block in self._read_blocks(get_batch_size(self.dimension)):
            yield Batch(None, copy_as_float32(block), None)


class NamedArraysReader(Reader, ABC):
    """Reads a file of named arrays, which are its columns."""

    @abstractmethod
    def _read_blocks(self, name: str, batch_size: int) -> Iterator[Array]:
        """Yield the array `name` in blocks of `batch_size` rows."""

    def _assign_columns(
        self, shapes: Mapping[str, tuple[int, ...]], numeric_names: Collection[str], options: ColumnOptions
    ) -> None:
        matrix_dimensions = {
            name: shape[1] for name, shape in shapes.items() if len(shape) == 2 and name in numeric_names
        }
        if not matrix_dimensions:
            raise InputError(f"the arrays have shapes {shapes!r:.200}; expected numbers (rows, dimensions)")
        columns = assign_columns(list(shapes), options, list_dimensions=matrix_dimensions)
        self._id_name = columns.id_column
        self._vector_name = columns.vector_columns[0]
        row_count, self.dimension = shapes[self._vector_name]
        if self._id_name is not None and shapes[self._id_name] != (row_count,):
            raise InputError(
                f"array {self._id_name!r} has shape {shapes[self._id_name]}; "
                f"expected one id for each of {row_count} vectors"
            )
        self._payload_names = [name for name in columns.payload_columns if shapes[name][:1] == (row_count,)]

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        batch_size = get_batch_size(self.dimension)
        payload_names = self._payload_names if include_payloads else []
        names = [name for name in (self._vector_name, *payload_names, self._id_name) if name is not None]
        block_iterators = [self._read_blocks(name, batch_size) for name in names]
        for batch_index, arrays in enumerate(zip(*block_iterators, strict=True)):
            blocks = dict(zip(names, arrays, strict=True))
            ids = None
            if self._id_name is not None:
                start = batch_index * batch_size
                describe_row = create_row_describer("row", range(start, start + batch_size))
                id_block = blocks[self._id_name]
                ids = convert_ids(id_block.tolist(), describe_row, float_bytes=id_block.itemsize)
            payload_columns = {
                name: blocks[name].tolist() if blocks[name].dtype.kind in _JSON_DTYPE_KINDS else blocks[name]
                for name in payload_names
            }
            yield Batch(ids, copy_as_float32(blocks[self._vector_name]), build_payloads(payload_columns))


def split_into_blocks[T: np.generic](array: NDArray[T], batch_size: int) -> Iterator[NDArray[T]]:
    """Yield views of `batch_size` rows of `array`."""
    return (array[start : start + batch_size] for start in range(0, len(array), batch_size))
