"""A client's view of a collection's vectors and versions, and the cache that keeps it current."""

import asyncio
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from qdrant_client import models

from slimvec.adapter.caching import CachedValue, CacheGroup
from slimvec.compression.transform import Transform
from slimvec.errors import UnsupportedFormatError
from slimvec.model.state import State
from slimvec_qdrant.collection.metadata import (
    EntryKind,
    get_code_vector_name,
    get_dense_vectors,
    get_user_vectors,
    has_custom_sharding,
    is_code_vector_name,
    read_entries,
    read_states,
)
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.collection.transform_store import load_transform
from slimvec_qdrant.driver.transport import Transport

logger = logging.getLogger("slimvec")

CACHE_TTL_SECONDS = 1.0


@dataclass(frozen=True)
class ShrunkVector:
    """A user's vector that has versions. `transforms` holds the readable ones, by code vector name."""

    name: str
    state: State
    transforms: dict[str, Transform]


@dataclass(frozen=True)
class CollectionLayout:
    """A snapshot of a collection's configuration. The default describes one that was never shrunk."""

    shrunk_vectors: dict[str, ShrunkVector] = field(default_factory=dict)
    code_vector_names: frozenset[str] = frozenset()
    user_vector_names: frozenset[str] = frozenset()  # dense and sparse
    point_count: int = 0
    limits: StrictModeLimits = field(default_factory=StrictModeLimits)
    payload_schema: dict[str, models.PayloadIndexInfo] = field(default_factory=dict)
    has_custom_sharding: bool = False


class LayoutCache:
    """The layouts of the collections that one client uses, each at most `CACHE_TTL_SECONDS` old."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._cache_group = CacheGroup()
        self._layout_by_collection: dict[str, CachedValue[CollectionLayout]] = {}
        self._logged_unreadable_codes: set[str] = set()
        # Keyed by process id too: a thread that does not exist in a forked child may hold the parent's lock.
        self._thread_locks: dict[tuple[int, str], threading.Lock] = defaultdict(threading.Lock)
        self._task_locks: dict[tuple[int, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def invalidate(self) -> None:
        """Expire every layout, since any name can be an alias of the collection that changed."""
        self._cache_group.invalidate()

    def wait_for_cache_expiry(self) -> None:
        """Sleep until every client has read the current state, and its earlier requests have completed."""
        if not self._transport.is_local:
            time.sleep(2 * CACHE_TTL_SECONDS)

    async def get_layout(self, collection: str, *, refresh: bool = False) -> CollectionLayout:
        """Return the layout of `collection`.

        If `get_collection` fails and `refresh` is false, return the previous layout, so that the
        caller's own request reports the failure.
        """
        cached = self._layout_by_collection.get(collection)
        if cached is None:
            ttl_seconds = 0 if self._transport.is_local else CACHE_TTL_SECONDS
            empty = CachedValue(CollectionLayout(), ttl_seconds, self._cache_group)
            cached = self._layout_by_collection.setdefault(collection, empty)
        if not refresh and not cached.is_expired:
            return cached.value
        return await self._reload_layout(collection, cached, refresh=refresh)

    async def run_with_layout[Result](
        self,
        collection: str,
        request: Callable[[CollectionLayout], Awaitable[Result]],
        *,
        refresh: bool = False,
    ) -> Result:
        """Return `request(layout)`. Retry once if it fails and a code vector of that layout was deleted."""
        layout = await self.get_layout(collection, refresh=refresh)
        try:
            return await request(layout)
        except Exception:
            if not await self.has_deleted_codes(collection, layout):
                raise
        return await request(await self.get_layout(collection))

    async def has_deleted_codes(self, collection: str, layout: CollectionLayout) -> bool:
        """Return whether a code vector of `layout` no longer exists."""
        if not layout.code_vector_names:
            return False
        self.invalidate()
        current_layout = await self.get_layout(collection)
        return not layout.code_vector_names <= current_layout.code_vector_names

    async def _reload_layout(
        self, collection: str, cached: CachedValue[CollectionLayout], *, refresh: bool
    ) -> CollectionLayout:
        async def load_layout(previous: CollectionLayout) -> CollectionLayout:
            try:
                info = await self._transport.async_client.get_collection(collection)
            except Exception:
                if refresh:
                    raise
                return previous
            return await self._build_layout(info, previous)

        async with self._lock_collection(collection):
            return await cached.get(load_layout, refresh=refresh)

    @asynccontextmanager
    async def _lock_collection(self, collection: str) -> AsyncIterator[None]:
        """Let one thread or task at a time load the layout of `collection`."""
        key = os.getpid(), collection
        if self._transport.is_blocking:
            with self._thread_locks[key]:
                yield
        else:
            async with self._task_locks[key]:
                yield

    async def _build_layout(
        self, info: models.CollectionInfo, previous: CollectionLayout
    ) -> CollectionLayout:
        dense_vectors = get_dense_vectors(info)
        shrunk_vectors = {}
        for name, state in read_states(info).items():
            if name not in dense_vectors or not state.written:
                continue
            previous_vector = previous.shrunk_vectors.get(name)
            loaded_transforms = previous_vector.transforms if previous_vector else {}
            transforms = await self._load_transforms(info, state, loaded_transforms)
            # An interrupted finalize or unshrink leaves the original index retired without the flag.
            is_retired = state.finalized or name in read_entries(info, EntryKind.ORIGINAL_INDEX)
            shrunk_vectors[name] = ShrunkVector(name, replace(state, finalized=is_retired), transforms)
        return CollectionLayout(
            shrunk_vectors=shrunk_vectors,
            code_vector_names=frozenset(filter(is_code_vector_name, dense_vectors)),
            user_vector_names=frozenset(
                [*get_user_vectors(info), *(info.config.params.sparse_vectors or ())]
            ),
            point_count=info.points_count or 0,
            limits=StrictModeLimits.from_info(info),
            payload_schema=info.payload_schema,
            has_custom_sharding=has_custom_sharding(info),
        )

    async def _load_transforms(
        self, info: models.CollectionInfo, state: State, loaded_transforms: Mapping[str, Transform]
    ) -> dict[str, Transform]:
        """Return the readable transforms of `state` by code vector name, reusing `loaded_transforms`."""
        side_collections = read_entries(info, EntryKind.SIDE_COLLECTION)
        transforms = {}
        for version in state.written:
            name = get_code_vector_name(version)
            if name not in get_dense_vectors(info):
                continue
            try:
                transforms[name] = loaded_transforms.get(name) or await load_transform(
                    self._transport.async_client, side_collections[version.name], version
                )
            except UnsupportedFormatError:
                raise
            except Exception as error:
                # A snapshot was restored without its side collection, or a token has no access to that.
                if name not in self._logged_unreadable_codes:
                    self._logged_unreadable_codes.add(name)
                    logger.warning(
                        "using exact search, since the transform of %s is unreadable: %s", name, error
                    )
        return transforms
