"""Fuses vector and keyword results by reciprocal rank."""

from collections.abc import Iterable

from slimvec.adapter.protocols import Adapter
from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import Hit, Id
from slimvec.model.search import SearchRequest

_RRF_RANK_CONSTANT = 60  # the standard constant of reciprocal rank fusion
_MIN_RANKING_DEPTH = 50  # makes the first pages consistent with each other


def validate_texts(texts: object, query_count: int) -> list[str]:
    """Return `texts` as a list. Raise `InputError` unless it holds one string for each query."""
    values = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else []
    if len(values) != query_count or not all(isinstance(text, str) for text in values):
        raise InputError(f"text= must be a string for search, and a list of {query_count} for this batch")
    limits.validate_integer("the length of text", max(map(len, values)), 0, limits.MAX_TEXT_LENGTH)
    return values


async def search_hybrid(
    adapter: Adapter, queries: Float32Array, texts: list[str], request: SearchRequest
) -> list[list[Hit]]:
    """Return the best `request.k` hits by fused score for each of `queries` (m, D) and its text."""
    depth = max(_MIN_RANKING_DEPTH, request.k)
    keyword_results = [await adapter.search_text(text, depth, request.where) for text in texts]
    vector_results = await adapter.search(queries, request._replace(k=depth))
    return [
        _fuse_rankings(vector_hits, keyword_hits)[: request.k]
        for vector_hits, keyword_hits in zip(vector_results, keyword_results, strict=True)
    ]


def _fuse_rankings(*rankings: list[Hit]) -> list[Hit]:
    fused_hits: dict[Id, Hit] = {}
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            previous_score = fused_hits[hit.id].score if hit.id in fused_hits else 0.0
            fused_hits[hit.id] = hit._replace(score=previous_score + 1 / (_RRF_RANK_CONSTANT + rank))
    return sorted(fused_hits.values(), key=lambda hit: -hit.score)
