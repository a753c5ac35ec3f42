"""A store's directory, and the check that its paths still name the files that were opened."""

import io
import os
import weakref
from contextlib import suppress
from pathlib import Path

from slimvec.errors import InputError, StateError
from slimvec.filesystem import parse_path

DATABASE_FILE = "store.sqlite"
WAL_FILE = f"{DATABASE_FILE}-wal"
SHARED_MEMORY_FILE = f"{DATABASE_FILE}-shm"
VECTORS_FILE = "vectors.bin"
GENERATION_FILE = "generation.bin"
LIFECYCLE_LOCK_FILE = "coordinator.lock"
DATABASE_FILE_MODE = 0o644
_READ_WRITE_BY_ALL = 0o666
_READ_WRITE_BY_OWNER = 0o600

type FileIdentity = tuple[int, int]  # (device, inode)


class StoreReplacedError(StateError):
    """A file of an open store was moved, deleted or replaced."""


class StoreDirectory:
    """Opens a store's files by name, and raises `StoreReplacedError` instead of opening another store's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._identities = {DATABASE_FILE: get_file_identity(path / DATABASE_FILE)}
        # A new file is no more accessible than the database.
        self._file_mode = (path / DATABASE_FILE).stat().st_mode & _READ_WRITE_BY_ALL | _READ_WRITE_BY_OWNER
        self._descriptors: list[int] = []
        self.close = weakref.finalize(self, _close_descriptors, self._descriptors)

    def track_file(self, name: str, *, create: bool) -> None:
        """Add `name`, if it exists, to the files that `verify_files` checks."""
        with suppress(FileNotFoundError), self.open_file(name, "rb", create=create) as file:
            # An open descriptor keeps the file system from reusing the inode number for a replacement.
            self._descriptors.append(os.dup(file.fileno()))
            self._identities[name] = get_file_identity(file.fileno())

    def open_file(self, name: str, mode: str, *, create: bool = False) -> io.FileIO:
        """Open `name` unbuffered. The second check covers a rename between the first check and the open."""
        self.verify_files()
        extra_flags = os.O_CREAT if create else 0
        file = io.FileIO(
            self.path / name,
            mode,
            opener=lambda path, flags: os.open(path, flags | extra_flags, self._file_mode),
        )
        try:
            self.verify_files()
        except BaseException:
            file.close()
            raise
        return file

    def verify_files(self, extra_identities: dict[str, FileIdentity | None] | None = None) -> None:
        """Raise `StoreReplacedError` unless each tracked name, and each extra one, has its known inode."""
        for name, identity in (self._identities | (extra_identities or {})).items():
            if get_file_identity(f"{self.path}/{name}") != identity:
                raise StoreReplacedError(
                    f"{name} in the store {self.path} was moved, deleted or replaced while the store was "
                    "open; nothing was written; close the collection and open it again"
                )


def get_file_identity(file: str | Path | int) -> FileIdentity | None:
    """Return the identity of a path or a descriptor, or None if the path does not exist."""
    try:
        status = os.stat(file)  # noqa: PTH116 (Path takes no descriptor)
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_dev, status.st_ino


def resolve_directory_path(name: str, value: str | os.PathLike[str]) -> Path:
    """Return the parameter `name` as an absolute path. Raise `InputError` if it cannot name a directory."""
    path = parse_path(name, value).absolute()
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise InputError(f"{name} is {str(path)!a}, which the file system cannot encode") from error
    return path


def get_codes_file_name(version_name: str) -> str:
    return f"codes-{version_name}.bin"


def _close_descriptors(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())
