"""Draws the report's charts with matplotlib."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullLocator, PercentFormatter

from slimvec.evaluation.results import CandidateResult, TuneResults
from slimvec.model.recipe import Recipe


class _SeriesStyle(NamedTuple):
    color: str
    marker: str


_GREEN, _RED, _BLUE, _GRAY = "#0b7a4b", "#c0392b", "#1f5fbf", "#7b8494"
_STYLES_BY_SERIES = {
    "balanced, quantized": _SeriesStyle(_BLUE, "o"),
    "balanced": _SeriesStyle("#6aa5e8", "o"),
    "pca": _SeriesStyle("#e08a1e", "s"),
    "whiten": _SeriesStyle("#a569bd", "v"),
    "truncate": _SeriesStyle(_GRAY, "^"),
    "native": _SeriesStyle("#1b2330", "D"),
    "given transform": _SeriesStyle(_RED, "X"),
}
_FIGURE_WIDTH_INCHES = 10.5
_MAX_OTHER_CURVE_COUNT = 5
_MAX_SLICE_COUNT = 25
_MAX_SLICE_NAME_LENGTH = 40
_MIN_PLOTTED_VARIANCE = 1e-7  # a logarithmic axis cannot show 0


def plot_quality_by_size(report: TuneResults) -> Figure:
    """Plot one-pass quality, and the shortlist that two passes require, against the code size."""
    figure = _create_figure(height_inches=4.3)
    quality_axes, shortlist_axes = figure.subplots(1, 2)
    if report.baseline.labels:
        _plot_by_code_size(quality_axes, report, _get_one_pass_ndcg_fraction)
        quality_axes.set_ylabel(f"nDCG@{report.k}, relative to exact search")
    else:
        _plot_by_code_size(quality_axes, report, lambda result: result.recall_one_pass)
        quality_axes.set_ylabel(f"recall@{report.k}")
    quality_axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _style_axes(quality_axes, title="One pass: codes only")

    _plot_by_code_size(shortlist_axes, report, lambda result: result.shortlist)
    shortlist_axes.set(yscale="log", ylabel="shortlist (lower is better)")
    shortlist_axes.yaxis.set_major_formatter("{x:,.0f}")
    y_max = max(shortlist_axes.get_ylim()[1], 2 * report.max_efficient_shortlist)
    shortlist_axes.set_ylim(0.8 * report.k, y_max)
    shortlist_axes.axhspan(report.max_efficient_shortlist, y_max, color=_RED, alpha=0.07, linewidth=0)
    shortlist_axes.text(
        0.98, 0.97, "shortlist too long", transform=shortlist_axes.transAxes, ha="right", va="top", color=_RED
    )
    _style_axes(shortlist_axes, title=f"Two passes: rescored to a recall@{report.k} of {report.target}")
    handles, labels = quality_axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=8, frameon=False, fontsize=9)
    return figure


def plot_recall_by_shortlist(report: TuneResults) -> Figure:
    """Plot recall against the shortlist for `report.detailed` and a few other measured candidates."""
    figure = _create_figure(height_inches=3.6)
    axes, detailed = figure.subplots(), report.detailed
    axes.set_prop_cycle(color=[style.color for style in _STYLES_BY_SERIES.values()])
    others = [result for result in report.candidates if result.curve and result is not detailed]
    others.sort(key=lambda result: (result.role == "reference", result.timing is None, result.code_bytes))
    for result in [detailed, *others[:_MAX_OTHER_CURVE_COUNT]]:
        style = {"color": _GREEN, "linewidth": 2.6, "zorder": 3} if result is detailed else {"linewidth": 1.2}
        shortlists, recalls = zip(*result.curve, strict=True)
        axes.plot(shortlists, recalls, label=result.name, **style)
    axes.plot(detailed.shortlist, detailed.recall, "o", color=_GREEN, markersize=8, zorder=4)
    axes.axhline(report.target, color=_GRAY, linestyle="--", linewidth=1, label="target")
    axes.set(xscale="log", xlabel="shortlist", ylabel=f"recall@{report.k}")
    y_min = min(detailed.curve[0].recall, report.target) - 0.15
    axes.set_ylim(max(axes.get_ylim()[0], y_min), 1.005)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    _style_axes(axes)
    return figure


def plot_spectrum(report: TuneResults) -> Figure:
    """Plot each principal component's variance, and the cumulative variance."""
    figure = _create_figure(height_inches=3)
    variance_axes, cumulative_axes = figure.subplots(1, 2)
    fractions = np.array(report.spectrum.variances)
    components = np.arange(1, len(fractions) + 1)
    variance_axes.semilogy(components, np.maximum(fractions, _MIN_PLOTTED_VARIANCE), color=_BLUE)
    variance_axes.set(xlabel="component", ylabel="fraction of the variance")
    _style_axes(variance_axes, title="Spectrum")
    cumulative_axes.plot(components, fractions.cumsum(), color=_BLUE, label="these vectors")
    cumulative_axes.plot(
        [0, len(fractions)], [0, 1], color=_GRAY, linestyle="--", linewidth=1, label="a flat spectrum"
    )
    cumulative_axes.set_xlabel("number of components")
    cumulative_axes.yaxis.set_major_formatter(PercentFormatter(1))
    cumulative_axes.legend(frameon=False, fontsize=9, loc="lower right")
    _style_axes(cumulative_axes, title="Explained variance")
    return figure


def plot_slice_recalls(report: TuneResults) -> Figure:
    """Plot the recall and its confidence interval for the slices with the lowest recall."""
    results = sorted(report.detailed.slices, key=lambda result: result.recall)[:_MAX_SLICE_COUNT]
    figure = _create_figure(height_inches=0.8 + 0.3 * len(results))
    axes = figure.subplots()
    for index, result in enumerate(results):
        color = _RED if result.harmed else _GREEN
        axes.plot(result.interval, (index, index), color=color, linewidth=5, alpha=0.3, solid_capstyle="butt")
        axes.plot(result.recall, index, "o", color=color)
    axes.axvline(report.target, color=_GRAY, linestyle="--", linewidth=1)
    labels = [_format_slice_label(result.name) for result in results]
    axes.set_yticks(range(len(results)), labels, parse_math=False)
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.set_xlabel(f"recall@{report.k} in two passes; the dashed line is the target")
    _style_axes(axes)
    return figure


def _plot_by_code_size(
    axes: Axes, report: TuneResults, get_value: Callable[[CandidateResult], float]
) -> None:
    """Plot `get_value` of every candidate against its code size, and mark the recommended one."""
    results_by_size = sorted(report.candidates, key=lambda result: result.code_bytes)
    for series in _STYLES_BY_SERIES:
        if results := [result for result in results_by_size if _get_series_name(result) == series]:
            _plot_series(axes, series, results, get_value)
    if best := report.recommended:
        axes.plot(
            best.code_bytes,
            get_value(best),
            "*",
            color=_GREEN,
            markersize=17,
            markeredgecolor="white",
            zorder=5,
            label=f"recommended: {best.name}",
        )
    axes.set(xscale="log", xlabel=f"bytes per code (a full vector has {report.baseline.code_bytes:,})")
    axes.set_xlim(results_by_size[0].code_bytes / 1.5, results_by_size[-1].code_bytes * 1.5)
    axes.xaxis.set_major_locator(FixedLocator([2**exponent for exponent in range(17)]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if report.min_efficient_code_bytes:
        # The offset keeps the line clear of the markers at that size.
        axes.axvline(report.min_efficient_code_bytes / 1.07, color=_RED, linestyle=":", linewidth=1)


def _plot_series(
    axes: Axes, series: str, results: list[CandidateResult], get_value: Callable[[CandidateResult], float]
) -> None:
    """Plot `results`, which are sorted by code size. A hollow marker is a result on the sample only."""
    color, marker = _STYLES_BY_SERIES[series]
    linestyle = "" if series == "native" else "-"
    # A line connects only the results that share an encoding.
    connected = [result for result in results if Recipe.parse(result.recipe).encoding in ("f32", "pq")]
    axes.plot(
        [result.code_bytes for result in connected],
        [get_value(result) for result in connected],
        color=color,
        linestyle=linestyle,
        linewidth=1.2,
    )
    axes.plot([], [], color=color, marker=marker, linestyle=linestyle, markersize=5, label=series)  # legend
    axes.scatter(
        [result.code_bytes for result in results],
        [get_value(result) for result in results],
        s=28,
        marker=marker,
        facecolors=[color if result.scope == "collection" else "white" for result in results],
        edgecolors=color,
        zorder=3,
    )
    if series == "native":
        for result in results:
            encoding, point = result.recipe.removeprefix("full,"), (result.code_bytes, get_value(result))
            axes.annotate(encoding, point, (6, -9), textcoords="offset points", fontsize=8, color=color)


def _get_series_name(result: CandidateResult) -> str:
    if result.role == "native":
        return "native"
    if result.role == "transform":
        return "given transform"
    recipe = Recipe.parse(result.recipe)
    if recipe.method == "balanced" and recipe.encoding != "f32":
        return "balanced, quantized"
    return recipe.method


def _get_one_pass_ndcg_fraction(result: CandidateResult) -> float:
    return result.labels.one_pass_share["ndcg"] if result.labels else 0


def _format_slice_label(name: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in name[:_MAX_SLICE_NAME_LENGTH])


def _create_figure(*, height_inches: float) -> Figure:
    return Figure(figsize=(_FIGURE_WIDTH_INCHES, height_inches), layout="constrained")


def _style_axes(axes: Axes, *, title: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GRAY)
    axes.tick_params(labelsize=9, color=_GRAY)
    axes.grid(alpha=0.2)
