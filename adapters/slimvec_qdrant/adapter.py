"""The lifecycle methods of the Qdrant adapter."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from slimvec.adapter.protocols import Adapter
from slimvec.compression.transform import Transform
from slimvec.errors import StateError
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Audit, Size
from slimvec.model.state import State
from slimvec.model.version import Version
from slimvec_qdrant.collection.code_vectors import build_code_index_config, build_code_vector_config
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, get_code_vector_name, read_states
from slimvec_qdrant.collection.original_index import build_restoration, build_retirement
from slimvec_qdrant.collection.sizes import estimate_vector_size
from slimvec_qdrant.collection.strict_mode import StrictModeLimits
from slimvec_qdrant.collection.transform_store import save_transform
from slimvec_qdrant.migration.admin import CollectionAdmin
from slimvec_qdrant.migration.backfill import CodeBackfill
from slimvec_qdrant.migration.cloning import clone_collection
from slimvec_qdrant.migration.indexing import build_index, restore_indexing_threshold
from slimvec_qdrant.migration.preflight import describe_requests, run_preflight
from slimvec_qdrant.row_adapter import QdrantRowAdapter


class QdrantAdapter(QdrantRowAdapter):
    """Stores each version as an additional named vector. The user's vector is never rewritten."""

    @cached_property
    def admin(self) -> CollectionAdmin:
        """The synchronous interface to the collection, for lifecycle steps."""
        return CollectionAdmin(self.transport, self.interceptor, self.collection)

    def load_state(self) -> State:
        return read_states(self.admin.get_info()).get(self.vector_name, State())

    def save_state(self, state: State) -> None:
        self.admin.lock.verify_ownership()
        self.admin.update_metadata(build_entry(EntryKind.STATE, self.vector_name, state.to_json()))

    def lock(self) -> AbstractContextManager[object]:
        self.admin.require_supported_server()
        return self.admin.lock.acquire()

    def preflight(self) -> Sequence[str]:
        return run_preflight(self.admin)

    def preview(self, version: Version, transform: Transform) -> Sequence[str]:
        return describe_requests(self.admin, self.vector_name, version, transform)

    def add_version(self, version: Version, transform: Transform) -> None:
        client, info = self.admin.client, self.admin.get_info()
        code_vector_name = get_code_vector_name(version)
        index_config = build_code_index_config(info, self.vector_name, transform)
        side_collection = self.admin.resolve_side_collection()
        replication_factor = info.config.params.replication_factor
        save_transform(client, side_collection, version, transform, replication_factor=replication_factor)
        client.create_vector_name(
            self.collection,
            vector_name=code_vector_name,
            vector_name_config=build_code_vector_config(transform),
            wait=True,
        )
        client.update_collection(
            self.collection,
            vectors_config={code_vector_name: index_config},
            metadata=build_entry(EntryKind.SIDE_COLLECTION, version.name, side_collection),
        )

    def load_transform(self, version: Version) -> Transform:
        return self.admin.load_transform(version)

    def fill(self, version: Version, *, workers: int) -> Iterator[tuple[str | None, int]]:
        self.interceptor.layout_cache.wait_for_cache_expiry()
        yield from CodeBackfill(self.admin, self.vector_name, version).fill_codes(worker_count=workers)

    def index(self, version: Version, progress: ProgressCallback) -> None:
        CodeBackfill(self.admin, self.vector_name, version).catch_up()
        build_index(self.admin, self.vector_name, progress)
        self.interceptor.layout_cache.invalidate()

    def drop_version(self, version: Version) -> None:
        self.interceptor.layout_cache.wait_for_cache_expiry()
        self.admin.lock.verify_ownership()
        restore_indexing_threshold(self.admin)
        self.admin.delete_version(version)

    def check_finalize(self) -> None:
        if not StrictModeLimits.from_info(self.admin.get_info()).allows_exact_search:
            raise StateError(
                "strict mode has search_allow_exact=false, under which Qdrant rejects fusion, discovery and "
                "plain clients' searches on a vector without a graph; allow exact search, or use force"
            )

    def retire_original(self) -> None:
        retirement = build_retirement(self.admin.get_info(), self.vector_name)
        self.admin.update_metadata(retirement.saved_settings)
        self.admin.client.update_collection(self.collection, **retirement.index_update)

    def restore_original(self, progress: ProgressCallback) -> None:
        if index_update := build_restoration(self.admin.get_info(), self.vector_name):
            self.admin.client.update_collection(self.collection, **index_update)
            self.admin.wait_for_indexing(progress)
            self.admin.update_metadata(build_entry(EntryKind.ORIGINAL_INDEX, self.vector_name, None))

    def uninstall(self) -> None:
        states = read_states(self.admin.get_info())
        side_collection = self.admin.resolve_side_collection()
        if states.keys() <= {self.vector_name} and self.admin.client.collection_exists(side_collection):
            self.admin.client.delete_collection(side_collection)
        if self.vector_name in states:
            deletions = build_entry(EntryKind.STATE, self.vector_name, None)
            deletions |= build_entry(EntryKind.COPY_PLACEHOLDER, "", None)
            self.admin.update_metadata(deletions)

    def size(self, version: Version | None) -> Size:
        info = self.admin.get_info()
        if version is None:
            return estimate_vector_size(info, self.vector_name, None, self.dim)
        return estimate_vector_size(
            info, get_code_vector_name(version), Recipe.parse(version.recipe), self.dim
        )

    def audit(self, version: Version, *, repair: bool) -> Audit:
        return CodeBackfill(self.admin, self.vector_name, version).audit_codes(repair=repair)

    def clone(self, source: Adapter, progress: ProgressCallback) -> bool:
        if not isinstance(source, QdrantAdapter):
            return False
        clone_collection(source.admin, self.admin, source.vector_name, progress)
        self.vector_name = source.vector_name
        return True
