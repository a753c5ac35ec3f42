"""Searches, filters, reads and writes."""
