"""One SQLite connection, safe across threads and forks."""

import itertools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter

from slimvec.adapter.waiting import (
    DEFAULT_LOCK_TIMEOUT_SECONDS,
    get_wait_policy,
    is_lifecycle_step,
    poll_until,
)
from slimvec.errors import BackendError, CollectionClosedError
from slimvec_memory.storage.directory import (
    DATABASE_FILE,
    SHARED_MEMORY_FILE,
    WAL_FILE,
    FileIdentity,
    StoreDirectory,
    StoreReplacedError,
    get_file_identity,
)
from slimvec_memory.storage.file_locks import HAS_OFD_LOCKS, ConnectionLocks

_lock_order_counter = itertools.count()
# A busy writer releases its lock only briefly, so exponential backoff would starve the others.
_RETRY_INTERVAL_SECONDS = 0.002
_REPORT_INTERVAL_SECONDS = 0.1
WRITE_TIMEOUT_SECONDS = 600.0  # outside a lifecycle step, which has its own lock_timeout
_CLOSE_TIMEOUT_SECONDS = 1.0  # after it, a close leaves the WAL for the next one to delete
# Windows cannot truncate a mapped file, so VACUUM would leave deleted rows behind its end.
_MMAP_BYTES = 0 if os.name == "nt" else 0x7FFF0000
_PAGE_CACHE_KIBIBYTES = 16_000
_CONFIGURE_CONNECTION = f"""
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA mmap_size = {_MMAP_BYTES};
PRAGMA cache_size = -{_PAGE_CACHE_KIBIBYTES};
SELECT count(*) FROM sqlite_schema;  -- the first read opens the WAL and the shared memory file
"""


class ManagedConnection:
    """A connection that opens on first use, and the lock that serializes its threads."""

    def __init__(self, directory: StoreDirectory | None, *, is_reader: bool, read_only: bool) -> None:
        self.lock = threading.RLock()
        self.directory = directory
        self.db: sqlite3.Connection | None = None
        self.file_locks: ConnectionLocks | None = None
        self.closed = False
        self._is_reader, self._read_only = is_reader, read_only
        self._wal_identities: dict[str, FileIdentity | None] = {}
        with _connect_lock:
            self.lock_order = next(_lock_order_counter)  # a writer's lock is always taken before its reader's
            _connections.add(self)

    @contextmanager
    def begin_transaction(self, *, exclusive: bool) -> Iterator[sqlite3.Connection]:
        """Run a transaction, or join the calling thread's. `exclusive` excludes every other writer."""
        for _ in self.iterate_attempts("another writer"):
            # The thread lock is released between attempts, so that a waiting thread does not block a fork.
            if not self.lock.acquire(timeout=_REPORT_INTERVAL_SECONDS if exclusive else -1):
                continue
            try:
                if (db := self.db or self._try_connect()) is None:
                    continue
                if db.in_transaction:
                    yield db
                    return
                try:
                    if self._try_begin(db, exclusive=exclusive):
                        yield db
                        if exclusive:
                            self.verify_files()
                        db.commit()
                        return
                finally:
                    try:
                        db.rollback()
                    finally:
                        if self.file_locks:
                            self.file_locks.unlock_transaction(exclusive=exclusive)
            finally:
                self.lock.release()

    def iterate_attempts(self, blocker: str) -> Iterator[None]:
        """Yield once for each attempt, and raise `BackendError` when the wait times out."""
        start_time = report_time = time.monotonic()
        while True:
            yield
            time.sleep(_RETRY_INTERVAL_SECONDS)
            if (now := time.monotonic()) - report_time >= _REPORT_INTERVAL_SECONDS:
                report_time = now
                location = self.directory.path if self.directory else ":memory:"
                description = f"{blocker} of the store {location}"
                if is_lifecycle_step():
                    get_wait_policy().report_blocker(description, now - start_time)
                elif now - start_time >= WRITE_TIMEOUT_SECONDS:
                    raise BackendError(
                        f"timed out after {WRITE_TIMEOUT_SECONDS:g} s waiting for {description}"
                    )

    def verify_files(self) -> None:
        """Raise `StoreReplacedError` if a file of the store was moved, deleted or replaced."""
        if self.directory:
            self.directory.verify_files(self._wal_identities)

    def disconnect(self) -> None:
        """Close the SQLite connection. The next transaction opens a new one."""
        with _connect_lock:
            db, self.db = self.db, None
            try:
                if db is not None and self.directory:
                    self._prepare_close(db, self.directory)
            finally:
                self._release_connection(db)

    def __del__(self) -> None:
        if self.db is not None:
            self.disconnect()

    def _try_begin(self, db: sqlite3.Connection, *, exclusive: bool) -> bool:
        if exclusive:
            self.verify_files()
        if self.file_locks and not self.file_locks.try_lock_transaction(exclusive=exclusive):
            return False
        with suppress_busy_error():
            db.execute("BEGIN IMMEDIATE" if exclusive else "BEGIN")
        return db.in_transaction

    def _try_connect(self) -> sqlite3.Connection | None:
        if self.closed:
            raise CollectionClosedError
        with _connect_lock:
            self.verify_files()
            uri = (
                f"{(self.directory.path / DATABASE_FILE).as_uri()}?mode=rw" if self.directory else ":memory:"
            )
            db = sqlite3.connect(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)
            try:
                with suppress_busy_error():
                    if self.directory is None or self._try_open_files(db, self.directory):
                        self.db = db
            finally:
                if self.db is None:
                    db.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, self._read_only)
                    self._release_connection(db)
        return self.db

    def _try_open_files(self, db: sqlite3.Connection, directory: StoreDirectory) -> bool:
        locks = self.file_locks = ConnectionLocks(directory.path) if HAS_OFD_LOCKS else None
        if locks and not locks.try_lock_open_close():
            return False
        if not self._read_only and not (locks and locks.is_wal_database()):
            db.execute("PRAGMA journal_mode = WAL")
        if locks and not locks.is_wal_database():
            locks.close()
            locks = self.file_locks = None
        if locks and not locks.try_lock_database():
            return False
        db.executescript(_CONFIGURE_CONNECTION)
        if locks and not locks.try_lock_shared_memory():
            return False
        if self._is_reader:
            # A reader waits only while another client recovers the WAL after a crash.
            timeout_ms = round(1000 * DEFAULT_LOCK_TIMEOUT_SECONDS)
            db.executescript(f"PRAGMA query_only = ON; PRAGMA busy_timeout = {timeout_ms}")
        names = (WAL_FILE, SHARED_MEMORY_FILE)
        self._wal_identities = {name: get_file_identity(directory.path / name) for name in names}
        self.verify_files()
        if locks:
            locks.unlock_open_close()
        return True

    def _prepare_close(self, db: sqlite3.Connection, directory: StoreDirectory) -> None:
        try:
            self.verify_files()
            if self._read_only and (directory.path / WAL_FILE).stat().st_size:
                db.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        except StoreReplacedError, OSError:
            # SQLite would delete the WAL by name, which may now be another store's. Empty it through the
            # open descriptor, so that it is never applied to a database file that replaced this one.
            db.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
            if not self._read_only:
                with suppress(sqlite3.Error):
                    db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
        if (locks := self.file_locks) and poll_until(
            locks.try_lock_open_close, timeout=_CLOSE_TIMEOUT_SECONDS
        ):
            locks.restore_posix_locks()

    def _release_connection(self, db: sqlite3.Connection | None) -> None:
        locks, self.file_locks, self._wal_identities = self.file_locks, None, {}
        if db is not None:
            db.close()
        if locks:
            locks.close()


@contextmanager
def suppress_busy_error() -> Iterator[None]:
    """Suppress SQLITE_BUSY, for a caller that retries."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise


# SQLite's file locks do not survive a fork, so no connection to a file may be open across one, and no
# transaction in memory.
_connections: weakref.WeakSet[ManagedConnection] = weakref.WeakSet()
_connections_locked_for_fork: list[ManagedConnection] = []
_connect_lock = threading.RLock()  # serializes connects and disconnects; taken after any connection's lock
_fork_lock = threading.Lock()


def _prepare_fork() -> None:
    _fork_lock.acquire()
    _connect_lock.acquire()
    # Other threads can create connections until this one holds all of their locks and `_connect_lock`.
    while unlocked := sorted(
        set(_connections).difference(_connections_locked_for_fork), key=attrgetter("lock_order")
    ):
        _connect_lock.release()
        try:
            for connection in unlocked:
                connection.lock.acquire()
                _connections_locked_for_fork.append(connection)
        finally:
            _connect_lock.acquire()
    for connection in _connections_locked_for_fork:
        if connection.directory:
            connection.disconnect()


def _finish_fork(*, is_child: bool) -> None:
    global _connect_lock
    if is_child:
        _connect_lock = threading.RLock()
    else:
        _connect_lock.release()
    while _connections_locked_for_fork:
        connection = _connections_locked_for_fork.pop()
        if is_child:
            connection.lock = threading.RLock()
        else:
            connection.lock.release()
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare_fork,
        after_in_parent=lambda: _finish_fork(is_child=False),
        after_in_child=lambda: _finish_fork(is_child=True),
    )
