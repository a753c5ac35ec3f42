"""Removes deleted and replaced rows from a store's files."""

from itertools import batched

import numpy as np

from slimvec.model.rows import get_batch_size
from slimvec_memory.storage.catalog import read_metadata
from slimvec_memory.store import Store


def is_erasure_due(store: Store) -> bool:
    """Whether closing `store` must erase. A handle that only read leaves that to any other open handle."""
    catalog = store.catalog
    if store.directory is None or catalog.read_only or catalog.closed:
        return False
    store.generation_file.verify_not_overwritten()
    if not catalog.load_metadata().unerased_generation:
        return False
    return catalog.has_written or not catalog.has_other_connections()


def erase_removed_rows(store: Store, *, vacuum: bool = False) -> None:
    """Zero the unused slots, and the database's unused space. An interrupted run can be repeated."""
    catalog = store.catalog
    with store.begin_write() as db:
        metadata = read_metadata(db)
        free_slots = [slot for (slot,) in db.execute("SELECT slot FROM free ORDER BY slot")]
        for file in (store.vectors, *(codes.file for codes in store.load_all_codes(db).values())):
            # The records after the last slot hold whatever a failed write left there.
            unused_slots = [*free_slots, *range(metadata.slot_count, file.count_records())]
            for batch in batched(unused_slots, get_batch_size(store.dim), strict=False):
                slots = np.array(batch, np.int64)
                records = file.read(slots)
                has_data = records.any(axis=1)
                file.write(slots[has_data], np.zeros_like(records[has_data]))
        # FTS5 keeps a deleted row's words until its segments are merged.
        db.execute("INSERT INTO texts (texts) VALUES ('optimize')")
    catalog.erase_unused_space(vacuum=vacuum or metadata.needs_vacuum)
    if metadata.unerased_generation:  # format 1, which a backup preserves, has no such column
        with store.begin_write() as db:
            # A row that another writer removed meanwhile keeps the erasure due.
            statement = "UPDATE meta SET unerased_generation = 0 WHERE unerased_generation = ?"
            db.execute(statement, (metadata.unerased_generation,))
            if metadata.is_field_index_current:
                db.execute("UPDATE meta SET needs_vacuum = 0")
