"""Computes codes in numpy for the backfill and the audit. projection_sql.py is the same arithmetic in SQL."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimvec.adapter import Float32Array, Transform
from slimvec.model import limits
from slimvec_pgvector.driver import wire

_MAX_CODE_VALUES = {"f16": 65_504.0, "f32": 1e16}
_TARGET_CODE_NORM = 16.0  # far from both ends of the range of a half-precision float
_OVERFLOW_MARGIN = 0.99
# The differences that rounding causes between the server's codes and numpy's.
_RELATIVE_TOLERANCE = 0.005
_ABSOLUTE_TOLERANCE = 1e-4
_BITS_PER_TOLERATED_FLIP = 200


class Code(NamedTuple):
    """One row of the codes table, without its key."""

    norm: float | None  # of the vector that the sign bits encode; None for a float code
    data: bytes  # in PostgreSQL's binary format


def compute_gain(transform: Transform, vectors: Float32Array) -> float:
    """Return the power of two that scales the float codes of `vectors` (n, D) to `_TARGET_CODE_NORM`."""
    if not len(vectors):
        return 1.0
    projected = transform.documents(vectors)[:, : transform.code_dimension]
    median_norm = float(np.median(np.linalg.norm(projected.astype(np.float64), axis=1)))
    return 2.0 ** round(math.log2(_TARGET_CODE_NORM / median_norm)) if median_norm else 1.0


@dataclass(frozen=True)
class CodeEncoder:
    """A float code is `gain` times the transformed document, without the extra l2 coordinate."""

    transform: Transform
    gain: float

    @property
    def encoding(self) -> str:
        return self.transform.recipe.encoding

    @property
    def max_code_value(self) -> float:
        """The magnitude at which an element of a float code saturates."""
        return _MAX_CODE_VALUES[self.encoding]

    @property
    def max_input_value(self) -> float:
        """The magnitude to which an input element is clipped, so that no sum overflows."""
        return _OVERFLOW_MARGIN * limits.MAX_NORM / math.sqrt(self.transform.dim)

    def encode_vectors(self, vectors: Float32Array) -> list[Code | None]:
        """Return the code of each of `vectors` (n, D), or None for a zero vector under cosine."""
        inputs = vectors.astype(np.float64)
        if self.transform.metric == "cosine":
            norms = np.linalg.norm(inputs, axis=1)
            indexes = np.flatnonzero(norms > 0)
            inputs = inputs[indexes] / norms[indexes, None]
        else:
            indexes = np.arange(len(inputs))
            inputs = np.clip(inputs, -self.max_input_value, self.max_input_value)
        codes: list[Code | None] = [None] * len(vectors)
        if len(indexes):
            projected = self.transform.documents(inputs)[:, : self.transform.code_dimension]
            for index, vector in zip(indexes, projected, strict=True):
                codes[index] = self._quantize_vector(vector)
        return codes

    def are_codes_close(self, stored: Code, expected: Code) -> bool:
        """Return whether two codes differ only by rounding."""
        if expected.norm is not None:
            if stored.norm is None or not _is_within_tolerance(
                abs(stored.norm - expected.norm), expected.norm
            ):
                return False
            flipped_bits = (int.from_bytes(stored.data) ^ int.from_bytes(expected.data)).bit_count()
            return flipped_bits <= 1 + self.transform.code_dimension // _BITS_PER_TOLERATED_FLIP
        stored_values, expected_values = (
            np.frombuffer(code.data, self._wire_dtype, offset=wire.VECTOR_HEADER_BYTES).astype(np.float64)
            for code in (stored, expected)
        )
        error = np.linalg.norm(stored_values - expected_values)
        return _is_within_tolerance(float(error), float(np.linalg.norm(expected_values)))

    @property
    def _wire_dtype(self) -> str:
        return ">f2" if self.encoding == "f16" else ">f4"

    def _quantize_vector(self, projected: Float32Array) -> Code:
        if self.encoding == "bit":
            return Code(math.sqrt(projected @ projected), wire.encode_sign_bits(projected))
        scaled = np.clip(projected.astype(np.float64) * self.gain, -self.max_code_value, self.max_code_value)
        return Code(None, wire.encode_vector(scaled, self._wire_dtype))


def _is_within_tolerance(error: float, magnitude: float) -> bool:
    return error <= _RELATIVE_TOLERANCE * magnitude + _ABSOLUTE_TOLERANCE
