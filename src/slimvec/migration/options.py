"""The options of a shrink."""

from dataclasses import dataclass, field

from slimvec.adapter.protocols import Backend
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array
from slimvec.model.limits import validate_integer
from slimvec.model.metric import Metric
from slimvec.model.recall_target import RecallTarget
from slimvec.model.recipe import Recipe
from slimvec.model.types import VectorsLike
from slimvec.model.validation import validate_vectors
from slimvec.tuning.selection import validate_choice

MAX_WORKERS = 64


@dataclass(frozen=True)
class BackfillOptions:
    """Limits on the load that a backfill puts on the database."""

    workers: int = 1
    rows_per_second: float | None = None

    def __post_init__(self) -> None:
        validate_integer("workers", self.workers, 1, MAX_WORKERS)
        if self.rows_per_second is not None and not self.rows_per_second > 0:
            raise InputError(f"rows_per_second is {self.rows_per_second!r}; expected a number above 0")


@dataclass(frozen=True, kw_only=True)
class ShrinkOptions:
    """The user's arguments to `shrink`."""

    target: RecallTarget
    queries: VectorsLike | None = None
    recipe: str | None = None
    transform: Transform | None = None
    backfill: BackfillOptions = field(default_factory=BackfillOptions)
    dry_run: bool = False

    def validate_choice(self, backend: Backend, dim: int, metric: Metric) -> Recipe | Transform | None:
        """Return the user's recipe or transform. Raise `InputError` unless it suits the collection."""
        return validate_choice(backend, dim, metric, self.recipe, self.transform)

    def validate_queries(self, dim: int, metric: Metric) -> Float32Array | None:
        """Return the queries (m, D). Raise `InputError` unless they suit the collection."""
        if self.queries is None:
            return None
        return validate_vectors(self.queries, dim=dim, metric=metric, role="query")
