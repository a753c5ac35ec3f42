"""Vectors, ids and payloads are accepted as lists, numpy arrays, pandas and Arrow columns, and tensors."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import slimvec
from slimvec.errors import InputError
from slimvec.model.validation import validate_query, validate_rows

VECTORS = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
IDS = [5, 6, 7, 8]
LIST_TYPE, FIXED_SIZE_LIST_TYPE = pa.list_(pa.float32()), pa.list_(pa.float32(), 3)


class FakeTensor:
    """Like a torch tensor that tracks gradients, numpy cannot read it until it is detached."""

    def __init__(self, values, *, detached=False):
        self.values, self.detached = values, detached

    def detach(self):
        return FakeTensor(self.values, detached=True)

    def float(self):
        return self

    def __array__(self, dtype=None, copy=None):
        assert self.detached
        return self.values


BATCHES = {
    "lists": VECTORS.tolist(),
    "tuples": tuple(map(tuple, VECTORS.tolist())),
    "list of arrays": list(VECTORS),
    "fortran": np.asfortranarray(VECTORS),
    "strided": np.repeat(VECTORS, 2, axis=1)[:, ::2],
    "reversed": VECTORS[::-1].copy()[::-1],
    "big-endian": VECTORS.astype(">f4"),
    "float16": VECTORS.astype(np.float16),
    "int8": VECTORS.astype(np.int8),
    "series of lists": pd.Series(VECTORS.tolist(), index=[9, 3, 1, 0]),
    "series of arrays": pd.Series(list(VECTORS)),
    "arrow-backed series": pd.Series(VECTORS.tolist(), dtype=pd.ArrowDtype(LIST_TYPE)),
    "frame": pd.DataFrame(VECTORS),
    "nullable frame": pd.DataFrame(VECTORS).astype("Float32"),
    "arrow lists": pa.array(VECTORS.tolist(), LIST_TYPE),
    "arrow slice": pa.array([[0, 0, 0], *VECTORS.tolist()], FIXED_SIZE_LIST_TYPE)[1:],
    "chunked lists": pa.chunked_array([VECTORS[:1].tolist(), VECTORS[1:].tolist()], LIST_TYPE),
    "chunked fixed": pa.chunked_array([VECTORS[:1].tolist(), VECTORS[1:].tolist()], FIXED_SIZE_LIST_TYPE),
    "arrow tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS),
    "tensor": FakeTensor(VECTORS),
    "list of tensors": [FakeTensor(row) for row in VECTORS],
}
QUERIES = {
    "list": VECTORS[0].tolist(),
    "strided": np.asfortranarray(VECTORS)[0],
    "big-endian": VECTORS[0].astype(">f4"),
    "batch of one": VECTORS[:1],
    "series": pd.Series(VECTORS[0], index=[2, 1, 0]),
    "frame row": pd.DataFrame(VECTORS).iloc[:1],
    "arrow": pa.array(VECTORS[0]),
    "chunked": pa.chunked_array([VECTORS[0, :1], VECTORS[0, 1:]]),
    "arrow scalar": pa.array(VECTORS.tolist(), FIXED_SIZE_LIST_TYPE)[0],
    "column of one": pd.Series(VECTORS[:1].tolist()),
    "tensor": FakeTensor(VECTORS[0]),
}


def assert_contiguous_float32_equal(matrix, expected):
    assert matrix.dtype == np.dtype("=f4") and matrix.flags.c_contiguous
    assert matrix.tolist() == expected.tolist()


@pytest.mark.parametrize("name", BATCHES)
def test_batch_is_converted_to_contiguous_float32(name):
    assert_contiguous_float32_equal(
        validate_rows(IDS, BATCHES[name], None, dim=3, metric="cosine").vectors, VECTORS
    )


@pytest.mark.parametrize("name", QUERIES)
def test_query_is_converted_to_batch_of_one(name):
    assert_contiguous_float32_equal(validate_query(QUERIES[name], dim=3, metric="cosine"), VECTORS[:1])


@pytest.mark.parametrize("values", [IDS, ["007", "7", "a", "é"]])
@pytest.mark.parametrize(
    "create_container", [tuple, np.array, pd.Series, pd.Index, pa.array, lambda v: pa.chunked_array([v])]
)
def test_ids_are_converted_to_builtin_types(create_container, values):
    assert repr(validate_rows(create_container(values), VECTORS, None, dim=3, metric="cosine").ids) == repr(
        values
    )


@pytest.mark.parametrize("create_container", [pd.DataFrame, pd.Series, pa.array, pa.Table.from_pylist])
def test_payloads_are_converted_to_builtin_types(create_container):
    payloads = [{"lang": "en", "n": i} for i in range(4)]
    assert repr(
        validate_rows(IDS, VECTORS, create_container(payloads), dim=3, metric="cosine").payloads
    ) == repr(payloads)


@pytest.mark.parametrize("create_container", [list, pd.Series, pa.array])
@pytest.mark.parametrize("row", [None, [1.0], [1.0, None, 3.0]])
def test_invalid_vector_error_names_its_id(create_container, row):
    with pytest.raises(InputError, match="id 8"):
        validate_rows(IDS, create_container([*VECTORS[:3].tolist(), row]), None, dim=3, metric="cosine")


@pytest.mark.parametrize("as_records", [False, True])
def test_pandas_values_match_their_stored_values(as_records):
    frame = pd.DataFrame(
        {
            "time": [pd.Timestamp("2024-03-01 04:00:00.000000001-08:00"), pd.NaT],
            "ratio": np.array([0.1, np.nan], np.float32),
            "count": pd.array([2**62 + 1, pd.NA], "Int64"),
        }
    )
    records = [{name: frame[name].iloc[index] for name in frame} for index in range(2)]
    with slimvec.open(":memory:", dim=2) as collection:
        collection.upsert([0, 1], np.eye(2), records if as_records else frame)
        assert [row.payload for row in collection.get([0, 1])] == [
            {"time": "2024-03-01T04:00:00.000000001-08:00", "ratio": 0.1, "count": 2**62 + 1},
            {"time": None, "ratio": None, "count": None},
        ]
        assert collection.search([1, 1], where={"time": {"$gte": date(2030, 1, 1)}}) == []
        for index, record in enumerate(records):
            assert [hit.id for hit in collection.search([1, 1], where=record)] == [index]
        assert [hit.id for hit in collection.search([1, 1], where={"ratio": frame["ratio"][:1]})] == [0]


def test_rows_without_payloads_have_separate_dicts():
    first, second = validate_rows([1, 2], np.eye(2), None, dim=2, metric="cosine").payloads
    assert first == second == {}
    assert first is not second
