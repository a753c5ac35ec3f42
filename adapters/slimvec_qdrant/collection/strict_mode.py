"""The request limits that a collection's strict mode imposes."""

import sys
from dataclasses import dataclass
from typing import Self

from qdrant_client import models

_UNLIMITED = sys.maxsize


@dataclass(frozen=True)
class StrictModeLimits:
    """The defaults describe a collection without strict mode."""

    allows_exact_search: bool = True
    allows_any_filter: bool = True  # neither the number of conditions nor their size is limited
    max_query_limit: int = _UNLIMITED
    max_hnsw_ef: int = _UNLIMITED
    max_upsert_batch_size: int = _UNLIMITED
    max_search_batch_size: int = _UNLIMITED

    @classmethod
    def from_info(cls, info: models.CollectionInfo) -> Self:
        """Return the limits of the collection that `info` describes."""
        config = info.config.strict_mode_config
        if config is None or not config.enabled:
            return cls()
        return cls(
            allows_exact_search=config.search_allow_exact is not False,
            allows_any_filter=config.filter_max_conditions is None and config.condition_max_size is None,
            max_query_limit=config.max_query_limit or _UNLIMITED,
            max_hnsw_ef=config.search_max_hnsw_ef or _UNLIMITED,
            max_upsert_batch_size=config.upsert_max_batchsize or _UNLIMITED,
            max_search_batch_size=config.search_max_batchsize or _UNLIMITED,
        )
