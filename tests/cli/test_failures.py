import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import create_embeddings

MALFORMED_URL_TEMPLATES = [
    "postgresql:/app:{}@localhost/db",
    "postgres//app:{}@localhost/db",
    " postgresql://app:{}@localhost/db",
    "'postgresql://app:{}@localhost/db'",
    "jdbc:postgresql://app:{}@localhost/db",
    "DATABASE_URL=postgresql://app:{}@localhost/db",
    "app:{}@localhost/db",
    "Server=localhost;Password={}",
]


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("shrink docs.npz", "needs --to"),
        ("shrink absent.npz --to store", "absent.npz"),
        ("shrink docs.npz --to store --recipe pca64", "only 32"),
        ("shrink docs.npz --to store --recall 2", "recall is 2.0"),
        ("shrink docs.npz --to store --queries nan.npy", "NaN"),
        ("shrink nan.npy --to store", "id 1400 contains NaN"),
        ("shrink duplicates.npz --to store", "id 7 appears more than once"),
        ("shrink docs.npz --to .", "contains other data"),
        ("status store", "no store at"),
        ("search store --queries queries.npy --where {", "not JSON"),
    ],
)
def test_failure_prints_one_line_and_creates_no_store(run_cli, tmp_path, command, expected_message):
    vectors = create_embeddings(1500)
    vectors[1400] = np.nan
    np.save("nan.npy", vectors)
    np.savez("duplicates.npz", ids=[7, 8, 7], vectors=create_embeddings(3))
    assert expected_message in run_cli(command, exit_code=1).splitlines()[-1]
    assert not (tmp_path / "store").exists()


def test_usage_error_masks_password(run_cli):
    assert "s3cr" not in run_cli("status store postgresql://u:s3cr@localhost/db", exit_code=2)


@pytest.mark.parametrize("password", ["s3crXq9z", "s3cr Xq9z", "/s3cr//X:q9z", "s3cr@'\"\\Xq9z", "s3cr" * 60])
@pytest.mark.parametrize("template", MALFORMED_URL_TEMPLATES)
def test_malformed_url_is_rejected_and_masked(run_cli, tmp_path, template, password):
    url = template.format(password)
    for arguments, exit_code in [
        (["status", url], 1),
        (["shrink", "docs.npz", "--to", url], 1),
        (["shrink", "docs.npz", "--to", "store", "--queries", url], 1),
        (["export", "store", "--to", url], 1),
        (["status", "store", url], 2),
        (["shrink", "docs.npz", f"--k={url}"], 2),
        ([url], 2),
    ]:
        message = run_cli(arguments, exit_code=exit_code)
        assert "s3cr" not in message and "q9z" not in message, arguments
    with pytest.raises(slimvec.InputError, match="malformed") as error:
        slimvec.open(url, dim=4)
    assert "s3cr" not in str(error.value) and "q9z" not in str(error.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["docs.npz", "queries.npy"]


@pytest.mark.parametrize("path", ["postgres/store", "user@corp/10:30", "runs/10:30/user@corp", "./a:b@c"])
def test_unusual_directory_name_is_accepted(tmp_path, path):
    slimvec.open(path, dim=4).close()
    assert (tmp_path / path / "store.sqlite").exists()


@pytest.mark.parametrize("path", ["~no-such-user/store.html", "a\0b.html"])
def test_invalid_path_prints_one_line(run_cli, path):
    for arguments in (
        ["status", path],
        ["shrink", path, "--to", "store"],
        ["shrink", "docs.npz", "--to", path],
        ["shrink", "docs.npz", "--to", "store", "--transform", path],
        ["tune", "docs.npz", "--report", path],
    ):
        assert len(run_cli(arguments, exit_code=1).splitlines()) == 1
    with slimvec.open(":memory:", dim=4) as collection:
        for function in (slimvec.open, slimvec.tune, collection.export):
            with pytest.raises(slimvec.InputError):
                function(path)
