"""Recipes: `METHOD DIMENSION[,ENCODING]`, such as `balanced384,q2`."""

import math
import re
from dataclasses import dataclass

from slimvec.errors import InputError
from slimvec.model import limits

METHODS = ("balanced", "pca", "whiten", "truncate", "full")
ENCODINGS = ("f32", "f16", "int8", "q4", "q2", "q1", "pq", "bit")

_BITS_PER_DIMENSION = {"f32": 32, "f16": 16, "int8": 8, "q4": 4, "q2": 2, "q1": 1}
_RECIPE_PATTERN = re.compile(
    r"(?:(balanced|pca|whiten|truncate) ?([0-9]{1,9})|full)"
    r"(?: ?, ?(?:(f32|f16|int8|q4|q2|q1)|(pq|bit)([0-9]{1,9})))?"
)


@dataclass(frozen=True)
class Recipe:
    """How a vector becomes a code: a dimension reduction, then an encoding.

    Attributes:
        method: One of `METHODS`.
        width: The output dimension, or 0 for `full`.
        encoding: One of `ENCODINGS`.
        size: The N of `pqN` (bytes) or `bitN` (bits), and otherwise 0.
    """

    method: str
    width: int = 0
    encoding: str = "f32"
    size: int = 0

    @classmethod
    def parse(cls, text: str | Recipe) -> Recipe:
        """Parse a recipe such as "balanced256,q4". Raise `InputError` if it is malformed."""
        if isinstance(text, Recipe):
            return text
        match = _RECIPE_PATTERN.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if match is None:
            raise InputError(
                f"recipe {text!r:.60} is not METHOD DIMENSION[,ENCODING], such as 'balanced256,q4'; methods "
                f"are {', '.join(METHODS)} (no dimension), and encodings are f32, f16, int8, q4, q2, q1, pqN "
                "and bitN"
            )
        method, dimension, unsized_encoding, sized_encoding, size = match.groups()
        recipe = cls(
            method or "full",
            _parse_size(f"the dimension in recipe {text!r}", dimension),
            unsized_encoding or sized_encoding or "f32",
            _parse_size(f"the size in recipe {text!r}", size),
        )
        if recipe.encoding == "bit" and recipe.size % 8:
            raise InputError(f"recipe {text!r} has {recipe.size} bits; expected a multiple of 8")
        return recipe

    def __str__(self) -> str:
        reduction = f"{self.method}{self.width or ''}"
        return reduction if self.encoding == "f32" else f"{reduction},{self.encoding}{self.size or ''}"

    def get_output_dimension(self, dim: int) -> int:
        """Return the dimension after reduction. Raise `InputError` if it exceeds the input's `dim`."""
        if self.width > dim:
            raise InputError(
                f"recipe '{self}' keeps {self.width} dimensions, but the vectors have only {dim}"
            )
        return self.width or dim

    def code_bytes(self, dim: int) -> int:
        """Return the bytes of one code for input dimension `dim`, without a backend's overhead."""
        if self.size:
            return self.size if self.encoding == "pq" else self.size // 8
        return math.ceil(self.get_output_dimension(dim) * _BITS_PER_DIMENSION[self.encoding] / 8)


def _parse_size(name: str, digits: str | None) -> int:
    """Return `digits` as a validated integer, or 0 if the recipe omits it."""
    return limits.validate_integer(name, int(digits), 1, limits.MAX_DIMENSION) if digits else 0
