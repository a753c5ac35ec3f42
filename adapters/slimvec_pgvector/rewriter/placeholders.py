"""Converts a driver's %s and %(name)s placeholders to PostgreSQL's $1, and back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from slimvec_pgvector.rewriter.errors import UnsupportedStatementError
from slimvec_pgvector.rewriter.parser import nodes, postgast

type DriverParameters = Any  # a sequence, a mapping or None, passed through to the application's driver

_PLACEHOLDER = re.compile(r"%(?:\((?P<name>[^)]+)\))?(?P<format>.)", re.DOTALL)


class Placeholder(NamedTuple):
    key: int | str  # the index or name of the caller's parameter
    format: str  # psycopg's s, b or t


@dataclass(frozen=True)
class NumberedStatement:
    """A statement with $n parameters. `placeholders[n - 1]` is the driver's placeholder for $n."""

    text: str
    placeholders: tuple[Placeholder, ...] | None  # None if the driver sends the text unchanged

    @classmethod
    def from_driver_text(cls, statement: str, *, is_pyformat: bool) -> NumberedStatement:
        """Number the placeholders of `statement`, if `is_pyformat` says that it has %s ones."""
        if not is_pyformat:
            return cls(statement, None)
        numbers: dict[Placeholder, int] = {}
        occurrence_count = 0

        def replace_placeholder(match: re.Match[str]) -> str:
            nonlocal occurrence_count
            if match[0] == "%%":
                return "%"
            if match["format"] not in "sbt":
                raise UnsupportedStatementError(f"it has the placeholder {match[0]!r}")
            occurrence_count += 1
            placeholder = Placeholder(match["name"] or len(numbers), match["format"])
            return f" ${numbers.setdefault(placeholder, len(numbers) + 1)} "

        text = _PLACEHOLDER.sub(replace_placeholder, statement)
        has_mixed_styles = len({type(placeholder.key) for placeholder in numbers}) > 1
        if len(_find_parameter_spans(text)) != occurrence_count or has_mixed_styles:
            raise UnsupportedStatementError("its placeholders mix styles, or are inside quotes or comments")
        return cls(text, tuple(numbers))

    def restore_placeholders(self, text: str) -> str:
        """Convert the $n parameters of `text` for the driver. They are named, because some now repeat."""
        if self.placeholders is None:
            return text
        encoded, parts, offset = text.encode(), [], 0
        for start, end in _find_parameter_spans(text):
            placeholder = self.placeholders[int(encoded[start + 1 : end]) - 1]
            parts.append(encoded[offset:start].decode().replace("%", "%%"))
            parts.append(f"%({placeholder.key}){placeholder.format}")
            offset = end
        parts.append(encoded[offset:].decode().replace("%", "%%"))
        return "".join(parts)

    def convert_parameters(self, params: DriverParameters) -> DriverParameters:
        """Return the caller's `params` for a text from `restore_placeholders`."""
        if not self.placeholders:
            return params
        is_named = isinstance(self.placeholders[0].key, str)
        if is_named != isinstance(params, Mapping) or (
            not is_named and len(params) != len(self.placeholders)
        ):
            raise UnsupportedStatementError("its parameters do not match its placeholders")
        return params if is_named else {str(index): value for index, value in enumerate(params)}

    def get_parameter(self, params: DriverParameters, number: int) -> Any:
        """Return the caller's value for $number."""
        return params[number - 1 if self.placeholders is None else self.placeholders[number - 1].key]


def _find_parameter_spans(text: str) -> list[tuple[int, int]]:
    """Return the byte range of each $n token."""
    return [(token.start, token.end) for token in postgast.scan(text).tokens if token.token == nodes.PARAM]
