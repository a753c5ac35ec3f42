"""Extracts the embeddings from the output of OpenAI's batch API."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from slimvec.errors import InputError
from slimvec.files.parsing.errors import append_id
from slimvec.files.readers.json.tables import JsonObject


def is_batch_result(fields: JsonObject) -> bool:
    """Return whether `fields` is the result of one request of a batch."""
    return "custom_id" in fields and "response" in fields


def extract_batch_rows(result: Mapping[str, Any], location: str) -> list[JsonObject]:
    """Return a row for each input. Several inputs get the ids `custom_id:0`, `custom_id:1` and so on."""
    request_id = result["custom_id"]
    try:
        items = result["response"]["body"]["data"]
        embeddings = {item.get("index", index): item["embedding"] for index, item in enumerate(items)}
        rows: list[JsonObject] = [
            {
                "id": request_id if len(items) == 1 else f"{request_id}:{index}",
                "embedding": _decode_embedding(embedding),
            }
            for index, embedding in embeddings.items()
        ]
    except KeyError, TypeError, AttributeError, ValueError:
        rows = []
    if not rows:
        cause = result.get("error") or result["response"]
        raise InputError(
            f"{append_id(location, request_id)} is a request with no embedding: {cause!r:.200}; "
            "run that request again, or remove the line"
        )
    return rows


def _decode_embedding(embedding: object) -> object:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding, validate=True), "<f4").tolist()
    return embedding
