CREATE TABLE meta (
    dim INTEGER NOT NULL,
    metric TEXT NOT NULL,
    text_field TEXT,
    state TEXT NOT NULL,
    generation INTEGER NOT NULL DEFAULT 1,  -- incremented by every write
    slots INTEGER NOT NULL DEFAULT 0,       -- records in use or free in each slot file
    rows INTEGER NOT NULL DEFAULT 0,
    unerased_generation INTEGER NOT NULL DEFAULT 0,  -- the last write that removed a row, or 0 once erased
    unicode_version TEXT,                            -- of the normalization that filled texts
    index_version INTEGER NOT NULL DEFAULT 0,        -- of the rules that filled fields and texts
    needs_vacuum INTEGER NOT NULL DEFAULT 0          -- a writer ran without PRAGMA secure_delete
);

CREATE TABLE rows (
    slot INTEGER PRIMARY KEY,
    id NOT NULL UNIQUE,               -- no type, so that 7 and '7' are distinct
    position INTEGER NOT NULL UNIQUE, -- kept by updates, so that a scan visits each row once
    generation INTEGER NOT NULL,
    checksum INTEGER NOT NULL,        -- ties the row to its record among the full vectors
    payload BLOB                      -- JSON
);

CREATE TABLE free (slot INTEGER PRIMARY KEY);

-- The slots that each recent write filled and freed, from which readers update their snapshots.
CREATE TABLE changes (generation INTEGER PRIMARY KEY, added BLOB NOT NULL, removed BLOB NOT NULL);

-- Payload values, so that each term of a filter is one index range.
CREATE TABLE fields (name TEXT, value, slot INTEGER, PRIMARY KEY (name, value, slot)) WITHOUT ROWID;

CREATE VIRTUAL TABLE texts USING fts5 (text, content = '', tokenize = 'porter ascii');

CREATE TABLE versions (name TEXT PRIMARY KEY, transform BLOB NOT NULL, centroids BLOB NOT NULL);
