"""Runs the examples and the code in docs/qdrant.md."""

import ast
import re
import runpy
from pathlib import Path

import pytest

import slimvec
from tests.qdrant.helpers import run_on

ROOT = Path(__file__).parent.parent.parent


def run_example(example, capsys, *arguments):
    runpy.run_path(ROOT / "examples" / "qdrant" / f"{example}.py")["main"](*arguments)
    output = capsys.readouterr().out
    assert "Searches now use" in output
    return dict(re.findall(r"^(\w+): (.*)$", output, re.MULTILINE))


@run_on("engine", "rest")
@pytest.mark.parametrize("example", ["application", "with_langchain", "with_llamaindex"])
@pytest.mark.slow
def test_example_returns_same_results_after_shrink(qdrant, capsys, example):
    lines = run_example(example, capsys, qdrant.create_drop_in_client(), qdrant.name)
    assert len(ast.literal_eval(lines["after"])) >= 3
    assert lines["after"] == lines["before"]


@run_on("local", "rest")
@pytest.mark.slow
def test_hybrid_example_returns_dense_and_sparse_matches(qdrant, capsys):
    assert {3, 500} <= set(
        ast.literal_eval(run_example("hybrid", capsys, qdrant.create_drop_in_client(), qdrant.name)["fused"])
    )


@run_on("engine", "rest")
@pytest.mark.slow
def test_migration_example_finalizes_collection(qdrant, capsys, sample):
    collection = slimvec.open(qdrant.plain_client, collection=qdrant.name, dim=384)
    collection.upsert(sample.ids[:2000], sample.vectors[:2000])
    assert run_example("migrate", capsys, qdrant.plain_client, qdrant.name)["check"] == "healthy"
    assert collection.status().finalized


def test_documented_code_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "qdrant.md").read_text(), re.DOTALL)
    namespace = {}
    for block in blocks:
        exec(block, namespace)
    assert namespace["docs"].status().shrunk
