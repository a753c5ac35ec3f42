"""Selects the files in a directory that are parts of one set of vectors."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from slimvec.errors import InputError
from slimvec.files.formats import get_format, get_format_suffix, strip_suffixes
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.errors import format_names, translate_read_errors
from slimvec.files.partitions import is_partition_name
from slimvec.files.readers.csv.reader import CsvReader
from slimvec.files.readers.json.reader import JsonReader

_STORE_FILE_NAME = "store.sqlite"
_HIDDEN_PREFIXES = (".", "_")
_AMBIGUOUS_SUFFIXES = (".json", ".txt")  # used for parts and for metadata
_PART_STEM = re.compile(r"part[-_.].*|.*\d", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_SORT_KEY_DIGITS = 20


class _PartSchema(NamedTuple):
    """What the parts of one set have in common: the id and vector columns or, without ids, all columns."""

    dimension: int
    column_names: set[str]


def has_parts(directory: Path) -> bool:
    """Return whether `directory` is not an embedded store, and has a file that is named like a part."""
    return not _is_store(directory) and bool(_select_by_name(list(_iterate_files(directory))))


def list_parts(directory: Path, options: ColumnOptions) -> list[Path]:
    """Return the parts of `directory` in order. Raise `InputError` unless they form one set of vectors."""
    if manifest_paths := _read_hugging_face_manifest(directory):
        return manifest_paths
    files = sorted(_iterate_files(directory), key=_get_sort_key)
    parts = _select_by_name(files)
    if not parts:
        raise InputError("the directory has no vector files; specify a file, or the directory of the parts")
    parts = sorted([*parts, *_find_additional_parts(files, parts, options)], key=_get_sort_key)
    _reject_mixed_parts(parts)
    _reject_duplicate_parts(parts)
    _reject_nested_parts(directory, parts[0])
    return parts


def _iterate_files(directory: Path) -> Iterator[Path]:
    """Yield the files that are not hidden, including those in partition directories."""
    for path in directory.iterdir():
        if _is_hidden(path.name):
            continue
        if not path.is_dir():
            yield path
        elif is_partition_name(path.name):
            yield from _iterate_files(path)


def _read_hugging_face_manifest(directory: Path) -> list[Path]:
    """Return the shards that `save_to_disk` lists. Its directory may also hold caches and stale shards."""
    try:
        entries = json.loads((directory / "state.json").read_bytes())["_data_files"]
        return [directory / Path(entry["filename"]).name for entry in entries]
    except FileNotFoundError, ValueError, KeyError, TypeError:  # no manifest, or another tool's state.json
        return []


def _select_by_name(files: list[Path]) -> list[Path]:
    """Return the files with a data suffix or, if there are none, the numbered `.json` and `.txt` files."""
    readable_files = [path for path in files if get_format(path)]
    data_files = [path for path in readable_files if get_format_suffix(path) not in _AMBIGUOUS_SUFFIXES]
    if not data_files:
        return [path for path in readable_files if _PART_STEM.fullmatch(strip_suffixes(path).name)]
    # Hugging Face's `map` and `filter` write derived copies of the rows beside the shards.
    return [path for path in data_files if not path.match("cache-*.arrow")] or data_files


def _find_additional_parts(files: list[Path], parts: list[Path], options: ColumnOptions) -> Iterator[Path]:
    """Yield the other files that are numbered like `parts`, or that have their format and schema."""
    part_stems = set(map(strip_suffixes, parts))
    name_patterns = set(map(_get_name_pattern, parts))
    for path in files:
        stem = strip_suffixes(path)
        if stem in part_stems:  # a part, or its metadata file
            continue
        if _DIGITS.search(stem.name) and _get_name_pattern(path) in name_patterns:
            yield path
        elif get_format_suffix(path) in _AMBIGUOUS_SUFFIXES and _get_kind(path) == _get_kind(parts[0]):
            schema = _read_schema(path, options)
            if schema is not None and schema == _read_schema(parts[0], options):
                yield path


def _read_schema(path: Path, options: ColumnOptions) -> _PartSchema | None:
    """Return the schema of a text file, or None if it has no vectors."""
    try:
        with translate_read_errors(path):
            reader = JsonReader(path, options) if get_format(path) == "json" else CsvReader(path, options)
    except InputError:
        return None
    if not reader.dimension:
        return None
    columns = reader.columns
    other_names = columns.payload_columns if columns.id_column is None else [columns.id_column]
    return _PartSchema(reader.dimension, {name.casefold() for name in columns.vector_columns + other_names})


def _reject_mixed_parts(parts: list[Path]) -> None:
    parts_by_kind = {_get_kind(part): part for part in parts}
    if len(parts_by_kind) > 1:
        names = format_names(part.name for part in parts_by_kind.values())
        raise InputError(f"{names} are not parts of one set of vectors; specify the file to read")


def _reject_duplicate_parts(parts: list[Path]) -> None:
    parts_by_stem: dict[Path, Path] = {}
    for part in parts:
        earlier_part = parts_by_stem.setdefault(strip_suffixes(part), part)
        if earlier_part != part:
            raise InputError(
                f"{earlier_part.name!r} and {part.name!r} differ only in their suffix, so they may hold the "
                "same rows; remove or rename one"
            )


def _reject_nested_parts(directory: Path, first_part: Path) -> None:
    """Raise `InputError` if a subdirectory that is not read has a file of the same kind as `first_part`."""
    for parent, directory_names, file_names in directory.walk(follow_symlinks=True):
        directory_names[:] = [name for name in directory_names if not _is_hidden(name)]
        relative_parent = parent.relative_to(directory)
        if all(map(is_partition_name, relative_parent.parts)):
            continue
        if _is_store(parent) or (_has_query_name(parent) and not _has_query_name(first_part)):
            directory_names.clear()
            continue
        for path in _select_by_name([relative_parent / name for name in file_names if not _is_hidden(name)]):
            if _get_kind(path) == _get_kind(first_part):
                raise InputError(
                    f"{str(path)!r} is in a subdirectory that is not a key=value partition; move it beside "
                    "the other parts to read it, or start the subdirectory's name with _ to skip it"
                )


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES)


def _is_store(directory: Path) -> bool:
    return (directory / _STORE_FILE_NAME).exists()


def _has_query_name(path: Path) -> bool:
    return re.search("quer[iy]", path.name.lower()) is not None


def _get_kind(path: Path) -> tuple[str | None, bool]:
    """Return a key that differs between formats, and between documents and queries."""
    return get_format(path), _has_query_name(path)


def _get_name_pattern(path: Path) -> str:
    """Return the lower-case stem with each number replaced by 0."""
    return _DIGITS.sub("0", strip_suffixes(path).name.lower())


def _get_sort_key(path: Path) -> tuple[str, Path]:
    """Return a key that sorts `part-2` before `part-10`."""
    return _DIGITS.sub(lambda number: number[0].zfill(_SORT_KEY_DIGITS), str(path)), path
