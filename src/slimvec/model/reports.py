"""The reports that `shrink`, `status` and `check` return."""

from dataclasses import dataclass
from typing import Any, Literal

from slimvec.model.metric import Metric
from slimvec.model.serialization import declare_json_keys, serialize_object
from slimvec.model.version import Version


@declare_json_keys("backend dim metric rows active previous pending finalized sizes unfinished_step")
@dataclass(frozen=True)
class Status:
    """The current state of a collection.

    Attributes:
        backend: The name of the backend.
        dim: The dimension of the full vectors.
        metric: How vectors are scored.
        rows: The row count.
        active: The version that serves searches.
        previous: The version that `revert` returns to.
        pending: The version of an unfinished `shrink`.
        finalized: Whether the original index has been dropped.
        sizes: The size of each version by name, and of the full vectors under "original".
        unfinished_step: The lifecycle step that is running or was interrupted.
    """

    backend: str
    dim: int
    metric: Metric
    rows: int
    active: Version | None
    previous: Version | None
    pending: Version | None
    finalized: bool
    sizes: dict[str, Size]
    unfinished_step: str | None = None

    @property
    def shrunk(self) -> bool:
        """Whether a version serves searches."""
        return self.active is not None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as the JSON object that `--json` prints."""
        return {"shrunk": self.shrunk, **serialize_object(self)}


@declare_json_keys(
    "switched verdict rows target k before after recipe code_bytes shortlist effort recall lower_bound "
    "measured skipped notes statements transform_bytes"
)
@dataclass(frozen=True)
class ShrinkReport:
    """The result of `shrink`. In a dry run, the recall is simulated and the sizes are estimates.

    Attributes:
        switched: Whether searches now use the new version.
        verdict: A summary of the result.
        rows: The row count.
        target: The requested recall.
        k: The number of hits at which recall is measured.
        before: The size of the full vectors and their original index.
        after: The size of the new version. The full vectors also stay on disk.
        recipe: The selected recipe.
        code_bytes: The bytes per code.
        shortlist: The number of candidates that a search for k hits rescores.
        effort: The search effort of the index; see `Plan`.
        recall: The mean recall at k.
        lower_bound: The lower confidence bound of `recall`.
        measured: Whether `recall` is measured on real queries, and not estimated from documents.
        skipped: The number of rows that cannot be scored, such as zero vectors under cosine.
        notes: Warnings and advice for the operator.
        statements: In a dry run, the statements or calls that `shrink` would execute.
        transform_bytes: The RAM for the transform in each searching process, in addition to `after`.
    """

    switched: bool
    verdict: str
    rows: int
    target: float
    k: int
    before: Size
    after: Size | None = None
    recipe: str | None = None
    code_bytes: int | None = None
    shortlist: int | None = None
    effort: int | None = None
    recall: float | None = None
    lower_bound: float | None = None
    measured: bool = False
    skipped: int = 0
    notes: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    transform_bytes: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as the JSON object that `--json` prints."""
        return serialize_object(self)


@declare_json_keys("ram disk")
@dataclass(frozen=True)
class Size:
    """The bytes that searches need in RAM, including graphs and side tables, and the bytes on disk."""

    ram: int
    disk: int


@declare_json_keys("missing stale orphan")
@dataclass(frozen=True)
class Audit:
    """Counts of rows without a code, codes that do not match their row, and codes without a row."""

    missing: int = 0
    stale: int = 0
    orphan: int = 0

    def __add__(self, other: Audit) -> Audit:
        return Audit(self.missing + other.missing, self.stale + other.stale, self.orphan + other.orphan)


@declare_json_keys("baseline error above shift drifted")
@dataclass(frozen=True)
class Drift:
    """How a sample of the current rows compares with a version's `Baseline`.

    Attributes:
        baseline: The 95th percentile of the reconstruction error when the version was verified.
        error: The same percentile now.
        above: The fraction of rows whose error exceeds `baseline`; of the newer rows, if there are enough.
        shift: The distance that the mean has moved, relative to the rows' standard deviation.
        drifted: Whether the change is large enough to need a refit.
    """

    baseline: float
    error: float
    above: float
    shift: float
    drifted: bool


@declare_json_keys("status reasons rows codes repaired target recall interval measured drift refit")
@dataclass(frozen=True)
class Health:
    """The result of `check`.

    Attributes:
        status: "drifted" needs a refit, and "broken" needs a repair.
        reasons: The findings that explain `status`.
        rows: The row count.
        codes: The audit of the codes, before any repair.
        repaired: Whether faulty codes were repaired.
        target: The recall that the active version was verified for.
        recall: The current recall.
        interval: The confidence interval of `recall`.
        measured: Whether `recall` is measured on real queries, and not estimated from documents.
        drift: The comparison of the rows with the version's baseline.
        refit: The report of the refit, if one ran.
    """

    status: Literal["healthy", "drifted", "broken", "not shrunk"]
    reasons: tuple[str, ...]
    rows: int
    codes: Audit
    repaired: bool = False
    target: float | None = None
    recall: float | None = None
    interval: tuple[float, float] | None = None
    measured: bool = False
    drift: Drift | None = None
    refit: ShrinkReport | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as the JSON object that `--json` prints."""
        return serialize_object(self)
