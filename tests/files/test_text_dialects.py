"""Text that numpy, psql and spreadsheets write, and compressed text."""

import bz2
import lzma
from compression import zstd

import numpy as np
import pandas as pd
import pytest

from slimvec.errors import InputError
from slimvec.files import read_qrels, read_slices
from slimvec.model.rows import get_batch_size

VECTORS = np.random.default_rng(0).standard_normal((30, 16), np.float32)
NAMES = [f"d{index}" for index in range(16)]


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize(
    "header",
    [
        ",".join(NAMES),
        " ".join(NAMES),
        ",".join(map(str, range(16))),
        "model e5, 16 dimensions\n\n" + ",".join(NAMES),
        "my embeddings",
        "30 16",
    ],
    ids=["commas", "spaces", "numbers", "multiline", "title", "shape"],
)
def test_savetxt_header_keeps_every_dimension(header, delimiter, tmp_path, read_file):
    np.savetxt(path := tmp_path / "x.csv", VECTORS, delimiter=delimiter, header=header)
    ids, vectors, payloads = read_file(path)
    assert (ids, vectors.tolist(), payloads) == (list(range(30)), VECTORS.tolist(), [{}] * 30)


@pytest.mark.parametrize("marker", ["#", "% ", "// "])
def test_savetxt_comment_marker_keeps_every_dimension(marker, tmp_path, read_file):
    np.savetxt(path := tmp_path / "x.csv", VECTORS, delimiter=",", header=",".join(NAMES), comments=marker)
    assert read_file(path).vectors.tolist() == VECTORS.tolist()


def test_hash_in_column_name_or_id_is_data(write_file, read_file):
    assert read_file(write_file("a.csv", '# of pages,vector\n3,"[1,2]"\n')).payloads == [{"# of pages": 3}]
    assert read_file(write_file("b.csv", '# a,"[1,2]"\nb,"[3,4]"\n')).ids == ["# a", "b"]
    assert read_file(write_file("c.csv", "# a,0.5,2\n# b,0.5,4\nc,0.5,1\n")).ids == ["# a", "# b", "c"]


def test_copy_text_yields_nulls_and_unescaped_text(write_file, read_file):
    rows = [
        ["id", "title", "year", "embedding"],
        ["1", r"\N", "2020", "[1,2]"],
        ["2", r"a\tb\nc\\N", r"\N", "[3,4]"],
        ["3", '"quoted" text', "2022", "[5,6]"],
    ]
    ids, vectors, payloads = read_file(write_file("x.tsv", "".join("\t".join(row) + "\n" for row in rows)))
    assert (ids, vectors.tolist()) == ([1, 2, 3], [[1, 2], [3, 4], [5, 6]])
    assert payloads == [
        {"title": None, "year": 2020},
        {"title": "a\tb\nc\\N", "year": None},
        {"title": '"quoted" text', "year": 2022},
    ]


@pytest.mark.parametrize("titles", [[r"C:\new", "a"], [r"C:\new\dir", None], ['"a"', None], ["a\nb", None]])
def test_pandas_tsv_keeps_backslashes_and_quoting(titles, tmp_path, read_file):
    frame = pd.DataFrame({"title": titles, "vector": [[1, 2], [3, 4]]})
    frame.to_csv(path := tmp_path / "x.tsv", sep="\t", na_rep=r"\N", index=False)
    assert read_file(path).payloads == [{"title": title} for title in titles]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id\tvector\n1\t[1,2]\n\\N\t[1,2]\n", "line 3 has no id"),
        ("id\tvector\n1\t[1,2]\n2\t\\N\n", r"line 3 \(id 2\) has no vector"),
        ("1\t\\N\t[1,2]\n2\ta\t[1,2]\n", "no header.*FORMAT csv, HEADER"),
        ("id\ttitle\tvector\n1\ta\\nb\t[1,2]\n", r"line 2 has \\n.*FORMAT csv, HEADER"),
    ],
)
def test_unusable_copy_text_raises_input_error(text, message, write_file, read_file):
    with pytest.raises(InputError, match=message):
        read_file(write_file("x.tsv", text))


def test_null_marker_is_not_a_slice_name(write_file):
    with pytest.raises(InputError, match="line 2"):
        read_slices(write_file("x.tsv", "q1\tshort\nq2\t\\N\n"))


def test_nan_in_numeric_payload_is_null(write_file, read_file):
    payloads = read_file(write_file("x.csv", 'price,name,vector\n1.5,nan,"[1,2]"\nNaN,a,"[1,2]"\n')).payloads
    assert payloads == [{"price": 1.5, "name": "nan"}, {"price": None, "name": "a"}]


@pytest.mark.parametrize(
    ("column", "id_format", "label", "aggregate"),
    [
        ("id", "{}", "Total", np.sum),
        ("id", "{}", "TOTAL:", np.max),
        ("id", "d{}", "Grand Total", np.sum),
        ("id", "d{}", "Average", np.mean),
        ("id", "d{}", "Summe", np.sum),
        ("title", "d{}", "Total", np.sum),
        ("title", "d{}", "", np.sum),
    ],
)
def test_summary_row_raises_input_error(column, id_format, label, aggregate, tmp_path, read_file):
    frame = pd.DataFrame(np.vstack([VECTORS, aggregate(VECTORS, axis=0).round(3)]), columns=NAMES)
    frame.insert(0, column, [*map(id_format.format, range(30)), label])
    frame.to_csv(path := tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match=r"line 32 .*is a total"):
        read_file(path, payloads=False)


def test_summary_row_in_later_batch_raises_input_error(write_file, read_file):
    row_count = get_batch_size(2)
    rows = "".join(f"r{index},1,2\n" for index in range(row_count))
    with pytest.raises(InputError, match="is a total"):
        read_file(write_file("x.csv", f"id,d0,d1\n{rows}Total,{row_count},{2 * row_count}\n"))


def test_word_total_is_a_valid_id(tmp_path, read_file):
    words = ["a", "b", "sum", "mean", "Total"]
    pd.DataFrame(VECTORS[:5], words).to_csv(path := tmp_path / "x.csv")
    assert read_file(path).ids == words


FRAME = pd.DataFrame({"id": [100.0, 101.0], "vector": [[1.0, 2.0], [3.0, 4.0]]})
FLOAT_ID_WRITERS = {
    "x.csv": lambda path: FRAME.to_csv(path, index=False),
    "x.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "x.parquet": FRAME.to_parquet,
    "x.npz": lambda path: np.savez(path, **FRAME.to_dict("list")),
    "x.txt": lambda path: np.savetxt(path, [[100, 1, 2], [101, 3, 4]], header="id d0 d1"),
}


@pytest.mark.parametrize("name", FLOAT_ID_WRITERS)
def test_float_ids_become_integers(name, tmp_path, read_file):
    FLOAT_ID_WRITERS[name](tmp_path / name)
    assert repr(read_file(tmp_path / name).ids) == "[100, 101]"


def test_float_ids_in_labels_become_integers(write_file):
    assert read_qrels(write_file("q.csv", "query-id,corpus-id,score\n1.0,100.0,1.0\n")) == {"1": {"100": 1}}
    assert read_slices(write_file("s.csv", "query-id,slice\n1.0,2.0\n")) == {"2.0": ["1"]}


@pytest.mark.parametrize("other_id", ["1.1", "1.23457E+11", "007.0"])
def test_inexact_float_id_keeps_column_as_text(other_id, write_file, read_file):
    assert read_file(write_file("x.csv", f'id,v\n1.0,"[1,2]"\n{other_id},"[1,2]"\n')).ids == ["1.0", other_id]


@pytest.mark.parametrize("name", ["x.npz", "x.parquet"])
@pytest.mark.parametrize("rounded_id", [np.float32(2**24), np.float64(2**53)])
def test_rounded_float_id_raises_input_error(name, rounded_id, tmp_path, read_file):
    columns = {"id": np.array([rounded_id]), "vector": [[1.0, 2.0]]}
    path = tmp_path / name
    np.savez(path, **columns) if name == "x.npz" else pd.DataFrame(columns).to_parquet(path)
    with pytest.raises(InputError, match="may have been rounded"):
        read_file(path)


@pytest.mark.parametrize(("suffix", "module"), [("zst", zstd), ("bz2", bz2), ("xz", lzma)])
@pytest.mark.parametrize(
    ("name", "text"), [("x.csv", b'id,v\na,"[1,2]"\n'), ("x.jsonl", b'{"id": "a", "v": [1, 2]}')]
)
def test_compressed_text_is_read(suffix, module, name, text, write_file, read_file):
    ids, vectors, _ = read_file(write_file(f"{name}.{suffix}", module.compress(text)))
    assert (ids, vectors.tolist()) == (["a"], [[1, 2]])
    for corrupt_bytes in (module.compress(text)[:-8], text):
        with pytest.raises(InputError, match="cannot read the file"):
            read_file(write_file(f"{name}.{suffix}", corrupt_bytes))


@pytest.mark.parametrize("has_ids", [False, True])
def test_labeled_row_with_common_offset_is_data(has_ids, tmp_path, read_file):
    frame = pd.DataFrame(VECTORS + 100, columns=NAMES).assign(rating="average")
    frame.to_csv(path := tmp_path / "x.csv", index=has_ids)
    assert read_file(path).ids == list(range(30))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather", "json"])
@pytest.mark.parametrize(("label", "aggregate"), [("Total", np.sum), ("All", np.mean), ("Mittel", np.mean)])
def test_summary_row_raises_input_error_in_every_table_format(label, aggregate, suffix, tmp_path, read_file):
    frame = pd.DataFrame(np.vstack([VECTORS, aggregate(VECTORS, axis=0)]), columns=NAMES)
    frame["id"] = [*map("s{}".format, range(30)), label]
    options = {"orient": "records"} if suffix == "json" else {}
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"x.{suffix}", **options)
    with pytest.raises(InputError, match=r"(row 30|line 32) .*is a total"):
        read_file(path, payloads=False)


@pytest.mark.parametrize("delimiter", [",", " "])
@pytest.mark.parametrize("row_count", [3, 30])
def test_savetxt_footer_is_skipped(row_count, delimiter, tmp_path, read_file):
    np.savetxt(path := tmp_path / "x.txt", VECTORS[:row_count], delimiter=delimiter, footer="end\nof run 2")
    assert read_file(path).vectors.tolist() == VECTORS[:row_count].tolist()


@pytest.mark.parametrize("text", ["id|embedding\n0|[1,2,3]\n1|[4,5,6]\n", "embedding\n[1,2,3]\n[4,5,6]\n"])
def test_psql_row_count_is_skipped(text, write_file, read_file):
    ids, vectors, _ = read_file(write_file("x.txt", text + "(2 rows)\n"))
    assert (ids, vectors.tolist()) == ([0, 1], [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize("word", ["<unk>", "UNK"])
def test_mean_vector_for_unknown_words_is_data(word, tmp_path, read_file):
    words = [*map("w{}".format, range(30)), word]
    pd.DataFrame(np.vstack([VECTORS, VECTORS.mean(axis=0)]), words).to_csv(path := tmp_path / "x.csv")
    assert read_file(path).ids == words


def test_word2vec_header_is_skipped(write_file, read_file):
    words = ["the", "#", "of"]
    lines = [" ".join([word, *map(str, vector)]) for word, vector in zip(words, VECTORS, strict=False)]
    ids, vectors, _ = read_file(write_file("x.txt", "\n".join(["3 16", *lines])))
    assert (ids, vectors.tolist()) == (words, VECTORS[:3].tolist())
