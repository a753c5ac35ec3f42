"""The queries on which plans are verified."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimvec.compression.covariance import Covariance
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric, compute_norms, normalize_rows
from slimvec.model.rows import Id, Rows

_FLATTENING_EXPONENT = -0.25  # of a direction's variance; -0.5 would whiten
_FLATTENING_RIDGE = 0.01  # of the mean variance


class QueryOrigin(NamedTuple):
    """The stored rows that a query was derived from. Its results exclude them."""

    ids: tuple[Id, ...] = ()
    excludes_near_copies: bool = False


@dataclass(frozen=True)
class QuerySet:
    """Query vectors (m, D), and the origin of each."""

    vectors: Float32Array
    origins: list[QueryOrigin]

    @classmethod
    def from_real_queries(cls, queries: Float32Array) -> QuerySet:
        """Wrap the user's queries."""
        return cls(queries, [QueryOrigin()] * len(queries))

    @classmethod
    def from_documents(cls, rows: Rows) -> QuerySet:
        """Use stored rows unchanged, which models queries from the documents' own distribution."""
        return cls(rows.vectors, [QueryOrigin((row_id,)) for row_id in rows.ids])

    def __len__(self) -> int:
        return len(self.origins)

    def __add__(self, other: QuerySet) -> QuerySet:
        return QuerySet(np.concatenate([self.vectors, other.vectors]), self.origins + other.origins)

    def take(self, indices: Iterable[int]) -> QuerySet:
        """Return the queries at `indices`."""
        selected = list(indices)
        return QuerySet(self.vectors[selected], [self.origins[index] for index in selected])

    def take_first(self, count: int) -> QuerySet:
        """Return the first `count` queries, or all of them if there are fewer."""
        return QuerySet(self.vectors[:count], self.origins[:count])


def create_synthetic_queries(
    rows: Rows, count: int, covariance: Covariance, metric: Metric, seed: int
) -> QuerySet:
    """Derive `count` queries that are unlike the documents from unrelated `rows`.

    Each moves weight to the directions that codes preserve least. Queries past `len(rows)` blend two rows.
    """
    vectors = rows.vectors if metric == "l2" else normalize_rows(rows.vectors)
    mean = vectors.mean(axis=0, dtype=np.float64) if metric == "dot" else covariance.mean
    centered = (vectors - mean)[:count]
    source_ids: list[tuple[Id, ...]] = [(row_id,) for row_id in rows.ids[:count]]
    random = np.random.default_rng(seed)
    if count > len(rows):
        first, second = random.integers(len(rows), size=(2, count - len(rows)))
        blends = normalize_rows(
            normalize_rows(centered[first]) + normalize_rows(centered[second]), compute_norms(centered[first])
        )
        centered = np.concatenate([centered, blends])
        source_ids += [(rows.ids[i], rows.ids[j]) for i, j in zip(first, second, strict=True)]
    variances, axes = covariance.spectrum
    ridge = _FLATTENING_RIDGE * (variances.sum() / covariance.dim or 1.0)
    # Directions outside a truncated spectrum have no variance, so they get the weight of the ridge alone.
    attenuation = 1 - (1 + variances / ridge) ** _FLATTENING_EXPONENT
    flattened = centered - (centered @ axes * attenuation) @ axes.T
    # Under dot, the rows with the largest norms lead too clearly along the mean. Real queries share a long
    # mean, which comes from the model, but little of a short one, which comes from the corpus's topic.
    mean_weight = float(mean @ mean) if metric == "dot" else 1.0
    query_vectors = normalize_rows(flattened, compute_norms(centered)) + mean_weight * mean
    origins = [QueryOrigin(ids, excludes_near_copies=True) for ids in source_ids]
    queries = QuerySet(query_vectors.astype(np.float32), origins)
    # Shuffled, so that every prefix has the same share of blends.
    return queries.take(random.permutation(count).tolist()) if count > len(rows) else queries
