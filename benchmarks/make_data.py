"""Write a benchmark data directory from a public corpus and an embedding model.

pip install huggingface-hub onnxruntime "tokenizers>=1"
python -m benchmarks.make_data /usr/share/wordnet data/wordnet-minilm --documents 100000
python -m benchmarks.make_data beir/scifact data/scifact-minilm
"""

import argparse
import json
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np

from examples.make_sample import MODEL_NAME, embed_texts, read_synsets
from slimvec.files import read_qrels

type Qrels = dict[str, dict[str, int]]


class Corpus(NamedTuple):
    """Document and query texts by id, and each query's relevance grades by document id."""

    documents: dict[str, str]
    queries: dict[str, str]
    qrels: Qrels


def read_wordnet_corpus(directory: Path) -> Corpus:
    """A document is a synset's first three words and definition. Its query is the first example sentence."""
    corpus = Corpus({}, {}, {})
    for synset in read_synsets(directory):
        corpus.documents[synset.id] = f"{', '.join(synset.words[:3])}: {synset.definition}"
        if synset.examples:
            query_id = f"{synset.id}-example"
            corpus.queries[query_id] = synset.examples[0]
            corpus.qrels[query_id] = {synset.id: 1}
    return corpus


def read_beir_texts(path: Path) -> dict[str, str]:
    """Return the title and text of each record in a BEIR JSON Lines file, by id."""
    with path.open(encoding="utf-8") as lines:
        records = map(json.loads, lines)
        return {record["_id"]: f"{record.get('title', '')} {record['text']}".strip() for record in records}


def read_beir_corpus(directory: Path) -> Corpus:
    """Read the test split of a BEIR dataset."""
    return Corpus(
        documents=read_beir_texts(directory / "corpus.jsonl"),
        queries=read_beir_texts(directory / "queries.jsonl"),
        qrels=read_qrels(directory / "qrels" / "test.tsv"),
    )


def sample_texts(texts: dict[str, str], max_count: int) -> dict[str, str]:
    """Return a seeded sample of `texts`, in their original order."""
    sampled_ids = set(random.Random(0).sample(list(texts), min(max_count, len(texts))))
    return {text_id: text for text_id, text in texts.items() if text_id in sampled_ids}


def sample_corpus(corpus: Corpus, *, max_documents: int, max_queries: int) -> Corpus:
    """Sample the documents, and then the queries that have a relevant document in that sample."""
    documents = sample_texts(corpus.documents, max_documents)
    qrels = {
        query_id: {document_id: grade for document_id, grade in grades.items() if document_id in documents}
        for query_id, grades in corpus.qrels.items()
    }
    answerable_queries = {
        query_id: text for query_id, text in corpus.queries.items() if any(qrels.get(query_id, {}).values())
    }
    queries = sample_texts(answerable_queries, max_queries)
    return Corpus(documents, queries, {query_id: qrels[query_id] for query_id in queries})


def write_qrels(path: Path, qrels: Qrels) -> None:
    """Write `qrels` in BEIR's TSV format."""
    lines = [
        f"{query_id}\t{document_id}\t{grade}\n"
        for query_id, grades in qrels.items()
        for document_id, grade in grades.items()
    ]
    path.write_text("query-id\tcorpus-id\tscore\n" + "".join(lines), encoding="utf-8")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Write a benchmark data directory.")
    parser.add_argument("corpus_directory", type=Path, help="a WordNet 3.0 dictionary or a BEIR dataset")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--model", default=MODEL_NAME, help="a Hugging Face model that has onnx/model.onnx")
    parser.add_argument("--pooling", choices=["mean", "cls"], default="mean", help="see the model card")
    parser.add_argument("--tokens", type=int, default=256, help="the model's maximum sequence length")
    parser.add_argument("--document-prefix", default="", help='such as "passage: " for E5')
    parser.add_argument("--query-prefix", default="", help='such as "query: " for E5')
    parser.add_argument("--documents", type=int, default=100_000, help="the maximum document count")
    parser.add_argument("--queries", type=int, default=3_000, help="the maximum query count")
    return parser.parse_args()


def main() -> None:
    """Write `docs.npz`, `queries.npz` and `qrels.tsv`."""
    arguments = parse_arguments()
    is_wordnet = (arguments.corpus_directory / "data.noun").exists()
    read_corpus = read_wordnet_corpus if is_wordnet else read_beir_corpus
    full_corpus = read_corpus(arguments.corpus_directory)
    corpus = sample_corpus(full_corpus, max_documents=arguments.documents, max_queries=arguments.queries)
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    for file_name, texts, prefix in (
        ("docs.npz", corpus.documents, arguments.document_prefix),
        ("queries.npz", corpus.queries, arguments.query_prefix),
    ):
        inputs = [prefix + text for text in texts.values()]
        vectors = embed_texts(inputs, arguments.model, pooling=arguments.pooling, max_tokens=arguments.tokens)
        np.savez(arguments.output_directory / file_name, ids=np.array(list(texts)), vectors=vectors)
    write_qrels(arguments.output_directory / "qrels.tsv", corpus.qrels)


if __name__ == "__main__":
    main()
