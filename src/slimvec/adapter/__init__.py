"""All that an adapter author imports: the `Backend` and `Adapter` protocols, their values and utilities."""

from slimvec.adapter.batches import audit_batches, map_batches
from slimvec.adapter.caching import CachedValue, CacheGroup
from slimvec.adapter.protocols import Adapter, Backend
from slimvec.adapter.sync import SyncAdapter, run_sync
from slimvec.adapter.waiting import WaitPolicy, get_wait_policy, is_lifecycle_step, poll_until, wait_until
from slimvec.compression.transform import Transform
from slimvec.errors import CollectionClosedError
from slimvec.filesystem import parse_path, sync_directory, write_atomically
from slimvec.model.arrays import Float32Array
from slimvec.model.filters import Filter, matches_filter
from slimvec.model.metric import Metric, compute_scores, select_top_k
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Audit, Size
from slimvec.model.rows import Hit, Id, Payload, Row, Rows, get_batch_size
from slimvec.model.search import FirstPass, SearchRequest
from slimvec.model.state import State
from slimvec.model.version import Plan, Version

__all__ = [
    "Adapter",
    "Audit",
    "Backend",
    "CacheGroup",
    "CachedValue",
    "CollectionClosedError",
    "Filter",
    "FirstPass",
    "Float32Array",
    "Hit",
    "Id",
    "Metric",
    "Payload",
    "Plan",
    "ProgressCallback",
    "Recipe",
    "Row",
    "Rows",
    "SearchRequest",
    "Size",
    "State",
    "SyncAdapter",
    "Transform",
    "Version",
    "WaitPolicy",
    "audit_batches",
    "compute_scores",
    "get_batch_size",
    "get_wait_policy",
    "is_lifecycle_step",
    "map_batches",
    "matches_filter",
    "parse_path",
    "poll_until",
    "run_sync",
    "select_top_k",
    "sync_directory",
    "wait_until",
    "write_atomically",
]
