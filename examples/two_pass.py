"""Shrink the bundled sample, and measure the recall of one-pass and two-pass search against exact search."""

from pathlib import Path

import numpy as np

import slimvec

K = 10

sample_directory = Path(__file__).parent / "sample"
documents = np.load(sample_directory / "docs.npz")
queries = np.load(sample_directory / "queries.npz")["vectors"]
tuning_queries, test_queries = queries[:700], queries[700:]

with slimvec.open(":memory:", dim=384) as docs:
    docs.upsert(documents["ids"], documents["vectors"])
    print(docs.shrink(recall=0.98, k=K, queries=tuning_queries).verdict)

    exact_results = docs.search_batch(test_queries, K, exact=True)
    for label, rescore in (("codes only", False), ("rescored", True)):
        results = docs.search_batch(test_queries, K, rescore=rescore)
        recalls = [
            len({hit.id for hit in hits} & {hit.id for hit in exact_hits}) / K
            for hits, exact_hits in zip(results, exact_results, strict=True)
        ]
        print(f"{label}: recall@{K} {np.mean(recalls):.3f}")
