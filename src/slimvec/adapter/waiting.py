"""Polling with backoff, and the timeout for waits on other database clients."""

import math
import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from slimvec.errors import BackendError, InputError
from slimvec.model.progress import ProgressCallback, ignore_progress

DEFAULT_LOCK_TIMEOUT_SECONDS = 120.0
_INITIAL_POLL_INTERVAL_SECONDS = 0.05
_MAX_POLL_INTERVAL_SECONDS = 2.0
_REPORT_AFTER_SECONDS = 1.0


@dataclass(frozen=True)
class WaitPolicy:
    """How long a lifecycle step waits for other clients, and where it reports the wait."""

    lock_timeout: float = DEFAULT_LOCK_TIMEOUT_SECONDS
    progress: ProgressCallback = ignore_progress

    def __post_init__(self) -> None:
        timeout = self.lock_timeout
        if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not 0 < timeout < math.inf:
            raise InputError(f"lock_timeout is {timeout!r:.60}; expected a finite number of seconds above 0")

    def report_blocker(self, blocker: str, elapsed_seconds: float) -> None:
        """Report `blocker` as progress. Raise `BackendError` once `elapsed_seconds` exceeds the timeout."""
        if elapsed_seconds >= self.lock_timeout:
            raise BackendError(
                f"timed out after lock_timeout={self.lock_timeout:g} s (--lock-timeout) waiting for "
                f"{blocker}; run the same command again to resume"
            )
        if elapsed_seconds >= _REPORT_AFTER_SECONDS:
            self.progress(f"waiting for {blocker}", 0, None)


_current_policy: ContextVar[WaitPolicy | None] = ContextVar("slimvec_wait_policy", default=None)


def get_wait_policy() -> WaitPolicy:
    """Return the policy of the running lifecycle step. Worker threads do not inherit it."""
    return _current_policy.get() or WaitPolicy()


def is_lifecycle_step() -> bool:
    """Return whether the calling thread is running a lifecycle step, such as `shrink` or `check`."""
    return _current_policy.get() is not None


@contextmanager
def use_wait_policy(policy: WaitPolicy) -> Iterator[None]:
    """Apply `policy` to every wait in the calling thread."""
    token = _current_policy.set(policy)
    try:
        yield
    finally:
        _current_policy.reset(token)


def poll_until(condition: Callable[[], bool], *, timeout: float = math.inf) -> bool:
    """Call `condition` with exponential backoff. Return whether it held within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    interval_seconds = _INITIAL_POLL_INTERVAL_SECONDS
    while not condition():
        remaining_seconds = deadline - time.monotonic()
        if remaining_seconds <= 0:
            return False
        time.sleep(min(interval_seconds, remaining_seconds))
        interval_seconds = min(2 * interval_seconds, _MAX_POLL_INTERVAL_SECONDS)
    return True


def wait_until(condition: Callable[[], bool], describe_blocker: Callable[[], str]) -> None:
    """Wait for another client under the current `WaitPolicy`, which names it by `describe_blocker()`."""
    policy = get_wait_policy()
    start_time = time.monotonic()

    def check_condition() -> bool:
        if condition():
            return True
        policy.report_blocker(describe_blocker(), time.monotonic() - start_time)
        return False

    if not poll_until(check_condition, timeout=policy.lock_timeout):
        policy.report_blocker(describe_blocker(), math.inf)
