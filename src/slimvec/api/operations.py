"""Reads and writes, as coroutines that `Collection` and `AsyncCollection` share."""

import math
import numbers
from collections.abc import Awaitable, Iterable
from operator import attrgetter
from typing import TypedDict

from slimvec.adapter.paging import fetch_pages, is_tied_at
from slimvec.adapter.protocols import Adapter
from slimvec.api.hybrid import search_hybrid, validate_texts
from slimvec.errors import InputError
from slimvec.model import filters, limits
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import Hit, Row
from slimvec.model.search import SearchRequest
from slimvec.model.types import IdsLike, PayloadsLike, VectorLike, VectorsLike, Where
from slimvec.model.validation import validate_ids, validate_query, validate_rows, validate_vectors


class SearchOptions(TypedDict, total=False):
    """The keyword options of `search` and `search_batch`. `Collection.search` describes them."""

    where: Where | None
    offset: int
    threshold: float | None
    shortlist: int | None
    exact: bool
    rescore: bool
    text: str | Iterable[str] | None  # a string, or one for each query of a batch


async def upsert_rows(
    adapter: Adapter, ids: IdsLike, vectors: VectorsLike, payloads: PayloadsLike | None
) -> None:
    """Implement `Collection.upsert`."""
    row_ids = adapter.normalize_ids(validate_ids(ids))
    if rows := validate_rows(row_ids, vectors, payloads, dim=adapter.dim, metric=adapter.metric):
        await adapter.upsert(rows)


async def get_rows(adapter: Adapter, ids: IdsLike) -> list[Row]:
    """Implement `Collection.get`."""
    row_ids = adapter.normalize_ids(validate_ids(ids))
    if not row_ids:
        return []
    distinct_ids = list(dict.fromkeys(row_ids))
    rows_by_id = {row.id: row for row in await adapter.get(distinct_ids)}
    return [rows_by_id[row_id] for row_id in row_ids if row_id in rows_by_id]


async def delete_rows(adapter: Adapter, ids: IdsLike) -> None:
    """Implement `Collection.delete`."""
    if row_ids := adapter.normalize_ids(validate_ids(ids)):
        await adapter.delete(list(dict.fromkeys(row_ids)))


async def search_rows(
    adapter: Adapter,
    vectors: VectorLike | VectorsLike,
    k: int,
    /,
    *,
    is_batch: bool,
    where: Where | None = None,
    offset: int = 0,
    threshold: float | None = None,
    shortlist: int | None = None,
    exact: bool = False,
    rescore: bool = True,
    text: str | Iterable[str] | None = None,
    **unknown_options: object,
) -> list[list[Hit]]:
    """Implement `Collection.search_batch`, or `Collection.search` as a batch of one."""
    if unknown_options:
        expected = ", ".join(["k", *SearchOptions.__annotations__])
        raise InputError(f"search has no option {min(unknown_options)!r}; expected one of {expected}")
    if is_batch:
        queries = validate_vectors(vectors, dim=adapter.dim, metric=adapter.metric, role="query")
    else:
        queries = validate_query(vectors, dim=adapter.dim, metric=adapter.metric)
    k = limits.validate_integer("k", k, 1, limits.MAX_SEARCH_DEPTH)
    offset = limits.validate_integer("offset", offset, 0, limits.MAX_SEARCH_DEPTH - k)
    if shortlist is not None:
        shortlist = limits.validate_integer("shortlist", shortlist, 1, limits.MAX_SEARCH_DEPTH)
    if threshold is not None and (not isinstance(threshold, numbers.Real) or math.isnan(threshold)):
        raise InputError(f"threshold is {threshold!r:.60}; expected a number")
    filter_tree = filters.parse_filter(where, adapter.normalize_ids)
    request = SearchRequest(k, 0, filter_tree, shortlist, exact, rescore or exact)
    if not len(queries):
        return []
    texts = None
    if text is not None:
        if threshold is not None:
            raise InputError("threshold and text= cannot be combined: a fused rank has no score to compare")
        texts = validate_texts(text if is_batch else [text], len(queries))
    if offset:
        results = await _search_page(adapter, queries, texts, request, offset)
    else:
        results = await _search_top_k(adapter, queries, texts, request)
    if threshold is None:
        return results
    sign = -1 if adapter.metric == "l2" else 1
    return [[hit for hit in hits if sign * hit.score >= sign * threshold] for hits in results]


def _search_top_k(
    adapter: Adapter, queries: Float32Array, texts: list[str] | None, request: SearchRequest
) -> Awaitable[list[list[Hit]]]:
    if texts is None:
        return adapter.search(queries, request)
    return search_hybrid(adapter, queries, texts, request)


async def _search_page(
    adapter: Adapter, queries: Float32Array, texts: list[str] | None, request: SearchRequest, offset: int
) -> list[list[Hit]]:
    """Return the `request.k` hits after `offset` for each of `queries` (m, D)."""
    page_end = offset + request.k
    if texts is None and page_end < limits.MAX_SEARCH_DEPTH and await adapter.is_search_exact(request):
        # A slice of an exact ranking holds the same hits as its tier, unless a tie crosses one of its ends.
        results = await adapter.search(queries, request._replace(k=page_end + 1))
        if not any(is_tied_at(hits, offset) or is_tied_at(hits, page_end) for hits in results):
            return [hits[offset:page_end] for hits in results]

    def search_tier(k: int) -> Awaitable[list[list[Hit]]]:
        return _search_top_k(adapter, queries, texts, request._replace(k=k, payloads=k > offset))

    return await fetch_pages(search_tier, attrgetter("id"), offset=offset, page_size=request.k)
