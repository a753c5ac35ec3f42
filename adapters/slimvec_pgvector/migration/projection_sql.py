"""A transform's arithmetic as PL/pgSQL, for the functions of sql/version.sql.

The statements read the function's parameter `given`, and update its variable `projected`.
"""

import math
from dataclasses import dataclass
from string.templatelib import Template
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from slimvec_pgvector.migration.encoder import CodeEncoder
from slimvec_pgvector.sql import compose_fragment

# The HNSW index computes Hamming distance, which reduces the query to its signs. The sum of the distances at
# zero and at these further thresholds scores the same codes against a six-level query instead. The step, in
# standard deviations, is that of the optimal uniform quantizer of a normal variable.
_QUERY_THRESHOLD_STEPS = (-2, -1, 1, 2)
_QUERY_QUANTIZER_STEP = 0.7334
_QUERY_QUANTIZER_RETAINED_VARIANCE = 0.9393
_MAX_PROJECTED_VALUE = 1e30


class CodeScoring(NamedTuple):
    """How a projected query is compared with the column `code`."""

    query_variables: Composable  # declarations that the two expressions use
    index_distance: Composable  # the distance that the HNSW index orders by
    estimated_product: Composable


@dataclass(frozen=True)
class ProjectionBuilder:
    """Builds the bodies of one version's functions."""

    encoder: CodeEncoder
    extension_schema: SQL
    slimvec_schema: SQL
    version_prefix: SQL
    code_base_type: Composable

    def build_document_steps(self) -> Composable:
        """Return the statements that return the code of a document."""
        transform, pgvector = self.encoder.transform, self.extension_schema
        is_renormalized = transform.normalization != "cut"
        steps = self._build_centering("mean")
        if transform.basis is not None:
            steps.append(self._build_multiplication("basis"))
        if is_renormalized:
            norm = (
                compose_fragment(t"{pgvector}.vector_norm(projected)")
                if transform.normalization == "full"
                else 1
            )
            steps.append(t"projected_norm := {norm};")
        steps.append(self._build_truncation())
        if is_renormalized:
            unit = compose_fragment(t"{pgvector}.l2_normalize(projected)")
            steps.append(
                t"projected := {self.slimvec_schema}.scaled({unit}, projected_norm, {_MAX_PROJECTED_VALUE});"
            )
        if transform.rotation is not None:
            steps.append(self._build_multiplication("rotation"))
        if self.encoder.encoding == "bit":
            fields = compose_fragment(
                t"{pgvector}.vector_norm(projected), {pgvector}.binary_quantize(projected)"
            )
        else:
            fields = compose_fragment(t"NULL, {self._build_float_code()}")
        return _join_lines([*steps, t"RETURN ROW({fields})::{self.version_prefix}_coded;"])

    def build_query_steps(self) -> Composable:
        """Return the statements that return a projected query."""
        transform = self.encoder.transform
        steps = self._build_centering("query_mean")
        if transform.query_basis is None:
            steps.append(self._build_truncation())
        else:
            steps.append(self._build_multiplication("query_basis"))
        if transform.normalization == "unit":
            steps.append(t"projected := {self.extension_schema}.l2_normalize(projected);")
        return _join_lines([*steps, t"RETURN projected;"])

    def build_scoring(self) -> CodeScoring:
        """Return the expressions that score a code against the projected query."""
        pgvector, gain = self.extension_schema, self.encoder.gain
        variables = [
            t"projected_norm float8 := {pgvector}.vector_norm(projected);",
            t"unit_query {pgvector}.vector := {pgvector}.l2_normalize(projected);",
        ]
        if self.encoder.encoding == "bit":
            return self._build_sign_bit_scoring(variables)
        if self.encoder.transform.metric == "l2":
            variables.append(t"query_code {self.code_base_type} := {self._build_float_code()};")
            distance = compose_fragment(t"(code OPERATOR({pgvector}.<->) query_code)")
            product = compose_fragment(t"(projected_norm ^ 2 - ({distance} / {gain}::float8) ^ 2) / 2")
        else:
            variables.append(t"query_code {self.code_base_type} := unit_query;")
            distance = compose_fragment(t"(code OPERATOR({pgvector}.<#>) query_code)")
            product = compose_fragment(t"-{distance} * projected_norm / {gain}::float8")
        return CodeScoring(_join_lines(variables), distance, product)

    def _build_sign_bit_scoring(self, common_variables: list[Template]) -> CodeScoring:
        pgvector, bit_count = self.extension_schema, self.encoder.transform.code_dimension
        variables = [*common_variables, t"query_code varbit := {pgvector}.binary_quantize(projected);"]
        distances = [compose_fragment(t"(code OPERATOR({pgvector}.<~>) query_code)")]
        for index, step_count in enumerate(_QUERY_THRESHOLD_STEPS):
            threshold = step_count * _QUERY_QUANTIZER_STEP / math.sqrt(bit_count)
            thresholds = compose_fragment(
                t"array_fill(({threshold})::real, ARRAY[{bit_count}])::{pgvector}.vector"
            )
            shifted_query = compose_fragment(t"unit_query OPERATOR({pgvector}.-) {thresholds}")
            variables.append(t"query_code{index} varbit := {pgvector}.binary_quantize({shifted_query});")
            distances.append(compose_fragment(t"(code OPERATOR({pgvector}.<~>) query_code{index})"))
        slope = (
            _QUERY_QUANTIZER_STEP * math.sqrt(math.pi / 2) / (_QUERY_QUANTIZER_RETAINED_VARIANCE * bit_count)
        )
        orthogonal_distance = len(distances) * bit_count / 2
        agreement = compose_fragment(t"{orthogonal_distance}::float8 - ({SQL(' + ').join(distances)})")
        product = compose_fragment(t"projected_norm * {slope}::float8 * norm * ({agreement})")
        return CodeScoring(_join_lines(variables), distances[0], product)

    def _build_centering(self, mean_name: str) -> list[Template]:
        pgvector = self.extension_schema
        if self.encoder.transform.metric == "cosine":
            steps = [
                t"projected := {pgvector}.l2_normalize(given);",
                t"IF {pgvector}.vector_norm(projected) = 0 THEN RETURN NULL; END IF;",
            ]
        else:
            limit = self.encoder.max_input_value
            clipped = compose_fragment(t"{self.slimvec_schema}.scaled(given, 1, {limit})")
            needs_clipping = compose_fragment(t"{pgvector}.vector_norm(given) > {limit}")
            steps = [t"projected := CASE WHEN {needs_clipping} THEN {clipped} ELSE given END;"]
        mean = compose_fragment(t"({self.version_prefix}_matrix({mean_name}))[1]")
        return [*steps, t"projected := projected OPERATOR({pgvector}.-) {mean};"]

    def _build_multiplication(self, matrix_name: str) -> Template:
        pgvector = self.extension_schema
        column = compose_fragment(t"unnest({self.version_prefix}_matrix({matrix_name}))")
        return t"projected := ARRAY(SELECT {pgvector}.inner_product(projected, {column}))::{pgvector}.vector;"

    def _build_truncation(self) -> Template:
        transform = self.encoder.transform
        dimension = transform.recipe.get_output_dimension(transform.dim)
        return t"projected := {self.extension_schema}.subvector(projected, 1, {dimension});"

    def _build_float_code(self) -> Composable:
        encoder = self.encoder
        return compose_fragment(
            t"{self.slimvec_schema}.scaled(projected, {encoder.gain}, {encoder.max_code_value})"
        )


def _join_lines(lines: list[Template]) -> Composable:
    return SQL("\n  ").join(map(compose_fragment, lines))
