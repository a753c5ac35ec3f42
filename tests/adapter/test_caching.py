import pytest

from slimvec.adapter import CachedValue, CacheGroup, run_sync

LONG_TTL_SECONDS = 3600


async def increment(value):
    return value + 1


@pytest.mark.parametrize(
    ("ttl_seconds", "refresh", "expected"),
    [(LONG_TTL_SECONDS, False, [1, 1]), (LONG_TTL_SECONDS, True, [1, 2]), (0, False, [1, 2])],
)
def test_value_is_reloaded_only_if_expired_or_refreshed(ttl_seconds, refresh, expected):
    cached = CachedValue(0, ttl_seconds)
    assert [run_sync(cached.get(increment, refresh=refresh)) for _ in range(2)] == expected


def test_value_invalidation_does_not_affect_its_group():
    group = CacheGroup()
    first, second = (CachedValue(0, LONG_TTL_SECONDS, group) for _ in range(2))
    run_sync(first.get(increment))
    run_sync(second.get(increment))
    first.invalidate()
    assert (first.is_expired, second.is_expired) == (True, False)


def test_group_invalidation_during_load_expires_loaded_value():
    group = CacheGroup()
    cached = CachedValue(0, LONG_TTL_SECONDS, group)

    async def invalidate_and_increment(value):
        group.invalidate()
        return value + 1

    assert run_sync(cached.get(invalidate_and_increment)) == 1
    assert cached.is_expired
