"""LangChain on a collection, before and after shrink: python examples/qdrant/with_langchain.py [URL]"""

import sys
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_qdrant import QdrantVectorStore
from qdrant_client import models

import slimvec
from slimvec_qdrant import QdrantClient


class SampleEmbeddings(Embeddings):
    """Looks up the sample's precomputed vectors. Replace it with your embedding model."""

    def __init__(self) -> None:
        docs = np.load(Path(__file__).parent.parent / "sample" / "docs.npz")
        self.vectors = dict(zip(docs["ids"].tolist(), docs["vectors"].astype(np.float32), strict=True))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return list(map(float, self.vectors.get(text, np.ones(384))))


def main(client: QdrantClient, collection: str = "langchain") -> None:
    embeddings = SampleEmbeddings()
    words = list(embeddings.vectors)
    client.create_collection(collection, models.VectorParams(size=384, distance=models.Distance.COSINE))
    # Pass client=: from_texts and from_existing_collection would create a plain client.
    store = QdrantVectorStore(client=client, collection_name=collection, embedding=embeddings)
    store.add_texts(words[:600])

    print("before:", [document.page_content for document in store.similarity_search(words[0])])
    print(slimvec.open(client, collection=collection).shrink(recipe="balanced192,q4").verdict)
    print("after:", [document.page_content for document in store.similarity_search(words[0])])


if __name__ == "__main__":
    main(QdrantClient(sys.argv[1] if len(sys.argv) > 1 else ":memory:"))
