"""Haystack's Qdrant document store on the drop-in clients."""

from haystack_integrations.document_stores import qdrant
from qdrant_client import AsyncQdrantClient, QdrantClient

from slimvec_qdrant.proxy.client import install_proxy

__all__ = ["QdrantDocumentStore"]


class QdrantDocumentStore(qdrant.QdrantDocumentStore):
    """A drop-in replacement for Haystack's `QdrantDocumentStore`, with the same arguments and methods.

    Haystack's class rejects a shrunk collection. This one reads and writes it through
    `slimvec_qdrant.QdrantClient`'s proxy, in both its synchronous and its asynchronous methods.
    """

    def __setattr__(self, name: str, value: object) -> None:
        # One method creates a client and validates the collection, so the assignment is the only hook.
        if name in ("_client", "_async_client") and isinstance(value, QdrantClient | AsyncQdrantClient):
            install_proxy(value)
        super().__setattr__(name, value)
