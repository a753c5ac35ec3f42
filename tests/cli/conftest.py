import json
import sys

import numpy as np
import pytest

from slimvec import cli
from slimvec.cli.failures import ExitCode
from slimvec.contract.fixtures import create_embeddings


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """Change to a temporary directory that holds docs.npz and queries.npy."""
    monkeypatch.chdir(tmp_path)
    np.savez("docs.npz", ids=[f"d{index}" for index in range(1500)], vectors=create_embeddings(1500))
    np.save("queries.npy", create_embeddings(3, 1))


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """A function that runs the CLI in this process, and asserts its exit code.

    It returns stderr for a failure or a usage error, and otherwise stdout, which is parsed under --json.
    """

    def run_command(command, *, exit_code=0):
        arguments = command.split() if isinstance(command, str) else command
        monkeypatch.setattr(sys, "argv", ["slimvec", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        stdout, stderr = capsys.readouterr()
        assert (exit_info.value.code or 0) == exit_code, stderr
        if exit_code in (ExitCode.FAILURE, ExitCode.USAGE):
            return stderr
        return json.loads(stdout) if "--json" in arguments else stdout

    return run_command
