import numpy as np
import pytest

from slimvec.contract.fixtures import compute_recall


@pytest.mark.slow
def test_target_holds_at_every_k_with_skewed_norms(db):
    generator = np.random.default_rng(0)
    vectors = (np.abs(generator.standard_normal((2600, 256))) * generator.lognormal(0, 1, (2600, 1))).astype(
        np.float32
    )
    vectors, queries = vectors[:2500], vectors[2500:]
    with db.open(dim=256, metric="dot") as docs:
        docs.upsert(range(2500), vectors)
        assert docs.shrink().switched
        for k in (1, 10, 30, 100, 400, 1000):
            assert (
                compute_recall(
                    "dot", docs.search_batch(queries[:30], k), queries[:30], range(2500), vectors, k
                )
                >= 0.98
            )
