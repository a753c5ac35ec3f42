"""The layout of a row's record in the file of full vectors.

    vector (D floats) | inverse norm | two checksum words | label (52 bytes)

The label is the row's id and payload as JSON, if they fit, so that most searches do not query SQLite.
Every word is a finite float, so a kernel can score entire records against a query padded with zeros.
"""

from collections.abc import Sequence

import numpy as np
import orjson
from numpy.typing import NDArray

from slimvec.model.arrays import BoolArray, Float32Array, Int64Array, Uint8Array
from slimvec.model.metric import compute_norms
from slimvec.model.rows import Id, Payload, is_int64

TRAILER_WORDS = 16  # after the vector

_WORD_BYTES = 4
_LABEL_BYTES = 52
_EMPTY_LABEL = b"null,null,".ljust(_LABEL_BYTES)
_ASCII_DELETE = 0x7F  # a byte of this value or more could make a word NaN
_MIN_INVERTIBLE_NORM = 1e-20
_VALID_WORD_SUM = np.uint32(0x51EC51EC)

_FLOAT32_ONE = 0x3F800000
_FLOAT32_TWO_TO_THE_64 = 0x5F800000
_MANTISSA_BITS = 23
_EXPONENT_MASK = 0xFF


def get_record_size(dim: int) -> int:
    """Return the bytes per record."""
    return _WORD_BYTES * (dim + TRAILER_WORDS)


def pack_records(ids: Sequence[Id], vectors: Float32Array, payloads: Sequence[bytes | None]) -> Uint8Array:
    """Return the records of rows whose `payloads` are already JSON: (n, D) -> (n, record size)."""
    row_count, dim = vectors.shape
    floats = np.zeros((row_count, dim + TRAILER_WORDS), np.float32)
    records, words = floats.view(np.uint8), floats.view(np.uint32)
    norms = compute_norms(vectors)
    floats[:, :dim] = vectors
    floats[:, dim] = np.divide(1, norms, out=np.ones_like(norms), where=norms > _MIN_INVERTIBLE_NORM)
    labels = b"".join(map(_format_label, ids, payloads, strict=True))
    records[:, -_LABEL_BYTES:] = np.frombuffer(labels, np.uint8).reshape(row_count, _LABEL_BYTES)
    # The first checksum word is one of two constants, chosen so that the second is not NaN or subnormal.
    remainder = _VALID_WORD_SUM - _sum_words(records)
    exponent = (remainder - np.uint32(_FLOAT32_ONE)) >> _MANTISSA_BITS & _EXPONENT_MASK
    is_special = (exponent == 0) | (exponent == _EXPONENT_MASK)
    words[:, dim + 1] = np.where(is_special, _FLOAT32_TWO_TO_THE_64, _FLOAT32_ONE)
    words[:, dim + 2] = remainder - words[:, dim + 1]
    return records


def extract_vectors(records: Uint8Array) -> Float32Array:
    """(n, record size) -> (n, D)."""
    return np.ascontiguousarray(records.view(np.float32)[:, :-TRAILER_WORDS])


def compute_valid_mask(records: Uint8Array) -> BoolArray:
    """Return which records match their checksum."""
    return _sum_words(records) == _VALID_WORD_SUM


def are_all_valid(records: Uint8Array) -> bool:
    """Return `compute_valid_mask(records).all()`, cheaply enough for every search."""
    return _sum_words(records).tobytes() == _VALID_WORD_SUM.tobytes() * len(records)


def extract_checksums(records: Uint8Array) -> Int64Array:
    """Return each record's second checksum word, which its row in SQLite also stores."""
    return records.view(np.uint32)[:, 2 - TRAILER_WORDS].astype(np.int64)


def parse_labels(records: Uint8Array) -> tuple[list[Id | None], list[Payload]]:
    """Return the ids and the payloads of valid records. Both are None if they did not fit the label."""
    ids_and_payloads = orjson.loads(b"[%b0]" % records[:, -_LABEL_BYTES:].tobytes())
    return ids_and_payloads[:-1:2], ids_and_payloads[1::2]


def _sum_words(records: Uint8Array) -> NDArray[np.uint32]:
    return np.add.reduce(records.view(np.uint32), 1, np.uint32)


def _format_label(row_id: Id, payload: bytes | None) -> bytes:
    if isinstance(row_id, int) and not is_int64(row_id):
        return _EMPTY_LABEL
    label = b"%b,%b," % (orjson.dumps(row_id), payload or b"{}")
    if len(label) > _LABEL_BYTES or not label.isascii() or _ASCII_DELETE in label:
        return _EMPTY_LABEL
    return label.ljust(_LABEL_BYTES)
