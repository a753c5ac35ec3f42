"""The adapter's search: translates a `SearchRequest` to Qdrant queries, and their responses to hits."""

from collections.abc import Iterable, Sequence

import numpy as np
from qdrant_client import models

from slimvec.errors import FormatError
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import normalize_rows
from slimvec.model.rows import Hit
from slimvec.model.search import FirstPass, SearchRequest
from slimvec.model.state import State
from slimvec_qdrant.collection.metadata import get_code_vector_name
from slimvec_qdrant.points.filters import translate_filter
from slimvec_qdrant.points.ids import ROW_ID_FIELD, extract_id_and_payload
from slimvec_qdrant.proxy.prefetches import (
    build_nearest_query,
    build_shortlist_prefetch,
    get_full_precision_params,
)
from slimvec_qdrant.proxy.query_rewriter import QueryRewriter

_RESCORE_WITH_FLOAT_CODES = models.QuantizationSearchParams(rescore=True)


async def search_batch(
    rewriter: QueryRewriter, vector_name: str, queries: Float32Array, search: SearchRequest
) -> list[list[Hit]]:
    """Return the hits for each of `queries` (m, D), which must fit in one request."""
    layout = rewriter.layout
    shrunk_vector = layout.shrunk_vectors.get(vector_name)
    state = shrunk_vector.state if shrunk_vector else State()
    first_pass = state.first_pass(search, layout.point_count)
    exact_params = (
        models.SearchParams(exact=True) if search.exact else get_full_precision_params(layout.limits)
    )
    template = models.QueryRequest(
        using=vector_name,
        limit=search.k,
        with_payload=search.payloads or [ROW_ID_FIELD],
        params=None if first_pass else exact_params,
        filter=None if search.where is None else translate_filter(search.where, layout.payload_schema),
    )
    if first_pass and not search.rescore:
        return await _search_codes_only(rewriter, vector_name, queries, search, first_pass, template)
    requests = [template.model_copy(update={"query": build_nearest_query(query)}) for query in queries]
    return [
        _convert_to_hits(response.points, [point.score for point in response.points])
        for response in await rewriter.run_batch(requests)
    ]


async def _search_codes_only(
    rewriter: QueryRewriter,
    vector_name: str,
    queries: Float32Array,
    search: SearchRequest,
    first_pass: FirstPass,
    template: models.QueryRequest,
) -> list[list[Hit]]:
    """Return the first pass for each of `queries` (m, D), with estimated scores."""
    limits = rewriter.layout.limits
    shrunk_vector = rewriter.layout.shrunk_vectors.get(vector_name)
    code_vector_name = get_code_vector_name(first_pass.version)
    transform = shrunk_vector.transforms.get(code_vector_name) if shrunk_vector else None
    if shrunk_vector is None or transform is None:
        raise FormatError(f"the transform of version {first_pass.version.name} cannot be read; run check")
    await rewriter.check_missing_codes(shrunk_vector, first_pass)  # for its repairs
    query_vectors = normalize_rows(queries) if transform.metric == "cosine" else queries
    limit = min(search.k, limits.max_query_limit) if search.is_verification else search.k
    requests = []
    for query_vector in query_vectors:
        prefetch = build_shortlist_prefetch(
            transform, first_pass, query_vector, limits, user_params=None, is_filtered=bool(search.where)
        )
        params = prefetch.params
        if transform.recipe.encoding == "bit" and params and not search.is_verification:
            # Qdrant's binary scores have no scale, so the estimate uses the codes' float copy.
            params = params.model_copy(update={"quantization": _RESCORE_WITH_FLOAT_CODES})
        changes = {"query": prefetch.query, "using": prefetch.using, "params": params, "limit": limit}
        requests.append(template.model_copy(update=changes))
    responses = await rewriter.client.query_batch_points(rewriter.collection, requests=requests)
    projected_queries = transform.project_queries(query_vectors)
    results = []
    for query, projected_query, response in zip(queries, projected_queries, responses, strict=True):
        code_scores = np.array([point.score for point in response.points], np.float32)
        if transform.metric == "l2":  # `estimate_scores` takes inner products, and these are distances
            code_scores = (projected_query @ projected_query - code_scores**2) / 2
        scores = transform.estimate_scores(query, code_scores).tolist()
        results.append(_convert_to_hits(response.points, scores))
    return results


def _convert_to_hits(points: Iterable[models.ScoredPoint], scores: Sequence[float]) -> list[Hit]:
    rows = map(extract_id_and_payload, points)
    return [Hit(row_id, score, payload) for (row_id, payload), score in zip(rows, scores, strict=True)]
