import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pgvector.support import find_nearest_ids

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "pgvector"


def run_python(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("name", ["with_sqlalchemy.py", "with_django.py"])
@pytest.mark.slow
def test_orm_example_uses_two_pass_search(shrunk_db, sample, name):
    expected_ids = find_nearest_ids(
        sample.vectors, sample.vectors[42], 3, [i for i in range(len(sample.ids)) if i % 100 < 50]
    )
    assert run_python(EXAMPLES / name, shrunk_db.url) == f"{expected_ids}\ntwo-pass: True\n"


@pytest.mark.parametrize(("name", "id_step"), [("with_langchain.py", 2), ("with_llamaindex.py", 1)])
@pytest.mark.slow
def test_framework_example_uses_two_pass_search(db, sample, name, id_step):
    expected_ids = find_nearest_ids(sample.vectors, sample.vectors[42], 3, range(0, 2000, id_step))
    assert run_python(EXAMPLES / name, db.url).endswith(f"{expected_ids}\ntwo-pass: True\n")


def test_sql_example_returns_filtered_rows(shrunk_db):
    lines = shrunk_db.run_program(
        "psql", "-AtX", "-vON_ERROR_STOP=1", f"--file={EXAMPLES / 'search.sql'}"
    ).splitlines()
    assert lines[0].startswith("42|row 42|")
    assert [int(line.split("|")[0]) % 100 in (7, 9) for line in lines[3:]] == [True] * 3


@pytest.mark.slow
def test_migration_example_drops_original_index(db, sample):
    db.create_docs_table(sample.vectors[:2000], index_metric="cosine")
    assert "Searches now use" in run_python(EXAMPLES / "migrate.py", db.url, "docs")
    assert (
        db.fetch_value("SELECT count(*) FROM pg_indexes WHERE tablename = 'docs' AND indexdef ~ 'hnsw'") == 0
    )


def test_documentation_code_runs(shrunk_db, sample):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "pgvector.md").read_text(), re.DOTALL)
    namespace = {"url": shrunk_db.url, "query": sample.queries[0]}
    exec("\n".join(blocks), namespace)
    assert len(namespace["hits"]) == len(namespace["rows"]) == 10
    assert namespace["rewriter"].last.rewritten
    assert namespace["decision"].rewritten
