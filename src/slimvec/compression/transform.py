"""The immutable map from full vectors to the space in which codes are compared."""

import hashlib
import io
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from slimvec.compression.covariance import get_leading_axis_count
from slimvec.errors import BackendError, FormatError, InputError, validate_format_version
from slimvec.filesystem import parse_path, write_atomically
from slimvec.model.arrays import Float32Array, Float64Array
from slimvec.model.metric import Metric, compute_norms, multiply_matrices, normalize_rows, validate_metric
from slimvec.model.recipe import Recipe
from slimvec.model.rows import get_batch_size
from slimvec.model.types import PathLike, VectorLike, VectorsLike
from slimvec.model.validation import convert_to_array, validate_vectors

TRANSFORM_FORMAT = 1
_ARRAY_NAMES = ("mean", "basis", "rotation", "query_mean", "query_basis", "codebook", "principal")
_ID_LENGTH = 32  # hexadecimal digits of the SHA-256
_MIN_RELATIVE_VARIANCE = 1e-8  # limits how far whitening can amplify an axis


class FittedPca(Protocol):
    """The attributes of a fitted `sklearn.decomposition.PCA` that `Transform.from_pca` reads."""

    whiten: bool
    mean_: NDArray[Any]
    components_: NDArray[Any]
    explained_variance_: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Transform:
    """Maps documents and queries so that their inner product ranks as the metric does.

    Create one with `slimvec.fit`, `load` or `from_pca`. It is immutable, and equal to another with its `id`.

    Under cosine, both inputs are normalized first. Then, with d = `recipe.get_output_dimension(dim)`:

        documents   z = (x − mean) @ basis; y = z[:d], scaled as `normalization` says; y @ rotation
        queries     (q − query_mean) @ query_basis, normalized if `normalization` is "unit"

    A matrix that is None is the identity, truncated to d columns for queries. Under l2, documents have one
    more coordinate, −|y|²/2, and queries have 1. An index with Euclidean distance can omit it.

    Attributes:
        recipe: The recipe that was fitted.
        metric: The metric whose ranking is approximated.
        normalization: The norm of y: "full" (that of z), "unit" (1) or "cut" (unchanged).
        mean: Shape (D,).
        query_mean: Shape (D,).
        basis: Shape (D, d or more).
        query_basis: Shape (D, `code_dimension`). It includes the truncation and the rotation.
        rotation: Shape (d, `code_dimension`).
        codebook: The int8 bounds or the product codebook, for a backend without its own quantizer.
        max_norm: The largest norm of a transformed document in the fit.
        principal: The sample's mean, then its leading principal axes, as rows; for drift detection.
    """

    recipe: Recipe
    metric: Metric
    normalization: Literal["full", "unit", "cut"]
    mean: Float32Array
    query_mean: Float32Array
    basis: Float32Array | None = None
    query_basis: Float32Array | None = None
    rotation: Float32Array | None = None
    codebook: Float32Array | None = None
    max_norm: float = 0.0
    principal: Float32Array | None = None

    def __post_init__(self) -> None:
        for name, array in self._get_arrays().items():
            frozen = np.array(array, dtype="<f4", order="C")
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    @property
    def dim(self) -> int:
        """The input dimension, D."""
        return len(self.mean)

    @property
    def width(self) -> int:
        """The dimension of the results of `documents` and `queries`."""
        return self.code_dimension + (self.metric == "l2")

    @property
    def code_dimension(self) -> int:
        """The number of coordinates that a code encodes: `width` without the extra coordinate of l2."""
        if self.rotation is None:
            return self.recipe.get_output_dimension(self.dim)
        return int(self.rotation.shape[1])

    @property
    def search_bytes(self) -> int:
        """The bytes of RAM that the transform takes in each process that searches with it."""
        return sum(array.nbytes for array in self._get_arrays().values())

    @cached_property
    def id(self) -> str:
        """The content hash, as hexadecimal text."""
        digest = hashlib.sha256(json.dumps(self._create_header(), sort_keys=True).encode())
        for name, array in self._get_arrays().items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()[:_ID_LENGTH]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transform) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"Transform('{self.recipe}', metric={self.metric!r}, dim={self.dim}, id={self.id!r})"

    def documents(self, vectors: VectorsLike | VectorLike) -> Float32Array:
        """Transform documents: (n, D) -> (n, `width`), or (D,) -> (`width`,).

        Raises:
            InputError: A vector has the wrong dimension, is not finite, or is zero under cosine.
        """
        array = convert_to_array(vectors)
        if _is_single_vector(array):
            return self.documents(array[None]).reshape(-1)
        documents = validate_vectors(array, dim=self.dim, metric=self.metric)
        transformed = np.empty((len(documents), self.width), np.float32)
        batch_size = get_batch_size(self.dim)
        for start in range(0, len(documents), batch_size):
            # In float32, BLAS rounds a row differently alone and in a batch, which would change its code.
            batch = documents[start : start + batch_size].astype(np.float64)
            transformed[start : start + batch_size] = self.truncate_and_rotate(self.project_to_basis(batch))
        return transformed

    def queries(self, vectors: VectorsLike | VectorLike) -> Float32Array:
        """Transform queries: (m, D) -> (m, `width`), or (D,) -> (`width`,).

        Raises:
            InputError: A vector has the wrong dimension, is not finite, or is zero under cosine.
        """
        array = convert_to_array(vectors)
        if _is_single_vector(array):
            return self.queries(array[None]).reshape(-1)
        queries = validate_vectors(array, dim=self.dim, metric=self.metric, role="query")
        projected = self.project_queries(normalize_rows(queries) if self.metric == "cosine" else queries)
        if self.metric == "l2":
            return np.column_stack([projected, np.ones(len(projected), np.float32)])
        return projected

    def project_to_basis[Real: (np.float32, np.float64)](self, documents: NDArray[Real]) -> NDArray[Real]:
        """Run the first half of `documents` without validation: x (n, D) -> z (n, basis columns)."""
        centered = (normalize_rows(documents) if self.metric == "cosine" else documents) - self.mean
        return centered if self.basis is None else centered @ self._get_matrix("basis", centered.dtype)

    def truncate_and_rotate[Real: (np.float32, np.float64)](self, projected: NDArray[Real]) -> NDArray[Real]:
        """Run the second half of `documents`: z (n, basis columns) -> (n, `width`)."""
        reduced = projected[:, : self.recipe.get_output_dimension(self.dim)]
        if self.normalization != "cut":
            target_norms = compute_norms(projected) if self.normalization == "full" else 1.0
            reduced = normalize_rows(reduced, target_norms)
        squared_norms = compute_norms(reduced) ** 2
        if self.rotation is not None:
            reduced = reduced @ self._get_matrix("rotation", reduced.dtype)
        return np.column_stack([reduced, -squared_norms / 2]) if self.metric == "l2" else reduced

    def project_queries(self, queries: Float32Array) -> Float32Array:
        """Like `queries`, without validation, input normalization or the extra coordinate of l2."""
        centered = queries - self.query_mean if self._centers_queries else queries
        if self.query_basis is None:
            projected = centered[:, : self.code_dimension].copy()
        else:
            projected = multiply_matrices(centered, self.query_basis)
        return normalize_rows(projected) if self.normalization == "unit" else projected

    def estimate_scores(self, query: Float32Array, products: Float32Array) -> Float32Array:
        """Estimate the true scores (n,) of `query` (D,) from its inner `products` (n,) with codes."""
        scores: Float32Array
        if self.metric == "l2":
            centered = query - self.query_mean
            scores = np.sqrt(np.maximum(0, centered @ centered - 2 * products))
        elif self._centers_queries:
            scores = products
        else:
            query = normalize_rows(query[None])[0] if self.metric == "cosine" else query
            scores = products + query @ self.mean
        return scores

    def to_bytes(self) -> bytes:
        """Serialize the transform as an .npz archive of its arrays and a JSON header, without pickle."""
        header = json.dumps({**self._create_header(), "format": TRANSFORM_FORMAT, "id": self.id}).encode()
        arrays: dict[str, Any] = {"header": np.frombuffer(header, np.uint8), **self._get_arrays()}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, *, name: str = "the stored transform") -> Transform:
        """Deserialize the output of `to_bytes`, and verify its hash. Error messages call it `name`.

        Raises:
            FormatError: `data` is corrupt, is not a transform, or has a later format version.
        """
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                validate_format_version(name, header["format"], TRANSFORM_FORMAT)
                transform = cls(
                    Recipe.parse(header["recipe"]),
                    validate_metric(header["metric"]),
                    header["length"],
                    max_norm=header["reach"],
                    **{key: archive[key] for key in _ARRAY_NAMES if key in archive},
                )
                if transform.id != header["id"]:
                    raise ValueError("its content does not match its hash")
        except FormatError:
            raise
        except Exception as error:  # zipfile and numpy raise many exception types for corrupt input
            raise FormatError(f"{name} is corrupt or is not a slimvec transform: {error}") from error
        return transform

    def save(self, path: PathLike) -> None:
        """Write the transform atomically to the file `path`, replacing an existing file.

        Raises:
            InputError: `path` is not a valid path.
            BackendError: The file cannot be written.
        """
        path = parse_path("path", path)
        try:
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(self.to_bytes())
        except OSError as error:
            raise BackendError(f"cannot write the transform to {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: PathLike) -> Transform:
        """Read the transform that `save` wrote to `path`.

        Raises:
            InputError: The file cannot be read.
            FormatError: The file is corrupt, is not a transform, or has a later format version.
        """
        try:
            data = parse_path("path", path).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the transform {path}: {error.strerror}") from error
        return cls.from_bytes(data, name=f"the transform {path}")

    @classmethod
    def from_pca(cls, pca: FittedPca, *, metric: Metric = "cosine") -> Transform:
        """Create a transform from a fitted scikit-learn PCA.

        Args:
            pca: The PCA. Under cosine, it must have been fitted to unit vectors.
            metric: "cosine", "dot" or "l2".

        Raises:
            InputError: `pca` is not fitted, or `metric` is unknown.
        """
        if not hasattr(pca, "components_") or not hasattr(pca, "mean_"):
            raise InputError(
                f"pca is a {type(pca).__name__} without components; expected a fitted scikit-learn PCA"
            )
        variances = np.nan_to_num(pca.explained_variance_) if pca.whiten else None
        transform = create_pca_transform(pca.mean_, pca.components_.T, variances, validate_metric(metric))
        return replace(transform, principal=stack_principal_axes(pca.mean_, pca.components_))

    @cached_property
    def _centers_queries(self) -> bool:
        return bool(self.query_mean.any())

    @cached_property
    def _matrix_cache(self) -> dict[tuple[str, str], NDArray[Any]]:
        return {}

    def _get_matrix[Real: (np.float32, np.float64)](self, name: str, dtype: np.dtype[Real]) -> NDArray[Real]:
        """Return the attribute `name` converted to `dtype`, from a cache."""
        key = (name, dtype.char)
        if key not in self._matrix_cache:
            self._matrix_cache[key] = getattr(self, name).astype(dtype, copy=False)
        return self._matrix_cache[key]

    def _create_header(self) -> dict[str, str | float]:
        return {
            "recipe": str(self.recipe),
            "metric": self.metric,
            "length": self.normalization,
            "reach": self.max_norm,
        }

    def _get_arrays(self) -> dict[str, Float32Array]:
        return {name: array for name in _ARRAY_NAMES if (array := getattr(self, name)) is not None}


def _is_single_vector(array: NDArray[Any]) -> bool:
    return array.ndim == 1 and array.dtype != object and array.size > 0


def stack_principal_axes(mean: Float64Array, axes: Float64Array) -> Float32Array:
    """Return `Transform.principal`: `mean` (D,) above the leading rows of `axes` (rank, D)."""
    return np.vstack([mean, axes[: get_leading_axis_count(len(mean))]]).astype(np.float32)


def create_pca_transform(
    mean: Float64Array, basis: Float64Array, variances: Float64Array | None, metric: Metric
) -> Transform:
    """Return a transform that projects onto `basis` (D, d), and whitens if the `variances` (d,) are given."""
    if variances is not None:
        basis = basis / np.sqrt(np.maximum(variances, _MIN_RELATIVE_VARIANCE * (variances[0] or 1.0)))
    recipe = Recipe("pca" if variances is None else "whiten", basis.shape[1])
    mean32, basis32 = mean.astype(np.float32), basis.astype(np.float32)
    # Under dot, centering a query or normalizing a document would change the ranking.
    query_mean = np.zeros_like(mean32) if metric == "dot" else mean32
    return Transform(
        recipe, metric, "unit" if metric == "cosine" else "cut", mean32, query_mean, basis32, basis32
    )
