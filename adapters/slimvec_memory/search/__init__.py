"""Answers queries: snapshots, filter results, the two passes and threading."""
