import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from slimvec.model.metric import normalize_rows

ROOT = Path(__file__).parent.parent
THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SIGINT_EXIT_STATUS = 130
MAX_BYTES_TO_FILL = 2**32
# Marked here because `slimvec.contract` also runs in projects that do not register the `slow` marker.
SLOW_CONTRACT_TESTS = {
    "test_duplicate_vectors_keep_recall",
    "test_flat_spectrum_is_reported_and_keeps_recall_at_k_1",
    "test_high_dimensional_vectors_shrink",
    "test_interrupted_step_recovers",
    "test_open_client_follows_every_step",
    "test_selective_filter_and_large_k_keep_recall",
    "test_vectors_with_norms_above_fitted_range_are_found",
}

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Divide the cores among the workers, which inherit the environment before they load BLAS or OpenMP."""
    threads_per_worker = max(1, os.process_cpu_count() // len(specs))
    for name in THREAD_LIMIT_VARIABLES:
        os.environ.setdefault(name, str(threads_per_worker))


@pytest.hookimpl(tryfirst=True)  # before -m deselects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        if item.originalname in SLOW_CONTRACT_TESTS:
            item.add_marker(pytest.mark.slow)


def load_sample_file(name):
    return np.load(ROOT / "examples" / "sample" / f"{name}.npz")


@pytest.fixture(scope="session")
def sample():
    """Real unit-norm embeddings: WordNet definitions, and example sentences as queries."""
    vectors, queries, unseen = (
        normalize_rows(load_sample_file(name)["vectors"].astype(np.float32))
        for name in ("docs", "queries", "unseen")
    )
    ids = load_sample_file("docs")["ids"].tolist()
    return SimpleNamespace(ids=ids, vectors=vectors, queries=queries, unseen=unseen)


@pytest.fixture
def docs_directory(tmp_path, monkeypatch):
    """A working directory with the files that the code in the docs reads."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def docker_compose_file():
    for name in ("POSTGRES_PORT", "QDRANT_PORT", "QDRANT_GRPC_PORT"):
        os.environ.setdefault(name, "0")  # an ephemeral port, since each worker starts its own containers
    return str(ROOT / "docker-compose.yml")


@pytest.fixture(scope="session")
def has_docker_engine():
    """Whether a Docker engine is running."""
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextmanager
def fill_file_system(directory):
    """Use all free space of the small file system that contains `directory`."""
    assert shutil.disk_usage(directory).free < MAX_BYTES_TO_FILL, f"{directory} is on a large file system"
    with tempfile.TemporaryFile(dir=directory, buffering=0) as filler_file:
        with pytest.raises(OSError, match="No space left"):
            while True:
                filler_file.write(bytes(1 << 20))
        yield


@pytest.fixture
def small_file_system():
    """The mount point of an empty, world-writable file system of 400 MB."""
    if sys.platform != "linux":
        pytest.skip("requires Linux's tmpfs")
    with tempfile.TemporaryDirectory() as directory:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", directory]).returncode:
            pytest.skip("requires the privilege to mount a tmpfs")
        yield Path(directory)
        subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.fixture
def interrupt_shrink():
    """A function that runs a throttled `slimvec shrink`, sends SIGINT in its backfill and returns stderr."""
    if sys.platform == "win32":
        pytest.skip("requires POSIX signals")

    def interrupt_shrink(*arguments):
        command = [sys.executable, "-m", "slimvec", "shrink", *arguments, "--rows-per-second", "20"]
        # A test run in the background ignores SIGINT, and the child process would inherit that.
        restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint
        ) as process:
            next(line for line in process.stderr if line.startswith("backfill"))
            process.send_signal(signal.SIGINT)
            stderr = process.stderr.read()
        assert process.returncode == SIGINT_EXIT_STATUS
        return stderr

    return interrupt_shrink
