"""Introspection of the `slimvec` command line."""

import typer.main

from slimvec.cli import app


def collect_flags():
    """Return the long flags of each command by its name. The global flags are under ""."""
    root = typer.main.get_command(app)
    return {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        for name, command in {"": root, **root.commands}.items()
    }
