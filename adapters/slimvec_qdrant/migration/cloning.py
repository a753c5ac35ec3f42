"""Copies a Qdrant collection with every vector, payload, payload index, shard key and setting.

Qdrant has no change feed, so the copy is compared with the source afterward. There is no cursor: the target
must hold a subset of the source, and a second run writes the points that it lacks.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel
from qdrant_client import models

from slimvec.errors import StateError
from slimvec.model.progress import ProgressCallback
from slimvec_qdrant.collection.metadata import (
    EntryKind,
    MetadataUpdate,
    build_entry,
    get_dense_vectors,
    has_custom_sharding,
    read_entries,
)
from slimvec_qdrant.collection.original_index import build_unshrunk_info
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.migration.admin import CollectionAdmin
from slimvec_qdrant.points.codes import get_named_vectors, remove_codes
from slimvec_qdrant.points.scrolling import Page, compute_page_size, scroll_pages, sort_shard_keys

# Upper estimates of the vectors per vector name, which determine the size of a request.
_VECTORS_PER_MULTIVECTOR = 128
_VECTORS_PER_DENSE_VECTOR = 2  # the full vector and its code
# Qdrant normalizes a cosine vector on every write, which can change its last digit, in float16 too.
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-7
_UPDATE_ONLY_PARAMS = ("read_fan_out_factor", "read_fan_out_delay_ms")  # create_collection lacks these


class _Schema(NamedTuple):
    dense_vectors: dict[str, tuple[int, str]]  # dimension and distance, by name
    sparse_vectors: list[str]
    sharding_method: str


def clone_collection(
    source: CollectionAdmin, target: CollectionAdmin, vector_name: str, progress: ProgressCallback
) -> None:
    """Copy `source` to `target` without slimvec's codes, and make `vector_name` the copy's default vector."""
    info = build_unshrunk_info(source.get_info())
    floats_per_point = _estimate_floats_per_point(info)
    if not _is_subset(target, source, floats_per_point):
        raise StateError(
            f"the target {target.collection!r} holds points that the source does not; "
            "copy to a new collection, or delete this one first"
        )
    _prepare_target(source, target, info, vector_name)
    copied_count = 0
    batch_size = compute_page_size(floats_per_point, StrictModeLimits.from_info(target.get_info()))
    for page in _scroll_without_codes(source, floats_per_point, ids_only=False):
        _copy_missing_points(page, target, batch_size)
        copied_count += len(page.records)
        progress("copy", copied_count, max(copied_count, info.points_count or 0))
    is_complete = _is_subset(source, target, floats_per_point)
    if not is_complete or not _is_subset(target, source, floats_per_point, ids_only=True):
        raise StateError(
            f"the source {source.collection!r} changed during the copy; pause its writers, delete the copy "
            f"{target.collection!r}, and run the command again"
        )


def _estimate_floats_per_point(info: models.CollectionInfo) -> int:
    return 1 + sum(
        params.size * (_VECTORS_PER_MULTIVECTOR if params.multivector_config else _VECTORS_PER_DENSE_VECTOR)
        for params in get_dense_vectors(info).values()
    )


def _prepare_target(
    source: CollectionAdmin, target: CollectionAdmin, source_info: models.CollectionInfo, vector_name: str
) -> None:
    """Give `target` the settings, shard keys and payload indexes of `source`."""
    client, name = target.client, target.collection
    target_info = target.get_info()
    if read_entries(target_info, EntryKind.COPY_PLACEHOLDER) and not client.scroll(name, limit=1)[0]:
        metadata = build_entry(EntryKind.COPIED_VECTOR, "", vector_name)
        for token, counter in read_entries(target_info, EntryKind.LOCK).items():
            metadata |= build_entry(EntryKind.LOCK, token, counter)
        client.delete_collection(name)
        _create_collection(target, source_info.config, metadata)
        target_info = target.get_info()
    elif (target_schema := _get_schema(build_unshrunk_info(target_info))) != _get_schema(source_info):
        raise StateError(
            f"the target {name!r} has the vectors and sharding {tuple(target_schema)}, and the source "
            f"{tuple(_get_schema(source_info))}; copy to a new collection"
        )
    if has_custom_sharding(source_info):
        _copy_shard_keys(source, target)
    for field_name, index in source_info.payload_schema.items():
        if field_name not in target_info.payload_schema:
            field_schema = index.params or index.data_type
            client.create_payload_index(name, field_name=field_name, field_schema=field_schema, wait=True)


def _create_collection(
    target: CollectionAdmin, config: models.CollectionConfig, metadata: MetadataUpdate
) -> None:
    settings: dict[str, Any] = dict(config.params) | {
        "hnsw_config": _convert_config(models.HnswConfigDiff, config.hnsw_config),
        "optimizers_config": _convert_config(models.OptimizersConfigDiff, config.optimizer_config),
        "wal_config": _convert_config(models.WalConfigDiff, config.wal_config),
        "strict_mode_config": _convert_config(models.StrictModeConfig, config.strict_mode_config),
        "quantization_config": config.quantization_config,
        "rescoring_strategy": getattr(config, "rescoring_strategy", None),
        "metadata": (config.metadata or {}) | metadata,
    }
    settings["vectors_config"] = settings.pop("vectors")
    settings["sparse_vectors_config"] = settings.pop("sparse_vectors")
    settings = {name: value for name, value in settings.items() if value is not None}
    update_only_settings = {name: settings.pop(name) for name in _UPDATE_ONLY_PARAMS if name in settings}
    target.client.create_collection(target.collection, **settings)
    if update_only_settings:
        params = models.CollectionParamsDiff(**update_only_settings)
        target.client.update_collection(target.collection, collection_params=params)


def _copy_shard_keys(source: CollectionAdmin, target: CollectionAdmin) -> None:
    cluster = source.client.collection_cluster_info(source.collection)
    key_by_shard_id = {shard.shard_id: shard.shard_key for shard in cluster.local_shards}
    key_by_shard_id |= {shard.shard_id: shard.shard_key for shard in cluster.remote_shards}
    existing_keys = sort_shard_keys(target.client.list_shard_keys(target.collection))
    for shard_key, shard_count in Counter(key_by_shard_id.values()).items():
        if shard_key is not None and shard_key not in existing_keys:
            target.client.create_shard_key(target.collection, shard_key=shard_key, shards_number=shard_count)


def _convert_config(model_class: type[BaseModel], config: BaseModel | None) -> BaseModel | None:
    return config and model_class.model_validate(config.model_dump(exclude_none=True))


def _get_schema(info: models.CollectionInfo) -> _Schema:
    params = info.config.params
    return _Schema(
        {name: (vector.size, vector.distance.value) for name, vector in get_dense_vectors(info).items()},
        sorted(params.sparse_vectors or ()),
        (params.sharding_method or models.ShardingMethod.AUTO).value,
    )


def _copy_missing_points(page: Page, target: CollectionAdmin, batch_size: int) -> None:
    existing_records = _retrieve_page(target, page, ids_only=True)
    points = [
        models.PointStruct.model_construct(
            id=record.id, vector=get_named_vectors(record.vector), payload=record.payload
        )
        for record in page.records
        if record.id not in existing_records
    ]
    for batch in batched(points, batch_size, strict=False):
        target.upsert_with_codes(list(batch), page.shard_key)


def _scroll_without_codes(admin: CollectionAdmin, floats_per_point: int, *, ids_only: bool) -> Iterator[Page]:
    for page in scroll_pages(
        admin.client,
        admin.collection,
        floats_per_point=floats_per_point,
        with_payload=not ids_only,
        with_vectors=not ids_only,
    ):
        remove_codes(page.records)
        yield page


def _retrieve_page(
    admin: CollectionAdmin, page: Page, *, ids_only: bool
) -> dict[models.ExtendedPointId, models.Record]:
    """Return the points of `admin` that have the ids and shard key of another collection's `page`."""
    client, layout = admin.client, admin.get_layout()
    shard_keys = (
        sort_shard_keys(client.list_shard_keys(admin.collection)) if layout.has_custom_sharding else [None]
    )
    if page.shard_key not in shard_keys:
        return {}
    records = []
    for batch in batched(page.records, min(len(page.records), layout.limits.max_query_limit), strict=False):
        records += client.retrieve(
            admin.collection,
            ids=[record.id for record in batch],
            with_payload=not ids_only,
            with_vectors=not ids_only,
            shard_key_selector=page.shard_key,
        )
    remove_codes(records)
    return {record.id: record for record in records}


def _is_subset(
    subset: CollectionAdmin, superset: CollectionAdmin, floats_per_point: int, *, ids_only: bool = False
) -> bool:
    """Return whether every point of `subset` is also in `superset`."""
    for page in _scroll_without_codes(subset, floats_per_point, ids_only=ids_only):
        record_by_id = _retrieve_page(superset, page, ids_only=ids_only)
        for record in page.records:
            if record.id not in record_by_id or not _are_records_equal(record, record_by_id[record.id]):
                return False
    return True


def _are_records_equal(left: models.Record, right: models.Record) -> bool:
    left_vectors, right_vectors = get_named_vectors(left.vector), get_named_vectors(right.vector)
    if (left.payload or {}) != (right.payload or {}) or left_vectors.keys() != right_vectors.keys():
        return False
    return all(_are_vectors_equal(vector, right_vectors[name]) for name, vector in left_vectors.items())


def _are_vectors_equal(left: object, right: object) -> bool:
    if left == right:
        return True
    if not isinstance(left, list) or not isinstance(right, list) or np.shape(left) != np.shape(right):
        return False
    return bool(np.allclose(left, right, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE))
