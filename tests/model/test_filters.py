from datetime import UTC, date, datetime

import pytest

from slimvec.model.filters import matches_filter, parse_filter
from slimvec.model.instants import parse_instant


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-01T12:00Z",
        "2024-05-01 14:00+02:00",
        "2024-05-01T04:00-08",
        "2024-05-01T12:00 UTC",
        "2024-05-01t12:00:00z",
        "2024-05-01T11:59:60Z",
        "2024-05-01T13:59:60.000+0200",
    ],
)
def test_time_formats_parse_to_same_instant(text):
    assert parse_instant(text).to_datetime() == datetime(2024, 5, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2024-05-01T12", "2024-05-01T12:00:00Z[UTC]", "2024-05-01_run"])
def test_non_time_text_matches_only_string_bound(text):
    assert matches_filter(parse_filter({"time": {"$gte": "2024-01-01"}}), 1, {"time": text})
    assert not matches_filter(parse_filter({"time": {"$lt": "2024-01-01"}}), 1, {"time": text})
    assert not matches_filter(parse_filter({"time": {"$gte": date(2024, 1, 1)}}), 1, {"time": text})


def test_stored_time_is_never_compared_as_text():
    payload = {"time": "2024-01-01T01:00+05:00"}
    assert not matches_filter(parse_filter({"time": {"$gte": "2024-01-01"}}), 1, payload)
    assert matches_filter(parse_filter({"time": {"$lt": "2024-01-01"}}), 1, payload)
