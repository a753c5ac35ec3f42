"""HDF5, safetensors, `.fbin` and related binary formats."""

import sys

import h5py
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from slimvec.errors import InputError
from slimvec.files import open_file
from slimvec.model.rows import get_batch_size

ROW_COUNT = get_batch_size(4) + 5
VECTORS = np.random.default_rng(0).integers(0, 100, (ROW_COUNT, 4)).astype(np.float32)
QUERIES = VECTORS[:7] + 0.5


def write_hdf5(path, distance=None, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        if distance is not None:
            file.attrs["distance"] = distance
    return path


def write_fbin(path, vectors=VECTORS):
    path.write_bytes(np.array(vectors.shape, "<u4").tobytes() + vectors.tobytes())
    return path


@pytest.mark.parametrize(
    ("distance", "metric"),
    [("angular", "cosine"), (np.bytes_("euclidean"), "l2"), ("ip", "dot"), (None, None)],
)
def test_ann_benchmarks_role_selects_dataset(distance, metric, tmp_path, read_file):
    neighbors = np.ones((len(QUERIES), 100))
    datasets = {"train": VECTORS, "test": QUERIES, "neighbors": neighbors, "distances": neighbors}
    path = write_hdf5(tmp_path / "x.hdf5", distance, **datasets)
    assert open_file(path).metric == metric
    for options, expected in (({}, VECTORS), ({"role": "queries"}, QUERIES)):
        ids, vectors, payloads = read_file(path, **options)
        assert (ids, payloads) == (list(range(len(expected))), [{}] * len(expected))
        np.testing.assert_array_equal(vectors, expected)


def test_train_dataset_is_never_read_as_queries(tmp_path):
    with pytest.raises(InputError, match="queries in a dataset named 'test'"):
        open_file(write_hdf5(tmp_path / "x.hdf5", train=VECTORS), role="queries")


def test_unsupported_distance_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="'distance' is 'hamming'"):
        open_file(write_hdf5(tmp_path / "x.hdf5", "hamming", train=VECTORS))


def test_unknown_role_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="role is 'test'"):
        open_file(tmp_path / "x.hdf5", role="test")


@pytest.mark.parametrize("group", ["", "corpus/"])
def test_hdf5_datasets_are_columns(group, tmp_path, read_file):
    datasets = {
        "ids": ["a", "é"],
        "embeddings": VECTORS[:2],
        "title": ["ü", "b"],
        "rank": [3, 4],
        "model": "m",
    }
    path = write_hdf5(tmp_path / "x.h5", **{group + name: values for name, values in datasets.items()})
    ids, vectors, payloads = read_file(path)
    assert (ids, vectors.tolist()) == (["a", "é"], VECTORS[:2].tolist())
    assert payloads == [{"title": "ü", "rank": 3}, {"title": "b", "rank": 4}]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, ml_dtypes.bfloat16])
def test_safetensors_are_columns(dtype, tmp_path, read_file):
    expected_ids = np.arange(ROW_COUNT) + 10
    tensors = {"embeddings": VECTORS.astype(dtype), "ids": expected_ids, "rank": expected_ids * 2}
    save_file(tensors, path := tmp_path / "x.safetensors")
    ids, vectors, payloads = read_file(path)
    assert (ids, payloads) == (expected_ids.tolist(), [{"rank": 2 * row_id} for row_id in ids])
    np.testing.assert_array_equal(vectors, VECTORS)


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [("fbin", "<f4"), ("f16bin", "<f2"), ("hbin", "<f2"), ("u8bin", "u1"), ("i8bin", "i1")],
)
def test_bin_suffix_specifies_dtype(suffix, dtype, tmp_path, read_file):
    expected = (VECTORS + 100 if dtype == "u1" else -VECTORS).astype(dtype)
    np.testing.assert_array_equal(read_file(write_fbin(tmp_path / f"x.{suffix}", expected)).vectors, expected)


def test_bvecs_is_read(write_file, read_file):
    path = write_file("x.bvecs", bytes([2, 0, 0, 0, 1, 200, 2, 0, 0, 0, 3, 4]))
    assert read_file(path).vectors.tolist() == [[1, 200], [3, 4]]


WRITERS = {
    "x.fbin": write_fbin,
    "x.hdf5": lambda path: write_hdf5(path, train=VECTORS),
    "x.safetensors": lambda path: save_file({"vectors": VECTORS}, path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("size", [0, 5, 100, -16])
def test_truncated_file_raises_input_error(name, size, tmp_path, read_file):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=rf"{name}: .*(truncated|its header specifies)"):
        read_file(path)


@pytest.mark.parametrize(("module", "extra"), [("h5py", "hdf5"), ("safetensors", "safetensors")])
def test_missing_dependency_names_extra(module, extra, write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"needs the package '{module}'.*\[{extra}\]"):
        open_file(write_file(f"x.{extra}", b""))
