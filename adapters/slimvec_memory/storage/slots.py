"""Fixed-size records addressed by slot, in a file or in memory.

A write fills only slots that no committed row uses, and reaches the disk before SQLite commits. A crash
therefore needs no recovery: a partially written slot is still free.
"""

import io
import math
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Protocol

import numpy as np

from slimvec.errors import FormatError
from slimvec.filesystem import sync_directory
from slimvec.model.arrays import Int64Array, Uint8Array
from slimvec_memory.storage.directory import StoreDirectory

_PREALLOCATED_RECORDS = 256  # so that readers need not remap the file after every insert


class Slots(Protocol):
    """Records of one size."""

    def write(self, slots: Int64Array, records: Uint8Array) -> None:
        """Store `records` (n, record size) at `slots`."""

    def read(self, slots: Int64Array) -> Uint8Array:
        """Return copies (n, record size) without mapping the file. An unwritten record is zero."""

    def map_records(self, count: int, *, random_access: bool) -> Uint8Array:
        """Return a view (count, record size) of the first records, for random or sequential access."""

    def count_records(self) -> int:
        """Return the number of allocated records, used or not."""

    def close(self) -> None:
        """Release the records. A map is unmapped as soon as no running search has a view of it."""


class FileSlots:
    """Records in a file."""

    def __init__(self, directory: StoreDirectory, name: str, record_size: int, *, durable: bool) -> None:
        self._directory, self._name, self._record_size, self._durable = directory, name, record_size, durable
        self._path = directory.path / name
        self._maps: dict[bool, mmap.mmap] = {}

    def write(self, slots: Int64Array, records: Uint8Array) -> None:
        if not len(slots):
            return
        with io.BufferedRandom(self._directory.open_file(self._name, "r+b", create=True)) as file:
            file_size = file.seek(0, os.SEEK_END)
            end = (int(slots.max()) + 1) * self._record_size
            for start, stop in _iterate_runs(slots):
                file.seek(int(slots[start]) * self._record_size)
                file.write(records[start:stop].data)
            if end > file_size:
                file.truncate(end + _PREALLOCATED_RECORDS * self._record_size)
            if not self._durable:
                return
            file.flush()
            os.fsync(file.fileno())
        if file_size == 0:
            sync_directory(self._directory.path)

    def read(self, slots: Int64Array) -> Uint8Array:
        records = np.zeros((len(slots), self._record_size), np.uint8)
        with suppress(FileNotFoundError), self._directory.open_file(self._name, "rb") as file:
            for start, stop in _iterate_runs(slots):
                file.seek(int(slots[start]) * self._record_size)
                file.readinto(records[start:stop].data)
        return records

    def map_records(self, count: int, *, random_access: bool) -> Uint8Array:
        mapping: mmap.mmap | bytes = self._maps.get(random_access, b"")
        if len(mapping) < count * self._record_size:
            file_size = self._get_file_size()
            if file_size < count * self._record_size:
                raise FormatError(
                    f"{self._path} is truncated or missing: it has {file_size:,} bytes, and the store needs "
                    f"{count * self._record_size:,}; restore it from a backup"
                )
            with self._directory.open_file(self._name, "rb") as file:
                mapping = self._maps[random_access] = mmap.mmap(
                    file.fileno(), file_size, access=mmap.ACCESS_READ
                )
            if random_access and hasattr(mmap, "MADV_RANDOM"):
                mapping.madvise(mmap.MADV_RANDOM)
        return np.frombuffer(mapping, np.uint8, count * self._record_size).reshape(count, self._record_size)

    def count_records(self) -> int:
        return math.ceil(self._get_file_size() / self._record_size)

    def close(self) -> None:
        self._maps = {}

    def _get_file_size(self) -> int:
        self._directory.verify_files()
        return self._path.stat().st_size if self._path.exists() else 0


class MemorySlots:
    """Records in an array."""

    def __init__(self, record_size: int) -> None:
        self._records = np.zeros((0, record_size), np.uint8)

    def write(self, slots: Int64Array, records: Uint8Array) -> None:
        if (end := int(slots.max(initial=-1)) + 1) > len(self._records):
            grown = np.zeros((2 * end, self._records.shape[1]), np.uint8)
            grown[: len(self._records)] = self._records
            self._records = grown
        self._records[slots] = records

    def read(self, slots: Int64Array) -> Uint8Array:
        records = np.zeros((len(slots), self._records.shape[1]), np.uint8)
        is_allocated = slots < len(self._records)
        records[is_allocated] = self._records[slots[is_allocated]]
        return records

    def map_records(self, count: int, *, random_access: bool) -> Uint8Array:
        return self._records[:count]

    def count_records(self) -> int:
        return len(self._records)

    def close(self) -> None:
        self._records = self._records[:0].copy()


def open_slots(
    directory: StoreDirectory | None, name: str, record_size: int, *, durable: bool = True
) -> Slots:
    """Return the records of the file `name` in `directory`, or records in memory if that is None."""
    return FileSlots(directory, name, record_size, durable=durable) if directory else MemorySlots(record_size)


def _iterate_runs(slots: Int64Array) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) indices of each run of consecutive `slots`."""
    if len(slots):
        run_starts = np.flatnonzero(np.diff(slots) != 1) + 1
        yield from pairwise([0, *run_starts.tolist(), len(slots)])
