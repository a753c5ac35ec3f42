"""The `slimvec` command: registers the subcommands and maps exceptions to exit codes."""

import io
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from slimvec.cli import check, export, lifecycle, search, shrink, status, tune
from slimvec.cli.collection_options import add_collection_options
from slimvec.cli.failures import ExitCode, print_failure
from slimvec.cli.output import print_lines
from slimvec.errors import Error, InputError

_COMMANDS: dict[str, Callable[..., None]] = {
    "shrink": shrink.run_shrink_command,
    "tune": tune.run_tune_command,
    "search": search.run_search_command,
    "status": status.run_status_command,
    "check": check.run_check_command,
    "revert": lifecycle.run_revert_command,
    "finalize": lifecycle.run_finalize_command,
    "unshrink": lifecycle.run_unshrink_command,
    "export": export.run_export_command,
}

app = typer.Typer(
    help="Search small codes, rescore on full vectors: cheaper vector search at a target recall.",
    epilog="Example: slimvec shrink docs.parquet --to store",
    add_completion=False,
    pretty_exceptions_enable=False,  # those tracebacks can show local variables, and so passwords
    rich_markup_mode=None,
)
for name, command in _COMMANDS.items():
    app.command(name)(add_collection_options(command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_lines(f"slimvec {version('slimvec')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    show_version: Annotated[
        bool,
        typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Typer reads the options that precede the subcommand from this signature."""


def main() -> None:
    """Run the command in `sys.argv` and exit. A failure prints one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if any("\0" in argument for argument in sys.argv):
            raise InputError("an argument contains a NUL character")
        exit_code = app(sys.argv[1:] or ["--help"], prog_name="slimvec", standalone_mode=False)
    except (Error, OSError) as error:
        print_failure(str(error))
        exit_code = ExitCode.FAILURE
    except typer.TyperException as error:
        print_failure(f"{error.format_message()} See 'slimvec --help'.")
        exit_code = ExitCode.USAGE
    if exit_code == ExitCode.INTERRUPTED:
        print_failure("interrupted; run the same command again to resume")
    sys.exit(exit_code)
