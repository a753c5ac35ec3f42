import numpy as np
import pytest

from benchmarks.recall import create_collection
from slimvec.model.reports import Audit


@pytest.fixture
def topics(sample):
    """The rows at either end of the first principal axis: two topics."""
    rows = np.random.default_rng(0).permutation(sample.vectors)
    projections = rows @ np.linalg.eigh(np.cov(rows.T))[1][:, -1]
    return rows[projections < np.quantile(projections, 0.35)], rows[
        projections > np.quantile(projections, 0.75)
    ]


@pytest.mark.slow
def test_new_topic_is_drift_until_refit(topics):
    same, other = topics
    with create_collection(same[:2000]) as collection:
        collection.shrink()
        collection.upsert(range(2000, len(same)), same[2000:])
        assert collection.check().status == "healthy"
        collection.upsert(range(len(same), len(same) + len(other)), other)
        health = collection.check()
        assert (health.status, health.drift.drifted) == ("drifted", True)
        health = collection.check(refit=True)
        assert (health.status, health.refit.switched) == ("healthy", True)


@pytest.mark.slow
def test_low_recall_on_given_queries_is_drift(sample):
    with create_collection(sample.vectors) as collection:
        collection.shrink(queries=sample.queries, recipe="balanced96")
        assert collection.check(queries=sample.queries).status == "healthy"
        health = collection.check(queries=np.random.default_rng(0).standard_normal((200, 384)))
        assert (health.status, health.drift.drifted) == ("drifted", False)
        assert health.interval[1] < 0.98


def test_unshrunk_collection_has_not_shrunk_status(sample):
    with create_collection(sample.vectors[:10]) as collection:
        health = collection.check()
    assert (health.status, health.codes, health.recall) == ("not shrunk", Audit(), None)
    assert "not shrunk" in health.reasons[0]


@pytest.mark.parametrize("constraint", [{"max_bytes": 36}, {"recipe": "balanced192,pq32"}])
@pytest.mark.slow
def test_refit_keeps_the_budget_and_the_chosen_recipe(topics, constraint):
    same, other = topics
    with create_collection(same[:2000]) as collection:
        first = collection.shrink(**constraint)
        collection.upsert(range(2000, 2000 + len(other)), other)
        refit = collection.check(refit=True).refit
    assert refit.switched
    assert refit.code_bytes <= 36
    assert "max_bytes" in constraint or refit.recipe == first.recipe
