"""A search request, as an adapter receives it."""

from typing import NamedTuple

from slimvec.model.filters import Filter
from slimvec.model.version import Version


class SearchRequest(NamedTuple):
    """The validated options of one search.

    Attributes:
        k: The number of hits to return.
        offset: Always 0: the core builds pages from searches with a larger k.
        where: The filter, or None for all rows.
        shortlist: Overrides the plan's number of candidates to rescore.
        exact: Score the full vectors of all matching rows.
        rescore: If false, return the first pass with estimated scores.
        version: Overrides the active version. Only verification sets it.
        effort: Overrides the plan's search effort. Only verification sets it.
        payloads: If false, hits may have empty payloads. It must not change their ids or order.
        is_verification: The search is part of a recall measurement, and not an application's search.
    """

    k: int = 10
    offset: int = 0
    where: Filter | None = None
    shortlist: int | None = None
    exact: bool = False
    rescore: bool = True
    version: Version | None = None
    effort: int | None = None
    payloads: bool = True
    is_verification: bool = False


class FirstPass(NamedTuple):
    """The first pass of a search: the version of the codes, the candidate count and the search effort."""

    version: Version
    shortlist: int
    effort: int
