"""The SQL expression for a shortlist, which every kind of search shares."""

from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.sql import TRUE, compose_fragment, join_list

MAX_CANDIDATES = 1_000_000  # keys in one array; a search that needs more is exact


@dataclass(frozen=True)
class ShortlistArguments:
    """The arguments of the SQL function `shortlist`. None selects the active version and its plan."""

    query: Composable
    k: Composable | int
    version: Composable | str | None = None
    shortlist_size: Composable | int | None = None
    effort: Composable | int | None = None


@dataclass(frozen=True)
class RowSource:
    """The rows to search: a FROM list, a condition, and the key and vector of each row."""

    from_list: Composable
    condition: Composable
    key: list[Composable]
    vector: Composable


def build_unfiltered_shortlist(table: Table, arguments: ShortlistArguments) -> Composable:
    """Return the candidates of the whole table. The function caches its plans, so planning is cheap."""
    values = join_list(
        (arguments.query, arguments.k, arguments.version, arguments.shortlist_size, arguments.effort)
    )
    # As a bare argument of unnest, the planner would run the search a second time to estimate its rows.
    return compose_fragment(t"(SELECT {table.slimvec_schema}.shortlist({values}))")


def build_filtered_shortlist(
    table: Table, arguments: ShortlistArguments, source: RowSource, *, is_filtered: Composable = TRUE
) -> Composable:
    """Return the candidates among the rows of `source`. `is_filtered` applies the plan's filter factor."""
    return table.compose_statement(
        "select_shortlist",
        **vars(arguments),
        source=source.from_list,
        condition=compose_fragment(t"({source.condition})"),
        key_columns=join_list(source.key),
        row_matches_candidate=table.key.build_match(source.key, table.key.qualify_fields("_c")),
        distance=table.build_exact_distance(source.vector, SQL("_plan._query")),
        is_filtered=is_filtered,
        max_candidates=MAX_CANDIDATES,
    )
