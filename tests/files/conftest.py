from typing import NamedTuple

import numpy as np
import pytest

from slimvec.files import open_file


class FileContent(NamedTuple):
    ids: list
    vectors: np.ndarray
    payloads: list


@pytest.fixture(scope="session")
def read_file():
    """Return a function that reads every row of a file, and checks the dtype and shape of its vectors."""

    def read_file(path, *, payloads=True, **options):
        file = open_file(path, **options)
        rows = [row for batch in file.scan(payloads=payloads) for row in batch]
        assert all(row.vector.dtype == np.float32 and row.vector.shape == (file.dim,) for row in rows)
        vectors = np.array([row.vector for row in rows])
        return FileContent([row.id for row in rows], vectors, [row.payload for row in rows])

    return read_file


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a file in `tmp_path`, and returns its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
