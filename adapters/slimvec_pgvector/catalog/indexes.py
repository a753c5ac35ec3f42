"""The user's vector indexes on a column."""

import json
import re
from dataclasses import dataclass

from psycopg.sql import SQL, Identifier

from slimvec.adapter import Metric
from slimvec.model.serialization import declare_json_keys, deserialize_object

_METRICS_BY_OPERATOR_CLASS_SUFFIX: dict[str, Metric] = {"cosine": "cosine", "ip": "dot", "l2": "l2"}


@declare_json_keys(
    "schema name partition definition comment tablespace",
    valid="is_valid",
    partitioned="is_partitioned",
    operators="operator_class",
    column="quoted_column",
    bytes="size_bytes",
    scans="scan_count",
    recent="was_scanned_recently",
)
@dataclass(frozen=True)
class VectorIndex:
    """An HNSW or IVFFlat index. `partition` is the quoted name of its table, if that is a partition."""

    schema: str
    name: str
    is_valid: bool
    is_partitioned: bool
    partition: str | None
    operator_class: str
    definition: str
    quoted_column: str
    comment: str | None
    tablespace: str
    size_bytes: int
    scan_count: int
    was_scanned_recently: bool | None

    @property
    def metric(self) -> Metric | None:
        suffix = self.operator_class.removesuffix("_ops").rpartition("_")[2]
        return _METRICS_BY_OPERATOR_CLASS_SUFFIX.get(suffix)

    @property
    def identifier(self) -> Identifier:
        return Identifier(self.schema, self.name)

    @property
    def qualified_name(self) -> str:
        return self.identifier.as_string()

    @property
    def using_clause(self) -> str:
        """The definition from USING on."""
        return re.sub(r'(?s)^(?:"[^"]*"|[^"])*? (?=USING )', "", self.definition)

    def covers_dimension(self, dim: int) -> bool:
        """Return whether the key is the column itself, or only casts it to types of dimension `dim`."""
        column = re.escape(self.quoted_column)
        cast = rf'\)::(?:"[^"]*"|[\w.])+(?:\({dim}\))?'
        return bool(re.match(rf"USING \w+ \((?:{column}|\(+{column}(?:{cast})+\))[ )]", self.using_clause))

    def build_using_clause(self, column: Identifier) -> SQL:
        """Return `using_clause` for the current name of the vector column, which may have been renamed."""
        pattern = rf"(?<=\(){re.escape(self.quoted_column)}(?=[ )])"
        return SQL(re.sub(pattern, lambda _: column.as_string(), self.using_clause, count=1))


def parse_vector_indexes(text: str | None) -> list[VectorIndex]:
    """Parse the result of the statement list_vector_indexes."""
    return [deserialize_object(VectorIndex, fields) for fields in json.loads(text or "[]")]
