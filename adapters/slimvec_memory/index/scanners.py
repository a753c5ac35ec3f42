"""Immutable indexes over a fixed set of codes."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import faiss
import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import compute_norms, multiply_matrices, select_top_k

# (similarities, slots), each (m, k) and padded with slot −1. A similarity is the inner product, or the
# negated squared distance under l2. A NamedTuple would add a call to every search.
type ScanResult = tuple[Float32Array, Int64Array]
type Scan = Callable[[Float32Array], ScanResult]  # takes projected queries (m, code dimension)

_get_pointer = faiss.swig_ptr


class Scanner(Protocol):
    """Searches a fixed set of codes."""

    def create_scan(self, k: int, nprobe: int, allowed_bitmap: Uint8Array | None) -> Scan:
        """Return a scan for the k best allowed slots in the `nprobe` nearest partitions."""


class IvfScanner:
    """A FAISS inverted file, whose partitions are selected with numpy."""

    def __init__(self, index: faiss.IndexIVF, centroids: Float32Array, *, is_l2: bool) -> None:
        self._index, self._centroids, self._is_l2 = index, centroids.T, is_l2
        self._half_squared_norms = compute_norms(centroids) ** 2 / 2

    def create_scan(self, k: int, nprobe: int, allowed_bitmap: Uint8Array | None) -> Scan:
        parameters = faiss.SearchParametersIVF(nprobe=nprobe)
        if allowed_bitmap is not None:
            _set_selector(parameters, allowed_bitmap)
        return partial(self._scan_codes, k, nprobe, parameters)

    def _scan_codes(
        self, k: int, nprobe: int, parameters: faiss.SearchParametersIVF, queries: Float32Array
    ) -> ScanResult:
        # numpy selects the partitions in half the time that FAISS's heap takes.
        centroid_scores = multiply_matrices(queries, self._centroids)
        if self._is_l2:
            centroid_scores -= self._half_squared_norms
        list_ids = centroid_scores.argpartition(-nprobe)[:, -nprobe:].copy()
        scores, slots = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        self._index.search_preassigned_c(
            len(queries),
            _get_pointer(queries),
            k,
            _get_pointer(list_ids),
            _get_pointer(centroid_scores),  # unused, as the codes are not residuals
            _get_pointer(scores),
            _get_pointer(slots),
            False,  # store_pairs
            parameters,
        )
        return -scores if self._is_l2 else scores, slots


class FlatScanner:
    """A FAISS index in which a code's position is its slot. `present_bitmap` is None if there are no gaps."""

    def __init__(self, index: faiss.Index, present_bitmap: Uint8Array | None, *, is_l2: bool) -> None:
        self._index, self._present_bitmap, self._is_l2 = index, present_bitmap, is_l2

    def create_scan(self, k: int, nprobe: int, allowed_bitmap: Uint8Array | None) -> Scan:
        bitmap = self._present_bitmap if allowed_bitmap is None else allowed_bitmap
        parameters = None
        if bitmap is not None:
            parameters = faiss.SearchParameters()
            _set_selector(parameters, bitmap)
        return partial(self._scan_codes, k, parameters)

    def _scan_codes(
        self, k: int, parameters: faiss.SearchParameters | None, queries: Float32Array
    ) -> ScanResult:
        scores, slots = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        self._index.search_c(
            len(queries), _get_pointer(queries), k, _get_pointer(scores), _get_pointer(slots), parameters
        )
        return -scores if self._is_l2 else scores, slots


class SignScanner:
    """Estimates similarities from the Hamming distance of sign bits, and the norms."""

    def __init__(self, slots: Int64Array, bits: Uint8Array, norms: Float32Array, *, is_l2: bool) -> None:
        self._slots, self._bits, self._norms, self._is_l2 = slots, bits, norms, is_l2
        self._cosine_by_distance = np.cos(np.linspace(0, np.pi, 8 * bits.shape[1] + 1)).astype(np.float32)

    def create_scan(self, k: int, nprobe: int, allowed_bitmap: Uint8Array | None) -> Scan:
        return partial(self._scan_codes, k, allowed_bitmap)

    def _scan_codes(self, k: int, allowed_bitmap: Uint8Array | None, queries: Float32Array) -> ScanResult:
        scores, slots = np.full((len(queries), k), -np.inf, np.float32), np.full((len(queries), k), -1)
        indices = np.arange(len(self._slots))
        if allowed_bitmap is not None:
            indices = indices[np.unpackbits(allowed_bitmap, bitorder="little")[self._slots].view(bool)]
        query_bits = np.packbits(queries > 0, axis=1)
        for i, (bits, norm) in enumerate(zip(query_bits, compute_norms(queries), strict=True)):
            distances = np.empty(len(self._bits), np.int32)
            faiss.hammings(
                _get_pointer(bits),
                _get_pointer(self._bits),
                1,
                len(distances),
                len(bits),
                _get_pointer(distances),
            )
            similarities = self._cosine_by_distance[distances] * self._norms * norm
            if self._is_l2:
                similarities = 2 * similarities - self._norms**2 - norm**2
            best = indices[select_top_k(similarities[indices][None], k)[0]]
            scores[i, : len(best)], slots[i, : len(best)] = similarities[best], self._slots[best]
        return scores, slots


def _set_selector(parameters: faiss.SearchParameters, bitmap: Uint8Array) -> None:
    parameters.sel = selector = faiss.IDSelectorBitmap(len(bitmap), _get_pointer(bitmap))
    parameters.referenced_objects = [selector, bitmap]  # FAISS holds raw pointers to both
