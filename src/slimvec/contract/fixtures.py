"""Seeded test data, exact reference scoring, and the pytest fixtures of the contract tests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pytest

from slimvec import api
from slimvec.api.collection import Collection
from slimvec.model.arrays import Float32Array, Float64Array
from slimvec.model.rows import Hit, Id

DIMENSION = 32
POPULATED_ROW_COUNT = 600
_MAX_LATENT_DIMENSION = 64
_LATENT_MEAN = 0.3
_SPECTRUM_DECAY = 0.88
_ROW_SCALE_RANGE = (0.3, 0.6)
_SCORE_TOLERANCE = 1e-5
_TIE_TOLERANCE = 1e-6

type CollectionFactory = Callable[..., Collection]
type Location = dict[str, Any]  # keyword arguments of `slimvec.open`, whose types depend on the backend


def create_embeddings(row_count: int, seed: int = 0, *, dim: int = DIMENSION) -> Float32Array:
    """Return (row_count, dim) vectors with a nonzero mean, unequal norms and a decaying spectrum."""
    latent_dimension = min(dim, _MAX_LATENT_DIMENSION)
    basis = np.linalg.qr(np.random.default_rng(dim).standard_normal((dim, latent_dimension))).Q
    generator = np.random.default_rng([seed, row_count])
    latent = generator.standard_normal((row_count, latent_dimension)) + _LATENT_MEAN
    latent *= _SPECTRUM_DECAY ** np.arange(latent_dimension)
    row_scales = generator.uniform(*_ROW_SCALE_RANGE, (row_count, 1))
    return np.asarray(latent @ basis.T * row_scales, np.float32)


def compute_exact_scores(metric: str, query: Float32Array, vectors: Float32Array) -> Float64Array:
    """Compute the scores from the definition of `metric`, in float64: (D,), (n, D) -> (n,)."""
    query64, vectors64 = query.astype(np.float64), vectors.astype(np.float64)
    if metric == "l2":
        return np.linalg.norm(vectors64 - query64, axis=1)
    products: Float64Array = vectors64 @ query64
    if metric == "cosine":
        products /= np.linalg.norm(vectors64, axis=1) * np.linalg.norm(query64)
    return products


def round_hits(hits: list[Hit]) -> list[tuple[Id, float]]:
    """Return the id of each hit, with its score rounded to five decimal places."""
    return [(hit.id, round(hit.score, 5)) for hit in hits]


def list_ids(hits: list[Hit]) -> list[Id]:
    """Return the id of each hit."""
    return [hit.id for hit in hits]


def compute_recall(
    metric: str,
    results: Sequence[list[Hit]],
    queries: Float32Array,
    ids: Sequence[Id],
    vectors: Float32Array,
    k: int,
) -> float:
    """Return the mean recall@k of `results`, one list of hits per query, over the rows `ids` and `vectors`.

    Also assert that each list has k distinct hits, sorted best first, with exact scores.
    """
    sign = -1 if metric == "l2" else 1
    index_by_id = {row_id: index for index, row_id in enumerate(ids)}
    recalls = []
    for query, hits in zip(queries, results, strict=True):
        all_scores = compute_exact_scores(metric, query, vectors)
        assert len(set(list_ids(hits))) == len(hits) == min(k, len(ids))
        exact_scores = all_scores[[index_by_id[hit.id] for hit in hits]]
        expected_scores = pytest.approx(exact_scores, rel=_SCORE_TOLERANCE, abs=_SCORE_TOLERANCE)
        assert [hit.score for hit in hits] == expected_scores
        similarities = sign * exact_scores
        assert (np.diff(similarities) <= _SCORE_TOLERANCE).all()
        kth_similarity = np.sort(sign * all_scores)[-len(hits)]
        recalls.append(np.mean(similarities >= kth_similarity - _TIE_TOLERANCE))
    return float(np.mean(recalls))


def measure_recall(
    docs: Collection, queries: Float32Array, vectors: Float32Array, *, k: int = 10, metric: str = "cosine"
) -> float:
    """Search `docs`, whose ids are the row indexes of `vectors`, and return the mean recall@k."""
    return compute_recall(metric, docs.search_batch(queries, k), queries, range(len(vectors)), vectors, k)


class ContractFixtures:
    """The fixtures that depend on `location`."""

    @pytest.fixture
    def connect(self, location: Location) -> Iterator[CollectionFactory]:
        """A function that opens a new client of the collection, which is closed after the test."""
        with ExitStack() as clients:
            yield lambda **options: clients.enter_context(api.open(**location | options))

    @pytest.fixture
    def docs(self, connect: CollectionFactory) -> Collection:
        """An empty collection with the cosine metric."""
        return connect(dim=DIMENSION)

    @pytest.fixture
    def populated_docs(self, docs: Collection) -> Collection:
        """The rows of `create_embeddings(POPULATED_ROW_COUNT)`, with the row index as id and field `n`."""
        ids = range(POPULATED_ROW_COUNT)
        docs.upsert(ids, create_embeddings(POPULATED_ROW_COUNT), [{"n": row_id} for row_id in ids])
        return docs
