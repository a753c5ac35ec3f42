"""The cached result of a filter, which is updated incrementally after writes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from slimvec.model.arrays import BoolArray, Int64Array, Uint8Array
from slimvec.model.filters import Filter
from slimvec_memory.search.filtering import FilterEvaluator

_INDEX_ROWS_PER_PAYLOAD_EVALUATION = 200  # the field index selects this many rows in the same time


@dataclass(frozen=True)
class Selection:
    """A bitmap of the slots that match a filter. Its bits at `stale_slots` are out of date."""

    bitmap: Uint8Array
    count: int
    stale_slots: Int64Array = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def from_mask(cls, mask: BoolArray) -> Selection:
        return cls(np.packbits(mask, bitorder="little"), int(np.count_nonzero(mask)))

    def to_mask(self, slot_count: int) -> BoolArray:
        return np.unpackbits(self.bitmap, count=slot_count, bitorder="little").view(bool)

    @cached_property
    def slots(self) -> Int64Array:
        """The selected slots, ascending."""
        return np.flatnonzero(np.unpackbits(self.bitmap, bitorder="little").view(bool))

    def contains_slots(self, slots: Int64Array) -> BoolArray:
        """Return which of `slots` are selected. The padding slot −1 is not."""
        return (self.bitmap[slots >> 3] >> (slots & 7) & 1 > 0) & (slots >= 0)

    def mark_stale(self, changed_slots: Int64Array) -> Selection | None:
        """Return the selection after a write, or None if evaluating the filter again is cheaper."""
        stale_slots = np.union1d(self.stale_slots, changed_slots)
        if len(stale_slots) * _INDEX_ROWS_PER_PAYLOAD_EVALUATION >= self.count:
            return None
        return replace(self, stale_slots=stale_slots)

    def refresh_stale_slots(self, evaluator: FilterEvaluator, where: Filter) -> Selection:
        """Return the selection with `where` evaluated again at `stale_slots`."""
        if not len(self.stale_slots):
            return self
        mask = self.to_mask(len(evaluator.live_mask))
        evaluator.evaluate_payloads(where, self.stale_slots, mask)
        return Selection.from_mask(mask)
