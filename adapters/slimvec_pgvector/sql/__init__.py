"""The named statements in this directory's .sql files, composed with `psycopg.sql`.

A value that is not already `Composable` is quoted as a literal.
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from string.templatelib import Template

from psycopg.sql import SQL, Composable, Composed

from slimvec.errors import InputError

TRUE, FALSE, EMPTY = SQL("true"), SQL("false"), SQL("")

_UNSTORABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")


def compose_statement(statement_name: str, /, **placeholders: object) -> SQL:
    """Return the statement after `-- name: statement_name`, flattened so that it is cheap to reuse."""
    return SQL(_load_statements()[statement_name].format(**placeholders).as_string())


def compose_fragment(template: Template) -> Composed:
    """Return a t-string as an SQL fragment."""
    return Composed([SQL(part) if isinstance(part, str) else part.value for part in template])


def join_list(items: Iterable[object]) -> Composed:
    """Return `items` separated by commas."""
    return SQL(", ").join(items)


def join_conditions(operator: str, conditions: list[Composable]) -> Composable:
    """Return `conditions` joined by "AND" or "OR", or that operator's identity if there are none."""
    if not conditions:
        return TRUE if operator == "AND" else FALSE
    return compose_fragment(t"({SQL(f' {operator} ').join(conditions)})")


def create_parameter(number: int) -> SQL:
    """Return the server-side parameter `$number`."""
    return SQL(f"${number}")


def validate_text(text: str) -> str:
    """Return `text`. Raise `InputError` if PostgreSQL cannot store it."""
    if _UNSTORABLE_CHARACTER.search(text):
        raise InputError(f"{text!r:.60} contains a NUL or a lone surrogate, which PostgreSQL cannot store")
    return text


@cache
def _load_statements() -> dict[str, SQL]:
    statements = {}
    for file in files(__package__).iterdir():
        if file.name.endswith(".sql"):
            _, *sections = re.split(r"^-- name: (\w+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
            for name, text in zip(sections[::2], sections[1::2], strict=True):
                statements[name] = SQL(re.sub(r"^ *--.*\n", "", text, flags=re.MULTILINE).strip())
    return statements
