"""Selection of a directory's parts, and ids from pandas' index."""

import json

import numpy as np
import pandas as pd
import pytest

from slimvec.errors import InputError
from slimvec.files import is_vector_file

FRAME = pd.DataFrame({"vector": np.random.default_rng(0).random((30, 4)).tolist()})
ROWS = FRAME.assign(id=range(100, 130))
IDS = ROWS["id"].tolist()


def write_text_part(frame, path):
    if path.suffix in (".csv", ".txt"):
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)


@pytest.mark.parametrize(
    "names",
    [
        ("part-0.jsonl", "part-1.json"),
        ("part-0.json", "part-1.json"),
        ("part-0.csv", "part-1.txt"),
        ("first.jsonl", "second.json"),
        ("part-0.jsonl", "part-1.jsonl.zst"),
    ],
    ids="+".join,
)
def test_json_and_txt_parts_are_read(names, tmp_path, read_file, write_file):
    write_text_part(ROWS[:15], tmp_path / names[0])
    write_text_part(ROWS[15:], tmp_path / names[1])
    write_file("config.json", '{"layers": [1, 2, 3]}')
    write_file("notes.txt", "Embeddings of the second run")
    assert is_vector_file(tmp_path)
    assert read_file(tmp_path).ids == IDS


def test_metadata_file_of_a_part_is_skipped(tmp_path, read_file, write_file):
    ROWS.to_parquet(tmp_path / "part-0.parquet")
    write_file("part-0.json", '{"rows": 30}')
    write_file("metadata-1.json", '{"rows": 30}')
    assert read_file(tmp_path).ids == IDS


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("part-1.json", "part-1.json: line 1"),
        ("part-1.zip", "not parts of one set"),
        ("part-0.jsonl.gz", "differ only in their suffix"),
    ],
)
def test_unusable_part_raises_input_error(name, message, tmp_path, read_file, write_file):
    write_text_part(ROWS, tmp_path / "part-0.jsonl")
    write_file(name, "corrupt")
    with pytest.raises(InputError, match=message):
        read_file(tmp_path)


@pytest.mark.parametrize("has_manifest", [False, True])
def test_hugging_face_cache_is_skipped(has_manifest, tmp_path, read_file, write_file):
    for name in ("data-00000-of-00001.arrow", "cache-5f2a9c0d1e3b4a67.arrow"):
        ROWS.to_feather(tmp_path / name)
    if has_manifest:
        ROWS.to_feather(tmp_path / "data-00001-of-00002.arrow")  # from an earlier `save_to_disk`
        write_file("state.json", json.dumps({"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}))
    assert read_file(tmp_path).ids == IDS


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize("rows", [slice(10, None), slice(0, None, 2), slice(None, None, -1)], ids=str)
def test_range_index_gives_same_ids_as_csv(rows, suffix, tmp_path, read_file):
    frame = FRAME.iloc[rows]
    frame.to_csv(tmp_path / "x.csv")
    getattr(frame, f"to_{suffix}")(tmp_path / f"x.{suffix}")
    ids, _, payloads = read_file(tmp_path / f"x.{suffix}")
    assert ids == read_file(tmp_path / "x.csv").ids == frame.index.tolist()
    assert payloads == [{}] * len(frame)


def test_id_column_takes_precedence_over_range_index(tmp_path, read_file):
    ROWS.iloc[10:].to_parquet(tmp_path / "x.parquet")
    ids, _, payloads = read_file(tmp_path / "x.parquet")
    assert (ids, payloads) == (IDS[10:], [{}] * 20)


@pytest.mark.parametrize(
    ("starts", "expected_ids"), [((0, 20), [0, 1, 20, 21]), ((0, 0), [0, 1, 2, 3]), ((5, 6), [0, 1, 2, 3])]
)
def test_range_indexes_of_parts_are_ids_unless_they_overlap(starts, expected_ids, tmp_path, read_file):
    for index, start in enumerate(starts):
        FRAME.iloc[start : start + 2].to_parquet(tmp_path / f"{index}.parquet")
    assert read_file(tmp_path).ids == expected_ids


@pytest.mark.parametrize("payloads", [False, True])
def test_each_row_has_its_own_payload(payloads, tmp_path, read_file):
    np.save(tmp_path / "x.npy", np.ones((3, 2)))
    row_payloads = read_file(tmp_path, payloads=payloads).payloads
    row_payloads[0]["key"] = 1
    assert row_payloads == [{"key": 1}, {}, {}]


@pytest.mark.parametrize("metadata", [{"mean": [0.5] * 4}, {"model": "m", "vector": [0.5] * 4}])
def test_metadata_file_with_vector_is_skipped(metadata, tmp_path, read_file, write_file):
    write_text_part(FRAME, tmp_path / "docs.jsonl")
    write_file("stats.json", json.dumps(metadata))
    assert read_file(tmp_path).ids == list(range(30))


@pytest.mark.parametrize("subdirectory", ["sub", "a/b", "lang=en/sub"])
def test_part_in_subdirectory_raises_input_error(subdirectory, tmp_path, read_file):
    (tmp_path / subdirectory).mkdir(parents=True)
    ROWS[:15].to_parquet(tmp_path / "part-0.parquet")
    ROWS[15:].to_parquet(tmp_path / subdirectory / "part-1.parquet")
    with pytest.raises(InputError, match=r"part-1\.parquet' is in a subdirectory"):
        read_file(tmp_path)


@pytest.mark.parametrize("name", ["_old/part-0.csv", "queries/part-0.csv", "plots/x.npy", "p0.csv.md5"])
def test_unrelated_file_is_skipped(name, tmp_path, read_file, write_file):
    write_text_part(ROWS, tmp_path / "p0.csv")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    write_file(name, "unrelated")
    assert read_file(tmp_path).ids == IDS


@pytest.mark.parametrize("name", ["p1.csv.zip", "p1.csv.tar.gz", "p1.csv.lz4"])
def test_part_with_unknown_compression_raises_input_error(name, tmp_path, read_file, write_file):
    write_text_part(ROWS, tmp_path / "p0.csv")
    write_file(name, "compressed")
    with pytest.raises(InputError, match="not parts of one set"):
        read_file(tmp_path)
