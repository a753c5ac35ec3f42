"""The `slimvec revert`, `finalize` and `unshrink` commands. Each prints the resulting status."""

from typing import Annotated

import typer

from slimvec.adapter.waiting import DEFAULT_LOCK_TIMEOUT_SECONDS
from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.parameters import JsonOption, LockTimeoutOption, TargetArgument
from slimvec.cli.progress import display_progress
from slimvec.cli.status import print_status


def run_revert_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    lock_timeout: LockTimeoutOption = DEFAULT_LOCK_TIMEOUT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Undo the latest shrink, or abandon an unfinished one.

    \b
    Example:
      slimvec revert store
    """
    with (
        collection_options.open_collection(target, read_only=False) as collection,
        display_progress() as progress,
    ):
        status = collection.revert(lock_timeout=lock_timeout, progress=progress)
    print_status(status, as_json=as_json)


def run_finalize_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    force: Annotated[
        bool, typer.Option("--force", help="Drop the original index even if queries still use it.")
    ] = False,
    lock_timeout: LockTimeoutOption = DEFAULT_LOCK_TIMEOUT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Drop the previous version and the original index, to free RAM.

    \b
    Example:
      slimvec finalize postgresql://localhost/app --table docs
    """
    with (
        collection_options.open_collection(target, read_only=False) as collection,
        display_progress() as progress,
    ):
        status = collection.finalize(force=force, lock_timeout=lock_timeout, progress=progress)
    print_status(status, as_json=as_json)


def run_unshrink_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    lock_timeout: LockTimeoutOption = DEFAULT_LOCK_TIMEOUT_SECONDS,
    as_json: JsonOption = False,
) -> None:
    """Restore the original index, and remove what slimvec added.

    \b
    Example:
      slimvec unshrink store
    """
    with (
        collection_options.open_collection(target, read_only=False) as collection,
        display_progress() as progress,
    ):
        status = collection.unshrink(lock_timeout=lock_timeout, progress=progress)
    print_status(status, as_json=as_json)
