"""The full vectors' index settings, which `finalize` saves and disables, and `unshrink` restores.

A vector cannot opt out of collection-level quantization. `finalize` therefore disables it, and copies it
to the other vectors that inherited it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypedDict

from qdrant_client import models

from slimvec_qdrant.collection.metadata import (
    KEY_PREFIX,
    EntryKind,
    MetadataUpdate,
    build_entry,
    get_code_vector_name,
    get_dense_vectors,
    get_user_vectors,
    read_entries,
    read_states,
)

_SAVED_FIELDS = {"hnsw_config", "quantization_config", "on_disk", "memory"}
_DISABLED = models.Disabled.DISABLED


class IndexUpdate(TypedDict):
    """Arguments of `update_collection`."""

    vectors_config: dict[str, models.VectorParamsDiff]
    quantization_config: models.QuantizationConfigDiff | None


class Retirement(NamedTuple):
    """The two writes of `finalize`, in order."""

    saved_settings: MetadataUpdate
    index_update: IndexUpdate


@dataclass(frozen=True)
class _SavedIndex:
    """The value of an `ORIGINAL_INDEX` entry. Settings are in their JSON form."""

    vector_settings: dict[str, Any]
    collection_quantization: dict[str, Any] | None
    inheriting_vectors: list[str]

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        return cls(value["vector"], value["shared"], value["heirs"])

    def build_entry(self, vector_name: str) -> MetadataUpdate:
        value = {
            "vector": self.vector_settings,
            "shared": self.collection_quantization,
            "heirs": self.inheriting_vectors,
        }
        return build_entry(EntryKind.ORIGINAL_INDEX, vector_name, value)

    def parse_vector_settings(self) -> models.VectorParamsDiff:
        return models.VectorParamsDiff(**self.vector_settings)

    def parse_collection_quantization(self) -> models.QuantizationConfigDiff | None:
        settings = {"quantization_config": self.collection_quantization}
        return models.VectorParamsDiff.model_validate(settings).quantization_config

    def merge_vector_settings(self, diff: models.VectorParamsDiff | None) -> Self:
        changes = diff.model_dump(mode="json", exclude_none=True) if diff else {}
        if "hnsw_config" in changes:
            changes["hnsw_config"] = self.vector_settings.get("hnsw_config", {}) | changes["hnsw_config"]
        merged = self.vector_settings | changes
        enabled = {field: value for field, value in merged.items() if value != _DISABLED.value}
        return replace(self, vector_settings=enabled)


def build_retirement(info: models.CollectionInfo, vector_name: str) -> Retirement:
    """Return the writes that save the index settings of `vector_name` and then free its RAM."""
    quantization = info.config.quantization_config
    inheriting_vectors = _list_inheriting_vectors(info, vector_name) if quantization else []
    params = get_dense_vectors(info)[vector_name]
    saved = _read_saved_indexes(info).get(vector_name) or _SavedIndex(
        vector_settings=params.model_dump(mode="json", include=_SAVED_FIELDS, exclude_none=True),
        collection_quantization=_serialize_quantization(quantization),
        inheriting_vectors=inheriting_vectors,
    )
    diffs = {name: models.VectorParamsDiff(quantization_config=quantization) for name in inheriting_vectors}
    diffs[vector_name] = models.VectorParamsDiff(
        hnsw_config=models.HnswConfigDiff(m=0, payload_m=0),
        quantization_config=_DISABLED,
        memory=models.Memory.COLD,
    )
    update = IndexUpdate(vectors_config=diffs, quantization_config=_DISABLED if quantization else None)
    return Retirement(saved.build_entry(vector_name), update)


def build_restoration(info: models.CollectionInfo, vector_name: str) -> IndexUpdate | None:
    """Return the update that undoes a retirement. Qdrant cannot unset a setting, so defaults are explicit."""
    saved_indexes = _read_saved_indexes(info)
    if (saved := saved_indexes.get(vector_name)) is None:
        return None
    params = saved.parse_vector_settings()
    quantization = saved.parse_collection_quantization()
    hnsw_config = params.hnsw_config or models.HnswConfigDiff()
    m = _get_first_non_none(hnsw_config.m, info.config.hnsw_config.m)
    payload_m = _get_first_non_none(hnsw_config.payload_m, info.config.hnsw_config.payload_m, m)
    is_last_retired = len(saved_indexes) == 1  # another retired vector would inherit the quantization
    diffs = {}
    if is_last_retired:
        for name in get_dense_vectors(info).keys() & saved.inheriting_vectors:
            diffs[name] = models.VectorParamsDiff(quantization_config=_DISABLED)
    diffs[vector_name] = models.VectorParamsDiff(
        hnsw_config=hnsw_config.model_copy(update={"m": m, "payload_m": payload_m}),
        quantization_config=params.quantization_config or (None if is_last_retired else quantization),
        on_disk=params.on_disk,
        memory=params.memory or (models.Memory.COLD if params.on_disk else models.Memory.CACHED),
    )
    return IndexUpdate(vectors_config=diffs, quantization_config=quantization if is_last_retired else None)


def build_unshrunk_info(info: models.CollectionInfo) -> models.CollectionInfo:
    """Return `info` without slimvec's vectors and metadata, and with the saved index settings."""
    config = info.config
    metadata = config.metadata or {}
    user_metadata = {key: value for key, value in metadata.items() if not key.startswith(KEY_PREFIX)}
    if isinstance(config.params.vectors, models.VectorParams) and user_metadata == metadata:
        return info
    vectors = get_user_vectors(info)
    quantization: models.QuantizationConfigDiff | None = config.quantization_config
    for vector_name, saved in _read_saved_indexes(info).items():
        quantization = quantization or saved.parse_collection_quantization()
        for name in vectors.keys() & saved.inheriting_vectors:
            vectors[name] = vectors[name].model_copy(update={"quantization_config": None})
        if vector_name in vectors:
            saved_params = saved.parse_vector_settings()
            saved_fields = {field: getattr(saved_params, field) for field in _SAVED_FIELDS}
            vectors[vector_name] = vectors[vector_name].model_copy(update=saved_fields)
    indexed_count = info.indexed_vectors_count
    if indexed_count and len(vectors) < len(get_dense_vectors(info)):
        vectors_per_point = len(vectors) + len(config.params.sparse_vectors or ())
        indexed_count = min(indexed_count, (info.points_count or 0) * vectors_per_point)
    vectors_config = vectors[""] if vectors.keys() == {""} else vectors or config.params.vectors
    config_changes = {
        "params": config.params.model_copy(update={"vectors": vectors_config}),
        "metadata": user_metadata or None,
        "quantization_config": quantization,
    }
    config = config.model_copy(update=config_changes)
    return info.model_copy(update={"config": config, "indexed_vectors_count": indexed_count})


def rewrite_collection_update(info: models.CollectionInfo, arguments: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the `arguments` of a user's `update_collection`.

    HNSW settings also apply to the codes. Settings for a retired index are saved rather than applied.
    """
    states = read_states(info)
    saved_indexes = _read_saved_indexes(info)
    requested_diffs = arguments.get("vectors_config") or {}
    if not states or not isinstance(requested_diffs, dict):
        return arguments
    diffs = {name: models.VectorParamsDiff.model_validate(diff) for name, diff in requested_diffs.items()}
    for vector_name in states.keys() & diffs.keys():
        if hnsw_config := diffs[vector_name].hnsw_config:
            code_hnsw_config = hnsw_config.model_copy(update={"full_scan_threshold": None})
            code_vector_names = map(get_code_vector_name, states[vector_name].written)
            for name in get_dense_vectors(info).keys() & code_vector_names:
                diffs[name] = models.VectorParamsDiff(hnsw_config=code_hnsw_config)
    metadata = dict(arguments.get("metadata") or {})
    quantization = arguments.get("quantization_config")
    for vector_name, saved in saved_indexes.items():
        saved = saved.merge_vector_settings(diffs.pop(vector_name, None))
        if quantization:
            candidates = {*saved.inheriting_vectors, *_list_inheriting_vectors(info, vector_name)}
            inheriting_vectors = sorted(candidates - requested_diffs.keys())
            for name in inheriting_vectors:
                diffs[name] = models.VectorParamsDiff(quantization_config=quantization)
            saved = _SavedIndex(
                saved.vector_settings, _serialize_quantization(quantization), inheriting_vectors
            )
        metadata |= saved.build_entry(vector_name)
    return arguments | {
        "vectors_config": diffs or None,
        "quantization_config": None if saved_indexes else quantization,
        "metadata": metadata or None,
    }


def _read_saved_indexes(info: models.CollectionInfo) -> dict[str, _SavedIndex]:
    entries = read_entries(info, EntryKind.ORIGINAL_INDEX)
    return {vector_name: _SavedIndex.from_json(value) for vector_name, value in entries.items()}


def _list_inheriting_vectors(info: models.CollectionInfo, vector_name: str) -> list[str]:
    """Return the user's other vectors that inherit the collection's quantization."""
    retired_names = {vector_name, *read_entries(info, EntryKind.ORIGINAL_INDEX)}
    return [
        name
        for name, params in get_user_vectors(info).items()
        if name not in retired_names and params.quantization_config is None
    ]


def _serialize_quantization(config: models.QuantizationConfigDiff | None) -> dict[str, Any] | None:
    if config is None or isinstance(config, str):  # Disabled is a string enum
        return None
    return config.model_dump(mode="json", exclude_none=True)


def _get_first_non_none(*values: int | None) -> int | None:
    return next((value for value in values if value is not None), None)
