"""Runs the first pass of several transforms over the whole corpus, in one streaming scan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from slimvec.compression.transform import Transform
from slimvec.evaluation.corpus import Corpus
from slimvec.evaluation.exact_results import ExactResults
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import compute_similarity
from slimvec.model.progress import ProgressCallback
from slimvec.model.rows import Id
from slimvec.tuning.ground_truth import TopScores
from slimvec.tuning.simulation import compute_code_scores

_MAX_SCORES_IN_MEMORY = 4_000_000


@dataclass(frozen=True)
class ScanRequest:
    """A first pass that keeps `depth` hits per query."""

    transform: Transform
    cross_fitted_transform: Transform | None  # replaces `transform` for the queries that it was fitted to
    depth: int


@dataclass(frozen=True)
class FirstPassHits:
    """Each query's hits in descending order of code score. Every array is (m, depth)."""

    positions: Int64Array  # in scan order; −1 after the last row
    code_scores: Float32Array
    similarities: Float32Array  # to the full vectors

    def take_first(self, count: int) -> FirstPassHits:
        """Return each query's first `count` hits, copied so that the rest can be freed."""
        return FirstPassHits(
            self.positions[:, :count].copy(),
            self.code_scores[:, :count].copy(),
            self.similarities[:, :count].copy(),
        )


class TransformScan:
    """Accumulates the best hits of one transform for the queries at `query_indices`, which ascend."""

    def __init__(
        self, transform: Transform, query_set: EvaluationQuerySet, query_indices: Int64Array, depth: int
    ) -> None:
        self.transform = transform
        self.query_indices = query_indices
        self.top_scores = TopScores(len(query_indices), depth)
        # Transforms with the same mean and basis can share the result of `project_to_basis`.
        basis_bytes = b"" if transform.basis is None else transform.basis.tobytes()
        self.basis_key = hash((transform.mean.tobytes(), basis_bytes))
        self._queries = transform.queries(query_set.queries.vectors[query_indices])
        first, last = query_indices[0], query_indices[-1]
        is_contiguous = last - first + 1 == len(query_indices)
        self._query_selector = slice(first, last + 1) if is_contiguous else query_indices  # a slice is a view

    def add_rows(
        self,
        projected_rows: Float32Array,
        similarities: Float32Array,
        excluded_pairs: Int64Array,
        *,
        first_position: int,
        hamming_only: bool,
    ) -> None:
        """Score n rows. `similarities` (m, n) and `excluded_pairs` (query, row) cover all m queries."""
        documents = self.transform.truncate_and_rotate(projected_rows)
        scores = compute_code_scores(self.transform, documents, self._queries, hamming_only=hamming_only)
        # Only synthetic queries exclude rows. They precede every training query, so their indices hold here.
        if self.query_indices[0] == 0:
            scores[excluded_pairs[:, 0], excluded_pairs[:, 1]] = -np.inf
        self.top_scores.add_scores(scores, similarities[self._query_selector], first_position)


def scan_codes(
    corpus: Corpus,
    query_set: EvaluationQuerySet,
    exact_results: ExactResults,
    requests: Sequence[ScanRequest],
    *,
    hamming_only: bool,
    progress: ProgressCallback,
) -> list[FirstPassHits]:
    """Return the hits of each request. Memory depends on their depths, and not on the row count."""
    query_indices_by_excluded_id = defaultdict[Id, list[int]](list)
    for query_index, neighbors in enumerate(exact_results.ground_truth.neighbors):
        for row_id in neighbors.excluded_ranks:
            query_indices_by_excluded_id[row_id].append(query_index)
    scans_per_request = [_create_scans(request, query_set) for request in requests]
    all_scans = sorted((scan for scans in scans_per_request for scan in scans), key=_get_basis_key)
    scans_per_basis = [list(scans) for _, scans in groupby(all_scans, _get_basis_key)]

    position = 0
    for ids, vectors in _iterate_chunks(corpus, max(1, _MAX_SCORES_IN_MEMORY // len(query_set))):
        pairs = [
            (query_index, row_index)
            for row_index, row_id in enumerate(ids)
            for query_index in query_indices_by_excluded_id.get(row_id, ())
        ]
        excluded_pairs = np.array(pairs, np.int64).reshape(-1, 2)
        similarities = compute_similarity(corpus.metric, query_set.queries.vectors, vectors)
        similarities[excluded_pairs[:, 0], excluded_pairs[:, 1]] = -np.inf
        for scans in scans_per_basis:
            projected_rows = scans[0].transform.project_to_basis(vectors)
            for scan in scans:
                scan.add_rows(
                    projected_rows,
                    similarities,
                    excluded_pairs,
                    first_position=position,
                    hamming_only=hamming_only,
                )
        position += len(ids)
        progress("measure recall", position, exact_results.row_count)
    return [_merge_hits(scans) for scans in scans_per_request]


def _get_basis_key(scan: TransformScan) -> int:
    return scan.basis_key


def _iterate_chunks(corpus: Corpus, max_rows: int) -> Iterator[tuple[list[Id], Float32Array]]:
    """Yield the ids and vectors of at most `max_rows` rows at a time."""
    for batch in corpus.scan_rows():
        for start in range(0, len(batch), max_rows):
            yield batch.ids[start : start + max_rows], batch.vectors[start : start + max_rows]


def _create_scans(request: ScanRequest, query_set: EvaluationQuerySet) -> list[TransformScan]:
    if request.cross_fitted_transform is None:
        return [TransformScan(request.transform, query_set, np.arange(len(query_set)), request.depth)]
    held_out_indices = np.flatnonzero(~query_set.is_training_query)
    training_indices = np.flatnonzero(query_set.is_training_query)
    return [
        TransformScan(request.transform, query_set, held_out_indices, request.depth),
        TransformScan(request.cross_fitted_transform, query_set, training_indices, request.depth),
    ]


def _merge_hits(scans: list[TransformScan]) -> FirstPassHits:
    """Combine the hits of scans over disjoint queries, in query order."""
    parts = [FirstPassHits(*scan.top_scores.sort_entries()) for scan in scans]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([scan.query_indices for scan in scans]))
    return FirstPassHits(
        np.concatenate([part.positions for part in parts])[order],
        np.concatenate([part.code_scores for part in parts])[order],
        np.concatenate([part.similarities for part in parts])[order],
    )
