"""Measure the time and peak memory of `tune` and `shrink --to`, and a FAISS HNSW build for comparison.

OMP_NUM_THREADS=1 python -m benchmarks.tuning DATA_DIRECTORY --out docs/results
"""

import argparse
import tempfile
from pathlib import Path

import faiss

import slimvec
from benchmarks import harness
from benchmarks.scaling import time_call, time_command

MAX_HNSW_ROW_COUNT = 200_000  # a larger build would dominate the benchmark's duration
TARGET_RECALL = "0.99"


def measure_store_recall(store_directory: str, dataset: harness.Dataset) -> float:
    """Return the recall on the test queries of a store whose scan order is that of `dataset.documents`."""
    with slimvec.open(store_directory) as collection:
        ids = (row_id for batch in collection.adapter.scan() for row_id in batch.ids)
        indices_by_id = {row_id: index for index, row_id in enumerate(ids)}
        results = collection.search_batch(dataset.test_queries)
    return harness.compute_recall(
        ([indices_by_id[hit.id] for hit in hits] for hits in results), dataset.test_ground_truth
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="contains docs.npz and queries.npz")
    parser.add_argument("--out", type=Path, default=Path("docs/results"), help="the output directory")
    arguments = parser.parse_args()
    dataset = harness.load_dataset(arguments.data_directory)
    documents_path = str(arguments.data_directory / "docs.npz")
    queries_path = str(arguments.data_directory / "queries.npz")

    results = {"`slimvec tune`": time_command("tune", documents_path, "--queries", queries_path)}
    if len(dataset.documents) <= MAX_HNSW_ROW_COUNT:
        index = faiss.index_factory(dataset.documents.shape[1], "HNSW16", faiss.METRIC_INNER_PRODUCT)
        results["FAISS `HNSW16` build"] = time_call(lambda: index.add(dataset.documents))
    with tempfile.TemporaryDirectory() as store_directory:
        results[f"`slimvec shrink --to --recall {TARGET_RECALL}`"] = time_command(
            "shrink", documents_path, "--to", store_directory, "--recall", TARGET_RECALL
        )
        results["Its recall on unseen queries"] = f"{measure_store_recall(store_directory, dataset):.4f}"
    text = harness.format_table([dataset.name, "Time, peak memory"], results.items())
    harness.write_result(arguments.out, f"embedded-{dataset.name}", text, section="Tuning")


if __name__ == "__main__":
    main()
