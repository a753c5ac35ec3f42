"""Writes a command's results to stdout, as text, tables or JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from slimvec.errors import BackendError

_REDIRECTED_LINE_LENGTH = 200  # long enough that no table wraps in a file or a pipe


def escape_control_characters(value: object) -> str:
    """Return `value` as text in which unprintable characters, such as terminal escapes, are escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def format_bytes(byte_count: float) -> str:
    """Return a size in decimal units, such as '307.2 MB'."""
    return decimal(round(byte_count))


def write_output(text: str) -> None:
    """Write `text` to stdout. Raise `BackendError` for a full disk or a closed pipe."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        raise BackendError(f"cannot write to standard output: {error.strerror}") from error


def print_lines(*lines: str) -> None:
    """Print each of `lines`, escaped."""
    write_output("".join(f"{escape_control_characters(line)}\n" for line in lines))


def print_json(data: Mapping[str, object]) -> None:
    """Print `data` as one line of JSON."""
    write_output(json.dumps(data, default=str) + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with every cell escaped."""
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(Text(escape_control_characters(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    console = Console(width=None if Console().is_terminal else _REDIRECTED_LINE_LENGTH)
    with console.capture() as capture:
        console.print(table)
    write_output(capture.get())
