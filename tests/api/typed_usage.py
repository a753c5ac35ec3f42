"""Calls that test_typing.py passes to mypy. Under --strict, an unused `type: ignore` is an error too."""

from pathlib import Path
from typing import assert_type
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

import slimvec
from slimvec.adapter import Backend

VECTORS = np.ones((2, 3), np.float32)


def call_with_valid_types(collection: slimvec.Collection, backend: Backend) -> None:
    slimvec.open(Path("store"), dim=3, metric="l2", text_field="title")
    slimvec.open(backend)
    collection.upsert(range(2), VECTORS, [{"lang": "en"}, None])
    collection.upsert(["a", uuid4()], [[1, 2, 3], [0.5, 1, 2]])
    collection.upsert(np.arange(2), list(VECTORS))
    collection.upsert(pd.Series([1, 2]), pd.DataFrame(VECTORS), pd.DataFrame({"lang": ["en", "de"]}))
    collection.upsert(pd.Index([1, 2]), pd.Series(list(VECTORS)))
    collection.upsert(pa.array([1, 2]), pa.array(VECTORS.tolist()), pa.table({"lang": ["en", "de"]}))
    collection.upsert(pa.chunked_array([[1, 2]]), pa.chunked_array([VECTORS.tolist()]))
    assert_type(collection.get({1, 2}), list[slimvec.Row])
    assert_type(collection.search([1, 0, 0], where={"year": {"$gte": 2020}}, text="a"), list[slimvec.Hit])
    assert_type(collection.search_batch(VECTORS, text=["a", "b"]), list[list[slimvec.Hit]])
    assert_type(collection.shrink(queries=VECTORS).after, slimvec.Size | None)
    assert_type(slimvec.fit(iter([VECTORS]), "pca2"), slimvec.Transform)


async def call_async_with_valid_types() -> None:
    collection = await slimvec.open_async(":memory:", dim=3)
    assert_type(await collection.search(VECTORS[0], exact=True), list[slimvec.Hit])


def call_with_invalid_types(collection: slimvec.Collection) -> None:
    slimvec.open(42)  # type: ignore[arg-type]
    slimvec.open("store", metric="manhattan")  # type: ignore[arg-type]
    collection.get(1)  # type: ignore[arg-type]
    collection.get([1.5])  # type: ignore[list-item]
    collection.upsert([1], [1.0, 2.0])  # type: ignore[list-item]
    collection.search("text")  # type: ignore[arg-type]
    collection.search([1, 0, 0], where="lang = 'en'")  # type: ignore[arg-type]
    collection.search([1, 0, 0], limit=5)  # type: ignore[call-arg]
