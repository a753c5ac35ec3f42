"""The options that select a collection within a database, which every command accepts."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from slimvec.adapter import registry
from slimvec.api import collection as collection_api
from slimvec.api.collection import Collection
from slimvec.filesystem import parse_path

_OPTION_NAMES_BY_BACKEND = {
    "pgvector": ("table", "column", "key", "width"),
    "qdrant": ("collection", "vector"),
}


@dataclass(frozen=True)
class CollectionOptions:
    """One field per command-line option, named as the keyword of `slimvec.open`."""

    table: Annotated[str | None, typer.Option(metavar="NAME", help="PostgreSQL: the table.")] = None
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="PostgreSQL: the vector column, if the table has several."),
    ] = None
    key: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES", help="PostgreSQL: the key columns, comma-separated. Default: the primary key."
        ),
    ] = None
    width: Annotated[
        int | None,
        typer.Option(help="PostgreSQL: the dimension to use, if the column holds several dimensions."),
    ] = None
    collection: Annotated[str | None, typer.Option(metavar="NAME", help="Qdrant: the collection.")] = None
    vector: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Qdrant: the named vector, if the collection has several."),
    ] = None

    def get_connect_options(self, location: str, *, other_location: str | None = None) -> dict[str, Any]:
        """Return the options for `location`, except those that apply only to the other side of a copy.

        Other inapplicable options are included, so that the backend rejects them.
        """
        own_names = _get_option_names(location)
        other_names = _get_option_names(other_location) if other_location else set()
        excluded_names = other_names - own_names
        return {name: value for name, value in asdict(self).items() if name not in excluded_names}

    def open_collection(self, location: str, *, read_only: bool, **options: str | None) -> Collection:
        """Open the collection at `location`. `options` are further keywords of `slimvec.open`."""
        open_function = collection_api.open_for_reading if read_only else collection_api.open
        connect_options: dict[str, Any] = self.get_connect_options(location) | options
        return open_function(location, **connect_options)


def add_collection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that Typer sees the fields of `CollectionOptions` in place of its first parameter.

    The wrapper also validates every option that is a path.
    """
    command_signature = inspect.signature(command)
    _, *command_parameters = command_signature.parameters.values()
    field_parameters = inspect.signature(CollectionOptions).parameters

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        for name, value in arguments.items():
            if isinstance(value, Path):
                parse_path(f"--{name.removesuffix('_path').replace('_', '-')}", value)
        field_values = {name: arguments.pop(name) for name in field_parameters}
        command(CollectionOptions(**field_values), **arguments)

    parameters = [*command_parameters, *field_parameters.values()]
    run_command.__signature__ = command_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _get_option_names(location: str) -> set[str]:
    return set(_OPTION_NAMES_BY_BACKEND.get(registry.find_backend(location).name, ()))
