"""Computes exact scores from the full vectors."""

import faiss
import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import Metric, compute_norms, compute_similarity, select_top_k
from slimvec_memory.storage.records import TRAILER_WORDS
from slimvec_memory.storage.slots import Slots

_BLOCK_BYTES = 1 << 24  # of vectors, and of scores, in each step of an exact search
_BLOCK_FLOATS = _BLOCK_BYTES // 4
_MAX_SCANNED_PER_ALLOWED_ROW = 3  # in a sparser block, copying the allowed rows is faster


class VectorScorer:
    """Scores mapped records. A similarity is the score, or the negated distance under l2.

    Under cosine, the queries must be normalized.
    """

    def __init__(self, random_access: Uint8Array, sequential: Uint8Array, metric: Metric) -> None:
        self._records = random_access
        self._floats = random_access.view(np.float32)
        self._sequential_floats = sequential.view(np.float32)
        self._floats_pointer = faiss.swig_ptr(self._floats)
        self._inverse_norms = self._floats[:, -TRAILER_WORDS]
        self._metric: Metric = metric
        self.score_sign = -1 if metric == "l2" else 1  # converts between similarities and scores

    def copy_records(self, slots: Int64Array) -> Uint8Array:
        """(n,) -> (n, record size)."""
        return self._records.take(slots, axis=0)

    def score_slots(self, queries: Float32Array, slots: Int64Array) -> Float32Array:
        """Return each query's similarity to its slots, or −inf for slot −1: (m, D), (m, n) -> (m, n)."""
        query_count, dim = queries.shape
        similarities = np.empty(slots.shape, np.float32)
        if self._metric == "l2":
            for query, query_slots, output in zip(queries, slots, similarities, strict=True):
                distances = compute_norms(self._floats[query_slots, :-TRAILER_WORDS] - query)
                output[:] = np.where(query_slots < 0, -np.inf, -distances)
            return similarities
        padded_queries = np.zeros((query_count, dim + TRAILER_WORDS), np.float32)
        padded_queries[:, :dim] = queries
        get_pointer = faiss.swig_ptr
        faiss.fvec_inner_products_by_idx(
            get_pointer(similarities),
            get_pointer(padded_queries),
            self._floats_pointer,
            get_pointer(slots),
            dim + TRAILER_WORDS,
            query_count,
            slots.shape[1],
        )
        if self._metric == "cosine":
            similarities *= self._inverse_norms[slots]
        return similarities

    def find_candidates(self, queries: Float32Array, k: int, allowed_slots: Int64Array) -> Int64Array:
        """Return slots that include each query's k nearest of the ascending `allowed_slots`: (m, ≤ n)."""
        if len(queries) == 1 and len(allowed_slots) * queries.nbytes < _BLOCK_BYTES and self._metric != "l2":
            return allowed_slots[None]  # scoring all of them is one call, and copies nothing
        best_slots = np.empty((len(queries), 0), np.int64)
        best_similarities = np.empty((len(queries), 0), np.float32)
        block_rows = max(k, _BLOCK_FLOATS // max(self._sequential_floats.shape[1], len(queries)))
        for start in range(0, len(allowed_slots), block_rows):
            slots = allowed_slots[start : start + block_rows]
            block = self._sequential_floats[slots[0] : slots[-1] + 1]
            if len(block) > _MAX_SCANNED_PER_ALLOWED_ROW * len(slots):
                block = self.copy_records(slots).view(np.float32)
            if self._metric == "l2":
                similarities = compute_similarity("l2", queries, block[:, :-TRAILER_WORDS])
            else:
                similarities = queries @ block[:, :-TRAILER_WORDS].T
                if self._metric == "cosine":
                    similarities *= block[:, -TRAILER_WORDS]
            if len(slots) < len(block):
                similarities = similarities[:, slots - slots[0]]
            top = select_top_k(similarities, k)
            best_slots = np.hstack([best_slots, slots[top]])
            best_similarities = np.hstack([best_similarities, np.take_along_axis(similarities, top, axis=1)])
            top = select_top_k(best_similarities, k)
            best_slots = np.take_along_axis(best_slots, top, axis=1)
            best_similarities = np.take_along_axis(best_similarities, top, axis=1)
        return np.ascontiguousarray(best_slots)


class CopyingVectorScorer(VectorScorer):
    """Reads records instead of mapping them, so that verification does not make the file resident."""

    def __init__(self, file: Slots, slot_count: int, metric: Metric) -> None:
        sequential = file.map_records(slot_count, random_access=False)
        super().__init__(sequential, sequential, metric)
        self._file = file

    def copy_records(self, slots: Int64Array) -> Uint8Array:
        return self._file.read(slots)

    def score_slots(self, queries: Float32Array, slots: Int64Array) -> Float32Array:
        similarities = np.empty(slots.shape, np.float32)
        for query, query_slots, output in zip(queries, slots, similarities, strict=True):
            records = self.copy_records(query_slots.clip(0))
            indices = np.where(query_slots < 0, -1, np.arange(len(query_slots)))
            scorer = VectorScorer(records, records, self._metric)
            output[:] = scorer.score_slots(query[None], indices[None])[0]
        return similarities
