"""Implements the adapter protocol on a `Store`."""

import math
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import numpy as np

from slimvec.adapter.protocols import Adapter, Backend
from slimvec.compression.transform import Transform
from slimvec.errors import BackendError, FormatError, StateError
from slimvec.model import sampling
from slimvec.model.arrays import Float32Array
from slimvec.model.filters import Filter
from slimvec.model.reports import Audit, Size
from slimvec.model.rows import Hit, Id, Rows, get_batch_size
from slimvec.model.search import SearchRequest
from slimvec.model.state import State
from slimvec.model.version import Version
from slimvec_memory.backup import write_backup
from slimvec_memory.code_audit import audit_codes, backfill_codes
from slimvec_memory.erasure import erase_removed_rows, is_erasure_due
from slimvec_memory.index.partitions import Partitions, get_partition_count, get_training_row_count
from slimvec_memory.search.searcher import Searcher
from slimvec_memory.storage.catalog import read_live_mask
from slimvec_memory.storage.directory import LIFECYCLE_LOCK_FILE, StoreReplacedError, get_codes_file_name
from slimvec_memory.storage.records import get_record_size
from slimvec_memory.storage.statements import SqlRow, encode_id, select_in
from slimvec_memory.store import SELECT_ENTRIES, SELECT_ENTRIES_WITHOUT_PAYLOADS, Store

_MAX_PARTITION_TRAINING_FLOATS = 100_000_000  # 400 MB of transformed rows
_BATCHES_PER_TRAINING_SAMPLE = 4  # small samples bound the RAM that the full vectors take
_SELECT_VERSION_BYTES = "SELECT total(length(transform) + length(centroids)) FROM versions"
_SELECT_DATABASE_BYTES_WITHOUT_VERSIONS = (
    f"SELECT page_count * page_size - ({_SELECT_VERSION_BYTES}) FROM pragma_page_count, pragma_page_size"
)


class EmbeddedAdapter(Adapter):
    """A collection in a directory, or in memory."""

    def __init__(self, backend: Backend, store: Store) -> None:
        self.backend, self.dim, self.metric = backend, store.dim, store.metric
        self._store, self._catalog = store, store.catalog
        self._searcher = Searcher(store)
        self.text_field = self._catalog.load_metadata().text_field
        self._lifecycle_locks: dict[int, threading.Lock] = {}  # by process id, as a fork copies a held lock

    async def count(self) -> int:
        ((row_count,),) = self._catalog.fetch_rows("SELECT rows FROM meta")
        return int(row_count)

    async def upsert(self, rows: Rows) -> None:
        self._store.upsert_rows(rows)

    async def get(self, ids: list[Id]) -> Rows:
        encoded_ids, statement = list(map(encode_id, ids)), f"{SELECT_ENTRIES} WHERE id IN"
        # In slot order, adjacent records are read with one call.
        return self._store.read_rows(lambda db: sorted(select_in(db, statement, encoded_ids))).rows

    async def delete(self, ids: list[Id]) -> None:
        self._store.delete_rows(ids)

    async def search(self, queries: Float32Array, search: SearchRequest) -> list[list[Hit]]:
        return self._searcher.search_vectors(queries, search)

    async def search_text(self, text: str, k: int, where: Filter | None) -> list[Hit]:
        return self._searcher.search_text(text, k, where)

    async def close(self) -> None:
        try:
            if is_erasure_due(self._store):
                erase_removed_rows(self._store)
        except StoreReplacedError:
            pass  # the files are no longer at this path; closing the store at its new path erases the rows
        except BackendError as error:
            raise BackendError(
                f"every write is stored, but deleted rows are not erased until the next close: {error}"
            ) from error
        finally:
            self._store.close()
            self._searcher.clear_cache()

    def backup(self, path: Path) -> None:
        write_backup(self._store, path)

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        position = 0
        while (batch := self._store.read_next_batch(position, with_payloads=payloads)).entries:
            position = batch.entries[-1].position
            yield batch.rows
        statement = "SELECT (SELECT count(*) FROM rows), rows FROM meta"
        ((row_count, expected_count),) = self._catalog.fetch_rows(statement)
        if row_count != expected_count:
            raise FormatError(
                f"{self._catalog.name} is corrupt: it has {row_count:,} of {expected_count:,} rows; "
                "restore it from a backup"
            )

    def sample(self, size: int, seed: int) -> Rows:
        def select_sample(db: sqlite3.Connection) -> list[SqlRow]:
            live_slots = np.flatnonzero(read_live_mask(db))
            slots = live_slots[sampling.sample_indices(len(live_slots), size, seed)].tolist()
            entries = select_in(db, f"{SELECT_ENTRIES_WITHOUT_PAYLOADS} WHERE slot IN", slots)
            entries_by_slot = {entry[0]: entry for entry in entries}
            return [entries_by_slot[slot] for slot in slots]

        return self._store.read_rows(select_sample).rows

    def load_state(self) -> State:
        return State.from_json(self._catalog.load_metadata().state_json)

    def save_state(self, state: State) -> None:
        with self._store.begin_write() as db:
            db.execute("UPDATE meta SET state = ?", (state.to_json(),))
            self._store.publish_changes(db)

    @contextmanager
    def lock(self) -> Iterator[None]:
        busy_message = f"another lifecycle step is running on {self._catalog.name}; wait for it to end"
        self._catalog.verify_writable()
        thread_lock = self._lifecycle_locks.setdefault(os.getpid(), threading.Lock())
        if not thread_lock.acquire(blocking=False):
            raise StateError(busy_message)
        with ExitStack() as held_locks:
            held_locks.callback(thread_lock.release)
            try:
                if directory := self._store.directory:
                    directory.verify_files()
                    held_locks.enter_context(
                        filelock.FileLock(directory.path / LIFECYCLE_LOCK_FILE, timeout=0)
                    )
            except filelock.Timeout as error:
                raise StateError(busy_message) from error
            except OSError as error:
                raise BackendError(f"cannot lock {self._catalog.name}: {error}") from error
            yield

    def add_version(self, version: Version, transform: Transform) -> None:
        row_count = self._catalog.load_metadata().row_count
        centroids = b""
        if get_partition_count(row_count) > 1 and transform.recipe.encoding != "bit":
            centroids = self._train_partitions(transform, row_count).to_bytes()
        with self._store.begin_write() as db:
            statement = "INSERT OR REPLACE INTO versions VALUES (?, ?, ?)"
            db.execute(statement, (version.name, transform.to_bytes(), centroids))

    def load_transform(self, version: Version) -> Transform:
        return self._store.load_codes(version.name).transform

    def fill(self, version: Version, *, workers: int) -> Iterator[tuple[str | None, int]]:
        return backfill_codes(self._store, self._store.load_codes(version.name), int(version.cursor or 0))

    def drop_version(self, version: Version) -> None:
        with self._store.begin_write() as db:
            db.execute("DELETE FROM versions WHERE name = ?", (version.name,))
            if directory := self._store.directory:
                directory.verify_files()
                (directory.path / get_codes_file_name(version.name)).unlink(missing_ok=True)

    def size(self, version: Version | None) -> Size:
        return self._measure_full_vectors() if version is None else self._measure_codes(version)

    def audit(self, version: Version, *, repair: bool) -> Audit:
        ((result,), *_) = self._catalog.fetch_rows("PRAGMA integrity_check(1)")
        if result != "ok":
            raise FormatError(f"{self._catalog.name} is corrupt: {result}; restore it from a backup")
        return audit_codes(self._store, self._store.load_codes(version.name), repair=repair)

    def _train_partitions(self, transform: Transform, row_count: int) -> Partitions:
        dimension = transform.code_dimension
        training_row_count = min(
            get_training_row_count(row_count), _MAX_PARTITION_TRAINING_FLOATS // dimension
        )
        sample_size = _BATCHES_PER_TRAINING_SAMPLE * get_batch_size(self.dim)
        samples = []
        for seed in range(math.ceil(training_row_count / sample_size)):
            projected = transform.project_to_basis(self.sample(sample_size, seed).vectors)
            samples.append(transform.truncate_and_rotate(projected)[:, :dimension])
        documents = np.concatenate(samples)
        samples.clear()  # k-means copies the documents again
        return Partitions.train(documents, get_partition_count(row_count), self.metric)

    def _measure_full_vectors(self) -> Size:
        record_size = get_record_size(self.dim)
        used_bytes = self._catalog.load_metadata().slot_count * record_size
        if self._store.directory is None:
            return Size(used_bytes, 0)
        file_bytes = self._store.vectors.count_records() * record_size
        ((database_bytes,),) = self._catalog.fetch_rows(_SELECT_DATABASE_BYTES_WITHOUT_VERSIONS)
        return Size(0 if self.load_state().active else used_bytes, file_bytes + int(database_bytes))

    def _measure_codes(self, version: Version) -> Size:
        slot_count = self._catalog.load_metadata().slot_count
        codes = self._store.load_codes(version.name)
        index_bytes = codes.compute_index_bytes(
            slot_count, partitioned=bool(version.plan and version.plan.effort)
        )
        if self._store.directory is None:
            return Size(index_bytes + slot_count * codes.record_size, 0)
        file_bytes = codes.file.count_records() * codes.record_size
        ((version_bytes,),) = self._catalog.fetch_rows(
            f"{_SELECT_VERSION_BYTES} WHERE name = ?", (version.name,)
        )
        return Size(index_bytes, file_bytes + int(version_bytes))
