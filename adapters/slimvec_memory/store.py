"""Ties a store's files together, and reads and writes its rows."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from slimvec.compression.transform import Transform
from slimvec.errors import FormatError, StateError
from slimvec.model.arrays import Int64Array
from slimvec.model.metric import Metric
from slimvec.model.rows import Id, Payload, Rows, get_batch_size, serialize_payload
from slimvec.model.state import State
from slimvec_memory.index.codes import StoredVersion, VersionCodes
from slimvec_memory.index.fields import index_fields, unindex_fields
from slimvec_memory.index.keywords import index_keywords, unindex_keywords
from slimvec_memory.storage import records
from slimvec_memory.storage.catalog import Catalog, read_metadata
from slimvec_memory.storage.directory import GENERATION_FILE, VECTORS_FILE, StoreDirectory
from slimvec_memory.storage.generation import UNKNOWN_GENERATION, GenerationFile
from slimvec_memory.storage.slots import open_slots
from slimvec_memory.storage.statements import EncodedId, SqlRow, decode_id, encode_id, select_in
from slimvec_memory.upgrade import upgrade_store

# A reader that finds a gap in the change log reloads its snapshot, which is also faster after a large write.
_MAX_LOGGED_GENERATIONS = 1000
_MAX_LOGGED_SLOTS_PER_WRITE = 2000
_NO_SLOTS = np.empty(0, np.int64)

SELECT_ENTRIES = "SELECT slot, id, checksum, position, payload FROM rows"
SELECT_ENTRIES_WITHOUT_PAYLOADS = "SELECT slot, id, checksum, position, NULL FROM rows"


class RowEntry(NamedTuple):
    """A row of `SELECT_ENTRIES`."""

    slot: int
    encoded_id: EncodedId
    checksum: int
    position: int
    payload_json: bytes | None


class RowBatch(NamedTuple):
    """Rows, and their entries in the same order."""

    entries: list[RowEntry]
    rows: Rows


class VersionDroppedError(StateError):
    """A version was dropped after the state that names it was read."""


class Store:
    """The catalog, the full vectors and each version's codes, in the directory `path` or else in memory."""

    def __init__(
        self,
        path: Path | None,
        dim: int | None,
        metric: Metric,
        *,
        text_field: str | None = None,
        read_only: bool = False,
    ) -> None:
        self.directory = directory = StoreDirectory(path) if path else None
        self.catalog = Catalog(directory, read_only=read_only)
        self.requested_text_field = text_field
        self._codes_by_version: dict[str, VersionCodes] = {}
        with ExitStack() as cleanup:
            if directory:
                cleanup.callback(directory.close)
            cleanup.callback(self.catalog.close)
            metadata = self.catalog.open(dim, metric)
            self.dim, self.metric = metadata.dim, metadata.metric
            if directory:
                directory.track_file(VECTORS_FILE, create=not read_only and not metadata.slot_count)
                directory.track_file(GENERATION_FILE, create=not read_only)
            self.vectors = open_slots(directory, VECTORS_FILE, records.get_record_size(metadata.dim))
            cleanup.callback(self.vectors.close)
            self.vectors.map_records(metadata.slot_count, random_access=True)  # it rejects a truncated file
            self.generation_file = GenerationFile(directory, self.catalog.name)
            cleanup.callback(self.generation_file.close)
            # The file is not durable, so it can be behind after a power failure.
            if not read_only and self.generation_file.read_generation() < metadata.generation:
                with self.catalog.write() as db:
                    self.generation_file.publish(read_metadata(db).generation)
            self.generation_file.committed_generation = metadata.generation
            self.generation_view = self.generation_file.map_generation()
            if not read_only and text_field not in (None, metadata.text_field):
                self.upgrade_indexes(text_field)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        """Release the connections, descriptors, maps and codes."""
        self.catalog.close()  # first, as it waits for the transactions of other threads
        self._cleanup.close()
        self.generation_view, self._codes_by_version = UNKNOWN_GENERATION, {}

    @contextmanager
    def begin_write(self) -> Iterator[sqlite3.Connection]:
        """Run a write transaction. Raise `StoreReplacedError` if the store's files were overwritten."""
        with self.catalog.write() as db:
            self.generation_file.verify_not_overwritten()  # first, as such a database can be unreadable
            self.generation_file.verify_not_overwritten(read_metadata(db).generation)
            yield db
            generation = read_metadata(db).generation
        self.generation_file.committed_generation = generation

    def upgrade_indexes(self, text_field: str | None = None) -> None:
        """Bring the format and the indexes up to date. Index `text_field` unless it is None."""
        with self.begin_write() as db:
            upgrade_store(db, self.parse_payload, text_field)

    def load_codes(self, version_name: str) -> VersionCodes:
        """Return a version's codes, which are cached."""
        if (codes := self._codes_by_version.get(version_name)) is None:
            codes = VersionCodes(self.directory, version_name, partial(self._load_version, version_name))
            self._codes_by_version[version_name] = codes
        return codes

    def load_all_codes(self, db: sqlite3.Connection) -> dict[str, VersionCodes]:
        """Return the codes of every stored version by name, including one that is being added or dropped."""
        return {name: self.load_codes(name) for (name,) in db.execute("SELECT name FROM versions").fetchall()}

    def evict_unused_codes(self, state: State) -> None:
        """Remove the versions that `state` no longer writes from the cache."""
        for name in self._codes_by_version.keys() - {version.name for version in state.written}:
            self._codes_by_version.pop(name, None)

    def upsert_rows(self, rows: Rows) -> None:
        """Write `rows` to unused slots, and free the slots of the rows that they replace."""
        encoded_ids = list(map(encode_id, rows.ids))
        payloads = [
            serialize_payload(row_id, payload) if payload else None
            for row_id, payload in zip(rows.ids, rows.payloads, strict=True)
        ]
        with self.begin_write() as db:
            upgrade_store(db, self.parse_payload)
            metadata = read_metadata(db)
            slots = _allocate_slots(db, len(rows), metadata.slot_count)
            (max_position,) = db.execute("SELECT coalesce(max(position), 0) FROM rows").fetchone()
            replaced = self._remove_rows(db, encoded_ids, metadata.text_field)
            checksums = self._write_records(slots, rows, payloads, State.from_json(metadata.state_json))
            old_positions = {entry.encoded_id: entry.position for entry in replaced}
            positions = [
                old_positions.get(encoded_id, position)
                for position, encoded_id in enumerate(encoded_ids, max_position + 1)
            ]
            db.executemany(
                f"INSERT INTO rows VALUES (?, ?, ?, {metadata.generation + 1:d}, ?, ?)",
                zip(slots.tolist(), encoded_ids, positions, checksums, payloads, strict=True),
            )
            # Index the payloads as they will be read back, with dates and numpy values converted to JSON.
            slot_payloads = [
                (slot, orjson.loads(data))
                for slot, data in zip(slots.tolist(), payloads, strict=True)
                if data
            ]
            index_fields(db, slot_payloads)
            index_keywords(db, slot_payloads, metadata.text_field)
            self.publish_changes(db, added=slots, removed=get_slots(replaced))

    def delete_rows(self, ids: list[Id]) -> None:
        """Delete the rows that exist among `ids`."""
        with self.begin_write() as db:
            upgrade_store(db, self.parse_payload)
            if deleted := self._remove_rows(db, list(map(encode_id, ids)), read_metadata(db).text_field):
                self.publish_changes(db, removed=get_slots(deleted))

    def publish_changes(
        self, db: sqlite3.Connection, *, added: Int64Array = _NO_SLOTS, removed: Int64Array = _NO_SLOTS
    ) -> None:
        """End a write: increment the generation, and log the `added` and `removed` slots for readers."""
        generation = read_metadata(db).generation + 1
        db.execute("UPDATE meta SET generation = ?, rows = rows + ?", (generation, len(added) - len(removed)))
        if len(removed):
            db.execute("UPDATE meta SET unerased_generation = generation")
        db.execute("INSERT INTO changes VALUES (?, ?, ?)", (generation, added.tobytes(), removed.tobytes()))
        is_large_write = len(added) + len(removed) > _MAX_LOGGED_SLOTS_PER_WRITE
        retained_count = 0 if is_large_write else _MAX_LOGGED_GENERATIONS
        db.execute("DELETE FROM changes WHERE generation <= ?", (generation - retained_count,))
        self.generation_file.publish(generation)

    def read_rows(self, select_entries: Callable[[sqlite3.Connection], Iterable[SqlRow]]) -> RowBatch:
        """Load the rows that `select_entries` returns. Raise `FormatError` if one is corrupt."""
        # A mismatch can also mean that a writer has reused a slot, so the retry excludes writers.
        for begin_transaction in (self.catalog.read, self.catalog.exclude_writers):
            with begin_transaction() as db:
                entries = list(map(RowEntry._make, select_entries(db)))
                row_records = self.vectors.read(get_slots(entries))
            is_valid = records.compute_valid_mask(row_records)
            is_valid &= records.extract_checksums(row_records) == [entry.checksum for entry in entries]
            if is_valid.all():
                ids = [decode_id(entry.encoded_id) for entry in entries]
                payloads = [self.parse_payload(entry.payload_json) for entry in entries]
                return RowBatch(entries, Rows(ids, records.extract_vectors(row_records), payloads))
        corrupt_id = decode_id(entries[int(is_valid.argmin())].encoded_id)
        raise self.create_corruption_error(f"the vector of id {corrupt_id!r}")

    def read_next_batch(self, position: int, *, with_payloads: bool = False) -> RowBatch:
        """Return the batch of rows that follows `position`, which is empty at the end."""
        select = SELECT_ENTRIES if with_payloads else SELECT_ENTRIES_WITHOUT_PAYLOADS
        statement = f"{select} WHERE position > ? ORDER BY position LIMIT ?"
        return self.read_rows(lambda db: db.execute(statement, (position, get_batch_size(self.dim))))

    def parse_payload(self, payload_json: bytes | None) -> Payload:
        """Parse a stored payload. Raise `FormatError` if it is corrupt."""
        try:
            payload = orjson.loads(payload_json) if payload_json else {}
        except orjson.JSONDecodeError as error:
            raise FormatError(f"a payload in {self.catalog.name} is corrupt: {error}") from error
        if type(payload) is not dict:
            raise FormatError(f"a payload in {self.catalog.name} is corrupt: it is not a JSON object")
        return payload

    def create_corruption_error(self, subject: str) -> FormatError:
        return FormatError(
            f"{subject} in {self.catalog.name} is corrupt; upsert the row again, or restore a backup"
        )

    def _load_version(self, name: str) -> StoredVersion:
        rows = self.catalog.fetch_large_rows(
            "SELECT transform, centroids FROM versions WHERE name = ?", (name,)
        )
        if not rows:
            raise VersionDroppedError(f"version {name} no longer exists in {self.catalog.name}")
        ((transform_bytes, centroids),) = rows
        transform = Transform.from_bytes(transform_bytes, name=f"the transform in {self.catalog.name}")
        return StoredVersion(transform, centroids)

    def _write_records(
        self, slots: Int64Array, rows: Rows, payloads: Sequence[bytes | None], state: State
    ) -> list[int]:
        """Write the full vectors and every version's codes, and return the vectors' checksums."""
        version_codes = [self.load_codes(version.name) for version in state.written]
        checksums, batch_size = [], get_batch_size(self.dim)
        for start in range(0, len(rows), batch_size):
            batch = slice(start, start + batch_size)
            row_records = records.pack_records(rows.ids[batch], rows.vectors[batch], payloads[batch])
            self.vectors.write(slots[batch], row_records)
            checksums += records.extract_checksums(row_records).tolist()
            for codes in version_codes:
                codes.write_records(slots[batch], codes.encode_records(rows.vectors[batch]))
        return checksums

    def _remove_rows(
        self, db: sqlite3.Connection, encoded_ids: Sequence[EncodedId], text_field: str | None
    ) -> list[RowEntry]:
        """Delete rows with their index entries, free their slots, and return what they were."""
        entries = list(map(RowEntry._make, select_in(db, f"{SELECT_ENTRIES} WHERE id IN", encoded_ids)))
        slot_parameters = [(entry.slot,) for entry in entries]
        db.executemany("DELETE FROM rows WHERE slot = ?", slot_parameters)
        db.executemany("INSERT INTO free VALUES (?)", slot_parameters)
        slot_payloads = [
            (entry.slot, self.parse_payload(entry.payload_json)) for entry in entries if entry.payload_json
        ]
        unindex_fields(db, slot_payloads)
        unindex_keywords(db, slot_payloads, text_field)
        return entries


def get_slots(entries: Sequence[RowEntry]) -> Int64Array:
    return np.array([entry.slot for entry in entries], np.int64)


def _allocate_slots(db: sqlite3.Connection, count: int, slot_count: int) -> Int64Array:
    """Return `count` slots: the free ones first, then new ones from `slot_count` on."""
    reused = [slot for (slot,) in db.execute("SELECT slot FROM free ORDER BY slot LIMIT ?", (count,))]
    if reused:
        db.execute("DELETE FROM free WHERE slot <= ?", (reused[-1],))
    new_slot_count = slot_count + count - len(reused)
    db.execute("UPDATE meta SET slots = ?", (new_slot_count,))
    return np.array([*reused, *range(slot_count, new_slot_count)], np.int64)
