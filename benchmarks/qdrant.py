"""Compares slimvec with Qdrant's own indexes, on Qdrant's in-process engine.

    python -m benchmarks.qdrant DATA_DIRECTORY --out DIRECTORY

slimvec is tuned for a recall of 0.98 without the test queries. Each baseline then gets its fastest setting
that reaches slimvec's recall on the test queries, which favors the baseline.
"""

import argparse
import bisect
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.http.models import QueryResponse

import slimvec
from benchmarks import harness, qdrant_engine
from benchmarks.harness import Dataset, K
from benchmarks.qdrant_engine import Engine
from benchmarks.qdrant_overhead import measure_overhead
from slimvec.model.arrays import Float32Array
from slimvec.model.recipe import Recipe
from slimvec_qdrant.collection.code_vectors import FLOAT32_BYTES
from slimvec_qdrant.collection.sizes import compute_code_bytes, estimate_graph_bytes, estimate_vector_size

TARGET_RECALL = 0.98
COLLECTION_NAME = "docs"
HNSW_EF_VALUES = (24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 512)
RESCORE_COUNTS = (10, 12, 15, 20, 25, 30, 40, 50, 64, 96, 128, 192, 256, 384, 512)
PASSING_HNSW_EF_COUNT = 3  # the sweep stops after this many values reach the recall
SCORE_ERROR_QUERY_COUNT = 200
UPLOAD_BATCH_SIZE = 512
NO_RESCORING_LABEL = "during traversal"


def create_turbo_quantization(bits: str) -> models.TurboQuantization:
    config = models.TurboQuantQuantizationConfig(bits=models.TurboQuantBitSize(bits))
    return models.TurboQuantization(turbo=config)


QUANTIZATION_BY_BASELINE: dict[str, models.QuantizationConfig | None] = {
    "float32": None,
    "scalar int8": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, quantile=0.99)
    ),
    "binary": models.BinaryQuantization(
        binary=models.BinaryQuantizationConfig(
            query_encoding=models.BinaryQuantizationQueryEncoding.SCALAR8BITS
        )
    ),
    "TurboQuant 4-bit": create_turbo_quantization("bits4"),
    "TurboQuant 2-bit": create_turbo_quantization("bits2"),
    "TurboQuant 1-bit": create_turbo_quantization("bits1"),
}


@dataclass
class ConfiguredIndex:
    """An index, with the search settings at which it is timed."""

    name: str
    engine: Engine
    search: Callable[[list[float]], QueryResponse]
    code_bytes: int
    hnsw_ef: int
    rescore_count: int  # full vectors read per query

    def run_queries(self, queries: list[list[float]]) -> list[list[models.ExtendedPointId]]:
        """Return the ids for each query, and leave the engine's time in `engine.query_seconds`."""
        self.engine.query_seconds = 0.0
        return [[point.id for point in self.search(query).points] for query in queries]

    def measure_recall(self, dataset: Dataset) -> float:
        return harness.compute_recall(
            self.run_queries(dataset.test_queries.tolist()), dataset.test_ground_truth
        )


class Trial(NamedTuple):
    """One setting of a baseline. Its recall is capped at the target, so that time decides above it."""

    recall: float
    engine_seconds: float
    index: ConfiguredIndex


class BaselineResult(NamedTuple):
    """A baseline at its fastest sufficient setting, and its row in the table of full-vector reads."""

    index: ConfiguredIndex
    table_row: list[object]


def load_documents(
    engine: Engine, documents: Float32Array, quantization: models.QuantizationConfig | None = None
) -> QdrantClient:
    """Create the collection with `documents`, and return a plain client."""
    client = qdrant_engine.create_client(engine)
    params = models.VectorParams(size=documents.shape[1], distance=models.Distance.COSINE)
    client.create_collection(COLLECTION_NAME, vectors_config=params, quantization_config=quantization)
    points = (
        models.PointStruct.model_construct(id=point_id, vector=vector.tolist(), payload=None)
        for point_id, vector in enumerate(documents)
    )
    client.upload_points(COLLECTION_NAME, points, batch_size=UPLOAD_BATCH_SIZE)
    return client


def tune_baseline(name: str, directory: Path, dataset: Dataset, reference: ConfiguredIndex) -> BaselineResult:
    """Build the baseline `name`, and find its fastest setting with the recall of `reference`."""
    engine = Engine(directory / name)
    quantization = QUANTIZATION_BY_BASELINE[name]
    client = load_documents(engine, dataset.documents, quantization)
    client.update_collection(
        COLLECTION_NAME, optimizers_config=models.OptimizersConfigDiff(indexing_threshold=1)
    )
    target_recall = reference.measure_recall(dataset)
    row_count, dimension = dataset.documents.shape
    ram_bytes = (
        estimate_vector_size(client.get_collection(COLLECTION_NAME), "", None, dimension).ram // row_count
    )
    code_bytes = (
        ram_bytes - estimate_graph_bytes(row_count) - (FLOAT32_BYTES * dimension if quantization else 0)
    )

    def configure_index(hnsw_ef: int, rescore_count: int) -> ConfiguredIndex:
        oversampling = (rescore_count + 0.5) / K  # Qdrant rounds oversampling * limit down
        rescoring = models.QuantizationSearchParams(rescore=True, oversampling=oversampling)
        params = models.SearchParams(hnsw_ef=hnsw_ef, quantization=rescoring if rescore_count else None)
        search = partial(
            client.query_points, COLLECTION_NAME, limit=K, search_params=params, with_payload=False
        )
        return ConfiguredIndex(name, engine, search, code_bytes, hnsw_ef, rescore_count)

    def run_trial(hnsw_ef: int, rescore_count: int) -> Trial:
        index = configure_index(hnsw_ef, rescore_count)
        recall = index.measure_recall(dataset)
        return Trial(min(target_recall, recall), engine.query_seconds, index)

    def minimize_rescore_count(hnsw_ef: int) -> Trial:
        counts = [*(count for count in RESCORE_COUNTS if count < hnsw_ef), hnsw_ef] if quantization else [0]
        deepest_trial = run_trial(hnsw_ef, counts[-1])
        if deepest_trial.recall < target_recall:
            return deepest_trial
        position = bisect.bisect_left(
            counts, target_recall, hi=len(counts) - 1, key=lambda count: run_trial(hnsw_ef, count).recall
        )
        return run_trial(hnsw_ef, counts[position])

    trials: list[Trial] = []
    for hnsw_ef in HNSW_EF_VALUES:
        trials.append(minimize_rescore_count(hnsw_ef))
        if sum(trial.recall == target_recall for trial in trials) == PASSING_HNSW_EF_COUNT:
            break
    trials.append(minimize_rescore_count(reference.hnsw_ef))
    passing_counts = [trial.index.rescore_count for trial in trials if trial.recall == target_recall]
    fewest_reads = (min(passing_counts) or NO_RESCORING_LABEL) if passing_counts else "not reached"
    matched_index = configure_index(reference.hnsw_ef, reference.rescore_count if quantization else 0)
    best_trial = max(trials, key=lambda trial: (trial.recall, -trial.engine_seconds))
    table_row = [name, code_bytes, f"{matched_index.measure_recall(dataset):.4f}", fewest_reads]
    return BaselineResult(best_trial.index, table_row)


def build_shrunk_index(directory: Path, dataset: Dataset, queries: Float32Array | None) -> ConfiguredIndex:
    """Shrink with the default plan, and return an index that searches through the drop-in client."""
    label = "no queries" if queries is None else "queries"
    engine = Engine(directory / label, is_original_retired=True)
    collection = slimvec.open(load_documents(engine, dataset.documents), collection=COLLECTION_NAME)
    report = collection.shrink(TARGET_RECALL, queries=queries)
    version = collection.status().active
    assert version and version.plan, report.verdict
    client = qdrant_engine.create_client(engine, drop_in=True)
    return ConfiguredIndex(
        name=f"slimvec `{version.recipe}`, {label}",
        engine=engine,
        search=partial(client.query_points, COLLECTION_NAME, limit=K, with_payload=False),
        code_bytes=compute_code_bytes(Recipe.parse(version.recipe), collection.dim),
        hnsw_ef=max(version.plan.shortlist, version.plan.effort),
        rescore_count=version.plan.shortlist,
    )


def measure_score_error(index: ConfiguredIndex, dataset: Dataset) -> float:
    """Return the largest difference between a returned score and the true score."""
    return max(
        abs(point.score - float(query @ dataset.documents[point.id]))
        for query in dataset.test_queries[:SCORE_ERROR_QUERY_COUNT]
        for point in index.search(query.tolist()).points
    )


def time_indexes(indexes: list[ConfiguredIndex], dataset: Dataset, plot_path: Path) -> str:
    """Return a table of each index's size, recall and latency, and plot throughput against recall."""
    queries = dataset.test_queries.tolist()
    engine_seconds: dict[str, list[float]] = {index.name: [] for index in indexes}

    def run_timed_queries(index: ConfiguredIndex) -> None:
        index.run_queries(queries)
        engine_seconds[index.name].append(index.engine.query_seconds)

    client_seconds = harness.time_interleaved(
        {index.name: partial(run_timed_queries, index) for index in indexes}
    )
    graph_bytes = estimate_graph_bytes(len(dataset.documents))
    table_rows, curves = [], {}
    for index in indexes:
        recall = index.measure_recall(dataset)
        total_seconds = np.median(engine_seconds[index.name]), client_seconds[index.name]
        latencies = [f"{1000 * seconds / len(queries):.3f}" for seconds in total_seconds]
        sizes = [index.code_bytes, index.code_bytes + graph_bytes]
        settings = [index.hnsw_ef, index.rescore_count or NO_RESCORING_LABEL]
        build_seconds = f"{index.engine.build_seconds:.0f}"
        table_rows.append([index.name, *sizes, *settings, f"{recall:.4f}", build_seconds, *latencies])
        curves[index.name.replace("`", "")] = [(recall, len(queries) / client_seconds[index.name])]
    harness.plot_throughput(plot_path, f"Qdrant, {dataset.name}", curves)
    header = ["Index", "Code bytes", "RAM bytes", "ef", "Full reads", "Recall@10", "Build, s"]
    return harness.format_table([*header, "Engine ms", "Client ms"], table_rows)


def run_benchmark(
    dataset: Dataset, directory: Path, baseline_names: list[str], output_directory: Path
) -> None:
    """Build every index under `directory`, and publish the comparison."""
    tuned = build_shrunk_index(directory, dataset, dataset.tuning_queries)
    default = build_shrunk_index(directory, dataset, None)
    baselines = [tune_baseline(name, directory, dataset, tuned) for name in baseline_names]
    indexes = [*(baseline.index for baseline in baselines), tuned, default]
    latency_table = time_indexes(indexes, dataset, output_directory / f"qdrant-{dataset.name}.png")
    recall_heading = f"Recall at ef {tuned.hnsw_ef}, {tuned.rescore_count} reads"
    reads_table = harness.format_table(
        ["Index", "Code bytes", recall_heading, "Fewest reads"],
        [baseline.table_row for baseline in baselines],
    )
    score_error = max(measure_score_error(tuned, dataset), measure_score_error(default, dataset))
    plain_client = qdrant_engine.create_client(tuned.engine)
    drop_in_client = qdrant_engine.create_client(tuned.engine, drop_in=True)
    overhead = measure_overhead(plain_client, drop_in_client, COLLECTION_NAME, dataset)
    row_count, dimension = dataset.documents.shape
    text = (
        f"{dataset.name}: {row_count:,} × {dimension}, {len(dataset.test_queries):,} unseen queries. "
        "Each baseline runs at its fastest setting that reaches the recall of slimvec with queries, "
        "or else at its best. "
        "RAM is computed from the settings. There is no transport: client time is the engine's plus "
        f"Python's.\n\n{latency_table}\n"
        "Full reads that a baseline needs for that recall, at slimvec's ef or the three lowest that reach "
        f"it:\n\n{reads_table}\n"
        f"The largest error in a slimvec score is {score_error:.1e}. Over a handwritten two-pass call, the "
        f"drop-in client adds {overhead.query:+.1%} to a query and {overhead.upload:+.1%} to a bulk upload.\n"
    )
    harness.write_result(output_directory, f"qdrant-{dataset.name}", text)
    for index in indexes:
        index.engine.delete_collections()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    baseline_names = list(QUANTIZATION_BY_BASELINE)
    parser.add_argument("data", type=Path, help="a directory with docs.npz and queries.npz")
    parser.add_argument("--out", type=Path, default=Path("docs/results"))
    parser.add_argument("--peers", nargs="*", choices=baseline_names, default=baseline_names)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        run_benchmark(harness.load_dataset(arguments.data), Path(directory), arguments.peers, arguments.out)


if __name__ == "__main__":
    main()
