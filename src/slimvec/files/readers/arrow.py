"""Reads Parquet and Arrow files, including exports."""

import json
import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from slimvec.errors import validate_format_version
from slimvec.files.exporting import EXPORT_COLUMNS, EXPORT_FORMAT_VERSION, EXPORT_METADATA_KEY, decode_json_id
from slimvec.files.parsing.columns import PANDAS_INDEX_NAME, ColumnOptions, assign_columns
from slimvec.files.parsing.errors import (
    create_concatenation_error,
    create_row_describer,
    translate_read_errors,
)
from slimvec.files.parsing.ids import FLOAT64_BYTES, convert_ids
from slimvec.files.parsing.payloads import build_payloads
from slimvec.files.parsing.summary_rows import SummaryRowDetector
from slimvec.files.readers.arrow_columns import (
    convert_to_python,
    convert_to_vectors,
    infer_column_dimension,
    is_numeric_type,
)
from slimvec.files.readers.protocol import Batch, Reader
from slimvec.model.metric import validate_metric
from slimvec.model.rows import Id, Payload, get_batch_size

_SAMPLE_ROW_COUNT = 128
_COUNT_BATCH_SIZE = 1 << 20
_PARQUET_BUFFER_BYTES = 1 << 16
_PARQUET_MAGIC = b"PAR1"
_ARROW_FILE_MAGIC = b"ARROW1"
_ARROW_FILE_HEADER_BYTES = 8


class ColumnarReader(Reader, ABC):
    """Reads a file of Arrow record batches."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        self.path = path
        self.dimension = 0
        schema = self._read_schema()
        self._load_export_metadata(schema, options)
        sample = next(self._read_record_batches(None, _SAMPLE_ROW_COUNT), None)
        sample = sample or pa.RecordBatch.from_pylist([], schema)
        list_dimensions = {
            name: dimension
            for name, column in zip(schema.names, sample.columns, strict=True)
            if (dimension := infer_column_dimension(column))
        }
        if not len(sample) and not list_dimensions:
            return
        range_indexes = _get_range_indexes(schema)
        self._unnamed_index = range_indexes.pop(PANDAS_INDEX_NAME, range(0))
        self._range_columns = {
            name: values
            for name, values in range_indexes.items()
            if name not in schema.names and len(values) == self._count_rows()
        }
        self._columns = assign_columns(
            [*schema.names, *self._range_columns],
            options,
            list_dimensions=list_dimensions,
            numeric_names={field.name for field in schema if is_numeric_type(field.type)},
        )
        self.dimension = self._columns.dimension

    @abstractmethod
    def _read_schema(self) -> pa.Schema:
        """Return the schema. Raise `InputError` if the file is a concatenation of several."""

    @abstractmethod
    def _read_record_batches(self, names: list[str] | None, batch_size: int) -> Iterator[pa.RecordBatch]:
        """Yield up to `batch_size` rows at a time, with at least the columns `names`, or all if None."""

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        columns = self._columns
        payload_names = columns.payload_columns if include_payloads else []
        names = (columns.id_column, *columns.vector_columns, *payload_names)
        stored_names = [name for name in names if name is not None and name not in self._range_columns]
        summary_detector = SummaryRowDetector(self.dimension)
        start = 0
        for batch in self._read_record_batches(stored_names, get_batch_size(self.dimension)):
            stop = start + len(batch)
            for name, values in self._range_columns.items():
                batch = batch.append_column(name, pa.array(values[start:stop]))
            row_numbers = range(start, stop)
            ids = (
                None
                if columns.id_column is None
                else self._convert_ids(batch[columns.id_column], row_numbers)
            )
            describe_row = create_row_describer("row", row_numbers, ids)
            vector_columns = [batch[name] for name in columns.vector_columns]
            vectors = convert_to_vectors(vector_columns, self.dimension, describe_row)
            if columns.has_dimension_columns:
                summary_detector.validate_batch(ids, vectors, describe_row)
            yield Batch(ids, vectors, self._convert_payloads(batch, payload_names))
            start = stop

    def _load_export_metadata(self, schema: pa.Schema, options: ColumnOptions) -> None:
        self._is_export = self._has_json_ids = False
        metadata = json.loads((schema.metadata or {}).get(EXPORT_METADATA_KEY, "null"))
        if not metadata:
            return
        validate_format_version("the export", metadata.get("version"), EXPORT_FORMAT_VERSION)
        metric = metadata.get("metric")
        self.metric = None if metric is None else validate_metric(metric)
        self.text_field = metadata.get("text_field")
        # Another tool may have changed the columns and kept the metadata.
        self._is_export = schema.names == EXPORT_COLUMNS and options.id_column in (None, "id")
        self._has_json_ids = metadata.get("ids") == "json"

    def _count_rows(self) -> int:
        return sum(map(len, self._read_record_batches([], _COUNT_BATCH_SIZE)))

    def _convert_ids(self, column: pa.Array, row_numbers: range) -> list[Id]:
        values = column.to_pylist()
        if self._is_export:
            return list(map(decode_json_id, values) if self._has_json_ids else values)
        float_bytes = column.type.byte_width if pa.types.is_floating(column.type) else FLOAT64_BYTES
        return convert_ids(values, create_row_describer("row", row_numbers), float_bytes=float_bytes)

    def _convert_payloads(self, batch: pa.RecordBatch, names: list[str]) -> list[Payload] | None:
        if self._is_export and names == ["payload"]:
            return [json.loads(text) for text in batch["payload"].to_pylist()]
        return build_payloads({name: convert_to_python(batch[name]) for name in names})


class ParquetReader(ColumnarReader):
    """Reads a Parquet file one page at a time, however large its row groups are."""

    def _read_schema(self) -> pa.Schema:
        metadata = pq.read_metadata(self.path)
        data_end = 0
        if metadata.num_row_groups and metadata.num_columns:
            last_row_group = metadata.row_group(metadata.num_row_groups - 1)
            last_chunk = last_row_group.column(metadata.num_columns - 1)
            chunk_start = last_chunk.dictionary_page_offset or last_chunk.data_page_offset
            data_end = chunk_start + last_chunk.total_compressed_size
        _reject_concatenation(self.path, _PARQUET_MAGIC, data_end)
        return pq.read_schema(self.path)

    def _read_record_batches(self, names: list[str] | None, batch_size: int) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(
            self.path, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield from file.iter_batches(batch_size, columns=names, use_threads=False)


class ArrowReader(ColumnarReader):
    """Reads a memory-mapped Arrow IPC file or stream."""

    def _read_schema(self) -> pa.Schema:
        with pa.memory_map(str(self.path)) as source:
            reader = _open_ipc_reader(source)
            is_file_format = isinstance(reader, pa.ipc.RecordBatchFileReader)
            source.seek(_ARROW_FILE_HEADER_BYTES if is_file_format else 0)
            with suppress(pa.ArrowInvalid, OSError):  # the scan reports a corrupt message
                for _ in pa.ipc.MessageReader.open_stream(source):  # seeks to the end without decoding
                    pass
                if is_file_format:
                    _reject_concatenation(self.path, _ARROW_FILE_MAGIC, source.tell())
                elif source.tell() < source.size():
                    raise create_concatenation_error("stream")
            return reader.schema

    def _read_record_batches(self, names: list[str] | None, batch_size: int) -> Iterator[pa.RecordBatch]:
        with pa.memory_map(str(self.path)) as source:
            reader = _open_ipc_reader(source)
            is_file_format = isinstance(reader, pa.ipc.RecordBatchFileReader)
            batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file_format else reader
            for batch in batches:
                batch.validate(full=True)  # Arrow does not otherwise check the offsets in a file
                for start in range(0, len(batch), batch_size):
                    yield batch.slice(start, batch_size)


def assign_index_ids(readers: Sequence[ColumnarReader]) -> None:
    """Use pandas' unnamed RangeIndex as the ids of the parts that have no id column.

    Indexes that overlap, as when each part starts at 0, do not identify rows, so they are not used.
    """
    readers = [
        reader
        for reader in readers
        if reader.dimension and reader._columns.id_column is None and reader._unnamed_index
    ]
    indexes = [reader._unnamed_index for reader in readers]
    if all(index == range(len(index)) for index in indexes):
        return
    ascending_indexes = [index if index.step > 0 else index[::-1] for index in indexes]
    ascending_indexes.sort(key=lambda index: index.start)
    if any(later.start in earlier for earlier, later in pairwise(ascending_indexes)):
        return
    for reader in readers:
        with translate_read_errors(reader.path):
            if len(reader._unnamed_index) != reader._count_rows():  # the metadata predates a filter or split
                return
    for reader in readers:
        reader._range_columns[PANDAS_INDEX_NAME] = reader._unnamed_index
        reader._columns = reader._columns._replace(id_column=PANDAS_INDEX_NAME)


def _get_range_indexes(schema: pa.Schema) -> dict[str, range]:
    """Return pandas' RangeIndex levels by name. They are stored in the metadata, without a column."""
    range_indexes = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):
            name = PANDAS_INDEX_NAME if index["name"] is None else str(index["name"])
            range_indexes[name] = range(index["start"], index["stop"], index["step"])
    return range_indexes


def _open_ipc_reader(source: pa.NativeFile) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    is_file_format = source.read_at(len(_ARROW_FILE_MAGIC), 0) == _ARROW_FILE_MAGIC
    return pa.ipc.open_file(source) if is_file_format else pa.ipc.open_stream(source)


def _reject_concatenation(path: Path, magic: bytes, data_end: int) -> None:
    """Raise `InputError` if a closing `magic` is followed by an opening one, after offset `data_end`."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(magic + magic, data_end) >= 0:
            raise create_concatenation_error("table")
