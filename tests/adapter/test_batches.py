import threading

import pytest

from slimvec.adapter import Audit, WaitPolicy, audit_batches, get_wait_policy, map_batches
from slimvec.adapter.waiting import use_wait_policy

TIMEOUT_SECONDS = 30


def test_results_are_in_batch_order():
    second_batch_done = threading.Event()

    def process_batch(batch):
        if batch == 0:
            assert second_batch_done.wait(TIMEOUT_SECONDS)
        second_batch_done.set()
        return batch

    assert list(map_batches([process_batch] * 2, range(9))) == list(range(9))


def test_worker_gets_next_batch_only_after_its_result_is_yielded():
    started_batches = []
    for index, _ in enumerate(map_batches([started_batches.append] * 3, range(30))):
        assert len(started_batches) <= index + 3
    assert sorted(started_batches) == list(range(30))


def test_workers_inherit_wait_policy():
    with use_wait_policy(WaitPolicy(lock_timeout=7)):
        assert list(map_batches([lambda _: get_wait_policy().lock_timeout] * 2, range(3))) == [7, 7, 7]


def test_single_worker_runs_in_calling_thread():
    assert list(map_batches([lambda _: threading.get_ident()], [0])) == [threading.get_ident()]


def test_worker_exception_is_raised_after_earlier_results():
    results = map_batches([lambda batch: 1 / batch] * 2, [1, 0, 2])
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_audit_counts_are_summed():
    assert audit_batches(lambda batch: Audit(batch, 1, 2), [3, 4]) == Audit(7, 2, 4)
