"""Infers the type of a column of text."""

import re
from collections.abc import Callable

from slimvec.files.parsing.payloads import is_exact_float
from slimvec.model.json_values import MAX_INTEGER, MIN_INTEGER

type CellValue = bool | int | float | str | None
type CellParser = Callable[[str], CellValue]  # returns None for text of another type

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]{1,3})?|[eE][-+][0-9]{1,3})")


def parse_integer(text: str) -> int | None:
    """Return the 64-bit integer whose canonical text is `text`, or None, as for `007` and `+7`."""
    return int(text) if _INTEGER.fullmatch(text) and MIN_INTEGER <= int(text) <= MAX_INTEGER else None


def _parse_float(text: str) -> float | None:
    is_number = _FLOAT.fullmatch(text) or parse_integer(text) is not None
    return float(text) if is_number and is_exact_float(text) else None


def _parse_boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


class ColumnType:
    """The first of `parsers` that accepts every cell of a column, or text if there is none."""

    def __init__(
        self, parsers: tuple[CellParser, ...] = (parse_integer, _parse_float, _parse_boolean)
    ) -> None:
        self._parsers = parsers
        self._has_values = False

    @property
    def is_text(self) -> bool:
        """Whether the observed cells have excluded every parser."""
        return not self._parsers

    def observe_cell(self, cell: str | None) -> None:
        """Exclude the parsers that do not accept `cell`."""
        if cell and cell not in ("NaN", "nan"):  # every parser returns None for NaN
            self._has_values = True
            self._parsers = tuple(parse for parse in self._parsers if parse(cell) is not None)

    def convert_cell(self, cell: str | None) -> CellValue:
        """Convert `cell`, after all cells were observed. An empty cell is None, except in a text column."""
        if cell is None or self.is_text or not self._has_values:
            return cell
        return self._parsers[0](cell)
