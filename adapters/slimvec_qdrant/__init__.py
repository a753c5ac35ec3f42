"""slimvec on Qdrant: the drop-in clients, and the adapter behind `slimvec.open`.

Each subpackage imports only those listed after it:

    migration   lifecycle steps: the lock, backfill, optimizer waits and collection copies
    proxy       the drop-in clients, and the rewriting of their queries and writes
    points      ids, filters, codes, scrolling and code repair
    collection  metadata, index settings, stored transforms, sizes and the layout cache
    driver      calls to qdrant-client, error translation and server versions
"""

from slimvec_qdrant.proxy.client import AsyncQdrantClient, QdrantClient

__all__ = ["AsyncQdrantClient", "QdrantClient"]
