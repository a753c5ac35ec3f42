"""Detects the total and average rows that spreadsheets and pandas add below the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slimvec.errors import InputError
from slimvec.files.parsing.column_types import parse_integer
from slimvec.files.parsing.errors import RowDescriber
from slimvec.model.arrays import Float32Array, Float64Array
from slimvec.model.rows import Id

_LABEL = re.compile(r"\W*(?:(?:grand\W*|sub\W*)?totals?|sum|average|avg|mean|all|overall)\W*", re.IGNORECASE)
# A label in any language. Word embeddings often end with their mean, as the vector of unknown words.
_POSSIBLE_LABEL = re.compile(r"(?!unk|oov)(?:[^\W\d_]|[ :])+", re.IGNORECASE)
_RELATIVE_TOLERANCE = 0.02  # spreadsheets save the rounded value that they display
_SPREAD_TOLERANCE = 0.1  # with a large common offset, every row is relatively close to the mean
_MIN_SUMMED_ROWS = 2
_MIN_UNLABELED_DIMENSION = 16  # in fewer dimensions, a row can equal the sum by coincidence


def is_summary_label(value: object) -> bool:
    """Return whether `value` is a label such as `Total`."""
    return isinstance(value, str) and _LABEL.fullmatch(value) is not None


@dataclass(frozen=True)
class _RowStatistics:
    column_sums: Float64Array
    squared_norm_sum: float = 0.0
    row_count: int = 0

    def include_rows(self, vectors: Float32Array) -> _RowStatistics:
        """Return the statistics of these rows and `vectors` (n, D)."""
        return _RowStatistics(
            self.column_sums + vectors.sum(axis=0, dtype=np.float64),
            self.squared_norm_sum + float(np.einsum("ij,ij->", vectors, vectors, dtype=np.float64)),
            self.row_count + len(vectors),
        )

    def matches_sum(self, vector: Float32Array) -> bool:
        tolerance = _RELATIVE_TOLERANCE * np.linalg.norm(self.column_sums)
        return bool(np.linalg.norm(vector - self.column_sums) < tolerance)

    def matches_mean(self, vector: Float32Array) -> bool:
        mean = self.column_sums / self.row_count
        variance = max(self.squared_norm_sum / self.row_count - mean @ mean, 0.0)
        tolerance = min(_RELATIVE_TOLERANCE * np.linalg.norm(mean), _SPREAD_TOLERANCE * np.sqrt(variance))
        return bool(np.linalg.norm(vector - mean) < tolerance)


class SummaryRowDetector:
    """Rejects a row that summarizes the preceding rows. A label is not sufficient: `total` is a valid id."""

    def __init__(self, dimension: int) -> None:
        self._statistics = _RowStatistics(np.zeros(dimension))
        self._has_integer_ids = True

    def validate_batch(
        self,
        ids: Sequence[Id] | None,
        vectors: Float32Array,
        describe_row: RowDescriber,
        *,
        has_payload_label: Sequence[bool] = (),
    ) -> None:
        """Raise `InputError` if the next batch, `vectors` (n, D), contains a summary row.

        `has_payload_label` marks the rows with a label in a payload column. It applies only without `ids`.
        """
        summary_index = self._find_label_after_integer_ids(ids) if ids else None
        with np.errstate(invalid="ignore"):  # non-finite values are rejected later, with their id
            if summary_index is None:
                is_labeled = list(map(is_summary_label, ids)) if ids else has_payload_label
                summary_index = self._find_aggregate(ids, vectors, is_labeled)
            self._statistics = self._statistics.include_rows(vectors)
        if summary_index is not None:
            raise InputError(
                f"{describe_row(summary_index)} is a total or an average of other rows, not a vector; "
                "remove the row"
            )

    def _find_label_after_integer_ids(self, ids: Sequence[Id]) -> int | None:
        if not self._has_integer_ids:
            return None
        for index, row_id in enumerate(ids):
            if isinstance(row_id, str) and parse_integer(row_id) is None:
                self._has_integer_ids = False
                is_first_row = self._statistics.row_count + index == 0
                return index if is_summary_label(row_id) and not is_first_row else None
        return None

    def _find_aggregate(
        self, ids: Sequence[Id] | None, vectors: Float32Array, is_labeled: Sequence[bool]
    ) -> int | None:
        """Return the index of the first row that equals the sum or the mean of the preceding rows."""
        mean_candidates = {index for index, has_label in enumerate(is_labeled) if has_label}
        sum_candidates = set(mean_candidates)
        if vectors.shape[1] >= _MIN_UNLABELED_DIMENSION:
            last_index = len(vectors) - 1
            sum_candidates.add(last_index)
            if ids and _POSSIBLE_LABEL.fullmatch(str(ids[last_index])):
                mean_candidates.add(last_index)
        statistics, start = self._statistics, 0
        for index in sorted(sum_candidates):
            statistics = statistics.include_rows(vectors[start:index])
            start = index
            if statistics.row_count < _MIN_SUMMED_ROWS:
                continue
            if statistics.matches_sum(vectors[index]):
                return index
            if index in mean_candidates and statistics.matches_mean(vectors[index]):
                return index
        return None
