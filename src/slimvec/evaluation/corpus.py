"""Opens the `vectors` argument of `tune` as rows that can be streamed and sampled."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from slimvec import files
from slimvec.adapter import registry
from slimvec.adapter.protocols import Adapter, Backend
from slimvec.adapter.sync import run_sync
from slimvec.api.collection import Collection, open_for_reading
from slimvec.errors import InputError
from slimvec.filesystem import parse_path
from slimvec.model.metric import Metric, validate_metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.rows import Id, Rows, get_batch_size
from slimvec.model.sampling import get_sample_size, sample_rows
from slimvec.model.source import Source
from slimvec.model.types import IdsLike, PathLike, VectorsLike
from slimvec.model.validation import convert_to_array, validate_ids, validate_vectors

type SourceLike = VectorsLike | PathLike | Source
type CorpusLike = SourceLike | Collection


class CorpusSample(NamedTuple):
    """A uniform sample in random order, and the number of rows that it was drawn from."""

    rows: Rows
    corpus_row_count: int


@dataclass(frozen=True)
class Corpus:
    """The rows to tune for. `name` describes them in the report."""

    source: Source
    metric: Metric
    name: str

    @property
    def dim(self) -> int:
        """The dimension of the full vectors."""
        return self.source.dim

    def get_default_backend(self) -> Backend:
        """Return the source's own backend, or the embedded one for a file or an array."""
        return self.source.backend if isinstance(self.source, Adapter) else registry.load_backend("embedded")

    def scan_rows(self) -> Iterator[Rows]:
        """Stream the rows. As in `shrink`, an unscorable one is skipped in a database, rejected in a file."""
        for batch in self.source.scan():
            if isinstance(self.source, Adapter):
                yield batch.drop_unscorable(self.metric)
            else:
                validate_vectors(batch.vectors, dim=self.dim, metric=self.metric, ids=batch.ids)
                yield batch

    def draw_sample(self, seed: int, progress: ProgressCallback) -> CorpusSample:
        """Draw the sample that `shrink` would draw with `seed`."""
        progress("sample", 0, None)
        sample_size = get_sample_size(self.dim)
        if isinstance(self.source, Adapter):
            sample = self.source.sample(sample_size, seed)
            return CorpusSample(sample, max(len(sample), run_sync(self.source.count())))
        row_count = 0

        def scan_and_count_rows() -> Iterator[Rows]:
            nonlocal row_count
            for batch in self.scan_rows():
                row_count += len(batch)
                progress("sample", row_count, None)
                yield batch

        sample = sample_rows(scan_and_count_rows(), sample_size, self.dim, self.metric, seed)
        return CorpusSample(sample, row_count)


@contextmanager
def open_corpus(vectors: CorpusLike, *, ids: IdsLike | None, metric: str | None) -> Iterator[Corpus]:
    """Open an array, a file, a store directory, a URL, a source or a collection for reading."""
    if isinstance(vectors, str | os.PathLike) and not _is_vector_file(vectors):
        with open_for_reading(vectors) as collection:
            yield _create_corpus(collection.adapter, ids, metric)
    else:
        yield _create_corpus(vectors.adapter if isinstance(vectors, Collection) else vectors, ids, metric)


def create_source(
    vectors: SourceLike, *, ids: IdsLike | None, role: Literal["documents", "queries"]
) -> Source:
    """Return a path, an array or a source as a source. Only an array accepts `ids`."""
    if not isinstance(vectors, str | os.PathLike) and not hasattr(vectors, "scan"):
        return _ArraySource(vectors, ids)
    if ids is not None:
        parameter = "ids" if role == "documents" else "query_ids"
        raise InputError(f"{parameter} was given for a file or a collection, which has its own ids; omit it")
    if isinstance(vectors, str | os.PathLike):
        return files.open_file(parse_path(role, vectors), role=role)
    return cast(Source, vectors)


def _is_vector_file(location: PathLike) -> bool:
    return registry.find_backend(location).name == "embedded" and files.is_vector_file(location)


def _create_corpus(vectors: SourceLike, ids: IdsLike | None, metric: str | None) -> Corpus:
    source = create_source(vectors, ids=ids, role="documents")
    if isinstance(source, Adapter):
        if metric not in (None, source.metric):
            raise InputError(f"metric is {metric!r}, but the collection has {source.metric!r}; omit it")
        return Corpus(source, source.metric, f"the {source.backend.name} collection")
    if isinstance(source, files.VectorFile):
        return Corpus(source, validate_metric(metric or source.metric or "cosine"), source.path.name)
    return Corpus(source, validate_metric(metric or "cosine"), "the given vectors")


class _ArraySource:
    """Converts an (n, D) array one batch at a time, so that a memory-mapped array is never fully loaded."""

    def __init__(self, vectors: VectorsLike, ids: IdsLike | None) -> None:
        self._vectors = convert_to_array(vectors)
        if self._vectors.ndim == 0:
            raise InputError(
                f"vectors or queries is a {type(vectors).__name__}; expected an array, a path or a collection"
            )
        # Under dot any finite vector is valid. The caller validates each batch under the real metric.
        self.dim: int = validate_vectors(self._vectors[:1], dim=None, metric="dot").shape[1]
        self._ids = range(len(self._vectors)) if ids is None else validate_ids(ids)
        if len(self._ids) != len(self._vectors):
            raise InputError(
                f"got {len(self._ids)} ids and {len(self._vectors)} vectors; expected one id per vector"
            )

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        batch_size = get_batch_size(self.dim)
        for start in range(0, len(self._ids), batch_size):
            batch = slice(start, start + batch_size)
            ids: list[Id] = list(self._ids[batch])
            vectors = validate_vectors(self._vectors[batch], dim=self.dim, metric="dot", ids=ids)
            yield Rows(ids, vectors, [{} for _ in ids])
