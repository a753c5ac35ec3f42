"""Path validation and atomic writes."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from slimvec.errors import InputError, mask_credentials

_EXPLICIT_PATH_PATTERN = re.compile(r"\.{0,2}/(?!/)|~|[A-Za-z]:[\\/](?!/)")
_CONNECTION_STRING_PATTERN = re.compile(
    r"""
      ://
    | ^\W* (?:jdbc|postgres|postgresql|pgvector|qdrant|https?) (?:\+\w+)? (?::|;?//)
    | ^\W* (?:localhost|\d+(?:\.\d+){3}) :\d+ (?:/|$)
    | : [^/]* @                       # user:password@host
    | (?:^|//|^postgres\w*/) [^/]* : .* @  # the same, with a slash in the password
    | password \s* =
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def parse_path(name: str, value: str | os.PathLike[str]) -> Path:
    """Return `value` with `~` expanded. Raise `InputError`, naming `name`, if it is not a usable path."""
    text = os.fsdecode(value)
    description = f"{name} is {mask_credentials(text)!r:.200}"
    if "\0" in text:
        raise InputError(f"{description}; a path cannot contain a NUL character")
    if (
        not _EXPLICIT_PATH_PATTERN.match(text)
        and _CONNECTION_STRING_PATTERN.search(text)
        and not os.path.lexists(text)
    ):
        raise InputError(
            f"{description}, which is a malformed or misplaced URL; a database URL starts with "
            "postgresql://, http:// or https://, and a path with such a name must be absolute"
        )
    try:
        return Path(text).expanduser()
    except RuntimeError as error:
        raise InputError(f"{description}, whose leading ~ names no user's home directory") from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path at which to create a file or a directory, then sync it and rename it to `path`.

    A file replaces an existing file, and a directory replaces only an empty directory. The caller syncs
    the files inside a directory. On an exception, `path` is unchanged and the temporary path is removed.
    """
    temporary_path = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        yield temporary_path
        if temporary_path.is_dir():
            sync_directory(temporary_path)
            if os.name == "nt" and path.is_dir():
                path.rmdir()  # Windows cannot rename onto a directory
        else:
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
        with suppress(PermissionError):  # the parent can be writable and not readable
            sync_directory(path.parent)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)
        with suppress(OSError):
            temporary_path.unlink()


def sync_directory(path: Path) -> None:
    """Flush the entries of the directory `path` to disk. Windows has no such call."""
    if os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
