"""Finds the backend for a target, and imports only that one."""

import inspect
import os
import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from slimvec.adapter.protocols import Adapter, Backend
from slimvec.errors import InputError
from slimvec.filesystem import parse_path
from slimvec.model import limits
from slimvec.model.metric import validate_metric

_URL_SCHEME_PATTERN = re.compile(r"([A-Za-z][\w+.-]*)://")
_KEYWORD_DSN_PATTERN = re.compile(r"\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")


def load_backend(name: str) -> Backend:
    """Import the backend with a `name` or URL scheme. Raise `InputError` if it is not installed."""
    entry_point = _get_entry_points().get(name)
    if entry_point is None:
        installed_names = ", ".join(sorted(_get_entry_points()))
        raise InputError(f"no backend is named {name!r}; the installed backends are {installed_names}")
    try:
        backend: Backend = entry_point.load()
    except ModuleNotFoundError as error:
        extra = entry_point.module.partition(".")[0].removeprefix("slimvec_")
        raise InputError(
            f"{name} needs the package {error.name!r}; install the extra: pip install '.[{extra}]'"
        ) from error
    return backend


def find_backend(target: object) -> Backend:
    """Return the backend for a path, a URL, a client or a backend. Raise `InputError` otherwise."""
    if isinstance(target, Backend):
        return target
    if isinstance(target, str | os.PathLike):
        text = str(os.fspath(target))
        if scheme := _URL_SCHEME_PATTERN.match(text):
            return load_backend(scheme[1].partition("+")[0].lower())
        if _KEYWORD_DSN_PATTERN.match(text):
            return load_backend("postgresql")
        parse_path("the source or target", text)
        return load_backend("embedded")
    for base in type(target).__mro__:
        if (package := base.__module__.partition(".")[0]) in _get_entry_points():
            return load_backend(package)
    raise InputError(
        f"cannot open a {type(target).__name__}; expected a target that is a directory, a URL, a connection "
        "or a client"
    )


def is_client(target: object, *, asynchronous: bool) -> bool:
    """Return whether `target` is a driver's connection, pool or client, and is `asynchronous` or not."""
    close = getattr(target, "close", None)
    return close is not None and inspect.iscoroutinefunction(close) == asynchronous


async def connect_adapter(target: object, *, blocking: bool, **options: object) -> Adapter:
    """Open `target`. Raise `InputError` if its dimension or metric differs from the one in `options`."""
    options = {name: value for name, value in options.items() if value is not None}
    if "dim" in options:
        options["dim"] = limits.validate_integer("dim", options["dim"], 1, limits.MAX_DIMENSION)
    if "metric" in options:
        validate_metric(options["metric"])
    backend = find_backend(target)
    if blocking and is_client(target, asynchronous=True):
        raise InputError(f"a {type(target).__name__} is asynchronous; open it with slimvec.open_async")
    adapter = await backend.connect(target, blocking=blocking, **options)
    for name, actual in (("dim", adapter.dim), ("metric", adapter.metric)):
        if options.get(name, actual) != actual:
            await adapter.close()
            raise InputError(
                f"the collection has {name}={actual!r}, but was opened with {name}={options[name]!r}; "
                f"omit {name}, or open another collection"
            )
    return adapter


@cache
def _get_entry_points() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group="slimvec.adapters")}
