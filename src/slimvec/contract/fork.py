"""A collection that was opened before a fork works in every process."""

import multiprocessing
import os
import time

import pytest

from slimvec.api.collection import Collection
from slimvec.contract.fixtures import POPULATED_ROW_COUNT, ContractFixtures, Location, create_embeddings

WORKER_COUNT = 3
SEARCHES_PER_WORKER = 30
TIMEOUT_SECONDS = 60
VECTORS = create_embeddings(POPULATED_ROW_COUNT)


def run_worker(docs: Collection, worker_index: int) -> None:
    """Search for rows that no other worker searches for, write one row, and close the collection."""
    first_id = worker_index * SEARCHES_PER_WORKER
    for row_id in range(first_id, first_id + SEARCHES_PER_WORKER):
        hits = docs.search(VECTORS[row_id], 1)
        assert [(hit.id, hit.payload) for hit in hits] == [(row_id, {"n": row_id})]
    new_id = POPULATED_ROW_COUNT + worker_index
    docs.upsert([new_id], create_embeddings(1, worker_index + 1), [{"worker": worker_index}])
    docs.close()


class ForkContract(ContractFixtures):
    @pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")
    @pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
    def test_forked_workers_receive_their_own_results(
        self, populated_docs: Collection, location: Location
    ) -> None:
        if not isinstance(location["target"], str | os.PathLike) or location["target"] == ":memory:":
            pytest.skip("the target is in memory, or is a client object that the caller owns")
        docs, last_id = populated_docs, POPULATED_ROW_COUNT - 1
        assert docs.search(VECTORS[last_id], 1)[0].id == last_id
        context = multiprocessing.get_context("fork")
        workers = [context.Process(target=run_worker, args=(docs, index)) for index in range(WORKER_COUNT)]
        deadline = time.monotonic() + TIMEOUT_SECONDS
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))
            worker.kill()
            worker.join()
        assert [worker.exitcode for worker in workers] == [0] * WORKER_COUNT
        assert docs.search(VECTORS[last_id], 1)[0].id == last_id
        written_rows = docs.get(range(POPULATED_ROW_COUNT, POPULATED_ROW_COUNT + WORKER_COUNT))
        assert [row.payload for row in written_rows] == [{"worker": index} for index in range(WORKER_COUNT)]
