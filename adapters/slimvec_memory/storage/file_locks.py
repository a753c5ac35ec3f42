"""Locks that protect a SQLite connection after its process has lost SQLite's own.

SQLite uses POSIX record locks, and a process loses all of those on a file when it closes any descriptor of
that file, as `shutil.copytree` and `tarfile` do. Linux's open file description (OFD) locks conflict with
POSIX locks but belong to one descriptor. Each connection therefore also holds OFD locks on the byte ranges
that https://sqlite.org/walformat.html defines.
"""

import os
import struct
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from slimvec_memory.storage.directory import (
    DATABASE_FILE,
    SHARED_MEMORY_FILE,
    FileIdentity,
    get_file_identity,
)

HAS_OFD_LOCKS = sys.platform == "linux"
if HAS_OFD_LOCKS:
    import fcntl


class _ByteRange(NamedTuple):
    start: int
    length: int


_FLOCK = struct.Struct("hhqqi0q")  # struct flock: type, whence, start, length, pid
_ENTIRE_FILE = _ByteRange(0, 0)

# In the database file. SQLite deletes the WAL once it can lock its shared range exclusively.
_SQLITE_SHARED = _ByteRange(0x40000002, 510)
# SQLite does not lock the next two bytes.
_CONNECTED = _ByteRange(0x40000200, 1)
_WRITER = _ByteRange(0x40000201, 1)

# In the shared memory file.
_CHECKPOINT_BACKFILL = _ByteRange(123, 1)  # read mark 0, which a checkpoint locks to write the database file
_WAL_READ_MARKS = _ByteRange(124, 4)
_LAST_READ_MARK = _ByteRange(127, 1)  # restarting the WAL needs it; readers can still update the others
_ALL_READ_MARKS = _ByteRange(123, 5)
_DEAD_MAN_SWITCH = _ByteRange(128, 1)  # a process that finds it unlocked truncates the file

_WRITE_VERSION_OFFSET = 18  # in the database header
_WAL_WRITE_VERSION = b"\x02"

# Closing a descriptor would release the POSIX locks of the process's other connections to that file, so
# descriptors are pooled until the last one is returned. The caller serializes access.
_idle_descriptors: defaultdict[FileIdentity | None, list[int]] = defaultdict(list)
_borrowed_counts: Counter[FileIdentity | None] = Counter()


class ConnectionLocks:
    """The OFD locks of one connection. A `try_` method returns False if another client's lock conflicts."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.database_descriptor = _borrow_descriptor(directory / DATABASE_FILE)
        self._shared_memory_descriptor: int | None = None

    def try_lock_open_close(self) -> bool:
        """Exclude other processes' opens and closes, in which SQLite creates or deletes the WAL."""
        try:
            fcntl.flock(self.database_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock_open_close(self) -> None:
        fcntl.flock(self.database_descriptor, fcntl.LOCK_UN)

    def is_wal_database(self) -> bool:
        return os.pread(self.database_descriptor, 1, _WRITE_VERSION_OFFSET) == _WAL_WRITE_VERSION

    def try_lock_database(self) -> bool:
        """Keep other clients from deleting the WAL. It would block a commit in any other journal mode."""
        return all(
            _try_lock(self.database_descriptor, fcntl.F_RDLCK, byte_range)
            for byte_range in (_SQLITE_SHARED, _CONNECTED)
        )

    def try_lock_shared_memory(self) -> bool:
        """Keep other clients from truncating the shared memory file, once SQLite has initialized it."""
        self._shared_memory_descriptor = _borrow_descriptor(self._directory / SHARED_MEMORY_FILE)
        return _try_lock(self._shared_memory_descriptor, fcntl.F_RDLCK, _DEAD_MAN_SWITCH)

    def try_lock_transaction(self, *, exclusive: bool) -> bool:
        """Exclude other writers, or keep checkpoints from overwriting the pages that a reader sees."""
        if exclusive:
            return _try_lock(self.database_descriptor, fcntl.F_WRLCK, _WRITER)
        assert self._shared_memory_descriptor is not None
        if _try_lock(self._shared_memory_descriptor, fcntl.F_RDLCK, _CHECKPOINT_BACKFILL):
            return _try_lock(self._shared_memory_descriptor, fcntl.F_RDLCK, _LAST_READ_MARK)
        # A checkpoint that is already running copies only committed pages, so a reader need not wait for it.
        return _try_lock(self._shared_memory_descriptor, fcntl.F_RDLCK, _WAL_READ_MARKS)

    def unlock_transaction(self, *, exclusive: bool) -> None:
        if exclusive:
            _try_lock(self.database_descriptor, fcntl.F_UNLCK, _WRITER)
        elif self._shared_memory_descriptor is not None:
            _try_lock(self._shared_memory_descriptor, fcntl.F_UNLCK, _ALL_READ_MARKS)

    def has_other_connections(self) -> bool:
        request = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, *_CONNECTED, 0)
        lock_type: int = _FLOCK.unpack(fcntl.fcntl(self.database_descriptor, fcntl.F_OFD_GETLK, request))[0]
        return lock_type != fcntl.F_UNLCK

    def restore_posix_locks(self) -> None:
        """Replace the OFD locks with SQLite's own, so that closing the last connection deletes the WAL."""
        assert self._shared_memory_descriptor is not None
        for descriptor, byte_range in (
            (self.database_descriptor, _SQLITE_SHARED),
            (self._shared_memory_descriptor, _DEAD_MAN_SWITCH),
        ):
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, byte_range.length, byte_range.start)
            _try_lock(descriptor, fcntl.F_UNLCK, byte_range)

    def close(self) -> None:
        for descriptor in (self._shared_memory_descriptor, self.database_descriptor):
            if descriptor is not None:
                _return_descriptor(descriptor)


def _try_lock(descriptor: int, lock_type: int, byte_range: _ByteRange) -> bool:
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(lock_type, os.SEEK_SET, *byte_range, 0))
    except BlockingIOError:
        return False
    return True


def _borrow_descriptor(path: Path) -> int:
    if idle := _idle_descriptors.get(get_file_identity(path)):
        descriptor = idle.pop()
    else:
        descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    _borrowed_counts[get_file_identity(descriptor)] += 1
    return descriptor


def _return_descriptor(descriptor: int) -> None:
    _try_lock(descriptor, fcntl.F_UNLCK, _ENTIRE_FILE)
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    identity = get_file_identity(descriptor)
    _idle_descriptors[identity].append(descriptor)
    _borrowed_counts[identity] -= 1
    if not _borrowed_counts[identity]:
        del _borrowed_counts[identity]
        for idle in _idle_descriptors.pop(identity):
            os.close(idle)
