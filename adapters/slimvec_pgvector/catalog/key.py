"""A table's key: how ids are encoded and decoded, and how keys are compared in SQL."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable

from slimvec.adapter import Id
from slimvec.errors import InputError
from slimvec_pgvector.catalog.column import INTEGER_VALUE_BITS, UUID_INPUT, Column
from slimvec_pgvector.sql import compose_fragment, create_parameter, join_conditions, join_list


@dataclass(frozen=True)
class Key:
    """The key columns, each with the quoted schema of its operators.

    slimvec's own tables and types store the key in the fields _k1, _k2, ...
    """

    columns: tuple[Column, ...]
    operator_schemas: tuple[str, ...]

    @property
    def field_names(self) -> list[str]:
        return [f"_k{number}" for number in range(1, len(self.columns) + 1)]

    def qualify_columns(self, alias: str = "d") -> list[Composable]:
        """Return the key of the row `alias` of the user's table."""
        # A domain over an enum has no operators until it is cast to its base type.
        return [
            compose_fragment(t"{column.build_reference(alias)}::{column.sql_type}")
            if column.is_domain
            else column.build_reference(alias)
            for column in self.columns
        ]

    def qualify_fields(self, alias: str) -> list[Composable]:
        """Return the key of the row `alias` of one of slimvec's tables or types."""
        return [SQL(f"{alias}.{name}") for name in self.field_names]

    def build_match(self, left: Sequence[Composable], right: Sequence[Composable]) -> Composable:
        """Return the condition that two keys are equal under the key's operators and collations."""
        parts = zip(left, right, self.operator_schemas, self.columns, strict=True)
        return SQL(" AND ").join(
            compose_fragment(t"{left_part} OPERATOR({SQL(schema)}.=) {right_part}{column.collation}")
            for left_part, right_part, schema, column in parts
        )

    def build_order(self, expressions: Sequence[Composable]) -> Composable:
        """Return an ORDER BY list that sorts `expressions` with the key's operators and collations."""
        parts = zip(expressions, self.columns, self.operator_schemas, strict=True)
        return join_list(
            compose_fragment(t"{expression}{column.collation} USING OPERATOR({SQL(schema)}.<)")
            for expression, column, schema in parts
        )

    def build_array_parameters(self, first_number: int = 1) -> list[Composable]:
        """Return the parameters for the lists of `encode_ids`, cast to arrays of the key's types."""
        return [
            compose_fragment(t"{create_parameter(number)}::text[]::{column.sql_type}[]")
            for number, column in enumerate(self.columns, first_number)
        ]

    def iterate_pages(
        self,
        fetch_page: Callable[[Composable, list[str]], list[TupleRow]],
        page_size: int,
        after: Sequence[str] = (),
    ) -> Iterator[list[TupleRow]]:
        """Yield the non-empty pages of rows whose key is greater than `after`.

        `fetch_page(condition, params)` returns the first `page_size` rows of `d` in key order, each starting
        with its key as text. A row comparison takes one operator for all columns, which may be wrong for
        some, so each prefix of the key is a separate index range: `a = $1 AND b > $2`, then `a > $1`.
        """
        bound = list(after)
        while True:
            page = fetch_page(self._build_range_condition(len(bound)), bound)
            if page:
                yield page
            bound = list(page[-1][: len(self.columns)]) if len(page) == page_size else bound[:-1]
            if not bound:
                return

    def normalize_ids(self, ids: list[Id]) -> list[Id]:
        """Return `ids` with their uuid and char(n) parts spelled as the server returns them."""
        if not any(column.type_name in ("uuid", "bpchar") for column in self.columns):
            return ids
        return [self._normalize_id(row_id) for row_id in ids]

    def select_valid_ids(self, ids: Sequence[Id]) -> list[Id]:
        """Return the ids that `encode_ids` does not omit."""
        return [row_id for row_id in ids if self._encode_id(row_id) is not None]

    def encode_ids(self, ids: Sequence[Id], *, strict: bool = False) -> list[list[str]]:
        """Return one list of texts per column. An id of another type is omitted, or rejected if `strict`."""
        column_texts: list[list[str]] = [[] for _ in self.columns]
        for row_id in ids:
            if (texts := self._encode_id(row_id)) is not None:
                for values, text in zip(column_texts, texts, strict=True):
                    values.append(text)
            elif strict:
                expected = ", ".join(f"{column.name} {column.type_name}" for column in self.columns)
                raise InputError(f"id {row_id!r:.60} does not fit the table's key ({expected})")
        return column_texts

    def decode_id(self, row: TupleRow) -> Id:
        """Return the id of a row that starts with its key as text."""
        parts = tuple(map(_decode_part, self.columns, row, strict=False))
        return parts[0] if len(parts) == 1 else parts

    def _build_range_condition(self, prefix_length: int) -> Composable:
        comparisons: list[Composable] = []
        for index, expression in enumerate(self.qualify_columns()[:prefix_length]):
            schema = SQL(self.operator_schemas[index])
            operator = SQL(">" if index == prefix_length - 1 else "=")
            bound = compose_fragment(t"{create_parameter(index + 1)}::text::{self.columns[index].sql_type}")
            comparisons.append(compose_fragment(t"{expression} OPERATOR({schema}.{operator}) {bound}"))
        return join_conditions("AND", comparisons)

    def _normalize_id(self, row_id: Id) -> Id:
        if not isinstance(row_id, tuple):
            return _normalize_part(self.columns[0], row_id)
        if len(row_id) != len(self.columns):
            return row_id
        return tuple(map(_normalize_part, self.columns, row_id, strict=True))

    def _encode_id(self, row_id: Id) -> list[str] | None:
        parts = row_id if isinstance(row_id, tuple) else (row_id,)
        texts = [text for text in map(_encode_part, self.columns, parts, strict=False) if text is not None]
        return texts if len(parts) == len(texts) == len(self.columns) else None


def _normalize_part[T](column: Column, value: T) -> T | str:
    if column.type_name == "uuid" and UUID_INPUT.fullmatch(text := str(value)):
        return str(uuid.UUID(text))
    return value.rstrip(" ") if column.type_name == "bpchar" and isinstance(value, str) else value


def _encode_part(column: Column, value: Any) -> str | None:
    if bits := INTEGER_VALUE_BITS.get(column.type_name):
        return str(value) if hasattr(value, "__index__") and -(2**bits) <= value < 2**bits else None
    text = str(value)
    if "\0" in text or (column.type_name in ("text", "varchar") and not isinstance(value, str)):
        return None
    if column.type_name == "uuid":
        return text if UUID_INPUT.fullmatch(text) else None
    return json.dumps(value) if column.type_name == "jsonb" else text


def _decode_part(column: Column, text: str) -> int | str:
    if column.type_name in INTEGER_VALUE_BITS:
        return int(text)
    return json.loads(text) if column.type_name == "jsonb" else text
