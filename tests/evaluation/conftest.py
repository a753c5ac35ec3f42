from types import SimpleNamespace

import numpy as np
import pytest

import slimvec

# Text that HTML, matplotlib, rich or a terminal would interpret unless it is escaped.
MARKUP_TEXT = '<script>document.title="run"</script><img src=x> $\\x$ [bold]\x1b[2J'


@pytest.fixture(scope="session")
def labeled_data(sample):
    """Real embeddings, with random relevance grades for 12 of each query's 30 nearest rows."""
    vectors, queries = sample.vectors[:3000], sample.queries[:300]
    ids = [f"d{index}{MARKUP_TEXT}" for index in range(len(vectors))]
    query_ids = [f"q{index}{MARKUP_TEXT}" for index in range(len(queries))]
    rng = np.random.default_rng(0)
    scores = queries @ vectors.T
    qrels = {
        query_id: {ids[index]: int(rng.integers(0, 4)) for index in rng.choice(neighbors, 12, replace=False)}
        for query_id, neighbors in zip(query_ids, np.argsort(-scores)[:, :30], strict=True)
    }
    return SimpleNamespace(
        vectors=vectors,
        queries=queries,
        ids=ids,
        query_ids=query_ids,
        qrels=qrels,
        scores=scores,
        markup_text=MARKUP_TEXT,
    )


@pytest.fixture(scope="session")
def report(labeled_data):
    """A report on the default candidates, with relevance labels and slices. Its tests are marked slow."""
    query_ids = labeled_data.query_ids
    return slimvec.tune(
        labeled_data.vectors,
        labeled_data.queries,
        ids=labeled_data.ids,
        query_ids=query_ids,
        qrels=labeled_data.qrels,
        slices={MARKUP_TEXT: query_ids[:100], "检索": query_ids[100:]},
    )
