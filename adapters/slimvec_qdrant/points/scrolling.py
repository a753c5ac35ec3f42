"""Scrolls a whole collection, one shard key at a time, since the same id can exist under several."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from qdrant_client import QdrantClient, models

from slimvec_qdrant.collection.metadata import has_custom_sharding
from slimvec_qdrant.collection.strict_mode import StrictModeLimits

MAX_FLOATS_PER_REQUEST = 400_000  # as JSON, well below Qdrant's request limit of 32 MB
_MAX_POINTS_PER_REQUEST = 1024


class Page(NamedTuple):
    """Points of one shard key, and the cursor that resumes at the first of them."""

    records: list[models.Record]
    shard_key: models.ShardKey | None
    cursor: str


def compute_page_size(floats_per_point: int, limits: StrictModeLimits) -> int:
    """Return the number of points in one read or write request."""
    point_count = max(1, MAX_FLOATS_PER_REQUEST // floats_per_point)
    return min(point_count, _MAX_POINTS_PER_REQUEST, limits.max_query_limit, limits.max_upsert_batch_size)


def sort_shard_keys(response: models.ShardKeysResponse) -> list[models.ShardKey | None]:
    """Return the keys of a `list_shard_keys` response in cursor order."""
    return sorted((entry.key for entry in response.shard_keys or ()), key=json.dumps)


def scroll_pages(
    client: QdrantClient,
    collection: str,
    *,
    floats_per_point: int,
    with_payload: bool | list[str],
    with_vectors: bool | list[str],
    scroll_filter: models.Filter | None = None,
    cursor: str | None = None,
) -> Iterator[Page]:
    """Yield every point that matches `scroll_filter`, from `cursor` on."""
    info = client.get_collection(collection)
    page_size = compute_page_size(floats_per_point, StrictModeLimits.from_info(info))
    shard_keys = sort_shard_keys(client.list_shard_keys(collection)) if has_custom_sharding(info) else [None]
    start_key, start_offset = json.loads(cursor) if cursor else ("", None)
    for shard_key in shard_keys:
        serialized_key = json.dumps(shard_key)
        if serialized_key < start_key:
            continue
        offset = start_offset if serialized_key == start_key else None
        while True:
            page_cursor = json.dumps([serialized_key, offset])
            records, offset = client.scroll(
                collection,
                scroll_filter=scroll_filter,
                limit=page_size,
                offset=offset,
                with_payload=with_payload,
                with_vectors=with_vectors,
                shard_key_selector=shard_key,
            )
            if records:
                yield Page(records, shard_key, page_cursor)
            if offset is None:
                break
