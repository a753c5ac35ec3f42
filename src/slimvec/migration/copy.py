"""Copies any source into any backend: resumably, never over other data, and only if it does not change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import orjson

from slimvec.adapter import registry
from slimvec.adapter.protocols import Adapter, Backend
from slimvec.adapter.sync import SyncAdapter, run_sync
from slimvec.errors import StateError
from slimvec.migration.options import ShrinkOptions
from slimvec.migration.planning import propose_shrink
from slimvec.migration.shrink import run_shrink
from slimvec.migration.source_summary import (
    compute_source_fingerprint,
    serialize_canonically,
    summarize_source,
)
from slimvec.model.metric import Metric, normalize_rows
from slimvec.model.progress import ProgressCallback
from slimvec.model.reports import ShrinkReport
from slimvec.model.rows import Rows
from slimvec.model.sampling import get_sample_size, sample_rows
from slimvec.model.source import Source
from slimvec.tuning.dataset_split import TuningDataset

# A database may round a vector as it stores it.
_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-7


def copy_and_shrink(
    source: Source,
    metric: Metric,
    target: object,
    connect_options: Mapping[str, object],
    options: ShrinkOptions,
    progress: ProgressCallback,
) -> ShrinkReport:
    """Copy `source` into `target`, which is opened with `connect_options`, and shrink the copy."""
    backend = registry.find_backend(target)
    # Invalid arguments are rejected before the target is created.
    options.validate_choice(backend, source.dim, metric)
    options.validate_queries(source.dim, metric)
    if options.dry_run:
        return _preview_copy(source, metric, backend, options, progress)
    if connect_options.get("text_field") is None and "text_field" in backend.connect_options:
        connect_options = {**connect_options, "text_field": getattr(source, "text_field", None)}
    adapter, skipped_row_count = copy_rows(source, metric, target, connect_options, progress)
    try:
        report = run_shrink(adapter, options, progress)
    finally:
        SyncAdapter(adapter).close()
    return replace(report, skipped=report.skipped + skipped_row_count)


def copy_rows(
    source: Source,
    metric: Metric,
    target: object,
    connect_options: Mapping[str, object],
    progress: ProgressCallback,
) -> tuple[Adapter, int]:
    """Fill `target`, creating it if necessary. Return it open, with the number of rows skipped."""
    summary = summarize_source(source, metric, progress)
    options = {**connect_options, "dim": source.dim, "metric": metric, "sample": summary.first_batch}
    if "copy_target" in registry.find_backend(target).connect_options:
        options["copy_target"] = True
    adapter = run_sync(registry.connect_adapter(target, blocking=True, **options))
    try:
        adapter.preflight()  # before the first row is written
        with adapter.lock():
            if isinstance(source, Adapter) and adapter.clone(source, progress):
                return adapter, 0
            _write_missing_rows(source, adapter, summary.row_count, progress)
            if compute_source_fingerprint(source, metric, progress) != summary.fingerprint:
                raise StateError(
                    "the source changed during the copy, so the target may be incomplete; "
                    "pause its writers, and copy again into an empty target"
                )
            if (row_count := SyncAdapter(adapter).count()) < summary.row_count:
                raise StateError(
                    f"the target holds {row_count:,} of the source's {summary.row_count:,} rows: it treats "
                    "some distinct ids as equal, such as two spellings of one UUID, or rows were deleted"
                )
    except BaseException:
        SyncAdapter(adapter).close()
        raise
    return adapter, summary.skipped_row_count


def _preview_copy(
    source: Source, metric: Metric, backend: Backend, options: ShrinkOptions, progress: ProgressCallback
) -> ShrinkReport:
    summary = summarize_source(source, metric, progress)
    sample = sample_rows(source.scan(), get_sample_size(source.dim), source.dim, metric, options.target.seed)
    queries = options.validate_queries(source.dim, metric)
    dataset = TuningDataset.from_sample(
        sample, summary.row_count, metric, queries, options.target, source.scan
    )
    report = propose_shrink(
        dataset,
        backend,
        options.target,
        options.validate_choice(backend, source.dim, metric),
        size_before=backend.estimate(None, source.dim, summary.row_count),
        notes=[f"{summary.row_count:,} rows would be copied."],
        progress=progress,
    ).report
    return replace(report, skipped=summary.skipped_row_count)


def _write_missing_rows(source: Source, target: Adapter, row_count: int, progress: ProgressCallback) -> None:
    def iterate_batches() -> Iterator[Rows]:
        for batch in source.scan(payloads=True):
            rows = batch.drop_unscorable(target.metric)
            yield replace(rows, ids=target.normalize_ids(rows.ids))

    existing_count = SyncAdapter(target).count()
    if existing_count:
        copied_count = sum(
            len(batch) - len(_select_missing_rows(batch, target)) for batch in iterate_batches()
        )
        if copied_count < existing_count:
            raise StateError(
                f"the target contains other data: {existing_count - copied_count:,} of its "
                f"{existing_count:,} rows are not the source's; copy into a new or empty one"
            )
    if existing_count >= row_count:
        return
    processed_count = 0
    for batch in iterate_batches():
        missing_rows = _select_missing_rows(batch, target) if existing_count else batch
        if missing_rows:
            SyncAdapter(target).upsert(missing_rows)
        processed_count += len(batch)
        progress("copy", processed_count, row_count)


def _select_missing_rows(batch: Rows, target: Adapter) -> Rows:
    """Return the rows of `batch` that `target` lacks, or holds with another vector or payload."""
    stored = SyncAdapter(target).get(batch.ids)
    index_by_id = {row_id: index for index, row_id in enumerate(batch.ids)}
    expected = batch.take(index_by_id[row_id] for row_id in stored.ids)
    expected_vectors, stored_vectors = expected.vectors, stored.vectors
    if target.metric == "cosine":  # some databases normalize a vector as they store it
        expected_vectors, stored_vectors = normalize_rows(expected_vectors), normalize_rows(stored_vectors)
    is_close = np.isclose(expected_vectors, stored_vectors, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
    for index in np.flatnonzero(is_close.all(axis=1)):
        # Parsed again, so that 1 equals 1.0.
        if orjson.loads(serialize_canonically(expected.payloads[index])) == orjson.loads(
            serialize_canonically(stored.payloads[index])
        ):
            del index_by_id[expected.ids[index]]
    return batch.take(index_by_id.values())
