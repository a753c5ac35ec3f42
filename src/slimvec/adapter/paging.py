"""Pages through a ranking without repeating or skipping a hit.

A deeper search can find a hit that a shallower one missed, and can order tied scores differently, so
slices of searches of different depths overlap. Pages therefore share their depth in tiers. The first tier
is the first page, and each later tier is one deeper search without the hits of the tiers before it.
"""

from collections.abc import Awaitable, Callable, Hashable, Sequence

from slimvec.model import limits
from slimvec.model.rows import Hit

TIER_GROWTH_FACTOR = 4
_RELATIVE_TIE_TOLERANCE = 1e-5  # float32 rounding can order scores this close differently at another depth


async def fetch_pages[T](
    search: Callable[[int], Awaitable[Sequence[Sequence[T]]]],
    get_key: Callable[[T], Hashable],
    *,
    offset: int,
    page_size: int,
) -> list[list[T]]:
    """Return the `page_size` hits after `offset` for each query. Pages of one size are disjoint.

    `search(k)` returns the best `k` hits for each query, and must return the same hits when repeated.
    Where `k <= offset`, only their keys are used. `get_key` identifies a hit.
    """
    page_end, tier_end = offset + page_size, page_size
    results = await search(tier_end)
    rankings = [{get_key(hit): hit for hit in hits} for hits in results]
    while tier_end < page_end and any(len(hits) >= tier_end for hits in results):
        tier_end = min(tier_end * TIER_GROWTH_FACTOR, max(limits.MAX_SEARCH_DEPTH, page_end))
        results = await search(tier_end)
        for ranking, hits in zip(rankings, results, strict=True):
            for hit in hits:
                if len(ranking) == tier_end:
                    break
                ranking.setdefault(get_key(hit), hit)
    return [list(ranking.values())[offset:page_end] for ranking in rankings]


def is_tied_at(hits: Sequence[Hit], index: int) -> bool:
    """Return whether the hits at `index - 1` and `index` both exist, and their scores tie within rounding."""
    if not 0 < index < len(hits):
        return False
    score_scale = max(abs(hits[0].score), abs(hits[-1].score))
    return abs(hits[index].score - hits[index - 1].score) <= _RELATIVE_TIE_TOLERANCE * score_scale
