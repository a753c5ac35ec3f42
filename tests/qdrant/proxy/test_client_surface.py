"""The proxy depends on qdrant-client's API. Each new method, parameter and field must be classified here."""

import inspect

import pytest
import qdrant_client
from qdrant_client import models

from slimvec_qdrant.proxy.client import INTERCEPTED_METHODS
from slimvec_qdrant.proxy.interceptor import CACHE_INVALIDATING_METHODS

READ_PARAMETERS = "collection_name consistency timeout shard_key_selector"
WRITE_PARAMETERS = "collection_name wait ordering timeout"
UPLOAD_PARAMETERS = (
    "collection_name batch_size parallel method max_retries wait shard_key_selector update_filter update_mode"
)
QUERY_PARAMETERS = (
    f"{READ_PARAMETERS} query using prefetch query_filter search_params limit with_payload with_vectors "
    "score_threshold"
)
CREATE_PARAMETERS = (
    "collection_name vectors_config sparse_vectors_config shard_number sharding_method replication_factor "
    "write_consistency_factor on_disk_payload hnsw_config optimizers_config wal_config quantization_config "
    "timeout strict_mode_config metadata payload id_tracker rescoring_strategy"
)
RECOVER_PARAMETERS = "collection_name location api_key checksum priority wait"
PAYLOAD_PARAMETERS = f"{WRITE_PARAMETERS} shard_key_selector"

PARAMETERS_BY_INTERCEPTED_METHOD = {
    "query_points": f"{QUERY_PARAMETERS} lookup_from offset with_prefetch_scores",
    "query_points_groups": f"{QUERY_PARAMETERS} lookup_from group_by group_size with_lookup",
    "query_batch_points": "collection_name requests consistency timeout on_error",
    "scroll": f"{READ_PARAMETERS} scroll_filter limit order_by offset with_payload with_vectors",
    "retrieve": f"{READ_PARAMETERS} ids with_payload with_vectors",
    "upsert": f"{WRITE_PARAMETERS} points shard_key_selector update_filter update_mode",
    "update_vectors": f"{WRITE_PARAMETERS} points shard_key_selector update_filter",
    "delete_vectors": f"{WRITE_PARAMETERS} vectors points shard_key_selector",
    "batch_update_points": f"{WRITE_PARAMETERS} update_operations",
    "upload_points": f"{UPLOAD_PARAMETERS} points",
    "upload_collection": f"{UPLOAD_PARAMETERS} vectors payload ids",
    "get_collection": "collection_name",
    "get_collections": "",
    "update_collection": f"{CREATE_PARAMETERS} collection_params",
    "delete_collection": "collection_name timeout",
    "create_collection": CREATE_PARAMETERS,
    "recreate_collection": CREATE_PARAMETERS,
    "create_vector_name": f"{WRITE_PARAMETERS} vector_name vector_name_config",
    "delete_vector_name": f"{WRITE_PARAMETERS} vector_name",
    "update_collection_aliases": "change_aliases_operations timeout",
    "recover_snapshot": RECOVER_PARAMETERS,
    "recover_shard_snapshot": f"{RECOVER_PARAMETERS} shard_id",
}
# These neither write a vector nor return one, or are built on the methods above.
PARAMETERS_BY_FORWARDED_METHOD = {
    "__init__": "location url port grpc_port prefer_grpc https api_key prefix timeout host path grpc_options "
    "force_disable_check_same_thread auth_token_provider cloud_inference local_inference_batch_size "
    "check_compatibility pool_size headers",
    "close": "grpc_grace",
    "search_matrix_pairs search_matrix_offsets": f"{READ_PARAMETERS} query_filter limit sample using",
    "count": f"{READ_PARAMETERS} count_filter exact",
    "facet": f"{READ_PARAMETERS} key facet_filter limit exact",
    "delete clear_payload": f"{PAYLOAD_PARAMETERS} points_selector",
    "set_payload overwrite_payload": f"{PAYLOAD_PARAMETERS} payload points key",
    "delete_payload": f"{PAYLOAD_PARAMETERS} keys points",
    "create_payload_index delete_payload_index": f"{WRITE_PARAMETERS} field_name field_schema field_type",
    "collection_exists get_collection_aliases collection_cluster_info list_shard_keys": "collection_name",
    "list_snapshots create_snapshot delete_snapshot": "collection_name snapshot_name wait",
    "list_full_snapshots create_full_snapshot delete_full_snapshot": "snapshot_name wait",
    "list_shard_snapshots create_shard_snapshot delete_shard_snapshot": "collection_name shard_id "
    "snapshot_name wait",
    "create_shard_key delete_shard_key": "collection_name shard_key shards_number replication_factor "
    "placement",
    "migrate": "dest_client collection_names batch_size recreate_on_collision",
    "cluster_collection_update": "collection_name cluster_operation timeout",
    "get_optimizations": "collection_name completed_limit with_",
    "update_shared_indexing": "enabled wait",
    "remove_peer": "peer_id force timeout",
    "cluster_telemetry": "details_level timeout",
    "get_embedding_size": "model_name",
    "get_aliases info cluster_status get_shared_indexing recover_current_peer": "",
    "list_image_models list_sparse_models list_text_models": "",
    "list_late_interaction_multimodal_models list_late_interaction_text_models": "",
    "http grpc_points grpc_collections init_options DEFAULT_BATCH_SIZE": "",
}
NODE_FIELDS = "prefetch query using filter params score_threshold limit lookup_from"
FIELDS_BY_MODEL = {
    "Prefetch": NODE_FIELDS,
    "QueryRequest": f"{NODE_FIELDS} shard_key offset with_vector with_payload with_prefetch_scores",
    "SearchParams": "hnsw_ef exact quantization indexed_only acorn idf max_sparse_dims",
    "NearestQuery": "nearest mmr",
    "RecommendInput": "positive negative strategy",
    "ScoredPoint": "id version score payload vector shard_key order_value prefetch",
    "VectorParams": "size distance hnsw_config quantization_config on_disk memory datatype "
    "multivector_config",
}
MEMBERS_BY_UNION = {
    "Query": "Nearest Recommend Discover Context OrderBy Fusion Rrf Dbsf Formula Sample RelevanceFeedback "
    "Text",
    "UpdateOperation": "Upsert Delete SetPayload OverwritePayload DeletePayload ClearPayload UpdateVectors "
    "DeleteVectors",
}


def list_unclassified_members(client):
    parameters_by_method = {
        name: parameters
        for names, parameters in (PARAMETERS_BY_INTERCEPTED_METHOD | PARAMETERS_BY_FORWARDED_METHOD).items()
        for name in names.split()
    }
    member_names = []
    for name in ["__init__", *(name for name in dir(client) if not name.startswith("_"))]:
        if name not in parameters_by_method:
            member_names.append(name)
        elif callable(member := getattr(client, name)):
            new_parameters = inspect.signature(member).parameters.keys() - {
                "self",
                "kwargs",
                *parameters_by_method[name].split(),
            }
            member_names += [f"{name}({parameter})" for parameter in new_parameters]
    return member_names


@pytest.mark.parametrize("client", [qdrant_client.QdrantClient, qdrant_client.AsyncQdrantClient])
def test_every_method_and_parameter_is_classified(client):
    assert list_unclassified_members(client) == []


def test_new_method_or_parameter_is_detected():
    class NewerClient(qdrant_client.QdrantClient):
        def count(self, collection_name, sampled): ...

        def upsert_stream(self): ...

    assert list_unclassified_members(NewerClient) == ["count(sampled)", "upsert_stream"]


def test_proxy_intercepts_the_classified_methods():
    assert {
        *INTERCEPTED_METHODS,
        *CACHE_INVALIDATING_METHODS,
        "upload_points",
        "upload_collection",
    } == PARAMETERS_BY_INTERCEPTED_METHOD.keys()


def test_every_field_query_and_operation_is_classified():
    for name, fields in FIELDS_BY_MODEL.items():
        assert getattr(models, name).model_fields.keys() <= set(fields.split()), name
    for name, members in MEMBERS_BY_UNION.items():
        member_names = {
            member_class.__name__.removesuffix("Query").removesuffix("Operation")
            for member_class in getattr(models, name).__args__
        }
        assert member_names <= set(members.split()), name
