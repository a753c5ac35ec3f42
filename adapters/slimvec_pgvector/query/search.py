"""Exact and two-pass vector search, as one statement per query."""

import math
from functools import lru_cache

import numpy as np
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable

from slimvec.adapter import FirstPass, Float32Array, Hit, Metric, SearchRequest, Transform, Version
from slimvec.errors import FormatError
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver import wire
from slimvec_pgvector.driver.database import Database
from slimvec_pgvector.query.filters import translate_filter
from slimvec_pgvector.query.parameters import ParameterList
from slimvec_pgvector.query.payloads import NO_PAYLOAD, get_payload_codec
from slimvec_pgvector.query.shortlist import (
    RowSource,
    ShortlistArguments,
    build_filtered_shortlist,
    build_unfiltered_shortlist,
)
from slimvec_pgvector.sql import TRUE, compose_fragment, join_list

_CACHED_STATEMENT_COUNT = 64
# The last columns of a result row, after the key.
_DISTANCE_INDEX, _PRODUCT_INDEX, _PAYLOAD_INDEX = -3, -2, -1


class VectorSearcher:
    """Runs searches, and keeps the most recently used transform in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._transform: Transform | None = None

    async def search_batch(
        self, table: Table, queries: Float32Array, request: SearchRequest, *, row_count: int
    ) -> list[list[Hit]]:
        """Return the hits for each of `queries` (m, D), in a table of about `row_count` rows."""
        # A row security policy restricts the rows as a filter does.
        first_pass = table.state.first_pass(
            request, row_count, filtered=table.description["is_row_security_active"]
        )
        params = ParameterList([None])  # $1 is the query vector.
        condition = (
            None if request.where is None else translate_filter(request.where, table, params).as_string()
        )
        statement = _build_statement(table, request._replace(where=None), condition, first_pass)
        transform = None
        if first_pass and not request.rescore:
            transform = await self.load_transform(table, first_pass.version)
        # The best plan for a filter depends on its values, so only unfiltered searches are prepared.
        prepare = None if condition is None else False
        decode_id, decode_payload = table.key.decode_id, get_payload_codec(table).decode_payload
        results = []
        for query in queries:
            params[0] = wire.encode_vector(query)
            rows = await self._database.fetch_rows(
                statement, params, prepare=prepare, maintenance=request.is_verification
            )
            scores = _compute_scores(table.metric, rows, query, transform)
            hits = [
                Hit(decode_id(row), score, decode_payload(row[_PAYLOAD_INDEX]))
                for row, score in zip(rows, scores, strict=True)
                if math.isfinite(score)
            ]
            results.append(hits)
        return results

    async def load_transform(self, table: Table, version: Version) -> Transform:
        """Return the version's transform. Raise `FormatError` if it is missing or does not match."""
        transform = self._transform
        if transform is None or transform.id != version.transform:
            prefix = table.build_version_prefix(version.name)
            weights_table = f"{prefix.as_string()}_weights"
            archive = await self._database.fetch_value(
                table.compose_statement("select_transform", version_prefix=prefix)
            )
            if archive is None:
                raise FormatError(
                    f"{weights_table} is empty, as after a restore without data; unshrink, then shrink"
                )
            transform = Transform.from_bytes(archive)
            if transform.id != version.transform:
                raise FormatError(
                    f"{weights_table} contains another version's transform; unshrink, then shrink"
                )
            self._transform = transform
        return transform

    def release_transform(self) -> None:
        self._transform = None


def _compute_scores(
    metric: Metric, rows: list[TupleRow], query: Float32Array, transform: Transform | None
) -> list[float]:
    """Return exact scores, or with `transform` the estimated scores of the rows that have a code."""
    scores = [_convert_distance(metric, row[_DISTANCE_INDEX]) for row in rows]
    if transform is None:
        return scores
    products = [row[_PRODUCT_INDEX] for row in rows]
    estimates = transform.estimate_scores(query, np.array(products, np.float32)).tolist()
    return [
        score if product is None else estimate
        for product, score, estimate in zip(products, scores, estimates, strict=True)
    ]


def _convert_distance(metric: Metric, distance: float | None) -> float:
    if distance is None:
        return math.nan
    if metric == "cosine":
        return 1 - distance
    return -distance if metric == "dot" else distance


@lru_cache(_CACHED_STATEMENT_COUNT)
def _build_statement(
    table: Table, request: SearchRequest, condition: str | None, first_pass: FirstPass | None
) -> SQL:
    """Return the search statement. `condition` is the filter's SQL, as text so that it is hashable."""
    query, vector = (
        compose_fragment(t"$1::{table.extension_schema}.vector"),
        table.vector_column.build_reference(),
    )
    selected_columns = [*table.key.columns, *(table.payload_columns if request.payloads else ())]
    distance = table.build_exact_distance(vector, query)
    placeholders = {
        "selected_columns": join_list(column.build_reference() for column in selected_columns),
        "payload": get_payload_codec(table).expression if request.payloads else NO_PAYLOAD,
        "k": request.k,
    }
    if first_pass is None:
        where = TRUE if condition is None else SQL(condition)
        return table.compose_statement("search_exact", distance=distance, condition=where, **placeholders)
    # When the server selects the version, searches follow a switch at once. Estimates need a known transform.
    version_name = first_pass.version.name if request.version or not request.rescore else None
    arguments = ShortlistArguments(query, request.k, version_name, first_pass.shortlist, first_pass.effort)
    shortlist = _build_shortlist(table, arguments, condition)
    order = SQL("_distance")
    if not request.rescore:
        distance = compose_fragment(t"CASE WHEN s._product IS NULL THEN {distance} END")
        order = SQL("_product DESC NULLS LAST, _distance")
    return table.compose_statement(
        "search_two_pass", shortlist=shortlist, distance=distance, order=order, **placeholders
    )


def _build_shortlist(table: Table, arguments: ShortlistArguments, condition: str | None) -> Composable:
    if condition is None:
        return build_unfiltered_shortlist(table, arguments)
    vector = table.vector_column.build_reference()
    source = RowSource(
        from_list=compose_fragment(t"{table.identifier} d"),
        condition=compose_fragment(t"{table.build_has_vector(vector)} AND {SQL(condition)}"),
        key=table.key.qualify_columns(),
        vector=vector,
    )
    return build_filtered_shortlist(table, arguments, source)
