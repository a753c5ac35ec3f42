"""Reads ids, vectors and payloads from delimited text."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from slimvec.files.parsing.column_types import CellValue, ColumnType, parse_integer
from slimvec.files.parsing.columns import UNNAMED_PREFIX, ColumnOptions
from slimvec.files.parsing.errors import create_row_describer, translate_read_errors
from slimvec.files.parsing.ids import convert_ids, parse_float_id
from slimvec.files.parsing.summary_rows import SummaryRowDetector, is_summary_label
from slimvec.files.parsing.text import NULL_MARKER, Record, open_text, parse_records
from slimvec.files.parsing.vectors import normalize_vector_text, parse_vectors
from slimvec.files.readers.csv.copy_text import is_copy_text, unescape_cell
from slimvec.files.readers.csv.header import is_comment_footer, is_psql_footer
from slimvec.files.readers.csv.layout import infer_layout, pad_record
from slimvec.files.readers.protocol import Batch, Reader
from slimvec.model.rows import Payload, get_batch_size


@dataclass
class _TableTypes:
    id_type: ColumnType = field(default_factory=lambda: ColumnType((parse_integer, parse_float_id)))
    payload_types: defaultdict[str, ColumnType] = field(default_factory=lambda: defaultdict(ColumnType))


class _ParsedRow(NamedTuple):
    """A record with its vector as one string, because a string per number would use too much memory."""

    line_number: int
    id_value: CellValue
    vector_text: str
    payload: Payload
    has_payload_label: bool


class CsvReader(Reader):
    """Reads one file. Call `share_column_types` before `read_batches`."""

    _infer_types: Callable[[bool], _TableTypes]

    def __init__(self, path: Path, options: ColumnOptions) -> None:
        self.path = path
        self.dimension = 0
        layout = infer_layout(path, options)
        if layout is None:
            return
        self._layout = layout
        self.columns = layout.columns
        self.dimension = self.columns.dimension
        indexes = {name: index for index, name in enumerate(layout.names)}
        self._id_index = None if self.columns.id_column is None else indexes[self.columns.id_column]
        self._get_vector_cells = itemgetter(*(indexes[name] for name in self.columns.vector_columns))
        self._payload_indexes = {name: indexes[name] for name in self.columns.payload_columns}

    def read_batches(self, *, include_payloads: bool) -> Iterator[Batch]:
        # Not a generator: type inference reads other parts, whose errors must not get this part's path.
        types = self._infer_types(include_payloads)
        records = self._read_records()
        rows = (self._parse_row(record, types, include_payloads=include_payloads) for record in records)
        return self._build_batches(rows)

    def _build_batches(self, parsed_rows: Iterator[_ParsedRow]) -> Iterator[Batch]:
        summary_detector = SummaryRowDetector(self.dimension)
        for rows in batched(parsed_rows, get_batch_size(self.dimension), strict=False):
            line_numbers = [row.line_number for row in rows]
            ids = None
            if self._id_index is not None:
                ids = convert_ids([row.id_value for row in rows], create_row_describer("line", line_numbers))
            describe_row = create_row_describer("line", line_numbers, ids)
            vectors = parse_vectors([row.vector_text for row in rows], self.dimension, describe_row)
            if self.columns.has_dimension_columns:
                has_label = [row.has_payload_label for row in rows]
                summary_detector.validate_batch(ids, vectors, describe_row, has_payload_label=has_label)
            yield Batch(ids, vectors, [row.payload for row in rows])

    def _parse_row(self, record: Record, types: _TableTypes, *, include_payloads: bool) -> _ParsedRow:
        cells = record.cells
        id_value, has_label = None, False
        if self._id_index is not None:
            id_value = types.id_type.convert_cell(self._decode_cell(cells[self._id_index]))
        elif self.columns.has_dimension_columns:
            has_label = any(is_summary_label(cells[index]) for index in self._payload_indexes.values())
        payload = self._parse_payload(cells, types) if include_payloads else {}
        return _ParsedRow(record.line_number, id_value, self._get_vector_text(cells), payload, has_label)

    def _parse_payload(self, cells: list[str], types: _TableTypes) -> Payload:
        payload = {}
        for name, index in self._payload_indexes.items():
            cell = self._decode_cell(cells[index])
            if cell or not name.startswith(UNNAMED_PREFIX):  # trailing delimiters add empty unnamed columns
                payload[name] = types.payload_types[name].convert_cell(cell)
        return payload

    def _get_vector_text(self, cells: list[str]) -> str:
        vector_cells = self._get_vector_cells(cells)
        if isinstance(vector_cells, str):
            return "" if vector_cells == NULL_MARKER else normalize_vector_text(vector_cells)
        return ";".join(vector_cells).replace(",", ".")

    def _decode_cell(self, cell: str) -> str | None:
        if self._layout.is_padded:
            cell = cell.strip()
        if cell == NULL_MARKER:
            return None
        return unescape_cell(cell) if self._is_copy_text else cell

    def _observe_cells(self, types: _TableTypes, *, include_payloads: bool) -> None:
        """Pass the id and payload cells to `types`, until all of their columns are known to be text."""
        payload_indexes = self._payload_indexes if include_payloads else {}
        undecided_types = {index: types.payload_types[name] for name, index in payload_indexes.items()}
        if self._id_index is not None:
            undecided_types[self._id_index] = types.id_type
        for record in self._read_records():
            undecided_types = {
                index: column_type
                for index, column_type in undecided_types.items()
                if not column_type.is_text
            }
            if not undecided_types:
                return
            for index, column_type in undecided_types.items():
                column_type.observe_cell(self._decode_cell(record.cells[index]))

    @cached_property
    def _is_copy_text(self) -> bool:
        return self._layout.delimiter == "\t" and is_copy_text(self.path)

    def _read_records(self) -> Iterator[Record]:
        """Yield the data rows, each with a cell for every column."""
        layout = self._layout
        with open_text(self.path) as lines:
            records = parse_records(
                lines, layout.delimiter, is_padded=layout.is_padded, is_quoted=not self._is_copy_text
            )
            for record in filter(self._is_data_row, records):
                is_complete = len(record.cells) == len(layout.names)
                yield record if is_complete else pad_record(record, layout.names, layout.delimiter)

    def _is_data_row(self, record: Record) -> bool:
        header = self._layout.header
        # Concatenated files repeat their header.
        if record.line_number <= header.line_number or record.cells == header.cells or is_psql_footer(record):
            return False
        return not (self.columns.has_dimension_columns and is_comment_footer(record, len(self._layout.names)))


def share_column_types(readers: Sequence[CsvReader]) -> None:
    """Give each column one type in all `readers`, inferred in one pass before the first scan."""

    @cache
    def infer_types(include_payloads: bool) -> _TableTypes:
        types = _TableTypes()
        for reader in readers:
            if reader.dimension:
                with translate_read_errors(reader.path):
                    reader._observe_cells(types, include_payloads=include_payloads)
        return types

    for reader in readers:
        reader._infer_types = infer_types
