"""Splits a sample and the queries into disjoint parts that train, validate and test."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slimvec.compression.fitting import TransformFitter
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import Metric, compute_norms, compute_similarity, select_top_k
from slimvec.model.recall_target import RecallTarget
from slimvec.model.rows import Rows
from slimvec.tuning.confidence import can_verify_target, get_required_query_count
from slimvec.tuning.near_copies import (
    SMALL_GROUP_ROWS,
    get_max_group_size,
    iterate_groups,
)
from slimvec.tuning.query_classification import classify_queries
from slimvec.tuning.query_sets import QuerySet, create_synthetic_queries

# Real queries need more depth than synthetic ones, most of all under dot, where norms also rank.
_MARGINS = {"cosine": 1.8, "l2": 1.8, "dot": 3.0}

_VALIDATION_QUERY_COUNT = 400
_TEST_QUERY_COUNT = 1500
_MAX_TEST_QUERY_COUNT = 6000  # unless the confidence bound needs more
_EXPECTED_MISS_COUNT = 60  # test queries are added until this many misses are expected at the target
_MAX_REAL_QUERIES = 10_000
_MIN_SAMPLE_ROWS = 256
_OUTLIER_FRACTION = 0.01
_REAL_VALIDATION_FRACTION = 0.25
_REAL_TEST_FRACTION = 0.45  # the remaining real queries are fitted to


@dataclass(frozen=True)
class TuningDataset:
    """The rows and queries of one tuning run."""

    target: RecallTarget
    row_count: int  # in the whole collection
    training_rows: Rows  # the rows that the fitter has
    held_out_rows: Rows  # unless `measured`, whole groups of near copies
    fitter: TransformFitter
    validation_queries: QuerySet
    test_queries: QuerySet
    measured: bool  # whether those two are real queries
    required_queries: QuerySet  # the user's queries that prove nothing, but that a plan must satisfy
    stored_query_count: int  # the user's queries that are stored rows
    max_group_size: int  # an upper estimate of the largest group of near copies in the collection

    @classmethod
    def from_sample(
        cls,
        sample: Rows,
        row_count: int,
        metric: Metric,
        queries: Float32Array | None,
        target: RecallTarget,
        scan: Callable[[], Iterable[Rows]] | None = None,
    ) -> TuningDataset:
        """Split a sample in random order. `scan` streams all `row_count` rows, if the sample lacks some."""
        row_count = max(row_count, len(sample))  # rows can arrive between the count and the sample
        test_count = _get_test_query_count(target)
        batches = scan() if scan and row_count > len(sample) else [sample]
        max_count = max(_MAX_REAL_QUERIES, 3 * test_count)
        user_queries = classify_queries(
            queries, sample, batches, metric, max_count=max_count, seed=target.seed
        )
        validation_count = min(
            _VALIDATION_QUERY_COUNT, int(_REAL_VALIDATION_FRACTION * len(user_queries.real))
        )
        real_test_count = min(
            max(test_count, _TEST_QUERY_COUNT), int(_REAL_TEST_FRACTION * len(user_queries.real))
        )
        measured = can_verify_target(real_test_count, target.k, target.recall)
        unfitted_count = validation_count + real_test_count
        if not measured:
            unfitted_count = min(_VALIDATION_QUERY_COUNT, len(user_queries.real) // 2)

        max_held_out_count = len(sample) // 3 if len(sample) >= _MIN_SAMPLE_ROWS else 0
        source_count = min(_VALIDATION_QUERY_COUNT + test_count, max_held_out_count)
        if measured:  # near copies only mislead synthetic queries
            groups = [[index] for index in range(source_count)]
        else:
            groups = _hold_out_groups(sample.vectors, metric, row_count, source_count, max_held_out_count)
        held_out_indices = sorted(index for group in groups for index in group)
        training_rows = sample.take(np.delete(np.arange(len(sample)), held_out_indices).tolist())
        fitter = TransformFitter(
            training_rows.vectors, metric, user_queries.real[unfitted_count:], target.seed
        )

        unfitted = QuerySet.from_real_queries(user_queries.real[:unfitted_count])
        copies = np.concatenate(
            [user_queries.stored[:_VALIDATION_QUERY_COUNT], user_queries.repeated[:_VALIDATION_QUERY_COUNT]]
        )
        required_queries = QuerySet.from_real_queries(copies)
        if not measured:
            required_queries, unfitted = unfitted + required_queries, unfitted.take_first(0)
        if not measured and groups:
            sources = sample.take(group[0] for group in groups)
            count = max(len(groups), source_count // 2, _get_min_synthetic_count(target))
            unfitted = create_synthetic_queries(sources, count, fitter.covariance, metric, target.seed)
            validation_count = min(_VALIDATION_QUERY_COUNT, count // 3)

        # A group can be missing from a small sample, and its size there is noisy.
        largest_group = (1.5 * max(map(len, groups), default=0) + 2) * row_count / len(sample)
        return cls(
            target=target,
            row_count=row_count,
            training_rows=training_rows,
            held_out_rows=sample.take(held_out_indices),
            fitter=fitter,
            validation_queries=unfitted.take_first(validation_count),
            test_queries=unfitted.take(range(validation_count, len(unfitted))),
            measured=measured,
            required_queries=required_queries,
            stored_query_count=len(user_queries.stored),
            max_group_size=min(
                get_max_group_size(row_count), max(SMALL_GROUP_ROWS, math.ceil(largest_group))
            ),
        )

    @property
    def margin(self) -> float:
        """The factor from the depth that the test queries need to the depth that real queries need."""
        return 1.0 if self.measured else _MARGINS[self.fitter.metric]

    @property
    def warnings(self) -> list[str]:
        """What a report must say about the queries."""
        warnings = []
        if self.stored_query_count:
            warnings.append(
                f"{self.stored_query_count:,} of the queries are stored rows or near copies of them. "
                "Those are easier than real queries, so they were treated as documents."
            )
        if not self.measured:
            reason = (
                "The distinct real queries given are too few to prove it"
                if self.required_queries
                else "No queries were given"
            )
            warnings.append(
                f"The recall is estimated. {reason}, so synthetic queries were derived from documents, and "
                f"the depth that they needed was multiplied by {self.margin:g}. A few hundred real queries "
                "give a measured recall and a faster plan."
            )
        return warnings

    @property
    def is_verifiable(self) -> bool:
        """Whether there are enough rows and queries to verify a plan."""
        has_enough_rows = len(self.held_out_rows) > 0 and len(self.training_rows) > 2 * self.target.k
        return has_enough_rows and can_verify_target(
            len(self.test_queries), self.target.k, self.target.recall
        )

    @cached_property
    def document_queries(self) -> QuerySet:
        """Held-out rows, as queries from the documents' own distribution."""
        return QuerySet.from_documents(self.held_out_rows).take_first(
            max(len(self.test_queries), _TEST_QUERY_COUNT)
        )

    @cached_property
    def outlier_queries(self) -> QuerySet:
        """The rows that the leading principal axes reconstruct worst, as queries."""
        covariance = self.fitter.covariance
        centered = self.fitter.vectors - covariance.mean.astype(np.float32)
        axes = covariance.leading_axes.astype(np.float32)
        errors = compute_norms(centered) ** 2 - compute_norms(centered @ axes) ** 2
        worst = np.argsort(-errors)[: math.ceil(_OUTLIER_FRACTION * len(errors))]
        return QuerySet.from_documents(self.training_rows.take(worst.tolist()))

    @cached_property
    def sample_neighbors(self) -> Int64Array:
        """The validation queries' neighbors, as indices of `training_rows`: (m, k)."""
        return select_top_k(
            compute_similarity(
                self.fitter.metric, self.validation_queries.vectors, self.training_rows.vectors
            ),
            self.target.k,
        )


def _get_test_query_count(target: RecallTarget) -> int:
    """Return how many test queries to use. Rarer misses take more queries to count."""
    count = round(_EXPECTED_MISS_COUNT / target.k / (1 - target.recall))
    max_count = max(_MAX_TEST_QUERY_COUNT, 2 * get_required_query_count(target.k, target.recall))
    return max(_TEST_QUERY_COUNT // 2, min(max_count, count))


def _get_min_synthetic_count(target: RecallTarget) -> int:
    """Return how many queries leave enough test queries after a third of them is taken for validation."""
    required_count = get_required_query_count(target.k, target.recall)
    return required_count + min(_VALIDATION_QUERY_COUNT, required_count // 2 + 1)


def _hold_out_groups(
    vectors: Float32Array, metric: Metric, row_count: int, max_groups: int, max_rows: int
) -> list[list[int]]:
    """Return the first groups of near copies in a sample (n, D), up to either limit."""
    groups: list[list[int]] = []
    held_out_count = 0
    for group in iterate_groups(vectors, metric, row_count) if max_groups else ():
        groups.append(group)
        held_out_count += len(group)
        if len(groups) >= max_groups or held_out_count >= max_rows:
            break
    return groups
