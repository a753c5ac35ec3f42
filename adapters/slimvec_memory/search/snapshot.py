"""An immutable view of the store at one generation."""

import sqlite3
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slimvec.model.arrays import BoolArray, Int64Array
from slimvec.model.filters import And, Filter, HasId, Not
from slimvec.model.search import FirstPass
from slimvec.model.state import State
from slimvec_memory.index.code_index import CodeIndex
from slimvec_memory.search.filtering import FilterEvaluator
from slimvec_memory.search.scoring import VectorScorer
from slimvec_memory.search.selection import Selection
from slimvec_memory.storage.catalog import read_live_mask, read_metadata
from slimvec_memory.store import Store

_MAX_CACHED_SELECTIONS = 32
_SELECT_CHANGES = "SELECT added, removed FROM changes WHERE generation > ? ORDER BY generation"


@dataclass(frozen=True)
class Snapshot:
    """Indexes and selections are loaded on demand, in a read transaction of the same generation."""

    generation: int
    state: State
    row_count: int
    live_mask: BoolArray  # which slots hold a row
    scorer: VectorScorer
    indexes: dict[str, CodeIndex]  # by version name
    selections: dict[str, Selection]  # by the filter's repr, least recently used first

    @cached_property
    def slots(self) -> Int64Array:
        """The slots that hold a row, ascending."""
        return np.flatnonzero(self.live_mask)

    def load_index(self, store: Store, first_pass: FirstPass) -> CodeIndex:
        """Return the version's index, which is partitioned only if `first_pass` has an effort."""
        name = first_pass.version.name
        codes, index = store.load_codes(name), self.indexes.get(name)
        partitioned = first_pass.effort > 0 and len(codes.partitions) > 1
        if index is None or index.is_partitioned != partitioned:
            index = self.indexes[name] = CodeIndex.build(codes, self.live_mask, partitioned=partitioned)
        return index

    def load_selection(self, store: Store, db: sqlite3.Connection, where: Filter) -> Selection:
        """Return the rows that match `where`."""
        is_index_current = read_metadata(db).is_field_index_current
        evaluator = FilterEvaluator(db, self.live_mask, store.parse_payload, is_index_current)
        match where:
            # Excluded ids usually differ in every request, so only the rest of such a filter is cached.
            case Not(HasId()):
                return Selection.from_mask(evaluator.compute_mask(where))
            case And((rest, Not(HasId()) as exclusion)):
                mask = self.load_selection(store, db, rest).to_mask(len(self.live_mask))
                return Selection.from_mask(replace(evaluator, live_mask=mask).compute_mask(exclusion))
        cache_key = repr(where)  # filters themselves compare 1 and True as equal
        if cached := self.selections.pop(cache_key, None):
            selection = cached.refresh_stale_slots(evaluator, where)
        else:
            selection = Selection.from_mask(evaluator.compute_mask(where))
            if len(self.selections) >= _MAX_CACHED_SELECTIONS:
                del self.selections[next(iter(self.selections))]
        self.selections[cache_key] = selection
        return selection


def create_snapshot(store: Store, db: sqlite3.Connection, previous: Snapshot | None) -> Snapshot:
    """Return the store as the transaction sees it, reusing what `previous` has loaded."""
    metadata = read_metadata(db)
    if previous and previous.generation == metadata.generation:
        return previous
    state = State.from_json(metadata.state_json)
    store.evict_unused_codes(state)
    indexes: dict[str, CodeIndex] = {}
    selections: dict[str, Selection] = {}
    changes = db.execute(_SELECT_CHANGES, (previous.generation,)).fetchall() if previous else []
    if previous and len(changes) == metadata.generation - previous.generation:
        live_mask = np.append(
            previous.live_mask, np.zeros(metadata.slot_count - len(previous.live_mask), bool)
        )
        for added, removed in changes:
            live_mask[_decode_slots(removed)] = False
            live_mask[_decode_slots(added)] = True
        changed_slots = np.unique(_decode_slots(b"".join(added + removed for added, removed in changes)))
        searchable_names = {version.name for version in (state.active, state.pending) if version}
        for name, index in previous.indexes.items():
            if name in searchable_names:
                indexes[name] = index.apply_changes(changed_slots, live_mask)
        for cache_key, selection in previous.selections.items():
            if stale_selection := selection.mark_stale(changed_slots):
                selections[cache_key] = stale_selection
    else:
        live_mask = read_live_mask(db)
    scorer = VectorScorer(
        store.vectors.map_records(metadata.slot_count, random_access=True),
        store.vectors.map_records(metadata.slot_count, random_access=False),
        metadata.metric,
    )
    return Snapshot(metadata.generation, state, metadata.row_count, live_mask, scorer, indexes, selections)


def _decode_slots(data: bytes) -> Int64Array:
    return np.frombuffer(data, np.int64)
