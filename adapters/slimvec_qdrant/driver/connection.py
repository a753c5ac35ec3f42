"""Creates the transport for the `target` of `slimvec.open`."""

import os
from collections.abc import Mapping
from typing import Any

from qdrant_client import AsyncQdrantClient, QdrantClient

from slimvec.errors import InputError, mask_credentials
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.driver.transport import Client

CLIENT_OPTION_NAMES = ("api_key", "prefer_grpc", "grpc_port", "timeout")

_DEFAULT_TIMEOUT_SECONDS = 120


def open_transport(target: object, options: Mapping[str, Any], *, blocking: bool) -> ManagedTransport:
    """Return a transport for a URL, or for a client that the caller continues to own."""
    client = _create_client(target, options, blocking=blocking) if isinstance(target, str) else target
    if not isinstance(client, QdrantClient | AsyncQdrantClient):
        raise InputError(f"target is a {type(target).__name__}; expected a URL or a Qdrant client")
    read_only = bool(options.get("read_only"))
    return ManagedTransport(client, owns_client=client is not target, read_only=read_only)


def _create_client(url: str, options: Mapping[str, Any], *, blocking: bool) -> Client:
    client_options = {name: value for name, value in options.items() if name in CLIENT_OPTION_NAMES}
    client_options.setdefault("timeout", _DEFAULT_TIMEOUT_SECONDS)
    api_key = (client_options.pop("api_key", None) or os.environ.get("QDRANT_API_KEY", "")).strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError("api_key (or QDRANT_API_KEY) contains a line break or a non-ASCII character")
    client_class = QdrantClient if blocking else AsyncQdrantClient
    try:
        return client_class(url=url, check_compatibility=False, api_key=api_key or None, **client_options)
    except ValueError:
        raise InputError(
            f"{mask_credentials(url)!r} is not a Qdrant URL; expected one such as http://localhost:6333"
        ) from None  # the cause quotes the URL with its password
