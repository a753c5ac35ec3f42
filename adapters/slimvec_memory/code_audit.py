"""Compares a version's stored codes with its rows, and repairs them. A backfill is the same repair."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from slimvec.adapter import audit_batches
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.reports import Audit
from slimvec_memory.index.codes import VersionCodes
from slimvec_memory.storage.statements import select_in
from slimvec_memory.store import Store, get_slots


class _AuditBatch(NamedTuple):
    generation: int  # read before the rows
    slots: Int64Array
    vectors: Float32Array
    last_position: int


def backfill_codes(store: Store, codes: VersionCodes, position: int) -> Iterator[tuple[str, int]]:
    """Write the codes of the rows after `position`. Yield (cursor, row count) after each batch."""
    for batch in _iterate_batches(store, position):
        _audit_batch(store, codes, batch, repair=True)
        yield str(batch.last_position), len(batch.slots)


def audit_codes(store: Store, codes: VersionCodes, *, repair: bool) -> Audit:
    """Count the missing and the stale codes, and rewrite them if `repair` is set."""
    audit = audit_batches(partial(_audit_batch, store, codes, repair=repair), _iterate_batches(store, 0))
    if repair and audit != Audit():
        with store.begin_write() as db:
            store.publish_changes(db)
            db.execute("DELETE FROM changes")  # the gap makes every reader reload its codes
    return audit


def _iterate_batches(store: Store, position: int) -> Iterator[_AuditBatch]:
    while True:
        generation = store.catalog.load_metadata().generation
        entries, rows = store.read_next_batch(position)
        if not entries:
            return
        position = entries[-1].position
        yield _AuditBatch(generation, get_slots(entries), rows.vectors, position)


def _audit_batch(store: Store, codes: VersionCodes, batch: _AuditBatch, *, repair: bool) -> Audit:
    expected_records = codes.encode_records(batch.vectors)
    with store.begin_write() if repair else store.catalog.read() as db:
        # A read transaction starts at its first statement, so it sees every write that changed these codes.
        stored = codes.read_records(batch.slots)
        # Rows that were written during the encoding already have the right codes.
        statement = "SELECT slot FROM rows WHERE generation <= ? AND slot IN"
        is_unchanged = np.isin(batch.slots, select_in(db, statement, batch.slots.tolist(), batch.generation))
        is_different = (stored.codes != expected_records[:, : codes.kernel.code_size]).any(axis=1)
        is_missing = is_unchanged & ~stored.is_valid
        is_stale = is_unchanged & stored.is_valid & is_different
        if repair:
            needs_repair = is_missing | is_stale
            codes.write_records(batch.slots[needs_repair], expected_records[needs_repair])
    return Audit(int(is_missing.sum()), int(is_stale.sum()))
