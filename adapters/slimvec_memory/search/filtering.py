"""Evaluates a filter on the field index, and on the payloads where the index cannot decide."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from slimvec.errors import InputError
from slimvec.model import filters
from slimvec.model.arrays import BoolArray, Int64Array
from slimvec.model.filters import And, Compare, Filter, HasId, In, Missing, Not, Operand, Or
from slimvec.model.instants import Instant, parse_instant
from slimvec_memory.index import fields
from slimvec_memory.index.fields import IndexValue, PayloadParser, ValueRange, encode_value
from slimvec_memory.storage.statements import SqlRow, decode_id, encode_id, select_in

# One string of slots is much cheaper to fetch than one Python tuple for each slot.
_SELECT_FIELD_SLOTS = "SELECT group_concat(slot) FROM fields WHERE name = ?"
_SELECT_ID_SLOTS = "SELECT group_concat(slot) FROM rows WHERE id IN"


@dataclass(frozen=True)
class FilterEvaluator:
    """Computes masks over the slots, within one read transaction."""

    db: sqlite3.Connection
    live_mask: BoolArray
    parse_payload: PayloadParser
    is_index_current: bool  # an older index has no entries for objects, and indexes times as plain text

    def compute_mask(self, where: Filter) -> BoolArray:
        """Return which slots hold a row that matches `where`."""
        match where:
            case And(parts):
                comparisons = [part for part in parts if isinstance(part, Compare)]
                if len(comparisons) == len(parts) > 1 and self._is_single_range(comparisons):
                    return self._match_comparisons(where, comparisons)
                return reduce(np.logical_and, map(self.compute_mask, parts), self.live_mask)
            case Or(parts):
                return reduce(np.logical_or, map(self.compute_mask, parts), np.zeros_like(self.live_mask))
            case Not(part):
                return self.live_mask & ~self.compute_mask(part)
            case Missing(field):
                mask = self.live_mask & ~self._select_field(field)
                if not self.is_index_current:
                    self.evaluate_payloads(where, np.flatnonzero(mask), mask)
                return mask
            case HasId(ids):
                return self._build_mask(select_in(self.db, _SELECT_ID_SLOTS, list(map(encode_id, ids))))
            case In(field, operands):
                mask = self._select_values(field, list(map(encode_value, operands)))
                self.evaluate_payloads(where, self._find_undecided_slots(field, operands), mask)
                return mask
            case Compare():
                return self._match_comparisons(where, [where])

    def evaluate_payloads(self, where: Filter, slots: Int64Array, mask: BoolArray) -> None:
        """Set `mask` at `slots` from the rows' payloads, without the index. A free slot does not match."""
        if not len(slots):
            return
        mask[slots] = False
        statement = "SELECT slot, id, payload FROM rows WHERE slot IN (SELECT value FROM json_each(?))"
        for slot, encoded_id, payload_json in self.db.execute(statement, (str(slots.tolist()),)):
            mask[slot] = filters.matches_filter(
                where, decode_id(encoded_id), self.parse_payload(payload_json)
            )

    def _is_single_range(self, comparisons: Sequence[Compare]) -> bool:
        """Whether one value must satisfy all `comparisons`. In a list, different elements can."""
        if len({(part.field, filters.get_scalar_type(part.bound)) for part in comparisons}) > 1:
            return False
        statement = "SELECT 1 FROM fields WHERE name = ? AND value = ? LIMIT 1"
        return not self.db.execute(
            statement, (comparisons[0].field, fields.MULTIPLE_VALUES_MARKER)
        ).fetchone()

    def _match_comparisons(self, where: Filter, comparisons: Sequence[Compare]) -> BoolArray:
        """Evaluate `where`, the conjunction of `comparisons`, which have the same field and type."""
        slot_lists: list[SqlRow] = []
        for value_range, encoded_bounds in _encode_bounds(comparisons).items():
            slot_lists += self._select_range(comparisons, encoded_bounds, value_range)
        mask = self._build_mask(slot_lists)
        bounds = [part.bound for part in comparisons]
        self.evaluate_payloads(where, self._find_undecided_slots(comparisons[0].field, bounds), mask)
        return mask

    def _find_undecided_slots(self, field: str, operands: Sequence[Operand]) -> Int64Array:
        """Return the slots for which the index cannot compare `field` with `operands`."""
        if not self.is_index_current and any(map(_is_time, operands)):
            return np.flatnonzero(self._select_field(field))
        numbers = [value for value in operands if type(value) is not bool and isinstance(value, int | float)]
        if not numbers:
            return np.empty(0, np.int64)
        # Distinct large integers can round to the same float.
        rounded = [float(number) for number in numbers if number >= fields.MIN_ROUNDED_INTEGER]
        return np.flatnonzero(self._select_values(field, [fields.UNINDEXED_NUMBERS_MARKER, *rounded]))

    def _select_field(self, field: str) -> BoolArray:
        return self._build_mask(self.db.execute(_SELECT_FIELD_SLOTS, (field,)))

    def _select_values(self, field: str, values: Sequence[IndexValue]) -> BoolArray:
        return self._build_mask(select_in(self.db, f"{_SELECT_FIELD_SLOTS} AND value IN", values, field))

    def _select_range(
        self, comparisons: Sequence[Compare], bounds: Sequence[IndexValue], value_range: ValueRange
    ) -> list[SqlRow]:
        operators: list[str] = [part.operator for part in comparisons]
        parameters = [comparisons[0].field, *bounds]
        # SQLite seeks with one bound for each side, so the type's limit is added only to an open side.
        for operator, limit in (("<", value_range.end), (">=", value_range.start)):
            if not any(part.operator[0] == operator[0] for part in comparisons):
                operators.append(operator)
                parameters.append(limit)
        conditions = "".join(f" AND value {operator} ?" for operator in operators)
        return self.db.execute(_SELECT_FIELD_SLOTS + conditions, parameters).fetchall()

    def _build_mask(self, slot_lists: Iterable[SqlRow]) -> BoolArray:
        mask = np.zeros_like(self.live_mask)
        for (slots,) in slot_lists:
            if slots:
                mask[np.fromstring(slots, np.int64, sep=",")] = True
        return mask


def _encode_bounds(comparisons: Sequence[Compare]) -> dict[ValueRange, Sequence[IndexValue]]:
    """Return the bounds of `comparisons` for each range of the index that can hold a match."""
    bounds = [part.bound for part in comparisons]
    texts = [text for part in comparisons for text in (part.bound, part.text_bound) if isinstance(text, str)]
    if (max_length := max(map(len, texts), default=0)) >= fields.MAX_STRING_LENGTH:
        raise InputError(
            f"a bound on {comparisons[0].field!r} has {max_length} characters; "
            f"the limit is {fields.MAX_STRING_LENGTH - 1}"
        )
    if isinstance(bounds[0], str):
        time_texts = [fields.TIME_TEXT_PREFIX + text.encode() for text in texts]
        return {fields.TEXT_RANGE: texts, fields.TIME_TEXT_RANGE: time_texts}
    encoded_bounds = list(map(encode_value, bounds))
    if not isinstance(bounds[0], Instant):
        return {fields.NUMBER_RANGE: encoded_bounds}
    if len(texts) < len(comparisons):  # a date or datetime bound matches only times
        return {fields.INSTANT_RANGE: encoded_bounds}
    return {fields.INSTANT_RANGE: encoded_bounds, fields.TEXT_RANGE: texts}


def _is_time(value: Operand) -> bool:
    return isinstance(value, Instant) or (isinstance(value, str) and parse_instant(value) is not None)
