"""Parsing and validation that several file formats share."""
