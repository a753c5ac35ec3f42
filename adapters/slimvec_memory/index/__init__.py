"""Data derived from the rows: codes, partitions, FAISS indexes, and the field and keyword indexes."""
