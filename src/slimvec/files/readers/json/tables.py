"""Extracts the rows of JSON tables: arrays of rows, objects of columns, and pandas' layouts."""

from collections.abc import Iterator

from slimvec.errors import InputError
from slimvec.files.parsing.columns import PANDAS_INDEX_NAME, ColumnOptions, is_id_name, is_likely_vector
from slimvec.files.parsing.vectors import infer_text_dimension

type JsonObject = dict[str, object]

_SPLIT_LAYOUT_KEYS = ("columns", "data", "index")


def infer_json_dimension(value: object) -> int:
    """Return the dimension of the vector that `value` appears to be, or 0."""
    if isinstance(value, str):
        return infer_text_dimension(value) if value.startswith("[") else 0
    return len(value) if isinstance(value, list) and any(type(item) in (int, float) for item in value) else 0


def extract_rows(value: object, options: ColumnOptions, *, is_document: bool) -> Iterator[object] | None:
    """Return the rows that `value` holds, or None if it is a single row.

    `is_document` is whether `value` is the file's only value. Only then may it be a wrapper of its rows.
    """
    if isinstance(value, list):
        return iter(value) if not value or isinstance(value[0], dict | list) else None
    if not isinstance(value, dict):
        return None
    if _is_split_layout(value, is_document=is_document):
        return _iterate_split_rows(value["columns"], value["data"], value.get("index"), options)
    if row_count := _count_column_rows(value, options):
        return _iterate_column_rows(value, row_count, options)
    if not is_document or any(map(infer_json_dimension, value.values())):
        return None
    if value and all(isinstance(item, dict) for item in value.values()):
        raise InputError(
            'the file is a JSON object of objects, as pandas writes with orient="columns" or "index"; '
            'expected one object for each row, as with orient="records"'
        )
    arrays: list[list[JsonObject]] = [item for item in value.values() if _is_list_of(item, dict)]
    if len(arrays) != 1:
        return None
    schema = value.get("schema")
    if isinstance(schema, dict) and schema.get("primaryKey") == ["index"]:  # pandas' orient="table"
        return (_add_index_as_id(row, row.pop("index", None), options) for row in arrays[0])
    return iter(arrays[0])


def _is_split_layout(value: JsonObject, *, is_document: bool) -> bool:
    """Return whether `value` is pandas' orient="split", rather than a row with fields of the same names."""
    if not isinstance(value.get("columns"), list) or not _is_list_of(value.get("data"), list):
        return False
    other_values = [item for name, item in value.items() if name not in _SPLIT_LAYOUT_KEYS]
    return not other_values or (is_document and not any(map(infer_json_dimension, other_values)))


def _is_list_of(value: object, item_type: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, item_type) for item in value)


def _is_id_field(name: str, options: ColumnOptions) -> bool:
    return is_id_name(name) if options.id_column is None else name.casefold() == options.id_column.casefold()


def _is_vector_field(name: str, dimension: int, options: ColumnOptions) -> bool:
    if options.vector_column is None:
        return is_likely_vector(name, dimension)
    return name.casefold() == options.vector_column.casefold()


def _count_column_rows(value: JsonObject, options: ColumnOptions) -> int:
    """Return the row count of an object of columns, or 0 if `value` is one row."""
    lists = {name: item for name, item in value.items() if isinstance(item, list) and item}
    matrices = {name: dimension for name in lists if (dimension := infer_json_dimension(lists[name][0]))}
    if not matrices:
        return 0
    vector_names = [name for name in matrices if _is_vector_field(name, matrices[name], options)]
    vector_name = vector_names[0] if vector_names else next(iter(matrices))
    row_count = len(lists[vector_name])
    if id_names := [name for name in value if _is_id_field(name, options)]:
        return row_count if all(name in lists for name in id_names) else 0
    # Without ids, a flat list of numbers is either a payload column or the vector of a single row.
    flat_list_lengths = {name: len(item) for name, item in lists.items() if infer_json_dimension(item)}
    has_own_vector = any(
        not vector_names or length != row_count or _is_vector_field(name, 0, options)
        for name, length in flat_list_lengths.items()
    )
    return 0 if has_own_vector else row_count


def _iterate_column_rows(value: JsonObject, row_count: int, options: ColumnOptions) -> Iterator[JsonObject]:
    """Yield a row for each index. As in `.npz`, a field without a value for each row is not a column."""
    lists = {name: item for name, item in value.items() if isinstance(item, list)}
    for name, items in lists.items():
        if len(items) != row_count and _is_id_field(name, options):
            raise InputError(
                f"field {name!r} has {len(items)} ids; expected one for each of {row_count} vectors"
            )
    table = {name: items for name, items in lists.items() if len(items) == row_count}
    for cells in zip(*table.values(), strict=True):
        yield dict(zip(table, cells, strict=True))


def _iterate_split_rows(
    names: list[object], rows: list[list[object]], index: object, options: ColumnOptions
) -> Iterator[JsonObject]:
    """Yield the rows of pandas' orient="split"."""
    if isinstance(index, list) and len(index) != len(rows):
        raise InputError(f"field 'index' has {len(index)} values; expected one for each of {len(rows)} rows")
    field_names = list(map(str, names))
    for row_index, cells in enumerate(rows):
        if len(cells) != len(field_names):
            raise InputError(f"row {row_index} has {len(cells)} values; expected {len(field_names)}")
        row = dict(zip(field_names, cells, strict=True))
        yield _add_index_as_id(row, index[row_index], options) if isinstance(index, list) else row


def _add_index_as_id(row: JsonObject, index: object, options: ColumnOptions) -> JsonObject:
    """Return `row` with pandas' index as its id, unless it has an id field."""
    return row if any(_is_id_field(name, options) for name in row) else {PANDAS_INDEX_NAME: index} | row
