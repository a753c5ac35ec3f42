"""The drop-in clients, and the rewriting of their queries and writes."""
