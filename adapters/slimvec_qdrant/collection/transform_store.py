"""Stores transforms in a side collection without vectors. Metadata is read too often to hold megabytes."""

import base64
import uuid

from qdrant_client import AsyncQdrantClient, QdrantClient, models

from slimvec.compression.transform import Transform
from slimvec.errors import FormatError
from slimvec.model.version import Version
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX

_CHUNK_CHARACTERS = 1 << 20  # of base64 text; below any request size limit
_SCROLL_PAGE_SIZE = 64

# The payload keys of a chunk are a stored format.
_VERSION_KEY = "version"
_CHUNK_COUNT_KEY = "pieces"
_DATA_KEY = "data"


async def resolve_side_collection(client: AsyncQdrantClient, collection: str) -> str:
    """Return the name of the side collection of `collection`, which may be an alias."""
    aliases = (await client.get_aliases()).aliases
    collection_by_alias = {alias.alias_name: alias.collection_name for alias in aliases}
    return collection_by_alias.get(collection, collection) + SIDE_COLLECTION_SUFFIX


def save_transform(
    client: QdrantClient,
    side_collection: str,
    version: Version,
    transform: Transform,
    *,
    replication_factor: int | None,
) -> None:
    """Store `transform` in chunks, and create `side_collection` if it does not exist."""
    if not client.collection_exists(side_collection):
        client.create_collection(
            side_collection,
            vectors_config={},
            shard_number=1,
            replication_factor=replication_factor,
            write_consistency_factor=replication_factor,
            optimizers_config=models.OptimizersConfigDiff(default_segment_number=1),
        )
    text = base64.b64encode(transform.to_bytes()).decode()
    chunks = [text[start : start + _CHUNK_CHARACTERS] for start in range(0, len(text), _CHUNK_CHARACTERS)]
    for chunk_index, chunk in enumerate(chunks):
        payload = {_VERSION_KEY: version.name, _CHUNK_COUNT_KEY: len(chunks), _DATA_KEY: chunk}
        point = models.PointStruct(id=_compute_chunk_id(version, chunk_index), vector={}, payload=payload)
        client.upsert(side_collection, points=[point], wait=True)


async def load_transform(client: AsyncQdrantClient, side_collection: str, version: Version) -> Transform:
    """Read the transform of `version`. Raise `FormatError` unless it has the hash in the state."""
    description = f"the transform of version {version.name} in the collection {side_collection!r}"
    chunks: list[str] = []
    chunk_count = 1
    try:
        while len(chunks) < chunk_count:
            chunk_id = _compute_chunk_id(version, len(chunks))
            [record] = await client.retrieve(side_collection, ids=[chunk_id], with_payload=True)
            payload = record.payload or {}
            chunks.append(payload[_DATA_KEY])
            chunk_count = payload[_CHUNK_COUNT_KEY]
        data = base64.b64decode("".join(chunks))
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(f"{description} is missing or truncated; run unshrink, then shrink") from error
    transform = Transform.from_bytes(data, name=description)
    if transform.id != version.transform:
        raise FormatError(f"{description} has the hash {transform.id}; expected {version.transform}")
    return transform


async def delete_transform(client: AsyncQdrantClient, side_collection: str, version: Version) -> None:
    """Delete every existing chunk of the transform of `version`."""
    if not await client.collection_exists(side_collection):
        return
    # Chunks are deleted by id, since strict mode can forbid a filter on a field without an index.
    chunk_ids = []
    offset = None
    while True:
        records, offset = await client.scroll(
            side_collection, limit=_SCROLL_PAGE_SIZE, offset=offset, with_payload=[_VERSION_KEY]
        )
        chunk_ids += [
            record.id for record in records if (record.payload or {}).get(_VERSION_KEY) == version.name
        ]
        if offset is None:
            break
    if chunk_ids:
        await client.delete(side_collection, points_selector=models.PointIdsList(points=chunk_ids), wait=True)


def _compute_chunk_id(version: Version, chunk_index: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{version.name}/{chunk_index}"))
