"""Builds the prefetches and search parameters of a two-pass query."""

from functools import lru_cache

from qdrant_client import models

from slimvec.compression.transform import Transform
from slimvec.model.arrays import Float32Array
from slimvec.model.limits import MAX_SEARCH_DEPTH
from slimvec.model.search import FirstPass
from slimvec_qdrant.collection.code_vectors import FLOAT_ENCODINGS
from slimvec_qdrant.collection.layout import ShrunkVector
from slimvec_qdrant.collection.metadata import get_code_vector_name
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.proxy.query_nodes import NodeChanges

_ACORN_MAX_SELECTIVITY = 0.5
_TEMPLATE_CACHE_SIZE = 256

_EXACT_PARAMS = models.SearchParams(exact=True)
_IGNORE_QUANTIZATION = models.QuantizationSearchParams(ignore=True)
_UNQUANTIZED_PARAMS = models.SearchParams(quantization=_IGNORE_QUANTIZATION)
# Copying a model is several times faster than constructing one.
_PREFETCH_TEMPLATE = models.Prefetch()
_NEAREST_QUERY_TEMPLATE = models.NearestQuery(nearest=0)


def get_full_precision_params(limits: StrictModeLimits) -> models.SearchParams:
    """Return parameters that score the full vectors unquantized, and exactly if `limits` allow it."""
    return _EXACT_PARAMS if limits.allows_exact_search else _UNQUANTIZED_PARAMS


def build_nearest_query(vector: Float32Array) -> models.NearestQuery:
    """Return a nearest-neighbor query for `vector` (D,)."""
    return _NEAREST_QUERY_TEMPLATE.model_copy(update={"nearest": vector.tolist()})


def build_shortlist_prefetch(
    transform: Transform,
    first_pass: FirstPass,
    query_vector: Float32Array,
    limits: StrictModeLimits,
    *,
    user_params: models.SearchParams | None,
    is_filtered: bool,
) -> models.Prefetch:
    """Return the first pass for `query_vector` (D,), which takes over the index settings in `user_params`."""
    user_hnsw_ef = (user_params and user_params.hnsw_ef) or 0
    hnsw_ef = min(max(first_pass.effort, first_pass.shortlist, user_hnsw_ef), limits.max_hnsw_ef)
    template = _build_shortlist_template(
        get_code_vector_name(first_pass.version),
        min(first_pass.shortlist, limits.max_query_limit),
        hnsw_ef,
        has_float_codes=transform.recipe.encoding in FLOAT_ENCODINGS,
        is_filtered=is_filtered,
    )
    projected_query = transform.project_queries(query_vector[None])[0]
    changes: NodeChanges = {"query": build_nearest_query(projected_query)}
    if user_params and template.params:
        overrides = {
            "hnsw_ef": hnsw_ef,
            "quantization": template.params.quantization,
            "acorn": user_params.acorn or template.params.acorn,
        }
        changes["params"] = user_params.model_copy(update=overrides)
    return template.model_copy(update=changes)


def build_missing_code_prefetch(
    shrunk_vector: ShrunkVector,
    missing_code_filter: models.Filter,
    query_vector: Float32Array,
    limits: StrictModeLimits,
    *,
    hit_count: int,
) -> models.Prefetch:
    """Return a prefetch of the `hit_count` nearest points that have no code."""
    if shrunk_vector.state.finalized and not limits.allows_exact_search:
        # Strict mode rejects a prefetch that scores a vector without a graph, so this one is unranked.
        limit = min(limits.max_query_limit, MAX_SEARCH_DEPTH)
        return models.Prefetch(filter=missing_code_filter, limit=limit)
    return _PREFETCH_TEMPLATE.model_copy(
        update={
            "query": build_nearest_query(query_vector),
            "using": shrunk_vector.name,
            "filter": missing_code_filter,
            "limit": min(hit_count, limits.max_query_limit),
            "params": get_full_precision_params(limits),
        }
    )


@lru_cache(maxsize=_TEMPLATE_CACHE_SIZE)
def _build_shortlist_template(
    code_vector_name: str, limit: int, hnsw_ef: int, *, has_float_codes: bool, is_filtered: bool
) -> models.Prefetch:
    # Float codes would inherit the collection's quantization, with which they were not verified.
    quantization = _IGNORE_QUANTIZATION if has_float_codes else models.QuantizationSearchParams(rescore=False)
    # A filter can disconnect the HNSW graph, which a larger hnsw_ef does not fix, so enable ACORN.
    acorn = models.AcornSearchParams(enable=True, max_selectivity=_ACORN_MAX_SELECTIVITY)
    params = models.SearchParams(
        hnsw_ef=hnsw_ef, quantization=quantization, acorn=acorn if is_filtered else None
    )
    return models.Prefetch(using=code_vector_name, limit=limit, params=params)
