"""Detects points without a code, which the upserts of plain clients produce."""

import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass

from slimvec.errors import StateError
from slimvec_qdrant.collection import layout as layout_module
from slimvec_qdrant.collection.layout import CollectionLayout
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.driver.errors import ACCESS_DENIED_STATUS_CODES, get_status_code
from slimvec_qdrant.points.repair import CodeRepairer

logger = logging.getLogger("slimvec")

MAX_POINTS_ALWAYS_SCANNED = 2_000  # up to this size, a scan in every search has a negligible cost
_POINTS_CHECKED_PER_TTL = 1_000_000  # a check scans every point, so a larger collection is checked less often
_MAX_REPAIRS_PER_CHECK = 128  # a check runs within a search
_EARLY_CHECK_FRACTION = 0.8  # of the interval, so that concurrent searches can rely on the previous check
_BACKLOG_ADVANCE_FRACTION = 0.6  # of the TTL, by which the next check is advanced if repairs remain


@dataclass
class _CheckHistory:
    last_check_time: float = -math.inf
    last_clean_check_time: float = -math.inf  # the start of the latest check that found no missing code
    has_found_missing_codes: bool = False
    is_repair_denied: bool = False


class MissingCodeMonitor:
    """One client's record of which versions may have points without a code."""

    def __init__(self) -> None:
        self._history_by_code_vector: dict[tuple[str, str], _CheckHistory] = defaultdict(_CheckHistory)

    async def may_have_missing_codes(
        self, repairer: CodeRepairer, layout: CollectionLayout, *, repair: bool
    ) -> bool:
        """Return whether a search must also scan the points without a code. Run a check if one is due."""
        history = self._history_by_code_vector[repairer.collection, repairer.code_vector_name]
        now = time.monotonic()
        interval = layout_module.CACHE_TTL_SECONDS * max(1.0, layout.point_count / _POINTS_CHECKED_PER_TTL)
        if now - history.last_check_time > _EARLY_CHECK_FRACTION * interval and not history.is_repair_denied:
            history.last_check_time = now
            try:
                await _check_codes(repairer, layout.limits, history, repair=repair)
            except Exception as error:
                is_denied = (
                    isinstance(error, StateError) or get_status_code(error) in ACCESS_DENIED_STATUS_CODES
                )
                history.is_repair_denied = history.has_found_missing_codes and is_denied
                logger.info("could not repair codes in %r: %s", repairer.collection, error)
        return (
            history.has_found_missing_codes
            or layout.point_count <= MAX_POINTS_ALWAYS_SCANNED
            or now - history.last_clean_check_time > interval
        )


async def _check_codes(
    repairer: CodeRepairer, limits: StrictModeLimits, history: _CheckHistory, *, repair: bool
) -> None:
    """Search for points without a code, record the result in `history`, and repair them if `repair`."""
    start_time = history.last_check_time
    # A scroll is exact. The approximate count is faster, but can be 0 after deletes.
    records, next_offset = await repairer.client.scroll(
        repairer.collection,
        scroll_filter=repairer.build_missing_code_filter(),
        limit=min(_MAX_REPAIRS_PER_CHECK, limits.max_query_limit, limits.max_upsert_batch_size),
        with_payload=False,
        with_vectors=repairer.vector_names,
    )
    if not records:
        history.last_clean_check_time = start_time
        return
    if not history.has_found_missing_codes:
        logger.warning("a plain client writes to %r; searches now also scan its points", repairer.collection)
    history.has_found_missing_codes = True
    if not repair:
        return
    for shard_key in {record.shard_key for record in records}:
        await repairer.repair_codes(
            [record for record in records if record.shard_key == shard_key], shard_key
        )
    if next_offset is not None:
        history.last_check_time -= _BACKLOG_ADVANCE_FRACTION * layout_module.CACHE_TTL_SECONDS
