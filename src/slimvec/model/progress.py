"""The progress callback."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int | None], None]
"""Called with the name of the step, the amount done, and the total or None if it is unknown."""


def ignore_progress(step: str, done: int, total: int | None) -> None:
    """Discard a progress report. This is the default callback."""
