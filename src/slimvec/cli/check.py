"""The `slimvec check` command."""

from typing import Annotated

import typer

from slimvec.adapter.waiting import DEFAULT_LOCK_TIMEOUT_SECONDS
from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.failures import ExitCode, print_failure
from slimvec.cli.output import print_json, print_lines
from slimvec.cli.parameters import JsonOption, LockTimeoutOption, QueriesOption, TargetArgument
from slimvec.cli.progress import display_progress
from slimvec.cli.sources import read_queries
from slimvec.errors import FormatError
from slimvec.model.reports import Health

_EXIT_CODES_BY_STATUS = {
    "healthy": ExitCode.SUCCESS,
    "not shrunk": ExitCode.SUCCESS,
    "drifted": ExitCode.DRIFTED,
    "broken": ExitCode.BROKEN,
}


def run_check_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    queries: QueriesOption = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Rewrite missing and stale codes, and delete orphaned ones.")
    ] = False,
    refit: Annotated[
        bool, typer.Option("--refit", help="Run shrink again if the collection has drifted.")
    ] = False,
    lock_timeout: LockTimeoutOption = DEFAULT_LOCK_TIMEOUT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Measure live recall and drift, and audit the codes.

    Nothing is written without --repair or --refit. The exit code is 0 for healthy or not shrunk, 3 for
    drifted, 4 for broken, and 1 if the check could not run.

    \b
    Example:
      slimvec check store --repair --refit --json
    """
    query_vectors = read_queries(queries).vectors if queries else None
    try:
        with (
            collection_options.open_collection(target, read_only=not (repair or refit)) as collection,
            display_progress() as progress,
        ):
            health = collection.check(
                queries=query_vectors,
                repair=repair,
                refit=refit,
                lock_timeout=lock_timeout,
                progress=progress,
            )
    except FormatError as error:
        print_failure(str(error), status="broken")
        raise typer.Exit(ExitCode.BROKEN) from error
    if as_json:
        print_json(health.to_dict())
    else:
        _print_health(health)
    raise typer.Exit(_EXIT_CODES_BY_STATUS[health.status])


def _print_health(health: Health) -> None:
    if health.refit:
        print_lines(health.refit.verdict)
    print_lines(f"{health.status.capitalize()}: {health.rows:,} rows.", *health.reasons)
    if health.interval:
        lower_bound, upper_bound = health.interval
        basis = "measured" if health.measured else "estimated"
        interval = f"{lower_bound:.4f} to {upper_bound:.4f}"
        print_lines(f"Recall {health.recall:.4f} ({basis}; {interval}); target {health.target}.")
    if drift := health.drift:
        print_lines(
            f"95th-percentile reconstruction error {drift.error:.4g}; {drift.baseline:.4g} when fitted."
        )
    audit = health.codes
    suffix = " (repaired)" if health.repaired else ""
    print_lines(
        f"Codes: {audit.missing:,} missing, {audit.stale:,} stale, {audit.orphan:,} orphaned{suffix}."
    )
