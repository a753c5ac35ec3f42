"""Variants of text files, and the errors for invalid ones."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slimvec.errors import InputError
from slimvec.files import open_file, read_qrels, read_slices

VECTOR_CELL_CSV = 'id,title,embedding\n007,"a, b","[0.5, -1, 2]"\n8,c,"[1, 2, 3.25]"\n'
DIMENSION_COLUMNS_CSV = 'id,title,dim_0,dim_1,dim_2\n007,"a, b",0.5,-1,2\n8,c,1,2,3.25\n'
QRELS = "query-id,corpus-id,score\nq1,007,1\nq1,d2,2\nq2,d3,0\n"
SLICES = "query_id,slice\nq1,short ones\nq2,long\nq3,short ones\n"


def create_delimiter_replacer(delimiter):
    return lambda text: text.replace(", ", "\0").replace(",", delimiter).replace("\0", ", ")


TEXT_VARIANTS = {
    "unchanged": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "semicolons": create_delimiter_replacer(";"),
    "tabs": create_delimiter_replacer("\t"),
    "pipes": create_delimiter_replacer("|"),
    "spaces after commas": create_delimiter_replacer(", "),
    "excel hint": lambda text: "sep=;\n" + create_delimiter_replacer(";")(text),
    "letter case": lambda text: (
        text.replace("id", "ID").replace("embedding", "Embedding").replace("dim", "Dim")
    ),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "title": lambda text: "Embeddings, second run\nExported,2024-01-02\n\n" + text,
    "padded title": lambda text: "Embeddings,,\n" + text,
    "trailing delimiters": lambda text: text.replace("\n", ",,\n"),
    "no final newline": str.rstrip,
    "repeated header": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.parametrize(
    "text", [VECTOR_CELL_CSV, DIMENSION_COLUMNS_CSV], ids=["vector cell", "dimension columns"]
)
def test_csv_variant_yields_same_rows(text, variant, write_file, read_file):
    ids, vectors, payloads = read_file(write_file("x.csv", TEXT_VARIANTS[variant](text)))
    assert ids == ["007", "8"]
    assert vectors.tolist() == [[0.5, -1, 2], [1, 2, 3.25]]
    assert payloads == [{"title": "a, b"}, {"title": "c"}]


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_csv_variant_yields_same_labels(variant, write_file):
    assert read_qrels(write_file("q.tsv", TEXT_VARIANTS[variant](QRELS))) == {
        "q1": {"007": 1, "d2": 2},
        "q2": {"d3": 0},
    }
    assert read_slices(write_file("s.csv", TEXT_VARIANTS[variant](SLICES))) == {
        "short ones": ["q1", "q3"],
        "long": ["q2"],
    }


@pytest.mark.parametrize(
    "text",
    [
        "q1 0 007 1\nq2  Q0   d3 -1\n",
        "q1\t0 007 1\nq2\t0 d3 -1\n",
        "q1\t0\t007\t1\nq2\t0\td3\t-1\n",
        "q1\t007\t1.0\nq2\td3\t-1E+00\nq1\t007\t1\n",
        "score,query,doc_id,query_id\n1,why,007,q1\n-1,how,d3,q2\n",
        "qid,answer,judgement\nq1,007,1\nq2,d3,-1\n",
    ],
)
def test_qrels_layout_yields_same_grades(text, write_file):
    assert read_qrels(write_file("qrels", text)) == {"q1": {"007": 1}, "q2": {"d3": -1}}


def test_equivalent_slice_names_are_merged(write_file):
    text = "1\tcafé talk\n2\tcafe\u0301\xa0talk\n1\tlong\n3\tLONG\n"
    assert read_slices(write_file("s.tsv", text)) == {"café talk": ["1", "2"], "long": ["1", "3"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            QRELS + "q1,007,0\n",
            "line 5 grades document '007' 0 for query 'q1', and an earlier line grades it 1",
        ),
        (QRELS + "q1,d9,0.5\n", "line 5 has the grade '0.5'"),
        (QRELS + "q1,,1\n", "line 5 has the cells"),
        ("q1 Q0 d1 1 12.5 run\n", "6 columns"),
        ("", "no rows"),
    ],
)
def test_invalid_qrels_raise_input_error(text, message, write_file):
    with pytest.raises(InputError, match=rf"q\.tsv: .*{message}"):
        read_qrels(write_file("q.tsv", text))


@pytest.mark.parametrize("last_id", ["007", "+7", "-0", "1.0", "x", str(2**64)])
def test_one_noninteger_id_makes_all_ids_strings(last_id, write_file, read_file, tmp_path):
    first_part = write_file("0.csv", "id,vector\n" + "".join(f'{i},"[1,2]"\n' for i in range(-1, 5000)))
    assert read_file(first_part).ids == list(range(-1, 5000))
    write_file("1.csv", f'id,vector\n{last_id},"[1,2]"\n')
    assert read_file(tmp_path).ids == [*map(str, range(-1, 5000)), last_id]


def test_column_is_converted_only_if_lossless(write_file, read_file):
    text = (
        "vector,n,price,ok,zip,digits,code,note\n"
        '"[1,2]",1,19.90,True,01234,0.12345678901234567890,12e3, a \n'
        '"[1,2]",,3,false,99999,1,5,\n'
    )
    assert repr(read_file(write_file("x.csv", text)).payloads) == repr(
        [
            {"n": 1, "price": 19.9, "ok": True}
            | {"zip": "01234", "digits": "0.12345678901234567890", "code": "12e3", "note": " a "},
            {"n": None, "price": 3.0, "ok": False, "zip": "99999", "digits": "1", "code": "5", "note": ""},
        ]
    )


def test_numbers_in_payload_text_do_not_affect_delimiter(write_file, read_file):
    text = "id\tnote\tv0\tv1\n1\t4 a, 9 b, 7 c, 6 d, 5, 3, 2, x\t0.5\t1\n2\tx\t1\t2\n"
    assert read_file(write_file("x.tsv", text)).vectors.tolist() == [[0.5, 1], [1, 2]]


def test_json_values_keep_their_types(write_file, read_file):
    text = (
        '\ufeff{"ID": 7, "values": [1, 2], "big": 123456789012345678901, "deep": {"a": [1.0, "1"]}}\r\n\r\n'
        '{"ID": "7", "values": [3, 4], "gap": NaN}'
    )
    ids, _, payloads = read_file(write_file("x.jsonl", text))
    assert ids == [7, "7"]
    assert repr(payloads) == repr([{"big": 123456789012345678901, "deep": {"a": [1.0, "1"]}}, {"gap": None}])


def test_vector_of_maximum_dimension_fits_in_cell(write_file):
    assert open_file(write_file("x.csv", f'id,v\na,"{[-0.012345678901234] * 16_384}"\n')).dim == 16_384


def test_ambiguous_columns_require_options(write_file, read_file):
    path = write_file("x.csv", 'doc_id,chunk_id,vec,emb\nd,c,"[1,2]","[3,4,5]"\n')
    with pytest.raises(InputError, match="'vec', 'emb'; name one with --vector-column"):
        open_file(path)
    with pytest.raises(InputError, match="'doc_id', 'chunk_id'; name one with --id-column"):
        open_file(path, vector_column="emb")
    with pytest.raises(InputError, match="--id-column is 'key'; expected one of 'doc_id'"):
        open_file(path, id_column="key")
    ids, vectors, payloads = read_file(path, id_column="CHUNK_ID", vector_column="emb")
    assert (ids, vectors.tolist(), payloads) == (["c"], [[3, 4, 5]], [{"doc_id": "d", "vec": "[1,2]"}])


def test_vector_column_pattern_selects_dimension_columns(write_file, read_file):
    path = write_file("x.csv", "a1,a2,b1,b2\n1,2,3,4\n")
    assert read_file(path, vector_column="b*").vectors.tolist() == [[3, 4]]


VALID_LINE = '{"id": "a", "vector": [1, 2]}\n'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "x.csv",
            VECTOR_CELL_CSV + '9,"x\ny","[1, 2, 3]"\nz,x,"[1, 2]"\n',
            r"line 6 \(id 'z'\) has 2 dimensions; expected 3",
        ),
        ("x.csv", VECTOR_CELL_CSV + "z,x,\n", r"line 4 \(id 'z'\) has no vector"),
        ("x.csv", 'id,vector\nz,\na,"[1,2]"\n', r"line 2 \(id 'z'\) has no vector"),
        ("x.csv", VECTOR_CELL_CSV + 'z,x,"[1, n/a, 3]"\n', r"line 4 \(id 'z'\) has 'n/a' in its vector"),
        ("x.csv", VECTOR_CELL_CSV + ',x,"[1, 2, 3]"\n', "line 4 has no id"),
        ("x.csv", VECTOR_CELL_CSV + 'z,x,"[1, 2, 3', "line 4 is truncated"),
        ("x.tsv", "id\tvector\na\t[1,2]\nz\t[1,2", r"line 3 \(id 'z'\) has '\[1'"),
        ("x.csv", VECTOR_CELL_CSV + "z,x,[1, 2, 3]\n", "line 4 .* has 5 cells; expected 3, with quotes"),
        ("x.csv", "id,vector\na,[1,2,3]\n", "quotes"),
        ("x.csv", "id,vector\nz,[0.1 0.2 0.3 ... 0.4 0.5 0.6]\n", "line 2 .* numpy shortened"),
        ("x.csv", DIMENSION_COLUMNS_CSV + "z,x,1,,3\n", r"line 4 \(id 'z'\) has '' in its vector"),
        ("x.csv", DIMENSION_COLUMNS_CSV + "z,x,1,2\n", "line 4 .* has 4 cells; expected 5"),
        ("x.csv", "d0,d1,d3\n1,2,3\n", "'d3' follows 'd1'"),
        ("x.csv", "1,2,3\n7,1,9\n", "cannot distinguish the id from the vector"),
        ("x.csv", "id,text\na,b\n", "no vectors among the columns 'id', 'text'"),
        ("x.csv", 'id,id,v\na,b,"[1,2]"\n', "two columns are named 'id'"),
        ("x.csv", VECTOR_CELL_CSV.encode("utf-16"), "save the file as UTF-8"),
        ("x.csv", "", "no vectors"),
        ("x.jsonl", VALID_LINE + '{"id": "z", "vector": [1]}', r"line 2 \(id 'z'\) has 1 dimensions"),
        (
            "x.jsonl",
            VALID_LINE + '{"id": "z", "vector": [1, null]}',
            r"line 2 \(id 'z'\) has null in its vector",
        ),
        ("x.jsonl", VALID_LINE + '{"id": 1.5, "vector": [1, 2]}', "line 2: id 1.5 is a float"),
        ("x.jsonl", VALID_LINE + '{"vector": [1, 2]}', "line 2 has no id"),
        ("x.jsonl", '{"vector": [1, 2]}\n' * 50 + VALID_LINE, "line 51 has the field 'id'"),
        ("x.jsonl", VALID_LINE + VALID_LINE[:20], "line 2 .* is not JSON"),
        ("x.jsonl", '{"custom_id": "z", "response": null, "error": "expired"}', r"\(id 'z'\) .* 'expired'"),
        ("x.json", f"[\n{VALID_LINE}{VALID_LINE}]", "line 3 .* is not JSON"),
        ("x.xlsx", "", "expected it to end in .parquet"),
    ],
)
def test_error_names_file_line_and_cause(name, text, message, write_file, read_file):
    with pytest.raises(InputError, match=message) as error_info:
        read_file(write_file(name, text))
    assert str(error_info.value).count(name) == 1


AMBIGUOUS_TEXTS = st.text(' ,;|\t\n"[]{}()0123.-aé', max_size=14).map("x{}".format) | st.sampled_from(
    ["[1, 2]", "1 2 3 4 5 6", "1,2,3,4,5,6", "id", "vector", " a", ""]
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    notes=st.lists(AMBIGUOUS_TEXTS, min_size=1, max_size=5),
    sep=st.sampled_from(",;\t"),
    has_dimension_columns=st.booleans(),
)
def test_payload_text_is_preserved(notes, sep, has_dimension_columns, tmp_path_factory, read_file):
    vectors = [[i + j / 4 for j in range(16)] for i in range(len(notes))]
    frame = pd.DataFrame(vectors) if has_dimension_columns else pd.DataFrame({"e": vectors})
    path = tmp_path_factory.mktemp("text") / "x.csv"
    frame.assign(note=notes).to_csv(path, sep=sep)
    ids, actual_vectors, payloads = read_file(path)
    assert (ids, actual_vectors.tolist()) == (list(range(len(notes))), vectors)
    assert payloads == [{"note": note} for note in notes]
