"""One version's codes in RAM. A write creates a new index that shares the previous one's scanners."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from slimvec.model.arrays import BoolArray, Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import select_top_k
from slimvec_memory.index.codes import VersionCodes
from slimvec_memory.index.partitions import SPILL_FRACTION, assign_single_partition
from slimvec_memory.index.scanners import Scan, Scanner, ScanResult

_MAX_PENDING_ROWS = 64  # rescoring this many new rows is cheaper than indexing them
_BASE_ROWS_PER_CHANGE = 32  # with more changes than this ratio allows, the base is rebuilt
_NO_SLOTS = np.empty(0, np.int64)


@dataclass(frozen=True)
class _Segment:
    scanner: Scanner
    partition_count: int
    row_count: int  # including the removed rows
    live_bitmap: Uint8Array  # the slots that still hold the row that the scanner indexed
    removed_count: int = 0

    def list_live_slots(self) -> Int64Array:
        return np.flatnonzero(np.unpackbits(self.live_bitmap, bitorder="little"))

    def remove_slots(self, slots: Int64Array) -> _Segment:
        live_mask = np.unpackbits(self.live_bitmap, bitorder="little")
        slots = slots[slots < len(live_mask)]
        if not (removed_count := int(live_mask[slots].sum())):
            return self
        live_mask[slots] = 0
        live_bitmap = np.packbits(live_mask, bitorder="little")
        return replace(self, live_bitmap=live_bitmap, removed_count=self.removed_count + removed_count)

    def create_scan(self, k: int, effort: int, allowed_bitmap: Uint8Array | None) -> Scan:
        nprobe = min(effort or self.partition_count, self.partition_count)
        if allowed_bitmap is not None:
            allowed_bitmap = allowed_bitmap[: len(self.live_bitmap)] & self.live_bitmap
        elif self.removed_count:
            allowed_bitmap = self.live_bitmap
        if self.partition_count > 1:
            k = math.ceil(k * (1 + SPILL_FRACTION))  # a near row in two partitions is found in both
        return self.scanner.create_scan(k, nprobe, allowed_bitmap)


@dataclass(frozen=True)
class CodeIndex:
    """A large base segment, a small delta segment of later rows, and the rows that every search rescores."""

    codes: VersionCodes
    base: _Segment
    delta: _Segment | None
    uncoded_slots: Int64Array  # their code is saturated or corrupt
    pending_slots: Int64Array = field(default_factory=lambda: _NO_SLOTS)  # written after the segments

    @classmethod
    def build(cls, codes: VersionCodes, live_mask: BoolArray, *, partitioned: bool) -> CodeIndex:
        slots = np.flatnonzero(live_mask)
        base, uncoded_slots = _build_segment(codes, slots, len(live_mask), partitioned=partitioned)
        return cls(codes, base, None, uncoded_slots)

    @cached_property
    def unindexed_slots(self) -> Int64Array:
        """The slots that are in neither segment."""
        return np.append(self.uncoded_slots, self.pending_slots)

    @property
    def partition_count(self) -> int:
        return self.base.partition_count

    @property
    def is_partitioned(self) -> bool:
        return self.base.partition_count > 1

    def apply_changes(self, changed_slots: Int64Array, live_mask: BoolArray) -> CodeIndex:
        """Return the index after the rows in the distinct `changed_slots` were written or deleted."""
        base = self.base.remove_slots(changed_slots)
        delta = self.delta.remove_slots(changed_slots) if self.delta else None
        uncoded_slots = np.setdiff1d(self.uncoded_slots, changed_slots, assume_unique=True)
        pending_slots = np.setdiff1d(self.pending_slots, changed_slots, assume_unique=True)
        pending_slots = np.append(pending_slots, changed_slots[live_mask[changed_slots]])
        change_count = base.removed_count + len(pending_slots) + (delta.row_count if delta else 0)
        if change_count > max(_MAX_PENDING_ROWS, base.row_count // _BASE_ROWS_PER_CHANGE):
            return CodeIndex.build(self.codes, live_mask, partitioned=self.is_partitioned)
        if len(pending_slots) <= _MAX_PENDING_ROWS:
            return CodeIndex(self.codes, base, delta, uncoded_slots, pending_slots)
        delta_slots = np.union1d(delta.list_live_slots() if delta else _NO_SLOTS, pending_slots)
        delta, new_uncoded_slots = _build_segment(self.codes, delta_slots, len(live_mask), partitioned=False)
        return CodeIndex(self.codes, base, delta, np.append(uncoded_slots, new_uncoded_slots))

    def create_scan(self, k: int, effort: int, allowed_bitmap: Uint8Array | None) -> Scan:
        """Return a scan for about k rows, excluding `unindexed_slots`. It can return a slot twice."""
        base_scan = self.base.create_scan(k, effort, allowed_bitmap)
        if self.delta is None:
            return base_scan
        return partial(_merge_scans, base_scan, self.delta.create_scan(k, effort, allowed_bitmap))


def _merge_scans(base_scan: Scan, delta_scan: Scan, queries: Float32Array) -> ScanResult:
    base_similarities, base_slots = base_scan(queries)
    delta_similarities, delta_slots = delta_scan(queries)
    similarities = np.hstack([base_similarities, delta_similarities])
    slots = np.hstack([base_slots, delta_slots])
    similarities[slots < 0] = -np.inf
    top = select_top_k(similarities, base_slots.shape[1])
    return np.take_along_axis(similarities, top, axis=1), np.take_along_axis(slots, top, axis=1)


def _build_segment(
    codes: VersionCodes, slots: Int64Array, slot_count: int, *, partitioned: bool
) -> tuple[_Segment, Int64Array]:
    """Return a segment of the `slots` that have a usable code, and the other slots."""
    stored = codes.read_records(slots)
    is_usable = stored.is_valid & ~stored.is_saturated
    coded_slots = slots[is_usable]
    live_mask = np.zeros(slot_count, bool)
    live_mask[coded_slots] = True
    if partitioned:
        centroids, list_ids = codes.partitions.centroids, stored.list_ids[is_usable]
    else:
        centroids, list_ids = codes.partitions.centroids[:1], assign_single_partition(len(coded_slots))
    scanner = codes.kernel.build_scanner(coded_slots, stored.codes[is_usable], list_ids, centroids)
    segment = _Segment(scanner, len(centroids), len(coded_slots), np.packbits(live_mask, bitorder="little"))
    return segment, slots[~is_usable]
