"""Fits transforms to a sample of the documents."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from slimvec.compression import quantizers
from slimvec.compression.covariance import MAX_COMPONENTS, Covariance
from slimvec.compression.transform import Transform, create_pca_transform, stack_principal_axes
from slimvec.errors import InputError
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric, compute_norms, normalize_rows, validate_metric
from slimvec.model.recipe import Recipe
from slimvec.model.rows import Id, Rows
from slimvec.model.sampling import get_sample_size, sample_rows
from slimvec.model.types import VectorsLike
from slimvec.model.validation import convert_to_array, validate_vectors

_MIN_BASIS_COLUMNS = 1024  # later columns contribute too little to a document's norm to be worth computing
# Partial whitening removes a quarter to two thirds of the misses of a graph over low-bit codes.
_WHITENING_EXPONENT = 0.125  # a coordinate is divided by this power of its variance; 0.5 is full whitening
_WHITENING_RIDGE = 0.01  # relative to the mean variance
_DOT_TRAINING_NORM_QUANTILE = 0.7
_DOT_TRAINING_NORM_TOLERANCE = 0.99  # keeps all rows if their norms are nearly equal
_INPUT_BATCH_ROWS = 4096


def fit(
    vectors: VectorsLike | Iterable[VectorsLike],
    recipe: str,
    *,
    metric: Metric = "cosine",
    queries: VectorsLike | None = None,
    seed: int = 0,
) -> Transform:
    """Fit a transform to a uniform sample of document vectors.

    Args:
        vectors: Documents of shape (n, D), or an iterable of such batches, which is read once.
        recipe: `METHOD DIMENSION[,ENCODING]`, such as "balanced256" or "pca128,int8".
        metric: The metric whose ranking the transform approximates: "cosine", "dot" or "l2".
        queries: Real queries of shape (m, D). The "balanced" method adapts to them under cosine and dot.
        seed: The seed for sampling and random rotations.

    Returns:
        An immutable `Transform`.

    Raises:
        InputError: An argument or a vector is invalid, or there are fewer rows than output dimensions.
    """
    parsed_recipe, metric = Recipe.parse(recipe), validate_metric(metric)
    sample = _sample_vectors(vectors, metric, seed)
    if queries is not None:
        queries = validate_vectors(queries, dim=sample.shape[1], metric=metric, role="query")
    return TransformFitter(sample, metric, queries, seed).fit(parsed_recipe)


class TransformFitter:
    """Fits several recipes to one sample (n, D), and caches the work that they share."""

    def __init__(self, rows: Float32Array, metric: Metric, queries: Float32Array | None, seed: int) -> None:
        self.metric: Metric = metric
        self.dim = rows.shape[1]
        self.vectors = normalize_rows(rows) if metric == "cosine" else rows
        self._queries = queries if queries is None else normalize_rows(queries)
        self._seed = seed
        # The latest result of `project_to_basis`, with its (method, basis column count).
        self._projection_cache: tuple[tuple[str, int], Float32Array] | None = None

    @cached_property
    def covariance(self) -> Covariance:
        """The sample's mean and spectrum."""
        return Covariance(self.vectors, self._seed)

    @property
    def max_components(self) -> int:
        """The largest output dimension that can be fitted."""
        return min(self.dim, len(self.vectors), MAX_COMPONENTS)

    def fit(self, recipe: Recipe) -> Transform:
        """Return the transform for `recipe`. Raise `InputError` if the sample is too small for it."""
        self._validate_component_count(recipe)
        transform = self._whiten_and_rotate_if_low_bit(self._fit_reduction(recipe))
        documents = self.transform_sample(transform)[:, : transform.code_dimension]
        return replace(
            transform,
            codebook=self._fit_quantizer(recipe, documents),
            max_norm=float(compute_norms(documents).max()),
            principal=stack_principal_axes(self.covariance.mean, self.covariance.spectrum[1].T),
        )

    def transform_sample(self, transform: Transform) -> Float32Array:
        """Apply a transform from this fitter to the sample, in float32: (n, `transform.width`)."""
        key = (transform.recipe.method, 0 if transform.basis is None else transform.basis.shape[1])
        if self._projection_cache is None or self._projection_cache[0] != key:
            self._projection_cache = (key, transform.project_to_basis(self.vectors))
        return transform.truncate_and_rotate(self._projection_cache[1])

    def _validate_component_count(self, recipe: Recipe) -> None:
        is_fitted_method = recipe.method in ("balanced", "pca", "whiten")
        component_count = recipe.get_output_dimension(self.dim) if is_fitted_method else 1
        if component_count > MAX_COMPONENTS:
            raise InputError(
                f"recipe '{recipe}' fits {component_count:,} dimensions; the limit is {MAX_COMPONENTS:,}"
            )
        if len(self.vectors) < component_count:
            raise InputError(
                f"recipe '{recipe}' needs at least {component_count} rows to fit, "
                f"and got {len(self.vectors)}; add rows or keep fewer dimensions"
            )

    def _fit_quantizer(self, recipe: Recipe, documents: Float32Array) -> Float32Array | None:
        """Return the int8 bounds or the product codebook for the transformed sample (n, d), if any."""
        if recipe.encoding == "int8":
            return np.stack([documents.min(axis=0), documents.max(axis=0)])
        if recipe.encoding not in quantizers.PRODUCT_ENCODINGS:
            return None
        if self.metric == "dot":  # the rows with the largest norms are in most results
            norms = compute_norms(self.vectors)
            min_norm = _DOT_TRAINING_NORM_TOLERANCE * np.quantile(norms, _DOT_TRAINING_NORM_QUANTILE)
            documents = documents[norms >= min_norm]
        subspace_count = 2 * recipe.code_bytes(self.dim)
        return quantizers.train_codebook(documents, subspace_count, aligned=self.metric != "l2")

    def _fit_reduction(self, recipe: Recipe) -> Transform:
        """Return the dimension reduction of `recipe`, without a rotation or a codebook."""
        output_dimension = recipe.get_output_dimension(self.dim)
        zeros = np.zeros(self.dim, np.float32)
        if recipe.method == "full" or (recipe.method == "truncate" and self.metric == "l2"):
            return Transform(recipe, self.metric, "cut", zeros, zeros)
        if recipe.method == "truncate":
            return Transform(recipe, self.metric, "unit" if self.metric == "cosine" else "full", zeros, zeros)
        if recipe.method != "balanced":
            return self._fit_pca(recipe, output_dimension)
        mean = self.covariance.mean.astype(np.float32)
        document_basis, query_basis = self._balanced_bases
        return Transform(
            recipe,
            self.metric,
            normalization="full",
            mean=mean,
            query_mean=mean if self.metric == "l2" else zeros,
            basis=document_basis[:, : max(_MIN_BASIS_COLUMNS, output_dimension)],
            query_basis=query_basis[:, :output_dimension],
        )

    def _fit_pca(self, recipe: Recipe, output_dimension: int) -> Transform:
        eigenvalues, axes = self.covariance.spectrum
        variances = None
        if recipe.method == "whiten":  # with Bessel's correction, as in scikit-learn
            variances = eigenvalues[:output_dimension] * len(self.vectors) / max(1, len(self.vectors) - 1)
        transform = create_pca_transform(
            self.covariance.mean, axes[:, :output_dimension], variances, self.metric
        )
        return replace(transform, recipe=recipe)

    def _whiten_and_rotate_if_low_bit(self, reduction: Transform) -> Transform:
        """Return `reduction` with a rotation that equalizes the variances, if its encoding needs one."""
        recipe = reduction.recipe
        output_dimension = recipe.get_output_dimension(self.dim)
        code_dimension = quantizers.get_code_dimension(recipe, self.dim)
        is_low_precision = recipe.encoding == "bit" or recipe.encoding in quantizers.PRODUCT_ENCODINGS
        if not is_low_precision or (reduction.basis is None and code_dimension == output_dimension):
            return reduction
        generator = np.random.default_rng(self._seed)
        documents = self.transform_sample(reduction)
        scales = np.ones(output_dimension, np.float32)
        if recipe.method == "balanced" and self.metric == "cosine":
            # A graph index is built from scores between documents, which a few axes would dominate.
            variances = documents.var(axis=0)
            scales = (variances / (variances.mean() or 1.0) + _WHITENING_RIDGE) ** -_WHITENING_EXPONENT
        if recipe.encoding == "bit":
            scaled_documents = documents[:, :output_dimension] * scales
            rotation = quantizers.train_sign_rotation(scaled_documents, code_dimension, generator)
        else:
            rotation = quantizers.create_random_rotation(output_dimension, code_dimension, generator)
        query_basis = reduction.query_basis
        if query_basis is None:
            query_basis = np.eye(self.dim, output_dimension, dtype=np.float32)
        return replace(
            reduction, rotation=scales[:, None] * rotation, query_basis=(query_basis / scales) @ rotation
        )

    @cached_property
    def _balanced_bases(self) -> tuple[Float32Array, Float32Array]:
        if self.metric != "l2":
            return self.covariance.compute_balanced_bases(self._queries)
        # Documents and queries share one orthonormal basis, so that codes can be compared by distance.
        basis = self.covariance.spectrum[1].astype(np.float32)
        return basis, basis


def _iterate_batches(vectors: VectorsLike | Iterable[VectorsLike]) -> Iterator[VectorsLike]:
    """Split an array-like (n, D) into batches, or iterate over the batches that `vectors` already holds."""
    if isinstance(vectors, Sequence):
        is_array = len(vectors) == 0 or convert_to_array(vectors[0]).ndim != 2
    else:
        is_array = hasattr(vectors, "__array__")
    if not is_array:
        return iter(cast(Iterable[VectorsLike], vectors))
    array = convert_to_array(vectors)
    return (array[start : start + _INPUT_BATCH_ROWS] for start in range(0, len(array), _INPUT_BATCH_ROWS))


def _sample_vectors(vectors: VectorsLike | Iterable[VectorsLike], metric: Metric, seed: int) -> Float32Array:
    """Validate all of `vectors`, and return a uniform sample (n, D)."""
    batches = _iterate_batches(vectors)
    first_batch = next(batches, None)
    if first_batch is None:
        raise InputError("got no vectors to fit; expected at least one row for each output dimension")
    first_batch = validate_vectors(first_batch, dim=None, metric=metric)
    dim = first_batch.shape[1]

    def iterate_validated_rows() -> Iterator[Rows]:
        row_count = 0
        for batch in chain([first_batch], batches):
            ids: list[Id] = list(range(row_count, row_count + len(cast(Sized, batch))))
            yield Rows(ids, validate_vectors(batch, dim=dim, metric=metric, ids=ids), [{} for _ in ids])
            row_count += len(ids)

    return sample_rows(iterate_validated_rows(), get_sample_size(dim), dim, metric, seed).vectors
