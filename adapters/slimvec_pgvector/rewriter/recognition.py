"""Recognizes the SELECTs that ask for nearest neighbors, and whose meaning a shortlist preserves."""

from dataclasses import dataclass
from typing import NamedTuple

from slimvec_pgvector.catalog.table import DISTANCE_OPERATORS
from slimvec_pgvector.rewriter.errors import UnsupportedStatementError
from slimvec_pgvector.rewriter.parser import nodes
from slimvec_pgvector.rewriter.syntax import (
    Node,
    find_nodes,
    get_alias,
    get_binary_operator,
    get_name_parts,
    split_conjuncts,
    strip_locations,
)

type ParameterPair = tuple[int, int]

_UNSUPPORTED_CLAUSES = {
    "distinct_clause": "DISTINCT",
    "group_clause": "GROUP BY",
    "having_clause": "HAVING",
    "window_clause": "a window",
    "locking_clause": "a locking clause",
    "into_clause": "INTO",
}


@dataclass(frozen=True)
class NearestNeighborSelect:
    """The parts of `SELECT ... FROM source WHERE conditions ORDER BY column operator query LIMIT ...`."""

    select: Node
    relations: list[Node]  # the tables that the column can belong to
    column_name: str
    operator: str
    query: Node
    conditions: list[Node]  # without upper bounds on the distance
    equal_parameters: list[ParameterPair]  # must have equal values for those bounds to be on this distance
    function_names: set[str]


class _FromTable(NamedTuple):
    relation: Node
    is_nullable: bool  # on the optional side of an outer join


def find_searches(tree: Node) -> list[NearestNeighborSelect]:
    """Return the supported searches in a statement, outermost first. Raise if there is none."""
    if len(tree.stmts) != 1 or tree.stmts[0].stmt.WhichOneof("node") not in ("select_stmt", "explain_stmt"):
        raise UnsupportedStatementError("it is not one SELECT")
    cte_names = {cte.ctename for cte in find_nodes(tree, "CommonTableExpr")}
    searches = []
    last_error = UnsupportedStatementError("it is not ordered by a vector distance")
    for select in find_nodes(tree, "SelectStmt"):
        if not select.sort_clause or select.op != nodes.SETOP_NONE:
            continue
        sort_key = _resolve_first_sort_key(select)
        if not _contains_distance(sort_key):
            continue
        try:
            search = _recognize_search(select, sort_key)
            if any(relation.relname in cte_names for relation in search.relations):
                raise UnsupportedStatementError("it searches a WITH query")
            searches.append(search)
        except UnsupportedStatementError as error:
            last_error = error
    if not searches:
        raise last_error
    return searches


def _recognize_search(select: Node, distance: Node) -> NearestNeighborSelect:
    _check_clauses(select, distance)
    tables = _list_from_tables(select.from_clause[0])
    aliases = {get_alias(table.relation) for table in tables}
    column, query = distance.a_expr.lexpr, distance.a_expr.rexpr
    if not _is_local_column(column, aliases):
        column, query = query, column
    if not _is_local_column(column, aliases):
        raise UnsupportedStatementError("its distance is not to a plain column")
    *qualifiers, column_name = get_name_parts(column.column_ref.fields)
    relations = [
        relation
        for relation, is_nullable in tables
        if not is_nullable and (not qualifiers or qualifiers[-1] == get_alias(relation))
    ]
    if not relations:
        raise UnsupportedStatementError("its vectors are on the optional side of an outer join")
    if not _is_row_independent(query, aliases, {relation.relname for relation in relations}):
        raise UnsupportedStatementError("its query vector may differ from row to row")
    conditions, equal_parameters = [], []
    for condition in split_conjuncts(select.where_clause):
        if (parameter_pairs := _match_distance_bound(condition, distance)) is None:
            conditions.append(condition)
        else:
            equal_parameters += parameter_pairs
    if any(map(_contains_distance, (*conditions, select.from_clause[0]))):
        raise UnsupportedStatementError("its filter computes distances, other than to set an upper bound")
    calls = list(find_nodes(select, "FuncCall"))
    if any(call.HasField("over") for call in calls) or any(find_nodes(select, "JsonAggConstructor")):
        raise UnsupportedStatementError("it has a window or an aggregate")
    return NearestNeighborSelect(
        select=select,
        relations=relations,
        column_name=column_name,
        operator=str(get_binary_operator(distance)),
        query=query,
        conditions=conditions,
        equal_parameters=equal_parameters,
        function_names={get_name_parts(call.funcname)[-1] for call in calls},
    )


def _check_clauses(select: Node, distance: Node) -> None:
    for field, _ in select.ListFields():
        if field.name in _UNSUPPORTED_CLAUSES:
            raise UnsupportedStatementError(f"it has {_UNSUPPORTED_CLAUSES[field.name]}")
    order = select.sort_clause[0].sort_by
    is_ascending = order.sortby_dir in (nodes.SORTBY_DEFAULT, nodes.SORTBY_ASC)
    is_distance = get_binary_operator(distance) in DISTANCE_OPERATORS.values()
    if not is_distance or not is_ascending or order.sortby_nulls == nodes.SORTBY_NULLS_FIRST:
        raise UnsupportedStatementError("it is not ordered by a bare distance, ascending")
    if not select.HasField("limit_count") or select.limit_option != nodes.LIMIT_OPTION_COUNT:
        raise UnsupportedStatementError("it has no plain LIMIT")
    if len(select.from_clause) != 1:
        raise UnsupportedStatementError("its FROM is not one table, or tables joined with JOIN")


def _contains_distance(node: Node) -> bool:
    operators = (get_name_parts(expression.name)[-1] for expression in find_nodes(node, "A_Expr"))
    return any(operator in DISTANCE_OPERATORS.values() for operator in operators)


def _resolve_first_sort_key(select: Node) -> Node:
    """As in PostgreSQL, an ordinal or a bare name refers to an output column before anything else."""
    sort_key = select.sort_clause[0].sort_by.node
    targets = [item.res_target for item in select.target_list]
    if sort_key.a_const.HasField("ival"):
        ordinal = sort_key.a_const.ival.ival
        if not 0 < ordinal <= len(targets):
            return sort_key
        leading_values = nodes.List(items=[target.val for target in targets[:ordinal]])
        return sort_key if any(find_nodes(leading_values, "A_Star")) else targets[ordinal - 1].val
    matches = [
        target.val for target in targets if [target.name] == get_name_parts(sort_key.column_ref.fields)
    ]
    return matches[0] if len(matches) == 1 else sort_key


def _list_from_tables(item: Node, *, is_nullable: bool = False) -> list[_FromTable]:
    if item.HasField("range_var") and item.range_var.inh and not item.range_var.alias.colnames:
        return [_FromTable(item.range_var, is_nullable)]
    join = item.join_expr
    if not item.HasField("join_expr") or join.HasField("alias"):
        raise UnsupportedStatementError("its FROM contains something other than plain tables")
    is_left_nullable = is_nullable or join.jointype not in (nodes.JOIN_INNER, nodes.JOIN_LEFT)
    is_right_nullable = is_nullable or join.jointype not in (nodes.JOIN_INNER, nodes.JOIN_RIGHT)
    return [
        *_list_from_tables(join.larg, is_nullable=is_left_nullable),
        *_list_from_tables(join.rarg, is_nullable=is_right_nullable),
    ]


def _is_local_column(node: Node, aliases: set[str]) -> bool:
    parts = get_name_parts(node.column_ref.fields)
    return len(parts) == 1 or (len(parts) > 1 and parts[-2] in aliases)


def _is_row_independent(query: Node, aliases: set[str], searched_tables: set[str]) -> bool:
    """Return whether the expression `query` reads no column of the tables named by `aliases`."""
    while query.HasField("type_cast"):
        query = query.type_cast.arg
    subquery_from = query.sub_link.subselect.select_stmt.from_clause
    shadows_bare_names = False
    if len(subquery_from) == 1 and subquery_from[0].HasField("range_var"):
        subquery_table = subquery_from[0].range_var
        # A subquery over the only searched table resolves every bare column name of that table itself.
        shadows_bare_names = subquery_table.relname in searched_tables and len(aliases) == 1
        aliases = aliases - {get_alias(subquery_table)}
    references = [get_name_parts(reference.fields) for reference in find_nodes(query, "ColumnRef")]
    return all(shadows_bare_names if len(parts) == 1 else parts[-2] not in aliases for parts in references)


def _match_distance_bound(condition: Node, distance: Node) -> list[ParameterPair] | None:
    """Match `distance < x` or `1 - distance > x`, which only truncates the list of nearest rows.

    Return the parameters that must be equal for the two distances to be the same, or None for no match.
    """
    operator, bounded = get_binary_operator(condition), condition.a_expr.lexpr
    is_similarity = get_binary_operator(bounded) == "-" and bounded.a_expr.lexpr.HasField("a_const")
    if operator in (">", ">=") and is_similarity:
        bounded = bounded.a_expr.rexpr
    elif operator not in ("<", "<="):
        return None
    if any(find_nodes(condition.a_expr.rexpr, "ColumnRef")):
        return None
    bounded, distance = strip_locations(bounded), strip_locations(distance)
    differing_pairs = []
    for left, right in zip(find_nodes(bounded, "ParamRef"), find_nodes(distance, "ParamRef"), strict=False):
        if left.number != right.number:
            differing_pairs.append((left.number, right.number))
            left.number = right.number
    return differing_pairs if bounded == distance else None
