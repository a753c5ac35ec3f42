"""Reads relevance labels (qrels) and query slices."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from slimvec.errors import InputError
from slimvec.files.parsing.columns import normalize_name
from slimvec.files.parsing.errors import translate_read_errors
from slimvec.files.parsing.ids import parse_float_id
from slimvec.files.parsing.text import NULL_MARKER, Record, open_text, parse_records
from slimvec.files.parsing.vectors import is_number
from slimvec.filesystem import parse_path
from slimvec.model.types import PathLike

_QUERY_NAMES = {"queryid", "query", "qid", "topic", "topicid", "questionid"}
_DOCUMENT_NAMES = {"corpusid", "docid", "doc", "docno", "document", "documentid", "passageid", "pid", "did"}
_GRADE_NAMES = {"score", "relevance", "rel", "grade", "label"}
_SLICE_NAMES = {"slice", "slicename", "group", "category", "segment", "tag", "name", "type", "label"}
_DELIMITERS = "\t,;|"
_SAMPLE_LINE_COUNT = 100
_TREC_COLUMN_COUNT = 4
_MAX_TREC_ITERATIONS = 20  # with more distinct values, the second column holds ids


class _TableSchema(NamedTuple):
    """The required columns of a table. All but the last hold ids."""

    accepted_names: Sequence[set[str]]  # for each required column
    indexes_by_column_count: dict[int, list[int]]  # for a table without a header
    description: str


class _Table(NamedTuple):
    rows: list[Record]
    column_count: int
    required_indexes: list[int]


_QRELS_SCHEMA = _TableSchema(
    (_QUERY_NAMES, _DOCUMENT_NAMES, _GRADE_NAMES),
    {3: [0, 1, 2], _TREC_COLUMN_COUNT: [0, 2, 3]},
    "query-id, corpus-id and score (BEIR), or query, 0, document and grade (TREC)",
)
_SLICES_SCHEMA = _TableSchema((_QUERY_NAMES | {"id"}, _SLICE_NAMES), {2: [0, 1]}, "query-id and slice")


def read_qrels(path: PathLike) -> dict[str, dict[str, int]]:
    """Read relevance labels from delimited text, with or without a header.

    Args:
        path: A file with the columns query id, document id and grade (BEIR), or query id, iteration,
            document id and grade (TREC).

    Returns:
        The grades, by query id and then by document id. Ids are strings.

    Raises:
        InputError: The file is unreadable or empty, a row is invalid, or two rows have conflicting grades.
    """
    path = parse_path("path", path)
    qrels: dict[str, dict[str, int]] = {}
    with translate_read_errors(path):
        for line_number, (query_id, document_id, grade_text) in _read_required_cells(path, _QRELS_SCHEMA):
            grade = _parse_grade(grade_text, line_number)
            earlier_grade = qrels.setdefault(query_id, {}).setdefault(document_id, grade)
            if earlier_grade != grade:
                raise InputError(
                    f"line {line_number} grades document {document_id!r:.80} {grade_text} for query "
                    f"{query_id!r:.80}, and an earlier line grades it {earlier_grade}; keep one"
                )
    return qrels


def read_slices(path: PathLike) -> dict[str, list[str]]:
    """Read named subsets of the queries from delimited text, with or without a header.

    Args:
        path: A file with the columns query id and slice name. A query may be in several slices.

    Returns:
        The query ids, as strings, by slice name. Names that differ only in letter case or spacing are one
        slice, under the first spelling.

    Raises:
        InputError: The file is unreadable or empty, or a row is invalid.
    """
    path = parse_path("path", path)
    first_spellings: dict[str, str] = {}
    slices: dict[str, list[str]] = {}
    with translate_read_errors(path):
        for _, (query_id, name) in _read_required_cells(path, _SLICES_SCHEMA):
            name = " ".join(unicodedata.normalize("NFKC", name).split())
            name = first_spellings.setdefault(name.casefold(), name)
            slices.setdefault(name, []).append(query_id)
    return {name: list(dict.fromkeys(query_ids)) for name, query_ids in slices.items()}


def _parse_grade(text: str, line_number: int) -> int:
    if is_number(text) and (grade := float(text.replace(",", "."))).is_integer():
        return int(grade)
    raise InputError(f"line {line_number} has the grade {text!r:.40}; expected an integer")


def _read_required_cells(path: Path, schema: _TableSchema) -> list[Record]:
    """Return the rows, each with only the required cells, in the order of `schema`."""
    records = _read_records(path, _infer_delimiter(path, schema))
    rows, column_count, indexes = _parse_with_header(records, schema) or _parse_by_position(records, schema)
    if not rows:
        raise InputError(f"the file has no rows; expected {schema.description}")
    for line_number, cells in rows:
        has_valid_length = max(indexes) < len(cells) <= column_count
        if not has_valid_length or any(cells[index] in ("", NULL_MARKER) for index in indexes):
            raise InputError(
                f"line {line_number} has the cells {cells!r:.120}; expected {schema.description}"
            )
    for id_index in indexes[:-1]:
        _normalize_float_ids(rows, id_index)
    return [Record(line_number, [cells[index] for index in indexes]) for line_number, cells in rows]


def _infer_delimiter(path: Path, schema: _TableSchema) -> str:
    """Return the delimiter that yields the most complete rows, or a space if those are under half."""
    with open_text(path) as lines:
        sample_lines = list(islice(lines, _SAMPLE_LINE_COUNT))
    samples = {
        delimiter: list(parse_records(sample_lines, delimiter, is_padded=True, strict=False))
        for delimiter in _DELIMITERS
    }

    def count_complete_rows(delimiter: str) -> int:
        required_count = len(schema.accepted_names)
        return sum(len(record.get_nonblank_cells()) >= required_count for record in samples[delimiter])

    delimiter = max(samples, key=count_complete_rows)
    if 2 * count_complete_rows(delimiter) >= len(samples[delimiter]):
        return delimiter
    has_header = any(_match_header(record, schema) for record in samples[delimiter])
    return delimiter if has_header else " "


def _read_records(path: Path, delimiter: str) -> list[Record]:
    with open_text(path) as stream:
        # TREC files mix tabs and spaces.
        lines = (line.replace("\t", " ") for line in stream) if delimiter == " " else stream
        records = parse_records(lines, delimiter, is_padded=True)
        return [Record(line_number, _trim_cells(cells)) for line_number, cells in records]


def _trim_cells(cells: list[str]) -> list[str]:
    """Strip each cell, and drop the trailing blank cells."""
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _match_header(record: Record, schema: _TableSchema) -> list[int]:
    """Return the index of each required column, or an empty list if `record` is not a header."""
    names = list(map(normalize_name, record.cells))
    indexes = []
    for accepted_names in schema.accepted_names:
        candidates = [index for index, name in enumerate(names) if name in accepted_names]
        if not candidates:
            return []
        # Beside `query_id`, a column `query` holds the text.
        indexes.append(max(candidates, key=lambda index: names[index].endswith("id")))
    return indexes


def _parse_with_header(records: list[Record], schema: _TableSchema) -> _Table | None:
    for position, header in enumerate(records[:_SAMPLE_LINE_COUNT]):
        if indexes := _match_header(header, schema):
            rows = [row for row in records[position + 1 :] if row.cells != header.cells]
            return _Table(rows, len(header.cells), indexes)
    return None


def _parse_by_position(rows: list[Record], schema: _TableSchema) -> _Table:
    row_lengths = Counter(len(row.cells) for row in rows)
    column_count = max(row_lengths, key=row_lengths.__getitem__, default=len(schema.accepted_names))
    if column_count not in schema.indexes_by_column_count:
        raise InputError(
            f"the rows have {column_count} columns and no known header; expected {schema.description}"
        )
    first_cells = rows[0].cells if rows else []
    if len(first_cells) == column_count and normalize_name(first_cells[0]) in schema.accepted_names[0]:
        rows = rows[1:]  # a header in which only the first name is known
    if column_count == _TREC_COLUMN_COUNT:
        iterations = {row.cells[1] for row in rows if len(row.cells) == column_count}
        if len(iterations) > _MAX_TREC_ITERATIONS:
            raise InputError(
                f"the second of the four columns is not TREC's iteration; expected {schema.description}"
            )
    return _Table(rows, column_count, schema.indexes_by_column_count[column_count])


def _normalize_float_ids(rows: list[Record], index: int) -> None:
    """Replace `100.0` with `100` in column `index` if all of its ids are floats, as in a vector file."""
    if all(parse_float_id(row.cells[index]) is not None for row in rows):
        for row in rows:
            row.cells[index] = str(parse_float_id(row.cells[index]))
