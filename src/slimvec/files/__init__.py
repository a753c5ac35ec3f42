"""Reads vector files, relevance labels and query slices, and exports rows to Parquet."""

from slimvec.files.exporting import export
from slimvec.files.labels import read_qrels, read_slices
from slimvec.files.vector_file import VectorFile, is_vector_file, open_file

__all__ = ["VectorFile", "export", "is_vector_file", "open_file", "read_qrels", "read_slices"]
