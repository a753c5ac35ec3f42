"""Finds and rewrites missing and stale codes, under concurrent writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple

import numpy as np
from qdrant_client import AsyncQdrantClient, models

from slimvec.compression.transform import Transform
from slimvec.errors import BackendError
from slimvec.model.metric import compute_norms
from slimvec.model.reports import Audit
from slimvec_qdrant.driver.errors import get_status_code
from slimvec_qdrant.points.codes import build_has_vector_filter, encode_vectors, get_named_vectors

_RELATIVE_TOLERANCE = 5e-3  # of a code's norm; well above the rounding error of float16 storage
_ABSOLUTE_TOLERANCE = 1e-5  # float16's smallest steps, for a vector that nearly equals the mean
_MAX_REPAIR_ATTEMPTS = 20


class CodeUpdates(NamedTuple):
    """The correct codes of the points that have none, and of those that have an incorrect one."""

    missing: list[models.PointVectors]
    stale: list[models.PointVectors]

    def count_defects(self) -> Audit:
        """Return the number of missing and of stale codes."""
        return Audit(missing=len(self.missing), stale=len(self.stale))


@dataclass(frozen=True)
class CodeRepairer:
    """Repairs one version's codes in one collection. Records must be read with `vector_names`."""

    client: AsyncQdrantClient
    collection: str
    vector_name: str
    code_vector_name: str
    transform: Transform

    @property
    def vector_names(self) -> list[str]:
        """The names of the full vector and of the code vector."""
        return [self.vector_name, self.code_vector_name]

    def build_missing_code_filter(self) -> models.Filter:
        """Return a filter for the points that have the full vector and no code."""
        return build_has_vector_filter(self.vector_name, without=self.code_vector_name)

    def find_code_updates(self, records: Sequence[models.Record]) -> CodeUpdates:
        """Encode the full vector of each record, and compare the result with its stored code."""
        updates = CodeUpdates(missing=[], stale=[])
        points = [(record.id, get_named_vectors(record.vector)) for record in records]
        points = [(point_id, vectors) for point_id, vectors in points if self.vector_name in vectors]
        if not points:
            return updates
        full_vectors = np.array([vectors[self.vector_name] for _, vectors in points], np.float32)
        expected_codes = encode_vectors(self.transform, full_vectors)
        stored_codes = expected_codes.copy()
        for index, (_, vectors) in enumerate(points):
            if self.code_vector_name in vectors:
                stored_codes[index] = vectors[self.code_vector_name]
        tolerances = _RELATIVE_TOLERANCE * compute_norms(expected_codes) + _ABSOLUTE_TOLERANCE
        matches = compute_norms(stored_codes - expected_codes) <= tolerances
        for (point_id, vectors), code, is_match in zip(points, expected_codes, matches, strict=True):
            has_code = self.code_vector_name in vectors
            if not (has_code and is_match):
                vector = {self.code_vector_name: code.tolist()}
                update = models.PointVectors.model_construct(id=point_id, vector=vector)
                (updates.stale if has_code else updates.missing).append(update)
        return updates

    async def repair_codes(
        self, records: Sequence[models.Record], shard_key: models.ShardKey | None
    ) -> Audit:
        """Write the missing and stale codes of `records`, and return how many there were.

        No filter detects that a plain client replaced a vector after it was read, so every write is read
        back and compared. Only vectors are updated, which cannot restore a deleted point.
        """
        updates = self.find_code_updates(records)
        defects = updates.count_defects()
        for _ in range(_MAX_REPAIR_ATTEMPTS):
            if not updates.missing and not updates.stale:
                return defects
            await self._write_codes(updates.missing, self.build_missing_code_filter(), shard_key)
            await self._write_codes(updates.stale, build_has_vector_filter(self.vector_name), shard_key)
            written_records = await self.client.retrieve(
                self.collection,
                ids=[point.id for point in updates.missing + updates.stale],
                with_payload=False,
                with_vectors=self.vector_names,
                shard_key_selector=shard_key,
            )
            updates = self.find_code_updates(written_records)
        if updates.stale:
            # These points change faster than they can be repaired. Searches find a point without a code.
            await self.client.delete_vectors(
                self.collection,
                vectors=[self.code_vector_name],
                points=[point.id for point in updates.stale],
                wait=True,
                shard_key_selector=shard_key,
            )
        elif len(updates.missing) == defects.missing + defects.stale > 1:
            raise BackendError(
                f"update_vectors wrote 0 of {len(updates.missing)} codes to collection {self.collection!r} "
                f"in {_MAX_REPAIR_ATTEMPTS} attempts; see Qdrant's log"
            )
        return defects

    async def _write_codes(
        self, points: list[models.PointVectors], condition: models.Filter, shard_key: models.ShardKey | None
    ) -> None:
        if not points:
            return
        try:
            await self.client.update_vectors(
                self.collection,
                points=points,
                update_filter=condition,
                wait=True,
                shard_key_selector=shard_key,
            )
        except Exception as error:
            # A concurrent delete fails the request partway. The read-back finds the unwritten codes.
            if get_status_code(error) != HTTPStatus.NOT_FOUND:
                raise
