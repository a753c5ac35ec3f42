"""LlamaIndex on a collection, before and after shrink: python examples/qdrant/with_llamaindex.py [URL]"""

import sys
from pathlib import Path

import numpy as np
from llama_index.core.schema import TextNode
from llama_index.core.vector_stores import VectorStoreQuery
from llama_index.vector_stores.qdrant import QdrantVectorStore

import slimvec
from slimvec_qdrant import QdrantClient

ROW_COUNT = 600


def main(client: QdrantClient, collection: str = "llamaindex") -> None:
    docs = np.load(Path(__file__).parent.parent / "sample" / "docs.npz")
    words = docs["ids"][:ROW_COUNT].tolist()
    vectors = docs["vectors"][:ROW_COUNT].astype(np.float32).tolist()
    store = QdrantVectorStore(collection, client=client)
    store.add([TextNode(text=word, embedding=vector) for word, vector in zip(words, vectors, strict=True)])

    def search_words() -> list[str]:
        result = store.query(VectorStoreQuery(query_embedding=vectors[0], similarity_top_k=4))
        return [node.get_content() for node in result.nodes or ()]

    print("before:", search_words())
    print(slimvec.open(client, collection=collection).shrink(recipe="balanced192,q4").verdict)
    print("after:", search_words())


if __name__ == "__main__":
    main(QdrantClient(sys.argv[1] if len(sys.argv) > 1 else ":memory:"))
