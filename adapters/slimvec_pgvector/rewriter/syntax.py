"""Helpers for PostgreSQL parse trees."""

from collections.abc import Iterable, Iterator
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from slimvec_pgvector.rewriter.parser import nodes, postgast
from slimvec_pgvector.sql import compose_fragment

type Node = Any  # a protobuf message of libpg_query, whose classes are generated at run time

_LOCATION_FIELD_SUFFIXES = ("location", "list_start", "list_end", "stmt_len")


def find_nodes(tree: Node, message_type: str) -> Iterator[Node]:
    """Yield the messages of one type in `tree`, outermost first."""
    return (node for _, node in postgast.walk(tree) if message_type == node.DESCRIPTOR.name)


def get_name_parts(parts: Iterable[Node]) -> list[str]:
    """Return the parts of a dotted name. A star is "*"."""
    return [part.string.sval if part.HasField("string") else "*" for part in parts]


def get_binary_operator(node: Node) -> str | None:
    """Return the operator's name if `node` applies a binary operator."""
    is_binary = (
        node.HasField("a_expr") and node.a_expr.kind == nodes.AEXPR_OP and node.a_expr.HasField("lexpr")
    )
    return get_name_parts(node.a_expr.name)[-1] if is_binary else None


def get_alias(relation: Node) -> str:
    """Return the name that qualifies the columns of a table in a FROM list."""
    return str(relation.alias.aliasname or relation.relname)


def get_quoted_name(relation: Node) -> str:
    """Return the quoted name of a table in a FROM list, with its schema if the statement gives one."""
    return Identifier(*filter(None, (relation.schemaname, relation.relname))).as_string()


def split_conjuncts(node: Node) -> list[Node]:
    """Return the conditions that AND joins."""
    if node.HasField("bool_expr") and node.bool_expr.boolop == nodes.AND_EXPR:
        return [conjunct for argument in node.bool_expr.args for conjunct in split_conjuncts(argument)]
    return [node] if node.WhichOneof("node") else []


def parse_select(statement: Composable) -> Node:
    return postgast.parse(statement.as_string()).stmts[0].stmt.select_stmt


def parse_expression(expression: Composable) -> Node:
    return parse_select(compose_fragment(t"SELECT {expression}")).target_list[0].res_target.val


def deparse_expression(node: Node) -> SQL:
    """Return an expression as SQL, in parentheses."""
    tree = postgast.parse("SELECT 1")
    tree.stmts[0].stmt.select_stmt.target_list[0].res_target.val.CopyFrom(node)
    return SQL(f"({postgast.deparse(tree).removeprefix('SELECT ')})")


def deparse_from_item(node: Node) -> SQL:
    """Return an item of a FROM list as SQL."""
    tree = postgast.parse("SELECT FROM t")
    tree.stmts[0].stmt.select_stmt.from_clause[0].CopyFrom(node)
    return SQL(postgast.deparse(tree).removeprefix("SELECT FROM "))


def strip_locations(tree: Node) -> Node:
    """Return a copy of `tree` without source locations, for comparing trees."""
    copy = type(tree)()
    copy.CopyFrom(tree)
    for _, message in postgast.walk(copy):
        for field, _value in message.ListFields():
            if field.name.endswith(_LOCATION_FIELD_SUFFIXES):
                message.ClearField(field.name)
    return copy
