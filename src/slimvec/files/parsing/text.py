"""Opens text files, and splits delimited text into records."""

import csv
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from slimvec.errors import InputError
from slimvec.files.formats import COMPRESSION_MODULES

NULL_MARKER = "\\N"

_MAX_CELL_LENGTH = 1 << 26  # the text of a large vector exceeds the default of the csv module


class Record(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line_number: int
    cells: list[str]

    def get_nonblank_cells(self) -> list[str]:
        """Return the cells that are not blank, without surrounding whitespace."""
        return [cell.strip() for cell in self.cells if cell.strip()]


def open_text(path: Path) -> IO[str]:
    """Open UTF-8 text, and decompress it if the suffix of `path` specifies a compression."""
    module = importlib.import_module(COMPRESSION_MODULES.get(path.suffix.lower(), "io"))
    stream: IO[str] = module.open(path, "rt", encoding="utf-8-sig", newline="")
    return stream


def parse_records(
    lines: Iterable[str], delimiter: str, *, is_padded: bool, strict: bool = True, is_quoted: bool = True
) -> Iterator[Record]:
    """Yield the records that are not blank. `is_padded` drops the spaces that follow a delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    quote = '"' if is_quoted else None
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=is_padded, strict=strict
    )
    line_number = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Record(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line_number} is truncated or has an unmatched quote ({error}); "
            'expected a cell that starts with " to end with one, and each " inside it to be doubled'
        ) from error
