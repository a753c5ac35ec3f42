import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import slimvec
from slimvec import cli
from slimvec.contract.fixtures import create_embeddings

COMMANDS = typer.main.get_command(cli.app).commands


def run_cli_process(command, stdout, **environment):
    return subprocess.run(
        [sys.executable, "-m", "slimvec", *command.split()],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        encoding="cp1252",
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_example(run_cli, name):
    _, _, examples = run_cli(f"{name} --help").partition("Example")
    assert f"  slimvec {name} " in examples


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_has_help(name):
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []


def test_version_option_prints_version(run_cli):
    assert run_cli("--version").startswith("slimvec 0.")


def test_control_characters_in_ids_are_escaped(run_cli):
    np.savez("control.npz", ids=["\x1b[2J[red]", "b\nc"], vectors=create_embeddings(2))
    run_cli("shrink control.npz --to store")
    stdout = run_cli("search store --queries queries.npy")
    assert "\x1b" not in stdout
    assert r"\x1b[2J[red]" in stdout
    assert len(stdout.splitlines()) == 7


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires /dev/full")
def test_unwritable_stdout_prints_one_line():
    slimvec.open("store", dim=32).close()
    read_end, write_end = os.pipe()
    os.close(read_end)
    for destination, command in (("/dev/full", "status store --json"), (write_end, "status store")):
        with open(destination, "w") as stdout:  # noqa: PTH123
            result = run_cli_process(command, stdout)
        assert result.returncode == 1
        assert result.stderr.startswith("slimvec: cannot write to standard output")
        assert len(result.stderr.splitlines()) == 1


def test_cp1252_stdout_escapes_other_characters():
    with slimvec.open("store", dim=32) as collection:
        collection.upsert(["检"], create_embeddings(1))
    result = run_cli_process("search store --queries queries.npy", subprocess.PIPE, PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (0, "")
    assert "\\u68c0" in result.stdout
