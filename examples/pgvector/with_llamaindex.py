"""A LlamaIndex store on a shrunk table: python with_llamaindex.py postgresql://…"""

import asyncio
import sys
from pathlib import Path

import numpy as np
from llama_index.core.schema import TextNode
from llama_index.core.vector_stores import VectorStoreQuery
from llama_index.vector_stores.postgres import PGVectorStore
from sqlalchemy import create_engine, make_url
from sqlalchemy.ext.asyncio import create_async_engine

import slimvec
import slimvec_pgvector

VECTORS = np.load(Path(__file__).parents[1] / "sample" / "docs.npz")["vectors"][:2000].astype(float).tolist()


def main(url: str) -> None:
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg2"))
    async_engine = create_async_engine(make_url(url).set(drivername="postgresql+asyncpg"))
    # The only added line:
    rewriters = [slimvec_pgvector.register(engine), slimvec_pgvector.register(async_engine)]
    store = PGVectorStore(
        connection_string=url,
        async_connection_string=url,
        engine=engine,
        async_engine=async_engine,
        table_name="notes",
        embed_dim=384,
    )
    store.add(
        [
            TextNode(id_=str(index), text=f"note {index}", embedding=vector)
            for index, vector in enumerate(VECTORS)
        ]
    )
    with slimvec.open(url, table="data_notes") as docs:
        print(docs.shrink().verdict)

    query = VectorStoreQuery(query_embedding=VECTORS[42], similarity_top_k=3)
    for result in (store.query(query), asyncio.run(store.aquery(query))):
        print([int(key) for key in result.ids or ()])
    print("two-pass:", all(rewriter.last and rewriter.last.rewritten for rewriter in rewriters))


if __name__ == "__main__":
    main(sys.argv[1])
