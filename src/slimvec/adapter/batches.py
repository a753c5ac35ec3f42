"""Runs a backfill or an audit over batches of rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import cycle

from slimvec.model.reports import Audit


def map_batches[Batch, Result](
    workers: Sequence[Callable[[Batch], Result]], batches: Iterable[Batch]
) -> Iterator[Result]:
    """Process `batches` in parallel, and yield the results in batch order, so that a cursor can be saved.

    A worker processes one batch at a time, so it can own a connection. Workers inherit the caller's wait
    policy, and a single worker runs in the calling thread. Closing the iterator waits for running batches.
    """
    if len(workers) == 1:
        yield from map(workers[0], batches)
        return
    with ThreadPoolExecutor(len(workers), "slimvec-backfill") as executor:
        running: deque[Future[Result]] = deque()
        for worker, batch in zip(cycle(workers), batches, strict=False):
            if len(running) == len(workers):
                yield running.popleft().result()  # the previous batch of `worker`
            running.append(executor.submit(copy_context().run, worker, batch))
        for future in running:
            yield future.result()


def audit_batches[Batch](audit_batch: Callable[[Batch], Audit], batches: Iterable[Batch]) -> Audit:
    """Call `audit_batch` on each batch, and return the total counts."""
    return sum(map(audit_batch, batches), Audit())
