"""Parses Hive partition directories, such as `lang=en`, into payload fields."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from slimvec.files.parsing.column_types import ColumnType
from slimvec.model.rows import Payload

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_partition_name(directory_name: str) -> bool:
    """Return whether `directory_name` has the form `key=value`."""
    return "=" in directory_name


def parse_partition_payloads(relative_paths: Sequence[Path]) -> list[Payload]:
    """Return the payload fields that the directories of each path specify, with one type for each key."""
    partitions = list(map(_parse_partition, relative_paths))
    types: defaultdict[str, ColumnType] = defaultdict(ColumnType)
    for partition in partitions:
        for key, text in partition.items():
            types[key].observe_cell(text)
    return [
        {key: types[key].convert_cell(text) for key, text in partition.items()} for partition in partitions
    ]


def _parse_partition(relative_path: Path) -> dict[str, str | None]:
    partition = {}
    for directory_name in relative_path.parent.parts:
        key, _, text = directory_name.partition("=")
        partition[unquote(key)] = None if text == _NULL_PARTITION else unquote(text)
    return partition
