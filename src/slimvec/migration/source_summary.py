"""Validates every row of a copy's source, and fingerprints it to detect later changes."""

import hashlib
from dataclasses import dataclass

import numpy as np
import orjson

from slimvec.adapter.protocols import Adapter
from slimvec.errors import InputError
from slimvec.model.arrays import Int64Array
from slimvec.model.metric import Metric
from slimvec.model.progress import ProgressCallback
from slimvec.model.rows import Id, Payload, Rows
from slimvec.model.source import Source
from slimvec.model.validation import validate_ids, validate_vectors


@dataclass(frozen=True)
class SourceSummary:
    """What one validating scan of a source found."""

    row_count: int
    skipped_row_count: int  # a database's rows that have no score
    fingerprint: object
    first_batch: Rows


def summarize_source(source: Source, metric: Metric, progress: ProgressCallback) -> SourceSummary:
    """Scan `source`. Raise `InputError` for an invalid row, a duplicate id, or no rows."""
    file_fingerprint = _get_file_fingerprint(source)
    id_hashes, first_batch = [], None
    row_count = skipped_row_count = content_hash = 0
    for batch in source.scan(payloads=True):
        rows = batch.drop_unscorable(metric) if isinstance(source, Adapter) else batch
        validate_vectors(rows.vectors, dim=source.dim, metric=metric, ids=validate_ids(rows.ids))
        id_hashes.append(np.array([_compute_hash(row_id) for row_id in rows.ids], np.int64))
        for row in rows if file_fingerprint is None else ():
            content_hash += _compute_hash(row.id, row.vector.tobytes(), serialize_canonically(row.payload))
        first_batch = first_batch or rows
        row_count += len(rows)
        skipped_row_count += len(batch) - len(rows)
        progress("validate", row_count, None)
    if not first_batch:
        raise InputError("the source has no rows to copy")
    _reject_duplicate_ids(source, np.concatenate(id_hashes))
    return SourceSummary(row_count, skipped_row_count, file_fingerprint or content_hash, first_batch)


def compute_source_fingerprint(source: Source, metric: Metric, progress: ProgressCallback) -> object:
    """Return a value that equals `SourceSummary.fingerprint` while the source is unchanged."""
    return _get_file_fingerprint(source) or summarize_source(source, metric, progress).fingerprint


def serialize_canonically(payload: Payload) -> bytes:
    """Return `payload` as JSON with sorted keys."""
    return orjson.dumps(payload, default=str, option=orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY)


def _get_file_fingerprint(source: Source) -> object:
    """Return the sizes and modification times of a file source, which spare it a second scan."""
    get_fingerprint = getattr(source, "get_fingerprint", None)
    return get_fingerprint() if get_fingerprint else None


def _reject_duplicate_ids(source: Source, id_hashes: Int64Array) -> None:
    id_hashes.sort()
    duplicate_hashes = set(id_hashes[1:][id_hashes[1:] == id_hashes[:-1]].tolist())
    for batch in source.scan() if duplicate_hashes else ():
        for row_id in batch.ids:
            if _compute_hash(row_id) in duplicate_hashes:
                raise InputError(f"id {row_id!r} appears more than once in the source; ids must be unique")


def _compute_hash(row_id: Id, *contents: bytes) -> int:
    digest = hashlib.blake2b(b"".join([ascii(row_id).encode(), *contents]), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
