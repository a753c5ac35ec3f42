"""The Qdrant backend: opens collections, and supplies the tuner's candidates and estimates."""

from collections.abc import Sequence
from typing import Any

from slimvec.adapter.protocols import Adapter, Backend
from slimvec.compression.quantizers import get_code_dimension
from slimvec.errors import InputError
from slimvec.model.metric import Metric
from slimvec.model.recipe import ENCODINGS, Recipe
from slimvec.model.reports import Size
from slimvec_qdrant.adapter import QdrantAdapter
from slimvec_qdrant.collection.code_vectors import build_quantization_config
from slimvec_qdrant.collection.selection import get_or_create_collection, select_vector
from slimvec_qdrant.collection.sizes import estimate_default_size
from slimvec_qdrant.cost_model import estimate_query_microseconds
from slimvec_qdrant.driver.connection import CLIENT_OPTION_NAMES, open_transport

_OPTION_NAMES = ("collection", "vector", "dim", "metric", "sample", "read_only", "copy_target")

_DIMENSION_FRACTIONS_BY_ENCODING = {"q4": (1 / 4, 1 / 3, 1 / 2), "q2": (1 / 3, 1 / 2, 2 / 3)}
_FULL_DIMENSION_ENCODINGS = ("q2", "q4", "int8")
_DIMENSION_MULTIPLE = 16

_HNSW_EF_VALUES = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
# Qdrant may scan the segments of a smaller collection exactly, so that any hnsw_ef would pass verification.
_MIN_ROWS_FOR_LOW_HNSW_EF = 20_000
_MIN_SMALL_COLLECTION_HNSW_EF = 128


class QdrantBackend(Backend):
    """Serves `http://` and `https://` URLs and Qdrant client objects."""

    name = "qdrant"
    encodings = ENCODINGS
    graph = True
    # A synthetic query's source point guides the graph traversal to its neighbors; a real query has none.
    effort_margin = 1.5
    hamming_only = True
    connect_options = frozenset({"read_only", "copy_target"})

    async def connect(self, target: object, *, blocking: bool, **options: Any) -> Adapter:
        option_names = _OPTION_NAMES + (CLIENT_OPTION_NAMES if isinstance(target, str) else ())
        if unknown_names := sorted(options.keys() - set(option_names)):
            raise InputError(
                f"Qdrant has no option {unknown_names[0]!r} for this target; "
                f"expected one of {', '.join(option_names)}"
            )
        transport = open_transport(target, options, blocking=blocking)
        try:
            collection = await get_or_create_collection(transport, options)
            info = await transport.async_client.get_collection(collection)
            vector = select_vector(info, collection, options.get("vector"))
        except BaseException:
            await transport.release_client()
            raise
        return QdrantAdapter(self, transport, collection, vector)

    def check(self, recipe: Recipe, dim: int, metric: Metric) -> None:
        build_quantization_config(recipe, get_code_dimension(recipe, dim))

    def candidates(self, dim: int, metric: Metric, rows: int) -> Sequence[Recipe]:
        recipes = []
        for encoding, fractions in _DIMENSION_FRACTIONS_BY_ENCODING.items():
            for fraction in fractions:
                if output_dimension := _DIMENSION_MULTIPLE * round(dim * fraction / _DIMENSION_MULTIPLE):
                    recipes.append(Recipe("balanced", output_dimension, encoding))
        recipes += [Recipe("full", 0, encoding) for encoding in _FULL_DIMENSION_ENCODINGS]
        return list(dict.fromkeys(recipes))

    def estimate(self, recipe: Recipe | None, dim: int, rows: int) -> Size:
        return estimate_default_size(recipe, dim, rows)

    def cost(self, recipe: Recipe, dim: int, rows: int, shortlist: int, effort: int | None) -> float:
        return estimate_query_microseconds(recipe, dim, shortlist, effort)

    def efforts(self, recipe: Recipe, rows: int) -> Sequence[int]:
        minimum = 0 if rows >= _MIN_ROWS_FOR_LOW_HNSW_EF else _MIN_SMALL_COLLECTION_HNSW_EF
        return [hnsw_ef for hnsw_ef in _HNSW_EF_VALUES if hnsw_ef >= minimum]


BACKEND = QdrantBackend()
