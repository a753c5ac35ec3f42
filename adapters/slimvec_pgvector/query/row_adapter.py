"""The reads and writes of the `Adapter` protocol, for both blocking and asyncio drivers."""

from collections.abc import Iterator

from slimvec.adapter import Adapter, Backend, Filter, Float32Array, Hit, Id, Rows, SearchRequest, run_sync
from slimvec.errors import InputError
from slimvec.model.sampling import sample_rows
from slimvec_pgvector.catalog.cache import TableMetadataCache
from slimvec_pgvector.catalog.table import Table
from slimvec_pgvector.driver.database import Database, SyncDatabase
from slimvec_pgvector.query import keywords, reads, writes
from slimvec_pgvector.query.search import VectorSearcher

_ROW_COUNT_REFRESH_FRACTION = 0.01  # An upsert of more than this fraction of the rows refreshes the estimate.
# A Bernoulli sample has a random size, so slightly more rows than needed are requested.
_OVERSAMPLING_FACTOR = 1.1
_OVERSAMPLING_ROWS = 100
_MAX_SAMPLE_FRACTION = 0.5  # Above this, a full scan is as fast.


class RowAdapter(Adapter):
    """Runs each operation against the table's cached metadata."""

    def __init__(self, backend: Backend, database: Database, table: Table, text_field: str | None) -> None:
        self.backend = backend
        self.dim = table.dim
        self.metric = table.metric
        self.blocking = database.blocking
        self.text_field = text_field
        self.database = database
        self.sync_database = SyncDatabase(database)
        self._metadata = TableMetadataCache(database, table)
        self._searcher = VectorSearcher(database)

    def normalize_ids(self, ids: list[Id]) -> list[Id]:
        return self._metadata.value.table.key.normalize_ids(ids)

    async def count(self) -> int:
        row_count = await self._metadata.run_with_table(
            lambda table: self.database.fetch_value(table.compose_statement("count_rows"))
        )
        return int(row_count)

    async def upsert(self, rows: Rows) -> None:
        await self._metadata.run_with_table(lambda table: writes.upsert_rows(self.database, table, rows))
        if len(rows) > _ROW_COUNT_REFRESH_FRACTION * self._metadata.value.estimated_row_count:
            self._metadata.invalidate()

    async def get(self, ids: list[Id]) -> Rows:
        return await self._metadata.run_with_table(lambda table: reads.get_rows(self.database, table, ids))

    async def delete(self, ids: list[Id]) -> None:
        await self._metadata.run_with_table(lambda table: writes.delete_rows(self.database, table, ids))

    async def search(self, queries: Float32Array, search: SearchRequest) -> list[list[Hit]]:
        metadata = self._metadata
        # The server follows a switch only in a rescored search of a table that is already shrunk.
        if not search.rescore or metadata.value.table.state.active is None:
            metadata.invalidate()
        return await metadata.run_with_table(
            lambda table: self._searcher.search_batch(
                table, queries, search, row_count=metadata.value.estimated_row_count
            )
        )

    async def search_text(self, text: str, k: int, where: Filter | None) -> list[Hit]:
        if (field := self.text_field) is None:
            raise InputError(
                "text= needs the field that holds the text; open the collection with text_field="
            )
        return await self._metadata.run_with_table(
            lambda table: keywords.search_keywords(
                self.database, table, field=field, text=text, k=k, where=where
            )
        )

    async def close(self) -> None:
        self._searcher.release_transform()
        await self.database.close()

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        yield from reads.scan_rows(self.sync_database, self._load_table(), payloads=payloads)

    def sample(self, size: int, seed: int) -> Rows:
        table = self._load_table()
        fraction = (_OVERSAMPLING_FACTOR * size + _OVERSAMPLING_ROWS) / max(1, self._count_rows(table))
        if fraction > _MAX_SAMPLE_FRACTION:
            return super().sample(size, seed)
        rows = reads.fetch_sample(self.sync_database, table, fraction=fraction, seed=seed)
        return sample_rows([rows], size, self.dim, self.metric, seed)

    def _load_table(self) -> Table:
        """Return the table's current metadata, bypassing the cache."""
        return run_sync(self._metadata.get_table(refresh=True))

    def _count_rows(self, table: Table) -> int:
        """Count the rows, exempt from the session's timeouts."""
        return int(self.sync_database.fetch_value(table.compose_statement("count_rows")))
