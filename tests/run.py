"""Install the test dependencies into .venv, and run the tests that are not `slow` or `long` in parallel.

Other arguments go to pytest and override the defaults, as in `-m slow` or `-n 0`.
"""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
# Each worker starts its own databases. worksteal keeps adjacent tests, which share fixtures, on one worker.
PARALLEL_ARGUMENTS = ["--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--embedded", action="store_true", help="test only the embedded store, and install no database driver"
    )
    options, pytest_arguments = parser.parse_known_args()
    if options.embedded:
        requirements = ["--editable", ".", "--group", "test-embedded"]
        pytest_arguments.append("tests/memory")
    else:
        requirements = ["--editable", ".[pgvector,qdrant]", "--group", "test"]

    if not VENV_PYTHON.exists():
        venv.create(VENV_DIRECTORY, with_pip=True)
    subprocess.run([VENV_PYTHON, "-m", "pip", "install", "--quiet", *requirements], cwd=ROOT, check=True)
    pytest_command = [VENV_PYTHON, "-m", "pytest", *PARALLEL_ARGUMENTS, "-m", "not slow and not long"]
    return subprocess.run([*pytest_command, *pytest_arguments], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
