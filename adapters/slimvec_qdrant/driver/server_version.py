"""The Qdrant server versions on which slimvec's behavior depends."""

import re
from typing import NamedTuple

from slimvec.errors import BackendError
from slimvec_qdrant.driver.transport import Transport


class Release(NamedTuple):
    """A minor release of Qdrant."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


MIN_SUPPORTED_RELEASE = Release(1, 19)  # earlier servers can lose points when a vector name is deleted
DELETE_FIX_RELEASE = Release(1, 20)  # https://github.com/qdrant/qdrant/pull/10364


async def require_supported_server(transport: Transport) -> None:
    """Raise `BackendError` unless the server can add and delete a named vector safely."""
    if version := await get_version_if_older(transport, MIN_SUPPORTED_RELEASE):
        raise BackendError(
            f"the Qdrant server is version {version}, and shrink requires {MIN_SUPPORTED_RELEASE} or later; "
            "upgrade it, or copy the collection to a newer server with --to"
        )


async def get_version_if_older(transport: Transport, release: Release) -> str | None:
    """Return the server's version if it precedes `release`, and otherwise None."""
    if transport.is_local:
        return None
    version = (await transport.async_client.info()).version
    major_and_minor = tuple(map(int, re.findall(r"\d+", version)[:2]))
    return version if version and major_and_minor < release else None
