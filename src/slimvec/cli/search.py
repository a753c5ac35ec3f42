"""The `slimvec search` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from slimvec.cli.collection_options import CollectionOptions
from slimvec.cli.output import escape_control_characters, print_json, write_output
from slimvec.cli.parameters import JsonOption, KOption, TargetArgument
from slimvec.cli.sources import read_queries
from slimvec.errors import InputError
from slimvec.model.rows import Hit, Id


def run_search_command(
    collection_options: CollectionOptions,
    target: TargetArgument,
    queries: Annotated[Path, typer.Option(metavar="FILE", help="A vector file of the queries to run.")],
    k: KOption = 10,
    where: Annotated[
        str | None, typer.Option(metavar="JSON", help='A payload filter, such as {"lang": "en"}.')
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Run an exact search on the full vectors, without the codes.")
    ] = False,
    shortlist: Annotated[
        int | None, typer.Option(help="The number of rows to rescore. Default: the plan's shortlist.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Print the nearest rows for each query in a file.

    \b
    Example:
      slimvec search store --queries queries.npy --k 5 --json
    """
    try:
        payload_filter = json.loads(where) if where else None
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"--where is not JSON: {error}") from error
    query_rows = read_queries(queries)
    with collection_options.open_collection(target, read_only=True) as collection:
        hits_per_query = collection.search_batch(
            query_rows.vectors, k, where=payload_filter, exact=exact, shortlist=shortlist
        )
    results = zip(query_rows.ids, hits_per_query, strict=True)
    if as_json:
        entries = [{"query": query_id, "hits": [hit._asdict() for hit in hits]} for query_id, hits in results]
        print_json({"results": entries})
    else:
        write_output("query\trank\tid\tscore\n")
        for query_id, hits in results:
            write_output("".join(_format_hit(query_id, rank, hit) for rank, hit in enumerate(hits, 1)))


def _format_hit(query_id: Id, rank: int, hit: Hit) -> str:
    """Return one line of tab-separated values."""
    cells = (query_id, rank, hit.id, f"{hit.score:.6g}")
    return "\t".join(map(escape_control_characters, cells)) + "\n"
