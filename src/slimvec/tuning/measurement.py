"""Measures recall with real searches against the ground truth."""

from collections import defaultdict

import numpy as np

from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import SyncAdapter
from slimvec.model import limits
from slimvec.model.arrays import Float64Array
from slimvec.model.metric import compute_similarity
from slimvec.model.rows import Id
from slimvec.model.search import SearchRequest
from slimvec.tuning.ground_truth import GroundTruth, exceeds_score


def measure_recall(adapter: Adapter, truth: GroundTruth, search: SearchRequest) -> Float64Array:
    """Return each query's recall under `search`: (m,).

    A neighbor is missed only if it still exists and scores above the last hit, so neither ties nor concurrent
    writes count against the index.
    """
    results = search_ids(adapter, truth, search, search.k)
    expected_ids = [neighbors.ids[: search.k] for neighbors in truth.neighbors]
    absent_ids = [
        set(expected).difference(found) for expected, found in zip(expected_ids, results, strict=True)
    ]
    incomplete = [index for index, ids in enumerate(absent_ids) if ids]
    needed_ids = {row_id for index in incomplete for row_id in (*absent_ids[index], *results[index][-1:])}
    rows = SyncAdapter(adapter).get(list(needed_ids)).drop_unscorable(adapter.metric) if needed_ids else ()
    current_vectors = {row.id: row.vector for row in rows}
    recalls = np.ones(len(truth))
    for index in incomplete:
        found = results[index]
        vectors = [current_vectors[row_id] for row_id in absent_ids[index] if row_id in current_vectors]
        miss_count = len(vectors)
        if vectors and len(found) == search.k and found[-1] in current_vectors:
            # Scored here in float64, because a backend's rounding would break ties.
            query = truth.queries.vectors[index : index + 1].astype(np.float64)
            compared = np.array([current_vectors[found[-1]], *vectors], np.float64)
            last_score, *scores = compute_similarity(adapter.metric, query, compared)[0]
            miss_count = sum(exceeds_score(score, last_score) for score in scores)
        recalls[index] -= miss_count / len(expected_ids[index])
    return recalls


def search_ids(
    adapter: Adapter, truth: GroundTruth, search: SearchRequest, neighbor_count: int
) -> list[list[Id]]:
    """Return each query's hits, as if the rows that precede its first `neighbor_count` were not stored."""
    indices_by_extra_count = defaultdict[int, list[int]](list)
    for index, neighbors in enumerate(truth.neighbors):
        indices_by_extra_count[neighbors.count_excluded(neighbor_count)].append(index)
    results: list[list[Id]] = [[] for _ in truth.neighbors]
    for extra_count, indices in indices_by_extra_count.items():
        request = search._replace(
            k=min(limits.MAX_SEARCH_DEPTH, search.k + extra_count),
            shortlist=search.shortlist and search.shortlist + extra_count,
            payloads=False,
            is_verification=True,
        )
        for index, hits in zip(
            indices, SyncAdapter(adapter).search(truth.queries.vectors[indices], request), strict=True
        ):
            excluded = truth.neighbors[index].excluded_ranks
            results[index] = [hit.id for hit in hits if hit.id not in excluded][: search.k]
    return results
