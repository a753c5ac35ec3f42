"""Compares stored text with times. Parsing is slow, so only text near an operand is parsed."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from slimvec.model.filters import Compare, In
from slimvec.model.instants import INSTANT_PATTERN, Instant
from slimvec_pgvector.query.parameters import ParameterList
from slimvec_pgvector.sql import FALSE, compose_fragment, compose_statement, validate_text

ANCHORED_INSTANT_PATTERN = f"^{INSTANT_PATTERN}$"
_MAX_DATE_SHIFT_DAYS = 2  # between a time's UTC date and its text: an offset, plus a leap second


class TextWindow(NamedTuple):
    """Outside [start, end), a time's text order relative to the operands equals its time order."""

    start: str
    end: str


def compute_text_window(instants: Sequence[Instant]) -> TextWindow:
    """Return the range of the texts that can spell one of `instants`."""
    first_day = min(instants).to_datetime().toordinal() - _MAX_DATE_SHIFT_DAYS
    end_day = max(instants).to_datetime().toordinal() + _MAX_DATE_SHIFT_DAYS + 1
    return TextWindow(
        date.fromordinal(first_day).isoformat() if first_day > 0 else "0000",
        date.fromordinal(end_day).isoformat() if end_day <= date.max.toordinal() else "9999-99",
    )


def build_time_condition(
    where: In | Compare, instants: Sequence[Instant], text: Composable, params: ParameterList
) -> Composable:
    """Return the condition on `text`. Text that is not a time is compared in its own collation."""
    window = compute_text_window(instants)
    start, end = params.bind_value(window.start, "text"), params.bind_value(window.end, "text")
    times = [instant.to_datetime().isoformat() for instant in instants]
    plain_text = compose_fragment(t'({text} COLLATE "C")')
    is_time = compose_fragment(t"{plain_text} ~ {params.bind_value(ANCHORED_INSTANT_PATTERN, 'text')}")
    is_near_time = compose_fragment(t"{plain_text} >= {start} AND {plain_text} < {end} AND {is_time}")
    time = compose_statement("parse_instant", text=plain_text)
    otherwise: Composable = FALSE
    # The range conditions are redundant, but a B-tree index can serve them.
    if isinstance(where, In):
        text_range = compose_fragment(t"{text} >= {start} AND {text} < {end}")
        comparison = compose_fragment(t"{time} = ANY ({params.bind_value(times, 'timestamptz')})")
    else:
        operator = SQL(where.operator)
        text_range = compose_fragment(
            t"{text} >= {start}" if where.operator.startswith(">") else t"{text} < {end}"
        )
        comparison = compose_fragment(t"{time} {operator} {params.bind_value(times[0], 'timestamptz')}")
        if where.text_bound is None:
            otherwise = is_time
        else:
            otherwise = compose_fragment(
                t"{text} {operator} {params.bind_value(validate_text(where.text_bound), 'text')}"
            )
    return compose_fragment(
        t"({text_range} AND CASE WHEN {is_near_time} THEN {comparison} ELSE {otherwise} END)"
    )
