"""An in-process Qdrant engine (qdrant-edge-py), with the client methods that slimvec calls.

The engine has HNSW, quantizers, prefetches and conditional updates. It has no metadata or background
optimizer, so this module stores the config, and optimizes when the optimizers' settings are updated.
"""

import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import qdrant_client
import qdrant_edge as edge
from qdrant_client import models
from qdrant_client.local.qdrant_local import QdrantLocal
from qdrant_client.uploader.uploader import iter_batch

from benchmarks.qdrant_engine_conversion import (
    apply_diff,
    build_shard_config,
    convert_datatype,
    convert_filter,
    convert_id,
    convert_point,
    convert_query_node,
)
from slimvec_qdrant.collection.metadata import get_dense_vectors
from slimvec_qdrant.points.codes import get_named_vectors
from slimvec_qdrant.proxy.client import install_proxy

_DEFAULT_INDEXING_THRESHOLD_KILOBYTES = 10_000
_SCORED_POINT_TEMPLATE = models.ScoredPoint(id=0, version=0, score=0.0)


def create_client(engine: Engine, *, drop_in: bool = False) -> qdrant_client.QdrantClient:
    """Return a plain or a drop-in client that sends its calls to `engine`."""
    result = qdrant_client.QdrantClient(":memory:")
    result._client = engine  # type: ignore[assignment]
    if drop_in:
        install_proxy(result)
    return result


class Engine:
    """An inner client that stores a collection as an engine shard, or in local mode if it has no vectors."""

    def __init__(self, directory: Path, *, is_original_retired: bool = False) -> None:
        self.is_original_retired = (
            is_original_retired  # the full vectors get no HNSW graph, as after finalize
        )
        self.query_seconds = 0.0
        self.build_seconds = 0.0
        self._directory = directory
        self._local = QdrantLocal(":memory:")
        self._shards: dict[str, Shard] = {}
        self._lock = threading.RLock()

    def __getattr__(self, method: str) -> Any:
        target = getattr(self._local, method)
        if not callable(target):
            return target

        def call_method(*args: Any, **options: Any) -> Any:
            name = args[0] if args else options.get("collection_name")
            with self._lock:
                if name in self._shards and hasattr(Shard, method):
                    options.pop("collection_name", None)
                    return getattr(self._shards[name], method)(**options)
                return target(*args, **options)

        return call_method

    def info(self) -> SimpleNamespace:
        return SimpleNamespace(version="1.19.0")

    def get_optimizations(self, collection_name: str, **options: Any) -> SimpleNamespace:
        return SimpleNamespace(running=[], queued=None)

    def close(self, **options: Any) -> None:
        """Do nothing, since several clients share the engine."""

    def delete_collections(self) -> None:
        """Close every shard and delete its files."""
        for name in list(self._shards):
            self.delete_collection(name)

    def create_collection(self, collection_name: str, **options: Any) -> bool:
        self._local.create_collection(collection_name, **options)
        if options["vectors_config"]:
            config = self._local.get_collection(collection_name).model_copy(deep=True)
            config.config.optimizer_config.indexing_threshold = _DEFAULT_INDEXING_THRESHOLD_KILOBYTES
            self._shards[collection_name] = shard = Shard(self, self._directory / collection_name, config)
            shard.update_collection(**options | {"vectors_config": None})
        return True

    def upload_points(self, collection_name: str, points: Any, batch_size: int = 64, **options: Any) -> None:
        for batch in iter_batch(points, batch_size):
            self.upsert(collection_name, points=batch)

    def delete_collection(self, collection_name: str, **options: Any) -> bool:
        if shard := self._shards.pop(collection_name, None):
            shard.shard.close()
            shutil.rmtree(shard.path)
        return self._local.delete_collection(collection_name)


class Shard:
    """One collection. Its methods take the client's arguments."""

    def __init__(self, engine: Engine, path: Path, info: models.CollectionInfo) -> None:
        self.engine = engine
        self.path = path
        self.info = info
        self.has_pending_settings = False
        path.mkdir(parents=True)
        self.shard = edge.EdgeShard.create(str(path), build_shard_config(info, is_original_retired=False))

    def optimize(self) -> None:
        """Apply pending index settings, and run the optimizers to completion."""
        if self.has_pending_settings:
            self.shard.close()
            (self.path / "edge_config.json").unlink()
            config = build_shard_config(self.info, is_original_retired=self.engine.is_original_retired)
            self.shard = edge.EdgeShard.load(str(self.path), config)
            self.has_pending_settings = False
        started = time.perf_counter()
        while self.shard.optimize():
            pass
        self.engine.build_seconds += time.perf_counter() - started

    def get_collection(self, **options: Any) -> models.CollectionInfo:
        counts = self.shard.info()
        count_fields = ("points_count", "indexed_vectors_count", "segments_count")
        return self.info.model_copy(update={name: getattr(counts, name) for name in count_fields}, deep=True)

    def update_collection(self, **changes: Any) -> bool:
        config, vectors = self.info.config, get_dense_vectors(self.info)
        merged = (config.metadata or {}) | (changes.get("metadata") or {})
        config.metadata = {key: value for key, value in merged.items() if value is not None} or None
        for name, diff in (changes.get("vectors_config") or {}).items():
            graph = diff.hnsw_config and apply_diff(
                vectors[name].hnsw_config or diff.hnsw_config, diff.hnsw_config
            )
            apply_diff(vectors[name], diff.model_copy(update={"hnsw_config": graph}))
        apply_diff(config.hnsw_config, changes.get("hnsw_config"))
        apply_diff(config.optimizer_config, changes.get("optimizers_config"))
        apply_diff(config, {"quantization_config": changes.get("quantization_config")})
        index_settings = ("vectors_config", "hnsw_config", "optimizers_config", "quantization_config")
        self.has_pending_settings |= any(changes.get(name) for name in index_settings)
        # A server's optimizers run in the background. Here they run after slimvec's catch-up pass.
        is_catch_up_finished = any(
            key.startswith("slimvec:sweep") and entry is None for key, entry in merged.items()
        )
        if is_catch_up_finished or changes.get("optimizers_config"):
            self.optimize()
        return True

    def create_vector_name(
        self, vector_name: str, vector_name_config: models.DenseVectorNameConfig, **options: Any
    ) -> None:
        dense = vector_name_config.dense
        params = models.VectorParams(size=dense.size, distance=dense.distance, datatype=dense.datatype)
        self.info.config.params.vectors = get_dense_vectors(self.info) | {vector_name: params}
        distance = getattr(edge.Distance, dense.distance.value)
        self._apply_update(
            "create_dense_vector", vector_name, dense.size, distance, None, convert_datatype(params)
        )

    def delete_vector_name(self, vector_name: str, **options: Any) -> None:
        self.info.config.params.vectors = {
            name: params for name, params in get_dense_vectors(self.info).items() if name != vector_name
        }
        self._apply_update("delete_vector_name", vector_name)

    def upsert(self, points: list[models.PointStruct], **options: Any) -> None:
        self._apply_update(
            "upsert_points",
            [edge.Point(point.id, get_named_vectors(point.vector), point.payload) for point in points],
        )

    def update_vectors(
        self, points: list[models.PointVectors], update_filter: models.Filter | None = None, **options: Any
    ) -> None:
        vectors = [edge.PointVectors(point.id, get_named_vectors(point.vector)) for point in points]
        self._apply_update("update_vectors", vectors, convert_filter(update_filter))

    def delete(self, points_selector: Any, **options: Any) -> None:
        if isinstance(points_selector, models.FilterSelector):
            self._apply_update("delete_points_by_filter", convert_filter(points_selector.filter))
        else:
            self._apply_update("delete_points", getattr(points_selector, "points", points_selector))

    def delete_vectors(self, vectors: list[str], points: models.Filter | list[int], **options: Any) -> None:
        if isinstance(points, models.Filter):
            self._apply_update("delete_vectors_by_filter", convert_filter(points), vectors)
        else:
            self._apply_update("delete_vectors", points, vectors)

    def count(
        self, count_filter: models.Filter | None = None, exact: bool = True, **options: Any
    ) -> models.CountResult:
        return models.CountResult(
            count=self.shard.count(edge.CountRequest(exact, convert_filter(count_filter)))
        )

    def retrieve(self, ids: Any, with_payload: Any = True, with_vectors: Any = False, **options: Any) -> Any:
        return [convert_point(record) for record in self.shard.retrieve(ids, with_payload, with_vectors)]

    def scroll(
        self, scroll_filter: models.Filter | None = None, limit: int = 10, offset: Any = None, **options: Any
    ) -> Any:
        selectors = options.get("with_payload", True), options.get("with_vectors", False)
        records, next_offset = self.shard.scroll(
            edge.ScrollRequest(offset, limit, convert_filter(scroll_filter), *selectors)
        )
        return [convert_point(record) for record in records], None if next_offset is None else convert_id(
            next_offset
        )

    def query_points(self, **options: Any) -> SimpleNamespace:
        names = {"filter": "query_filter", "params": "search_params", "with_vector": "with_vectors"}
        fields = {name: options.get(names.get(name, name)) for name in models.QueryRequest.model_fields}
        return self._run_query(SimpleNamespace(**fields))

    def query_batch_points(
        self, requests: list[models.QueryRequest], **options: Any
    ) -> list[SimpleNamespace]:
        return [self._run_query(request) for request in requests]

    def _run_query(self, request: models.QueryRequest | SimpleNamespace) -> SimpleNamespace:
        selectors = {
            "with_payload": request.with_payload or False,
            "with_vector": request.with_vector or False,
        }
        translated = edge.QueryRequest(offset=request.offset, **selectors, **convert_query_node(request))
        started = time.perf_counter()
        hits = self.shard.query(translated)
        self.engine.query_seconds += time.perf_counter() - started
        return SimpleNamespace(
            points=[convert_point(hit, _SCORED_POINT_TEMPLATE, score=hit.score) for hit in hits]
        )

    def _apply_update(self, operation: str, *args: Any) -> None:
        try:
            self.shard.update(getattr(edge.UpdateOperation, operation)(*args))
        except Exception as error:
            if "No point with id" in str(error):  # a server responds with 404
                raise KeyError(str(error)) from None
            raise
