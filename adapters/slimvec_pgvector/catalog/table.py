"""A user's table as slimvec models it: one key, one vector column, and the other columns as payload."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from psycopg.sql import SQL, Composable, Identifier

from slimvec.adapter import Metric, State
from slimvec.errors import InputError
from slimvec_pgvector.catalog.column import VECTOR_TYPES, Column
from slimvec_pgvector.catalog.description import (
    ExtensionDescription,
    SchemaDescription,
    StoredRecord,
    TableDescription,
    validate_extension,
)
from slimvec_pgvector.catalog.key import Key
from slimvec_pgvector.sql import compose_fragment, compose_statement, join_list

DISTANCE_OPERATORS: dict[Metric, str] = {"cosine": "<=>", "dot": "<#>", "l2": "<->"}
MANAGED_COMMENT_PREFIX = "slimvec metric: "  # on the vector column of a table that slimvec created
_UNSUPPORTED_KEY_CATEGORIES = {"A": "array", "C": "composite"}


@dataclass(frozen=True, eq=False)
class Table:
    """`schema_name` is the schema of slimvec's objects for the column, and `record` what is stored there."""

    description: TableDescription
    extension: ExtensionDescription
    columns: dict[str, Column]
    vector_column: Column
    key: Key
    dim: int
    metric: Metric
    schema_name: str | None
    record: StoredRecord

    @cached_property
    def name(self) -> str:
        """The quoted, schema-qualified name."""
        return self.identifier.as_string()

    @property
    def identifier(self) -> Identifier:
        return Identifier(self.description["schema"], self.description["name"])

    @property
    def extension_schema(self) -> SQL:
        return SQL(self.extension["schema"])

    @property
    def slimvec_schema(self) -> SQL:
        return SQL(self.schema_name or "")  # The name needs no quoting.

    @cached_property
    def state(self) -> State:
        return State.from_json(self.record["state"]) if self.record else State()

    @property
    def is_partitioned(self) -> bool:
        return self.description["kind"] == "p"

    @property
    def declares_dimension(self) -> bool:
        return self.vector_column.type_modifier > 0

    @cached_property
    def is_managed(self) -> bool:
        """Whether slimvec created the table, which then stores each payload in its `payload` column."""
        comment = self.vector_column.comment or ""
        return comment.startswith(MANAGED_COMMENT_PREFIX) and "payload" in self.columns

    @cached_property
    def payload_columns(self) -> list[Column]:
        if self.is_managed:
            return [self.columns["payload"]]
        return [
            column
            for column in self.columns.values()
            if column not in self.key.columns and column.type_name not in (*VECTOR_TYPES, "tsvector")
        ]

    def build_version_prefix(self, version_name: str) -> SQL:
        """Return the start of the qualified name of each of a version's objects."""
        return SQL(f"{self.schema_name}.{version_name}")  # `State` has validated `version_name`.

    def build_has_vector(self, vector: Composable) -> Composable:
        """Return the condition that `vector` is not NULL and has the collection's dimension."""
        if self.declares_dimension:
            return compose_fragment(t"{vector} IS NOT NULL")
        return compose_fragment(t"{self.extension_schema}.vector_dims({vector}) = {self.dim}")

    def build_exact_distance(self, vector: Composable, query: Composable) -> Composable:
        """Return pgvector's distance to a `query` of type vector, in a form that no index serves."""
        schema, operator = self.extension_schema, SQL(DISTANCE_OPERATORS[self.metric])
        return compose_fragment(t"(({vector}::{schema}.vector OPERATOR({schema}.{operator}) {query}) + 0)")

    def build_row_count_estimate(self, version_name: str | None) -> SQL:
        """Return the query for the estimated number of a version's codes."""
        table_name = version_name and f"{self.schema_name}.{version_name}_codes"
        return compose_statement("estimate_row_count", table_name=table_name)

    def compose_statement(self, statement_name: str, /, **placeholders: object) -> SQL:
        """Return a named statement, in which the table's row is `d`."""
        return compose_statement(statement_name, **self._placeholders | placeholders)

    @cached_property
    def _placeholders(self) -> dict[str, object]:
        key, vector = self.key, self.vector_column.build_reference()
        row_key, code_key, input_key = key.qualify_columns(), key.qualify_fields("c"), key.qualify_fields("s")
        fields = [SQL(name) for name in key.field_names]
        field_definitions = (
            compose_fragment(t"{field} {column.sql_type}{column.collation}")
            for field, column in zip(fields, key.columns, strict=True)
        )
        fragments: dict[str, Composable] = {
            "extension_schema": self.extension_schema,
            "slimvec_schema": self.slimvec_schema,
            "table": self.identifier,
            "owner": Identifier(self.description["owner"]),
            "vector_column": vector,
            "has_vector": self.build_has_vector(vector),
            "distance_operator": SQL(DISTANCE_OPERATORS[self.metric]),
            "key_columns": join_list(row_key),
            "key_order": key.build_order(row_key),
            "key_texts": join_list(column.build_text() for column in key.columns),
            "key_fields": join_list(fields),
            "key_field_definitions": join_list(field_definitions),
            "key_arrays": join_list(key.build_array_parameters()),
            "row_matches_code": key.build_match(row_key, code_key),
            "row_matches_input": key.build_match(row_key, input_key),
            "code_matches_input": key.build_match(code_key, input_key),
        }
        return {name: SQL(fragment.as_string()) for name, fragment in fragments.items()} | {
            "table_oid": self.description["oid"],
            "dimension": self.dim,
            "vector_column_name": self.vector_column.name,
            "is_partitioned": self.is_partitioned,
        }


def resolve_table(
    description: TableDescription,
    *,
    column_name: str | None = None,
    key_names: list[str] | None = None,
    dim: int | None = None,
    metric: Metric | None = None,
) -> Table:
    """Select the vector column and the key. What the database records overrides `dim` and `metric`."""
    columns = {fields["name"]: Column(**fields) for fields in description["columns"] or ()}
    vector_column = _select_vector_column(description["name"], columns, column_name)
    extension = validate_extension(description["extension"])
    schema = find_slimvec_schema(description, vector_column.name)
    record: StoredRecord = {}
    if schema:
        record = schema.get("record", record)
        key_names = [name for accessor, name in schema["accessors"].items() if accessor != "_v"]
    if comment_match := re.fullmatch(f"{MANAGED_COMMENT_PREFIX}(cosine|dot|l2)", vector_column.comment or ""):
        metric = cast("Metric", comment_match[1])
    declared_dim = vector_column.type_modifier
    return Table(
        description=description,
        extension=extension,
        columns=columns,
        vector_column=vector_column,
        key=_select_key(description, columns, key_names),
        dim=declared_dim if declared_dim > 0 else record.get("dim", dim or 0),
        metric=record.get("metric", metric or "cosine"),
        schema_name=schema["name"] if schema else None,
        record=record,
    )


def find_slimvec_schema(description: TableDescription, column_name: str) -> SchemaDescription | None:
    """Return the slimvec schema of the vector column `column_name`, if it has one."""
    schemas = description["slimvec_schemas"] or ()
    return next((schema for schema in schemas if schema["accessors"].get("_v") == column_name), None)


def _select_vector_column(table_name: str, columns: dict[str, Column], column_name: str | None) -> Column:
    names = [column.name for column in columns.values() if column.type_name in VECTOR_TYPES]
    if not names:
        raise InputError(
            f"table {table_name!r} has no vector or halfvec column; its columns are {list(columns)}"
        )
    if column_name is None and len(names) > 1:
        raise InputError(
            f"table {table_name!r} has the vector columns {names}; choose one with column= (--column)"
        )
    if column_name is not None and column_name not in names:
        raise InputError(
            f"table {table_name!r} has no vector column {column_name!r}; expected one of {names}"
        )
    return columns[column_name or names[0]]


def _select_key(
    description: TableDescription, columns: dict[str, Column], key_names: list[str] | None
) -> Key:
    table_name, unique_keys = description["name"], description["unique_keys"]
    if not unique_keys:
        raise InputError(
            f"table {table_name!r} has no primary key and no unique index on NOT NULL columns; add one"
        )
    choices = [",".join(key["operator_schemas"]) for key in unique_keys]
    if key_names is not None:
        candidates = [key for key in unique_keys if list(key["operator_schemas"]) == key_names]
        if not candidates:
            raise InputError(
                f"key={','.join(key_names)!r} is not a unique, NOT NULL key of {table_name!r}; "
                f"expected one of {choices}"
            )
    else:
        candidates = [key for key in unique_keys if key["is_primary"]] or unique_keys
        if len(candidates) > 1:
            raise InputError(
                f"table {table_name!r} has the unique keys {choices}; choose one with key= (--key)"
            )
    operator_schemas = candidates[0]["operator_schemas"]
    key = Key(tuple(columns[name] for name in operator_schemas), tuple(operator_schemas.values()))
    for column in key.columns:
        if category := _UNSUPPORTED_KEY_CATEGORIES.get(column.type_category):
            raise InputError(
                f"key column {column.name!r} of {table_name!r} has an unsupported {category} type; "
                "choose a key of scalar columns with key= (--key)"
            )
    return key
