"""Builds the shell command that applies a report's recommendation."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from slimvec import files
from slimvec.adapter import registry
from slimvec.errors import mask_credentials
from slimvec.evaluation.results import TuneResults


class _DatabaseArguments(NamedTuple):
    url_variable: str  # the shell expression that replaces the URL
    name_option: str  # the option that names the table or collection of a copy


_ARGUMENTS_BY_BACKEND = {
    "pgvector": _DatabaseArguments('"$DATABASE_URL"', "--to-table"),
    "qdrant": _DatabaseArguments('"$QDRANT_URL"', "--to-collection"),
}
_DEFAULT_ARGUMENTS = _DatabaseArguments('"$DATABASE_URL"', "--to-collection")
_DEFAULT_COPY_NAME = "docs"


def build_shrink_command(report: TuneResults, source: str, options: Mapping[str, object]) -> str | None:
    """Return a `slimvec shrink` command for `source`, or None if `report` recommends no recipe.

    `options` holds further options by parameter name; those that are None are omitted. A URL that is unknown
    or may contain a password is replaced by an environment variable.
    """
    if report.recommended is None or report.recommended.role == "transform":
        return None
    source_backend = registry.find_backend(source).name
    is_path = source_backend == "embedded"
    arguments = [_quote_path(source) if is_path else _format_url_argument(source, source_backend)]
    if source_backend != report.backend or (is_path and files.is_vector_file(source)):
        copy_name = Path(source).stem if is_path else ""
        arguments += _build_copy_arguments(report.backend, copy_name or _DEFAULT_COPY_NAME)
    plan_options = {"recipe": report.recommended.recipe, "recall": report.target, "k": report.k}
    for name, value in {**plan_options, **options}.items():
        if value is not None:
            arguments += [f"--{name.replace('_', '-')}", shlex.quote(str(value))]
    return " ".join(["slimvec shrink", *arguments])


def _build_copy_arguments(backend_name: str, copy_name: str) -> list[str]:
    if backend_name == "embedded":
        return ["--to", _quote_path(f"{copy_name}-store")]
    database = _ARGUMENTS_BY_BACKEND.get(backend_name, _DEFAULT_ARGUMENTS)
    return ["--to", database.url_variable, database.name_option, shlex.quote(copy_name)]


def _format_url_argument(url: str, backend_name: str) -> str:
    if mask_credentials(url) == url:
        return shlex.quote(url)
    return _ARGUMENTS_BY_BACKEND.get(backend_name, _DEFAULT_ARGUMENTS).url_variable


def _quote_path(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
