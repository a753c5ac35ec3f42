"""PostgreSQL's binary formats for vectors, bit strings and arrays."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from psycopg.adapt import Dumper
from psycopg.pq import Format

from slimvec.model.arrays import Float32Array

VECTOR_HEADER_BYTES = 4


class BinaryValue(bytes):
    """A parameter in binary format. The cast in the statement determines its type."""


class BinaryValueDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: BinaryValue) -> bytes:
        return bytes(obj)


def encode_vector(values: NDArray[np.floating], dtype: str = ">f4") -> BinaryValue:
    """Encode `values` (D,) as a `vector`, or as a `halfvec` if `dtype` is ">f2"."""
    return BinaryValue(struct.pack(">HH", len(values), 0) + values.astype(dtype).tobytes())


def encode_sign_bits(values: Float32Array) -> BinaryValue:
    """Encode `values` (D,) as the `varbit` that `binary_quantize` returns."""
    return BinaryValue(struct.pack(">i", len(values)) + np.packbits(values > 0).tobytes())


def encode_array(elements: Sequence[bytes], type_oid: int) -> BinaryValue:
    """Encode a one-dimensional array of encoded `elements`."""
    body = b"".join(struct.pack(">i", len(element)) + element for element in elements)
    return BinaryValue(struct.pack(">iiIii", 1, 0, type_oid, len(elements), 1) + body)


def decode_vectors(encoded_vectors: Sequence[bytes], dim: int) -> Float32Array:
    """Decode n results of `vector_send` to (n, D). The header has the size of one element."""
    with_headers = np.frombuffer(b"".join(encoded_vectors), ">f4").reshape(-1, dim + 1)
    return with_headers[:, 1:].astype(np.float32)
