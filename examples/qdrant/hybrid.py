"""Fuse two-pass dense search with your own sparse vectors: python examples/qdrant/hybrid.py [URL]"""

import sys
import zlib
from pathlib import Path

import numpy as np
from qdrant_client import models

import slimvec
from slimvec_qdrant import QdrantClient

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "sample"
ROW_COUNT = 600


def embed_keywords(text: str) -> models.SparseVector:
    """Return a bag of hashed words. BM25 or SPLADE vectors can replace it."""
    indices = sorted({zlib.crc32(word.encode()) for word in text.lower().split()})
    return models.SparseVector(indices=indices, values=[1.0] * len(indices))


def main(client: QdrantClient, collection: str = "hybrid") -> None:
    docs = np.load(SAMPLE_DIRECTORY / "docs.npz")
    words = docs["ids"][:ROW_COUNT].tolist()
    vectors = docs["vectors"][:ROW_COUNT].astype(np.float32).tolist()
    client.create_collection(
        collection,
        vectors_config={"dense": models.VectorParams(size=384, distance=models.Distance.COSINE)},
        sparse_vectors_config={"keywords": models.SparseVectorParams(modifier=models.Modifier.IDF)},
    )
    points = [
        models.PointStruct(
            id=i, vector={"dense": vector, "keywords": embed_keywords(word)}, payload={"word": word}
        )
        for i, (word, vector) in enumerate(zip(words, vectors, strict=True))
    ]
    client.upsert(collection, points)
    print(slimvec.open(client, collection=collection).shrink(recipe="balanced192,q4").verdict)

    # The dense prefetch becomes a shortlist pass and a rescoring pass, so fusion sees the true ranking.
    fused = client.query_points(
        collection,
        prefetch=[
            models.Prefetch(query=vectors[3], using="dense", limit=20),
            models.Prefetch(query=embed_keywords(words[500]), using="keywords", limit=20),
        ],
        query=models.FusionQuery(fusion=models.Fusion.RRF),
        limit=5,
    )
    print("fused:", [hit.id for hit in fused.points])


if __name__ == "__main__":
    main(QdrantClient(sys.argv[1] if len(sys.argv) > 1 else ":memory:"))
