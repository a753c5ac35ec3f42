"""Errors name their cause before anything changes, and never contain the API key."""

import json
import socket
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from qdrant_client import models

import slimvec
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX
from tests.qdrant.helpers import (
    QUERY,
    create_collection,
    create_vector_params,
    list_code_vectors,
    run_on,
    shrink_with_fixed_plan,
)

API_KEY, WRONG_API_KEY = "right-3f9a1c", "wrong-77b2e0"
pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")


@pytest.fixture
def old_server(qdrant, monkeypatch):
    """A mock of Qdrant 1.17 that requires an API key, and echoes a wrong one."""
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    info = qdrant.plain_client.get_collection(create_collection(qdrant)).model_dump(mode="json")
    results = {"/collections/docs/exists": {"exists": True}, "/collections/docs": info}
    mock = SimpleNamespace(writes=[], rate_limit_count=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = 200
            body = {"result": results.get(self.path), "status": "ok", "time": 0}
            if self.headers["api-key"] != API_KEY:
                status, body = 401, {"status": {"error": f"Invalid API key {self.headers['api-key']}"}}
            elif mock.rate_limit_count:
                mock.rate_limit_count, status, body = (
                    mock.rate_limit_count - 1,
                    429,
                    {"status": {"error": "slow down"}},
                )
            elif self.path == "/":
                body = {"title": "qdrant", "version": "1.17.1"}
            self.send_response(status)
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_PUT(self):
            mock.writes.append(self.path)
            self.send_error(500)

        do_PATCH = do_POST = do_DELETE = do_PUT

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}"
        yield mock
        server.shutdown()


def test_old_server_is_rejected_using_api_key_from_environment(old_server, monkeypatch):
    monkeypatch.setenv("QDRANT_API_KEY", API_KEY + "\n")
    old_server.rate_limit_count = 1
    with slimvec.open(old_server.url, collection="docs") as collection:
        for step in (collection.shrink, collection.unshrink):
            with pytest.raises(slimvec.BackendError, match=r"1\.17\.1.*1\.19 or later.*--to"):
                step()
    assert old_server.writes == []


@pytest.mark.slow
def test_wrong_api_key_is_reported_but_not_printed(old_server, monkeypatch):
    for api_key, pattern in ((WRONG_API_KEY, "QDRANT_API_KEY"), (f"{WRONG_API_KEY}\nx", "line break")):
        with pytest.raises(slimvec.Error, match=pattern) as exception_info:
            slimvec.open(old_server.url, collection="docs", api_key=api_key)
        assert WRONG_API_KEY not in "".join(traceback.format_exception(exception_info.value))
    monkeypatch.setenv("QDRANT_API_KEY", WRONG_API_KEY)
    command = [sys.executable, "-m", "slimvec", "status", old_server.url, "--collection", "docs"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode != 0
    assert "QDRANT_API_KEY" in process.stderr
    assert WRONG_API_KEY not in process.stdout + process.stderr


def test_unreachable_url_is_reported_without_password():
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_socket.getsockname()[1]}"
        with pytest.raises(
            slimvec.BackendError, match=f"no response from Qdrant at http://{address}"
        ) as exception_info:
            slimvec.open(f"http://me:{WRONG_API_KEY}@{address}", collection="docs")
    assert WRONG_API_KEY not in str(exception_info.value)


@run_on("local", "rest")
def test_invalid_collection_or_vector_raises_input_error(qdrant):
    tokens = create_vector_params(multivector_config=models.MultiVectorConfig(comparator="max_sim"))
    vectors = {
        "text": create_vector_params(),
        "manhattan": create_vector_params("Manhattan"),
        "tokens": tokens,
        "bytes": create_vector_params(datatype="uint8"),
    }
    qdrant.plain_client.create_collection(qdrant.name, vectors_config=vectors)
    for options, pattern in [
        ({"collection": None}, "--collection"),
        ({"collection": "absent"}, "no collection 'absent'; Qdrant has '"),
        ({"collection": "../aliases"}, "expected a name"),
        ({}, "needs vector=.*'text'"),
        ({"vector": "txet"}, "no dense vector 'txet'.*'text'"),
        ({"vector": "manhattan"}, "Manhattan"),
        ({"vector": "tokens"}, "multivector"),
        ({"vector": "bytes"}, "uint8"),
        ({"table": "docs"}, "no option 'table'"),
    ]:
        with pytest.raises(slimvec.InputError, match=pattern):
            slimvec.open(qdrant.plain_client, **{"collection": qdrant.name} | options)


@run_on("engine")
def test_dry_run_reports_permanent_effects_and_changes_nothing(qdrant):
    before = qdrant.plain_client.get_collection(create_collection(qdrant))
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name)
    report = collection.shrink(recipe="balanced16,q4", dry_run=True)
    assert all(word in " ".join(report.notes) for word in ("update_vectors", "Snapshots", "as a dict"))
    assert "bits4" in " ".join(report.statements)
    assert qdrant.plain_client.get_collection(qdrant.name) == before
    qdrant.plain_client.update_collection(
        qdrant.name, optimizers_config=models.OptimizersConfigDiff(indexing_threshold=0)
    )
    with pytest.raises(slimvec.StateError, match="indexing_threshold=0"):
        collection.shrink()


@pytest.mark.parametrize(
    "entry",
    [{"format": 99, "value": "", "more": 1}, {"format": 1, "value": '{"format": 99}'}],
    ids=["entry", "state"],
)
def test_later_format_raises_format_error(qdrant, entry):
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    qdrant.plain_client.update_collection(name, metadata={"slimvec:state:": entry})
    for call in (
        collection.status,
        collection.unshrink,
        lambda: qdrant.create_drop_in_client().query_points(name, QUERY),
    ):
        with pytest.raises(slimvec.FormatError, match=r"format 99.*upgrade slimvec"):
            call()
    assert len(list_code_vectors(qdrant)) == 1


def test_corrupt_transform_falls_back_to_exact_search(qdrant):
    name = create_collection(qdrant)
    collection = shrink_with_fixed_plan(qdrant)
    side_collection = name + SIDE_COLLECTION_SUFFIX
    [chunk], _ = qdrant.plain_client.scroll(side_collection)
    qdrant.plain_client.set_payload(side_collection, {"data": chunk.payload["data"][:-400]}, [chunk.id])
    with pytest.raises(slimvec.FormatError, match="not a slimvec transform"):
        collection.adapter.load_transform(collection.status().active)
    assert (
        qdrant.create_drop_in_client().query_points(name, QUERY).points
        == qdrant.plain_client.query_points(name, QUERY).points
    )


def test_non_json_payload_rejects_whole_upsert(qdrant):
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=len(QUERY))
    with pytest.raises(slimvec.InputError, match="id 2 is not JSON"):
        collection.upsert([1, 2], [QUERY, QUERY], [{}, {"x": object()}])
    assert len(collection) == 0
