"""The `slimvec tune` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from slimvec.cli import parameters
from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.output import print_json, print_lines, print_table
from slimvec.cli.progress import display_progress
from slimvec.cli.sources import open_source
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.evaluation import TuneReport, tune
from slimvec.evaluation.rendering import tables
from slimvec.evaluation.shrink_command import build_shrink_command


def run_tune_command(
    collection_options: CollectionOptions,
    source: parameters.SourceArgument,
    queries: parameters.QueriesOption = None,
    qrels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Relevance labels in BEIR or TREC format, to report nDCG."),
    ] = None,
    slices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Query ids and slice names in two columns, to report each slice."),
    ] = None,
    recipes: Annotated[
        list[str] | None, typer.Option("--recipe", help="Evaluate only this recipe. May be repeated.")
    ] = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Write the report to this .html file.")
    ] = None,
    recall: parameters.RecallOption = 0.98,
    k: parameters.KOption = 10,
    backend: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The backend to plan for: embedded, pgvector or qdrant. Default: the source's, or embedded.",
        ),
    ] = None,
    max_bytes: parameters.MaxBytesOption = None,
    transform_path: parameters.TransformOption = None,
    compare: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Another model's vectors of the same corpus. Requires --compare-queries and --qrels.",
        ),
    ] = None,
    compare_queries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The other model's vectors of the same queries.")
    ] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Measure every recipe, and time the finalists, on all rows.")
    ] = False,
    metric: parameters.MetricOption = None,
    id_column: parameters.IdColumnOption = None,
    vector_column: parameters.VectorColumnOption = None,
    seed: parameters.SeedOption = 0,
    as_json: parameters.JsonOption = False,
) -> None:
    """Compare recipes by recall, size and cost. Nothing is changed.

    \b
    Examples:
      slimvec tune docs.parquet --queries queries.parquet --report report.html
      slimvec tune docs.npz --queries queries.npz --qrels qrels.tsv --recipe pca128 --recipe balanced128
    """
    if report_path is not None:
        _validate_report_path(report_path)
    connect_options = collection_options.get_connect_options(source)
    with (
        display_progress() as progress,
        open_source(
            source, connect_options, metric=metric, id_column=id_column, vector_column=vector_column
        ) as opened,
    ):
        report = tune(
            opened.source,
            queries,
            recall,
            k=k,
            metric=metric,
            backend=backend,
            recipes=recipes,
            transform=Transform.load(transform_path) if transform_path else None,
            max_bytes=max_bytes,
            qrels=qrels,
            slices=slices,
            compare=compare,
            compare_queries=compare_queries,
            thorough=thorough,
            seed=seed,
            progress=progress,
        )
    shrink_options = {
        **connect_options,
        "queries": queries,
        "metric": metric,
        "id_column": id_column,
        "vector_column": vector_column,
        "max_bytes": max_bytes,
        "seed": seed or None,
    }
    report = replace(report, command=build_shrink_command(report, source, shrink_options))
    if report_path is not None:
        report.save(report_path)
    if as_json:
        print_json(report.to_dict())
        return
    _print_report(report)
    if report_path is None:
        print_lines("--report FILE.html adds charts, diagnostics and the worst queries.")
    else:
        print_lines(f"Wrote {report_path}.")


def _validate_report_path(path: Path) -> None:
    # Requiring the extension also prevents a mistyped command from overwriting a vector file.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--report is {path}; expected the name of an .html file")
    if not path.expanduser().parent.is_dir():
        raise InputError(f"--report is {path}, but the directory {path.parent} does not exist")


def _print_report(report: TuneReport) -> None:
    for build_table in (tables.build_candidate_table, tables.build_timing_table, tables.build_slice_table):
        table = build_table(report)
        print_lines(table.caption)
        print_table(table.header, table.rows)
    print_lines(report.spectrum.verdict, report.matryoshka.verdict, tables.describe_shortlist_limit(report))
    print_lines(*report.notes)
    if report.comparison:
        print_lines(report.comparison.verdict)
    print_lines("", report.verdict, report.reason)
    if report.command:
        print_lines(f"Build it with: {report.command}")
