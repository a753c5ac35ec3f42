"""A concurrent write workload, and the lifecycle steps that the fault tests run under it."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from qdrant_client import models

from slimvec.contract.fixtures import create_embeddings
from slimvec.model.metric import normalize_rows
from slimvec_qdrant.collection.metadata import SIDE_COLLECTION_SUFFIX
from tests.qdrant.helpers import (
    create_collection,
    create_point,
    get_point_ids,
    list_code_vectors,
    wait_for_cache_expiry,
)

WORKLOAD_ROW_COUNT = 600
FIRST_RECIPE, REFIT_RECIPE = "balanced16", "pca20"
# Each step, with the (active recipe, finalized) that it ends in.
LIFECYCLE_STEPS = [
    ("shrink", {"recipe": FIRST_RECIPE}, (FIRST_RECIPE, False)),
    ("shrink", {"recipe": REFIT_RECIPE}, (REFIT_RECIPE, False)),
    ("revert", {}, (FIRST_RECIPE, False)),
    ("finalize", {}, (FIRST_RECIPE, True)),
    ("unshrink", {}, (None, False)),
]


class Workload:
    """Random writes from a drop-in and a plain client, and the rows that the collection must hold."""

    def __init__(self, qdrant, seed, **settings):
        self.name = create_collection(qdrant, vectors=create_embeddings(WORKLOAD_ROW_COUNT), **settings)
        self.plain_client = qdrant.plain_client
        self.drop_in_client = qdrant.create_drop_in_client()
        self.random = random.Random(seed)
        self.expected_rows = dict(enumerate(create_embeddings(WORKLOAD_ROW_COUNT)))
        self.mutex = threading.Lock()

    def write_random_row(self, candidate_ids=None):
        with self.mutex:
            point_id = self.random.choice(candidate_ids or range(WORKLOAD_ROW_COUNT + 50))
            client = self.random.choice([self.plain_client, self.drop_in_client])
            sample = self.random.random()
            vector = create_embeddings(1, self.random.getrandbits(30))[0]
            if sample < 0.2:
                client.delete(self.name, [point_id])
                self.expected_rows.pop(point_id, None)
                return
            if sample < 0.4 and point_id in self.expected_rows:
                self.drop_in_client.update_vectors(
                    self.name, [models.PointVectors(id=point_id, vector=vector.tolist())]
                )
            else:
                client.upsert(self.name, [create_point(point_id, vector.tolist())])
            self.expected_rows[point_id] = vector

    @contextlib.contextmanager
    def write_in_background(self):
        stop_event = threading.Event()

        def write_until_stopped():
            while not stop_event.wait(0.05):
                self.write_random_row()

        with ThreadPoolExecutor(1) as pool:
            writer_future = pool.submit(write_until_stopped)
            try:
                yield
            finally:
                stop_event.set()
            writer_future.result()

    def assert_intact(self, collection):
        with self.mutex:
            stored = {row.id: row.vector for batch in collection.adapter.scan() for row in batch}
            assert stored.keys() == self.expected_rows.keys()
            assert np.allclose(
                list(stored.values()),
                normalize_rows(np.array([self.expected_rows[row_id] for row_id in stored])),
                atol=1e-6,
            )
            for version in collection.adapter.load_state().written:
                audit = collection.adapter.audit(version, repair=False)
                assert (audit.stale, audit.orphan) == (0, 0)
            wait_for_cache_expiry()
            for point_id in list(self.expected_rows)[-5:]:
                query = self.expected_rows[point_id].tolist()
                assert get_point_ids(self.drop_in_client.query_points(self.name, query, limit=1)) == [
                    point_id
                ]


def get_lifecycle_state(collection):
    state = collection.adapter.load_state()
    return state.active and state.active.recipe, state.finalized


def needs_rerun(collection, step, expected_state):
    """Return whether to repeat `step` after a kill. A repeated shrink or revert would be a new step."""
    return step in ("finalize", "unshrink") or get_lifecycle_state(collection) != expected_state


def assert_uninstalled(qdrant):
    assert list_code_vectors(qdrant) == []
    assert not qdrant.plain_client.collection_exists(qdrant.name + SIDE_COLLECTION_SUFFIX)
    assert not qdrant.plain_client.get_collection(qdrant.name).config.metadata
