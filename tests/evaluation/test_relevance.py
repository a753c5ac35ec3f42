import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

import slimvec
from slimvec.compression.fitting import TransformFitter
from slimvec.evaluation.code_scan import TransformScan
from slimvec.evaluation.relevance import METRIC_NAMES, compute_relevance_metrics
from slimvec.model.metric import normalize_rows

TREC_MEASURES = {"ndcg": "ndcg_cut_10", "recall": "recall_10", "mrr": "recip_rank", "map": "map_cut_10"}
DOCUMENT_IDS = st.sampled_from([f"d{index}" for index in range(25)])


def run_trec_eval(qrels, hit_ids_by_query):
    """Return trec_eval's mean metrics at 10, under slimvec's names."""
    run = {
        query_id: {hit_id: -float(rank) for rank, hit_id in enumerate(hit_ids[:10])}
        for query_id, hit_ids in hit_ids_by_query.items()
    }
    results = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_MEASURES.values())).evaluate(run).values()
    return {name: np.mean([result[measure] for result in results]) for name, measure in TREC_MEASURES.items()}


def compute_expected_metrics(labeled_data, hit_indices):
    hit_ids_by_query = {
        query_id: [labeled_data.ids[index] for index in indices[:10]]
        for query_id, indices in zip(labeled_data.query_ids, hit_indices, strict=True)
    }
    return run_trec_eval(labeled_data.qrels, hit_ids_by_query)


def tune_with_labels(labeled_data, **options):
    return slimvec.tune(
        labeled_data.vectors,
        labeled_data.queries,
        ids=labeled_data.ids,
        query_ids=labeled_data.query_ids,
        qrels=labeled_data.qrels,
        **options,
    )


@given(
    st.lists(DOCUMENT_IDS, min_size=1, unique=True),
    st.dictionaries(DOCUMENT_IDS, st.integers(0, 3), min_size=1),
)
def test_query_metrics_match_trec_eval(hit_ids, grades):
    metrics = dict(zip(METRIC_NAMES, compute_relevance_metrics(hit_ids, grades, 10), strict=True))
    assert metrics == pytest.approx(run_trec_eval({"q": grades}, {"q": hit_ids}))


@pytest.mark.slow
def test_baseline_is_exact_search_on_all_labeled_queries(labeled_data, report):
    expected = compute_expected_metrics(labeled_data, np.argsort(-labeled_data.scores))
    assert report.labeled_query_count == len(labeled_data.queries)
    assert report.baseline.labels == pytest.approx(expected)


@pytest.mark.slow
def test_both_passes_match_reference_search(labeled_data, report):
    candidate = next(candidate for candidate in report.candidates if candidate.recipe == "truncate64")
    code_scores = labeled_data.queries[:, :64] @ normalize_rows(labeled_data.vectors[:, :64]).T
    first_pass = np.argsort(-code_scores)[:, : candidate.shortlist]
    true_scores = np.take_along_axis(labeled_data.scores, first_pass, axis=1)
    second_pass = np.take_along_axis(first_pass, np.argsort(-true_scores), axis=1)
    assert candidate.labels.one_pass == pytest.approx(compute_expected_metrics(labeled_data, first_pass))
    assert candidate.labels.two_pass == pytest.approx(compute_expected_metrics(labeled_data, second_pass))
    assert candidate.labels.two_pass_share["ndcg"] == pytest.approx(candidate.ndcg / report.baseline.ndcg)


def test_no_query_is_searched_under_transform_fitted_to_it(labeled_data, monkeypatch):
    training_queries, searched_indices = {}, set()
    original_fit, original_init = TransformFitter.fit, TransformScan.__init__

    def fit_and_record_queries(fitter, recipe):
        transform = original_fit(fitter, recipe)
        training_queries[transform] = fitter._queries
        return transform

    def check_queries_and_init(scan, transform, query_set, query_indices, depth):
        similarities = query_set.queries.vectors[query_indices] @ training_queries[transform].T
        assert similarities.max() < 0.9999
        searched_indices.update(query_indices)
        original_init(scan, transform, query_set, query_indices, depth)

    monkeypatch.setattr(TransformFitter, "fit", fit_and_record_queries)
    monkeypatch.setattr(TransformScan, "__init__", check_queries_and_init)
    tune_with_labels(labeled_data, recipes="balanced64")
    assert searched_indices == set(range(len(labeled_data.queries)))


@pytest.mark.slow
def test_recommended_plan_preserves_ndcg(report):
    assert report.recommended.labels.two_pass_share["ndcg"] > 0.99


def test_other_model_is_evaluated_on_same_labels(labeled_data):
    vectors, queries = normalize_rows(labeled_data.vectors[:, :48]), labeled_data.queries[:, :48]
    report = tune_with_labels(labeled_data, recipes="balanced96", compare=vectors, compare_queries=queries)
    expected = compute_expected_metrics(labeled_data, np.argsort(-queries @ vectors.T))
    assert report.comparison.labels == pytest.approx(expected)
    assert report.comparison.verdict.startswith("Shrink this model")
    assert "balanced48" in [candidate.recipe for candidate in report.candidates]
