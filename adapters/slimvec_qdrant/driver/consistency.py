"""Read-your-writes consistency for collection metadata.

In a cluster, `update_collection` returns once one peer has applied it, and `get_collection` is served by any
peer that holds a shard. A coordinator that acted on a stale response could write an earlier state back.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from qdrant_client import models

from slimvec.adapter.waiting import wait_until
from slimvec.errors import StateError

MAX_PEER_LAG_SECONDS = 30.0

type _Fingerprint = str | bool | None


class MetadataWriteTracker:
    """Records the metadata that the lock holder wrote to one collection, to detect stale reads."""

    def __init__(self, collection: str) -> None:
        self._collection = collection
        self._fingerprint_by_key: dict[str, _Fingerprint] = {}

    @contextmanager
    def record_write(self, metadata: Mapping[str, Any]) -> Iterator[None]:
        """Expect `metadata` in later reads, if the enclosed write succeeds."""
        fingerprints = {key: _compute_fingerprint(entry) for key, entry in metadata.items()}
        for key, fingerprint in fingerprints.items():
            if self._fingerprint_by_key.get(key) != fingerprint:
                self._fingerprint_by_key.pop(key, None)  # either value is valid until the write returns
        yield
        self._fingerprint_by_key |= fingerprints

    def read_consistent_info(self, read_info: Callable[[], models.CollectionInfo]) -> models.CollectionInfo:
        """Repeat `read_info` until its result reflects every recorded write."""
        deadline = time.monotonic() + MAX_PEER_LAG_SECONDS
        info: models.CollectionInfo

        def is_consistent() -> bool:
            nonlocal info
            expected = self._fingerprint_by_key.copy()
            info = read_info()
            metadata = info.config.metadata or {}
            if all(_compute_fingerprint(metadata.get(key)) == value for key, value in expected.items()):
                return True
            if time.monotonic() < deadline:
                return False
            raise StateError(
                f"{self._collection!r} lacks this run's metadata after {MAX_PEER_LAG_SECONDS:g} s: "
                "another slimvec run took over while this one stalled, or a cluster peer lags; "
                "run the command again later"
            )

        wait_until(is_consistent, lambda: f"a Qdrant peer to apply the latest change to {self._collection!r}")
        return info


def _compute_fingerprint(entry: Mapping[str, object] | None) -> _Fingerprint:
    """Return an entry's string value. A counter or a settings object is compared by its presence alone."""
    if entry is None:
        return None
    value = entry["value"]
    return value if isinstance(value, str) else True
