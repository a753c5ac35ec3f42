"""Waits for Qdrant's optimizers. Only time in which none is running counts against `lock_timeout`."""

import time

from qdrant_client import QdrantClient, models

from slimvec.adapter.waiting import get_wait_policy, poll_until
from slimvec.errors import BackendError
from slimvec.model.progress import ProgressCallback
from slimvec_qdrant.collection import layout
from slimvec_qdrant.driver.server_version import DELETE_FIX_RELEASE

_REQUIRED_CLEARED_BACKLOGS = 3  # the backfill's backlog, and then the writes that arrived meanwhile
_MIN_GREEN_TTL_FRACTION = 0.5  # the status is also green just before an optimizer starts


def wait_for_idle_optimizers(client: QdrantClient, collection: str, server_version: str) -> None:
    """Return once no optimization of `collection` is running or queued."""
    monitor = _OptimizerMonitor(client, collection)
    blocker = (
        f"the optimizers of {collection!r} to be idle, as Qdrant {server_version} would otherwise restore "
        f"deleted points (pause the writes, or upgrade to {DELETE_FIX_RELEASE})"
    )

    def is_idle() -> bool:
        if client.get_collection(collection).status != models.CollectionStatus.YELLOW:
            return True
        if monitor.poll_optimizations():
            get_wait_policy().progress(f"waiting for {blocker}", 0, None)
        monitor.check_timeout(blocker)
        return False

    poll_until(is_idle)


def wait_for_indexing(client: QdrantClient, collection: str, progress: ProgressCallback) -> None:
    """Return once the optimizers are idle or, under continuous writes, have cleared several backlogs."""
    monitor = _OptimizerMonitor(client, collection)
    green_start_time: float | None = None

    def is_indexed() -> bool:
        nonlocal green_start_time
        info = client.get_collection(collection)
        if info.status == models.CollectionStatus.RED:
            raise BackendError(f"Qdrant failed to index {collection!r}: {info.optimizer_status}")
        progress("index", 0, None)
        if info.status == models.CollectionStatus.GREEN:
            monitor.last_active_time = now = time.monotonic()
            green_start_time = green_start_time or now
            return now - green_start_time >= _MIN_GREEN_TTL_FRACTION * layout.CACHE_TTL_SECONDS
        green_start_time = None
        if info.status == models.CollectionStatus.GREY:  # after a restart, optimizers wait for an update
            client.update_collection(collection, optimizers_config=models.OptimizersConfigDiff())
        else:
            monitor.poll_optimizations()
        monitor.check_timeout(f"Qdrant to start an optimizer for {collection!r}")
        return monitor.cleared_backlog_count >= _REQUIRED_CLEARED_BACKLOGS

    poll_until(is_indexed)


class _OptimizerMonitor:
    """Tracks when one collection's optimizers last ran, and how many backlogs they have cleared."""

    def __init__(self, client: QdrantClient, collection: str) -> None:
        self.last_active_time = time.monotonic()
        self.cleared_backlog_count = 0
        self._client = client
        self._collection = collection
        self._backlog_segment_ids: set[str] = set()

    def poll_optimizations(self) -> bool:
        """Update the attributes, and return whether an optimization is running."""
        response = self._client.get_optimizations(self._collection, with_=["queued"])
        segment_ids = {str(segment.uuid) for job in response.running for segment in job.segments}
        segment_ids |= {str(segment.uuid) for job in response.queued or () for segment in job.segments}
        if not segment_ids & self._backlog_segment_ids:
            if self._backlog_segment_ids:
                self.cleared_backlog_count += 1
            self._backlog_segment_ids = segment_ids
        if response.running:
            self.last_active_time = time.monotonic()
        return bool(response.running)

    def check_timeout(self, blocker: str) -> None:
        """Report `blocker`. Raise `BackendError` if no optimizer has run for `lock_timeout` seconds."""
        get_wait_policy().report_blocker(blocker, time.monotonic() - self.last_active_time)
