"""Typed payloads, and errors in binary files."""

import datetime
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from slimvec.errors import InputError
from slimvec.files import open_file

VECTORS = np.random.default_rng(0).random((20, 4), np.float32)
NOON = datetime.datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([NOON.date()]), "2024-01-02"),
        (pa.array([NOON], pa.timestamp("ns", "UTC")), "2024-01-02T12:00:00+00:00"),
        (pa.array([1], pa.timestamp("ns", "UTC")), "1970-01-01T00:00:00.000000001+00:00"),
        (pa.array([{"at": [NOON]}]), {"at": ["2024-01-02T12:00:00"]}),
        (pa.array([datetime.timedelta(seconds=90)]), "PT90S"),
        (pa.array([Decimal("19.90")]), 19.9),
        (pa.array([Decimal("0.12345678901234567890")]), "0.12345678901234567890"),
        (pa.array([2**63 - 1]), 2**63 - 1),
        (pa.array([0.1], pa.float32()), 0.1),
        (pa.array([None], pa.float32()), None),
        (pa.array([float("inf")]), "inf"),
        (pa.array([b"\xff"]), "/w=="),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), {"a": 1}),
        (pa.array(["007"]).dictionary_encode(), "007"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_payload_is_converted_to_json(column, expected, tmp_path, read_file):
    pq.write_table(pa.table({"vector": [[1.0, 2.0]], "a.b": column}), path := tmp_path / "x.parquet")
    assert json.dumps(read_file(path).payloads) == json.dumps([{"a.b": expected}])


def test_npz_payload_is_converted_to_json(tmp_path, read_file):
    day = np.array(["2024-01-02"], "datetime64[D]")
    np.savez(
        tmp_path / "x.npz",
        ids=[b"a"],
        vectors=VECTORS[:1],
        day=day,
        box=[[1, 2]],
        p=np.float32([0.1]),
        model="m",
    )
    ids, _, payloads = read_file(tmp_path / "x.npz")
    assert json.dumps([ids, payloads]) == json.dumps(
        [["a"], [{"day": "2024-01-02", "box": [1, 2], "p": 0.1}]]
    )


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_npz_timestamp_has_same_text_in_every_unit(unit, tmp_path, read_file):
    np.savez(tmp_path / "x.npz", vectors=VECTORS[:1], time=np.array([NOON], f"datetime64[{unit}]"))
    assert read_file(tmp_path / "x.npz").payloads == [{"time": NOON.isoformat()}]


def create_parquet_writer(**columns):
    return lambda path: pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize(
    ("name", "write_invalid_file", "message"),
    [
        (
            "x.parquet",
            create_parquet_writer(id=["a", "z"], v=[[1, 2], [1]]),
            r"row 1 \(id 'z'\) has 1 dimensions; expected 2",
        ),
        (
            "x.parquet",
            create_parquet_writer(id=["z", "a"], v=[None, [1, 2]]),
            r"row 0 \(id 'z'\) has no vector",
        ),
        (
            "x.parquet",
            create_parquet_writer(id=["a", "z"], v=[[1, 2], [1, None]]),
            r"row 1 \(id 'z'\) has null",
        ),
        (
            "x.parquet",
            create_parquet_writer(id=["a", "z"], v0=[1, 2], v1=[1, None]),
            r"row 1 \(id 'z'\) has null",
        ),
        ("x.parquet", create_parquet_writer(id=[1, None], v=[[1, 2], [1, 2]]), "row 1 has no id"),
        ("x.npy", lambda path: np.save(path, VECTORS.astype(object)), r"pickled .* np\.stack"),
        (
            "x.npz",
            lambda path: np.savez(path, ids=np.array(["a"], object), vectors=VECTORS[:1]),
            "'ids' .* dtype=str",
        ),
        (
            "x.npz",
            lambda path: np.savez(path, note=np.array(["a"], object), vectors=VECTORS[:1]),
            "'note' .* dtype=str",
        ),
        ("x.npz", lambda path: np.savez(path, ids=["a"], vectors=VECTORS), "one id for each of 20 vectors"),
        ("x.npy", lambda path: np.save(path, VECTORS[None]), r"shape \(1, 20, 4\)"),
        ("x.npy", lambda path: np.save(path, VECTORS.astype(complex)), "complex128"),
        ("x.npy", lambda path: np.save(path, np.ones((1, 20_000))), "dimension is 20000"),
        ("x.fvecs", lambda path: np.int32([2, 0, 0, 2, 0]).tofile(path), "truncated"),
        ("x.fvecs", lambda path: np.int32([2, 0, 0, 1, 0, 0]).tofile(path), "row 1 has 1 dimensions"),
        ("x.parquet", lambda path: None, "No such file"),
    ],
)
def test_error_names_file_row_and_cause(name, write_invalid_file, message, tmp_path, read_file):
    write_invalid_file(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_file(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "arrays", "message"),
    [
        ("part-1.npz", {"vectors": VECTORS[:, :3]}, "part-1.npz has 3 dimensions; expected 4"),
        ("part-1.npz", {"vectors": VECTORS, "ids": range(20)}, "only some parts have an id column"),
        ("queries.npz", {"vectors": VECTORS}, "not parts of one set"),
    ],
)
def test_incompatible_parts_raise_input_error(name, arrays, message, tmp_path, read_file):
    np.savez(tmp_path / "part-0.npz", vectors=VECTORS)
    np.savez(tmp_path / name, **arrays)
    with pytest.raises(InputError, match=message):
        read_file(tmp_path)


def test_one_dimensional_array_is_one_row(tmp_path, read_file):
    np.save(tmp_path / "query.npy", VECTORS[0])
    assert read_file(tmp_path / "query.npy").vectors.tolist() == VECTORS[:1].tolist()


def test_column_option_for_matrix_file_raises_input_error(tmp_path):
    np.save(tmp_path / "query.npy", VECTORS[0])
    with pytest.raises(InputError, match="no named columns"):
        open_file(tmp_path / "query.npy", id_column="id")


COLUMNS = {"id": list("abcdefghijklmnopqrst"), "vector": VECTORS.tolist()}
WRITERS = {
    "x.npy": lambda path: np.save(path, VECTORS),
    "x.npz": lambda path: np.savez_compressed(path, **COLUMNS),
    "x.parquet": create_parquet_writer(**COLUMNS),
    "x.feather": lambda path: pyarrow.feather.write_feather(pa.table(COLUMNS), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_raises_input_error(name, tmp_path, read_file):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    for size in random.Random(0).sample(range(len(content)), 40):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=name):
            read_file(path)


def write_arrow_stream(path):
    table = pa.table(COLUMNS)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("name", [*WRITERS, "x.arrow"])
def test_concatenated_files_raise_input_error(name, tmp_path, read_file):
    WRITERS.get(name, write_arrow_stream)(path := tmp_path / name)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match="several files are appended"):
        read_file(path)
