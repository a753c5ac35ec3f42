"""slimvec's entries in a collection's metadata, and the names of its vectors and side collection.

An entry's key is `slimvec:KIND:NAME`. Qdrant merges metadata key by key, so each entry is written
atomically and independently of the others.
"""

import re
from enum import StrEnum
from typing import Any

from qdrant_client import models

from slimvec.errors import FormatError, validate_format_version
from slimvec.model.state import State
from slimvec.model.version import Version

ENTRY_FORMAT = 1
KEY_PREFIX = "slimvec:"
SIDE_COLLECTION_SUFFIX = "__slimvec"

type MetadataUpdate = dict[str, dict[str, object] | None]

is_code_vector_name = re.compile(r"slimvec_v[0-9]+_[0-9a-f]{12}").fullmatch


class EntryKind(StrEnum):
    """The KIND of an entry's key. Each comment gives the NAME, if there is one, and the value."""

    STATE = "state"  # vector: the lifecycle state as JSON
    ORIGINAL_INDEX = "original"  # vector: the index settings that finalize replaced
    SIDE_COLLECTION = "store"  # version: the collection that stores its transform
    CATCH_UP = "sweep"  # version: true while the catch-up pass after the backfill runs
    INDEXING_THRESHOLD = "threshold"  # the indexing_threshold to restore
    LOCK = "lock"  # token: a coordinator's heartbeat counter
    COPY_PLACEHOLDER = "placeholder"  # true if the collection was created as a copy's target
    COPIED_VECTOR = "copied"  # the default vector of a copied collection


def get_code_vector_name(version: Version) -> str:
    """Return the name of the vector that stores the codes of `version`."""
    return f"slimvec_{version.name}"


def build_entry(kind: EntryKind, name: str, value: object) -> MetadataUpdate:
    """Return the metadata update that sets an entry, or deletes it if `value` is None."""
    entry = None if value is None else {"format": ENTRY_FORMAT, "value": value}
    return {f"{KEY_PREFIX}{kind}:{name}": entry}


def read_entries(info: models.CollectionInfo, kind: EntryKind) -> dict[str, Any]:
    """Return the JSON values of the entries of one `kind`, by name."""
    prefix = f"{KEY_PREFIX}{kind}:"
    values = {}
    for key, entry in (info.config.metadata or {}).items():
        if not key.startswith(prefix) or entry is None:
            continue
        description = f"the collection's metadata {key!r}"
        if not isinstance(entry, dict) or not {"format", "value"} <= entry.keys():
            raise FormatError(f"{description} is corrupt: {entry!r:.60}")
        validate_format_version(description, entry["format"], ENTRY_FORMAT)
        values[key.removeprefix(prefix)] = entry["value"]
    return values


def read_states(info: models.CollectionInfo) -> dict[str, State]:
    """Return the lifecycle state of each vector that has one."""
    return {vector: State.from_json(text) for vector, text in read_entries(info, EntryKind.STATE).items()}


def get_dense_vectors(info: models.CollectionInfo) -> dict[str, models.VectorParams]:
    """Return every dense vector by name, including code vectors. The unnamed vector's name is ""."""
    vectors = info.config.params.vectors
    return {"": vectors} if isinstance(vectors, models.VectorParams) else dict(vectors or {})


def get_user_vectors(info: models.CollectionInfo) -> dict[str, models.VectorParams]:
    """Return the dense vectors by name, without code vectors."""
    return {name: params for name, params in get_dense_vectors(info).items() if not is_code_vector_name(name)}


def has_custom_sharding(info: models.CollectionInfo) -> bool:
    """Return whether the collection's points are partitioned by shard keys."""
    return info.config.params.sharding_method == models.ShardingMethod.CUSTOM
