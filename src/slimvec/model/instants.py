"""Parses the ISO 8601 text that filters compare as a time."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

_MONTH_AND_DAY = (
    "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
)
_LEAP_YEAR = "[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00"
_DATE = f"(?!0000)(?:[0-9]{{4}}-(?:{_MONTH_AND_DAY})|(?:{_LEAP_YEAR})-02-29)"
_HOUR = "(?:[01][0-9]|2[0-3])"
_ZONE = f" ?(?:[Zz]|[+-]{_HOUR}(?::?[0-5][0-9])?)| UTC"
_SECOND = "(?:[0-5][0-9]|60)(?:[.][0-9]+)?"  # 60 is a leap second
# Python and PostgreSQL both run this pattern. It matches only valid times, so parsing after it cannot fail.
INSTANT_PATTERN = f"{_DATE}(?:[Tt ]{_HOUR}:[0-5][0-9](?::{_SECOND})?(?:{_ZONE})?)?"

_match_instant = re.compile(INSTANT_PATTERN).fullmatch
_match_date_prefix = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ]|$)").match
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_PER_SECOND = 1_000_000


@dataclass(frozen=True, order=True, slots=True)
class Instant:
    """A point in time, as microseconds since 1970-01-01T00:00:00Z."""

    microseconds: int
    is_naive: bool = field(default=False, compare=False)  # it had no offset, and was read as UTC

    @classmethod
    def from_datetime(cls, value: datetime) -> Instant:
        """Return the instant of `value`, which is in UTC if it is naive."""
        is_naive = value.utcoffset() is None
        aware = value.replace(tzinfo=UTC) if is_naive else value
        return cls((aware - _EPOCH) // _MICROSECOND, is_naive)

    def to_datetime(self) -> datetime:
        """Return the instant in UTC. Raise `OverflowError` outside the years 1 to 9999."""
        return _EPOCH + self.microseconds * _MICROSECOND


MIN_INSTANT = Instant.from_datetime(datetime.min)
MAX_INSTANT = Instant.from_datetime(datetime.max)


def parse_instant(text: str) -> Instant | None:
    """Return the instant of a stored string, or None unless it is a valid time in `INSTANT_PATTERN`."""
    if not _match_instant(text):
        return None
    time_text = text[11:].replace("UTC", "Z").replace(" ", "").upper()
    if time_text[5:8] != ":60":
        return _parse_isoformat(text[:11] + time_text)
    # `datetime` has no leap seconds. Like Qdrant and PostgreSQL, read one as the start of the next minute.
    previous = Instant.from_datetime(datetime.fromisoformat(f"{text[:16]}:59{time_text[8:]}"))
    return Instant(previous.microseconds + _MICROSECONDS_PER_SECOND, previous.is_naive)


def parse_operand_instant(text: str) -> Instant | None:
    """Like `parse_instant`, and also accept any ISO 8601 time after the date, such as `T12` or `T1200`."""
    return parse_instant(text) or (_parse_isoformat(text) if _match_date_prefix(text) else None)


def _parse_isoformat(text: str) -> Instant | None:
    try:
        return Instant.from_datetime(datetime.fromisoformat(text))
    except ValueError:
        return None
