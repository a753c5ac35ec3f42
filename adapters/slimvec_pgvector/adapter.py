"""The lifecycle methods of the `Adapter` protocol, for one table."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from slimvec.adapter import Audit, ProgressCallback, Recipe, Size, State, Transform, Version, run_sync
from slimvec.errors import StateError
from slimvec_pgvector.catalog.description import CACHE_TTL_SECONDS, DESCRIPTION_CACHES, StoredRecord
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.migration import backfill, original_indexes, preflight, schema
from slimvec_pgvector.migration.coordinator import Coordinator
from slimvec_pgvector.migration.encoder import CodeEncoder, compute_gain
from slimvec_pgvector.migration.version_sql import VersionStatements
from slimvec_pgvector.query.row_adapter import RowAdapter
from slimvec_pgvector.sql import compose_fragment

UNINSTALL_GRACE_SECONDS = 1.5 * CACHE_TTL_SECONDS  # Other clients use the schema until their caches expire.
_GAIN_SAMPLE_SIZE = 200


class PgvectorAdapter(RowAdapter):
    """Each version is a table of codes, which triggers keep current for writers in any language."""

    _lock_holder: Coordinator | None = None

    def load_state(self) -> State:
        return self._load_table().state

    def save_state(self, state: State) -> None:
        with self._use_coordinator() as coordinator:
            table = self._load_table()
            if not table.record and state == State():
                return
            if table.schema_name and not table.record:  # An unshrink was interrupted in its last step.
                self.uninstall()
                table = self._load_table()
            table, statements = schema.prepare_schema(self.sync_database, table)
            changes: StoredRecord = {"state": state.to_json()}
            if state.active and not table.state.active:
                changes["scans"] = original_indexes.get_scan_counts(self.sync_database, table)
            statements += [
                schema.build_set_owner_role(table),
                schema.build_switch(table, state),
                schema.build_record_update(table, changes),
            ]
            coordinator.run_transaction(table, statements)
        DESCRIPTION_CACHES.invalidate()

    @contextmanager
    def lock(self) -> Iterator[None]:
        self.database.check_writable()
        if self.sync_database.is_in_transaction():
            raise StateError(
                "the connection has a transaction open, which a migration would wait for; commit it"
            )
        with closing(Coordinator(self.sync_database)) as coordinator:
            coordinator.acquire_migration_lock(self._load_table())
            self._lock_holder = coordinator
            try:
                yield
            finally:
                self._lock_holder = None

    def preflight(self) -> Sequence[str]:
        table = self._load_table()
        preflight.check_requirements(self.sync_database, table, require_writable=True)
        preflight.check_publications(self.sync_database, table)
        return preflight.list_warnings(self.sync_database, table)

    def preview(self, version: Version, transform: Transform) -> Sequence[str]:
        table, statements = schema.prepare_schema(self.sync_database, self._load_table())
        version_sql = self._create_version_sql(table, version, transform)
        statements += [
            version_sql.compose_statement("create_weights"),
            version_sql.compose_statement("copy_weights"),
            *version_sql.build_objects(),
            *version_sql.build_triggers(),
            version_sql.build_batch_write(),
            version_sql.compose_statement("create_hnsw_index"),
        ]
        return [f"{statement.as_string()};" for statement in statements]

    def add_version(self, version: Version, transform: Transform) -> None:
        table = self._load_table()
        version_sql = self._create_version_sql(table, version, transform)
        steps = [
            schema.build_set_owner_role(table),
            version_sql.compose_statement("create_weights"),
        ]
        with self._use_coordinator() as coordinator:
            coordinator.run_transaction(
                table, [*steps, version_sql.copy_weights, *version_sql.build_objects()]
            )
            coordinator.run_transaction(table, version_sql.build_triggers(), locks_table=True)

    def load_transform(self, version: Version) -> Transform:
        return run_sync(self._searcher.load_transform(self._load_table(), version))

    def fill(self, version: Version, *, workers: int) -> Iterator[tuple[str | None, int]]:
        with self._use_coordinator() as coordinator:
            version_sql = self._load_version_sql(version)
            yield from backfill.fill_codes(
                coordinator, version_sql, cursor=version.cursor, worker_count=workers
            )

    def index(self, version: Version, progress: ProgressCallback) -> None:
        version_sql = self._load_version_sql(version)
        table, prefix = version_sql.table, version_sql.prefix
        with self._use_coordinator() as coordinator:
            coordinator.execute(compose_fragment(t"ANALYZE {prefix}_codes"))
            if not coordinator.keep_index_if_valid(compose_fragment(t"{prefix}_graph")):
                size = self.backend.estimate(Recipe.parse(version.recipe), self.dim, self._count_rows(table))
                statement = version_sql.compose_statement("create_hnsw_index")
                coordinator.build_index(table, statement, index_bytes=size.ram, progress=progress)
            # The build waited for every transaction that could not see the backfill's codes.
            backfill.delete_orphans(coordinator, version_sql)

    def drop_version(self, version: Version) -> None:
        table = self._load_table()
        statement = table.compose_statement(
            "drop_version", version_prefix=table.build_version_prefix(version.name)
        )
        with self._use_coordinator() as coordinator:
            coordinator.run_transaction(table, [statement], locks_table=True)

    def check_finalize(self) -> None:
        with self._use_coordinator() as coordinator:
            original_indexes.check_indexes_unused(coordinator, self._load_table())

    def retire_original(self) -> None:
        with self._use_coordinator() as coordinator:
            original_indexes.retire_indexes(coordinator, self._load_table())

    def restore_original(self, progress: ProgressCallback) -> None:
        table = self._load_table()
        if table.record.get("retired"):
            with self._use_coordinator() as coordinator:
                original_indexes.restore_indexes(coordinator, table, progress)

    def uninstall(self) -> None:
        table = self._load_table()
        if table.schema_name is None:
            return
        with self._use_coordinator() as coordinator:
            if dependents := coordinator.fetch_value(table.compose_statement("list_schema_dependents")):
                raise StateError(
                    f"the codes were dropped, but the schema {table.schema_name} remains because of "
                    f"{dependents}; drop or change those objects, and run unshrink again"
                )
            if table.record:
                # Unpublish rather than drop: a client that has just seen the function is about to call it.
                unpublish = compose_fragment(t"ALTER FUNCTION {table.slimvec_schema}.slimvec_state COST 1")
                coordinator.run_transaction(table, [unpublish])
            DESCRIPTION_CACHES.invalidate()
            time.sleep(UNINSTALL_GRACE_SECONDS)
            drop_schema = compose_fragment(
                t"LOCK {table.identifier}; DROP SCHEMA {table.slimvec_schema} CASCADE"
            )
            coordinator.run_transaction(table, [drop_schema], locks_table=True)

    def size(self, version: Version | None) -> Size:
        table, database = self._load_table(), self.sync_database
        if version is not None:
            prefix = table.build_version_prefix(version.name)
            [(code_bytes, weight_bytes)] = database.fetch_rows(
                table.compose_statement("select_version_bytes", version_prefix=prefix)
            )
            return Size(code_bytes, code_bytes + weight_bytes)
        [(total_bytes, table_bytes)] = database.fetch_rows(table.compose_statement("select_table_bytes"))
        index_bytes = sum(
            index.size_bytes for index in original_indexes.list_replaced_indexes(database, table)
        )
        if index_bytes or table.state.finalized:
            return Size(index_bytes, total_bytes)
        return Size(table_bytes, total_bytes)  # Without an index, every search reads the whole table.

    def audit(self, version: Version, *, repair: bool) -> Audit:
        version_sql = self._load_version_sql(version)
        preflight.check_requirements(self.sync_database, version_sql.table, require_writable=repair)
        with self._use_coordinator() as coordinator:
            if repair:
                backfill.repair_triggers_and_security(coordinator, version_sql)
            return backfill.audit_codes(coordinator, version_sql, repair=repair)

    @contextmanager
    def _use_coordinator(self) -> Iterator[Coordinator]:
        """Yield the coordinator that holds the migration lock, or else a temporary one."""
        if self._lock_holder is not None:
            yield self._lock_holder
        else:
            with closing(Coordinator(self.sync_database)) as coordinator:
                yield coordinator

    def _create_version_sql(self, table: Table, version: Version, transform: Transform) -> VersionStatements:
        gain = 1.0
        if self.metric != "cosine":
            gain = compute_gain(transform, self.sample(_GAIN_SAMPLE_SIZE, 0).vectors)
        return VersionStatements(table, version.name, CodeEncoder(transform, gain))

    def _load_version_sql(self, version: Version) -> VersionStatements:
        table = self._load_table()
        gain = self.sync_database.fetch_value(
            compose_fragment(t"SELECT {table.build_version_prefix(version.name)}_gain()")
        )
        return VersionStatements(table, version.name, CodeEncoder(self.load_transform(version), gain))
