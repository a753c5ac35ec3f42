"""An application on the drop-in client: python examples/qdrant/application.py [URL]"""

import sys
from pathlib import Path

import numpy as np
from qdrant_client import models

import slimvec
from slimvec_qdrant import QdrantClient  # was: from qdrant_client import QdrantClient

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "sample"
ROW_COUNT = 2000


def main(client: QdrantClient, collection: str = "words") -> None:
    docs = np.load(SAMPLE_DIRECTORY / "docs.npz")
    queries = np.load(SAMPLE_DIRECTORY / "queries.npz")
    words = docs["ids"][:ROW_COUNT].tolist()
    vectors = docs["vectors"][:ROW_COUNT].astype(np.float32)
    sentence, query = queries["ids"][0], queries["vectors"][0].astype(np.float32)

    client.create_collection(collection, models.VectorParams(size=384, distance=models.Distance.COSINE))
    points = [
        models.PointStruct(id=i, vector=vector, payload={"word": word})
        for i, (word, vector) in enumerate(zip(words, vectors.tolist(), strict=True))
    ]
    client.upload_points(collection, points, wait=True)

    def search_words() -> list[tuple[object, float]]:
        hits = client.query_points(collection, query, limit=3).points
        return [(hit.payload, round(hit.score, 3)) for hit in hits]

    print(sentence)
    print("before:", search_words())
    print(slimvec.open(client, collection=collection).shrink().verdict)  # or, elsewhere: slimvec shrink URL
    print("after:", search_words())


if __name__ == "__main__":
    main(QdrantClient(sys.argv[1] if len(sys.argv) > 1 else ":memory:"))
