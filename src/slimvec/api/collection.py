"""The synchronous interface to a collection."""

from typing import Self, Unpack

from slimvec.adapter import registry
from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import SyncAdapter, run_sync
from slimvec.adapter.waiting import DEFAULT_LOCK_TIMEOUT_SECONDS, WaitPolicy, use_wait_policy
from slimvec.api import operations
from slimvec.api.operations import SearchOptions
from slimvec.compression.transform import Transform
from slimvec.errors import CollectionClosedError
from slimvec.filesystem import parse_path
from slimvec.migration import health, lifecycle, shrink
from slimvec.migration.options import BackfillOptions, ShrinkOptions
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback, ignore_progress
from slimvec.model.recall_target import RecallTarget
from slimvec.model.reports import Health, ShrinkReport, Status
from slimvec.model.rows import Hit, Row
from slimvec.model.types import IdsLike, PathLike, PayloadsLike, Target, VectorLike, VectorsLike


def open(
    target: Target, *, dim: int | None = None, metric: Metric | None = None, **options: object
) -> Collection:
    """Open or create a collection. Close it with `close` or a `with` statement.

    Args:
        target: A directory or ":memory:" for the embedded store; a PostgreSQL URL, or a psycopg connection or
            pool; or a Qdrant URL or client.
        dim: The vector dimension. It creates the collection if that does not exist, and must otherwise match.
        metric: "cosine" (the default for a new collection), "dot" or "l2". It must match an existing one.
        options: `text_field` names the payload field for hybrid search, and `read_only=True` rejects writes.
            PostgreSQL needs `table`, and accepts `column`, `key` and `width`. Qdrant needs `collection`, and
            accepts `vector`, and with a URL also `api_key`, `prefer_grpc`, `grpc_port` and `timeout`.

    Raises:
        InputError: An argument is invalid, or the collection does not exist and `dim` is None.
        FormatError: Stored data is corrupt, or was written by a later release.
        BackendError: The database or the directory is not accessible.
    """
    adapter = run_sync(registry.connect_adapter(target, blocking=True, dim=dim, metric=metric, **options))
    return Collection(adapter)


def open_for_reading(target: object, *, text_field: str | None = None, **options: object) -> Collection:
    """Open `target` without writing to it: read-only, or else without `text_field`, which builds an index."""
    if "read_only" in registry.find_backend(target).connect_options:
        options = {**options, "read_only": True, "text_field": text_field}
    return Collection(run_sync(registry.connect_adapter(target, blocking=True, **options)))


class Collection:
    """Rows of (id, vector, payload), with nearest neighbor search. Create one with `slimvec.open`.

    After `shrink`, a search selects a shortlist from compressed codes and rescores it on the full vectors.

    Any operation can raise `InputError` for an invalid argument, `BackendError` if the database fails,
    `FormatError` for corrupt data, and `StateError` after `close`.

    The lifecycle steps are `shrink`, `check`, `revert`, `finalize` and `unshrink`. They run under live
    traffic, and resume if they are called again after an interruption. A step that writes raises `StateError`
    while another one is running. All accept `lock_timeout`, the seconds to wait for another database client
    before raising `BackendError`, and `progress`, which is called with (step, done, total or None).
    """

    def __init__(self, adapter: Adapter) -> None:
        self._adapter: Adapter | None = adapter
        self._dim, self._metric = adapter.dim, adapter.metric

    @property
    def adapter(self) -> Adapter:
        """The backend's adapter. Raises `StateError` after `close`."""
        if (adapter := self._adapter) is None:
            raise CollectionClosedError
        return adapter

    @property
    def dim(self) -> int:
        """The dimension of the full vectors, D."""
        return self._dim

    @property
    def metric(self) -> Metric:
        """How vectors are scored: "cosine", "dot" or "l2"."""
        return self._metric

    def upsert(self, ids: IdsLike, vectors: VectorsLike, payloads: PayloadsLike | None = None) -> None:
        """Insert or replace rows. If an id repeats, its last row is stored.

        Args:
            ids: n ints or strings, as a list, a range, an array or a column.
            vectors: Shape (n, D): lists, an array, a pandas or Arrow column, or a CPU tensor.
                They are stored as float32.
            payloads: n JSON-like dicts or Nones, or a DataFrame with n rows.

        Raises:
            InputError: The lengths differ, or a row is invalid; for example, its vector is not finite, or is
                zero under cosine. No row is written.
        """
        run_sync(operations.upsert_rows(self.adapter, ids, vectors, payloads))

    def get(self, ids: IdsLike) -> list[Row]:
        """Return the rows with `ids`, in that order, with their full vectors. Unknown ids are omitted."""
        return run_sync(operations.get_rows(self.adapter, ids))

    def delete(self, ids: IdsLike) -> None:
        """Delete the rows with `ids`. Unknown ids are ignored."""
        run_sync(operations.delete_rows(self.adapter, ids))

    def count(self) -> int:
        """Return the number of rows, as `len` does."""
        return SyncAdapter(self.adapter).count()

    def search(self, query: VectorLike, k: int = 10, **options: Unpack[SearchOptions]) -> list[Hit]:
        """Find the nearest rows to a query.

        Args:
            query: A vector of shape (D,).
            k: The number of hits.

        Keyword Args:
            where: A filter, such as `{"lang": "en", "year": {"$gte": 2020}}`. The operators are $eq, $ne,
                $in, $nin, $lt, $lte, $gt, $gte, $and, $or, $not and $id.
            offset: The number of hits to skip. Pages with the same `k` neither repeat nor skip a hit.
            threshold: The minimum score, or under l2 the maximum distance.
            shortlist: The number of candidates to rescore, instead of the verified number.
            exact: If true, search the full vectors.
            rescore: If false, search only the codes. Scores are then estimates.
            text: Keywords for a hybrid search of `text_field`, whose scores are from reciprocal rank fusion.
                It cannot be combined with `threshold`.

        Returns:
            `k` hits, best first, or fewer if fewer rows match.

        Raises:
            InputError: The query or an option is invalid.
            StateError: `rescore` is false, and the collection is not shrunk.
        """
        return run_sync(operations.search_rows(self.adapter, query, k, is_batch=False, **options))[0]

    def search_batch(
        self, queries: VectorsLike, k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[list[Hit]]:
        """Return the result of `search` for each of `queries`, of shape (m, D).

        The options are those of `search`, except that `text` is a list of m strings.
        """
        return run_sync(operations.search_rows(self.adapter, queries, k, is_batch=True, **options))

    def shrink(
        self,
        recall: float = 0.98,
        *,
        queries: VectorsLike | None = None,
        recipe: str | None = None,
        transform: Transform | None = None,
        k: int = 10,
        max_bytes: int | None = None,
        dry_run: bool = False,
        workers: int = 1,
        rows_per_second: float | None = None,
        seed: int = 0,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS,
        progress: ProgressCallback = ignore_progress,
    ) -> ShrinkReport:
        """Select a plan, build its codes and index, verify its recall, and switch searches to it.

        The full vectors are not changed. On a collection that is already shrunk, it fits a new version.

        Args:
            recall: The target recall at `k`, from 0.5 to 0.999.
            queries: Real queries of shape (m, D). Without them, recall is estimated from documents.
            recipe: A recipe to use instead of selecting one, such as "balanced256,q4".
            transform: A fitted transform to use instead of a recipe.
            k: The number of hits at which recall is measured.
            max_bytes: The RAM budget, in bytes per vector.
            dry_run: Simulate the plan, and write nothing.
            workers: The number of backfill threads.
            rows_per_second: A rate limit for the backfill.
            seed: The seed for sampling and fitting.
            lock_timeout: The seconds to wait for another database client.
            progress: Called with (step, done, total or None).

        Returns:
            A report. If `switched` is false, `verdict` gives the reason.

        Raises:
            RecallError: No plan meets `recall` within `max_bytes`. Searches are not switched.
        """
        options = ShrinkOptions(
            target=RecallTarget(recall=recall, k=k, max_bytes=max_bytes, seed=seed),
            queries=queries,
            recipe=recipe,
            transform=transform,
            backfill=BackfillOptions(workers=workers, rows_per_second=rows_per_second),
            dry_run=dry_run,
        )
        with use_wait_policy(WaitPolicy(lock_timeout, progress)):
            return shrink.run_shrink(self.adapter, options, progress)

    def status(self) -> Status:
        """Return the row count and the versions, with their plans and sizes."""
        # Under a wait policy, a full count is exempt from the application's statement timeout.
        with use_wait_policy(WaitPolicy()):
            return lifecycle.get_status(self.adapter)

    def check(
        self,
        *,
        queries: VectorsLike | None = None,
        repair: bool = False,
        refit: bool = False,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS,
        progress: ProgressCallback = ignore_progress,
    ) -> Health:
        """Measure the current recall and drift, and compare every code with its row.

        Args:
            queries: Real queries of shape (m, D). Without them, recall is estimated from documents.
            repair: Rewrite missing and stale codes, and delete codes without a row.
            refit: Run `shrink` again if the collection has drifted.
            lock_timeout: The seconds to wait for another database client.
            progress: Called with (step, done, total or None).

        Returns:
            A report whose `status` is "healthy", "drifted", "broken" or "not shrunk".
        """
        with use_wait_policy(WaitPolicy(lock_timeout, progress)):
            return health.check_health(self.adapter, queries, repair=repair, refit=refit, progress=progress)

    def revert(
        self,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS,
        progress: ProgressCallback = ignore_progress,
    ) -> Status:
        """Undo the latest `shrink`, finished or not, and return the new status.

        Searches return to the previous version, or else to the original index.

        Raises:
            StateError: The collection is not shrunk, or `finalize` has dropped the previous index.
        """
        with use_wait_policy(WaitPolicy(lock_timeout, progress)):
            return lifecycle.revert_collection(self.adapter, progress)

    def finalize(
        self,
        *,
        force: bool = False,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS,
        progress: ProgressCallback = ignore_progress,
    ) -> Status:
        """Drop the previous version and the original index to free their RAM, and return the new status.

        Raises:
            StateError: The collection is not shrunk, a `shrink` is unfinished, or readers appear to use the
                original index and `force` is false.
        """
        with use_wait_policy(WaitPolicy(lock_timeout, progress)):
            return lifecycle.finalize_collection(self.adapter, force=force)

    def unshrink(
        self,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS,
        progress: ProgressCallback = ignore_progress,
    ) -> Status:
        """Restore the original index, remove all codes and slimvec's objects, and return the new status."""
        with use_wait_policy(WaitPolicy(lock_timeout, progress)):
            return lifecycle.unshrink_collection(self.adapter, progress)

    def export(self, path: PathLike) -> int:
        """Write every id, full vector and payload atomically to a Parquet file, and return the row count.

        Raises:
            InputError: `path` exists, or does not end in ".parquet".
        """
        from slimvec.files import export  # the file readers are slow to import

        with use_wait_policy(WaitPolicy()):
            return export(self.adapter, parse_path("path", path))

    def backup(self, path: PathLike) -> None:
        """Write a consistent copy of an embedded store to the directory `path`, under concurrent writes.

        Raises:
            InputError: `path` exists and is not an empty directory, or the backend is not the embedded store.
        """
        self.adapter.backup(parse_path("path", path))

    def close(self) -> None:
        """Release the files and connections that slimvec opened. Later operations raise `StateError`."""
        adapter, self._adapter = self._adapter, None
        if adapter is not None:
            SyncAdapter(adapter).close()

    def __repr__(self) -> str:
        state = "closed" if self._adapter is None else f"on {self._adapter.backend.name}"
        return f"<Collection {state}: dim={self.dim}, metric={self.metric!r}>"

    def __len__(self) -> int:
        return self.count()

    def __enter__(self) -> Self:
        if self._adapter is None:
            raise CollectionClosedError
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
