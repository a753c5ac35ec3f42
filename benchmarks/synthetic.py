"""Write a synthetic data directory, for sizes at which no real dataset is available.

    python -m benchmarks.synthetic OUTPUT_DIRECTORY --rows 1000000 --dim 768

A document is a weighted sum of four concept vectors, and a query of three concepts of one document. Concepts
cluster in topics, the spectrum decays like that of a sentence embedding model, and the mean is nonzero.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import normalize_rows

QUERY_COUNT = 2000
BATCH_SIZE = 8192
MIN_TOPIC_COUNT = 4
ROWS_PER_TOPIC = 2000
CONCEPTS_PER_TOPIC = 100
TOPIC_WEIGHT = 0.6
MEAN_NORM = 0.4
NOISE_NORM = 0.8
DOCUMENT_CONCEPT_WEIGHTS = (1, 0.7, 0.6, 0.4)
QUERY_CONCEPT_WEIGHTS = (0.8, 0.8, 0.8)
# The standard deviation of coordinate i is exp(-EXPONENTIAL_DECAY * i / dim) * (i + POWER_OFFSET) ** POWER.
EXPONENTIAL_DECAY, POWER_OFFSET, POWER = 4, 8.0, -0.3


class SyntheticVectors(NamedTuple):
    documents: Float32Array
    queries: Float32Array


def generate_vectors(row_count: int, dim: int, query_count: int, *, seed: int = 0) -> SyntheticVectors:
    """Return unit-norm documents (row_count, dim) and queries (query_count, dim)."""
    generator = np.random.default_rng(seed)
    coordinates = np.arange(dim)
    spectrum = np.exp(-coordinates * EXPONENTIAL_DECAY / dim) * (coordinates + POWER_OFFSET) ** POWER
    spectrum = spectrum.astype(np.float32)

    def sample_directions(count: int) -> Float32Array:
        return normalize_rows(generator.standard_normal((count, dim), np.float32) * spectrum)

    topic_count = max(MIN_TOPIC_COUNT, row_count // ROWS_PER_TOPIC)
    concept_count = topic_count * CONCEPTS_PER_TOPIC
    concept_topics = sample_directions(topic_count).repeat(CONCEPTS_PER_TOPIC, axis=0)
    concepts = normalize_rows(TOPIC_WEIGHT * concept_topics + sample_directions(concept_count))
    rotation = np.linalg.qr(generator.standard_normal((dim, dim))).Q.astype(np.float32)
    mean = MEAN_NORM * sample_directions(1)

    # A document's first two concepts belong to one topic, and its last two to any.
    topic_offsets = generator.integers(0, topic_count, (row_count, 1)) * CONCEPTS_PER_TOPIC
    document_concepts = topic_offsets + generator.integers(0, CONCEPTS_PER_TOPIC, (row_count, 4))
    document_concepts[:, 2:] = generator.integers(0, concept_count, (row_count, 2))

    def mix_concepts(concept_indexes: Int64Array, weights: tuple[float, ...]) -> Float32Array:
        vectors = np.empty((len(concept_indexes), dim), np.float32)
        for start in range(0, len(concept_indexes), BATCH_SIZE):
            batch_indexes = concept_indexes[start : start + BATCH_SIZE]
            batch = mean + NOISE_NORM * sample_directions(len(batch_indexes))
            for column, weight in enumerate(weights):
                batch += weight * concepts[batch_indexes[:, column]]
            vectors[start : start + BATCH_SIZE] = normalize_rows(batch @ rotation)
        return vectors

    documents = mix_concepts(document_concepts, DOCUMENT_CONCEPT_WEIGHTS)
    query_concepts = document_concepts[generator.integers(0, row_count, query_count)]
    return SyntheticVectors(documents, mix_concepts(query_concepts, QUERY_CONCEPT_WEIGHTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dim", type=int, default=768)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    documents, queries = generate_vectors(arguments.rows, arguments.dim, QUERY_COUNT)
    for file_name, vectors in (("docs.npz", documents), ("queries.npz", queries)):
        np.savez(arguments.output_directory / file_name, ids=np.arange(len(vectors)), vectors=vectors)


if __name__ == "__main__":
    main()
