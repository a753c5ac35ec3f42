"""Exports the rows of a source to one Parquet file."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Literal

from slimvec.errors import BackendError, InputError
from slimvec.files.parsing.payloads import convert_payload_value
from slimvec.filesystem import parse_path, write_atomically
from slimvec.model.rows import Id, is_int64
from slimvec.model.source import Source
from slimvec.model.types import PathLike

type _IdEncoding = Literal["int", "string", "json"]

EXPORT_METADATA_KEY = b"slimvec.export"
EXPORT_FORMAT_VERSION = 1
EXPORT_COLUMNS = ["id", "vector", "payload"]


class _IdEncodingError(Exception):
    """An id does not fit the encoding that was selected from the first batch."""


def export(source: Source, path: PathLike) -> int:
    """Write every id, full vector and payload of `source` to a new Parquet file, atomically.

    The columns are `id` (int64, string, or JSON text for other ids), `vector` (a fixed-size list of
    float32) and `payload` (JSON text). `open_file` reads the same rows back.

    Args:
        source: An object with `dim` and `scan(payloads=True)`, such as the result of `open_file`. Its
            `metric` and `text_field`, if it has them, are recorded. For a collection, use its `export`.
        path: The file to create, with the suffix `.parquet`.

    Returns:
        The number of rows written.

    Raises:
        InputError: `path` exists or has another suffix, or a row of `source` is invalid.
        BackendError: The file cannot be written. No partial file remains.
    """
    path = parse_path("path", path)
    if path.suffix.lower() != ".parquet":
        raise InputError(f"path is {path}; expected a name that ends in .parquet")
    if path.exists():
        raise InputError(f"{path} already exists; remove it, or export under another name")
    try:
        with write_atomically(path) as temporary_path:
            try:
                return _write_parquet(source, temporary_path)
            except _IdEncodingError:
                return _write_parquet(source, temporary_path, id_encoding="json")
    except OSError as error:
        raise BackendError(f"cannot write {path}: {error.strerror or error}; nothing was exported") from error


def decode_json_id(text: str) -> Id:
    """Return the id that an export stores as the JSON `text`."""
    return _convert_lists_to_tuples(json.loads(text))


def _convert_lists_to_tuples(value: Id | list[Id]) -> Id:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value


def _write_parquet(source: Source, path: Path, *, id_encoding: _IdEncoding | None = None) -> int:
    """Write `source` to `path` and return the row count. The default `id_encoding` suits the first batch."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = filter(len, source.scan(payloads=True))
    first_batch = next(batches, None)
    id_encoding = id_encoding or _select_id_encoding(first_batch.ids if first_batch else [])
    metadata = {
        "version": EXPORT_FORMAT_VERSION,
        "ids": id_encoding,
        # Adapters and files have these attributes, but `Source` does not require them.
        "metric": getattr(source, "metric", None),
        "text_field": getattr(source, "text_field", None),
    }
    id_type = pa.int64() if id_encoding == "int" else pa.string()
    column_types = (id_type, pa.list_(pa.float32(), source.dim), pa.large_string())
    schema = pa.schema(
        zip(EXPORT_COLUMNS, column_types, strict=True), {EXPORT_METADATA_KEY: json.dumps(metadata)}
    )
    row_count = 0
    with (
        path.open("wb") as stream,
        pq.ParquetWriter(stream, schema, use_dictionary=False, write_page_checksum=True) as writer,
    ):
        for rows in chain([first_batch] if first_batch else [], batches):
            if id_encoding not in ("json", _select_id_encoding(rows.ids)):
                raise _IdEncodingError
            ids = list(map(_encode_json, rows.ids)) if id_encoding == "json" else rows.ids
            values = pa.array(rows.vectors.ravel(), pa.float32())
            vectors = pa.FixedSizeListArray.from_arrays(values, source.dim)
            payloads = list(map(_encode_json, rows.payloads))
            writer.write_batch(pa.record_batch([ids, vectors, payloads], schema=schema))
            row_count += len(rows)
    return row_count


def _select_id_encoding(ids: Iterable[Id]) -> _IdEncoding:
    if all(map(is_int64, ids)):
        return "int"
    return "string" if all(isinstance(row_id, str) for row_id in ids) else "json"


def _encode_json(value: object) -> str:
    return json.dumps(value, default=convert_payload_value)  # orjson rejects integers above 64 bits
