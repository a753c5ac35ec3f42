import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_mypy_accepts_valid_calls_and_rejects_invalid_calls(tmp_path):
    usage_path = Path(__file__).with_name("typed_usage.py")
    options = ["--strict", "--ignore-missing-imports", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, usage_path]
    result = subprocess.run(command, cwd=usage_path.parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
