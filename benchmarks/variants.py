"""Variants of an embedding set on which synthetic queries tend to be easier than real ones."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric, normalize_rows

PATCH_SIZE = 8


class Dataset(NamedTuple):
    """Documents (n, D), and queries (m, D) that are not among them."""

    documents: Float32Array
    queries: Float32Array
    metric: Metric = "cosine"


def create_near_copies(dataset: Dataset, copy_count: int, noise: float, row_count: int, seed: int) -> Dataset:
    """Store some documents `copy_count` times each. `noise` is the norm of each copy's perturbation."""
    random = np.random.default_rng(seed)
    originals = random.permutation(dataset.documents)[: row_count // copy_count]
    copies = np.repeat(originals, copy_count, axis=0)
    copies += noise * normalize_rows(random.standard_normal(copies.shape, np.float32))
    return dataset._replace(documents=random.permutation(normalize_rows(copies)))


def add_distant_cluster(dataset: Dataset, other_model: Dataset, fraction: float, seed: int) -> Dataset:
    """Add documents of `other_model`, which has the same dimension. Only its queries are returned."""
    random = np.random.default_rng(seed)
    cluster = random.permutation(other_model.documents)[: round(fraction * len(dataset.documents))]
    return Dataset(random.permutation(np.concatenate([dataset.documents, cluster])), other_model.queries)


def skew_norms(dataset: Dataset, metric: Metric, sigma: float, seed: int) -> Dataset:
    """Give the documents log-normal norms."""
    norms = np.random.default_rng(seed).lognormal(0, sigma, (len(dataset.documents), 1))
    return Dataset((dataset.documents * norms).astype(np.float32), dataset.queries, metric)


def create_image_patches(row_count: int, query_count: int, seed: int) -> Dataset:
    """Cut 8 × 8 patches of 8-bit gray values from scikit-learn's two sample photographs."""
    from sklearn.datasets import load_sample_images

    images = np.stack(load_sample_images().images).mean(axis=3).round().astype(np.float32)
    windows = sliding_window_view(images, (PATCH_SIZE, PATCH_SIZE), axis=(1, 2))[:, ::4, ::4]
    patches = np.random.default_rng(seed).permutation(windows.reshape(-1, PATCH_SIZE**2))
    return Dataset(patches[query_count : query_count + row_count], patches[:query_count], "l2")
