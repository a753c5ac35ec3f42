"""Reads ids, vectors and payloads from JSON and JSON Lines."""

import json
import re
import struct
import sys
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnAssignment, ColumnOptions, assign_columns, normalize_name
from slimvec.files.parsing.errors import append_id
from slimvec.files.parsing.ids import convert_ids
from slimvec.files.parsing.payloads import convert_payload_value
from slimvec.files.parsing.summary_rows import SummaryRowDetector
from slimvec.files.parsing.vectors import (
    copy_as_float32,
    create_value_error,
    normalize_vector_text,
    parse_vectors,
    validate_dimensions,
)
from slimvec.files.readers.json.objects import RowObject, read_row_objects
from slimvec.files.readers.json.tables import JsonObject, infer_json_dimension
from slimvec.files.readers.protocol import Batch, Reader
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import Payload, get_batch_size

_SAMPLE_ROW_COUNT = 20
_LARGE_FLOAT = re.compile(rb"\de\+?\d\d")


class _ParsedRow(NamedTuple):
    location: str
    id_value: object
    vector: Float32Array
    payload: Payload


class JsonReader(Reader):
    """Reads one file. The id and vector fields are inferred from its first rows."""

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        self.path = path
        self.dimension = 0
        self._options = options
        sample = [row.fields for row in islice(read_row_objects(path, options), _SAMPLE_ROW_COUNT)]
        if sample:
            self.columns = _assign_fields(sample, options)
            self.dimension = self.columns.dimension

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        row_objects = read_row_objects(self.path, self._options)
        parsed_rows = (self._parse_row(row, include_payloads=include_payloads) for row in row_objects)
        summary_detector = SummaryRowDetector(self.dimension)
        for rows in batched(parsed_rows, get_batch_size(self.dimension), strict=False):
            describe_row = [row.location for row in rows].__getitem__
            ids = None
            if self.columns.id_column is not None:
                ids = convert_ids([row.id_value for row in rows], describe_row)
            vectors = np.stack([row.vector for row in rows])
            if self.columns.has_dimension_columns:
                summary_detector.validate_batch(ids, vectors, describe_row)
            yield Batch(ids, vectors, [row.payload for row in rows] if include_payloads else None)

    def _parse_row(self, row: RowObject, *, include_payloads: bool) -> _ParsedRow:
        fields, id_field = row.fields, self.columns.id_column
        values = [fields.pop(name, None) for name in self.columns.vector_columns]
        vector_value = values if self.columns.has_dimension_columns else values[0]
        if row.text and _may_have_rounded_integer(fields if include_payloads else fields.get(id_field or "")):
            exact_fields = json.loads(row.text)
            fields = {name: exact_fields.get(name, value) for name, value in fields.items()}
        if id_field is None:
            _reject_late_id_field(fields, row.location)
        id_value = None if id_field is None else fields.pop(id_field, None)
        vector = _convert_vector(vector_value, self.dimension, append_id(row.location, id_value))
        payload = {name: convert_payload_value(fields[name]) for name in fields} if include_payloads else {}
        return _ParsedRow(row.location, id_value, vector, payload)


def _assign_fields(sample: Sequence[JsonObject], options: ColumnOptions) -> ColumnAssignment:
    names = list(dict.fromkeys(name for fields in sample for name in fields))
    list_dimensions = {
        name: dimension
        for fields in reversed(sample)  # so that the first vector determines the dimension
        for name, value in fields.items()
        if (dimension := infer_json_dimension(value))
    }
    numeric_names = set()
    if not list_dimensions:  # beside a list, numbered fields are payload
        numeric_names = {name for name, value in sample[0].items() if type(value) in (int, float)}
    return assign_columns(names, options, list_dimensions=list_dimensions, numeric_names=numeric_names)


def _may_have_rounded_integer(value: object) -> bool:
    """Return whether `value` has a large float, which is how orjson parses an integer above 64 bits."""
    try:
        return _LARGE_FLOAT.search(orjson.dumps(value)) is not None
    except orjson.JSONEncodeError:  # the standard library parsed this value, without rounding
        return False


def _reject_late_id_field(fields: JsonObject, location: str) -> None:
    for name in fields:
        if normalize_name(name) == "id":
            raise InputError(
                f"{location} has the field {name!r} and the first rows do not; expected it in every row"
            )


def _convert_vector(value: object, dimension: int, location: str) -> Float32Array:
    """Convert a list of numbers, or its text, to an array (D,)."""
    if isinstance(value, str):
        return parse_vectors([normalize_vector_text(value)], dimension, lambda _: location).ravel()
    items = value if isinstance(value, list) else []
    if len(items) != dimension:
        validate_dimensions([len(items)], dimension, lambda _: location)
    try:
        # Unlike `np.array`, `struct.pack` rejects None and numeric strings.
        return copy_as_float32(np.frombuffer(struct.pack(f"{dimension}d", *items)))
    except (struct.error, OverflowError) as error:
        invalid_item = next(
            item for item in items if not isinstance(item, int | float) or abs(item) > sys.float_info.max
        )
        raise create_value_error(location, json.dumps(invalid_item)) from error
