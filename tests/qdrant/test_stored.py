"""Stored formats. format1.json is a finalized collection as release 0.1.0 stored it."""

import json
import re
import uuid
from pathlib import Path

from qdrant_client import models

import slimvec
from slimvec.model.reports import Audit
from tests.qdrant.helpers import (
    VECTORS,
    create_collection,
    create_point,
    create_vector_params,
    get_point_ids,
    list_code_vectors,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
)


def test_format_1_collection_supports_search_write_and_unshrink(qdrant, monkeypatch):
    for name, stored in json.loads((Path(__file__).parent / "format1.json").read_text()).items():
        vectors = {
            vector_name: models.VectorParams(**params) for vector_name, params in stored["vectors"].items()
        }
        qdrant.plain_client.create_collection(name, vectors, metadata=stored["metadata"])
        qdrant.plain_client.upsert(name, [models.PointStruct(**point) for point in stored["points"]])
    collection = slimvec.open(qdrant.plain_client, collection="docs")
    client = qdrant.create_drop_in_client()
    status = collection.status()
    calls = record_calls(monkeypatch, client, "query_points")
    assert (status.rows, status.active.recipe, status.finalized) == (41, "balanced4,q4", True)
    [row] = collection.get(["café"])
    assert (collection.search(row.vector, 1)[0].id, row.payload) == ("café", {"n": 299})
    collection.upsert([1000], [-row.vector])
    assert get_point_ids(client.query_points("docs", -row.vector, limit=1)) == [1000]
    assert calls[0]["prefetch"][0].using == list_code_vectors(qdrant, "docs")[0]
    assert collection.adapter.audit(status.active, repair=False) == Audit()
    assert not collection.unshrink().shrunk


@run_on("engine")
def test_metadata_and_side_collection_keys_match_release_0_1_0(qdrant, monkeypatch):
    vectors_config = {"text": create_vector_params(), "image": create_vector_params()}
    quantization = models.ScalarQuantization(scalar=models.ScalarQuantizationConfig(type="int8"))
    qdrant.plain_client.create_collection(
        qdrant.name, vectors_config=vectors_config, quantization_config=quantization
    )
    points = [create_point(i, {"text": vector, "image": vector}) for i, vector in enumerate(VECTORS.tolist())]
    qdrant.plain_client.upsert(qdrant.name, points)
    updates = record_calls(monkeypatch, qdrant.plain_client, "update_collection")
    collection = shrink_with_fixed_plan(qdrant, vector="text")
    version = collection.finalize().active.name

    entries = [item for update in updates for item in (update.get("metadata") or {}).items()]
    assert {re.sub("lock:[0-9a-f]{16}$", "lock:TOKEN", key) for key, _ in entries} == {
        "slimvec:lock:TOKEN",
        "slimvec:original:text",
        "slimvec:state:text",
        f"slimvec:store:{version}",
        f"slimvec:sweep:{version}",
        "slimvec:threshold:",
    }
    assert {(*entry, entry["format"]) for _, entry in entries if entry} == {("format", "value", 1)}
    metadata = qdrant.plain_client.get_collection(qdrant.name).config.metadata
    assert metadata[f"slimvec:store:{version}"]["value"] == f"{qdrant.name}__slimvec"
    assert metadata["slimvec:original:text"]["value"] == {
        "vector": {},
        "shared": {"scalar": {"type": "int8"}},
        "heirs": ["image"],
    }
    assert list_code_vectors(qdrant) == [f"slimvec_{version}"]
    [chunk], _ = qdrant.plain_client.scroll(f"{qdrant.name}__slimvec")
    assert chunk.id == str(uuid.uuid5(uuid.NAMESPACE_OID, f"{version}/0"))
    assert chunk.payload.keys() == {"version", "pieces", "data"}


def test_copy_metadata_keys_match_release_0_1_0(qdrant):
    source = slimvec.open(qdrant.plain_client, collection=create_collection(qdrant))
    target = slimvec.open(qdrant.plain_client, collection="copy", dim=source.dim, copy_target=True)
    metadata = qdrant.plain_client.get_collection("copy").config.metadata
    assert metadata == {"slimvec:placeholder:": {"format": 1, "value": True}}
    assert target.adapter.clone(source.adapter, lambda *_: None)
    metadata = qdrant.plain_client.get_collection("copy").config.metadata
    assert metadata == {"slimvec:copied:": {"format": 1, "value": ""}}
