"""Explicit JSON keys for stored formats and reports, so that renaming a field changes neither."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

_attributes_by_key: dict[type, dict[str, str]] = {}


def declare_json_keys[T: type](keys: str, **renamed: str) -> Callable[[T], T]:
    """Declare a dataclass's JSON keys: the space-separated `keys`, and `renamed` as key="attribute"."""

    def register_class(cls: T) -> T:
        attributes = {key: key for key in keys.split()} | renamed
        field_names = {field.name for field in fields(cls)}
        if mismatched := field_names.symmetric_difference(attributes.values()):
            raise TypeError(f"the JSON keys of {cls.__name__} differ from its fields in {sorted(mismatched)}")
        _attributes_by_key[cls] = attributes
        return cls

    return register_class


def serialize_object(instance: object) -> dict[str, Any]:
    """Return an instance of a declared class as plain data."""
    attributes = _attributes_by_key[type(instance)]
    return {key: _serialize_value(getattr(instance, name)) for key, name in attributes.items()}


def deserialize_object[T](cls: type[T], data: Mapping[str, Any]) -> T:
    """Create a `cls` from `data`, whose nested objects are already deserialized. Absent keys use defaults."""
    attributes = _attributes_by_key[cls]
    return cls(**{attributes[key]: value for key, value in data.items()})


def _serialize_value(value: object) -> object:
    if type(value) in _attributes_by_key:
        return serialize_object(value)
    if isinstance(value, dict):
        return {key: _serialize_value(element) for key, element in value.items()}
    if isinstance(value, list):
        return [_serialize_value(element) for element in value]
    if isinstance(value, tuple):
        return tuple(_serialize_value(element) for element in value)
    return value
