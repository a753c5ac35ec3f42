"""Encodes, stores and reads one version's codes.

A record is: code | padding to 4 bytes | two uint16 list ids | saturation flag (4 bytes) | uint32 checksum
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slimvec.compression.quantizers import PRODUCT_ENCODINGS
from slimvec.compression.transform import Transform
from slimvec.model.arrays import BoolArray, Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import compute_norms
from slimvec_memory.index.fast_scan import CODES_PER_BLOCK
from slimvec_memory.index.kernels import create_kernel
from slimvec_memory.index.partitions import NO_PARTITION, Partitions
from slimvec_memory.storage.directory import StoreDirectory, get_codes_file_name
from slimvec_memory.storage.slots import open_slots

RECORD_TRAILER_BYTES = 12
SLOT_ID_BYTES = 8  # for each entry of a FAISS inverted list

_WORD_BYTES = 4
_LIST_ID_COLUMNS = slice(-6, -4)  # of a record viewed as uint16
_SATURATION_FLAG_OFFSET = -8
_CHECKSUM_MASK = 0xFFFFFFFF
_SATURATION_NORM_FACTOR = 1.1  # relative to the largest norm in the fit
_READ_BATCH_ROWS = 65_536


class StoredVersion(NamedTuple):
    """A row of the table `versions`."""

    transform: Transform
    centroids: bytes


class StoredCodes(NamedTuple):
    """The fields of n code records."""

    codes: Uint8Array  # (n, code size)
    list_ids: Int64Array  # (n, 2)
    is_valid: BoolArray  # the record is intact, and was written for this slot
    is_saturated: BoolArray  # the row's norm is beyond the quantizer's range


class VersionCodes:
    """One version's transform, partitions and file of codes."""

    def __init__(
        self, directory: StoreDirectory | None, version_name: str, load_version: Callable[[], StoredVersion]
    ) -> None:
        self._load_version = load_version
        stored = load_version()
        # The document basis can be larger than the codes, and a process that only searches does not need it.
        query_transform = replace(stored.transform, basis=None, principal=None)
        self.project_queries = query_transform.project_queries
        self.estimate_scores = query_transform.estimate_scores
        self.recipe, self.metric = query_transform.recipe, query_transform.metric
        self.dimension = query_transform.code_dimension
        self.kernel = create_kernel(query_transform)
        self.partitions = Partitions.from_bytes(stored.centroids, self.dimension, self.metric)
        self.record_size = math.ceil(self.kernel.code_size / _WORD_BYTES) * _WORD_BYTES + RECORD_TRAILER_BYTES
        self.file = open_slots(directory, get_codes_file_name(version_name), self.record_size)

    @cached_property
    def transform(self) -> Transform:
        """The complete transform, which is loaded again when documents first need it."""
        return self._load_version().transform

    def encode_records(self, vectors: Float32Array) -> Uint8Array:
        """Return records without checksums: (n, D) -> (n, record_size)."""
        documents = np.ascontiguousarray(self.transform.documents(vectors)[:, : self.dimension])
        records = np.zeros((len(documents), self.record_size), np.uint8)
        records[:, : self.kernel.code_size] = self.kernel.encode(documents)
        records.view("<u2")[:, _LIST_ID_COLUMNS] = self.partitions.assign_rows(documents)
        if self.transform.codebook is not None:
            max_norm = _SATURATION_NORM_FACTOR * self.transform.max_norm
            records[:, _SATURATION_FLAG_OFFSET] = compute_norms(documents) > max_norm
        return records

    def write_records(self, slots: Int64Array, records: Uint8Array) -> None:
        """Set the checksums of `records`, and store them at `slots`."""
        records.view("<u4")[:, -1] = _compute_checksums(slots, records)
        self.file.write(slots, records)

    def read_records(self, slots: Int64Array) -> StoredCodes:
        records = self.file.read(slots)
        list_ids = records.view("<u2")[:, _LIST_ID_COLUMNS]
        is_valid = records.view("<u4")[:, -1] == _compute_checksums(slots, records)
        is_valid &= list_ids[:, 0] < len(self.partitions)
        is_saturated = records[:, _SATURATION_FLAG_OFFSET] > 0
        return StoredCodes(records[:, : self.kernel.code_size], list_ids, is_valid, is_saturated)

    def compute_index_bytes(self, slot_count: int, *, partitioned: bool) -> int:
        """Return the RAM that searching these codes takes, including a mask of one byte per slot."""
        if not partitioned:
            id_bytes = 0 if self.recipe.encoding in PRODUCT_ENCODINGS else SLOT_ID_BYTES
            return slot_count * (self.kernel.code_size + id_bytes + 1)
        entry_counts = np.zeros(NO_PARTITION + 1, np.int64)
        for start in range(0, slot_count, _READ_BATCH_ROWS):
            stored = self.read_records(np.arange(start, min(slot_count, start + _READ_BATCH_ROWS)))
            entry_counts += np.bincount(stored.list_ids[stored.is_valid].ravel(), minlength=NO_PARTITION + 1)
        list_sizes = entry_counts[: len(self.partitions)]
        block_count = int(np.ceil(list_sizes / CODES_PER_BLOCK).sum())
        code_bytes = block_count * CODES_PER_BLOCK * self.kernel.code_size
        id_bytes = SLOT_ID_BYTES * int(list_sizes.sum())
        return code_bytes + id_bytes + slot_count + self.partitions.centroids.nbytes


def _compute_checksums(slots: Int64Array, records: Uint8Array) -> Int64Array:
    """The sum includes `slot + 1`, so that a misplaced or an all-zero record is invalid."""
    word_sums: Int64Array = records.view("<u4")[:, :-1].sum(axis=1, dtype=np.int64)
    return (word_sums + slots + 1) & _CHECKSUM_MASK
