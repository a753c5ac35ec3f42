"""Reads HDF5 files, including those of ann-benchmarks."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from slimvec.errors import InputError
from slimvec.files.parsing.columns import ColumnOptions
from slimvec.files.parsing.errors import format_names
from slimvec.files.readers.arrays import NUMERIC_DTYPE_KINDS, Array, NamedArraysReader
from slimvec.files.readers.extras import import_extra
from slimvec.files.readers.protocol import Role
from slimvec.model.metric import Metric

_BENCHMARK_DATASETS: dict[Role, str] = {"documents": "train", "queries": "test"}
_METRICS_BY_DISTANCE: dict[str, Metric] = {
    "angular": "cosine",
    "cosine": "cosine",
    "normalized": "cosine",
    "dot": "dot",
    "ip": "dot",
    "euclidean": "l2",
    "l2": "l2",
}


class Hdf5Reader(NamedArraysReader):
    """Reads datasets as columns. In the ann-benchmarks layout, `role` selects `train` or `test`."""

    def __init__(self, path: Path, options: ColumnOptions, *, role: Role) -> None:
        self.path = path
        h5py = import_extra("h5py", extra="hdf5")
        with h5py.File(path, "r") as file:
            self.metric = _parse_distance(file.attrs.get("distance"))
            object_paths: list[str] = []
            file.visit(object_paths.append)
            self._dataset_paths = _map_names_to_paths(
                [name for name in object_paths if isinstance(file[name], h5py.Dataset)]
            )
            datasets = {name: file[dataset_path] for name, dataset_path in self._dataset_paths.items()}
            if "train" in datasets or datasets.keys() >= {"test", "neighbors"}:
                # `neighbors` and `distances` have a row for each query, but they are not payloads.
                vector_name = options.vector_column or _get_benchmark_dataset(datasets, role)
                datasets = {
                    name: datasets[name] for name in datasets if name in (vector_name, options.id_column)
                }
                options = ColumnOptions(options.id_column, vector_name)
            shapes = {name: dataset.shape or () for name, dataset in datasets.items()}
            numeric_names = {
                name for name, dataset in datasets.items() if dataset.dtype.kind in NUMERIC_DTYPE_KINDS
            }
        self._assign_columns(shapes, numeric_names, options)

    def _read_blocks(self, name: str, batch_size: int) -> Iterator[Array]:
        h5py = import_extra("h5py", extra="hdf5")
        with h5py.File(self.path, "r") as file:
            dataset = file[self._dataset_paths[name]]
            view = dataset.asstr("utf-8") if h5py.check_string_dtype(dataset.dtype) else dataset
            for start in range(0, len(dataset), batch_size):
                yield view[start : start + batch_size]


def _map_names_to_paths(dataset_paths: list[str]) -> dict[str, str]:
    """Map a column name to each dataset path. The name omits the groups if it is unique without them."""
    names = {dataset_path: PurePosixPath(dataset_path).name for dataset_path in dataset_paths}
    name_counts = Counter(names.values())
    return {name if name_counts[name] == 1 else full_name: full_name for full_name, name in names.items()}


def _get_benchmark_dataset(names: Collection[str], role: Role) -> str:
    name = _BENCHMARK_DATASETS[role]
    if name not in names:
        raise InputError(
            f"the datasets are {format_names(names)}; expected the {role} in a dataset named {name!r}"
        )
    return name


def _parse_distance(distance: object) -> Metric | None:
    """Return the metric that ann-benchmarks' `distance` attribute specifies."""
    if distance is None:
        return None
    name = distance.decode() if isinstance(distance, bytes) else str(distance)
    if name.lower() not in _METRICS_BY_DISTANCE:
        raise InputError(
            f"the attribute 'distance' is {name!r:.40}; expected one of {format_names(_METRICS_BY_DISTANCE)}"
        )
    return _METRICS_BY_DISTANCE[name.lower()]
