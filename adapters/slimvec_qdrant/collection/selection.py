"""Resolves the `collection=` and `vector=` options of `slimvec.open`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from qdrant_client import models

from slimvec.errors import InputError
from slimvec.model.metric import Metric
from slimvec_qdrant.collection.metadata import (
    SIDE_COLLECTION_SUFFIX,
    EntryKind,
    build_entry,
    get_user_vectors,
    read_entries,
)
from slimvec_qdrant.driver.server_version import require_supported_server
from slimvec_qdrant.driver.transport import Transport

_METRIC_BY_DISTANCE: dict[models.Distance, Metric] = {
    models.Distance.COSINE: "cosine",
    models.Distance.DOT: "dot",
    models.Distance.EUCLID: "l2",
}
_DISTANCE_BY_METRIC = {metric: distance for distance, metric in _METRIC_BY_DISTANCE.items()}
_FORBIDDEN_NAME_CHARACTERS = frozenset("/\\?#%\0")
_MAX_NAMES_IN_MESSAGE = 40


class SelectedVector(NamedTuple):
    """The dense vector that an adapter operates on."""

    name: str
    dimension: int
    metric: Metric


async def get_or_create_collection(transport: Transport, options: Mapping[str, Any]) -> str:
    """Return the name of the collection in `options`. Create it if it does not exist and `dim` is given."""
    client = transport.async_client
    name: str | None = options.get("collection")
    if name is not None:
        if not isinstance(name, str) or not name.strip(".") or set(name) & _FORBIDDEN_NAME_CHARACTERS:
            raise InputError(f"collection is {name!r:.80}; expected a name without / \\ ? # or %")
        if await client.collection_exists(name):
            return name
    if name is None or "dim" not in options:
        all_names = sorted(entry.name for entry in (await client.get_collections()).collections)
        user_names = [other for other in all_names if not other.endswith(SIDE_COLLECTION_SUFFIX)]
        listing = ", ".join(map(repr, user_names[:_MAX_NAMES_IN_MESSAGE])) or "none"
        cause = (
            "collection= (--collection) is missing" if name is None else f"there is no collection {name!r}"
        )
        raise InputError(f"{cause}; Qdrant has {listing}. In Python, slimvec.open(..., dim=) creates one")
    await require_supported_server(transport)
    distance = _DISTANCE_BY_METRIC[options.get("metric", "cosine")]
    params = models.VectorParams(size=options["dim"], distance=distance)
    await client.create_collection(
        name,
        vectors_config={options["vector"]: params} if options.get("vector") else params,
        metadata=build_entry(EntryKind.COPY_PLACEHOLDER, "", True) if options.get("copy_target") else None,
    )
    return name


def select_vector(info: models.CollectionInfo, collection: str, name: str | None) -> SelectedVector:
    """Return the vector `name`, or for None the default. Raise `InputError` if it cannot be shrunk."""
    vectors = get_user_vectors(info)
    if name is None:
        name = _find_default_vector_name(info)
    if name is None or name not in vectors:
        cause = "needs vector= (--vector)" if name is None else f"has no dense vector {name!r}"
        listing = ", ".join(map(repr, vectors)) or "none"
        raise InputError(f"collection {collection!r} {cause}; its dense vectors are {listing}")
    params = vectors[name]
    description = f"vector {name!r} of collection {collection!r}"
    if params.distance not in _METRIC_BY_DISTANCE:
        raise InputError(
            f"{description} uses {params.distance.value} distance, which a rotation does not preserve; "
            "expected Cosine, Dot or Euclid"
        )
    if params.multivector_config:
        raise InputError(f"{description} is a multivector; expected one dense vector per point")
    if params.datatype not in (None, models.Datatype.FLOAT32, models.Datatype.FLOAT16):
        raise InputError(
            f"{description} has datatype {params.datatype.value}; rescoring requires float32 or float16"
        )
    return SelectedVector(name, params.size, _METRIC_BY_DISTANCE[params.distance])


def _find_default_vector_name(info: models.CollectionInfo) -> str | None:
    """Return the vector that a copy was made for, the unnamed vector, or the only vector."""
    names = list(get_user_vectors(info))
    candidates = list(read_entries(info, EntryKind.COPIED_VECTOR).values()) or (
        [""] if "" in names else names
    )
    return candidates[0] if len(candidates) == 1 else None
