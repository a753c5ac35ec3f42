"""The export to Parquet."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slimvec.errors import BackendError, FormatError, InputError
from slimvec.files import export, open_file
from slimvec.files.exporting import EXPORT_METADATA_KEY
from slimvec.model.rows import Rows


@dataclass
class ListSource:
    """A source with two rows per batch. It raises `error`, if there is one, after the last batch."""

    ids: list
    payloads: list
    error: BaseException | None = None
    dim = 3

    def create_vectors(self):
        return np.random.default_rng(0).standard_normal((len(self.ids), 3), np.float32)

    def scan(self, *, payloads=False):
        rows = Rows(self.ids, self.create_vectors(), self.payloads)
        yield from (rows.take(range(start, min(start + 2, len(rows)))) for start in range(0, len(rows), 2))
        if self.error:
            raise self.error


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
JSON_VALUES = st.recursive(
    SCALARS, lambda items: st.lists(items) | st.dictionaries(st.text(max_size=3), items), max_leaves=5
)
PAYLOADS = st.dictionaries(st.sampled_from(["id", "vector", "payload", "a"]), JSON_VALUES)
IDS = st.integers() | st.text(max_size=4) | st.tuples(st.integers(), st.text(max_size=2))


@pytest.mark.slow
@settings(max_examples=80, derandomize=True, deadline=None)
@given(rows=st.lists(st.tuples(IDS, PAYLOADS), max_size=7))
def test_exported_rows_are_read_unchanged(rows, tmp_path_factory, read_file):
    source = ListSource([row_id for row_id, _ in rows], [payload for _, payload in rows])
    path = tmp_path_factory.mktemp("export") / "x.parquet"
    assert export(source, path) == len(rows)
    ids, vectors, payloads = read_file(path)
    assert repr((ids, payloads)) == repr((source.ids, source.payloads))
    assert vectors.tolist() == source.create_vectors().tolist()
    assert open_file(path).dim == 3


@pytest.mark.parametrize(
    ("ids", "stored_ids"),
    [([1, 2, 3], [1, 2, 3]), (["1", "b"], ["1", "b"]), ([1, 2, "1"], ["1", "2", '"1"'])],
)
def test_ids_are_stored_as_json_only_if_mixed(ids, stored_ids, tmp_path, read_file):
    export(ListSource(ids, [{}] * len(ids)), path := tmp_path / "x.parquet")
    assert pq.read_table(path)["id"].to_pylist() == stored_ids
    assert read_file(path).ids == ids


@pytest.mark.parametrize(
    ("error", "expected_error"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), BackendError)],
)
def test_failed_export_leaves_no_file(error, expected_error, tmp_path):
    with pytest.raises(expected_error):
        export(ListSource([1, 2, 3], [{}] * 3, error), tmp_path / "x.parquet")
    assert not list(tmp_path.iterdir())


def test_existing_file_is_not_overwritten(write_file):
    path = write_file("x.parquet", "existing content")
    with pytest.raises(InputError, match="already exists"):
        export(ListSource([1], [{}]), path)
    assert path.read_text() == "existing content"


def test_later_format_version_raises_format_error(tmp_path):
    export(ListSource([1], [{}]), path := tmp_path / "x.parquet")
    pq.write_table(
        pq.read_table(path).replace_schema_metadata({EXPORT_METADATA_KEY: json.dumps({"version": 2})}), path
    )
    with pytest.raises(FormatError, match=r"format 2.*upgrade slimvec"):
        open_file(path)


def test_corrupt_export_raises_input_error(tmp_path, read_file):
    source = ListSource([1, 2], [{}, {}])
    export(source, path := tmp_path / "x.parquet")
    path.write_bytes(path.read_bytes().replace(source.create_vectors().tobytes(), bytes(24)))
    with pytest.raises(InputError, match="corrupt"):
        read_file(path)
