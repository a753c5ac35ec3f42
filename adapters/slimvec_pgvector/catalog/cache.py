"""Keeps an open collection's table metadata current, without a catalog query on most calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from slimvec.adapter import CachedValue
from slimvec.errors import BackendError, InputError
from slimvec_pgvector.catalog.description import (
    CACHE_TTL_SECONDS,
    DESCRIPTION_CACHES,
    CatalogSnapshot,
    TableDescription,
    refresh_snapshot,
)
from slimvec_pgvector.catalog.table import Table, resolve_table
from slimvec_pgvector.driver.database import Database


class TableMetadata(NamedTuple):
    table: Table
    snapshot: CatalogSnapshot
    estimated_row_count: int  # of the active version's codes


class TableMetadataCache(CachedValue[TableMetadata]):
    """Follows changes to a table's columns and lifecycle state within `CACHE_TTL_SECONDS`."""

    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(TableMetadata(table, CatalogSnapshot(), 0), CACHE_TTL_SECONDS, DESCRIPTION_CACHES)
        self._database = database

    async def get_table(self, *, refresh: bool = False) -> Table:
        """Return the table, which is the same object for as long as its description is unchanged."""
        if refresh:
            self.invalidate()  # so that a failed load is retried by the next call
        return (await self.get(self._load_metadata)).table

    async def run_with_table[T](self, operation: Callable[[Table], Awaitable[T]]) -> T:
        """Run `operation`, and retry it once if it failed and the cached table was stale."""
        table = await self.get_table()
        try:
            return await operation(table)
        except (BackendError, InputError) as error:
            try:
                current_table = await self.get_table(refresh=True)
            except BackendError:
                raise error from error.__cause__
            if current_table is table:
                raise
        return await operation(current_table)

    async def _load_metadata(self, previous: TableMetadata) -> TableMetadata:
        table, fetch_value = previous.table, self._database.fetch_value
        snapshot = await refresh_snapshot(fetch_value, table.name, previous.snapshot)
        if snapshot.description is None:
            raise BackendError(f"the table {table.name} no longer exists")
        if snapshot is not previous.snapshot:
            table = _resolve_changed_table(table, snapshot.description)
        row_count = previous.estimated_row_count
        if active := table.state.active:
            row_count = round(await fetch_value(table.build_row_count_estimate(active.name)) or 0)
        return TableMetadata(table, snapshot, row_count)


def _resolve_changed_table(previous: Table, description: TableDescription) -> Table:
    """Resolve the same columns again. A renamed column is found if there is only one candidate."""
    names = {column["name"] for column in description["columns"] or ()}
    key_names = [column.name for column in previous.key.columns]
    table = resolve_table(
        description,
        column_name=previous.vector_column.name if previous.vector_column.name in names else None,
        key_names=key_names if names.issuperset(key_names) else None,
        dim=previous.dim,
        metric=previous.metric,
    )
    if (table.dim, table.metric) != (previous.dim, previous.metric):
        raise InputError(f"{table.name} now has dim={table.dim} and metric={table.metric!r}; open it again")
    return table
