"""Decides whether to rewrite each statement, and caches the result until its tables change."""

import logging
import re
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from slimvec.adapter import CachedValue
from slimvec.errors import Error
from slimvec.model import limits
from slimvec_pgvector.catalog.description import (
    CACHE_TTL_SECONDS,
    DESCRIPTION_CACHES,
    CatalogSnapshot,
    ScalarQueryExecutor,
    TableDescription,
    refresh_snapshot,
)
from slimvec_pgvector.rewriter.errors import UnsupportedStatementError
from slimvec_pgvector.rewriter.parser import postgast
from slimvec_pgvector.rewriter.placeholders import DriverParameters, NumberedStatement
from slimvec_pgvector.rewriter.recognition import NearestNeighborSelect, find_searches
from slimvec_pgvector.rewriter.syntax import get_quoted_name
from slimvec_pgvector.rewriter.two_pass import Descriptions, add_shortlists
from slimvec_pgvector.sql import compose_statement, join_list

logger = logging.getLogger("slimvec.pgvector")

_DISTANCE_OPERATOR = re.compile("<[=#-]>")
_DDL_STATEMENT = re.compile(r"\s*(create|drop|alter)\b", re.IGNORECASE)
_CACHED_STATEMENT_COUNT = 256


@dataclass(frozen=True)
class Decision:
    """The result of examining one statement.

    Attributes:
        statement: The SQL to run: the two-pass form, or the original statement.
        reason: Why the statement is unchanged, or None if it was rewritten.
        params: The parameters to pass to the driver with `statement`.
    """

    statement: str
    reason: str | None = None
    params: DriverParameters = field(default=None, repr=False, compare=False)

    @property
    def rewritten(self) -> bool:
        """Whether `statement` is the two-pass form."""
        return self.reason is None


class _CachedRewrite(NamedTuple):
    descriptions: Descriptions
    text: str
    rejection_reason: str | None = None


class _ParsedStatement:
    """One statement's searches, and its rewrite under the latest table descriptions."""

    def __init__(self, text: str, is_pyformat: bool) -> None:
        self._rejection_reason: str | None = None
        self._rewrite: _CachedRewrite | None = None
        self._searches: list[NearestNeighborSelect] = []
        try:
            self.numbered = NumberedStatement.from_driver_text(text, is_pyformat=is_pyformat)
            self._searches = find_searches(postgast.parse(self.numbered.text))
        except UnsupportedStatementError as error:
            self._rejection_reason = str(error)
        except (postgast.PgQueryError, RecursionError) as error:
            self._rejection_reason = f"it does not parse: {error}"
        self.table_names = [
            get_quoted_name(relation) for search in self._searches for relation in search.relations
        ]
        self._unchecked_functions = {name for search in self._searches for name in search.function_names}

    async def check_supported(self, execute: ScalarQueryExecutor) -> None:
        """Raise `UnsupportedStatementError` if the syntax or a called function prevents a rewrite."""
        if self._unchecked_functions:
            query = compose_statement(
                "list_unsafe_functions", function_names=join_list(self._unchecked_functions)
            )
            if unsafe_names := await execute(query):
                self._rejection_reason = (
                    f"it calls {unsafe_names}, which is volatile, an aggregate or returns a set"
                )
            self._unchecked_functions = set()
        if self._rejection_reason:
            raise UnsupportedStatementError(self._rejection_reason)

    def check_distance_bounds(self, params: DriverParameters) -> None:
        """Raise `UnsupportedStatementError` unless each bound uses the query vector of its ORDER BY."""
        for search in self._searches:
            if not all(self._are_parameters_equal(params, *pair) for pair in search.equal_parameters):
                raise UnsupportedStatementError("it bounds the distance to another vector than it orders by")

    def get_rewritten_text(self, descriptions: Descriptions, shortlist_size: int | None) -> str:
        """Return the two-pass form with the driver's placeholders, or raise `UnsupportedStatementError`."""
        rewrite = self._rewrite
        if rewrite is None or rewrite.descriptions != descriptions:
            try:
                text = add_shortlists(self.numbered.text, descriptions, shortlist_size=shortlist_size)
                rewrite = _CachedRewrite(descriptions, self.numbered.restore_placeholders(text))
            except UnsupportedStatementError as error:
                rewrite = _CachedRewrite(descriptions, "", str(error))
            self._rewrite = rewrite
        if rewrite.rejection_reason:
            raise UnsupportedStatementError(rewrite.rejection_reason)
        return rewrite.text

    def _are_parameters_equal(self, params: DriverParameters, left_number: int, right_number: int) -> bool:
        try:
            left = self.numbered.get_parameter(params, left_number)
            right = self.numbered.get_parameter(params, right_number)
        except LookupError, TypeError:
            return False
        return left is right or np.array_equal(left, right)


class Rewriter:
    """Rewrites the statements of a registered connection or engine. `register` returns one.

    Attributes:
        last: The decision on the latest statement with a distance operator, or None before the first.
    """

    def __init__(self, *, shortlist: int | None = None) -> None:
        self.last: Decision | None = None
        if shortlist is not None:
            shortlist = limits.validate_integer("shortlist", shortlist, 1, limits.MAX_SEARCH_DEPTH)
        self._shortlist_size = shortlist
        self._parse_statement = lru_cache(_CACHED_STATEMENT_COUNT)(_ParsedStatement)
        self._snapshots: dict[str, CachedValue[CatalogSnapshot]] = {}

    async def rewrite_statement(
        self, text: str, params: DriverParameters, execute: ScalarQueryExecutor, *, is_pyformat: bool
    ) -> Decision:
        """Decide on `text`, which has %s placeholders if `is_pyformat`. `execute` uses the same session."""
        if _DDL_STATEMENT.match(text):
            self._snapshots.clear()
        if not _DISTANCE_OPERATOR.search(text):
            return Decision(text, "it has no vector distance", params)
        try:
            statement = self._parse_statement(text, is_pyformat)
            await statement.check_supported(execute)
            converted_params = statement.numbered.convert_parameters(params)
            statement.check_distance_bounds(params)
            descriptions = {name: await self._describe_table(name, execute) for name in statement.table_names}
            decision = Decision(
                statement.get_rewritten_text(descriptions, self._shortlist_size), None, converted_params
            )
        except (UnsupportedStatementError, Error) as error:
            decision = Decision(text, str(error), params)
        outcome = "rewritten" if decision.rewritten else f"unchanged, as {decision.reason}"
        logger.debug("%s: %.200s", outcome, text)
        self.last = decision
        return decision

    async def _describe_table(self, name: str, execute: ScalarQueryExecutor) -> TableDescription | None:
        if (cache := self._snapshots.get(name)) is None:
            cache = self._snapshots[name] = CachedValue(
                CatalogSnapshot(), CACHE_TTL_SECONDS, DESCRIPTION_CACHES
            )
        description = (await cache.get(partial(refresh_snapshot, execute, name))).description
        # An unqualified name of several tables depends on the search path, which can change at any time.
        is_qualified = '"."' in name
        if description is None or (description["same_name_count"] > 1 and not is_qualified):
            cache.ttl_seconds = 0
        return description
