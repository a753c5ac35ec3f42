"""The generation file, by which readers detect writes, and writers detect that the store was overwritten."""

import secrets
from collections.abc import Sequence

import numpy as np

from slimvec_memory.storage.directory import GENERATION_FILE, StoreDirectory, StoreReplacedError
from slimvec_memory.storage.slots import open_slots

UNKNOWN_GENERATION = (0,)  # no snapshot has it, so every search queries SQLite
_RECORD_BYTES = 8
_SLOTS = np.arange(2)  # the latest generation, and a random id of the store
_STORE_ID_BITS = 63


class GenerationFile:
    """Each writer publishes its generation before it commits, so the file is never behind the database."""

    def __init__(self, directory: StoreDirectory | None, store_name: str) -> None:
        self._records = open_slots(directory, GENERATION_FILE, _RECORD_BYTES, durable=False)
        self._store_name = store_name
        self._store_id = self._read_values()[1]
        self.committed_generation = 0  # the latest that this handle has seen

    def read_generation(self) -> int:
        return self._read_values()[0]

    def map_generation(self) -> Sequence[int]:
        """Return a live one-element view of the latest generation."""
        if not self.read_generation():
            return UNKNOWN_GENERATION
        return self._records.map_records(1, random_access=False).data.cast("B").cast("q")

    def publish(self, generation: int) -> None:
        """Store `generation`. The caller excludes other writers."""
        self._store_id = self._store_id or self._read_values()[1] or secrets.randbits(_STORE_ID_BITS)
        self._records.write(_SLOTS, np.array([[generation], [self._store_id]], np.int64).view(np.uint8))

    def verify_not_overwritten(self, database_generation: int | None = None) -> None:
        """Raise `StoreReplacedError` if files were overwritten in place, which keeps their inodes."""
        committed_generation = self.committed_generation
        file_generation, store_id = self._read_values()
        is_in_order = committed_generation <= (database_generation or file_generation) <= file_generation
        if not is_in_order or self._store_id not in (0, store_id):
            raise StoreReplacedError(
                f"the files of {self._store_name} were overwritten while it was open; nothing was written; "
                "close every handle, then replace the whole directory"
            )

    def close(self) -> None:
        self._records.close()

    def _read_values(self) -> list[int]:
        values: list[int] = self._records.read(_SLOTS).view(np.int64).ravel().tolist()
        return values
