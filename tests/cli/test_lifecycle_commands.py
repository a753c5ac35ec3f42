import shutil

import numpy as np
import pytest

import slimvec
from tests.conftest import ROOT


@pytest.mark.slow
def test_commands_run_the_full_lifecycle(run_cli):
    assert run_cli("shrink docs.npz --to store --recipe balanced16 --json")["switched"]
    assert run_cli("shrink store --recipe pca24,f16 --json")["recipe"] == "pca24,f16"
    assert "pca24,f16" in run_cli("status store")
    assert run_cli("revert store --json")["active"]["recipe"] == "balanced16"
    assert run_cli("check store --json")["status"] == "healthy"
    assert run_cli("finalize store --json")["finalized"]
    assert "after finalize" in run_cli("revert store", exit_code=1)
    assert run_cli("export store --to out.parquet --json")["rows"] == 1500
    assert not run_cli("unshrink store --json")["shrunk"]
    assert len(run_cli("search store --queries queries.npy --k 2").splitlines()) == 7


def test_check_detects_and_repairs_corruption(run_cli, tmp_path):
    run_cli("shrink docs.npz --to store")
    with next((tmp_path / "store").glob("codes-*")).open("r+b") as code_file:
        code_file.write(bytes(500))
    assert run_cli("check store --json", exit_code=4)["codes"]["missing"] > 0
    assert "(repaired)" in run_cli("check store --repair")
    assert "Healthy" in run_cli("check store")
    (tmp_path / "store" / "vectors.bin").write_bytes(b"")
    assert run_cli("check store --json", exit_code=4)["status"] == "broken"


def test_check_reports_not_shrunk(run_cli):
    slimvec.open("store", dim=32).close()
    assert run_cli("check store").startswith("Not shrunk")


@pytest.mark.parametrize("command", ["shrink", "check", "revert", "finalize", "unshrink"])
def test_lock_timeout_option_is_validated(run_cli, command):
    slimvec.open("store", dim=32).close()
    assert "lock_timeout is 0.0" in run_cli(f"{command} store --lock-timeout 0", exit_code=1)


@pytest.mark.parametrize("command", ["status store", "check store", "search store --queries query.npy"])
def test_read_command_does_not_modify_released_store(run_cli, tmp_path, command):
    store_directory = shutil.copytree(ROOT / "tests" / "stored" / "store-1", tmp_path / "store")
    original_contents = {path: path.read_bytes() for path in store_directory.iterdir()}
    np.save("query.npy", np.ones((1, run_cli("status store --json")["dim"])))
    run_cli(command)
    assert {path: path.read_bytes() for path in original_contents} == original_contents
