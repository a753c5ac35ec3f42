"""How ids, payloads and slots are stored."""

import datetime

import numpy as np

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings


def test_ids_keep_their_types_and_payloads_become_json():
    ids = [7, "7", "007", 2**64 - 1]
    with slimvec.open(":memory:", dim=DIMENSION) as collection:
        collection.upsert(
            ids,
            create_embeddings(4),
            [{"day": datetime.date(2024, 1, i + 1), "n": np.int64(i)} for i in range(4)],
        )
        assert [row.id for row in collection.get(ids)] == ids
        (hit,) = collection.search(np.ones(DIMENSION), where={"day": {"$gt": datetime.date(2024, 1, 3)}})
        assert (hit.id, hit.payload) == (2**64 - 1, {"day": "2024-01-04", "n": 3})


def test_deleted_slots_are_reused(tmp_path):
    with slimvec.open(tmp_path, dim=DIMENSION) as collection:
        sizes = []
        for iteration in range(6):
            collection.upsert(
                range(1000 * iteration, 1000 * iteration + 1000), create_embeddings(1000, iteration)
            )
            collection.delete(range(1000 * iteration, 1000 * iteration + 1000))
            sizes.append((tmp_path / "vectors.bin").stat().st_size)
    assert len(set(sizes)) == 1
