"""Opens the SOURCE argument and the --queries file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slimvec import files
from slimvec.adapter import registry
from slimvec.api.collection import open_for_reading
from slimvec.errors import InputError
from slimvec.model.metric import Metric, validate_metric
from slimvec.model.rows import Rows
from slimvec.model.source import Source


class OpenSource(NamedTuple):
    """The rows of a file or a collection, and the metric that scores them."""

    source: Source
    metric: Metric


@contextmanager
def open_source(
    location: str,
    connect_options: Mapping[str, Any],
    *,
    metric: str | None,
    id_column: str | None,
    vector_column: str | None,
) -> Iterator[OpenSource]:
    """Open the vector file or the collection at `location` for reading."""
    if is_file_location(location):
        file = files.open_file(location, id_column=id_column, vector_column=vector_column)
        yield OpenSource(file, validate_metric(metric or file.metric or "cosine"))
    else:
        with open_for_reading(location, metric=metric, **connect_options) as collection:
            yield OpenSource(collection.adapter, collection.metric)


def is_file_location(location: str) -> bool:
    """Return whether `location` is a vector file, or a path with a file extension that does not exist."""
    if registry.find_backend(location).name != "embedded":
        return False
    path = Path(location)
    return files.is_vector_file(location) or (bool(path.suffix) and not path.expanduser().exists())


def read_queries(path: Path) -> Rows:
    """Read a whole file of query vectors into memory."""
    batches = list(files.open_file(path, role="queries").scan(payloads=False))
    if not batches:
        raise InputError(f"--queries is {path}, which holds no queries")
    return Rows(
        [query_id for batch in batches for query_id in batch.ids],
        np.concatenate([batch.vectors for batch in batches]),
        [payload for batch in batches for payload in batch.payloads],
    )
