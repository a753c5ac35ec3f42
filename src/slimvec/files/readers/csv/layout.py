"""Infers the delimiter, the header and the columns of delimited text from its first records."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from slimvec.errors import InputError
from slimvec.files.parsing.columns import UNNAMED_PREFIX, ColumnAssignment, ColumnOptions, assign_columns
from slimvec.files.parsing.text import Record, open_text, parse_records
from slimvec.files.parsing.vectors import infer_text_dimension, is_number
from slimvec.files.readers.csv.header import (
    COMMENT_PREFIX,
    DELIMITERS,
    compute_numeric_score,
    generate_column_names,
    has_header,
    is_comment_footer,
    is_comment_line,
    is_numbered_header,
    is_psql_footer,
    is_word2vec_header,
    parse_comment_names,
    select_header,
)

_SAMPLE_RECORD_COUNT = 20
_MAX_SAMPLE_LINES = 20_000  # under a wrong delimiter, an unmatched quote can make the whole file one record
_NO_HEADER = Record(0, [])


class CsvLayout(NamedTuple):
    """How to parse a file. Its rows start after `header`, which has no cells if there are no names."""

    delimiter: str
    is_padded: bool
    header: Record
    names: list[str]
    columns: ColumnAssignment


def infer_layout(path: Path, options: ColumnOptions) -> CsvLayout | None:
    """Return the layout of the file `path`, or None if it has no rows."""
    with open_text(path) as lines:
        comments = list(takewhile(is_comment_line, lines))
    samples = {
        delimiter: list(_read_sample(path, delimiter, len(comments), is_padded=True))
        for delimiter in DELIMITERS
    }
    delimiter = max(samples, key=lambda candidate: _rank_delimiter(candidate, samples[candidate]))
    sample = samples[delimiter]
    first_row_index = _find_first_row(sample)
    if first_row_index is None:
        return None
    rows = _drop_footers(sample[first_row_index:])
    if not rows:
        return None
    header = select_header(sample[:first_row_index], rows[0])

    # Spaces around a cell are data, unless the header, or without one the first row, has them too.
    raw_sample = _read_sample(path, delimiter, len(comments), is_padded=False)
    raw_first_record = next(islice(raw_sample, sample.index(header or rows[0]), None))
    is_padded = delimiter == " " or any(cell != cell.strip() for cell in raw_first_record.cells[1:])

    if comments and not header:
        # `np.savetxt` writes one column per dimension. In other files, `#` is part of the first name.
        has_lists = bool(_infer_list_dimensions(rows))
        comment = comments[-1] if has_lists else comments[-1].removeprefix(COMMENT_PREFIX)
        header = Record(len(comments), parse_comment_names(comment, delimiter, rows[0]))
    names, columns = _infer_columns(header or _NO_HEADER, rows, delimiter, options)
    if not header and first_row_index == 1 and is_word2vec_header(sample[0], columns.dimension):
        header = Record(sample[0].line_number, [])
    return CsvLayout(delimiter, is_padded, header or _NO_HEADER, names, columns)


def pad_record(record: Record, names: list[str], delimiter: str) -> Record:
    """Return `record` with a cell for each name. Raise `InputError` unless only blank cells differ."""
    line_number, cells = record
    has_missing_cells = any(not name.startswith(UNNAMED_PREFIX) for name in names[len(cells) :])
    has_extra_cells = any(cell.strip() for cell in cells[len(names) :])
    if has_missing_cells or has_extra_cells:
        raise InputError(
            f"line {line_number} (starting {cells[0]!r:.40}) has {len(cells)} cells; "
            f"expected {len(names)}, with quotes around any cell that contains {delimiter!r}"
        )
    return Record(line_number, cells + [""] * (len(names) - len(cells)))


def _read_sample(path: Path, delimiter: str, comment_count: int, *, is_padded: bool) -> Iterator[Record]:
    with open_text(path) as lines:
        # Blank lines replace the comments, so that the line numbers stay correct.
        blank_lines = ["\n"] * comment_count
        sample_lines = chain(blank_lines, islice(lines, comment_count, comment_count + _MAX_SAMPLE_LINES))
        records = parse_records(sample_lines, delimiter, is_padded=is_padded, strict=False)
        yield from islice(records, _SAMPLE_RECORD_COUNT)


def _rank_delimiter(delimiter: str, sample: Sequence[Record]) -> tuple[bool, int]:
    """Return a sort key that prefers a delimiter that yields a header, then the one with most numbers."""
    return delimiter != " " and has_header(sample), sum(map(compute_numeric_score, sample))


def _find_first_row(sample: Sequence[Record]) -> int | None:
    """Return the index of the first record with more than half of the highest numeric score."""
    scores = [0 if is_numbered_header(record) else compute_numeric_score(record) for record in sample]
    if not any(scores):
        return 1 if len(sample) > 1 else None  # a header and text, whose error then lists the columns
    return next(index for index, score in enumerate(scores) if 2 * score > max(scores))


def _drop_footers(rows: Sequence[Record]) -> list[Record]:
    column_count = len(rows[0].cells)
    return [row for row in rows if not is_psql_footer(row) and not is_comment_footer(row, column_count)]


def _infer_list_dimensions(rows: Sequence[Record]) -> dict[int, int]:
    """Map the index of each column of vectors to the dimension of its first vector."""
    return {
        index: dimension
        for row in reversed(rows)
        for index, cell in enumerate(row.cells)
        if not is_number(cell) and (dimension := infer_text_dimension(cell))
    }


def _infer_columns(
    header: Record, rows: Sequence[Record], delimiter: str, options: ColumnOptions
) -> tuple[list[str], ColumnAssignment]:
    """Return the names of all columns, and their assignment."""
    list_dimensions = _infer_list_dimensions(rows)
    numeric_indexes = {index for row in rows for index, cell in enumerate(row.cells) if is_number(cell)}
    if header.cells:
        names = [cell.strip() or f"{UNNAMED_PREFIX}{index}" for index, cell in enumerate(header.cells)]
        pad_record(rows[0], names, delimiter)  # an unquoted vector gets this error, not "no vectors"
    else:
        names = generate_column_names(
            rows, options, list_indexes=list_dimensions, numeric_indexes=numeric_indexes
        )
    columns = assign_columns(
        names,
        options,
        list_dimensions={
            name: list_dimensions[index] for index, name in enumerate(names) if index in list_dimensions
        },
        numeric_names={name for index, name in enumerate(names) if index in numeric_indexes},
    )
    return names, columns
