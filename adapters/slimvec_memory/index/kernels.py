"""One kernel for each family of encodings. It encodes documents, and builds a scanner over their codes."""

from abc import ABC, abstractmethod
from typing import Protocol

import faiss
import numpy as np

from slimvec.compression import quantizers
from slimvec.compression.transform import Transform
from slimvec.model.arrays import Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import compute_norms
from slimvec_memory.index.fast_scan import (
    BITS_PER_SUBSPACE,
    SUBSPACES_PER_BYTE,
    pack_blocks,
    verify_block_layout,
)
from slimvec_memory.index.partitions import NO_PARTITION
from slimvec_memory.index.scanners import FlatScanner, IvfScanner, Scanner, SignScanner

_MIN_FLAT_INDEX_OCCUPANCY = 0.8  # a flat index also scans the gaps between its slots
_NORM_BYTES = 4


class Kernel(Protocol):
    """Converts transformed documents to codes of `code_size` bytes, and codes to a scanner."""

    code_size: int

    def encode(self, documents: Float32Array) -> Uint8Array:
        """(n, code dimension) -> (n, code_size)."""

    def build_scanner(
        self, slots: Int64Array, codes: Uint8Array, list_ids: Int64Array, centroids: Float32Array
    ) -> Scanner:
        """Index each code in its one or two partitions, which `list_ids` (n, 2) gives."""


def create_kernel(transform: Transform) -> Kernel:
    """Return the kernel for the encoding of `transform`."""
    encoding = transform.recipe.encoding
    if encoding == "bit":
        return _SignKernel(transform)
    return _ProductKernel(transform) if encoding in quantizers.PRODUCT_ENCODINGS else _ScalarKernel(transform)


class _IvfKernel(ABC):
    """The base of the encodings that FAISS scans by partition."""

    def __init__(self, transform: Transform) -> None:
        self.code_size = transform.recipe.code_bytes(transform.dim)
        self._transform = transform
        self._dimension = transform.code_dimension
        self._is_l2 = transform.metric == "l2"
        self._faiss_metric = faiss.METRIC_L2 if self._is_l2 else faiss.METRIC_INNER_PRODUCT

    def build_scanner(
        self, slots: Int64Array, codes: Uint8Array, list_ids: Int64Array, centroids: Float32Array
    ) -> Scanner:
        index = self._create_empty_index(faiss.IndexFlat(self._dimension, self._faiss_metric), len(centroids))
        index.is_trained = True
        inverted_lists = index.invlists
        list_sizes = np.bincount(list_ids[list_ids != NO_PARTITION]).tolist()
        # FAISS rounds a list's capacity up to a power of two. Allocated first, the excess is never resident.
        for list_id, list_size in enumerate(list_sizes):
            inverted_lists.resize(list_id, list_size)
        entry_order = list_ids.ravel().argsort(kind="stable")[: sum(list_sizes)]
        rows_by_list = np.split(entry_order // list_ids.shape[1], np.cumsum(list_sizes[:-1], dtype=int))
        for list_id, rows in enumerate(rows_by_list):
            if len(rows):
                list_slots, packed = slots[rows], self._pack_codes(codes[rows])
                faiss.memcpy(inverted_lists.get_ids(list_id), faiss.swig_ptr(list_slots), list_slots.nbytes)
                faiss.memcpy(inverted_lists.get_codes(list_id), faiss.swig_ptr(packed), packed.nbytes)
        index.ntotal = len(entry_order)
        return IvfScanner(index, centroids, is_l2=self._is_l2)

    @abstractmethod
    def _create_empty_index(self, coarse_quantizer: faiss.Index, list_count: int) -> faiss.IndexIVF:
        """`coarse_quantizer` stays empty, as the scanner selects the partitions."""

    def _pack_codes(self, codes: Uint8Array) -> Uint8Array:
        return codes


class _ProductKernel(_IvfKernel):
    """Product quantization with 4-bit subspaces."""

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform)
        verify_block_layout(self.code_size)
        assert transform.codebook is not None
        self._codebook = transform.codebook
        self._subspace_count = SUBSPACES_PER_BYTE * self.code_size
        self._quantizer = quantizers.ProductQuantizer(transform.codebook, aligned=not self._is_l2)

    def encode(self, documents: Float32Array) -> Uint8Array:
        return self._quantizer.encode(documents)

    def build_scanner(
        self, slots: Int64Array, codes: Uint8Array, list_ids: Int64Array, centroids: Float32Array
    ) -> Scanner:
        slot_count = int(slots.max(initial=0)) + 1
        if len(centroids) > 1 or len(slots) < _MIN_FLAT_INDEX_OCCUPANCY * slot_count:
            return super().build_scanner(slots, codes, list_ids, centroids)
        # With each code at its slot's position there are no ids to store, and the scan is faster.
        codes_by_slot = np.zeros((slot_count, self.code_size), np.uint8)
        codes_by_slot[slots] = codes
        is_present = np.zeros(slot_count, bool)
        is_present[slots] = True
        packed = pack_blocks(codes_by_slot)
        index = faiss.IndexPQFastScan(
            self._dimension, self._subspace_count, BITS_PER_SUBSPACE, self._faiss_metric
        )
        faiss.copy_array_to_vector(self._codebook.ravel(), index.pq.centroids)
        faiss.copy_array_to_AlignedTable(packed.ravel(), index.codes)
        index.is_trained = True
        index.ntotal = slot_count
        index.ntotal2 = packed.size // self.code_size  # with the padding
        present_bitmap = None if is_present.all() else np.packbits(is_present, bitorder="little")
        return FlatScanner(index, present_bitmap, is_l2=self._is_l2)

    def _create_empty_index(self, coarse_quantizer: faiss.Index, list_count: int) -> faiss.IndexIVF:
        index = faiss.IndexIVFPQFastScan(
            coarse_quantizer,
            self._dimension,
            list_count,
            self._subspace_count,
            BITS_PER_SUBSPACE,
            self._faiss_metric,
        )
        index.by_residual = False
        faiss.copy_array_to_vector(self._codebook.ravel(), index.pq.centroids)
        return index

    def _pack_codes(self, codes: Uint8Array) -> Uint8Array:
        return pack_blocks(codes)


class _ScalarKernel(_IvfKernel):
    """One float32, float16 or int8 for each dimension."""

    def encode(self, documents: Float32Array) -> Uint8Array:
        if self._transform.codebook is not None:
            return quantizers.encode_int8(documents, self._transform.codebook)
        if self._transform.recipe.encoding == "f16":
            return quantizers.encode_float16(documents).view(np.uint8)
        return documents.view(np.uint8)

    def _create_empty_index(self, coarse_quantizer: faiss.Index, list_count: int) -> faiss.IndexIVF:
        if self._transform.recipe.encoding == "f32":
            return faiss.IndexIVFFlat(coarse_quantizer, self._dimension, list_count, self._faiss_metric)
        bounds = self._transform.codebook
        quantizer_type = faiss.ScalarQuantizer.QT_fp16 if bounds is None else faiss.ScalarQuantizer.QT_8bit
        by_residual = False
        index = faiss.IndexIVFScalarQuantizer(
            coarse_quantizer, self._dimension, list_count, quantizer_type, self._faiss_metric, by_residual
        )
        if bounds is not None:
            minimums, maximums = bounds[0], bounds[1]
            faiss.copy_array_to_vector(np.append(minimums, maximums - minimums), index.sq.trained)
        return index


class _SignKernel:
    """Sign bits followed by the norm, which the Hamming distance alone would lose."""

    def __init__(self, transform: Transform) -> None:
        self.code_size = transform.recipe.size // 8 + _NORM_BYTES
        self._is_l2 = transform.metric == "l2"

    def encode(self, documents: Float32Array) -> Uint8Array:
        norm_bytes = compute_norms(documents)[:, None].view(np.uint8)
        return np.column_stack([np.packbits(documents > 0, axis=1), norm_bytes])

    def build_scanner(
        self, slots: Int64Array, codes: Uint8Array, list_ids: Int64Array, centroids: Float32Array
    ) -> Scanner:
        bits = codes[:, :-_NORM_BYTES].copy()
        norms = codes[:, -_NORM_BYTES:].copy().view(np.float32)[:, 0]
        return SignScanner(slots, bits, norms, is_l2=self._is_l2)
