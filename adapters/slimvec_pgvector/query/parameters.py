"""Collects the parameter values of a statement while it is composed."""

from psycopg.sql import SQL, Composable


class ParameterList(list[object]):
    """The values of $1, $2, ... They are sent as text, so the driver needs no adapter for their types."""

    def bind_value(self, value: str | list[str], sql_type: str) -> Composable:
        """Append `value`, and return its parameter cast to `sql_type`, or to an array of it for a list."""
        self.append(value)
        array_suffix = "[]" if isinstance(value, list) else ""
        return SQL(f"${len(self)}::text{array_suffix}::{sql_type}{array_suffix}")
