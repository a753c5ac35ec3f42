"""LangChain, LlamaIndex and Haystack add, search, filter and delete on a shrunk collection."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import models

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from slimvec.model.reports import Audit
from tests.qdrant.helpers import (
    QUERY,
    ROW_COUNT,
    VECTORS,
    compute_top_k,
    create_vector_params,
    record_calls,
    run_on,
    shrink_with_fixed_plan,
)

ODD_IDS_BY_RANK = [i for i in compute_top_k(QUERY, k=ROW_COUNT) if i % 2]
POINT_IDS = [str(uuid.UUID(int=i)) for i in range(ROW_COUNT + 1)]


def create_langchain_store(client, name, vectors):
    from langchain_core.embeddings import Embeddings
    from langchain_qdrant import QdrantVectorStore

    class IndexedEmbeddings(Embeddings):
        def embed_query(self, text):
            return vectors[int(text)].tolist() if text.isdigit() else QUERY

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    return QdrantVectorStore(client=client, collection_name=name, embedding=IndexedEmbeddings())


def assert_codes_used_and_valid(collection, calls):
    assert "slimvec_v" in repr(calls)
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()


@run_on("local", "rest")
@pytest.mark.slow
def test_langchain_store_works_on_shrunk_collection(qdrant, monkeypatch):
    client = qdrant.create_drop_in_client()
    client.create_collection(qdrant.name, create_vector_params())
    collection = shrink_with_fixed_plan(qdrant)
    calls = record_calls(monkeypatch, client, "query_points")
    store = create_langchain_store(client, qdrant.name, VECTORS)
    store.add_texts(
        map(str, range(ROW_COUNT)), [{"odd": i % 2} for i in range(ROW_COUNT)], POINT_IDS[:ROW_COUNT]
    )
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()

    def search_ids(**options):
        return [int(result.page_content) for result in store.similarity_search("query", 10, **options)]

    odd_filter = models.Filter(
        must=[models.FieldCondition(key="metadata.odd", match=models.MatchValue(value=1))]
    )
    assert (search_ids(), search_ids(filter=odd_filter)) == (compute_top_k(QUERY), ODD_IDS_BY_RANK[:10])
    assert int(store.max_marginal_relevance_search("query")[0].page_content) == compute_top_k(QUERY)[0]
    store.delete([POINT_IDS[ODD_IDS_BY_RANK[0]]])
    assert search_ids(filter=odd_filter) == ODD_IDS_BY_RANK[1:11]
    assert_codes_used_and_valid(collection, calls)


@run_on("engine", "rest")
@pytest.mark.slow
def test_langchain_application_runs_during_shrink(qdrant):
    vectors = create_embeddings(5000)
    client = qdrant.create_drop_in_client()
    stop_event = threading.Event()
    client.create_collection(qdrant.name, create_vector_params())
    store = create_langchain_store(client, qdrant.name, vectors)
    store.add_texts([str(i) for i in range(1200)])

    def serve_requests():
        for i in range(1200, len(vectors)):
            store.add_texts([str(i)])
            assert store.similarity_search(str(i), 1)[0].page_content == str(i)
            if stop_event.wait(0.05):
                break
        return i + 1

    with (
        ThreadPoolExecutor(1) as pool,
        slimvec.open(qdrant.plain_client, collection=qdrant.name) as collection,
    ):
        server_future = pool.submit(serve_requests)
        try:
            assert collection.shrink().switched
            collection.finalize()
        finally:
            stop_event.set()
        assert server_future.result() == len(collection) > 1201
        assert collection.adapter.audit(collection.status().active, repair=False) == Audit()


@run_on("local", "rest")
@pytest.mark.slow
def test_llamaindex_store_works_on_shrunk_collection(qdrant, monkeypatch):
    from llama_index.core.schema import TextNode
    from llama_index.core.vector_stores import ExactMatchFilter, MetadataFilters, VectorStoreQuery
    from llama_index.vector_stores.qdrant import QdrantVectorStore

    client = qdrant.create_drop_in_client()
    nodes = [
        TextNode(id_=POINT_IDS[i], text=str(i), embedding=vector, metadata={"odd": ["no", "yes"][i % 2]})
        for i, vector in enumerate(VECTORS.tolist())
    ]
    QdrantVectorStore(qdrant.name, client=client).add(nodes[:100])
    collection = shrink_with_fixed_plan(qdrant)
    calls = record_calls(monkeypatch, client, "query_points")
    store = QdrantVectorStore(qdrant.name, client=client)
    store.add(nodes[100:])
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()

    def search_ids(**options):
        result = store.query(VectorStoreQuery(query_embedding=QUERY, similarity_top_k=10, **options))
        return [int(node.get_content()) for node in result.nodes]

    odd_filter = MetadataFilters(filters=[ExactMatchFilter(key="odd", value="yes")])
    assert (search_ids(), search_ids(filters=odd_filter)) == (compute_top_k(QUERY), ODD_IDS_BY_RANK[:10])
    store.delete_nodes([POINT_IDS[ODD_IDS_BY_RANK[0]]])
    assert search_ids(filters=odd_filter) == ODD_IDS_BY_RANK[1:11]
    assert_codes_used_and_valid(collection, calls)


@run_on("local", "rest")
@pytest.mark.slow
def test_haystack_store_works_on_shrunk_collection(qdrant, monkeypatch, tmp_path):
    from haystack import Document
    from haystack_integrations.components.retrievers.qdrant import QdrantEmbeddingRetriever

    from slimvec_qdrant.haystack import QdrantDocumentStore

    location = {"url": qdrant.client_options["url"]} if qdrant.client_options else {"path": str(tmp_path)}
    settings = {"index": qdrant.name, "embedding_dim": DIMENSION, "progress_bar": False, **location}
    documents = [
        Document(id=str(i), content=str(i), embedding=vector, meta={"odd": i % 2})
        for i, vector in enumerate(VECTORS.tolist())
    ]
    store = QdrantDocumentStore(**settings)
    store.write_documents(documents[:100])
    qdrant.plain_client, original_client = store._client, qdrant.plain_client
    shrink_with_fixed_plan(qdrant)
    store.close()
    store = QdrantDocumentStore.from_dict(store.to_dict())
    store.write_documents(documents[100:])
    collection = slimvec.open(store._client, collection=qdrant.name)
    qdrant.plain_client = original_client
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()
    calls = record_calls(monkeypatch, store._client, "query_points")

    def search_ids(**options):
        return QdrantEmbeddingRetriever(store).run(QUERY, top_k=10, **options)["documents"]

    odd_filter = {"field": "meta.odd", "operator": "==", "value": 1}
    assert [int(result.id) for result in search_ids()] == compute_top_k(QUERY)
    assert len(search_ids(return_embedding=True)[0].embedding) == DIMENSION
    store.delete_documents([str(ODD_IDS_BY_RANK[0])])
    assert [int(result.id) for result in search_ids(filters=odd_filter)] == ODD_IDS_BY_RANK[1:11]
    assert_codes_used_and_valid(collection, calls)
    store.close()
