"""Real embeddings are read unchanged from the files that common tools write."""

import base64
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from slimvec.files import is_vector_file, open_file
from slimvec.model.rows import get_batch_size

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "sample"
with np.load(SAMPLE_DIRECTORY / "docs.npz") as _docs:
    IDS = _docs["ids"][:30].tolist()
    VECTORS = _docs["vectors"][:30].astype(np.float32) / 128  # exact in float16 and in 8 digits
PAYLOADS = [{"lang": ["en", 'd,e; "x"\nü'][index % 2], "rank": index} for index in range(len(VECTORS))]
ROW_NUMBERS = list(range(len(VECTORS)))
EMPTY_PAYLOADS = [{}] * len(VECTORS)


def create_frame(vectors=None):
    return pd.DataFrame(PAYLOADS).assign(id=IDS, embedding=VECTORS.tolist() if vectors is None else vectors)


def create_wide_frame(prefix="dim_"):
    return pd.concat(
        [create_frame().drop(columns="embedding"), pd.DataFrame(VECTORS).add_prefix(prefix)], axis=1
    )


def create_table(vector_type):
    vectors = pa.array(VECTORS.tolist(), pa.list_(pa.float32())).cast(vector_type)
    return pa.Table.from_pylist(PAYLOADS).append_column("id", [IDS]).append_column("vector", vectors)


def write_arrow_stream(path):
    rows = create_table(pa.list_(pa.float32()))
    with pa.ipc.new_stream(str(path), rows.schema) as writer:
        writer.write_table(rows, max_chunksize=7)


def write_tensor_parquet(path):
    rows = create_table(pa.list_(pa.float32())).drop_columns("vector")
    pq.write_table(rows.append_column("x", pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)), path)


def create_npz_writer(save, vectors):
    return lambda path: save(path, ids=IDS, vectors=vectors, **pd.DataFrame(PAYLOADS).to_dict("list"))


def create_jsonl_writer(rows):
    return lambda path: path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def create_openai_result(row_id, vectors):
    data = [
        {"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)
    ]
    return {
        "id": "batch_req_1",
        "custom_id": row_id,
        "response": {"status_code": 200, "body": {"data": data}},
    }


def format_vectors(opening_bracket, closing_bracket):
    return [opening_bracket + ",".join(map(str, row)) + closing_bracket for row in VECTORS.tolist()]


WRITERS_WITH_PAYLOADS = {
    "pandas.parquet": lambda path: create_frame().to_parquet(path),
    "indexed.parquet": lambda path: create_frame().set_index("id").rename_axis(None).to_parquet(path),
    "wide.parquet": lambda path: create_wide_frame().to_parquet(path),
    "text.parquet": lambda path: create_frame(format_vectors("[", "]")).to_parquet(path),
    "fixed.parquet": lambda path: pq.write_table(
        create_table(pa.list_(pa.float32(), 384)), path, row_group_size=7
    ),
    "half.parquet": lambda path: pq.write_table(create_table(pa.large_list(pa.float16())), path),
    "tensor.parquet": write_tensor_parquet,
    "file.feather": lambda path: pyarrow.feather.write_feather(
        create_table(pa.list_(pa.float64())), path, chunksize=7
    ),
    "stream.arrow": write_arrow_stream,
    "pandas.jsonl": lambda path: create_frame().to_json(path, orient="records", lines=True),
    "pandas.jsonl.gz": lambda path: create_frame().to_json(path, orient="records", lines=True),
    "psql.jsonl": lambda path: create_frame(format_vectors("[", "]")).to_json(
        path, orient="records", lines=True
    ),
    "lists.csv": lambda path: create_frame().to_csv(path, index=False),
    "lists.csv.gz": lambda path: create_frame().to_csv(path, index=False),
    "lists.TSV": lambda path: create_frame().to_csv(path, index=False, sep="\t"),
    "arrays.csv": lambda path: create_frame(list(VECTORS)).to_csv(path, index=False),
    "scalars.csv": lambda path: create_frame([list(row) for row in VECTORS]).to_csv(path, index=False),
    "psql-vector.csv": lambda path: create_frame(format_vectors("[", "]")).to_csv(path, index=False),
    "psql-array.csv": lambda path: create_frame(format_vectors("{", "}")).to_csv(path, index=False),
    "unbracketed.tsv": lambda path: create_frame(format_vectors("", "")).to_csv(path, index=False, sep="\t"),
    "wide.csv": lambda path: create_wide_frame().to_csv(path, index=False),
    "numbered.csv": lambda path: create_wide_frame("").to_csv(path, index=False),
    "sorted.csv": lambda path: create_wide_frame().sort_index(axis=1).to_csv(path, index=False),
    "indexed.csv": lambda path: create_wide_frame("").set_index("id").rename_axis(None).to_csv(path),
    "decimal-comma.csv": lambda path: create_wide_frame().to_csv(
        path, index=False, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "plain.npz": create_npz_writer(np.savez, VECTORS),
    "compressed.npz": create_npz_writer(np.savez_compressed, VECTORS.astype(np.float16)),
    "fortran.npz": create_npz_writer(np.savez_compressed, np.asfortranarray(VECTORS, ">f8")),
}
WRITERS_WITH_IDS = {
    "no-header.csv": lambda path: create_frame()[["id", "embedding"]].to_csv(path, index=False, header=False),
    "no-header-wide.tsv": lambda path: pd.DataFrame(VECTORS, IDS).to_csv(path, sep="\t", header=False),
    "openai.jsonl": create_jsonl_writer(
        [create_openai_result(row_id, [row]) for row_id, row in zip(IDS, VECTORS.tolist(), strict=True)]
    ),
    "base64.jsonl": create_jsonl_writer(
        [
            create_openai_result(row_id, [base64.b64encode(vector).decode()])
            for row_id, vector in zip(IDS, VECTORS, strict=True)
        ]
    ),
}
WRITERS_WITHOUT_IDS = {
    "single.npy": lambda path: np.save(path, VECTORS),
    "half.npy": lambda path: np.save(path, VECTORS.astype(np.float16)),
    "long.npy": lambda path: np.save(path, VECTORS.astype(np.longdouble)),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(VECTORS, ">f8")),
    "unnamed.npz": lambda path: np.savez(path, VECTORS),
    "sift.fvecs": lambda path: np.insert(VECTORS.view(np.int32), 0, 384, axis=1).tofile(path),
    "lists.jsonl": create_jsonl_writer(VECTORS.tolist()),
    "savetxt.txt": lambda path: np.savetxt(path, VECTORS),
    "savetxt.csv": lambda path: np.savetxt(path, VECTORS, delimiter=","),
    "frame.csv": lambda path: pd.DataFrame(VECTORS).to_csv(path, index=False),
    "column.csv": lambda path: create_frame()[["embedding"]].to_csv(path, index=False),
}

WRITERS = WRITERS_WITH_PAYLOADS | WRITERS_WITH_IDS | WRITERS_WITHOUT_IDS


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_yields_same_rows(name, tmp_path, read_file):
    WRITERS[name](path := tmp_path / name)
    ids, vectors, payloads = read_file(path)
    assert ids == (ROW_NUMBERS if name in WRITERS_WITHOUT_IDS else IDS)
    np.testing.assert_array_equal(vectors, VECTORS)
    assert payloads == (PAYLOADS if name in WRITERS_WITH_PAYLOADS else EMPTY_PAYLOADS)
    content_without_payloads = read_file(path, payloads=False)
    assert (content_without_payloads.ids, content_without_payloads.payloads) == (ids, EMPTY_PAYLOADS)


def test_file_can_be_scanned_repeatedly():
    docs = open_file(SAMPLE_DIRECTORY / "docs.npz")
    for _ in range(2):
        assert [len(rows) for rows in docs.scan()] == [4096, 4096, 1808]
    assert len({row_id for rows in docs.scan() for row_id in rows.ids}) == 10_000
    assert docs.dim == open_file(SAMPLE_DIRECTORY / "queries.npz").dim == 384


def test_openai_request_yields_one_row_per_input(tmp_path, read_file):
    results = [
        create_openai_result("a", VECTORS[:2].tolist()),
        create_openai_result("b", VECTORS[2:3].tolist()),
    ]
    create_jsonl_writer(results)(path := tmp_path / "out.jsonl")
    ids, vectors, _ = read_file(path)
    assert ids == ["a:0", "a:1", "b"]
    np.testing.assert_array_equal(vectors, VECTORS[:3])


def test_parts_are_read_in_numeric_order(tmp_path, read_file):
    for index in range(15):
        np.save(tmp_path / f"part-{index}.npy", VECTORS[2 * index : 2 * index + 2])
    for name in ("_SUCCESS", "README.md", "state.json", ".part-0.npy"):
        (tmp_path / name).write_text("x")
    ids, vectors, _ = read_file(tmp_path)
    assert ids == ROW_NUMBERS
    np.testing.assert_array_equal(vectors, VECTORS)


def test_partition_keys_become_payload_fields(tmp_path, read_file):
    create_frame().to_parquet(tmp_path, partition_cols=["lang", "rank"])
    ids, _, payloads = read_file(tmp_path)
    assert dict(zip(ids, payloads, strict=True)) == dict(zip(IDS, PAYLOADS, strict=True))


def test_fingerprint_changes_when_part_is_modified_or_added(tmp_path):
    np.save(tmp_path / "0.npy", VECTORS)
    file = open_file(tmp_path)
    fingerprints = [file.get_fingerprint(), file.get_fingerprint()]
    for name in ("0.npy", "1.npy"):
        np.save(tmp_path / name, VECTORS[:5])
        fingerprints.append(file.get_fingerprint())
    assert fingerprints[0] == fingerprints[1]
    assert len(set(fingerprints)) == 3


def test_is_file_distinguishes_files_from_stores(tmp_path):
    assert not any(map(is_vector_file, [tmp_path, tmp_path / "new", ":memory:", "postgresql://host/db.csv"]))
    np.save(tmp_path / "0.npy", VECTORS)
    assert all(map(is_vector_file, [tmp_path, tmp_path / "0.npy", tmp_path / "missing.parquet"]))
    (tmp_path / "store.sqlite").touch()
    assert not is_vector_file(tmp_path)


@pytest.mark.parametrize("name", ["big.npy", "big.npz", "big.parquet"])
def test_scan_memory_is_below_file_size(name, tmp_path):
    vectors = np.random.default_rng(0).random((10 * get_batch_size(3072), 3072), np.float32)
    path = tmp_path / name
    if name.endswith("parquet"):
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 3072)
        pq.write_table(pa.table({"vector": column}), path, use_dictionary=False, compression="none")
    else:
        (np.save if name.endswith("npy") else np.savez)(path, vectors)
    initial_bytes = pa.total_allocated_bytes()
    tracemalloc.start()
    allocated_bytes = [
        tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() for _ in open_file(path).scan()
    ]
    tracemalloc.stop()
    assert len(allocated_bytes) == 10
    assert max(allocated_bytes) - initial_bytes < 0.7 * vectors.nbytes


@pytest.mark.parametrize("name", ["x.parquet", "x.feather"])
def test_named_range_index_is_id_column(name, tmp_path, read_file):
    rows = pd.DataFrame({"vector": [[1.0, 2.0]] * 5000}, pd.RangeIndex(1, 10_001, 2, name="id"))
    (rows.to_parquet if name.endswith("parquet") else rows.to_feather)(tmp_path / name)
    assert read_file(tmp_path / name).ids == list(range(1, 10_001, 2))
