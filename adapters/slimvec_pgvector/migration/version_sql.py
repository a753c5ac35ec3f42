"""The statements that create and fill one version's tables, functions and triggers."""

from psycopg import RawCursor
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable

from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver import wire
from slimvec_pgvector.migration.encoder import Code, CodeEncoder
from slimvec_pgvector.migration.projection_sql import ProjectionBuilder
from slimvec_pgvector.query.shortlist import MAX_CANDIDATES
from slimvec_pgvector.sql import compose_fragment, create_parameter, join_list

HNSW_M = 16  # over sign bits, a larger m or ef_construction gains at most 0.005 recall
HNSW_EF_CONSTRUCTION = 64
_MAX_INDEXED_DUPLICATES = 4  # identical codes in the HNSW graph
_CODE_TYPE_NAMES = {"bit": "varbit", "f16": "halfvec", "f32": "vector"}


class VersionStatements:
    """Composes the statements of sql/version.sql and sql/backfill.sql for one version."""

    def __init__(self, table: Table, version_name: str, encoder: CodeEncoder) -> None:
        self.table = table
        self.encoder = encoder
        self.prefix = table.build_version_prefix(version_name)
        self._version_name = version_name
        self._type_name = _CODE_TYPE_NAMES[encoder.encoding]
        dimension = encoder.transform.code_dimension
        if encoder.encoding == "bit":
            self._base_type: Composable = SQL("pg_catalog.varbit")
            code_type, operator_class = compose_fragment(t"bit({dimension})"), "bit_hamming_ops"
        else:
            self._base_type = compose_fragment(t"{table.extension_schema}.{SQL(self._type_name)}")
            distance_name = "l2" if table.metric == "l2" else "ip"
            code_type = compose_fragment(t"{self._base_type}({dimension})")
            operator_class = f"{self._type_name}_{distance_name}_ops"
        self._placeholders: dict[str, object] = {
            "version_prefix": self.prefix,
            "version_name": SQL(version_name),
            "code_base_type": self._base_type,
            "code_type": code_type,
            "send_function": compose_fragment(t"{self._base_type}_send"),
            "operator_class": SQL(operator_class),
            "max_duplicates": _MAX_INDEXED_DUPLICATES,
            "hnsw_m": HNSW_M,
            "hnsw_ef_construction": HNSW_EF_CONSTRUCTION,
        }

    def compose_statement(self, statement_name: str, /, **placeholders: object) -> SQL:
        """Return a named statement for this version."""
        return self.table.compose_statement(statement_name, **self._placeholders | placeholders)

    def copy_weights(self, cursor: RawCursor[TupleRow]) -> None:
        """Store each matrix as an array of its columns, and the whole transform as an archive."""
        transform, vector_oid = self.encoder.transform, self.table.extension["type_oids"]["vector"]
        matrices = {
            "mean": transform.mean[:, None],
            "query_mean": transform.query_mean[:, None],
            "basis": transform.basis,
            "rotation": transform.rotation,
            "query_basis": transform.query_basis,
        }
        with cursor.copy(self.compose_statement("copy_weights")) as copy:
            for name, matrix in matrices.items():
                if matrix is not None:
                    columns = wire.encode_array(
                        [wire.encode_vector(column) for column in matrix.T], vector_oid
                    )
                    copy.write_row((name, bytes(columns), None))
            copy.write_row(("transform", None, transform.to_bytes()))

    def build_objects(self) -> list[Composable]:
        """Return the statements that create the codes table and the functions."""
        table, key = self.table, self.table.key
        projection = ProjectionBuilder(
            self.encoder, table.extension_schema, table.slimvec_schema, self.prefix, self._base_type
        )
        arguments = [create_parameter(number) for number in range(1, len(key.columns) + 1)]
        accessor_calls = self._build_accessor_calls([*key.field_names, "_v"], "d")
        create_version = self.compose_statement(
            "create_version",
            **projection.build_scoring()._asdict(),
            gain=self.encoder.gain,
            document_steps=projection.build_document_steps(),
            query_steps=projection.build_query_steps(),
            partition_probe=self.compose_statement(
                "probe_partition", accessor_calls=accessor_calls
            ).as_string(),
            max_candidates=MAX_CANDIDATES,
            key_types=join_list(column.sql_type for column in key.columns),
            key_arguments=join_list(arguments),
            row_matches_arguments=key.build_match(key.qualify_fields("d"), arguments),
            code_matches_arguments=key.build_match(key.qualify_fields("c"), arguments),
            old_key=self._build_accessor_calls(key.field_names, "OLD"),
            new_key=self._build_accessor_calls(key.field_names, "NEW"),
        )
        return [create_version, *self.build_access_control()]

    def build_access_control(self) -> list[Composable]:
        """Return the statements that let a role read only the codes of the rows that it can read."""
        key = self.table.key
        statements: list[Composable] = []
        relation_suffix = SQL("readable_codes")
        if self.table.description["has_row_security"]:
            condition = key.build_match(
                key.qualify_columns(), key.qualify_fields(f"{self._version_name}_codes")
            )
            statements.append(self.compose_statement("enable_code_security", row_matches_code=condition))
            relation_suffix = SQL("codes")
        return [
            *statements,
            self.compose_statement("create_visible_codes_function", relation_suffix=relation_suffix),
        ]

    def build_triggers(self) -> list[Composable]:
        """Return the statements that create and enable the triggers on the user's table."""
        columns = (*self.table.key.columns, self.table.vector_column)
        create_triggers = self.compose_statement(
            "create_triggers",
            old_values=join_list(column.build_reference("OLD") for column in columns),
            new_values=join_list(column.build_reference("NEW") for column in columns),
        )
        return [create_triggers, self.compose_statement("enable_triggers")]

    def build_batch_write(self) -> SQL:
        """Return the statement that stores codes. It takes arrays of keys, row versions, norms and codes."""
        input_keys = self.table.key.qualify_fields("s")
        return self.compose_statement(
            "write_batch",
            input_keys=join_list(input_keys),
            row_versions=create_parameter(len(input_keys) + 1),
            norms=create_parameter(len(input_keys) + 2),
            codes=create_parameter(len(input_keys) + 3),
        )

    def encode_code_array(self, codes: list[Code]) -> wire.BinaryValue:
        return wire.encode_array(
            [code.data for code in codes], self.table.extension["type_oids"][self._type_name]
        )

    def _build_accessor_calls(self, field_names: list[str], alias: str) -> Composable:
        return join_list(
            compose_fragment(t"{self.table.slimvec_schema}.{SQL(name)}({SQL(alias)})") for name in field_names
        )
