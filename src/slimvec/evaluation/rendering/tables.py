"""Builds the report's tables as text, for both the terminal and the HTML page."""

from dataclasses import dataclass, field

from rich.filesize import decimal

from slimvec.evaluation.relevance import METRIC_NAMES
from slimvec.evaluation.results import CandidateResult, ExactBaseline, RelevanceMetrics, TuneResults

_METRIC_TITLES = {"ndcg": "nDCG", "recall": "Recall", "mrr": "MRR", "map": "mAP"}


@dataclass(frozen=True)
class Table:
    """Formatted cells, which are not yet escaped."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    css_classes: dict[int, str] = field(default_factory=dict)  # by row index


def build_candidate_table(report: TuneResults, *, include_totals: bool = False) -> Table:
    """List the full vectors, then every candidate. `include_totals` shows total sizes in place of nDCG."""
    results = report.candidates
    with_baseline: list[ExactBaseline | CandidateResult] = [report.baseline, *results]
    columns = {
        "Recipe": ["full vectors", *(result.name for result in results)],
        "Code B": [f"{result.code_bytes:,}" for result in with_baseline],
        "RAM B": [f"{result.size.ram_per_vector:,.0f}" for result in with_baseline],
        "Disk B": [f"{result.size.disk_per_vector:,.0f}" for result in with_baseline],
    }
    if include_totals:
        columns["RAM"] = [decimal(result.size.ram) for result in with_baseline]
        columns["Disk"] = [decimal(result.size.disk) for result in with_baseline]
    columns |= {
        "One pass": ["", *(_format_recall(result, result.recall_one_pass) for result in results)],
        "Shortlist": ["", *map(_format_shortlist, results)],
        "Two passes": ["", *(_format_recall(result, result.recall) for result in results)],
        "Interval": ["", *(_format_interval(result.interval) for result in results)],
        "Cost µs": ["", *(f"{result.cost:,.0f}" for result in results)],
    }
    if report.baseline.ndcg is not None and not include_totals:
        columns["nDCG, one"] = ["", *(_format_ndcg(result.ndcg_one_pass) for result in results)]
        columns["nDCG, two"] = [_format_ndcg(result.ndcg) for result in with_baseline]
    columns["Note"] = ["", *(_format_flags(report, result) for result in results)]
    caption = (
        f"Recall@{report.k} against exact search, by a scan of the codes, with a 98% interval. "
        f"Sizes (B is bytes per vector) and query cost are modeled for the {report.backend} backend; "
        "RAM includes the transform, and disk the full vectors."
    )
    if any(result.scope == "sample" for result in results):
        caption += (
            f" ~ marks recall within a sample of {report.sample_rows:,} rows, and a shortlist extrapolated "
            "from it; --thorough measures those too."
        )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(caption, list(columns), rows, _get_candidate_css_classes(report))


def build_relevance_table(report: TuneResults) -> Table:
    """List every candidate's relevance metrics. The report must have labels."""
    exact_metrics = report.baseline.labels
    assert exact_metrics is not None
    exact_cells = [f"{exact_metrics[name]:.4f}" for name in METRIC_NAMES]
    rows = [["full vectors", *exact_cells, *exact_cells]]
    for result in report.candidates:
        assert result.labels is not None
        one_pass_cells = _format_metrics(result.labels.one_pass, result.labels.one_pass_share)
        two_pass_cells = _format_metrics(result.labels.two_pass, result.labels.two_pass_share)
        rows.append([result.name, *one_pass_cells, *two_pass_cells])
    titles = [
        f"{_METRIC_TITLES[name]}, {mode}" for mode in ("one pass", "two passes") for name in METRIC_NAMES
    ]
    caption = (
        f"At k={report.k}, over all {report.labeled_query_count:,} labeled queries, and relative to exact "
        "search. No query is searched under a transform that was fitted to it."
    )
    return Table(caption, ["Recipe", *titles], rows, _get_candidate_css_classes(report))


def build_timing_table(report: TuneResults) -> Table:
    """List the latency and build time of exact search and the finalists."""
    named_timings = [("exact search", report.baseline.timing)]
    named_timings += [(result.name, result.timing) for result in report.candidates]
    rows = []
    for name, timing in named_timings:
        if timing:
            build_seconds = "" if timing.build_seconds is None else f"{timing.build_seconds:.1f}"
            rows.append([name, f"{timing.p50_ms:.2f}", f"{timing.p95_ms:.2f}", build_seconds])
    row_count = report.baseline.timing.rows if report.baseline.timing else 0
    extent = f"all {row_count:,}" if row_count >= report.rows else f"{row_count:,} of the {report.rows:,}"
    caption = f"Finalists, timed on a temporary embedded index of {extent} rows, one query at a time."
    return Table(caption, ["Recipe", "p50 ms", "p95 ms", "Build s"], rows)


def build_slice_table(report: TuneResults) -> Table:
    """List the results of `report.detailed` on each slice."""
    detailed, results = report.detailed, report.detailed.slices
    columns = {
        "Slice": [result.name for result in results],
        "Queries": [f"{result.query_count:,}" for result in results],
        "One pass": [f"{result.recall_one_pass:.3f}" for result in results],
        "Two passes": [f"{result.recall:.3f}" for result in results],
        "Interval": [_format_interval(result.interval) for result in results],
        "Required shortlist": [
            f"{result.shortlist:,}" if result.shortlist else "not reached" for result in results
        ],
    }
    if report.baseline.ndcg is not None:
        columns["nDCG"] = [_format_ndcg(result.ndcg) for result in results]
        columns["Exact nDCG"] = [_format_ndcg(result.ndcg_exact) for result in results]
    columns["Note"] = ["harmed" if result.harmed else "" for result in results]
    caption = f"Slices under {detailed.name}, with a shortlist of {detailed.shortlist:,}."
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    css_classes = {index: "harmed" for index, result in enumerate(results) if result.harmed}
    return Table(caption, list(columns), rows, css_classes)


def build_fit_size_table(report: TuneResults) -> Table:
    """List recall and shortlist by the number of training rows."""
    rows = [
        [f"{result.rows:,}", f"{result.recall_one_pass:.3f}", f"{result.shortlist:,}"]
        for result in report.fit_sizes
    ]
    caption = f"{report.fit_sizes[0].recipe}, unquantized, searched within the sample."
    return Table(caption, ["Training rows", "One pass", "Shortlist"], rows)


def build_threshold_table(report: TuneResults) -> Table:
    """List thresholds on true scores, and their equivalents on one-pass scores."""
    rows = [
        [f"{mapping.old:g}", f"{mapping.new:.3g}", f"{mapping.agreement:.0%}"]
        for mapping in report.thresholds
    ]
    caption = (
        f"Only for rescore=False on {report.detailed.name}; two passes return true scores. The new threshold "
        "passes as many hits, and agreement is the fraction of them whose true score passes the old one."
    )
    return Table(caption, ["Old", "New", "Agreement"], rows)


def describe_shortlist_limit(report: TuneResults) -> str:
    """Return a sentence on the code size below which the shortlist is too long to be efficient."""
    limit = (
        f"a shortlist above {report.max_efficient_shortlist:,}, "
        "where rescoring costs more than a smaller code saves"
    )
    if report.min_efficient_code_bytes:
        return f"Every evaluated code below {report.min_efficient_code_bytes:,} bytes needs {limit}."
    if all(result.past_cliff for result in report.candidates):
        return f"Every evaluated recipe needs {limit}."
    return f"The smallest evaluated code does not need {limit}."


def _get_candidate_css_classes(report: TuneResults) -> dict[int, str]:
    css_classes = {}
    for index, result in enumerate(report.candidates, 1):  # row 0 is the baseline
        if result is report.recommended:
            css_classes[index] = "recommended"
        elif result.past_cliff:
            css_classes[index] = "muted"
    return css_classes


def _format_flags(report: TuneResults, result: CandidateResult) -> str:
    flags = {
        "recommended": result is report.recommended,
        "native": result.role == "native",
        "shortlist too long": result.past_cliff,
        "harms a slice": bool(result.harmed_slices),
    }
    return ", ".join(flag for flag, is_set in flags.items() if is_set)


def _format_metrics(metrics: RelevanceMetrics, fractions: RelevanceMetrics) -> list[str]:
    return [f"{metrics[name]:.4f} ({fractions[name]:.1%})" for name in METRIC_NAMES]


def _format_ndcg(ndcg: float | None) -> str:
    return "" if ndcg is None else f"{ndcg:.4f}"


def _format_recall(result: CandidateResult, recall: float) -> str:
    return f"{_get_scope_prefix(result)}{recall:.3f}"


def _format_shortlist(result: CandidateResult) -> str:
    prefix = _get_scope_prefix(result) if result.reached else ">"
    return f"{prefix}{result.shortlist:,}"


def _get_scope_prefix(result: CandidateResult) -> str:
    return "~" if result.scope == "sample" else ""


def _format_interval(interval: tuple[float, float]) -> str:
    lower_bound, upper_bound = interval
    return f"{lower_bound:.3f} to {upper_bound:.3f}"
