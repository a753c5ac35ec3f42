"""Caches database metadata for a short time, so that most calls need no extra round trip."""

import math
import time
from collections.abc import Awaitable, Callable


class CacheGroup:
    """Invalidates several `CachedValue` instances at once."""

    def __init__(self) -> None:
        self.generation = object()

    def invalidate(self) -> None:
        """Expire every value of the group, including those that are being loaded."""
        self.generation = object()


class CachedValue[T]:
    """A value that expires `ttl_seconds` after its load started. A TTL of 0 disables caching."""

    def __init__(self, initial_value: T, ttl_seconds: float, group: CacheGroup | None = None) -> None:
        self.ttl_seconds = ttl_seconds
        self._group = group or CacheGroup()
        # One tuple, so that another thread never sees a new load time with an old value.
        self._entry = initial_value, -math.inf, self._group.generation

    @property
    def value(self) -> T:
        """The latest value, even if it has expired."""
        return self._entry[0]

    @property
    def is_expired(self) -> bool:
        """Whether `get` would load the value again."""
        _, load_time, generation = self._entry
        return generation is not self._group.generation or time.monotonic() - load_time >= self.ttl_seconds

    def invalidate(self) -> None:
        """Expire this value only."""
        self._entry = self.value, -math.inf, self._group.generation

    async def get(self, load: Callable[[T], Awaitable[T]], *, refresh: bool = False) -> T:
        """Return the value. If it has expired or `refresh` is true, replace it with `load(old value)`."""
        if not refresh and not self.is_expired:
            return self.value
        load_time, generation = time.monotonic(), self._group.generation
        value = await load(self.value)
        self._entry = value, load_time, generation
        return value
