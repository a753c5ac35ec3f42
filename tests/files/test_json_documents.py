"""JSON values that hold several rows."""

import json

import pandas as pd
import pytest

from slimvec.errors import InputError

IDS = [7, 8, 9]
VECTORS = [[0.5, -1.0], [1.5, 2.0], [3.0, 0.25]]
PAYLOADS = [{"rank": 3, "title": "é"}, {"rank": 4, "title": "b"}, {"rank": 5, "title": None}]
FRAME = pd.DataFrame(PAYLOADS, dtype=object).assign(id=IDS, embedding=VECTORS)
RECORDS = FRAME.to_dict("records")
INDEXED_FRAME = FRAME.set_index("id").rename_axis(None)
DOCUMENTS = {
    "records": FRAME.to_json(orient="records"),
    "indented records": FRAME.to_json(orient="records", indent=2),
    "one record per line": "[" + ",\n".join(map(json.dumps, RECORDS)) + "]\n",
    "split": FRAME.to_json(orient="split"),
    "split without index": FRAME.to_json(orient="split", index=False, indent=2),
    "split with index ids": INDEXED_FRAME.to_json(orient="split"),
    "split with dimension columns": (
        INDEXED_FRAME.drop(columns="embedding").join(pd.DataFrame(VECTORS, IDS)).to_json(orient="split")
    ),
    "table": FRAME.to_json(orient="table"),
    "table with index ids": INDEXED_FRAME.to_json(orient="table"),
    "columns": json.dumps(FRAME.to_dict("list")),
    "columns and metadata": json.dumps(FRAME.to_dict("list") | {"model": "m", "included": ["embedding"]}),
    "columns in batches": "\n".join(json.dumps(part.to_dict("list")) for part in (FRAME[:2], FRAME[2:])),
    "arrays in batches": json.dumps(RECORDS[:2]) + "\n" + json.dumps(RECORDS[2:]),
    "wrapper": json.dumps({"namespace": "a", "vectors": RECORDS}),
}


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_document_yields_its_rows(layout, write_file, read_file):
    ids, vectors, payloads = read_file(write_file("x.json", DOCUMENTS[layout]))
    assert (ids, vectors.tolist(), payloads) == (IDS, VECTORS, PAYLOADS)


@pytest.mark.parametrize("value", [VECTORS, {"embeddings": VECTORS, "rank": [3, 4, 5]}])
def test_matrix_without_ids_yields_row_numbers(value, write_file, read_file):
    ids, vectors, _ = read_file(write_file("x.json", json.dumps(value)))
    assert (ids, vectors.tolist()) == ([0, 1, 2], VECTORS)


@pytest.mark.parametrize("id_field", [{}, {"id": 0}])
def test_row_with_matrix_payload_is_one_row(id_field, write_file, read_file):
    row = id_field | {"vector": [1, 2], "boxes": [[1, 2], [3, 4]]}
    ids, vectors, payloads = read_file(write_file("x.jsonl", json.dumps(row)))
    assert (ids, vectors.tolist(), payloads) == ([0], [[1, 2]], [{"boxes": row["boxes"]}])


def test_array_preserves_large_integers(write_file, read_file):
    ids, _, payloads = read_file(
        write_file("x.json", json.dumps([{"id": 2**70 + 1, "v": [1, 2], "n": 2**80 + 1}]))
    )
    assert (ids, payloads) == ([2**70 + 1], [{"n": 2**80 + 1}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRAME.to_json(), 'orient="columns"'),
        (FRAME.to_json(orient="index"), 'orient="columns" or "index"'),
        (json.dumps({"id": [1, 2], "embedding": VECTORS}), "2 ids; expected one for each of 3 vectors"),
        (json.dumps({"id": [1, 2], "text": ["a", "b"]}), "found no vectors"),
        (json.dumps([*RECORDS, {"id": 1, "embedding": [1]}]), r"row 3 \(id 1\) has 1 dimensions"),
        (json.dumps([*RECORDS, None]), "row 3 is null"),
        (json.dumps(RECORDS)[:-9], "line 1 .* is not JSON"),
    ],
    ids=["columns", "index", "id count", "no vector", "dimension", "null row", "truncated"],
)
def test_invalid_document_raises_input_error(text, message, write_file, read_file):
    with pytest.raises(InputError, match=message):
        read_file(write_file("x.json", text))


@pytest.mark.parametrize("row_count", [1, 3])
def test_row_with_columns_and_data_fields_is_one_row(row_count, write_file, read_file):
    payload = {"columns": ["a", "b"], "data": [[1, 2], [3, 4]]}
    lines = [json.dumps({"id": index, "embedding": [1, 2, 3]} | payload) for index in range(row_count)]
    ids, _, payloads = read_file(write_file("x.jsonl", "\n".join(lines)))
    assert (ids, payloads) == (list(range(row_count)), [payload] * row_count)
