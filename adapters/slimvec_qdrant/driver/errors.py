"""Translates the exceptions of REST, gRPC and local mode."""

from http import HTTPStatus

import grpc
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import UnexpectedResponse

from slimvec.errors import BackendError

ACCESS_DENIED_STATUS_CODES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)

_MAX_RESPONSE_BYTES_IN_MESSAGE = 600
_HTTP_STATUS_BY_GRPC_STATUS = {
    grpc.StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    grpc.StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    grpc.StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    grpc.StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
}


class QdrantError(BackendError):
    """A failed request. `status_code` is its HTTP status, or None if the server did not respond."""

    status_code: int | None = None


def get_status_code(error: Exception) -> int | None:
    """Return the HTTP status that corresponds to `error`, for any transport."""
    if isinstance(error, QdrantError | UnexpectedResponse):
        return error.status_code
    if isinstance(error, ResourceExhaustedResponse):
        return HTTPStatus.TOO_MANY_REQUESTS
    if isinstance(error, grpc.RpcError):
        return _HTTP_STATUS_BY_GRPC_STATUS.get(error.code())
    return HTTPStatus.NOT_FOUND if isinstance(error, KeyError) else None  # local mode's missing point


def translate_error(error: Exception, *, method: str, api_key: str, url: str | None) -> QdrantError:
    """Return a `QdrantError` for a failed `method`, with `api_key` masked. `url` is None in local mode."""
    status_code = get_status_code(error)
    detail = _get_detail(error)
    if api_key:
        detail = detail.replace(api_key, "***")
    if status_code in ACCESS_DENIED_STATUS_CODES:
        message = f"Qdrant denied {method} ({detail}); set QDRANT_API_KEY or api_key to a key with access"
    elif status_code is None and url is not None:
        message = f"no response from Qdrant at {url} to {method} ({detail}); check the URL and the server"
    else:
        message = f"Qdrant rejected {method}: {detail}"
    translated = QdrantError(message)
    translated.status_code = status_code
    return translated


def _get_detail(error: Exception) -> str:
    if isinstance(error, UnexpectedResponse):
        body = error.content[:_MAX_RESPONSE_BYTES_IN_MESSAGE].decode(errors="replace")
        return f"{error.status_code} {body}"
    return str(error.details() if isinstance(error, grpc.RpcError) else error)
