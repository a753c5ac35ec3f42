"""Upgrades an older store's schema, and rebuilds its filter and keyword indexes."""

import sqlite3
import unicodedata
from collections.abc import Iterator

from slimvec_memory.index.fields import PayloadParser, SlotPayload, index_fields
from slimvec_memory.index.keywords import index_keywords
from slimvec_memory.storage.catalog import INDEX_VERSION, STORE_FORMAT, read_metadata

_ADDED_META_COLUMNS = {
    "unerased_generation": "INTEGER NOT NULL DEFAULT 0",
    "unicode_version": "TEXT",
    "index_version": "INTEGER NOT NULL DEFAULT 0",
    "needs_vacuum": "INTEGER NOT NULL DEFAULT 1",
}


def upgrade_store(
    db: sqlite3.Connection, parse_payload: PayloadParser, text_field: str | None = None
) -> None:
    """Bring the store up to date in the caller's write transaction. Index `text_field` unless it is None."""
    metadata = read_metadata(db)
    if not metadata.is_field_index_current:
        _upgrade_schema(db)
        index_fields(db, _iterate_payloads(db, parse_payload))
    if not metadata.is_keyword_index_current or text_field not in (None, metadata.text_field):
        text_field = metadata.text_field if text_field is None else text_field
        db.execute("INSERT INTO texts (texts) VALUES ('delete-all')")
        index_keywords(db, _iterate_payloads(db, parse_payload), text_field)
        statement = "UPDATE meta SET text_field = ?, unicode_version = ?"
        db.execute(statement, (text_field, unicodedata.unidata_version))


def _upgrade_schema(db: sqlite3.Connection) -> None:
    """Add the missing columns of `meta`, and empty both indexes."""
    existing_columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('meta')")}
    for name, definition in _ADDED_META_COLUMNS.items():
        if name not in existing_columns:
            db.execute(f"ALTER TABLE meta ADD COLUMN {name} {definition}")
    # Format 1 never erased a deleted row.
    db.execute("UPDATE meta SET unerased_generation = generation, index_version = ?", (INDEX_VERSION,))
    db.execute("DELETE FROM fields")
    db.execute("DROP TABLE texts")
    db.execute("CREATE VIRTUAL TABLE texts USING fts5 (text, content = '', tokenize = 'porter ascii')")
    db.execute(f"PRAGMA user_version = {STORE_FORMAT}")


def _iterate_payloads(db: sqlite3.Connection, parse_payload: PayloadParser) -> Iterator[SlotPayload]:
    for slot, payload_json in db.execute("SELECT slot, payload FROM rows WHERE payload NOT NULL"):
        yield slot, parse_payload(payload_json)
