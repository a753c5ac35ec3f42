import os
import subprocess
import sys
from pathlib import Path

import pytest

import slimvec
import slimvec_pgvector


@pytest.mark.slow
def test_import_passes_mypy_without_project_configuration(tmp_path):
    search_path = os.pathsep.join(
        str(Path(package.__file__).parents[1]) for package in (slimvec, slimvec_pgvector)
    )
    options = ["--config-file=", "--strict", "--follow-imports=silent"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "-c", "import slimvec_pgvector"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
