"""The `slimvec shrink` command."""

from dataclasses import replace
from typing import Annotated

import typer

from slimvec.adapter.waiting import DEFAULT_LOCK_TIMEOUT_SECONDS, WaitPolicy, use_wait_policy
from slimvec.cli import parameters
from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.output import format_bytes, print_json, print_lines, print_table
from slimvec.cli.progress import display_progress
from slimvec.cli.sources import is_file_location, open_source, read_queries
from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.migration.copy import copy_and_shrink
from slimvec.migration.options import BackfillOptions, ShrinkOptions
from slimvec.migration.shrink import run_shrink
from slimvec.model.recall_target import RecallTarget
from slimvec.model.reports import ShrinkReport, Size


def run_shrink_command(
    collection_options: CollectionOptions,
    source: parameters.SourceArgument,
    target: Annotated[
        str | None,
        typer.Option(
            "--to",
            metavar="TARGET",
            help="Copy SOURCE to this store directory or URL, and shrink the copy. Required for a file.",
        ),
    ] = None,
    recall: parameters.RecallOption = 0.98,
    k: parameters.KOption = 10,
    queries: parameters.QueriesOption = None,
    recipe: Annotated[
        str | None, typer.Option(help="Use this recipe, such as balanced384,q2. Default: selected by tuning.")
    ] = None,
    transform_path: parameters.TransformOption = None,
    max_bytes: parameters.MaxBytesOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan and its expected sizes, and change nothing.")
    ] = False,
    metric: parameters.MetricOption = None,
    id_column: parameters.IdColumnOption = None,
    vector_column: parameters.VectorColumnOption = None,
    to_table: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --to: the table to copy to. Default: --table.")
    ] = None,
    to_collection: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --to: the collection to copy to. Default: --collection."),
    ] = None,
    text_field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Index this payload field for hybrid search.")
    ] = None,
    workers: Annotated[int, typer.Option(help="The number of parallel backfill workers in a database.")] = 1,
    rows_per_second: Annotated[
        float | None, typer.Option(help="Limit the backfill to this rate. Default: unlimited.")
    ] = None,
    seed: parameters.SeedOption = 0,
    lock_timeout: parameters.LockTimeoutOption = DEFAULT_LOCK_TIMEOUT_SECONDS,
    as_json: parameters.JsonOption = False,
) -> None:
    """Select a plan, build and verify it, and switch searches to it.

    Run it again to resume after an interruption, or to refit a shrunk collection.

    \b
    Examples:
      slimvec shrink docs.parquet --to store
      slimvec shrink postgresql://localhost/app --table docs --queries queries.npy
      slimvec shrink http://localhost:6333 --collection docs --recall 0.99
    """
    options = ShrinkOptions(
        target=RecallTarget(recall=recall, k=k, max_bytes=max_bytes, seed=seed),
        backfill=BackfillOptions(workers=workers, rows_per_second=rows_per_second),
        queries=read_queries(queries).vectors if queries else None,
        recipe=recipe,
        transform=Transform.load(transform_path) if transform_path else None,
        dry_run=dry_run,
    )
    if target is None and is_file_location(source):
        raise InputError(f"{source} is not a store or a database; a file needs --to DIRECTORY or --to URL")
    with display_progress() as progress, use_wait_policy(WaitPolicy(lock_timeout, progress)):
        if target is None:
            with collection_options.open_collection(
                source, read_only=dry_run, metric=metric, text_field=text_field
            ) as collection:
                report = run_shrink(collection.adapter, options, progress)
        else:
            source_options = collection_options.get_connect_options(source, other_location=target)
            target_options = replace(
                collection_options,
                table=to_table or collection_options.table,
                collection=to_collection or collection_options.collection,
                width=None,
            ).get_connect_options(target, other_location=source)
            target_options["text_field"] = text_field
            with open_source(
                source, source_options, metric=metric, id_column=id_column, vector_column=vector_column
            ) as opened:
                report = copy_and_shrink(
                    opened.source, opened.metric, target, target_options, options, progress
                )
    if as_json:
        print_json(report.to_dict())
    else:
        _print_report(report)


def _print_report(report: ShrinkReport) -> None:
    for statement in report.statements:
        print_lines(*statement.splitlines(), "")
    print_lines(report.verdict)
    if report.after is not None and report.rows:
        _print_size_table(report, report.before, report.after)
    if report.skipped:
        print_lines(
            f"Skipped {report.skipped:,} stored rows that have no score, such as zero vectors under cosine."
        )
    print_lines(*report.notes)
    if report.switched:
        print_lines(
            "Next: `slimvec finalize` drops the original index and any previous version, "
            "or `slimvec revert` undoes this shrink."
        )


def _print_size_table(report: ShrinkReport, before: Size, after: Size) -> None:
    rows = [
        ("Searched", "full vectors", f"{report.recipe}, {report.code_bytes} bytes per code"),
        ("RAM for searching", format_bytes(before.ram), format_bytes(after.ram)),
        ("RAM bytes per vector", f"{before.ram / report.rows:,.0f}", f"{after.ram / report.rows:,.0f}"),
    ]
    if report.transform_bytes is not None:
        transform_size = f"{format_bytes(report.transform_bytes)} (the transform)"
        rows.append(("RAM per searching process", "", transform_size))
    total_disk = format_bytes(before.disk + after.disk)
    rows.append(("Disk", format_bytes(before.disk), f"{total_disk} (full vectors are kept)"))
    rows.append(("Shortlist", "", str(report.shortlist or "none: searches are exact")))
    print_table(("", "Before", "After"), rows)
