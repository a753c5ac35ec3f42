"""The overhead of the drop-in client over the same requests written by hand, over REST and gRPC.

    python -m benchmarks.qdrant_overhead DATA_DIRECTORY URL

It measures only the client's CPU time, so that a slow server or network cannot hide the overhead.
"""

import argparse
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from qdrant_client import QdrantClient, models

import slimvec
import slimvec_qdrant
from benchmarks import harness
from benchmarks.harness import Dataset, K
from slimvec_qdrant.collection.metadata import get_code_vector_name

_ROW_COUNT = 4000
_UPLOAD_ROW_COUNT = 1024
_UPLOAD_BATCH_SIZE = 64
_UPLOAD_ROUNDS = 5
_QUERY_COUNT = 200
_QUERY_ROUNDS = 15


class Overhead(NamedTuple):
    """The drop-in client's additional time, as a fraction of the handwritten request's time."""

    query: float
    upload: float


def measure_overhead(
    plain_client: QdrantClient,
    drop_in_client: QdrantClient,
    collection_name: str,
    dataset: Dataset,
    *,
    clock: Callable[[], float] = time.perf_counter,
) -> Overhead:
    """Time both clients on a shrunk collection of the documents of `dataset`."""
    collection = slimvec.open(plain_client, collection=collection_name)
    version = collection.status().active
    assert version and version.plan
    plan = version.plan
    transform = collection.adapter.load_transform(version)
    code_vector_name = get_code_vector_name(version)
    first_pass_params = models.SearchParams(
        hnsw_ef=max(plan.shortlist, plan.effort), quantization=models.QuantizationSearchParams(rescore=False)
    )
    exact_params = models.SearchParams(exact=True)
    queries = dataset.test_queries[:_QUERY_COUNT].tolist()
    vectors = dataset.documents[:_UPLOAD_ROW_COUNT]

    def run_handwritten_queries() -> None:
        for query in queries:
            basis = transform.query_basis
            projected_query = query if basis is None else (np.array(query, np.float32) @ basis).tolist()
            prefetch = models.Prefetch(
                query=projected_query, using=code_vector_name, limit=plan.shortlist, params=first_pass_params
            )
            plain_client.query_points(
                collection_name,
                query,
                prefetch=prefetch,
                limit=K,
                search_params=exact_params,
                with_payload=False,
            )

    def run_drop_in_queries() -> None:
        for query in queries:
            drop_in_client.query_points(collection_name, query, limit=K, with_payload=False)

    def generate_points_with_codes() -> Iterator[models.PointStruct]:
        for start in range(0, len(vectors), _UPLOAD_BATCH_SIZE):
            batch = vectors[start : start + _UPLOAD_BATCH_SIZE]
            pairs = zip(batch.tolist(), transform.documents(batch).tolist(), strict=True)
            for point_id, (vector, code) in enumerate(pairs, start):
                yield models.PointStruct(id=point_id, vector={"": vector, code_vector_name: code})

    def compare_runs(handwritten: Callable[[], None], drop_in: Callable[[], None], rounds: int) -> float:
        seconds = harness.time_interleaved(
            {"handwritten": handwritten, "drop-in": drop_in}, rounds=rounds, clock=clock
        )
        return seconds["drop-in"] / seconds["handwritten"] - 1

    return Overhead(
        query=compare_runs(run_handwritten_queries, run_drop_in_queries, _QUERY_ROUNDS),
        upload=compare_runs(
            lambda: plain_client.upload_points(collection_name, generate_points_with_codes(), wait=True),
            lambda: drop_in_client.upload_collection(
                collection_name, vectors, ids=range(len(vectors)), wait=True
            ),
            _UPLOAD_ROUNDS,
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with docs.npz and queries.npz")
    parser.add_argument("url", help="a server on which a collection may be created and deleted")
    parser.add_argument("--grpc-port", type=int, default=6334)
    parser.add_argument("--out", type=Path, default=Path("docs/results"))
    arguments = parser.parse_args()
    dataset = harness.load_dataset(arguments.data)
    collection_name = f"benchmark_{uuid.uuid4().hex}"
    table_rows = []
    try:
        with slimvec.open(
            arguments.url, collection=collection_name, dim=dataset.documents.shape[1]
        ) as collection:
            collection.upsert(range(_ROW_COUNT), dataset.documents[:_ROW_COUNT])
            collection.shrink(queries=dataset.tuning_queries)
        for protocol in ("REST", "gRPC"):
            options = {"grpc_port": arguments.grpc_port, "prefer_grpc": protocol == "gRPC"}
            plain_client = QdrantClient(arguments.url, **options)
            drop_in_client = slimvec_qdrant.QdrantClient(arguments.url, **options)
            overhead = measure_overhead(
                plain_client, drop_in_client, collection_name, dataset, clock=time.process_time
            )
            table_rows.append([protocol, f"{overhead.query:+.1%}", f"{overhead.upload:+.1%}"])
    finally:
        slimvec_qdrant.QdrantClient(arguments.url).delete_collection(collection_name)
    header = [f"Added client CPU time, on {dataset.name}", "Query", "Bulk upload"]
    text = harness.format_table(header, table_rows)
    harness.write_result(arguments.out, f"qdrant-{dataset.name}", text, section="Client overhead")


if __name__ == "__main__":
    main()
