"""The pgvector `Backend`: how to connect, and which recipes to try."""

import math
from collections.abc import Sequence
from typing import Any

from slimvec.adapter import Adapter, Backend, Metric, Recipe, Size
from slimvec.errors import InputError
from slimvec_pgvector import cost_model
from slimvec_pgvector.adapter import PgvectorAdapter
from slimvec_pgvector.catalog.opening import MAX_VECTOR_DIMENSION, open_table
from slimvec_pgvector.driver.database import Database
from slimvec_pgvector.query.keywords import prepare_text_field

# The limits of HNSW. Sign bits are limited by the `vector` that they are computed from.
_MAX_CODE_DIMENSIONS = {"bit": MAX_VECTOR_DIMENSION, "f16": 4_000, "f32": 2_000}
_MAX_PROJECTED_DIMENSION = 1024
_SIGN_BIT_PROJECTED_DIMENSION = 512
_MAX_DEFAULT_BITS = 1280  # keeps the index and the codes table under a fifth of a 4 kB row
_HIGH_DIMENSION_BITS = 2560
_EF_SEARCH_VALUES = (48, 64, 90, 128, 180, 256, 360, 512, 720, 1000)


class PgvectorBackend(Backend):
    name = "pgvector"
    encodings = ("bit", "f16", "f32")
    graph = True
    connect_options = frozenset({"read_only", "text_field"})

    async def connect(self, target: object, *, blocking: bool, **options: Any) -> Adapter:
        database = Database(target, blocking=blocking, read_only=bool(options.pop("read_only", False)))
        text_field = options.pop("text_field", None)
        try:
            table = await open_table(database, **options)
            if text_field is not None:
                await prepare_text_field(database, table, text_field)
        except BaseException:
            await database.close()
            raise
        return PgvectorAdapter(self, database, table, text_field)

    def check(self, recipe: Recipe, dim: int, metric: Metric) -> None:
        code_dimension = recipe.size or recipe.get_output_dimension(dim)
        max_dimension = _MAX_CODE_DIMENSIONS[recipe.encoding]
        if code_dimension > max_dimension:
            raise InputError(
                f"recipe '{recipe}' has {code_dimension:,} dimensions; pgvector indexes at most "
                f"{max_dimension:,} of {recipe.encoding}"
            )
        if recipe.encoding == "bit" and metric != "cosine":
            raise InputError(
                f"recipe '{recipe}' discards the norms that {metric} ranks by; use f16 codes on pgvector"
            )

    def candidates(self, dim: int, metric: Metric, rows: int) -> Sequence[Recipe]:
        dimensions = {min(reduced, _MAX_PROJECTED_DIMENSION) for reduced in (dim // 4, dim // 2) if reduced}
        recipes = [Recipe("balanced", dimension, "f16") for dimension in sorted(dimensions)]
        if dim <= _MAX_CODE_DIMENSIONS["f16"]:
            recipes.append(Recipe("full", 0, "f16"))
        if metric == "cosine":
            # The graph takes about 300 bytes per vector for any code, so 4 bits per dimension add little.
            bit_count = min(_MAX_DEFAULT_BITS, 8 * math.ceil(dim / 2))
            recipes.append(Recipe("balanced", min(dim, _SIGN_BIT_PROJECTED_DIMENSION), "bit", bit_count))
            if dim > _MAX_PROJECTED_DIMENSION:
                recipes.append(Recipe("balanced", _MAX_PROJECTED_DIMENSION, "bit", _HIGH_DIMENSION_BITS))
            if dim % 8 == 0:
                recipes.append(Recipe("full", 0, "bit", dim))
        return recipes

    def estimate(self, recipe: Recipe | None, dim: int, rows: int) -> Size:
        return cost_model.estimate_size(recipe, dim, rows)

    def cost(self, recipe: Recipe, dim: int, rows: int, shortlist: int, effort: int | None) -> float:
        return cost_model.estimate_query_microseconds(recipe, dim, rows, shortlist, effort)

    def efforts(self, recipe: Recipe, rows: int) -> Sequence[int]:
        return _EF_SEARCH_VALUES


BACKEND = PgvectorBackend()
