"""PostgreSQL's parser, hidden from type checkers.

postgast's stub pg_query_pb2.pyi has a syntax error, so a static import would abort a user's mypy run.
"""

from importlib import import_module
from typing import Any

postgast: Any = import_module("postgast")
nodes: Any = import_module("postgast.pg_query_pb2")
