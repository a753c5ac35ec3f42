"""The text format of PostgreSQL's COPY: tabs, no quoting, backslash escapes and `\\N` for null."""

import re
from pathlib import Path

from slimvec.errors import InputError
from slimvec.files.parsing.text import NULL_MARKER, open_text

_ESCAPED_CHARACTERS = {"\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPE = re.compile(r"\\([\\bfnrtv])")
_POSTGRES_VECTOR = re.compile(r"[\[{][-+.,e0-9]+[\]}]")
_CSV_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)+"')


def is_copy_text(path: Path) -> bool:
    """Return whether a tab-separated file has a null marker and only syntax that COPY writes.

    Raise `InputError` if it has PostgreSQL's vectors and escapes but no null marker, because a backslash
    may then be either an escape or a literal character.
    """
    has_null = has_postgres_vector = False
    first_escape: str | None = None
    cell_counts = set()
    with open_text(path) as lines:
        for line_number, line in enumerate(lines, 1):
            cell_counts.add(line.count("\t") + 1 if line.strip() else 0)
            if len(cell_counts - {0}) > 1:
                return False
            if "\\" not in line and '""' not in line:
                continue
            for cell in line.rstrip("\r\n").split("\t"):
                if cell == NULL_MARKER:
                    has_null = True
                elif "\\" in _ESCAPE.sub("", cell) or _CSV_QUOTED_CELL.fullmatch(cell):
                    return False
                elif escape := _ESCAPE.search(cell):
                    first_escape = first_escape or f"line {line_number} has {escape[0]}"
                elif _POSTGRES_VECTOR.fullmatch(cell):
                    has_postgres_vector = True
    if first_escape and has_postgres_vector and not has_null:
        raise InputError(
            f"{first_escape}, which is an escape in psql's \\copy text format "
            "and literal text in TSV; save the file as CSV, in psql with \\copy ... WITH (FORMAT csv, HEADER)"
        )
    return has_null


def unescape_cell(cell: str) -> str:
    """Replace COPY's backslash escapes with the characters that they encode."""
    return _ESCAPE.sub(lambda escape: _ESCAPED_CHARACTERS[escape[1]], cell)
