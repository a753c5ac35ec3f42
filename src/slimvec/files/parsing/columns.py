"""Assigns the columns of a table to the id, the vector and the payload."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from slimvec.errors import InputError
from slimvec.files.parsing.errors import format_names

PANDAS_INDEX_NAME = "__index_level_0__"
UNNAMED_PREFIX = "Unnamed: "  # pandas' name for a column with a blank header

# In order of precedence. The last group is the names that pandas gives its index.
_ID_NAME_GROUPS = (
    {"id", "ids"},
    {"customid", "docid", "docids", "documentid", "corpusid", "chunkid", "pointid", "queryid", "qid", "uuid"},
    {"indexlevel0", "unnamed0"},
)
_VECTOR_NAMES = {"vector", "vectors", "vec", "embedding", "embeddings", "emb", "values"}
_MIN_LIKELY_VECTOR_DIMENSION = 16  # a shorter list under another name is usually a bounding box or tags
_COMMENT_MARKER = re.compile(r"^[#%/]+\s*")  # `np.savetxt` writes one before the first name
_NUMBERED_NAME = re.compile(r"(?P<prefix>.*?)(?P<number>[0-9]{1,5})")


class ColumnOptions(NamedTuple):
    """The columns that the user specified. None means that the column is inferred."""

    id_column: str | None
    vector_column: str | None


class ColumnAssignment(NamedTuple):
    """The columns of a table. `vector_columns` is one column of lists, or one column per dimension."""

    id_column: str | None
    vector_columns: list[str]
    payload_columns: list[str]
    dimension: int

    @property
    def has_dimension_columns(self) -> bool:
        """Whether there is one column per dimension."""
        return len(self.vector_columns) > 1


class _NumberedColumn(NamedTuple):
    number: int
    name: str


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_id_name(name: str) -> bool:
    """Return whether `name` is a conventional name of an id column."""
    return any(normalize_name(name) in group for group in _ID_NAME_GROUPS)


def is_conventional_name(name: str) -> bool:
    """Return whether `name` is a conventional name of an id or vector column."""
    return is_id_name(name) or normalize_name(name) in _VECTOR_NAMES


def is_likely_vector(name: str, dimension: int) -> bool:
    """Return whether a column's `name` or `dimension` indicates embeddings."""
    return normalize_name(name) in _VECTOR_NAMES or dimension >= _MIN_LIKELY_VECTOR_DIMENSION


def assign_columns(
    names: Sequence[str],
    options: ColumnOptions,
    *,
    list_dimensions: Mapping[str, int],
    numeric_names: Collection[str] = (),
) -> ColumnAssignment:
    """Assign the columns `names`. Raise `InputError` if the id or the vector is ambiguous or missing.

    `list_dimensions` has the columns that hold lists of numbers, and `numeric_names` those of scalars.
    """
    if len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {duplicate!r}; rename one")
    id_column = None if options.id_column is None else _resolve_name(options.id_column, names, "--id-column")
    groups = _group_numbered_columns([name for name in names if name != id_column], numeric_names)
    dimensions = dict(list_dimensions) | {label: len(group) for label, group in groups.items()}
    if options.vector_column is None:
        label = _infer_vector_label(dimensions, groups, names)
    else:
        label = _resolve_name(options.vector_column, [*groups, *names], "--vector-column")
        if label not in dimensions:
            raise InputError(f"column {label!r} holds no vectors; expected a list of numbers in each row")
    vector_columns = _list_consecutive_names(groups[label]) if label in groups else [label]
    vector_column_set = set(vector_columns)
    other_columns = [name for name in names if name not in vector_column_set]
    if id_column is None:
        id_column = _infer_id_column(other_columns)
    payload_columns = [name for name in other_columns if name != id_column]
    return ColumnAssignment(id_column, vector_columns, payload_columns, dimensions[label])


def _infer_vector_label(
    dimensions: Mapping[str, int], group_labels: Collection[str], names: Sequence[str]
) -> str:
    """Return the name of the vector column, or the label of the group of dimension columns."""
    candidates = [label for label in dimensions if label in group_labels or not is_id_name(label)]
    if not candidates:
        raise InputError(
            f"found no vectors among the columns {format_names(names)}; expected a column of number lists, "
            "or numbered columns such as dim_0, dim_1"
        )
    likely_candidates = [label for label in candidates if is_likely_vector(label, dimensions[label])]
    return _require_one_candidate(likely_candidates or candidates, "vector")


def _infer_id_column(names: Sequence[str]) -> str | None:
    for group in _ID_NAME_GROUPS:
        if candidates := [name for name in names if normalize_name(name) in group]:
            return _require_one_candidate(candidates, "id")
    return None


def _group_numbered_columns(
    names: Iterable[str], numeric_names: Collection[str]
) -> dict[str, list[_NumberedColumn]]:
    """Group the numbered columns under labels such as `dim_*`, each group sorted by number."""
    groups = defaultdict(list)
    for name in names:
        if (match := _NUMBERED_NAME.fullmatch(name)) and not name.startswith(UNNAMED_PREFIX):
            prefix = _COMMENT_MARKER.sub("", match["prefix"])
            groups[f"{prefix.casefold()}*"].append(_NumberedColumn(int(match["number"]), name))
    return {
        label: sorted(group)
        for label, group in groups.items()
        if len(group) > 1 and any(column.name in numeric_names for column in group)
    }


def _list_consecutive_names(group: list[_NumberedColumn]) -> list[str]:
    """Return the names in `group`. Raise `InputError` if their numbers have a gap."""
    for previous, column in pairwise(group):
        if column.number != previous.number + 1:
            raise InputError(
                f"column {column.name!r} follows {previous.name!r}; expected consecutive dimension numbers"
            )
    return [column.name for column in group]


def _resolve_name(requested_name: str, names: Sequence[str], option_name: str) -> str:
    """Return the one of `names` that matches exactly, or else case-insensitively."""
    if requested_name in names:
        return requested_name
    matches = [name for name in names if name.casefold() == requested_name.casefold()]
    if len(matches) != 1:
        raise InputError(f"{option_name} is {requested_name!r}; expected one of {format_names(names)}")
    return matches[0]


def _require_one_candidate(candidates: list[str], role: Literal["id", "vector"]) -> str:
    if len(candidates) > 1:
        raise InputError(
            f"the {role} could be any of {format_names(candidates)}; name one with --{role}-column"
        )
    return candidates[0]
