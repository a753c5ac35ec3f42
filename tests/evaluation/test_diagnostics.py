import numpy as np
import pytest

import slimvec


def test_harmed_slice_is_flagged_and_has_worst_query(labeled_data):
    queries = labeled_data.queries.copy()
    # Moves the signal of these queries out of the coordinates that truncate128 keeps.
    queries[:25, :128] = labeled_data.queries[275:, :128] * 0.1
    slices = {"tail": range(25), "rest": range(25, 300)}
    report = slimvec.tune(labeled_data.vectors, queries, 0.9, recipes="truncate128", slices=slices)
    harmed_names = [result.name for result in report.detailed.harmed_slices]
    assert [name for name in harmed_names if "automatic" not in name] == ["tail"]
    assert any("harms the slice “tail”" in note for note in report.notes)
    worst_query = report.worst_queries[0]
    true_neighbors = np.argsort(-labeled_data.vectors @ queries[worst_query.query_id])
    assert worst_query.query_id < 25
    assert all(true_neighbors[neighbor.rank - 1] == neighbor.id for neighbor in worst_query.missed_neighbors)


@pytest.mark.slow
def test_near_tie_slice_has_lower_one_pass_recall(report):
    assert report.recommended.slices[-1].recall_one_pass < report.recommended.recall_one_pass


@pytest.fixture(scope="module")
def noise_report():
    noise = np.random.default_rng(0).standard_normal((2000, 64))
    return slimvec.tune(noise, k=1, recall=0.9, recipes="truncate16")


def test_noise_has_flat_spectrum(noise_report):
    assert noise_report.spectrum.flat and "flat" in noise_report.spectrum.verdict


def test_synthetic_query_excludes_its_source_row(noise_report):
    assert noise_report.candidates[0].recall_one_pass < 0.1
    assert not noise_report.measured and "estimated" in noise_report.notes[-1]


@pytest.mark.slow
def test_ordinary_model_is_neither_matryoshka_nor_flat(report):
    assert not report.matryoshka.trained and not report.spectrum.flat


def test_variance_ordered_coordinates_are_detected_as_matryoshka(labeled_data):
    vectors = labeled_data.vectors
    _, ascending_axes = np.linalg.eigh(vectors.T @ vectors)
    assert slimvec.tune(vectors @ ascending_axes[:, ::-1], recipes="truncate128").matryoshka.trained


@pytest.mark.slow
def test_recall_increases_with_training_rows(report):
    assert report.fit_sizes[0].recall_one_pass < report.fit_sizes[-1].recall_one_pass
