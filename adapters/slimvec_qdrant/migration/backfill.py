"""The passes over a version's codes: the backfill, the catch-up pass after it, and the audit."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from qdrant_client import models

from slimvec.adapter.batches import audit_batches, map_batches
from slimvec.model.reports import Audit
from slimvec.model.version import Version
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, read_entries
from slimvec_qdrant.driver.transport import make_sync
from slimvec_qdrant.migration.admin import CollectionAdmin
from slimvec_qdrant.points.codes import build_has_vector_filter, get_named_vectors
from slimvec_qdrant.points.scrolling import Page, scroll_pages


class BackfillProgress(NamedTuple):
    """The cursor at which a completed page starts, and its number of points."""

    cursor: str
    point_count: int


class CodeBackfill:
    """Writes and verifies the codes of one version."""

    def __init__(self, admin: CollectionAdmin, vector_name: str, version: Version) -> None:
        self._admin = admin
        self._version = version
        self._repairer = admin.create_repairer(vector_name, version)
        self._repair_codes = make_sync(self._repairer.repair_codes)

    def fill_codes(self, *, worker_count: int) -> Iterator[BackfillProgress]:
        """Give every point a code, from the version's cursor on.

        Existing codes are verified too, since an interrupted run may not have read one back.
        """
        workers = [self._fill_page] * (1 if self._admin.is_local else worker_count)
        return map_batches(workers, self._scroll_pages(cursor=self._version.cursor))

    def catch_up(self) -> None:
        """Give a code to each point that a plain client wrote behind the backfill's cursor."""
        admin, version_name = self._admin, self._version.name
        # This pass has no cursor, so after an interruption it verifies every code again.
        was_interrupted = version_name in read_entries(admin.get_info(), EntryKind.CATCH_UP)
        admin.update_metadata(build_entry(EntryKind.CATCH_UP, version_name, True))
        scroll_filter = None if was_interrupted else self._repairer.build_missing_code_filter()
        for page in self._scroll_pages(scroll_filter=scroll_filter):
            self._repair_codes(page.records, page.shard_key)
        admin.update_metadata(build_entry(EntryKind.CATCH_UP, version_name, None))

    def audit_codes(self, *, repair: bool) -> Audit:
        """Count the missing, stale and orphaned codes, and repair them if `repair`."""
        return audit_batches(partial(self._audit_page, repair=repair), self._scroll_pages())

    def _fill_page(self, page: Page) -> BackfillProgress:
        self._repair_codes(page.records, page.shard_key)
        return BackfillProgress(page.cursor, len(page.records))

    def _audit_page(self, page: Page, *, repair: bool) -> Audit:
        if repair:
            defects = self._repair_codes(page.records, page.shard_key)
        else:
            defects = self._repairer.find_code_updates(page.records).count_defects()
        code_only = {self._repairer.code_vector_name}
        orphan_ids = [
            record.id for record in page.records if get_named_vectors(record.vector).keys() == code_only
        ]
        if orphan_ids and repair:
            self._delete_orphaned_codes(orphan_ids, page.shard_key)
        return defects + Audit(orphan=len(orphan_ids))

    def _delete_orphaned_codes(
        self, point_ids: list[models.ExtendedPointId], shard_key: models.ShardKey | None
    ) -> None:
        code_vector_name = self._repairer.code_vector_name
        is_still_orphaned = build_has_vector_filter(code_vector_name, without=self._repairer.vector_name)
        self._admin.client.delete_vectors(
            self._admin.collection,
            vectors=[code_vector_name],
            points=models.Filter(must=[models.HasIdCondition(has_id=point_ids), is_still_orphaned]),
            wait=True,
            shard_key_selector=shard_key,
        )

    def _scroll_pages(
        self, *, cursor: str | None = None, scroll_filter: models.Filter | None = None
    ) -> Iterator[Page]:
        transform = self._repairer.transform
        return scroll_pages(
            self._admin.client,
            self._admin.collection,
            floats_per_point=transform.dim + transform.width,
            with_payload=False,
            with_vectors=self._repairer.vector_names,
            scroll_filter=scroll_filter,
            cursor=cursor,
        )
