"""What `shrink` checks and reports before it changes a collection."""

from qdrant_client import models

from slimvec.compression.transform import Transform
from slimvec.errors import StateError
from slimvec.model.version import Version
from slimvec_qdrant.collection.code_vectors import build_code_index_config, build_code_vector_config
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX, get_code_vector_name
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.migration.admin import CollectionAdmin


def run_preflight(admin: CollectionAdmin) -> list[str]:
    """Return warnings for the operator. Raise `slimvec.Error` if the collection cannot be shrunk."""
    admin.require_supported_server()
    info = admin.get_info()
    if info.status == models.CollectionStatus.RED:
        raise StateError(
            f"collection {admin.collection!r} has status red ({info.optimizer_status}); repair it first"
        )
    if info.config.optimizer_config.indexing_threshold == 0:
        raise StateError(
            f"collection {admin.collection!r} has indexing_threshold=0, so no index would be built; "
            "finish the bulk load and enable indexing"
        )
    warnings = [
        "Import QdrantClient from slimvec_qdrant in every application. A plain client's upsert is detected "
        "and repaired, but its update_vectors leaves a stale code that only check --repair corrects.",
        "The backfill rewrites and reindexes every segment, and the codes' float copy increases disk usage.",
        f"The transform is stored in a side collection whose name ends in {SIDE_COLLECTION_SUFFIX}; "
        "include it in backups and in scoped tokens.",
        "Snapshots taken before a vector name is added can no longer be restored over the collection.",
    ]
    if isinstance(info.config.params.vectors, models.VectorParams):
        warnings.append(
            "Plain clients will receive each point's vector as a dict, with the full vector under ''. "
            "They will also see the vector config as a dict, even after unshrink."
        )
    if StrictModeLimits.from_info(info) != StrictModeLimits():
        warnings.append("Strict mode also limits shortlists; a search that needs more uses the full vectors.")
    if admin.is_local:
        warnings.append("Local mode has no index or quantizer, so shrinking saves no memory in it.")
    return warnings


def describe_requests(
    admin: CollectionAdmin, vector_name: str, version: Version, transform: Transform
) -> list[str]:
    """Return the REST requests that building `version` would send, for a dry run."""
    code_vector_name = get_code_vector_name(version)
    path = f"/collections/{admin.collection}"
    vector_config = build_code_vector_config(transform)
    index_config = build_code_index_config(admin.get_info(), vector_name, transform)
    index_json = index_config.model_dump_json(exclude_none=True)
    return [
        f"PUT /collections/{admin.resolve_side_collection()}/points (the transform)",
        f"PUT {path}/vectors/{code_vector_name} {vector_config.model_dump_json(exclude_none=True)}",
        f'PATCH {path} {{"vectors":{{"{code_vector_name}":{index_json}}}}}',
        f"PUT {path}/points/vectors (the codes, in batches)",
        f"PATCH {path} (the state, in the metadata)",
    ]
