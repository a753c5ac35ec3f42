"""Export and restore preserve the rows, the metric and the text field."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import slimvec
from slimvec.errors import InputError
from slimvec.files import export, open_file
from slimvec.model.rows import Rows

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
INT64_VALUES = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**53 + 1, 2**63 - 1, -(2**63)])
SCALARS = st.none() | st.booleans() | INT64_VALUES | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
JSON_VALUES = st.recursive(
    SCALARS | st.just(2**64 - 1),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXTS, values, max_size=3),
    max_leaves=6,
)
PAYLOADS = st.dictionaries(st.sampled_from(["id", "vector", "payload", "é", "body"]), JSON_VALUES)
STRING_IDS = TEXTS.filter(bool) | st.uuids().map(str) | st.sampled_from(["1", "007", "1.0", "[1]", r"\N"])
COMPOSITE_IDS = st.recursive(st.integers() | STRING_IDS, lambda ids: st.tuples(ids, ids), max_leaves=3)


def create_vectors(row_count):
    return np.random.default_rng(row_count).standard_normal((row_count, 4), np.float32) * 3


def create_source(ids, payloads, **attributes):
    rows = Rows(ids, create_vectors(len(ids)), payloads)
    return SimpleNamespace(dim=4, scan=lambda payloads: iter([rows]), **attributes)


def describe_rows(source):
    """Return the rows as text, which distinguishes 1 from 1.0 and True."""
    batches = source.scan(payloads=True)
    return sorted(repr((row.id, row.vector.tolist(), row.payload)) for batch in batches for row in batch)


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    payloads_by_id=st.one_of(
        st.dictionaries(ids, PAYLOADS, min_size=1, max_size=6)
        for ids in (INT64_VALUES, STRING_IDS, INT64_VALUES | STRING_IDS)
    ),
    text_field=st.sampled_from([None, "body"]),
)
def test_restored_store_equals_exported_store(metric, payloads_by_id, text_field, tmp_path_factory):
    directory = tmp_path_factory.mktemp("round_trip")
    ids, payloads = list(payloads_by_id), list(payloads_by_id.values())
    with slimvec.open(directory / "original", dim=4, metric=metric, text_field=text_field) as original:
        original.upsert(ids, create_vectors(len(ids)), payloads)
        assert original.export(directory / "x.parquet") == len(ids)
    file = open_file(directory / "x.parquet")
    with slimvec.open(
        directory / "restored", dim=file.dim, metric=file.metric, text_field=file.text_field
    ) as restored:
        for rows in file.scan(payloads=True):
            restored.upsert(rows.ids, rows.vectors, rows.payloads)
        assert (restored.metric, restored.adapter.text_field) == (metric, text_field)
        assert describe_rows(restored.adapter) == describe_rows(create_source(ids, payloads))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(payloads_by_id=st.dictionaries(COMPOSITE_IDS, PAYLOADS, max_size=6))
@example(payloads_by_id={(1, ("a", 2)): {"n": 2**80 + 1}, 2**70: {}})
def test_export_of_export_preserves_rows_and_settings(payloads_by_id, tmp_path_factory):
    directory = tmp_path_factory.mktemp("round_trip")
    source = create_source(list(payloads_by_id), list(payloads_by_id.values()), metric="dot", text_field="é")
    export(source, directory / "first.parquet")
    export(open_file(directory / "first.parquet"), directory / "second.parquet")
    file = open_file(directory / "second.parquet")
    assert describe_rows(file) == describe_rows(source)
    assert (file.metric, file.text_field) == ("dot", "é")


def test_export_without_settings_has_no_metric():
    file = open_file(Path(__file__).parents[1] / "stored" / "export-1.parquet")
    assert (file.metric, file.text_field) == (None, None)


def test_parts_with_different_metrics_raise_input_error(tmp_path):
    for index, metric in enumerate(["dot", "l2"]):
        export(create_source([index], [{}], metric=metric), tmp_path / f"{index}.parquet")
    with pytest.raises(InputError, match=r"metric as \['dot', 'l2'\]"):
        open_file(tmp_path)
