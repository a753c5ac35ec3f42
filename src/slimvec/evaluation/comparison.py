"""Compares the shrunk model with exact search on another model's embeddings, by relevance labels."""

from slimvec.errors import InputError
from slimvec.evaluation.corpus import Corpus
from slimvec.evaluation.exact_results import compute_exact_results
from slimvec.evaluation.labeled_queries import UserQueries
from slimvec.evaluation.report_queries import EvaluationQuerySet
from slimvec.evaluation.results import CandidateResult, ModelComparison, RelevanceMetrics
from slimvec.model.progress import ProgressCallback
from slimvec.tuning.dataset_split import TuningDataset


def evaluate_other_model(
    other_corpus: Corpus,
    other_queries: UserQueries,
    dataset: TuningDataset,
    user_queries: UserQueries,
    progress: ProgressCallback,
) -> RelevanceMetrics:
    """Return the other model's relevance metrics. Raise `InputError` if its queries or row count differ."""
    if unmatched_ids := _get_labeled_ids(user_queries) ^ _get_labeled_ids(other_queries):
        raise InputError(
            f"the labeled query {min(unmatched_ids)!r:.80} is in only one of queries and compare_queries; "
            "a comparison needs the same queries from both models"
        )
    exact_results = compute_exact_results(
        other_corpus,
        EvaluationQuerySet.from_user_queries(other_queries),
        k=dataset.target.k,
        expected_row_count=dataset.row_count,
        progress=progress,
    )
    if exact_results.row_count != dataset.row_count:
        raise InputError(
            f"compare ({other_corpus.name}) has {exact_results.row_count:,} rows; "
            f"expected the same corpus of {dataset.row_count:,} rows"
        )
    return exact_results.compute_baseline_metrics()


def compare_models(
    result: CandidateResult, other_corpus: Corpus, other_metrics: RelevanceMetrics, k: int
) -> ModelComparison:
    """Compare the nDCG of `result` with that of exact search on the other model."""
    assert result.ndcg is not None
    other_dim, other_ndcg = other_corpus.dim, other_metrics["ndcg"]
    advice = "Shrink this model" if result.ndcg >= other_ndcg else "The other model ranks better"
    verdict = (
        f"{advice}: {result.name} reaches nDCG@{k} of {result.ndcg:.4f} in {result.code_bytes:,} bytes, and "
        f"the other ({other_corpus.name}) {other_ndcg:.4f} with all {other_dim:,} of its dimensions "
        f"({4 * other_dim:,} bytes)."
    )
    return ModelComparison(other_corpus.name, other_dim, other_metrics, verdict)


def _get_labeled_ids(queries: UserQueries) -> set[str]:
    return {str(queries.ids[index]) for index in queries.grades}
