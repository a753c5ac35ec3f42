"""Measure nDCG@10 of vector and hybrid search. The data directory must also contain BEIR's JSON Lines files.

python -m benchmarks.hybrid DATA_DIRECTORY [--postgres URL] --out docs/results
"""

import argparse
from pathlib import Path

import numpy as np
import pytrec_eval

import slimvec
from benchmarks import harness
from benchmarks.make_data import read_beir_texts
from slimvec.files import read_qrels

METRIC_NAME = "ndcg_cut_10"


def compute_mean_ndcg(qrels_path: Path, query_ids: list[str], results: list[list[slimvec.Hit]]) -> float:
    evaluator = pytrec_eval.RelevanceEvaluator(read_qrels(qrels_path), {METRIC_NAME})
    rankings = {
        query_id: {hit.id: -float(rank) for rank, hit in enumerate(hits)}
        for query_id, hits in zip(query_ids, results, strict=True)
    }
    return float(np.mean([metrics[METRIC_NAME] for metrics in evaluator.evaluate(rankings).values()]))


def measure_ndcg(data_directory: Path, location: dict[str, str]) -> dict[str, float]:
    """Create a collection with `slimvec.open(**location)`, and return nDCG@10 by search type."""
    documents = np.load(data_directory / "docs.npz")
    queries = np.load(data_directory / "queries.npz")
    document_texts = read_beir_texts(data_directory / "corpus.jsonl")
    query_texts = read_beir_texts(data_directory / "queries.jsonl")
    query_ids = queries["ids"].tolist()
    with slimvec.open(**location, dim=documents["vectors"].shape[1], text_field="text") as docs:
        payloads = [{"text": document_texts[document_id]} for document_id in documents["ids"]]
        docs.upsert(documents["ids"], documents["vectors"], payloads)
        docs.shrink()
        texts = [query_texts[query_id] for query_id in query_ids]
        results_by_type = {
            "Vector": docs.search_batch(queries["vectors"]),
            "Hybrid": docs.search_batch(queries["vectors"], text=texts),
        }
    return {
        search_type: compute_mean_ndcg(data_directory / "qrels.tsv", query_ids, results)
        for search_type, results in results_by_type.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--postgres", help="the URL of a scratch database, in which to create table hybrid")
    parser.add_argument("--out", dest="output_directory", type=Path, default=Path("docs/results"))
    arguments = parser.parse_args()
    locations = {"embedded": {"target": ":memory:"}}
    if arguments.postgres:
        locations["pgvector"] = {"target": arguments.postgres, "table": "hybrid"}
    for backend, location in locations.items():
        ndcg_by_type = measure_ndcg(arguments.data_directory, location)
        rows = [[search_type, f"{ndcg:.4f}"] for search_type, ndcg in ndcg_by_type.items()]
        table = harness.format_table(["Search", "nDCG@10"], rows)
        name = f"{backend}-{arguments.data_directory.name}"
        harness.write_result(arguments.output_directory, name, table, section="Hybrid search")


if __name__ == "__main__":
    main()
