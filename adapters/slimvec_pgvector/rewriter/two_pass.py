"""Adds a shortlist condition to each search in a statement, and a stable order to its pages."""

from collections.abc import Mapping

from psycopg.sql import SQL, Composable, Identifier

from slimvec.adapter.paging import TIER_GROWTH_FACTOR
from slimvec_pgvector.catalog.description import TableDescription
from slimvec_pgvector.catalog.table import DISTANCE_OPERATORS, Table, find_slimvec_schema, resolve_table
from slimvec_pgvector.query.shortlist import (
    RowSource,
    ShortlistArguments,
    build_filtered_shortlist,
    build_unfiltered_shortlist,
)
from slimvec_pgvector.rewriter import syntax
from slimvec_pgvector.rewriter.errors import UnsupportedStatementError
from slimvec_pgvector.rewriter.parser import nodes, postgast
from slimvec_pgvector.rewriter.recognition import NearestNeighborSelect, find_searches
from slimvec_pgvector.rewriter.syntax import Node
from slimvec_pgvector.sql import compose_fragment, join_conditions, join_list

type Descriptions = Mapping[str, TableDescription | None]  # by quoted table name


def add_shortlists(text: str, descriptions: Descriptions, *, shortlist_size: int | None) -> str:
    """Return the two-pass form of `text`. Raise `UnsupportedStatementError` if no search has one."""
    tree = postgast.parse(text)
    searches = find_searches(tree)
    if syntax.strip_locations(postgast.parse(postgast.deparse(tree))) != syntax.strip_locations(tree):
        raise UnsupportedStatementError("deparsing it would change its parse tree")
    errors = []
    for search in reversed(searches):  # Inner ones come first, because an outer one copies its conditions.
        try:
            _add_shortlist(search, descriptions, shortlist_size)
        except UnsupportedStatementError as error:
            errors.append(error)
    if len(errors) == len(searches):
        raise errors[-1]
    return str(postgast.deparse(tree))


def _add_shortlist(
    search: NearestNeighborSelect, descriptions: Descriptions, shortlist_size: int | None
) -> None:
    table, alias = _find_shrunk_table(search, descriptions)
    if DISTANCE_OPERATORS[table.metric] != search.operator:
        raise UnsupportedStatementError(
            f"it orders by {search.operator}, and the column was shrunk for {table.metric}"
        )
    select, row_key = search.select, table.key.qualify_columns(alias)
    has_offset = _has_offset(select)
    limit = compose_fragment(t"{syntax.deparse_expression(select.limit_count)}::bigint::numeric")
    query = compose_fragment(t"{syntax.deparse_expression(search.query)}::{table.vector_column.sql_type}")
    arguments = ShortlistArguments(
        query=compose_fragment(t"{query}::{table.extension_schema}.vector"),
        k=SQL("_tier._size") if has_offset else limit,
        shortlist_size=shortlist_size,
    )
    if search.conditions or select.from_clause[0].HasField("join_expr"):
        source = RowSource(
            from_list=syntax.deparse_from_item(select.from_clause[0]),
            condition=join_conditions("AND", list(map(syntax.deparse_expression, search.conditions))),
            key=row_key,
            vector=table.vector_column.build_reference(alias),
        )
        shortlist = build_filtered_shortlist(table, arguments, source)
    else:
        shortlist = build_unfiltered_shortlist(table, arguments)
    if has_offset:
        shortlist = _add_page_tiers(
            select, table, row_key=row_key, shortlist=shortlist, query=query, limit=limit
        )
    is_listed = table.key.build_match(row_key, table.key.qualify_fields("_listed"))
    _add_condition(
        select, compose_fragment(t"EXISTS (SELECT FROM unnest({shortlist}) _listed WHERE {is_listed})")
    )


def _find_shrunk_table(search: NearestNeighborSelect, descriptions: Descriptions) -> tuple[Table, str]:
    """Return the searched table, if it has a verified plan, and its quoted alias."""
    for relation in search.relations:
        description = descriptions[syntax.get_quoted_name(relation)]
        if description and find_slimvec_schema(description, search.column_name):
            table = resolve_table(description, column_name=search.column_name)
            if (active := table.state.active) and active.plan:
                return table, Identifier(syntax.get_alias(relation)).as_string()
    raise UnsupportedStatementError(f"the column {search.column_name!r} is not shrunk")


def _has_offset(select: Node) -> bool:
    constant = select.limit_offset.a_const
    is_zero = constant.HasField("ival") and constant.ival.ival == 0
    return bool(select.HasField("limit_offset") and not is_zero)


def _add_condition(select: Node, condition: Composable) -> None:
    conjuncts = [*syntax.split_conjuncts(select.where_clause), syntax.parse_expression(condition)]
    conjunction = nodes.Node(bool_expr=nodes.BoolExpr(boolop=nodes.AND_EXPR, args=conjuncts))
    select.where_clause.CopyFrom(conjunction if len(conjuncts) > 1 else conjuncts[0])


def _add_page_tiers(
    select: Node,
    table: Table,
    *,
    row_key: list[Composable],
    shortlist: Composable,
    query: Composable,
    limit: Composable,
) -> Composable:
    """Sort `select` by the tiers of sql/paging.sql, and return the expression for their candidates."""
    key = table.key
    tiers = table.compose_statement(
        "select_page_tiers",
        shortlist=shortlist,
        query=query,
        limit=limit,
        offset=compose_fragment(t"coalesce({syntax.deparse_expression(select.limit_offset)}::bigint, 0)"),
        growth_factor=TIER_GROWTH_FACTOR,
        best_keys=join_list(key.qualify_fields("_best")),
        row_keys=join_list(key.qualify_fields("_row")),
        row_matches_candidate=key.build_match(key.qualify_fields("_row"), key.qualify_fields("_listed")),
    )
    row_tier = compose_fragment(t"(SELECT _tiers FROM _slimvec_tiers) -> ROW({join_list(row_key)})::text")
    clauses = syntax.parse_select(
        compose_fragment(t"WITH _slimvec_tiers AS MATERIALIZED ({tiers}) SELECT ORDER BY {row_tier}")
    )
    select.with_clause.ctes.extend(clauses.with_clause.ctes)
    select.sort_clause.insert(0, clauses.sort_clause[0])
    return SQL("(SELECT _candidates FROM _slimvec_tiers)")
