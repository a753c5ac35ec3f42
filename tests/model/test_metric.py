import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from slimvec.model.metric import multiply_matrices


@settings(max_examples=25)
@given(st.integers(1, 2), st.integers(1, 3072), st.integers(1, 1500), st.sampled_from("CF"))
def test_blocked_product_matches_matmul(row_count, dim, column_count, order):
    generator = np.random.default_rng(0)
    vectors = generator.standard_normal((row_count, dim + 700), np.float32)
    matrix = np.asarray(generator.standard_normal((dim + 700, column_count), np.float32), order=order)
    product = multiply_matrices(vectors, matrix)
    assert product.dtype == np.float32 and product.flags.c_contiguous
    np.testing.assert_allclose(product, vectors.astype(float) @ matrix, atol=1e-3)
