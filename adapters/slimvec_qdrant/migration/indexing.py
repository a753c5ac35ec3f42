"""Makes Qdrant's optimizers index every segment of a collection."""

from qdrant_client import models

from slimvec.model.progress import ProgressCallback
from slimvec_qdrant.collection.code_vectors import compute_vector_bytes
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, get_dense_vectors, read_entries
from slimvec_qdrant.migration.admin import CollectionAdmin

_MAX_UNINDEXED_FRACTION = 0.05  # of the points, during verification
_BYTES_PER_KILOBYTE = 1024


def build_index(admin: CollectionAdmin, vector_name: str, progress: ProgressCallback) -> None:
    """Lower `indexing_threshold` until small segments are indexed too, and then restore it.

    Qdrant searches an unindexed segment exactly, so a plan that was verified on one would not hold later.
    """
    restore_indexing_threshold(admin)
    info = admin.get_info()
    original_threshold = info.config.optimizer_config.indexing_threshold
    vector_bytes = compute_vector_bytes(get_dense_vectors(info)[vector_name])
    total_kilobytes = (info.points_count or 0) * vector_bytes / _BYTES_PER_KILOBYTE
    lowered_threshold = max(1, int(total_kilobytes * _MAX_UNINDEXED_FRACTION / max(1, info.segments_count)))
    if original_threshold and lowered_threshold < original_threshold and not admin.is_local:
        admin.update_metadata(build_entry(EntryKind.INDEXING_THRESHOLD, "", original_threshold))
        _set_indexing_threshold(admin, lowered_threshold)
    try:
        admin.wait_for_indexing(progress)
    finally:
        restore_indexing_threshold(admin)


def restore_indexing_threshold(admin: CollectionAdmin) -> None:
    """Restore `indexing_threshold` if `build_index` lowered it, in this run or in an interrupted one."""
    if original_threshold := read_entries(admin.get_info(), EntryKind.INDEXING_THRESHOLD).get(""):
        _set_indexing_threshold(admin, original_threshold)
        admin.update_metadata(build_entry(EntryKind.INDEXING_THRESHOLD, "", None))


def _set_indexing_threshold(admin: CollectionAdmin, kilobytes: int) -> None:
    optimizers_config = models.OptimizersConfigDiff(indexing_threshold=kilobytes)
    admin.client.update_collection(admin.collection, optimizers_config=optimizers_config)
