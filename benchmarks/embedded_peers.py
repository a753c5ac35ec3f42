"""FAISS and turbovec baselines, each with a parameter sweep and rescoring on the full vectors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from benchmarks.harness import K
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import select_top_k

type PeerIndex = Any  # a FAISS or turbovec index; they share no base class

LARGE_DATASET_ROWS = 500_000
_MIN_IVF_ROWS = 50_000
_MAX_FULL_IVF_TRAINING_ROWS = 200_000
_MIN_TRAINING_ROWS = 20_000
_ROWS_PER_TRAINING_ROW = 7
_TURBOVEC_CALIBRATION_ROWS = 4096
_OPQ_TRAINING_ROWS = 10_000
_OPQ_ITERATIONS = 25
_IVF_LISTS_PER_SQRT_ROW = 2.5
_MAX_SHORTLIST = 1500
_SETTINGS_PER_RECALL = 3
_EFFORTS = [round(16 * 1.25**step) for step in range(20)]
_UNCOMPRESSED_HNSW = "HNSW16"  # its scores are exact, so it is not rescored


@dataclass(frozen=True)
class Peer:
    """An index on disk, and the settings to search it with."""

    name: str
    path: Path
    shortlist: int = K
    effort: int = 0

    def load_index(self) -> PeerIndex:
        if self.name.startswith("turbovec"):
            import turbovec

            index = turbovec.TurboQuantIndex.load(str(self.path))
            index.prepare()
            return index
        return faiss.read_index(str(self.path))

    def set_effort(self, index: PeerIndex) -> None:
        if self.effort:
            parameter = "efSearch" if "HNSW" in self.name else "nprobe"
            faiss.ParameterSpace().set_index_parameter(index, parameter, self.effort)

    def create_search(
        self, index: PeerIndex, flat_index: faiss.IndexFlat
    ) -> Callable[[Float32Array], Int64Array]:
        """Return a function from queries (m, D) to ids (m, K), which rescores on `flat_index`."""
        self.set_effort(index)
        if self.name == _UNCOMPRESSED_HNSW:
            return lambda queries: index.search(queries, K)[1]
        if not self.name.startswith("turbovec") and index.metric_type == flat_index.metric_type:
            refined_index = faiss.IndexRefine(index, flat_index)
            refined_index.k_factor = (self.shortlist + 0.5) / K  # FAISS truncates k * k_factor
            return lambda queries: refined_index.search(queries, K)[1]

        def search_and_rescore(queries: Float32Array) -> Int64Array:
            ids = np.ascontiguousarray(index.search(queries, self.shortlist)[1], np.int64)
            scores = np.empty(ids.shape, np.float32)
            get_pointer = faiss.swig_ptr
            faiss.fvec_inner_products_by_idx(
                get_pointer(scores),
                get_pointer(queries),
                flat_index.get_xb(),
                get_pointer(ids),
                flat_index.d,
                *ids.shape,
            )
            if len(ids) == 1:
                return ids[:, scores[0].argsort()[: -K - 1 : -1]]
            return np.take_along_axis(ids, select_top_k(scores, K), axis=1)

        return search_and_rescore


def iterate_peer_names(row_count: int, dim: int) -> Iterator[str]:
    """Yield FAISS factory strings. "/L2" ranks by distance, which equals cosine order on unit vectors."""
    # (output dimension, subspace count)
    small_shapes = [(128, 64), (160, 80)]
    shapes = [shape for shape in ((192, 96), (256, 128), (384, 128), (384, 192)) if shape[0] <= dim]
    if row_count >= LARGE_DATASET_ROWS:
        list_count = 2 ** round(math.log2(_IVF_LISTS_PER_SQRT_ROW * math.sqrt(row_count)))
        for dimension, subspace_count in (small_shapes[-1], *shapes[:2]):
            yield f"PCAR{dimension},IVF{list_count},PQ{subspace_count}x4fs/L2"
        yield from (f"OPQ128_256,IVF{count},PQ128x4fsr" for count in (list_count // 2, list_count))
        yield from ("PCAR256,HNSW16,SQ8/L2", "PCAR256,PQ128x4fs/L2", "turbovec 2-bit")
        return
    yield from (_UNCOMPRESSED_HNSW, "RaBitQfs", "turbovec 2-bit", "turbovec 4-bit")
    yield from (f"PQ{dim // 4}x4fs", f"PQ{dim // 2}x4fs/L2")
    for dimension, subspace_count in (*small_shapes, *shapes):
        yield f"PCAR{dimension},PQ{subspace_count}x4fs/L2"
        yield f"OPQ{subspace_count}_{dimension},PQ{subspace_count}x4fs"
    yield from ("PCAR256,PQ128x4fs", "PCAR256,L2norm,PQ128x4fs", "OPQ128_256,PQ128x4fs/L2")
    if row_count >= _MIN_IVF_ROWS:
        yield from (f"OPQ128_256,IVF{count},PQ128x4fsr" for count in (256, 1024))
        yield from ("OPQ96_192,IVF512,PQ96x4fsr", "PCAR256,IVF512,PQ128x4fs/L2")


def build_peer_index(name: str, documents: Float32Array, path: Path) -> None:
    """Train the index `name`, add `documents` to it, and write it to `path`."""
    row_count, dim = documents.shape
    sample_size = max(_MIN_TRAINING_ROWS, row_count // _ROWS_PER_TRAINING_ROW)
    sample = documents[np.random.default_rng(0).permutation(row_count)[:sample_size]]
    if name.startswith("turbovec"):
        import turbovec

        bit_count = int(name.removeprefix("turbovec ").removesuffix("-bit"))
        index = turbovec.TurboQuantIndex(dim, bit_count)
        index.calibrate(sample[:_TURBOVEC_CALIBRATION_ROWS])
        index.add(documents)
        index.write(str(path))
        return
    metric = faiss.METRIC_L2 if name.endswith("/L2") else faiss.METRIC_INNER_PRODUCT
    index = faiss.index_factory(dim, name.removesuffix("/L2"), metric)
    if name.startswith("OPQ"):
        # Train the rotation for the 4-bit codes that will be used, not for the default 8-bit ones.
        rotation = faiss.downcast_VectorTransform(index.chain.at(0))
        rotation.pq = quantizer = faiss.ProductQuantizer(rotation.d_out, rotation.M, 4)
        rotation.max_train_points, rotation.niter = _OPQ_TRAINING_ROWS, _OPQ_ITERATIONS
        rotation.train(sample)
        del quantizer  # FAISS held only a raw pointer to it
    index.train(documents if "IVF" in name and row_count < _MAX_FULL_IVF_TRAINING_ROWS else sample)
    index.add(documents)
    faiss.write_index(index, str(path))


def sweep_settings(
    peer: Peer, queries: Float32Array, ground_truth: Int64Array, recalls: list[float]
) -> list[list[Peer]]:
    """For each of `recalls`, return the lowest efforts that reach it, each with its shortest shortlist."""
    index, is_graph = peer.load_index(), "HNSW" in peer.name
    settings_by_recall: list[list[Peer]] = [[] for _ in recalls]
    for effort in _EFFORTS if is_graph or "IVF" in peer.name else [0]:
        candidate = replace(peer, effort=effort)
        candidate.set_effort(index)
        max_shortlist = K if peer.name == _UNCOMPRESSED_HNSW else effort if is_graph else _MAX_SHORTLIST
        ids = index.search(queries, max_shortlist)[1]
        is_neighbor = (ids[:, :, None] == ground_truth[:, None, :]).any(axis=2)
        neighbor_ranks = np.sort(np.nonzero(is_neighbor)[1] + 1)
        for recall, settings in zip(recalls, settings_by_recall, strict=True):
            required_count = math.ceil(recall * ground_truth.size - 1e-6)  # tolerates rounding in `recall`
            if required_count <= len(neighbor_ranks) and len(settings) < _SETTINGS_PER_RECALL:
                settings.append(replace(candidate, shortlist=max(K, int(neighbor_ranks[required_count - 1]))))
        if min(map(len, settings_by_recall)) == _SETTINGS_PER_RECALL:
            break
    return settings_by_recall
