import numpy as np
import pytest

import slimvec
from slimvec import files
from slimvec.cli.output import format_bytes
from slimvec.contract.fixtures import create_embeddings
from slimvec.migration.copy import copy_rows
from slimvec.model.progress import ignore_progress
from tests.conftest import ROOT

SAMPLE_DIRECTORY = ROOT / "examples" / "sample"


@pytest.mark.slow
def test_shrunk_sample_reaches_default_recall(run_cli, sample):
    assert "RAM bytes per vector" in run_cli(["shrink", str(SAMPLE_DIRECTORY / "docs.npz"), "--to", "store"])
    output = run_cli(["search", "store", "--queries", str(SAMPLE_DIRECTORY / "queries.npz"), "--json"])
    true_neighbors = np.argsort(-sample.queries @ sample.vectors.T)[:, :10]
    match_counts = [
        len({hit["id"] for hit in result["hits"]} & {sample.ids[index] for index in indices})
        for result, indices in zip(output["results"], true_neighbors, strict=True)
    ]
    assert np.mean(match_counts) >= 9.8


def test_size_table_shows_transform_ram(run_cli):
    command = "shrink docs.npz --to store --recipe balanced16 --dry-run"
    transform_bytes = run_cli(f"{command} --json")["transform_bytes"]
    [line] = [line for line in run_cli(command).splitlines() if "RAM per searching process" in line]
    assert transform_bytes >= 4 * 16 * 32
    assert format_bytes(transform_bytes) in line


def test_dry_run_predicts_recipe_without_creating_store(run_cli, tmp_path):
    planned_recipe = run_cli("shrink docs.npz --to store --dry-run --json")["recipe"]
    assert not (tmp_path / "store").exists()
    assert run_cli("shrink docs.npz --to store --json")["recipe"] == planned_recipe


def test_dry_run_keeps_text_index(run_cli):
    with slimvec.open("store", dim=32, text_field="title") as collection:
        collection.upsert(range(60), create_embeddings(60), [{"title": "a", "body": "b"}] * 60)
    run_cli("shrink store --dry-run --text-field body")
    with slimvec.open("store") as collection:
        assert collection.adapter.text_field == "title"


def test_copy_resumes_but_rejects_target_with_other_data(run_cli):
    with slimvec.open("store", dim=32) as collection:
        collection.upsert(["d0", "d1"], create_embeddings(1500)[:2])
        assert run_cli("shrink docs.npz --to store --json")["rows"] == 1500
        assert run_cli("shrink store --to second --json")["rows"] == 1500
        collection.upsert(["d0"], create_embeddings(1, 9))
        assert "contains other data" in run_cli("shrink docs.npz --to store", exit_code=1)
        assert np.array_equal(collection.get(["d0"])[0].vector, create_embeddings(1, 9)[0])


def test_copy_fails_if_source_changes(run_cli):
    run_cli("shrink docs.npz --to store")
    with slimvec.open("store") as collection:

        def modify_sources(step, completed, total):
            if step == "copy":
                collection.upsert(["d0"], create_embeddings(1, 9))
                np.savez("docs.npz", vectors=create_embeddings(5))

        for source in (files.open_file("docs.npz"), collection.adapter):
            collection.upsert(["d0"], create_embeddings(1, 8))
            with pytest.raises(slimvec.Error, match="changed"):
                copy_rows(source, "cosine", ":memory:", {}, modify_sources)
        _, skipped_count = copy_rows(collection.adapter, "cosine", ":memory:", {}, ignore_progress)
        assert skipped_count == 0


@pytest.mark.parametrize("source", ["store", "rows.parquet"])
def test_copy_keeps_metric_and_text_field(run_cli, source):
    with slimvec.open("store", dim=32, metric="l2", text_field="body") as collection:
        payloads = [{"body": f"word{index}"} for index in range(400)]
        collection.upsert(range(400), create_embeddings(400), payloads)
        collection.export("rows.parquet")
    run_cli(f"shrink {source} --to copy")
    with slimvec.open("copy") as copy:
        assert (copy.metric, copy.adapter.text_field) == ("l2", "body")


def test_exported_metric_is_default_unless_overridden(run_cli):
    with slimvec.open(":memory:", dim=32, metric="dot") as collection:
        collection.upsert(range(400), create_embeddings(400))
        collection.export("rows.parquet")
    assert run_cli("tune rows.parquet --recipe pca16 --json")["metric"] == "dot"
    run_cli("shrink rows.parquet --to copy --metric l2")
    assert run_cli("status copy --json")["metric"] == "l2"


def test_shrink_resumes_after_sigint(run_cli, interrupt_shrink):
    stderr = interrupt_shrink("docs.npz", "--to", "store")
    assert stderr == "slimvec: interrupted; run the same command again to resume\n"
    assert "Resumed" in run_cli("shrink docs.npz --to store")
