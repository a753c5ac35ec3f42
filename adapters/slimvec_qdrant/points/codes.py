"""Computes the codes of points, and removes codes from returned points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qdrant_client import models

from slimvec.compression.transform import Transform
from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array
from slimvec.model.rows import find_unscorable_rows
from slimvec_qdrant.collection.metadata import is_code_vector_name

# A value is a list of floats, an array, a sparse vector, a multivector or an inference object.
type NamedVectors = dict[str, Any]

_MAX_FLOAT16 = float(np.finfo(np.float16).max)


def encode_vectors(transform: Transform, vectors: Float32Array) -> Float32Array:
    """(n, D) -> (n, code dimension). An unscorable vector gets a zero code, so it never counts as missing."""
    code_dimension = transform.code_dimension
    try:
        codes = transform.documents(vectors)[:, :code_dimension]
    except InputError:
        is_scorable = ~find_unscorable_rows(vectors, transform.metric)
        codes = np.zeros((len(vectors), code_dimension), np.float32)
        codes[is_scorable] = transform.documents(vectors[is_scorable])[:, :code_dimension]
    return np.clip(codes, -_MAX_FLOAT16, _MAX_FLOAT16) if transform.recipe.encoding == "f16" else codes


def get_named_vectors(vector: object) -> NamedVectors:
    """Return a point's `vector` field as a new dict. The unnamed vector's name is ""."""
    if isinstance(vector, dict):
        return dict(vector)
    return {} if vector is None else {"": vector}


def remove_codes(points: Iterable[models.Record | models.ScoredPoint]) -> None:
    """Remove the code vectors from `points`, in place."""
    for point in points:
        if isinstance(point.vector, dict) and any(map(is_code_vector_name, point.vector)):
            vectors: NamedVectors = {
                name: vector for name, vector in point.vector.items() if not is_code_vector_name(name)
            }
            point.vector = vectors[""] if vectors.keys() == {""} else vectors


def build_has_vector_filter(vector_name: str, *, without: str | None = None) -> models.Filter:
    """Return a filter for the points that have the vector `vector_name` and lack the vector `without`."""
    return models.Filter(
        must=[models.HasVectorCondition(has_vector=vector_name)],
        must_not=None if without is None else [models.HasVectorCondition(has_vector=without)],
    )
