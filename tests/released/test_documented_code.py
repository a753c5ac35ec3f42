"""Runs the code blocks of the docs of release 0.1.0. Never regenerate code-blocks-0.1.0.json."""

import json
import os
import re
import uuid
from pathlib import Path

import psycopg
import pytest
import qdrant_client
import sqlalchemy
from qdrant_client import models

import slimvec
from tests.code_blocks import CodeBlock, run_code_blocks
from tests.pgvector import cluster

FIXTURE_PATH = Path(__file__).with_name("code-blocks-0.1.0.json")
RELEASED_BLOCKS = {
    page: [CodeBlock(**block) for block in blocks]
    for page, blocks in json.loads(FIXTURE_PATH.read_text(encoding="utf-8")).items()
}
POSTGRES_URL_PATTERN = re.compile(r"postgresql://\S+")
DOCUMENTED_QDRANT_URL = "http://localhost:6333"
ROW_COUNT = 1200  # above the 1,000 rows below which `shrink` changes nothing

pytestmark = pytest.mark.usefixtures("docs_directory")


@pytest.fixture
def postgres_url(sample):
    """A database with the table `docs` that the pgvector page assumes."""
    with cluster.run_cluster() as server:
        with psycopg.connect(server.url) as connection:
            connection.execute("CREATE EXTENSION vector")
            connection.execute(
                "CREATE TABLE docs (id bigint PRIMARY KEY, bucket int, title text, meta jsonb, "
                "embedding vector(384))"
            )
            with connection.cursor().copy("COPY docs FROM STDIN") as copy:
                for index, vector in enumerate(sample.vectors[:ROW_COUNT].tolist()):
                    meta = json.dumps({"odd": index % 2 == 1})
                    copy.write_row((index, index % 100, f"row {index}", meta, json.dumps(vector)))
            connection.execute("CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops)")
        yield server.url


@pytest.fixture
def qdrant_location(sample):
    """The arguments of `slimvec.open` for a populated collection on the test server."""
    url = os.environ.get("SLIMVEC_TEST_QDRANT_URL") or pytest.skip("requires SLIMVEC_TEST_QDRANT_URL")
    name = f"test_{uuid.uuid4().hex[:12]}"
    client = qdrant_client.QdrantClient(url, timeout=120, check_compatibility=False)
    vectors = sample.vectors[:ROW_COUNT, :64]
    client.create_collection(name, models.VectorParams(size=vectors.shape[1], distance="Cosine"))
    client.upload_collection(name, vectors, ids=range(ROW_COUNT), wait=True)
    yield {"target": url, "collection": name}
    client.delete_collection(name)
    client.delete_collection(f"{name}__slimvec")


def select_blocks(page, *, without):
    """Return the blocks of `page`, leaving out each line that contains one of the strings `without`."""
    blocks = []
    for language, code in RELEASED_BLOCKS[page]:
        lines = [line for line in code.splitlines() if not any(text in line for text in without)]
        blocks.append(CodeBlock(language, "\n".join(lines)))
    return blocks


def substitute_postgres_url(block, url):
    return block._replace(code=POSTGRES_URL_PATTERN.sub(url, block.code))


def substitute_qdrant_location(block, location):
    code = block.code.replace(DOCUMENTED_QDRANT_URL, location["target"])
    return block._replace(code=code.replace("--collection docs", f"--collection {location['collection']}"))


@pytest.mark.parametrize(
    ("page", "expected_run_count"),
    [
        ("docs/api.md", 1),
        ("docs/files.md", 2),
        ("docs/how-it-works.md", 1),
        pytest.param("docs/choosing-a-plan.md", 2, marks=pytest.mark.slow),
        pytest.param("docs/embedded.md", 1, marks=pytest.mark.slow),
        pytest.param("docs/migration.md", 5, marks=pytest.mark.slow),
    ],
)
def test_page_without_server_runs(page, expected_run_count):
    assert run_code_blocks(RELEASED_BLOCKS[page], {}) == expected_run_count


@pytest.mark.slow
def test_readme_runs_on_embedded_store_and_pgvector(postgres_url):
    blocks = select_blocks("README.md", without=[DOCUMENTED_QDRANT_URL])
    blocks = [substitute_postgres_url(block, postgres_url) for block in blocks]
    engine = sqlalchemy.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    assert run_code_blocks(blocks, {"engine": engine}) == 5
    engine.dispose()
    assert Path("report.html").exists()
    with slimvec.open(postgres_url, table="docs") as collection:
        assert collection.status().shrunk


@pytest.mark.slow
def test_readme_runs_on_qdrant_server(qdrant_location):
    blocks = select_blocks("README.md", without=["postgresql://", "register(engine)"])
    blocks = [block for block in blocks if DOCUMENTED_QDRANT_URL in block.code]
    blocks = [substitute_qdrant_location(block, qdrant_location) for block in blocks]
    namespace = {}
    assert run_code_blocks(blocks, namespace) == 2
    assert namespace["client"].count(qdrant_location["collection"]).count == ROW_COUNT
    with slimvec.open(**qdrant_location) as collection:
        assert collection.status().shrunk


@pytest.mark.slow
def test_pgvector_page_runs(postgres_url, sample, caplog):
    caplog.set_level("DEBUG", logger="slimvec.pgvector")
    blocks = [substitute_postgres_url(block, postgres_url) for block in RELEASED_BLOCKS["docs/pgvector.md"]]
    namespace = {"url": postgres_url, "query": sample.vectors[7]}
    assert run_code_blocks(blocks, namespace) == 6
    assert namespace["rewriter"].last.rewritten
    assert "slimvec.pgvector" in {record.name for record in caplog.records}
    assert (namespace["rows"][0], len(namespace["rows"])) == ((7,), 10)
    assert (namespace["hits"][0].id, len(namespace["hits"])) == (7, 10)

    (sql_block,) = [block for block in blocks if block.language == "sql"]
    search, filtered_search = sql_block.code.splitlines()
    query = json.dumps(sample.vectors[7].tolist())
    with psycopg.connect(postgres_url, cursor_factory=psycopg.RawCursor) as connection:
        assert connection.execute(search, [query]).fetchone()[0] == 7
        assert connection.execute(namespace["decision"].statement, [query, "row %"]).fetchone() == (7,)
        connection.execute("ALTER TABLE docs ADD lang text")
        connection.execute("""UPDATE docs SET lang = 'de', meta = '{"draft": false}' WHERE id = 9""")
        assert [row[0] for row in connection.execute(filtered_search, [query])] == [9]


@pytest.mark.slow
def test_pgvector_accepts_released_open_options(postgres_url, sample):
    options = {"column": "embedding", "key": "id", "metric": "cosine", "width": 384, "text_field": "title"}
    with slimvec.open(postgres_url, table="docs", **options) as collection:
        assert collection.search(sample.vectors[7], text="7")[0].id == 7


def test_qdrant_accepts_released_vector_option():
    client = qdrant_client.QdrantClient(":memory:")
    vector_sizes = {"title": 3, "body": 5}
    config = {name: models.VectorParams(size=size, distance="Dot") for name, size in vector_sizes.items()}
    client.create_collection("docs", config)
    with slimvec.open(client, collection="docs", vector="body") as collection:
        assert collection.dim == 5


def test_qdrant_accepts_released_connection_options(qdrant_location):
    grpc_port = int(os.environ.get("SLIMVEC_TEST_QDRANT_GRPC_PORT", 6334))
    options = {"api_key": None, "prefer_grpc": True, "grpc_port": grpc_port, "timeout": 120}
    with slimvec.open(**qdrant_location, **options) as collection:
        assert len(collection) == ROW_COUNT


def test_qdrant_page_runs_in_local_mode():
    blocks = [block for block in RELEASED_BLOCKS["docs/qdrant.md"] if block.language == "python"]
    assert run_code_blocks(blocks, {}) == 2


@pytest.mark.slow
def test_qdrant_page_commands_run_on_server(qdrant_location):
    blocks = [block for block in RELEASED_BLOCKS["docs/qdrant.md"] if block.language == "sh"]
    assert run_code_blocks([substitute_qdrant_location(block, qdrant_location) for block in blocks], {}) == 3
    with slimvec.open(**qdrant_location) as collection:
        assert collection.status().finalized
