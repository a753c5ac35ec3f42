"""A scikit-learn transformer, for pipelines."""

from typing import Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from slimvec.compression.fitting import fit
from slimvec.model.arrays import Float32Array
from slimvec.model.metric import Metric
from slimvec.model.types import VectorsLike


class Shrinker(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`slimvec.fit` as a scikit-learn transformer.

    `transform` maps documents and `transform_queries` maps queries. Rank by the inner product of the two.

    Args:
        recipe: `METHOD DIMENSION[,ENCODING]`, such as "balanced256".
        metric: "cosine", "dot" or "l2".
        seed: The seed for sampling and random rotations.

    Attributes:
        transform_: The fitted `Transform`.
        n_features_in_: The input dimension, D.
    """

    def __init__(self, recipe: str = "balanced256", *, metric: Metric = "cosine", seed: int = 0) -> None:
        self.recipe = recipe
        self.metric = metric
        self.seed = seed

    def fit(self, X: VectorsLike, y: object = None, *, queries: VectorsLike | None = None) -> Self:
        """Fit to documents `X` (n, D) and optional real `queries` (m, D), and return self. `y` is ignored.

        Raises:
            InputError: A parameter or a vector is invalid, or there are fewer rows than output dimensions.
        """
        self.transform_ = fit(X, self.recipe, metric=self.metric, queries=queries, seed=self.seed)
        self.n_features_in_ = self.transform_.dim
        return self

    def transform(self, X: VectorsLike) -> Float32Array:
        """Transform documents: (n, D) -> (n, `transform_.width`). Raise `NotFittedError` before `fit`."""
        check_is_fitted(self)
        return self.transform_.documents(X)

    def transform_queries(self, X: VectorsLike) -> Float32Array:
        """Transform queries: (m, D) -> (m, `transform_.width`). Raise `NotFittedError` before `fit`."""
        check_is_fitted(self)
        return self.transform_.queries(X)

    def get_feature_names_out(self, input_features: object = None) -> list[str]:
        """Return the names of the output columns. `input_features` is ignored."""
        check_is_fitted(self)
        return [f"shrinker{i}" for i in range(self.transform_.width)]
