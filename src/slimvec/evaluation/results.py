"""The data in a tuning report. `declare_json_keys` pins the released JSON key of each field."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from slimvec.model.metric import Metric
from slimvec.model.rows import Id
from slimvec.model.serialization import declare_json_keys

# plan: the backend's or the user's recipe. native: the backend's quantization without reduction.
# reference: evaluated only for comparison. transform: the user's fitted transform.
type CandidateRole = Literal["plan", "native", "reference", "transform"]
type RelevanceMetrics = dict[str, float]  # "ndcg", "recall", "mrr" and "map", each at k


@declare_json_keys("ram disk ram_per_vector disk_per_vector")
@dataclass(frozen=True)
class SizeEstimate:
    """The backend's estimate in bytes. `ram` includes the transform, and `disk` the full vectors."""

    ram: int
    disk: int
    ram_per_vector: float
    disk_per_vector: float


@declare_json_keys("rows p50_ms p95_ms build_seconds")
@dataclass(frozen=True)
class Timing:
    """Single-query latency and build time of a temporary embedded index of `rows` rows."""

    rows: int
    p50_ms: float
    p95_ms: float
    build_seconds: float | None


@declare_json_keys("one_pass two_pass one_pass_share two_pass_share")
@dataclass(frozen=True)
class RelevanceResult:
    """Relevance metrics without and with rescoring. A share is a fraction of exact search's value."""

    one_pass: RelevanceMetrics
    two_pass: RelevanceMetrics
    one_pass_share: RelevanceMetrics
    two_pass_share: RelevanceMetrics


@declare_json_keys(
    "name recall_one_pass recall interval shortlist ndcg ndcg_exact harmed", queries="query_count"
)
@dataclass(frozen=True)
class SliceResult:
    """A candidate's results on a named subset of the queries."""

    name: str
    query_count: int
    recall_one_pass: float
    recall: float
    interval: tuple[float, float]
    shortlist: int | None  # what this slice requires; None if that exceeds the depth examined
    ndcg: float | None
    ndcg_exact: float | None
    harmed: bool  # recall is significantly below the target, or nDCG below that of exact search


class CurvePoint(NamedTuple):
    """The mean recall at one shortlist."""

    shortlist: int
    recall: float


@declare_json_keys(
    "recipe role scope code_bytes recall_one_pass shortlist recall interval reached past_cliff size cost "
    "curve ndcg_one_pass ndcg labels slices timing"
)
@dataclass(frozen=True)
class CandidateResult:
    """One recipe's results. With scope "sample", recalls are the sample's and `shortlist` is extrapolated."""

    recipe: str
    role: CandidateRole
    scope: Literal["collection", "sample"]
    code_bytes: int
    recall_one_pass: float
    shortlist: int
    recall: float
    interval: tuple[float, float]
    reached: bool  # False if the target requires more than `shortlist`
    past_cliff: bool  # True if the target requires more than the report's `max_efficient_shortlist`
    size: SizeEstimate
    cost: float  # modeled microseconds per query
    curve: list[CurvePoint]  # empty with scope "sample"
    ndcg_one_pass: float | None = None
    ndcg: float | None = None
    labels: RelevanceResult | None = None
    slices: list[SliceResult] = field(default_factory=list)
    timing: Timing | None = None

    @property
    def name(self) -> str:
        """The recipe, with a suffix that distinguishes the user's transform from one fitted by `tune`."""
        return f"{self.recipe} (given)" if self.role == "transform" else self.recipe

    @property
    def harmed_slices(self) -> list[SliceResult]:
        """The slices whose recall or nDCG is significantly too low."""
        return [result for result in self.slices if result.harmed]


@declare_json_keys("code_bytes size ndcg labels timing")
@dataclass(frozen=True)
class ExactBaseline:
    """The results of exact search on the full vectors."""

    code_bytes: int
    size: SizeEstimate
    ndcg: float | None
    labels: RelevanceMetrics | None
    timing: Timing | None


class MissedNeighbor(NamedTuple):
    """A true neighbor that a two-pass search did not return."""

    id: Id
    rank: int  # in exact search, from 1
    score: float


@declare_json_keys("recall", query="query_id", lost="missed_neighbors", lost_relevant="missed_relevant_ids")
@dataclass(frozen=True)
class QueryResult:
    """One query's recall, and the true neighbors that it missed."""

    query_id: Id
    recall: float
    missed_neighbors: list[MissedNeighbor]
    missed_relevant_ids: list[Id]  # those of them that have a positive relevance grade


@declare_json_keys("old new agreement")
@dataclass(frozen=True)
class ThresholdMapping:
    """A threshold `new` on one-pass scores that passes as many hits as `old` does on true scores."""

    old: float
    new: float
    agreement: float  # the fraction of those hits whose true score passes `old`


@declare_json_keys("variances explained flat verdict")
@dataclass(frozen=True)
class SpectrumResult:
    """The sample's variance by principal component."""

    variances: list[float]  # fractions of the total, largest first
    explained: dict[int, float]  # the cumulative fraction by component count
    flat: bool
    verdict: str


@declare_json_keys("prefix_recall other_recall trained verdict", width="prefix_dimension")
@dataclass(frozen=True)
class MatryoshkaResult:
    """One-pass recall of the leading coordinates, and the mean over later blocks of the same dimension."""

    prefix_dimension: int
    prefix_recall: float
    other_recall: float
    trained: bool
    verdict: str


@declare_json_keys("recipe rows recall_one_pass shortlist")
@dataclass(frozen=True)
class FitSizeResult:
    """The results within the sample of a recipe that was fitted to `rows` rows."""

    recipe: str
    rows: int
    recall_one_pass: float
    shortlist: int


@declare_json_keys("name dim labels verdict")
@dataclass(frozen=True)
class ModelComparison:
    """Exact search on another model's embeddings of the same corpus, with the same relevance labels."""

    name: str
    dim: int
    labels: RelevanceMetrics
    verdict: str


@dataclass(frozen=True, repr=False)
class TuneResults:
    """The fields of `TuneReport`, which `rendering` reads."""

    verdict: str
    reason: str
    recommended: CandidateResult | None
    source: str
    backend: str
    rows: int
    dim: int
    metric: Metric
    target: float
    k: int
    measured: bool  # True with real queries; otherwise recalls are estimated with synthetic queries
    test_query_count: int
    labeled_query_count: int
    sample_rows: int
    baseline: ExactBaseline
    candidates: list[CandidateResult]
    max_efficient_shortlist: int  # above it, rescoring costs more than a smaller code saves
    min_efficient_code_bytes: int | None  # every smaller code evaluated requires a longer shortlist than that
    detailed: CandidateResult  # the subject of `worst_queries` and `thresholds`; normally `recommended`
    worst_queries: list[QueryResult]
    thresholds: list[ThresholdMapping]
    spectrum: SpectrumResult
    matryoshka: MatryoshkaResult
    fit_sizes: list[FitSizeResult]
    comparison: ModelComparison | None
    notes: list[str]
    command: str | None = None  # the shell command that builds `recommended`, if the source is a path or URL
