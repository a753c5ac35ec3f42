"""A column of the user's table."""

import re
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from slimvec_pgvector.sql import compose_fragment

INTEGER_VALUE_BITS = {"int2": 15, "int4": 31, "int8": 63}
FLOAT_TYPES = ("float4", "float8")
VECTOR_TYPES = ("vector", "halfvec")
_UUID_DIGITS = "[0-9a-fA-F]{4}(?:-?[0-9a-fA-F]{4}){7}"
UUID_INPUT = re.compile(rf"{_UUID_DIGITS}|\{{{_UUID_DIGITS}\}}")  # the forms that PostgreSQL accepts


@dataclass(frozen=True)
class Column:
    """The type of a domain column is its base type. The server has quoted the fields that are SQL."""

    name: str
    type_name: str  # pg_type.typname; an array's starts with an underscore
    type_category: str  # pg_type.typcategory
    qualified_type: str  # SQL
    type_modifier: int  # a vector's declared dimension, or -1
    collate_clause: str  # SQL; empty for the default collation
    comment: str | None
    is_domain: bool
    is_generated: bool

    @property
    def identifier(self) -> Identifier:
        return Identifier(self.name)

    @property
    def sql_type(self) -> SQL:
        return SQL(self.qualified_type)

    @property
    def collation(self) -> SQL:
        return SQL(self.collate_clause)

    @property
    def is_array(self) -> bool:
        return self.type_category == "A"

    @property
    def element_type_name(self) -> str:
        """The type name of an array's elements, or of the column itself."""
        return self.type_name.removeprefix("_") if self.is_array else self.type_name

    def build_reference(self, alias: str = "d") -> Composable:
        """Return the column of the row `alias`, which is SQL."""
        return compose_fragment(t"{SQL(alias)}.{self.identifier}")

    def build_text(self, alias: str = "d") -> Composable:
        """Return the value as text that parses back to it under any DateStyle and extra_float_digits."""
        value = (
            compose_fragment(t"{self.build_reference(alias)}::{self.sql_type}")
            if self.is_domain
            else self.build_reference(alias)
        )
        if self.type_name in ("date", "timestamp", "timestamptz"):
            # The JSON form is always ISO 8601. It is adjusted to the text of the default DateStyle.
            iso_text = compose_fragment(t"replace(to_jsonb({value}) #>> '{{}}', 'T', ' ')")
            return compose_fragment(t"regexp_replace({iso_text}, '([+-][0-9][0-9]):00$', {r'\1'})")
        if self.type_name in FLOAT_TYPES:
            return _build_float_text(value)
        if self.type_name == "bytea":
            return compose_fragment(t"({r'\x'} || encode({value}, 'hex'))")
        return compose_fragment(t"{value}::text")

    def build_element_texts(self) -> Composable:
        """Return an array as text[] of the same shape, with exact floats under any extra_float_digits."""
        array = self.build_reference()
        if self.element_type_name not in FLOAT_TYPES:
            return compose_fragment(t"{array}::text[]")
        # Substituting the elements in the array's literal preserves its dimensions, which unnest discards.
        template = compose_fragment(t"regexp_replace({array}::text, '[^{{}},]+(?=[,}}])', '%s', 'g')")
        element_text = _build_float_text(SQL("_element"))
        elements = compose_fragment(
            t"ARRAY(SELECT coalesce({element_text}, 'NULL') FROM unnest({array}) _element)"
        )
        return compose_fragment(
            t"CASE WHEN current_setting('extra_float_digits')::int < 1 "
            t"THEN format({template}, VARIADIC {elements})::text[] ELSE {array}::text[] END"
        )


def _build_float_text(value: Composable) -> Composable:
    return compose_fragment(
        t"CASE WHEN current_setting('extra_float_digits')::int < 1 AND abs({value}) < 'Infinity' "
        t"THEN ltrim(to_char({value}::float8, '9.9999999999999999EEEE')) ELSE {value}::text END"
    )
