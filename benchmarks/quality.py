"""Measure the nDCG that each method, dimension and encoding retains on labeled data, in one and two passes.

python -m benchmarks.quality DATA_DIRECTORY...
"""

import argparse
from pathlib import Path

import slimvec
from benchmarks import harness
from slimvec.evaluation.results import CandidateResult
from slimvec.files import open_file

METHODS = ("truncate", "pca", "whiten", "balanced")
DIMENSIONS = (32, 64, 128, 256, 512)
RECIPE_SUFFIXES = {"f32": "", "int8": ",int8", "sign bits": ",bit{dimension}"}  # by encoding


def evaluate_recipes(data_directory: Path, recipes: list[str]) -> slimvec.TuneReport:
    """Return the report on `recipes`, with relevance metrics."""
    return slimvec.tune(
        data_directory / "docs.npz",
        data_directory / "queries.npz",
        qrels=data_directory / "qrels.tsv",
        recipes=recipes,
    )


def format_retained_ndcg(result: CandidateResult) -> str:
    """Return "one pass / two passes (shortlist)", with nDCG as a percentage of exact search's."""
    assert result.labels is not None
    one_pass = 100 * result.labels.one_pass_share["ndcg"]
    two_pass = 100 * result.labels.two_pass_share["ndcg"]
    return f"{one_pass:.1f} / {two_pass:.1f} ({'' if result.reached else '>'}{result.shortlist:,})"


def evaluate_default_plan(data_directory: Path) -> list[str]:
    """Return a table row for the plan that `shrink` would select with real queries."""
    recommended = slimvec.tune(data_directory / "docs.npz", data_directory / "queries.npz").recommended
    assert recommended is not None
    report = evaluate_recipes(data_directory, [recommended.recipe])
    result = report.candidates[0]
    return [
        data_directory.name,
        f"{report.rows:,} × {report.dim:,}",
        f"{report.baseline.ndcg:.4f}",
        f"`{result.recipe}`",
        f"{result.recall:.4f}",
        format_retained_ndcg(result),
    ]


def compare_methods(data_directory: Path) -> str:
    """Return a Markdown table with a column per method, and a row per encoding and dimension."""
    full_dimension = open_file(data_directory / "docs.npz").dim
    recipes_by_row = {
        (dimension, encoding): [
            f"{method}{dimension}{suffix.format(dimension=dimension)}" for method in METHODS
        ]
        for encoding, suffix in RECIPE_SUFFIXES.items()
        for dimension in DIMENSIONS
        if dimension < full_dimension
    }
    all_recipes = [recipe for recipes in recipes_by_row.values() for recipe in recipes]
    results = {result.recipe: result for result in evaluate_recipes(data_directory, all_recipes).candidates}
    rows = []
    for (dimension, encoding), recipes in recipes_by_row.items():
        cells = [format_retained_ndcg(results[recipe]) for recipe in recipes]
        rows.append([dimension, encoding, f"{results[recipes[0]].code_bytes:,}", *cells])
    header = ["Dimension", "Encoding", "Bytes", *(f"`{method}`" for method in METHODS)]
    return harness.format_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_directories", nargs="+", type=Path, help="each contains docs.npz, queries.npz and qrels.tsv"
    )
    parser.add_argument("--out", type=Path, default=Path("docs/results"), help="the output directory")
    arguments = parser.parse_args()
    header = ["Dataset", "Size", "Exact nDCG@10", "Plan", "Recall@10", "nDCG@10 retained"]
    rows = map(evaluate_default_plan, arguments.data_directories)
    print(harness.format_table(header, rows))
    for data_directory in arguments.data_directories:
        harness.write_result(
            arguments.out,
            f"embedded-{data_directory.name}",
            compare_methods(data_directory),
            section="Quality",
        )


if __name__ == "__main__":
    main()
