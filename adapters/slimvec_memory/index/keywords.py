"""Maintains and queries the keyword index, which is the FTS5 table `texts`."""

import sqlite3
from collections.abc import Iterable, Iterator

from slimvec.model import filters
from slimvec_memory.index.fields import SlotPayload
from slimvec_memory.index.tokenizer import normalize_text

_MAX_QUERY_TOKENS = 512
_SQLITE_NO_LIMIT = -1


def index_keywords(db: sqlite3.Connection, rows: Iterable[SlotPayload], text_field: str | None) -> None:
    """Add the tokens of each row's `text_field`."""
    db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", _iterate_texts(rows, text_field))


def unindex_keywords(db: sqlite3.Connection, rows: Iterable[SlotPayload], text_field: str | None) -> None:
    """Remove the tokens that `index_keywords` added."""
    statement = "INSERT INTO texts (texts, rowid, text) VALUES ('delete', ?, ?)"
    db.executemany(statement, _iterate_texts(rows, text_field))


def search_keywords(db: sqlite3.Connection, text: str, *, limit: int | None) -> sqlite3.Cursor:
    """Return a cursor over (slot, BM25 score) of the rows that contain any token of `text`, best first."""
    tokens = list(dict.fromkeys(normalize_text(text).split()))
    query = " OR ".join(f'"{token}"' for token in tokens[:_MAX_QUERY_TOKENS]) or '""'
    statement = "SELECT rowid, -bm25(texts) FROM texts(?) ORDER BY 2 DESC LIMIT ?"
    return db.execute(statement, (query, _SQLITE_NO_LIMIT if limit is None else limit))


def _iterate_texts(rows: Iterable[SlotPayload], text_field: str | None) -> Iterator[tuple[int, str]]:
    if not text_field:
        return
    for slot, payload in rows:
        values = (str(value) for name, value in filters.iterate_fields(payload) if name == text_field)
        if text := " ".join(values):
            yield slot, normalize_text(text)
