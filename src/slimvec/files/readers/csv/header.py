"""Distinguishes the header, the comments and the footer of delimited text from its data rows."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from slimvec.errors import InputError
from slimvec.files.parsing.column_types import parse_integer
from slimvec.files.parsing.columns import ColumnOptions, is_conventional_name
from slimvec.files.parsing.text import Record, parse_records
from slimvec.files.parsing.vectors import infer_text_dimension, is_number

DELIMITERS = ",\t;| "
COMMENT_PREFIX = "# "  # the default of `np.savetxt`

_VECTOR_CELL_WEIGHT = 2  # a vector in one cell scores more than the same text split at its commas
_MIN_ONE_BASED_COLUMN_COUNT = 9  # a short `1,2,3` is more likely data
_PSQL_FOOTER = re.compile(r"\(\d+ rows?\)")
_SIGNED_DIGITS = re.compile(r"-?\d+")


def compute_numeric_score(record: Record) -> int:
    """Return a weighted count of the numbers in `record`. An unsplit line counts only if it is bracketed."""
    if len(record.cells) == 1 and not record.cells[0].startswith(("[", "{", "(")):
        return 0
    return sum(
        1 if is_number(cell) else _VECTOR_CELL_WEIGHT * infer_text_dimension(cell) for cell in record.cells
    )


def is_numbered_header(record: Record) -> bool:
    """Return whether the numbers in `record` are consecutive column numbers, as pandas writes by default."""
    numeric_cells = list(filter(_is_numeric_cell, record.get_nonblank_cells()))
    cell_count = len(numeric_cells)
    may_start_at_one = cell_count >= _MIN_ONE_BASED_COLUMN_COUNT or _count_conventional_names(record)
    starts = (0, 1) if may_start_at_one else (0,)
    numberings = (set(map(str, range(start, start + cell_count))) for start in starts)
    return cell_count > 1 and set(numeric_cells) in numberings


def is_word2vec_header(record: Record, dimension: int) -> bool:
    """Return whether `record` is a row count followed by `dimension`."""
    return record.cells[0].isdecimal() and record.get_nonblank_cells()[1:] == [str(dimension)]


def has_header(records: Sequence[Record]) -> bool:
    """Return whether `records` has a header directly above a vector row with the same number of cells."""
    return any(
        len(record.cells) == len(row.cells) > 1
        and compute_numeric_score(row) > 1
        and select_header([record], row)
        for record, row in pairwise(records)
    )


def select_header(records: Sequence[Record], first_row: Record) -> Record | None:
    """Return the header among the `records` above `first_row`. The others are titles or invalid rows."""
    column_count = len(first_row.get_nonblank_cells())

    def rank_header(record: Record) -> tuple[bool, int, int]:
        # A title or a note has fewer nonblank cells than the header, which may omit only the index's name.
        name_count = len(record.get_nonblank_cells())
        return name_count >= column_count - 1, _count_conventional_names(record), name_count

    candidates = (record for record in records if _is_header_candidate(record, first_row))
    return max(candidates, key=rank_header, default=None)


def is_comment_line(line: str) -> bool:
    """Return whether `line` is a comment, rather than a row whose id starts with `# `."""
    if not line.startswith(COMMENT_PREFIX):
        return False
    uncommented_lines = [line.removeprefix(COMMENT_PREFIX)]
    return not any(
        compute_numeric_score(record) > 1
        and not is_numbered_header(record)
        and all(map(_is_numeric_cell, record.cells[1:]))
        for delimiter in DELIMITERS.replace(" ", "")
        for record in parse_records(uncommented_lines, delimiter, is_padded=True, strict=False)
    )


def parse_comment_names(comment: str, delimiter: str, first_row: Record) -> list[str]:
    """Return the names in `comment` if it has one for each cell of `first_row`, or else an empty list."""
    nonblank_count = len(first_row.get_nonblank_cells())
    # `np.savetxt` writes `header` verbatim, so its delimiter may differ from that of the rows.
    for candidate in delimiter + DELIMITERS:
        for record in parse_records([comment], candidate, is_padded=True, strict=False):
            if (
                len(record.cells) == len(first_row.cells)
                or len(record.get_nonblank_cells()) == nonblank_count
            ):
                return record.cells
    return []


def is_psql_footer(record: Record) -> bool:
    """Return whether `record` is the row count that psql prints below a result."""
    return record.cells[0].startswith("(") and _PSQL_FOOTER.fullmatch(" ".join(record.cells)) is not None


def is_comment_footer(record: Record, column_count: int) -> bool:
    """Return whether `record` is a line of `np.savetxt`'s footer, not a row whose id starts with #."""
    is_comment = record.cells[0] == "#" or record.cells[0].startswith(COMMENT_PREFIX)
    return (
        is_comment and len(record.cells) != column_count and 2 * compute_numeric_score(record) < column_count
    )


def generate_column_names(
    rows: Sequence[Record],
    options: ColumnOptions,
    *,
    list_indexes: Collection[int],
    numeric_indexes: set[int],
) -> list[str]:
    """Return names for `rows` that have no header. Raise `InputError` unless the id is unambiguous."""
    column_count = max(index for index, cell in enumerate(rows[0].cells) if cell.strip()) + 1
    if len(list_indexes) == 1 and column_count <= 2:
        return ["vector" if index in list_indexes else "id" for index in range(column_count)]
    if not list_indexes and numeric_indexes >= set(range(1, column_count)) and options.id_column is None:
        dimension_names = [str(index) for index in range(column_count)]
        first_cells = [row.cells[0].strip() for row in rows]
        if 0 not in numeric_indexes:
            return ["id", *dimension_names[1:]]
        if all(map(is_number, first_cells)) and not all(map(_SIGNED_DIGITS.fullmatch, first_cells)):
            return dimension_names
        is_unique = len(set(first_cells)) == len(first_cells) > 1
        if is_unique and all(map(_has_noninteger_value, rows)):
            return ["id", *dimension_names[1:]]
    raise InputError(
        f"found no header above line {rows[0].line_number}, and cannot distinguish the id from the vector; "
        "add a header such as id,vector or id,dim_0,dim_1 (in psql, \\copy ... WITH (FORMAT csv, HEADER))"
    )


def _is_header_candidate(record: Record, first_row: Record) -> bool:
    if is_numbered_header(record):
        return True
    has_enough_names = len(record.get_nonblank_cells()) >= min(2, len(first_row.get_nonblank_cells()))
    has_unnamed_index = len(record.cells) == len(first_row.cells) == 2 and not record.cells[0]  # `,vector`
    is_text = not compute_numeric_score(record) or _count_conventional_names(record) > 0
    return (has_enough_names or has_unnamed_index) and is_text


def _is_numeric_cell(cell: str) -> bool:
    """Return whether `cell` is a number or a vector."""
    return is_number(cell) or infer_text_dimension(cell) > 0


def _count_conventional_names(record: Record) -> int:
    return sum(map(is_conventional_name, record.cells))


def _has_noninteger_value(row: Record) -> bool:
    """Return whether a cell after the first is not an integer."""
    return any(parse_integer(cell) is None for cell in row.get_nonblank_cells()[1:])
