"""Imports the optional dependencies of readers."""

import importlib
from types import ModuleType

from slimvec.errors import InputError


def import_extra(module_name: str, *, extra: str) -> ModuleType:
    """Import an optional dependency. Raise `InputError` that names `extra` if it is not installed."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this format needs the package {error.name!r}; install the extra: pip install '.[{extra}]'"
        ) from error
