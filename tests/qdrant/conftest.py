"""The `qdrant` fixture, in four modes: local, engine (Qdrant's engine in process), rest and grpc."""

import os
import uuid

import httpx
import pytest
import qdrant_client

from benchmarks import qdrant_engine
from slimvec_qdrant.collection import layout
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX
from slimvec_qdrant.driver.transport import get_inner_client
from slimvec_qdrant.migration import lock
from slimvec_qdrant.proxy.client import install_proxy

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"


class QdrantFixture:
    """A plain client, and a unique collection `name`. `client_options` is None without a server."""

    def __init__(self, mode, plain_client, client_options):
        self.mode = mode
        self.plain_client = plain_client
        self.client_options = client_options
        self.collection_names = []
        self.name = self.create_name()
        self._drop_in_clients = []  # referenced, since a collected client closes its inner client

    def create_name(self):
        """Return a new collection name, which is deleted after the test."""
        self.collection_names.append(f"test_{uuid.uuid4().hex[:12]}")
        return self.collection_names[-1]

    def create_drop_in_client(self):
        """Return a new drop-in client for the same Qdrant as `plain_client`."""
        client = qdrant_client.QdrantClient(**self.client_options or {"location": ":memory:"})
        if self.client_options is None:
            client._client = get_inner_client(self.plain_client)
        install_proxy(client)
        self._drop_in_clients.append(client)
        return client


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(layout, "CACHE_TTL_SECONDS", 0.05)
    monkeypatch.setattr(lock, "LOCK_EXPIRY_SECONDS", 4.0)


@pytest.fixture(scope="session")
def server_options(request, has_docker_engine):
    """The client options for the server in SLIMVEC_TEST_QDRANT_URL, or else for docker-compose's."""
    if url := os.environ.get("SLIMVEC_TEST_QDRANT_URL"):
        return {"url": url, "grpc_port": int(os.environ.get("SLIMVEC_TEST_QDRANT_GRPC_PORT", 6334))}
    if not has_docker_engine:
        pytest.skip("needs SLIMVEC_TEST_QDRANT_URL or Docker")
    services = request.getfixturevalue("docker_services")
    url = f"http://{request.getfixturevalue('docker_ip')}:{services.port_for('qdrant', 6333)}"

    def is_ready():
        try:
            return httpx.get(f"{url}/readyz").is_success
        except httpx.HTTPError:
            return False

    services.wait_until_responsive(is_ready, timeout=60, pause=0.3)
    return {"url": url, "grpc_port": services.port_for("qdrant", 6334)}


@pytest.fixture
def qdrant(request, tmp_path):
    """A `QdrantFixture` in the mode that `run_on` selects, or in local mode."""
    mode = getattr(request, "param", "local")
    client_options = None
    if mode == "engine":
        engine = qdrant_engine.Engine(tmp_path / "engine")
        request.addfinalizer(engine.delete_collections)
        plain_client = qdrant_engine.create_client(engine)
    elif mode == "local":
        plain_client = qdrant_client.QdrantClient(":memory:")
    else:
        transport_options = {"prefer_grpc": mode == "grpc", "check_compatibility": False, "timeout": 120}
        client_options = request.getfixturevalue("server_options") | transport_options
        plain_client = qdrant_client.QdrantClient(**client_options)
    fixture = QdrantFixture(mode, plain_client, client_options)
    yield fixture
    if client_options:
        for name in fixture.collection_names:
            plain_client.delete_collection(name)
            plain_client.delete_collection(name + SIDE_COLLECTION_SUFFIX)
