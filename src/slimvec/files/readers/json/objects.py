"""Parses a JSON document or JSON Lines into one object per row."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import orjson

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.text import open_text
from slimvec.files.readers.json.openai_batch import extract_batch_rows, is_batch_result
from slimvec.files.readers.json.tables import JsonObject, extract_rows, infer_json_dimension

_EXCERPT_LENGTH = 40


class RowObject(NamedTuple):
    """The fields of a row. `text` is its line if orjson parsed it, which rounds integers above 64 bits."""

    location: str
    fields: JsonObject
    text: str | None = None


def read_row_objects(path: Path, options: ColumnOptions) -> Iterator[RowObject]:
    """Yield the rows of the file `path`, in any of the supported layouts."""
    with open_text(path) as stream:
        numbered_lines = ((number, text) for number, text in enumerate(stream, 1) if not text.isspace())
        first_line = next(numbered_lines, None)
        if first_line is None:
            return
        line_number, text = first_line
        first_value = _parse_exactly(text, line_number, continuation=stream)
        second_line = next(numbered_lines, None)
        if second_line is None:
            yield from _convert_document(first_value, line_number, options)
            return
        for line_number, text in chain([first_line, second_line], numbered_lines):
            yield from _parse_line(text, line_number, options)


def _convert_document(document: object, line_number: int, options: ColumnOptions) -> Iterator[RowObject]:
    rows = extract_rows(document, options, is_document=True)
    if rows is None:
        yield from _convert_row(document, f"line {line_number}")
        return
    for index, row in enumerate(rows):
        yield from _convert_row(row, f"row {index}")


def _parse_line(text: str, line_number: int, options: ColumnOptions) -> Iterator[RowObject]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:  # Python writes NaN, which strict JSON does not have
        value = _parse_exactly(text, line_number)
    if extract_rows(value, options, is_document=False) is None:
        yield from _convert_row(value, f"line {line_number}", text)
        return
    rows = extract_rows(_parse_exactly(text, line_number), options, is_document=False)
    for index, row in enumerate(rows or ()):
        yield from _convert_row(row, f"line {line_number}, row {index}")


def _convert_row(value: object, location: str, text: str | None = None) -> list[RowObject]:
    """Return the row that `value` is, or several for an OpenAI request with several inputs."""
    if isinstance(value, list) and infer_json_dimension(value):
        return [RowObject(location, {"vector": value})]
    if not isinstance(value, dict):
        raise InputError(
            f"{location} is {json.dumps(value):.40}; expected a JSON object or a list of numbers"
        )
    if is_batch_result(value):
        return [RowObject(location, fields) for fields in extract_batch_rows(value, location)]
    return [RowObject(location, value, text)]


def _parse_exactly(text: str, line_number: int, *, continuation: IO[str] | None = None) -> object:
    """Parse `text` without rounding integers. If its value is incomplete, append all of `continuation`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if continuation and error.pos >= len(text.rstrip()):
            return _parse_exactly(text + continuation.read(), line_number)
        position = min(error.pos, len(text.rstrip()))
        line_number += text.count("\n", 0, position)
        line_start = text.rfind("\n", 0, position) + 1
        excerpt = text[line_start : line_start + _EXCERPT_LENGTH].strip()
        raise InputError(
            f"line {line_number} (starting {excerpt!r}) is not JSON: {error.msg} at column "
            f"{position - line_start + 1}; expected one JSON document, or one object per line"
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"line {line_number} is not JSON: {error}") from error
