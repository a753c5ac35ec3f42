"""Recall on unseen queries over seeded runs, on real sets and on variants that mislead synthetic queries.

    python -m benchmarks.recall DATA_DIRECTORY... --runs 3 --out docs/results

A set's distant cluster comes from the next set of the same dimension, so order the directories to make that
another model.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import slimvec
from benchmarks import harness, variants
from benchmarks.variants import Dataset
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric, compute_similarity

TARGET_RECALL = 0.98
KS = (1, 10, 100)
VARIANT_ROW_COUNT = 6000
PATCH_ROW_COUNT = 30_000
MAX_QUERY_COUNT = 1000
COPY_COUNTS_AND_NOISE = ((2, 0.1), (5, 0.02), (12, 0.2), (25, 0.5), (50, 0.2))
DISTANT_CLUSTER_FRACTION = 0.036
SCORE_TOLERANCE = 2e-6  # relative; hits are scored in float32


class RunResult(NamedTuple):
    """One shrink, and the lowest recall that it gave at any k."""

    switched: bool
    target: float
    recall: float


def create_collection(
    documents: Float32Array, metric: Metric = "cosine", payloads: Sequence[Mapping[str, Any]] | None = None
) -> slimvec.Collection:
    """Return an in-memory collection of `documents` (n, D), whose ids are their indices."""
    collection = slimvec.open(":memory:", dim=documents.shape[1], metric=metric)
    collection.upsert(range(len(documents)), documents, payloads)
    return collection


def measure_recall(
    collection: slimvec.Collection,
    documents: Float32Array,
    queries: Float32Array,
    k: int = 10,
    **options: Any,
) -> float:
    """Return recall@`k` against exact search over `documents`, by score, so that duplicates count alike."""
    vectors, recalls = documents.astype(np.float64), []
    is_l2 = collection.metric == "l2"
    for batch in np.array_split(queries, max(1, len(queries) // 200)):
        scores = compute_similarity(collection.metric, batch.astype(np.float64), vectors)
        last_neighbors = vectors[np.argpartition(scores, -k, axis=1)[:, -k]]
        results = collection.search_batch(batch, k, **options)
        for query, last, hits in zip(batch, last_neighbors, results, strict=True):
            threshold = -np.linalg.norm(last - query) if is_l2 else last @ query
            threshold -= SCORE_TOLERANCE * max(1.0, abs(threshold))
            recalls.append(sum((-hit.score if is_l2 else hit.score) >= threshold for hit in hits) / k)
    return float(np.mean(recalls))


def measure_shrink(dataset: Dataset, recall: float = TARGET_RECALL, **options: Any) -> RunResult:
    """Shrink `dataset` with `options`, and search for its queries."""
    with create_collection(dataset.documents, dataset.metric) as collection:
        report = collection.shrink(recall, **options)
        queries = dataset.queries[:MAX_QUERY_COUNT]
        recalls = [measure_recall(collection, dataset.documents, queries, k) for k in KS]
    return RunResult(report.switched, recall, min(recalls))


def measure_distant_filter(dataset: Dataset, seed: int) -> RunResult:
    """Filter for the rows at one end of the first principal axis, with queries from the other."""
    documents, queries, _ = dataset
    axis = np.linalg.eigh(np.cov(documents[:: max(1, len(documents) // 10_000)].T))[1][:, -1]
    is_selected = documents @ axis > np.quantile(documents @ axis, 0.8)
    queries = queries[queries @ axis < np.median(queries @ axis)][:MAX_QUERY_COUNT]
    with create_collection(documents, payloads=[{"selected": x} for x in is_selected.tolist()]) as collection:
        report = collection.shrink(TARGET_RECALL, seed=seed)
        recall = measure_recall(collection, documents[is_selected], queries, where={"selected": True})
    return RunResult(report.switched, TARGET_RECALL, recall)


def measure_growth(dataset: Dataset, seed: int) -> RunResult:
    """Shrink a tenth of the rows, or 1,000, then add the others."""
    documents = np.random.default_rng(seed).permutation(dataset.documents)
    initial_count = max(1000, len(documents) // 10)
    with create_collection(documents[:initial_count]) as collection:
        report = collection.shrink(TARGET_RECALL, seed=seed)
        collection.upsert(range(initial_count, len(documents)), documents[initial_count:])
        recall = measure_recall(collection, documents, dataset.queries[:MAX_QUERY_COUNT])
    return RunResult(report.switched, TARGET_RECALL, recall)


def iterate_variant_runs(
    dataset: Dataset, other_model: Dataset | None, seed: int
) -> Iterator[tuple[str, RunResult]]:
    """Shrink each variant of `dataset` without queries, at a k that depends on `seed`."""
    subset = dataset._replace(
        documents=np.random.default_rng(seed).permutation(dataset.documents)[:VARIANT_ROW_COUNT]
    )
    named_variants = {"Unchanged": dataset}
    for copy_count, noise in COPY_COUNTS_AND_NOISE:
        name = f"{copy_count} near copies, noise of norm {noise}"
        named_variants[name] = variants.create_near_copies(
            dataset, copy_count, noise, VARIANT_ROW_COUNT, seed
        )
    named_variants["`dot`, log-normal norms"] = variants.skew_norms(subset, "dot", 1.0, seed)
    named_variants["Image patches, `l2`"] = variants.create_image_patches(
        PATCH_ROW_COUNT, MAX_QUERY_COUNT, seed
    )
    if other_model is not None:
        name = "Queries for a distant cluster"
        named_variants[name] = variants.add_distant_cluster(
            subset, other_model, DISTANT_CLUSTER_FRACTION, seed
        )
    for name, variant in named_variants.items():
        yield name, measure_shrink(variant, k=KS[seed % len(KS)], seed=seed)


def iterate_condition_runs(dataset: Dataset, seed: int) -> Iterator[tuple[str, RunResult]]:
    """Shrink `dataset` at k=10 under other options and workloads."""
    given, unseen = np.array_split(np.random.default_rng(seed).permutation(dataset.queries), 2)
    yield (
        "Half of the queries given",
        measure_shrink(dataset._replace(queries=unseen), queries=given, seed=seed),
    )
    for recall in (0.95, 0.995):
        yield f"Target {recall}", measure_shrink(dataset, recall, seed=seed)
    yield "Filter far from the queries, k=10", measure_distant_filter(dataset, seed)
    yield "Grown up to tenfold, k=10", measure_growth(dataset, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("docs/results"))
    arguments = parser.parse_args()
    datasets = [
        Dataset(*(np.load(directory / name)["vectors"] for name in ("docs.npz", "queries.npz")))
        for directory in arguments.directories
    ]
    results = defaultdict[str, list[RunResult]](list)
    for index, dataset in enumerate(datasets):
        others = datasets[index + 1 :] + datasets[:index]
        dim = dataset.documents.shape[1]
        other_model = next((other for other in others if other.documents.shape[1] == dim), None)
        seeds = range(index * arguments.runs, (index + 1) * arguments.runs)
        runs = [iterate_variant_runs(dataset, other_model, seed) for seed in seeds]
        for name, result in chain(*runs, iterate_condition_runs(dataset, seeds[0])):
            results[name].append(result)
            print(arguments.directories[index].name, name, result, flush=True)
    header = ["Data", "Runs", "Switched", "Met the target", "Lowest recall"]
    rows = [
        [
            name,
            str(len(group)),
            str(sum(result.switched for result in group)),
            str(sum(result.recall >= result.target for result in group)),
            f"{min(result.recall for result in group):.4f}",
        ]
        for name, group in results.items()
    ]
    harness.write_result(arguments.out, "recall", harness.format_table(header, rows), section="Recall")


if __name__ == "__main__":
    main()
