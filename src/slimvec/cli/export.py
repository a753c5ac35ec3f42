"""The `slimvec export` command."""

from pathlib import Path
from typing import Annotated

import typer

from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.output import print_json, print_lines
from slimvec.cli.parameters import JsonOption, TargetArgument


def run_export_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    to_path: Annotated[Path, typer.Option("--to", metavar="FILE", help="The Parquet file to write.")],
    as_json: JsonOption = False,
) -> None:
    """Write every id, full vector and payload to a Parquet file.

    \b
    Example:
      slimvec export store --to docs.parquet
    """
    with collection_options.open_collection(target, read_only=True) as collection:
        row_count = collection.export(to_path)
    if as_json:
        print_json({"rows": row_count, "path": str(to_path)})
    else:
        print_lines(f"Wrote {row_count:,} rows to {to_path}.")
