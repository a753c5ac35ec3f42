"""The statements that create a column's slimvec schema and publish its state."""

import hashlib
import json
import re
from dataclasses import replace

from psycopg.sql import SQL, Composable, Identifier

from slimvec.adapter import Plan, State
from slimvec.errors import InputError
from slimvec.model import limits
from slimvec.model.version import GROWTH_EXPONENT
from slimvec_pgvector.catalog.description import RECORD_FORMAT, StoredRecord
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import SyncDatabase
from slimvec_pgvector.query.shortlist import (
    MAX_CANDIDATES,
    RowSource,
    ShortlistArguments,
    build_filtered_shortlist,
    build_unfiltered_shortlist,
)
from slimvec_pgvector.sql import TRUE, compose_fragment, compose_statement, join_list

_POOL_FACTOR = 5  # codes that are scored against the quantized query, per shortlisted row
_MAX_TABLE_NAME_CHARACTERS = 44  # leaves room for the prefix and a hash in a 63-byte identifier
_SCORE_EXPRESSIONS = {"cosine": SQL("1 - _distance"), "dot": SQL("-_distance"), "l2": SQL("_distance")}
# The table's original index serves the SQL search function with this plan while no version is active.
_ORIGINAL_INDEX_PLAN = Plan(
    shortlist=10, effort=200, filter_factor=1, rows=2**62, k=10, target=0, recall=0, lower_bound=0,
    measured=False, probes=0,
)  # fmt: skip


def prepare_schema(database: SyncDatabase, table: Table) -> tuple[Table, list[Composable]]:
    """Return the table with a slimvec schema, and the statements that create the schema if it has none."""
    if table.schema_name is not None:
        return table, []
    for name in _list_schema_names(table):
        is_in_use = database.fetch_value(compose_statement("is_schema_in_use", schema_name=name))
        if not is_in_use:
            break
    table = replace(table, schema_name=name)
    _check_embedded_names(table)
    statements: list[Composable] = []
    if is_in_use is False:  # It belongs to a dropped table.
        statements.append(compose_fragment(t"DROP SCHEMA {table.slimvec_schema} CASCADE"))
    statements += [
        table.compose_statement("create_schema"),
        build_set_owner_role(table),
        *_build_schema_objects(table),
        build_switch(table, State()),
        _build_search_functions(table),
    ]
    return table, statements


def build_set_owner_role(table: Table) -> Composable:
    """Triggers run as the role that created them, which must have no more privileges than the owner."""
    return compose_fragment(t"SET LOCAL ROLE {Identifier(table.description['owner'])}")


def build_record_update(table: Table, changes: StoredRecord) -> Composable:
    """Return the statement that stores the table's record with `changes` applied."""
    defaults: StoredRecord = {
        "format": RECORD_FORMAT,
        "dim": table.dim,
        "metric": table.metric,
        "state": State().to_json(),
    }
    return table.compose_statement("save_record", record=json.dumps(defaults | table.record | changes))


def build_switch(table: Table, state: State) -> Composable:
    """Return the statements that make searches use `state`, with the rule of `Plan.compute_depth`."""
    active = state.active
    plan = (active and active.plan) or _ORIGINAL_INDEX_PLAN

    def build_version_cases(call: SQL) -> Composable:
        return SQL("\n    ").join(
            compose_fragment(
                t"WHEN {version.name} THEN RETURN {table.build_version_prefix(version.name)}_{call};"
            )
            for version in state.written
        )

    return table.compose_statement(
        "switch_version",
        active_version=active.name if active else "original",
        is_unverified=active is not None and active.plan is None,
        estimated_row_count=table.build_row_count_estimate(active.name if active else None),
        traversal_cases=build_version_cases(SQL("walk(query, pool, effort, keep)")),
        ranking_cases=build_version_cases(SQL("rank(query, given, keep)")),
        plan_k=int(plan.k),
        plan_row_count=max(1, int(plan.rows)),
        plan_shortlist=int(plan.shortlist),
        plan_effort=int(plan.effort),
        filter_factor=float(plan.filter_factor),
        growth_exponent=GROWTH_EXPONENT,
        k_factor=_build_k_factor(plan),
        max_k=int(plan.max_k or MAX_CANDIDATES),
        pool_factor=_POOL_FACTOR,
        max_candidates=MAX_CANDIDATES,
    )


def _list_schema_names(table: Table) -> list[str]:
    """Return the names for a new schema in order of preference. They need no quoting."""
    table_part = re.sub("[^a-z0-9]+", "_", table.description["name"].lower())[:_MAX_TABLE_NAME_CHARACTERS]
    identity = f"{table.name}{table.vector_column.name}{table.description['oid']}"
    return [
        f"slimvec_{table_part}",
        f"slimvec_{table_part}_{hashlib.sha256(identity.encode()).hexdigest()[:8]}",
    ]


def _check_embedded_names(table: Table) -> None:
    """Reject names that would end a dollar-quoted function body, or act as a format() specifier."""
    key_types = (column.qualified_type + column.collate_clause for column in table.key.columns)
    for name in (table.extension["schema"], *table.key.operator_schemas, *key_types):
        if "$slimvec$" in name or "%" in name:
            raise InputError(
                f"the table uses the schema or type {name}, which contains % or $slimvec$; rename it"
            )


def _build_schema_objects(table: Table) -> list[Composable]:
    key_columns = dict(zip(table.key.field_names, table.key.columns, strict=True))
    accessors = [
        table.compose_statement(
            "create_accessor",
            field_name=SQL(name),
            column_type=column.sql_type,
            column_name=column.identifier,
        )
        for name, column in (key_columns | {"_v": table.vector_column}).items()
    ]
    hit_fields = []
    for column in table.key.columns:
        field_name = f"key_{column.name}" if column.name in ("distance", "score") else column.name
        hit_fields.append(compose_fragment(t"{Identifier(field_name)} {column.sql_type}"))
    other_objects = table.compose_statement(
        "create_schema_objects",
        hit_fields=join_list(hit_fields),
        result_fields=join_list(
            compose_fragment(t"{SQL(name)} {column.sql_type}") for name, column in key_columns.items()
        ),
        table_name=table.name,
        vector_type=table.vector_column.sql_type,
        field_has_vector=table.build_has_vector(SQL("_v")),
    )
    return [*accessors, other_objects]


def _build_search_functions(table: Table) -> Composable:
    schema, vector_field = table.slimvec_schema, SQL("d._v")
    all_rows = RowSource(
        from_list=compose_fragment(t"{schema}.rows() d"),
        # A rewritten statement returns rows without a vector last, as the original statement does.
        condition=TRUE
        if table.declares_dimension
        else compose_fragment(t"({table.build_has_vector(vector_field)}) IS NOT FALSE"),
        key=table.key.qualify_fields("d"),
        vector=vector_field,
    )
    vector_accessor = compose_fragment(t"{schema}._v(d)")
    filtered_rows = RowSource(  # The server's format() inserts the table and the condition.
        from_list=SQL("%1$s d"),
        condition=compose_fragment(t"{table.build_has_vector(vector_accessor)} AND %2$s"),
        key=[compose_fragment(t"{schema}.{SQL(name)}(d)") for name in table.key.field_names],
        vector=vector_accessor,
    )
    shortlist_parameters = ShortlistArguments(*map(SQL, ("query", "wanted", "version", "depth", "effort")))
    search_parameters = ShortlistArguments(SQL("$1"), SQL("$2"))
    filtered_search = _build_rescoring(
        table, build_filtered_shortlist(table, search_parameters, filtered_rows)
    )
    return table.compose_statement(
        "create_search_functions",
        checked_shortlist=build_filtered_shortlist(
            table, shortlist_parameters, all_rows, is_filtered=SQL("is_row_security_active")
        ),
        unfiltered_search=_build_rescoring(table, build_unfiltered_shortlist(table, search_parameters)),
        filtered_search=filtered_search.as_string(),
        is_cosine=table.metric == "cosine",
        max_k=limits.MAX_SEARCH_DEPTH,
        pool_factor=_POOL_FACTOR,
    )


def _build_rescoring(table: Table, shortlist: Composable) -> Composable:
    key, vector_field = table.key, SQL("d._v")
    return table.compose_statement(
        "rescore_shortlist",
        shortlist=shortlist,
        distance=table.build_exact_distance(vector_field, SQL("$1")),
        score=_SCORE_EXPRESSIONS[table.metric],
        fields_match_input=key.build_match(key.qualify_fields("d"), key.qualify_fields("s")),
        field_has_vector=table.build_has_vector(vector_field),
    )


def _build_k_factor(plan: Plan) -> Composable:
    """Return `Plan.get_k_factor` as SQL."""
    factors = ((plan.k, 1.0), *plan.k_factors)
    cases = SQL(" ").join(
        compose_fragment(t"WHEN wanted <= {int(k)} THEN {float(factor)}") for k, factor in factors
    )
    return compose_fragment(t"CASE {cases} ELSE {float(plan.get_k_factor(MAX_CANDIDATES))} END")
