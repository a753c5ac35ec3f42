"""The SQLite database: its connections, transactions and format."""

import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from slimvec.errors import BackendError, Error, FormatError, InputError, StateError, validate_format_version
from slimvec.model.arrays import BoolArray
from slimvec.model.metric import Metric
from slimvec.model.state import State
from slimvec_memory.storage import sqlite_pages
from slimvec_memory.storage.connection import ManagedConnection, suppress_busy_error
from slimvec_memory.storage.directory import DATABASE_FILE, WAL_FILE, StoreDirectory
from slimvec_memory.storage.statements import SqlRow, SqlValue

STORE_FORMAT = 2
INDEX_VERSION = 1  # increment it when a payload's filter entries or keywords change

# SQLite reports a missing table or column, and Python invalid UTF-8, as an OperationalError.
_CORRUPTION_MESSAGE_PREFIXES = ("no such", "Could not decode")


class StoreMetadata(NamedTuple):
    """The only row of the table `meta`."""

    dim: int
    metric: Metric
    text_field: str | None
    state_json: str
    generation: int
    slot_count: int
    row_count: int
    unerased_generation: int = 0  # format 1 lacks this column and the following ones
    unicode_version: str | None = None
    index_version: int = 0
    needs_vacuum: bool = True

    @property
    def is_field_index_current(self) -> bool:
        return self.index_version == INDEX_VERSION

    @property
    def is_keyword_index_current(self) -> bool:
        # Deleting a row's words needs the normalization that indexed them.
        return self.is_field_index_current and self.unicode_version == unicodedata.unidata_version


def read_metadata(db: sqlite3.Connection) -> StoreMetadata:
    row = db.execute("SELECT * FROM meta").fetchone()
    if row is None:
        raise sqlite3.DatabaseError("the table meta is empty")
    return StoreMetadata(*row)


def read_live_mask(db: sqlite3.Connection) -> BoolArray:
    """Return which slots hold a row."""
    live_mask = np.ones(read_metadata(db).slot_count, bool)
    live_mask[[slot for (slot,) in db.execute("SELECT slot FROM free")]] = False
    return live_mask


def _create_schema(db: sqlite3.Connection, dim: int, metric: Metric) -> None:
    script = files("slimvec_memory.storage").joinpath("schema.sql").read_text(encoding="utf-8")
    for statement in script.split(";\n"):  # `executescript` would commit the transaction
        db.execute(statement)
    db.execute(
        "INSERT INTO meta (dim, metric, state, unicode_version, index_version) VALUES (?, ?, ?, ?, ?)",
        (dim, metric, State().to_json(), unicodedata.unidata_version, INDEX_VERSION),
    )
    db.execute(f"PRAGMA user_version = {STORE_FORMAT}")


class Catalog:
    """A store's database. In a directory, reads have their own connection and never wait for a write."""

    def __init__(self, directory: StoreDirectory | None, *, read_only: bool) -> None:
        self.name = f"the store {directory.path if directory else ':memory:'}"
        self.read_only, self.has_written = read_only, False
        self._directory = directory
        self._writer = ManagedConnection(directory, is_reader=False, read_only=read_only)
        self._reader = (
            ManagedConnection(directory, is_reader=True, read_only=read_only) if directory else self._writer
        )

    @property
    def closed(self) -> bool:
        return self._reader.closed

    def open(self, dim: int | None, metric: Metric) -> StoreMetadata:
        """Return the store's metadata. Create the store first if the database is empty."""
        if self.read_format() == 0:
            if dim is None:
                raise InputError(f"{self.name} is empty; pass dim= to create it")
            with self.write() as db:
                if db.execute("PRAGMA user_version").fetchone()[0] == 0:
                    _create_schema(db, dim, metric)
        validate_format_version(self.name, self.read_format(), STORE_FORMAT)
        return self.load_metadata()

    def load_metadata(self) -> StoreMetadata:
        with self.read() as db:
            return read_metadata(db)

    def read_format(self) -> int:
        return int(self.fetch_rows("PRAGMA user_version")[0][0])

    def fetch_rows(self, statement: str, parameters: tuple[SqlValue, ...] = ()) -> list[SqlRow]:
        """Return the result of one read-only `statement`."""
        connection = self._reader
        with connection.lock:
            # Searches call this, so it avoids the cost of an explicit transaction when no wait is needed.
            if (db := connection.db) is not None:
                locks = None if db.in_transaction else connection.file_locks
                try:
                    if locks is None or locks.try_lock_transaction(exclusive=False):
                        return db.execute(statement, parameters).fetchall()
                except sqlite3.Error as error:
                    raise self._translate_error(error) from error
                finally:
                    if locks:
                        locks.unlock_transaction(exclusive=False)
        with self.read() as db:
            return db.execute(statement, parameters).fetchall()

    def fetch_large_rows(self, statement: str, parameters: tuple[SqlValue, ...]) -> list[SqlRow]:
        """Like `fetch_rows`, on a temporary connection, so that large values do not stay in memory."""
        if self._directory is None or self.closed:
            return self.fetch_rows(statement, parameters)
        connection = ManagedConnection(self._directory, is_reader=True, read_only=self.read_only)
        try:
            with self._begin_transaction(connection, exclusive=False) as db:
                return db.execute(statement, parameters).fetchall()
        finally:
            with connection.lock:
                connection.disconnect()

    def read(self) -> AbstractContextManager[sqlite3.Connection]:
        """Return a transaction that sees one generation."""
        return self._begin_transaction(self._reader, exclusive=False)

    def write(self) -> AbstractContextManager[sqlite3.Connection]:
        """Return a transaction that excludes every other writer, in any process."""
        self.verify_writable()
        self.has_written = True
        return self.exclude_writers()

    def exclude_writers(self) -> AbstractContextManager[sqlite3.Connection]:
        """Like `write`, for a caller that only reads. A read-only store allows it."""
        return self._begin_transaction(self._writer, exclusive=True)

    def verify_writable(self) -> None:
        if self.read_only:
            raise StateError(f"{self.name} was opened with read_only=True; open it without that to write")

    def copy_database(self, target: sqlite3.Connection) -> None:
        """Copy the committed database into `target`. The caller is inside `exclude_writers`."""
        with self.read() as db:
            if self._directory is None:
                db.commit()  # SQLite cannot back up from a write transaction; the thread lock stays held
            db.backup(target)

    def erase_unused_space(self, *, vacuum: bool) -> None:
        """Remove deleted content from the database file and the WAL, in place unless `vacuum` is set."""
        if vacuum or not self._try_erase_in_place():
            for _ in self._writer.iterate_attempts("another writer"):
                with self.write() as db, suppress_busy_error():
                    db.commit()  # VACUUM cannot run in a transaction
                    db.execute("VACUUM")
                    break
            with self._truncate_wal():
                pass

    def _try_erase_in_place(self) -> bool:
        with self._truncate_wal() as db:
            statement = "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum"
            page_size, page_count, has_pointer_maps = db.execute(statement).fetchone()
            # Without OFD locks there is no descriptor that can be closed without losing SQLite's locks.
            locks = self._writer.file_locks
            if locks is None or has_pointer_maps or page_count > sqlite_pages.MAX_PAGE_COUNT:
                return False
            sqlite_pages.zero_unallocated_regions(
                locks.database_descriptor, page_size=page_size, page_count=page_count
            )
            return True

    @contextmanager
    def _truncate_wal(self) -> Iterator[sqlite3.Connection]:
        """Yield a write transaction in which the WAL is empty."""
        assert self._directory is not None
        for _ in self._writer.iterate_attempts("a reader"):
            with self.write() as db:
                db.commit()  # a checkpoint cannot run in a transaction
                with suppress_busy_error():
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                    db.execute("BEGIN IMMEDIATE")
                if db.in_transaction and not (self._directory.path / WAL_FILE).stat().st_size:
                    yield db
                    return

    def has_other_connections(self) -> bool:
        """Whether another handle, in any process, is known to be connected."""
        with self._writer.lock:
            self._writer.disconnect()
        with self.read():
            locks = self._reader.file_locks
            return locks is not None and locks.has_other_connections()

    def close(self) -> None:
        for connection in (self._writer, self._reader):
            with connection.lock:
                connection.closed = True
                connection.disconnect()

    @contextmanager
    def _begin_transaction(
        self, connection: ManagedConnection, *, exclusive: bool
    ) -> Iterator[sqlite3.Connection]:
        try:
            with connection.begin_transaction(exclusive=exclusive) as db:
                yield db
        except (sqlite3.Error, OSError) as error:
            raise self._translate_error(error) from error
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object[:60]!a} is not valid Unicode text") from error

    def _translate_error(self, error: Exception) -> Error:
        is_operational = isinstance(error, OSError | sqlite3.OperationalError)
        if is_operational and not str(error).startswith(_CORRUPTION_MESSAGE_PREFIXES):
            return BackendError(f"cannot use {self.name}: {error}")
        return FormatError(f"{self.name} is corrupt ({DATABASE_FILE}: {error}); restore it from a backup")
