"""Reads safetensors files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.readers.arrays import Array, NamedArraysReader
from slimvec.files.readers.extras import import_extra

_NUMERIC_DTYPE_PREFIXES = ("F", "BF", "I", "U")


class _TensorSlice(Protocol):
    def get_shape(self) -> list[int]: ...
    def get_dtype(self) -> str: ...
    def __getitem__(self, rows: slice) -> Array: ...


class _TensorFile(Protocol):
    """The methods of `safetensors.safe_open`, whose stubs have no types."""

    def offset_keys(self) -> list[str]: ...
    def get_slice(self, name: str) -> _TensorSlice: ...


class SafetensorsReader(NamedArraysReader):
    """Reads the tensors of a safetensors file as columns."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        self.path = path
        with self._open_tensors() as file:
            tensors = {name: file.get_slice(name) for name in file.offset_keys()}
            shapes = {name: tuple(tensor.get_shape()) for name, tensor in tensors.items()}
            self._dtypes = {name: tensor.get_dtype() for name, tensor in tensors.items()}
        numeric_names = {
            name for name, dtype in self._dtypes.items() if dtype.startswith(_NUMERIC_DTYPE_PREFIXES)
        }
        self._assign_columns(shapes, numeric_names, options)

    def _read_blocks(self, name: str, batch_size: int) -> Iterator[Array]:
        dtype = self._dtypes[name]
        if dtype == "BF16":
            import_extra("ml_dtypes", extra="safetensors")  # registers bfloat16 with numpy
        elif dtype.startswith("F") and dtype not in ("F16", "F32", "F64"):
            raise InputError(f"tensor {name!r} has dtype {dtype}; expected floats of at least 16 bits")
        with self._open_tensors() as file:
            tensor = file.get_slice(name)
            row_count = tensor.get_shape()[0]
            for start in range(0, row_count, batch_size):
                block = tensor[start : min(start + batch_size, row_count)]
                yield block.astype(np.float32) if dtype == "BF16" else block

    @contextmanager
    def _open_tensors(self) -> Iterator[_TensorFile]:
        safetensors = import_extra("safetensors", extra="safetensors")
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                yield file
        except safetensors.SafetensorError as error:
            raise InputError(f"the file is truncated, corrupt or not safetensors ({error})") from error
