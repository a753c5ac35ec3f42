"""The arguments and options that several commands share, with their help texts."""

from pathlib import Path
from typing import Annotated

import typer

TargetArgument = Annotated[
    str, typer.Argument(metavar="TARGET", help="A store directory, or a PostgreSQL or Qdrant URL.")
]
SourceArgument = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help="A vector file, a store directory, or a PostgreSQL or Qdrant URL."),
]
IdColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Files: the column that holds the ids. Default: detected.")
]
VectorColumnOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Files: the column that holds the vectors. Default: detected."),
]
MetricOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The metric: cosine, dot or l2. Default: the source's own, or else cosine."
    ),
]
QueriesOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="A vector file of real queries. With a few hundred, recall is measured; without, estimated.",
    ),
]
RecallOption = Annotated[float, typer.Option(help="The target recall@k against exact search, 0.5 to 0.999.")]
KOption = Annotated[int, typer.Option(help="The number of hits per search.")]
MaxBytesOption = Annotated[
    int | None, typer.Option(help="A RAM budget in bytes per vector. The fastest plan within it is selected.")
]
TransformOption = Annotated[
    Path | None,
    typer.Option("--transform", metavar="FILE", help="Use this fitted transform, written by Transform.save."),
]
SeedOption = Annotated[int, typer.Option(help="The random seed for sampling and fitting.")]
LockTimeoutOption = Annotated[
    float, typer.Option(metavar="SECONDS", help="How long to wait for a lock that another client holds.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
