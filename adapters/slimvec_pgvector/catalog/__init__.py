"""The table, its key and its indexes, as the PostgreSQL catalog describes them."""
