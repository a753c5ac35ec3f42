"""The ground truth as arrays, with the ids that relevance metrics and the worst queries need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from slimvec.errors import InputError
from slimvec.evaluation.corpus import Corpus
from slimvec.evaluation.labeled_queries import Grades
from slimvec.evaluation.relevance import METRIC_NAMES, average_metrics, compute_relevance_metrics
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.evaluation.results import RelevanceMetrics
from slimvec.model.arrays import Float32Array, Float64Array, Int64Array
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.rows import Rows
from slimvec.tuning.ground_truth import GroundTruth, compute_ground_truth
from slimvec.tuning.near_copies import SMALL_GROUP_ROWS


@dataclass(frozen=True)
class ExactResults:
    """The 2k nearest rows of each query, best first. A position is a row's index in scan order."""

    k: int
    ground_truth: GroundTruth
    positions: Int64Array  # (m, 2k); −1 after the last row
    similarities: Float32Array  # (m, 2k)
    grades: dict[int, Grades]  # by query index
    labeled_ids: dict[int, str]  # by position, for the rows that have a relevance label
    row_count: int  # scorable rows

    def compute_query_metrics(self, positions: Int64Array) -> Float64Array:
        """Return relevance metrics of each query's first k hits, NaN if unlabeled: (m, ·) -> (m, metrics)."""
        metrics = np.full((len(positions), len(METRIC_NAMES)), np.nan)
        for index, grades in self.grades.items():
            hit_ids = [self.labeled_ids.get(position) for position in positions[index, : self.k].tolist()]
            metrics[index] = compute_relevance_metrics(hit_ids, grades, self.k)
        return metrics

    def compute_baseline_metrics(self) -> RelevanceMetrics:
        """Return the mean relevance metrics of exact search."""
        return average_metrics(self.compute_query_metrics(self.positions))

    def count_missing_documents(self) -> int:
        """Count the labeled documents that are not in the corpus."""
        return len(set().union(*self.grades.values())) - len(self.labeled_ids)


def compute_exact_results(
    corpus: Corpus,
    query_set: EvaluationQuerySet,
    *,
    k: int,
    expected_row_count: int,
    progress: ProgressCallback,
    max_group_size: int = SMALL_GROUP_ROWS,
) -> ExactResults:
    """Run the ground-truth scan, and locate the labeled documents in the same pass."""
    document_ids = set[str]().union(*query_set.grades.values())
    positions_by_id: dict[str, int] = {}
    row_count = 0

    def locate_labeled_rows(batches: Iterable[Rows]) -> Iterator[Rows]:
        nonlocal row_count
        for batch in batches:
            for position, row_id in enumerate(map(str, batch.ids) if document_ids else (), row_count):
                if row_id in document_ids and positions_by_id.setdefault(row_id, position) != position:
                    raise InputError(f"id {row_id!r:.80} appears more than once; row ids must be unique")
            row_count += len(batch)
            yield batch

    depth = 2 * k
    (ground_truth,) = compute_ground_truth(
        locate_labeled_rows(corpus.scan_rows()),
        corpus.metric,
        [(query_set.queries, depth)],
        max_group_size=max_group_size,
        progress=progress,
        row_count=expected_row_count,
    )
    if document_ids and not positions_by_id:
        raise InputError(
            f"no document id in qrels ({sorted(document_ids)[:3]!r:.120}) is among the ids of {corpus.name} "
            f"({ground_truth.neighbors[0].ids[:3]!r:.120})"
        )
    positions = np.full((len(ground_truth), depth), -1)
    similarities = np.full((len(ground_truth), depth), -np.inf, np.float32)
    for index, neighbors in enumerate(ground_truth.neighbors):
        count = min(depth, len(neighbors.ids))
        positions[index, :count] = neighbors.positions[:count]
        similarities[index, :count] = neighbors.scores[:count]
    labeled_ids = {position: row_id for row_id, position in positions_by_id.items()}
    return ExactResults(k, ground_truth, positions, similarities, query_set.grades, labeled_ids, row_count)


def convert_to_scores(metric: Metric, similarities: Float32Array) -> Float32Array:
    """Convert the results of `compute_similarity` to the scores that a search returns."""
    return np.sqrt(np.maximum(0, -2 * similarities)) if metric == "l2" else similarities
