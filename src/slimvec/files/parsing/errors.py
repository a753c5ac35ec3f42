"""Adds the file, the row and the id to read errors."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression.zstd import ZstdError
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError
from typing import Literal
from zipfile import BadZipFile

from slimvec.errors import Error, InputError

type RowDescriber = Callable[[int], str]  # index in a batch -> location in the file

_MAX_LISTED_NAMES = 12
_READ_ERRORS = (
    OSError,
    ValueError,
    OverflowError,
    EOFError,
    RuntimeError,
    BadZipFile,
    TokenError,
    zlib.error,
    ZstdError,
    LZMAError,
)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Prefix errors with `path`, and convert those of the format libraries to `InputError`."""
    try:
        yield
    except Error as error:
        raise type(error)(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the text is not UTF-8; save the file as UTF-8") from error
    except MemoryError as error:
        raise InputError(f"{path}: a block is corrupt, or too large for memory ({error})") from error
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"it is corrupt, truncated or in another format ({error})"
        raise InputError(f"{path}: cannot read the file: {cause}") from error


def create_row_describer(
    unit: Literal["line", "row"], numbers: Sequence[int], ids: Sequence[object] | None = None
) -> RowDescriber:
    """Return a function that describes a row of a batch as `line 7 (id 'a')`."""
    return lambda index: append_id(f"{unit} {numbers[index]}", None if ids is None else ids[index])


def append_id(location: str, row_id: object) -> str:
    """Return `location` followed by `row_id`, unless that is None."""
    return location if row_id is None else f"{location} (id {row_id!r:.80})"


def format_names(names: Iterable[str]) -> str:
    """Return the first few `names`, quoted, and a count of the others."""
    quoted_names = [f"{name!r:.40}" for name in names]
    text = ", ".join(quoted_names[:_MAX_LISTED_NAMES])
    omitted_count = len(quoted_names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def create_concatenation_error(container: str) -> InputError:
    """Return the error for a file that has more data than its one `container`, such as an array."""
    return InputError(
        f"the file has data outside its {container}, as when several files are appended to one; "
        "save each as a separate file, and pass their directory"
    )
