"""Creates the readers for the files of one format."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from slimvec.files.formats import Format, get_format
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.errors import translate_read_errors
from slimvec.files.readers.csv.reader import CsvReader, share_column_types
from slimvec.files.readers.hdf5 import Hdf5Reader
from slimvec.files.readers.json.reader import JsonReader
from slimvec.files.readers.numpy_files import NpyReader, NpzReader
from slimvec.files.readers.protocol import Reader, Role
from slimvec.files.readers.raw_binary import FbinReader, FvecsReader
from slimvec.files.readers.safetensors import SafetensorsReader

type _ReaderFactory[R: Reader] = Callable[[Path, ColumnOptions], R]


def create_readers(paths: Sequence[Path], options: ColumnOptions, role: Role) -> Sequence[Reader]:
    """Return a reader for each of `paths`, which all have the same known format."""
    file_format = get_format(paths[0])
    if file_format == "csv":
        csv_readers = _open_paths(CsvReader, paths, options)
        share_column_types(csv_readers)
        return csv_readers
    if file_format in ("parquet", "arrow"):
        from slimvec.files.readers import arrow  # pyarrow is slow to import

        reader_class = arrow.ParquetReader if file_format == "parquet" else arrow.ArrowReader
        columnar_readers = _open_paths(reader_class, paths, options)
        arrow.assign_index_ids(columnar_readers)
        return columnar_readers
    factories: dict[Format | None, _ReaderFactory[Reader]] = {
        "json": JsonReader,
        "npy": NpyReader,
        "npz": NpzReader,
        "fvecs": FvecsReader,
        "fbin": FbinReader,
        "hdf5": partial(Hdf5Reader, role=role),
        "safetensors": SafetensorsReader,
    }
    return _open_paths(factories[file_format], paths, options)


def _open_paths[R: Reader](
    create_reader: _ReaderFactory[R], paths: Sequence[Path], options: ColumnOptions
) -> list[R]:
    readers = []
    for path in paths:
        with translate_read_errors(path):
            readers.append(create_reader(path, options))
    return readers
