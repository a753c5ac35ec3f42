"""Chooses and runs a search strategy: exact, two-pass, or two-pass with a post-filter."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import select_top_k
from slimvec.model.search import FirstPass, SearchRequest
from slimvec.model.version import Plan
from slimvec_memory.index.code_index import CodeIndex
from slimvec_memory.index.scanners import Scan
from slimvec_memory.search.selection import Selection
from slimvec_memory.search.snapshot import Snapshot
from slimvec_memory.storage import records

# (slots, scores), each (m, k) and best first. A NamedTuple would add a call to every search.
type Ranking = tuple[Int64Array, Float32Array]
type Ranker = Callable[[Float32Array], Ranking]  # takes (m, D) queries, normalized under cosine

_CODES_PER_RESCORED_VECTOR = 150  # codes scanned in the time that one full vector is rescored
_UNCODED_ROW_COST = 4  # relative to a row of an exact search
_EXACT_SEARCH_MARGIN = 4  # extra candidates, as the block scan rounds differently from the final scores
_POST_FILTER_MARGIN = 1.4  # so that a post-filtered shortlist is seldom too short by chance
_MAX_POST_FILTER_COST = 0.8  # relative to a scan of every partition
_SHORTLIST_GROWTH_FACTOR = 4
_MAX_FULL_SORT_LENGTH = 256  # above it, a partial selection is faster
_MAX_FINITE_SIMILARITY = 1e36  # FAISS pads with the largest float, which would overflow in an estimate


def create_ranker(
    snapshot: Snapshot,
    request: SearchRequest,
    first_pass: FirstPass | None,
    index: CodeIndex | None,
    selection: Selection | None,
) -> Ranker:
    """Return the function that answers `request` for any number of queries."""
    match_count = selection.count if selection else snapshot.row_count
    k = min(request.k, match_count)
    if k == 0:
        return lambda queries: (np.empty((len(queries), 0), np.int64), queries[:, :0])
    exact_ranker = partial(_rank_exactly, snapshot, selection, k)
    if first_pass is None or index is None:
        return exact_ranker
    scan_cost = snapshot.row_count // _CODES_PER_RESCORED_VECTOR
    two_pass_cost = scan_cost + first_pass.shortlist + _UNCODED_ROW_COST * len(index.uncoded_slots)
    if request.rescore and match_count <= two_pass_cost:
        return exact_ranker
    shortlist = min(first_pass.shortlist, match_count)
    if index.is_partitioned and not request.rescore:
        shortlist += shortlist // 3 + 1  # with the index's own margin, every row can then be found twice
    # A filter's matches can be in any partition, so all of them are scanned.
    effort = 0 if selection else first_pass.effort
    ranker = _TwoPassRanker(snapshot, index, selection, k, request.rescore, shortlist, effort)
    plan = first_pass.version.plan
    if selection and plan and index.is_partitioned and request.rescore and request.shortlist is None:
        return _create_post_filter_ranker(ranker, selection, plan) or ranker
    return ranker


def _rank_exactly(snapshot: Snapshot, selection: Selection | None, k: int, queries: Float32Array) -> Ranking:
    scorer = snapshot.scorer
    slots = scorer.find_candidates(queries, k + _EXACT_SEARCH_MARGIN, (selection or snapshot).slots)
    return _select_best(scorer.score_slots(queries, slots), slots, k, scorer.score_sign)


@dataclass(frozen=True)
class _TwoPassRanker:
    """Scans the codes of the selected rows for a shortlist, and rescores it on the full vectors."""

    snapshot: Snapshot
    index: CodeIndex
    selection: Selection | None
    k: int
    rescore: bool
    shortlist: int
    effort: int

    def __call__(self, queries: Float32Array) -> Ranking:
        projected = self.index.codes.project_queries(queries)
        return self.run_second_pass(queries, projected, *self._scan(projected))

    def run_second_pass(
        self, queries: Float32Array, projected: Float32Array, similarities: Float32Array, slots: Int64Array
    ) -> Ranking:
        """Rank a scan's (m, shortlist) `similarities` and `slots`, together with the unindexed rows."""
        scorer, unindexed_slots = self.snapshot.scorer, self._unindexed_slots
        if self.index.is_partitioned:
            if not self.rescore:
                similarities = np.take_along_axis(similarities, slots.argsort(axis=1), axis=1)
            slots.sort(axis=1)
            next_slots = slots[:, 1:]
            next_slots[next_slots == slots[:, :-1]] = -1  # the row was found in both of its partitions
        if len(unindexed_slots):
            slots = np.hstack([slots, np.broadcast_to(unindexed_slots, (len(slots), len(unindexed_slots)))])
        if self.rescore:
            similarities = scorer.score_slots(queries, slots)
        else:
            unindexed_vectors = records.extract_vectors(scorer.copy_records(unindexed_slots))
            estimates = _estimate_scores(self.index, queries, projected, similarities, unindexed_vectors)
            similarities = np.where(slots < 0, -np.inf, estimates * scorer.score_sign)
        slots, scores = _select_best(similarities, slots, self.k, scorer.score_sign)
        if -1 in slots[:, -1].tolist():
            is_incomplete = slots[:, -1] < 0
            slots[is_incomplete], scores[is_incomplete] = self._fallback_ranker(queries[is_incomplete])
        return slots, scores

    @cached_property
    def _fallback_ranker(self) -> Ranker:
        """A more exhaustive ranker, for the queries that got fewer than k hits."""
        if self.effort:
            return replace(self, effort=0)
        if self.shortlist < self.snapshot.row_count:
            return replace(self, shortlist=_SHORTLIST_GROWTH_FACTOR * self.shortlist)
        return partial(_rank_exactly, self.snapshot, self.selection, self.k)

    @cached_property
    def _scan(self) -> Scan:
        allowed_bitmap = self.selection.bitmap if self.selection else None
        return self.index.create_scan(self.shortlist, self.effort, allowed_bitmap)

    @cached_property
    def _unindexed_slots(self) -> Int64Array:
        slots = self.index.unindexed_slots
        return slots[self.selection.contains_slots(slots)] if self.selection else slots


def _create_post_filter_ranker(pre_filter: _TwoPassRanker, selection: Selection, plan: Plan) -> Ranker | None:
    """Return a ranker that filters a longer unfiltered shortlist, or None if that is not cheaper.

    A filter can be more selective near a query than overall. A query whose filtered shortlist is shorter
    than an ordinary one therefore falls back to `pre_filter`.
    """
    index, row_count = pre_filter.index, pre_filter.snapshot.row_count
    hit_count = max(plan.k, pre_filter.k)
    min_matches, _ = plan.compute_depth(hit_count, row_count, filtered=False)
    unfiltered_hit_count = math.ceil(hit_count * _POST_FILTER_MARGIN * row_count / selection.count)
    shortlist, effort = plan.compute_depth(unfiltered_hit_count, row_count, filtered=False)
    relative_cost = effort / index.partition_count + shortlist * _CODES_PER_RESCORED_VECTOR / row_count
    if relative_cost > _MAX_POST_FILTER_COST:
        return None
    scan = index.create_scan(shortlist, effort, None)

    def rank_queries(queries: Float32Array) -> Ranking:
        projected = index.codes.project_queries(queries)
        similarities, candidates = scan(projected)
        is_match = selection.contains_slots(candidates)
        has_enough = is_match.sum(axis=1) >= min_matches
        slots = np.empty((len(queries), pre_filter.k), np.int64)
        scores = np.empty(slots.shape, np.float32)
        if has_enough.any():
            matches = np.where(is_match, candidates, -1)
            slots[has_enough], scores[has_enough] = pre_filter.run_second_pass(
                queries[has_enough], projected[has_enough], similarities[has_enough], matches[has_enough]
            )
        if not has_enough.all():
            slots[~has_enough], scores[~has_enough] = pre_filter(queries[~has_enough])
        return slots, scores

    return rank_queries


def _estimate_scores(
    index: CodeIndex,
    queries: Float32Array,
    projected: Float32Array,
    similarities: Float32Array,
    unindexed_vectors: Float32Array,
) -> Float32Array:
    """Estimate the scores of a scan's rows, then of the unindexed rows: (m, n), (u, D) -> (m, n + u)."""
    codes = index.codes
    products = similarities.clip(-_MAX_FINITE_SIMILARITY, _MAX_FINITE_SIMILARITY)
    if codes.metric == "l2":
        squared_norms = np.einsum("ij,ij->i", projected, projected)
        products = (products + squared_norms[:, None]) / 2
    if len(unindexed_vectors):
        unindexed_products = codes.transform.queries(queries) @ codes.transform.documents(unindexed_vectors).T
        products = np.hstack([products, unindexed_products])
    return np.array([codes.estimate_scores(query, row) for query, row in zip(queries, products, strict=True)])


def _select_best(similarities: Float32Array, slots: Int64Array, k: int, score_sign: int) -> Ranking:
    """Return the k most similar slots of each query: (m, n) -> (m, k)."""
    if similarities.shape[1] > _MAX_FULL_SORT_LENGTH:
        order = select_top_k(similarities, k)
    else:
        order = similarities.argsort()[:, : -k - 1 : -1]
    if len(order) > 1:
        order = order + np.arange(0, similarities.size, similarities.shape[1])[:, None]  # flat indices
    best = similarities.take(order)
    return slots.take(order), best if score_sign > 0 else -best
