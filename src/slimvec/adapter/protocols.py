"""The adapter specification. An adapter translates these calls for one database, and holds no policy."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from slimvec.adapter.sync import run_sync
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array
from slimvec.model.filters import Filter
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.recipe import Recipe
from slimvec.model.reports import Audit, Size
from slimvec.model.rows import Hit, Id, Rows
from slimvec.model.sampling import sample_rows
from slimvec.model.search import SearchRequest
from slimvec.model.state import State
from slimvec.model.version import Version

_DEFAULT_REDUCTION_FACTORS = (8, 6, 4, 3, 2)
# The default cost model: a sequential scan of all codes, then a random read of each shortlisted vector.
_SCAN_BYTES_PER_MICROSECOND = 20_000
_RANDOM_READ_COST_FACTOR = 10  # per byte, relative to the scan
_FLOAT32_BYTES = 4


@runtime_checkable
class Backend(Protocol):
    """A type of database: how to connect to it, and what a plan costs in it.

    Register an instance in the entry point group `slimvec.adapters`, under its URL scheme and its client's
    package name, or pass one to `slimvec.open` as the target. Only `connect` is abstract.

    Attributes:
        name: The name in reports and error messages.
        encodings: The supported entries of `recipe.ENCODINGS`. The default candidates use the first.
        graph: The index is a graph, which returns at most as many candidates as its search effort.
        slack: How many times slower than the fastest plan a plan may be, if it needs less RAM.
        effort_margin: An additional factor on the effort if no real queries were given.
        hamming_only: Sign bits are ranked by Hamming distance, without the vectors' norms.
        connect_options: Which of "read_only", "copy_target" and "text_field" the core may add to the
            options of `connect`.
    """

    name: str
    encodings: tuple[str, ...]
    graph: bool = False
    slack: float = 1.25
    effort_margin: float = 1.0
    hamming_only: bool = False
    connect_options: frozenset[str] = frozenset()

    @abstractmethod
    async def connect(self, target: Any, *, blocking: bool, **options: Any) -> Adapter:
        """Open a collection.

        Args:
            target: The first argument of `slimvec.open`.
            blocking: Use a blocking driver. Neither this coroutine nor the adapter's may then suspend.
            options: The keyword arguments of `slimvec.open` that are not None. `dim` creates a collection
                that does not exist, with `metric` or cosine; the core compares both with an existing one.
                A copy also passes `sample`, its first `Rows`, from which to infer the type of the ids.
                If `connect_options` lists them, a read-only command passes `read_only=True` and a copy
                passes `copy_target=True`.

        Raises:
            InputError: An option is invalid, or the collection does not exist and `dim` is absent.
            BackendError: The database is unreachable.
        """

    def check(self, recipe: Recipe, dim: int, metric: Metric) -> None:
        """Raise `InputError` if a user's `recipe` cannot be served, although its encoding is supported."""
        return

    def candidates(self, dim: int, metric: Metric, rows: int) -> Sequence[Recipe]:
        """Return a few recipes to evaluate, including the backend's own quantization (`full`)."""
        encoding = self.encodings[0]
        dimensions = (dim // factor for factor in _DEFAULT_REDUCTION_FACTORS if dim >= factor)
        reduced = [Recipe("balanced", dimension, encoding) for dimension in dimensions]
        return [*reduced, Recipe("full", 0, encoding)]

    def estimate(self, recipe: Recipe | None, dim: int, rows: int) -> Size:
        """Estimate the size of a version with `recipe`, or for None of the full vectors and their index."""
        byte_count = rows * (recipe or Recipe("full")).code_bytes(dim)
        return Size(byte_count, byte_count)

    def cost(self, recipe: Recipe, dim: int, rows: int, shortlist: int, effort: int | None) -> float:
        """Estimate the microseconds per query. If `effort` is None, assume a typical one for `shortlist`."""
        scanned_bytes = rows * recipe.code_bytes(dim)
        rescored_bytes = shortlist * dim * _FLOAT32_BYTES
        return (scanned_bytes + _RANDOM_READ_COST_FACTOR * rescored_bytes) / _SCAN_BYTES_PER_MICROSECOND

    def efforts(self, recipe: Recipe, rows: int) -> Sequence[int]:
        """Return the search efforts to try on the index, in ascending order. A plain scan has only one."""
        return (0,)


@runtime_checkable
class Adapter(Protocol):
    """One open collection.

    The core validates all input first. An adapter raises driver errors as subclasses of `slimvec.Error`.
    Reads and writes are coroutines, which never suspend if `blocking` is true. Lifecycle methods are called
    only on a blocking adapter, and must be idempotent: a step that was killed at any point is run again.

    The lifecycle steps call these methods in this order, and `load_state` and `save_state` between them:

        shrink     preflight, lock, sample and scan, add_version, fill, index, search, drop_version
        dry run    preflight, sample and scan, preview
        check      lock (only to repair), audit, sample and scan, search
        revert     lock, restore_original (unless finalized), drop_version
        finalize   lock, check_finalize (unless forced), retire_original, drop_version
        unshrink   lock, restore_original, drop_version, uninstall

    Attributes:
        backend: The backend that opened it.
        dim: The dimension of the full vectors, D.
        metric: How vectors are scored.
        blocking: The driver blocks, so `AsyncCollection` calls it in a worker thread.
        text_field: The payload field that `search_text` searches.
    """

    backend: Backend
    dim: int
    metric: Metric
    blocking: bool = True
    text_field: str | None = None

    def normalize_ids(self, ids: list[Id]) -> list[Id]:
        """Return each id in the form that the backend stores and returns, such as canonical UUID text.

        The core calls this before it deduplicates or matches the ids of `get`, `delete`, `upsert` and `$id`.
        """
        return ids

    @abstractmethod
    async def count(self) -> int:
        """Return the exact number of rows that have a vector."""

    @abstractmethod
    async def upsert(self, rows: Rows) -> None:
        """Insert or replace `rows` (distinct ids), with a code for each version in `State.written`."""

    @abstractmethod
    async def get(self, ids: list[Id]) -> Rows:
        """Return the rows with the distinct `ids`, in any order. Omit ids that do not exist."""

    @abstractmethod
    async def delete(self, ids: list[Id]) -> None:
        """Delete the rows with `ids`, and their codes. Ignore ids that do not exist."""

    @abstractmethod
    async def search(self, queries: Float32Array, search: SearchRequest) -> list[list[Hit]]:
        """Return the best `search.k` hits for each of `queries` (m, D), best first.

        Select candidates from the codes as `State.first_pass` specifies, and rescore them on the full vectors
        if `search.rescore`. If it returns None, search the full vectors. Return k hits whenever k rows match
        `search.where`, whose meaning `matches_filter` defines.

        `search.offset` is always 0. The core builds pages from repeated searches, so the same request on the
        same rows must return the same hits, in the same order.
        """

    async def is_search_exact(self, request: SearchRequest) -> bool:
        """Return True only if `search` scores every matching row for `request`, at any k.

        The core then serves a page with one search. An override should not need a round trip.
        """
        return request.exact

    async def search_text(self, text: str, k: int, where: Filter | None) -> list[Hit]:
        """Return the top `k` rows by keyword rank that match `where` and any word of `text`.

        `text` is never query syntax. The core uses only the order of the hits, and not their scores.
        """
        raise InputError(f"text= needs a keyword search, which the {self.backend.name} backend does not have")

    async def close(self) -> None:
        """Release what the adapter opened. A connection or client that the caller passed stays open."""
        return

    @abstractmethod
    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        """Yield every row that has a vector once, in batches of about `get_batch_size(dim)` rows.

        Payloads may be empty unless `payloads` is true.
        """

    def sample(self, size: int, seed: int) -> Rows:
        """Return a uniform sample of about `size` scorable rows (all, if fewer), in random order."""
        return sample_rows(self.scan(), size, self.dim, self.metric, seed)

    @abstractmethod
    def load_state(self) -> State:
        """Return the stored state, bypassing any cache, or `State()` if there is none. Write nothing."""

    @abstractmethod
    def save_state(self, state: State) -> None:
        """Store `state` atomically. A change of `state.active` switches the searches of every client."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]:
        """Acquire the exclusive lock for lifecycle steps, or raise `StateError` if it is held.

        It does not block reads or writes. The lock of a killed process must be released or expire soon.
        """

    def preflight(self) -> Sequence[str]:
        """Raise if the collection cannot be shrunk, and otherwise return warnings. Write nothing."""
        return ()

    def preview(self, version: Version, transform: Transform) -> Sequence[str]:
        """Return the statements or calls that would build `version`, for a dry run. Write nothing."""
        return ()

    @abstractmethod
    def add_version(self, version: Version, transform: Transform) -> None:
        """Store `transform`, and create the storage for the codes of `version`.

        During the call the state lists `version` as retired, so that the next step drops it after a kill.
        """

    @abstractmethod
    def load_transform(self, version: Version) -> Transform:
        """Return the transform that `add_version` stored for `version`."""

    @abstractmethod
    def fill(self, version: Version, *, workers: int) -> Iterator[tuple[str | None, int]]:
        """Backfill the codes of `version` from `version.cursor`, with at most `workers` threads.

        After each batch is durable, yield the cursor at which to resume and the batch's row count.
        Never overwrite the code of a concurrent write with that of an older vector.
        """

    def index(self, version: Version, progress: ProgressCallback) -> None:
        """Build the index of `version`, and return when it can serve searches."""
        return

    @abstractmethod
    def drop_version(self, version: Version) -> None:
        """Remove whatever exists of `version`. Clients that have cached an older state must not fail."""

    def check_finalize(self) -> None:
        """Raise `StateError` if readers appear to use the original index."""
        return

    def retire_original(self) -> None:
        """Drop the original index to free its RAM, after storing what `restore_original` needs."""
        return

    def restore_original(self, progress: ProgressCallback) -> None:
        """Undo `retire_original`, even if it was interrupted.

        `revert` and `unshrink` call this whether or not `retire_original` ran, so it must be idempotent.
        """
        return

    def uninstall(self) -> None:
        """Remove slimvec's remaining objects and its state. It is called after every version is dropped."""
        return

    def size(self, version: Version | None) -> Size:
        """Return the current size of `version`, or for None of the full vectors and their original index."""
        recipe = Recipe.parse(version.recipe) if version else None
        return self.backend.estimate(recipe, self.dim, run_sync(self.count()))

    @abstractmethod
    def audit(self, version: Version, *, repair: bool) -> Audit:
        """Compare every code of `version` with its row, and return the fault counts before any `repair`."""

    def clone(self, source: Adapter, progress: ProgressCallback) -> bool:
        """Copy `source` into this collection with more than its rows, such as its payload indexes.

        Return False to make the core copy the rows with `scan` and `upsert`.
        """
        return False

    def backup(self, path: Path) -> None:
        """Write a consistent copy of the collection to the new directory `path`, under concurrent writes."""
        raise InputError(
            f"backup copies an embedded store; back up a {self.backend.name} collection with the "
            "database's own tools, or use export"
        )
