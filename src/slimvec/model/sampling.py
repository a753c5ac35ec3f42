"""Reservoir sampling: a uniform sample of a stream, in constant memory."""

from collections.abc import Iterable

import numpy as np

from slimvec.model.metric import Metric
from slimvec.model.rows import Id, Rows

_MIN_SAMPLE_ROWS = 8_000
_MAX_SAMPLE_ROWS = 20_000
_TARGET_SAMPLE_ELEMENTS = 20_480_000  # about 80 MB of float32


def get_sample_size(dim: int) -> int:
    """Return the number of `dim`-dimensional rows to sample for fitting and simulation."""
    return max(_MIN_SAMPLE_ROWS, min(_MAX_SAMPLE_ROWS, _TARGET_SAMPLE_ELEMENTS // dim))


def sample_rows(batches: Iterable[Rows], size: int, dim: int, metric: Metric, seed: int) -> Rows:
    """Return a uniform sample of at most `size` scorable rows, in random order and without payloads."""
    generator = np.random.default_rng(seed)
    ids: list[Id] = [0] * size
    vectors = np.empty((size, dim), np.float32)
    seen_count = 0
    for batch in batches:
        rows = batch.drop_unscorable(metric)
        for slot, index in _assign_reservoir_slots(seen_count, len(rows), size, generator).items():
            ids[slot], vectors[slot] = rows.ids[index], rows.vectors[index]
        seen_count += len(rows)
    reservoir = Rows(ids, vectors, [{} for _ in ids])
    return reservoir.take(generator.permutation(min(seen_count, size)).tolist())


def sample_indices(row_count: int, size: int, seed: int) -> list[int]:
    """Return the indices that `sample_rows` selects from `row_count` rows, for a source that can seek."""
    generator = np.random.default_rng(seed)
    index_by_slot = _assign_reservoir_slots(0, row_count, size, generator)
    return [index_by_slot[slot] for slot in generator.permutation(len(index_by_slot)).tolist()]


def _assign_reservoir_slots(
    seen_count: int, batch_size: int, reservoir_size: int, generator: np.random.Generator
) -> dict[int, int]:
    """Return {reservoir slot: index in the batch} for the rows of the next batch that enter the reservoir."""
    positions = np.arange(seen_count, seen_count + batch_size)
    random_slots = (generator.random(batch_size) * (positions + 1)).astype(np.int64)
    slots = np.where(positions < reservoir_size, positions, random_slots)
    selected_indices = np.flatnonzero(slots < reservoir_size)
    return dict(zip(slots[selected_indices].tolist(), selected_indices.tolist(), strict=True))
