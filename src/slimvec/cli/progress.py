"""Shows progress on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from slimvec.cli.output import escape_control_characters
from slimvec.model.progress import ProgressCallback


@contextmanager
def display_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that shows each step as a bar on a terminal, or as one line otherwise."""
    console = Console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
    )
    task_ids: dict[str, TaskID] = {}

    def start_step(step: str) -> None:
        for earlier_task in bars.tasks:
            final_count = earlier_task.completed or 1
            bars.update(earlier_task.id, total=final_count, completed=final_count)
        description = escape_control_characters(step)
        task_ids[step] = bars.add_task(description, total=None)
        if not console.is_terminal:
            print(f"{description}...", file=sys.stderr)

    def update_progress(step: str, completed: int, total: int | None) -> None:
        if step not in task_ids:
            start_step(step)
        bars.update(task_ids[step], completed=completed, total=total)

    with bars if console.is_terminal else nullcontext():
        yield update_progress
