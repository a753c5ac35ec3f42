"""Maps row ids to point ids, which are unsigned integers or UUIDs.

Any other row id is hashed to a UUID, and stored as JSON in the payload field `ROW_ID_FIELD`.
"""

import json
import re
import uuid
from collections.abc import Collection

from qdrant_client import models

from slimvec.model.rows import Id, Payload

ROW_ID_FIELD = "slimvec_id"

_MAX_INTEGER_POINT_ID = 2**64 - 1
_HASH_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, "slimvec")
_HYPHENATED_UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

_is_canonical_uuid = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_is_uuid = re.compile(rf"[0-9a-fA-F]{{32}}|(urn:uuid:)?{_HYPHENATED_UUID}|\{{{_HYPHENATED_UUID}\}}").fullmatch


def convert_to_point_id(row_id: Id) -> int | str:
    """Return the point id under which a new row is stored."""
    if isinstance(row_id, int) and 0 <= row_id <= _MAX_INTEGER_POINT_ID:
        return row_id
    if isinstance(row_id, str) and _is_canonical_uuid(row_id):
        return row_id
    return str(uuid.UUID(str(row_id))) if is_noncanonical_uuid(row_id) else hash_row_id(row_id)


def is_noncanonical_uuid(row_id: Id) -> bool:
    """Return whether Qdrant accepts `row_id` as a UUID, but returns it in another spelling."""
    return isinstance(row_id, str) and not _is_canonical_uuid(row_id) and _is_uuid(row_id) is not None


def hash_row_id(row_id: Id) -> str:
    """Return the UUID derived from `row_id`. Version 0.1 also stored non-canonical UUIDs under it."""
    return str(uuid.uuid5(_HASH_NAMESPACE, _serialize_row_id(row_id)))


def list_possible_point_ids(row_ids: Collection[Id]) -> list[models.ExtendedPointId]:
    """Return every point id under which one of `row_ids` can be stored."""
    return [*map(convert_to_point_id, row_ids), *map(hash_row_id, filter(is_noncanonical_uuid, row_ids))]


def build_stored_payload(row_id: Id, payload: Payload) -> Payload:
    """Return `payload`, with `row_id` added if the point id differs from it."""
    if convert_to_point_id(row_id) == row_id:
        return payload
    return {**payload, ROW_ID_FIELD: _serialize_row_id(row_id)}


def extract_id_and_payload(point: models.Record | models.ScoredPoint) -> tuple[Id, Payload]:
    """Return the row id and the payload of `point` as they were written."""
    point_id: int | str = point.id  # type: ignore[assignment]  # responses hold UUIDs as strings
    payload = point.payload or {}
    serialized_id = payload.get(ROW_ID_FIELD)
    if not isinstance(serialized_id, str) or not _is_serialized_id_of(serialized_id, point_id):
        return point_id, payload
    row_id = json.loads(serialized_id)
    user_payload = {field: value for field, value in payload.items() if field != ROW_ID_FIELD}
    return tuple(row_id) if isinstance(row_id, list) else row_id, user_payload


def _is_serialized_id_of(serialized_id: str, point_id: int | str) -> bool:
    """Return whether `serialized_id` maps to `point_id`, unlike a user's own value in `ROW_ID_FIELD`."""
    if str(uuid.uuid5(_HASH_NAMESPACE, serialized_id)) == point_id:
        return True
    text = serialized_id[1:-1]
    is_json_string = serialized_id == f'"{text}"'
    return is_json_string and is_noncanonical_uuid(text) and convert_to_point_id(text) == point_id


def _serialize_row_id(row_id: Id) -> str:
    return json.dumps(row_id, default=str)
