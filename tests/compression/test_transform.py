import dataclasses
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

import slimvec
from slimvec import Transform
from slimvec.compression import quantizers
from slimvec.contract.fixtures import compute_exact_scores, create_embeddings
from slimvec.model.metric import select_top_k
from slimvec.sklearn import Shrinker
from slimvec.tuning.simulation import compute_ranks

RECIPES = [
    "balanced16",
    "pca16,int8",
    "whiten16,q2",
    "truncate16,f16",
    "full",
    "balanced24,bit64",
    "balanced20,pq4",
]


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
@pytest.mark.parametrize("recipe", ["balanced32", "balanced32,q4", "balanced32,bit64", "full", "truncate32"])
def test_full_dimension_transform_preserves_scores(metric, recipe):
    documents, queries = create_embeddings(500), create_embeddings(20, 1)
    transform = slimvec.fit(documents, recipe, metric=metric, queries=create_embeddings(50, 2))
    products = transform.queries(queries) @ transform.documents(documents).T
    for query, row in zip(queries, products, strict=True):
        assert transform.estimate_scores(query, row) == pytest.approx(
            compute_exact_scores(metric, query, documents), abs=1e-4
        )


@pytest.mark.slow
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_matches_scikit_learn(sample, whiten):
    documents = sample.vectors[:3000]
    reference_pca = PCA(32, whiten=whiten, svd_solver="full").fit(documents.astype(np.float64))
    expected = (
        normalize(reference_pca.transform(sample.queries[:50]))
        @ normalize(reference_pca.transform(documents)).T
    )
    for transform in (
        slimvec.fit(documents, "whiten32" if whiten else "pca32"),
        Transform.from_pca(reference_pca),
    ):
        assert transform.queries(sample.queries[:50]) @ transform.documents(documents).T == pytest.approx(
            expected, abs=1e-4
        )


def test_balanced_needs_smaller_shortlist_than_pca_and_truncation(sample):
    true_neighbors = select_top_k(sample.queries @ sample.vectors.T, 10)

    def compute_required_shortlist(recipe):
        transform = slimvec.fit(sample.vectors, recipe)
        return np.quantile(
            compute_ranks(
                transform.queries(sample.queries) @ transform.documents(sample.vectors).T, true_neighbors
            ),
            0.98,
        )

    assert (
        compute_required_shortlist("balanced128")
        < compute_required_shortlist("pca128")
        < compute_required_shortlist("truncate128")
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_fit_is_reproducible_and_round_trips_through_file(recipe, tmp_path):
    documents = create_embeddings(900)
    transform = slimvec.fit(documents, recipe)
    assert slimvec.fit(iter(np.array_split(documents, 7)), recipe).id == transform.id
    assert slimvec.fit(documents.tolist(), recipe) == transform
    assert slimvec.fit(documents, recipe, metric="dot") != transform
    transform.save(tmp_path / "t")
    loaded = Transform.load(tmp_path / "t")
    assert loaded.id == transform.id
    assert np.array_equal(loaded.documents(documents), transform.documents(documents))


def test_stream_is_sampled_uniformly():
    batches = (np.full((1000, 2), float(i)) + np.random.default_rng(i).random((1000, 2)) for i in range(100))
    assert slimvec.fit(batches, "balanced2", metric="dot").mean == pytest.approx([50, 50], abs=1)


def test_transform_is_immutable():
    transform = slimvec.fit(create_embeddings(100), "balanced8")
    with pytest.raises(dataclasses.FrozenInstanceError):
        transform.max_norm = 1
    with pytest.raises(ValueError, match="read-only"):
        transform.mean[0] = 1


@pytest.mark.parametrize("recipe", ["balanced192,pq32", "balanced256,bit512"])
def test_code_is_independent_of_batch(sample, recipe):
    transform, documents = slimvec.fit(sample.vectors[:2000], recipe), sample.vectors[:200]
    batch_result = transform.documents(documents)
    assert np.array_equal([transform.documents(document) for document in documents], batch_result)
    if transform.codebook is not None:
        encode = quantizers.ProductQuantizer(transform.codebook, aligned=True).encode
        assert np.array_equal([encode(row[None])[0] for row in batch_result], encode(batch_result))


def test_out_of_range_values_saturate():
    outlier = np.array([[1e9, -1e9]], np.float32)
    assert quantizers.encode_int8(outlier, np.array([[-1, -1], [1, 1]], np.float32)).tolist() == [[255, 0]]
    assert quantizers.encode_float16(outlier).tolist() == [[65504, -65504]]


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_identical_rows_fit_without_nan(recipe, metric):
    transform = slimvec.fit(np.ones((50, 32)), recipe, metric=metric)
    assert np.isfinite(transform.documents(create_embeddings(5))).all()
    assert np.isfinite(transform.queries(np.ones(32))).all()


STORED_TRANSFORM = slimvec.fit(create_embeddings(100), "balanced8,q2")


@settings(max_examples=300)
@given(st.integers(0, len(STORED_TRANSFORM.to_bytes()) - 1), st.integers(0, 255))
def test_corrupt_or_truncated_transform_is_rejected_or_equal(byte_index, xor_mask):
    data = bytearray(STORED_TRANSFORM.to_bytes())
    data[byte_index] ^= xor_mask
    try:
        assert Transform.from_bytes(bytes(data if xor_mask else data[:byte_index])) == STORED_TRANSFORM
    except slimvec.FormatError as error:
        assert "corrupt" in str(error)


def test_later_format_raises_format_error():
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8))
    with pytest.raises(slimvec.FormatError, match=r"format 2.*upgrade"):
        Transform.from_bytes(buffer.getvalue())


@pytest.mark.parametrize(
    ("vectors", "recipe", "message_pattern"),
    [
        (np.ones((100, 384)), "pca256", "at least 256 rows"),
        (np.ones((9, 4)), "pca8", "only 4"),
        ([], "pca2", "no vectors"),
    ],
)
def test_invalid_fit_error_names_cause(vectors, recipe, message_pattern):
    with pytest.raises(slimvec.InputError, match=message_pattern):
        slimvec.fit(vectors, recipe)


def test_shrinker_in_pipeline_matches_fit():
    documents = create_embeddings(300)
    pipeline = clone(make_pipeline(Normalizer(), Shrinker("balanced8"))).fit(documents)
    expected = slimvec.fit(documents, "balanced8")
    assert pipeline.transform(documents) == pytest.approx(expected.documents(documents), abs=1e-4)
    assert pipeline[-1].transform_queries(documents) == pytest.approx(expected.queries(documents), abs=1e-4)
