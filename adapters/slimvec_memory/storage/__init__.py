"""The files of a store: the SQLite database, fixed-size records and locks."""
