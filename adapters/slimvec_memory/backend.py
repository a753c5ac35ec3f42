"""Opens embedded stores, and tells the tuner which plans to try and what they cost."""

import asyncio
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from slimvec.adapter.protocols import Adapter, Backend
from slimvec.errors import BackendError, FormatError, InputError
from slimvec.model.metric import Metric
from slimvec.model.recipe import ENCODINGS, Recipe
from slimvec.model.reports import Size
from slimvec.model.types import PathLike
from slimvec_memory.adapter import EmbeddedAdapter
from slimvec_memory.cost_model import estimate_query_cost, estimate_size
from slimvec_memory.index.fast_scan import SUBSPACES_PER_BYTE
from slimvec_memory.index.partitions import get_partition_count
from slimvec_memory.storage.directory import (
    DATABASE_FILE,
    DATABASE_FILE_MODE,
    VECTORS_FILE,
    resolve_directory_path,
)
from slimvec_memory.store import Store

_CANDIDATE_CODE_BYTES = (24, 32, 40, 48, 64, 96, 128, 192, 256)
# Two or three dimensions for each 4-bit subspace is the best trade-off on most models.
_MIN_CODE_BYTES_BY_SUBSPACE_DIMENSION = {2: 48, 3: 24}
_MAX_UNREDUCED_DIMENSION = 1024
_UNREDUCED_PQ_DIMENSIONS_PER_BYTE = 6

_EFFORT_STEP_FACTOR = 1.25
_MAX_EFFORT_STEPS = 40
_MIN_EFFORT = 8


class EmbeddedBackend(Backend):
    """Store directories, and ":memory:"."""

    name = "embedded"
    encodings = ENCODINGS
    connect_options = frozenset({"read_only", "text_field", "copy_target"})
    # A document used as a query is in the partition of its neighbors, but a real query is between several.
    effort_margin = 2.0
    slack = 1.02  # every code is a few percent of the vector, so speed matters more than RAM

    async def connect(self, target: PathLike, *, blocking: bool, **options: Any) -> Adapter:
        if blocking:
            return self._open_adapter(target, options)
        return await asyncio.to_thread(self._open_adapter, target, options)

    def candidates(self, dim: int, metric: Metric, rows: int) -> Sequence[Recipe]:
        recipes = []
        for code_size in _CANDIDATE_CODE_BYTES:
            for subspace_dimension, min_code_size in _MIN_CODE_BYTES_BY_SUBSPACE_DIMENSION.items():
                code_dimension = SUBSPACES_PER_BYTE * subspace_dimension * code_size
                if code_size >= min_code_size and code_dimension < dim:
                    recipes.append(Recipe("balanced", code_dimension, "pq", code_size))
        if dim <= _MAX_UNREDUCED_DIMENSION:
            recipes += [Recipe("balanced", dim, encoding) for encoding in ("q1", "q2", "q4")]
            if dim % _UNREDUCED_PQ_DIMENSIONS_PER_BYTE == 0:
                recipes.append(Recipe("balanced", dim, "pq", dim // _UNREDUCED_PQ_DIMENSIONS_PER_BYTE))
        return [*recipes, Recipe("full", 0, "q2"), Recipe("full", 0, "int8")]

    def estimate(self, recipe: Recipe | None, dim: int, rows: int) -> Size:
        return estimate_size(recipe, dim, rows)

    def cost(self, recipe: Recipe, dim: int, rows: int, shortlist: int, effort: int | None) -> float:
        return sum(estimate_query_cost(recipe, dim, rows, shortlist, effort))

    def efforts(self, recipe: Recipe, rows: int) -> Sequence[int]:
        partition_count = 0 if recipe.encoding == "bit" else get_partition_count(rows)
        efforts = {
            math.ceil(partition_count / _EFFORT_STEP_FACTOR**step) for step in range(_MAX_EFFORT_STEPS)
        }
        # 0 is a flat scan, which is fastest on rows that do not cluster.
        return [0, *sorted(effort for effort in efforts if effort >= _MIN_EFFORT)]

    def _open_adapter(self, target: PathLike, options: Mapping[str, Any]) -> Adapter:
        if unknown := sorted(options.keys() - {"dim", "metric", "sample", *self.connect_options}):
            raise InputError(f"{unknown[0]}= does not apply to a store directory; a database needs its URL")
        dim, read_only = options.get("dim"), options.get("read_only", False)
        text_field = str(options["text_field"]) if "text_field" in options else None
        if not isinstance(read_only, bool):
            raise InputError(f"read_only is {read_only!r:.60}; expected True or False")
        if target == ":memory:" and read_only:
            raise InputError("read_only=True needs an existing store, and ':memory:' creates an empty one")
        try:
            path = None
            if target != ":memory:":
                is_copy_target = options.get("copy_target", False)
                path = _prepare_directory(
                    target, create=dim is not None, require_empty=is_copy_target, read_only=read_only
                )
            store = Store(
                path, dim, options.get("metric", "cosine"), text_field=text_field, read_only=read_only
            )
        except OSError as error:
            raise BackendError(f"cannot use the directory {target}: {error.strerror}") from error
        return EmbeddedAdapter(self, store)


def _prepare_directory(target: PathLike, *, create: bool, require_empty: bool, read_only: bool) -> Path:
    """Return the absolute path of the store, after creating an empty database file if there is no store."""
    if not os.fspath(target):
        raise InputError("the target is empty; expected a directory, ':memory:' or a URL")
    path = resolve_directory_path("target", target)
    database = path / DATABASE_FILE
    # A process that creates the store writes the database first, so test the files in the opposite order.
    has_vectors = (path / VECTORS_FILE).exists()
    if database.exists() and database.stat().st_size:
        return path
    if has_vectors:
        raise FormatError(
            f"the store {path} is corrupt: {DATABASE_FILE} is missing or empty; restore it from a backup"
        )
    if path.is_file():
        raise InputError(
            f"{path} is a file; expected a store directory (`slimvec shrink FILE --to DIRECTORY` creates one)"
        )
    if read_only:
        raise InputError(f"there is no store at {path}; check the path")
    if not create:
        raise InputError(
            f"there is no store at {path}; check the path, or create one with slimvec.open(..., dim=)"
        )
    if require_empty and not database.exists() and path.exists() and any(path.iterdir()):
        raise InputError(f"the directory {path} contains other data; copy into a new or empty one")
    path.mkdir(parents=True, exist_ok=True)
    database.touch(DATABASE_FILE_MODE)
    return path


BACKEND = EmbeddedBackend()
