"""The migration's own connection: the migration lock, short table locks, and index builds."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from psycopg import RawCursor, errors
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable

from slimvec.adapter import ProgressCallback, get_wait_policy, poll_until, wait_until
from slimvec.errors import BackendError, StateError
from slimvec_pgvector.catalog.description import parse_extension_version
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import SyncDatabase
from slimvec_pgvector.driver.errors import describe_processes, translate_errors
from slimvec_pgvector.driver.session import Parameters, create_cursor
from slimvec_pgvector.sql import compose_fragment, compose_statement

type TransactionStep = Composable | Callable[[RawCursor[TupleRow]], object]

_MONITOR_INTERVAL_SECONDS = 0.25
_SHORT_LOCK_MONITOR_INTERVAL_SECONDS = 0.05  # samples a 200 ms lock wait several times
_MIGRATION_LOCK_TIMEOUT_SECONDS = 3.0  # long enough for the server to release a killed coordinator's lock
_BUILD_MEMORY_PER_INDEX_BYTE = 2
_MIN_PARALLEL_BUILD_VERSION = (0, 8, 2)  # Earlier pgvector versions overflow a buffer in parallel builds.
_SELECT_PROCESS_ID = SQL("SELECT pg_backend_pid()")


class Coordinator:
    """A direct connection. It holds the migration lock, so a coordinator that loses the lock cannot write."""

    def __init__(self, database: SyncDatabase) -> None:
        self.database = database
        self._connection = database.open_connection()
        self._client_process_id = os.getpid()
        self._executor = ThreadPoolExecutor(1)
        self._blocking_process_ids: list[int] = []
        try:
            with translate_errors():
                self._server_process_id = self._fetch_server_process_id()
                self._reject_transaction_pooling()
                self._connection.execute(
                    compose_statement("configure_coordinator", read_only=database.read_only)
                )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if os.getpid() == self._client_process_id:  # A forked child must not end its parent's session.
            self._executor.shutdown()
            self._connection.close()

    def execute(
        self, statement: Composable, params: Parameters = (), *, on_poll: Callable[[], None] | None = None
    ) -> RawCursor[TupleRow]:
        """Execute `statement` in autocommit mode, and call `on_poll` periodically while it runs."""
        with translate_errors():
            return self._run_monitored(
                lambda: create_cursor(self._connection).execute(
                    statement.as_string(), params or None, binary=bool(params)
                ),
                _MONITOR_INTERVAL_SECONDS,
                on_poll,
            )

    def fetch_value(self, query: Composable) -> Any:
        """Return the first value of the first row, or None if there is no row."""
        row = self.execute(query).fetchone()
        return row[0] if row else None

    def acquire_migration_lock(self, table: Table) -> None:
        """Become the table's only coordinator until `close`, or raise `StateError`."""
        query = table.compose_statement("try_migration_lock")
        if not poll_until(lambda: self.fetch_value(query), timeout=_MIGRATION_LOCK_TIMEOUT_SECONDS):
            raise StateError(f"another migration of {table.name} is running; wait for it, or stop it")

    def run_transaction(
        self, table: Table, steps: Sequence[TransactionStep], *, locks_table: bool = False
    ) -> None:
        """Run `steps` atomically, and retry after lock timeouts.

        With `locks_table`, each lock wait is short, because other clients of the table queue behind it.
        """
        set_timeout = (
            table.compose_statement("set_short_lock_timeout")
            if locks_table
            else SQL("SET LOCAL lock_timeout = '2s'")
        )
        wait_until(lambda: self.try_transaction([set_timeout, *steps]), lambda: self.describe_blocker(table))

    def try_transaction(self, steps: Sequence[TransactionStep]) -> bool:
        """Run `steps` in one transaction. Return False if it was rolled back because of a lock."""

        def run_steps() -> None:
            with self._connection.transaction():
                for step in steps:
                    cursor = create_cursor(self._connection)
                    if isinstance(step, Composable):
                        cursor.execute(step.as_string())
                    else:
                        step(cursor)

        self._blocking_process_ids = []
        with translate_errors():
            try:
                self._run_monitored(run_steps, _SHORT_LOCK_MONITOR_INTERVAL_SECONDS)
            except errors.LockNotAvailable, errors.DeadlockDetected:
                return False
        return True

    def describe_blocker(self, table: Table) -> str:
        """Name the processes that blocked the latest `try_transaction`, or else those that lock `table`."""
        return describe_processes(
            self._blocking_process_ids or self.fetch_value(table.compose_statement("list_lock_holders"))
        )

    def build_index(
        self, table: Table, statement: Composable, *, index_bytes: int, progress: ProgressCallback
    ) -> None:
        """Run the CREATE INDEX `statement` for an index of about `index_bytes`, and report its progress."""
        settings = compose_statement(
            "configure_index_build",
            kilobytes=_BUILD_MEMORY_PER_INDEX_BYTE * index_bytes // 1024,
            is_serial=parse_extension_version(table.extension) < _MIN_PARALLEL_BUILD_VERSION,
        )
        self.execute(settings)
        progress_query = compose_statement("select_build_progress", process_id=self._server_process_id)

        def report_progress() -> None:
            for done, total in self.database.fetch_rows(progress_query):
                progress("index", done, total or None)

        self.execute(statement, on_poll=report_progress)

    def keep_index_if_valid(self, index: Composable) -> bool:
        """Return whether `index` exists and is valid. Drop it if an interrupted build left it invalid."""
        query = compose_fragment(
            t"SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass({index.as_string()})"
        )
        is_valid = self.fetch_value(query)
        if is_valid is False:
            self.execute(compose_fragment(t"DROP INDEX CONCURRENTLY {index}"))
        return bool(is_valid)

    def _run_monitored[T](
        self, operation: Callable[[], T], interval: float, on_poll: Callable[[], None] | None = None
    ) -> T:
        """Run `operation`, and apply the `WaitPolicy` whenever another transaction blocks it.

        The server's own lock_timeout cannot name the blocker, and a retry would restart an index build.
        """
        policy = get_wait_policy()
        blocker_query = compose_statement("list_blocking_processes", process_id=self._server_process_id)
        last_unblocked = time.monotonic()
        future = self._executor.submit(operation)
        try:
            while wait([future], timeout=interval).not_done:
                if process_ids := self.database.fetch_value(blocker_query):
                    self._blocking_process_ids = process_ids
                    policy.report_blocker(describe_processes(process_ids), time.monotonic() - last_unblocked)
                else:
                    last_unblocked = time.monotonic()
                    if on_poll:
                        on_poll()
        finally:
            while not future.done():
                self._connection.cancel_safe()
                wait([future], timeout=_MONITOR_INTERVAL_SECONDS)
        return future.result()

    def _fetch_server_process_id(self) -> int:
        [(process_id,)] = self._connection.execute(_SELECT_PROCESS_ID).fetchall()
        return int(process_id)

    def _reject_transaction_pooling(self) -> None:
        process_id = self._server_process_id
        if process_id == self._connection.info.backend_pid:
            return
        # The connection goes through a proxy, which is harmless if each client keeps its server process.
        with self.database.open_connection() as other, other.transaction():
            is_shared = other.execute(_SELECT_PROCESS_ID).fetchone() == (process_id,)
            if is_shared or self._fetch_server_process_id() != process_id:
                raise BackendError(
                    "this connection goes through a pooler in transaction mode, such as PgBouncer, which "
                    "cannot hold a migration lock; searches and writes work, but migrate on a direct "
                    "connection"
                )
