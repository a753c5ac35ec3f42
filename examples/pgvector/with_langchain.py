"""A LangChain store that is shrunk while it serves requests: python with_langchain.py postgresql://…"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_postgres import PGVector
from sqlalchemy import create_engine, make_url

import slimvec
import slimvec_pgvector

VECTORS = np.load(Path(__file__).parents[1] / "sample" / "docs.npz")["vectors"].astype(float)


class SampleEmbeddings(Embeddings):
    """Replaces a real model: the embedding of the text "7" is row 7 of the sample."""

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return list(VECTORS[int(text)].tolist())


def shrink_table(url: str) -> str:
    with slimvec.open(url, table="langchain_pg_embedding") as docs:
        return docs.shrink().verdict


def main(url: str) -> None:
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    rewriter = slimvec_pgvector.register(engine)  # the only added line
    store = PGVector(SampleEmbeddings(), connection=engine)
    store.add_texts(map(str, range(2000)), [{"even": index % 2 == 0} for index in range(2000)])
    with ThreadPoolExecutor() as executor:
        migration, index = executor.submit(shrink_table, url), 2000
        while not migration.done() and index < 2200:
            store.add_texts([str(index)])
            assert store.similarity_search(str(index), k=3)[0].page_content == str(index)
            index += 1
        print(migration.result())
    print([int(doc.page_content) for doc in store.similarity_search("42", k=3, filter={"even": True})])
    print("two-pass:", rewriter.last and rewriter.last.rewritten)


if __name__ == "__main__":
    main(sys.argv[1])
