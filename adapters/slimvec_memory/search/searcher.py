"""Runs searches concurrently with writers: it ranks on a snapshot without a lock, then validates the hits."""

import sqlite3
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np
import orjson

from slimvec.errors import InputError, StateError
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.filters import Filter
from slimvec.model.metric import normalize_rows
from slimvec.model.rows import Hit, Id, Payload
from slimvec.model.search import SearchRequest
from slimvec_memory.index.keywords import search_keywords
from slimvec_memory.search.parallel import map_in_threads, run_without_openmp
from slimvec_memory.search.ranking import Ranker, create_ranker
from slimvec_memory.search.scoring import CopyingVectorScorer
from slimvec_memory.search.snapshot import Snapshot, create_snapshot
from slimvec_memory.storage import records
from slimvec_memory.storage.statements import decode_id
from slimvec_memory.store import Store, VersionDroppedError

type _Labels = tuple[list[Id | None], list[Payload]]  # an id is None if its row changed after the snapshot

_MAX_CANDIDATES_PER_BATCH = 1 << 15
_MIN_ASSUMED_SHORTLIST = 128
_ASSUMED_CANDIDATES_PER_HIT = 6
_MAX_CACHED_RANKERS = 32
_MAX_LOCK_FREE_RETRIES = 3
_SELECT_LABELS = """
SELECT rows.id, payload FROM json_each(?) AS hit LEFT JOIN rows ON slot = hit.value AND generation <= ?
"""


class _PreparedSearch(NamedTuple):
    snapshot: Snapshot
    ranker: Ranker


class Searcher:
    """Searches one store from any number of threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._snapshot: Snapshot | None = None
        self._prepared_searches: dict[SearchRequest | str, _PreparedSearch] = {}

    def search_vectors(self, queries: Float32Array, request: SearchRequest) -> list[list[Hit]]:
        """Return the hits for each of the (m, D) `queries`."""
        if len(queries) == 1:
            return self._search_batch(queries, request)
        shortlist = max(_MIN_ASSUMED_SHORTLIST, request.shortlist or _ASSUMED_CANDIDATES_PER_HIT * request.k)
        search_batch = partial(self._search_batch, request=request)
        return map_in_threads(search_batch, queries, max_batch_size=_MAX_CANDIDATES_PER_BATCH // shortlist)

    def search_text(self, text: str, k: int, where: Filter | None) -> list[Hit]:
        """Return the k rows with the best BM25 score for `text` among those that match `where`."""
        self._prepare_keyword_index()
        with self._store.catalog.read() as db:
            snapshot = self._refresh_snapshot(db)
            with closing(search_keywords(db, text, limit=None if where else k)) as matches:
                if where:
                    selection = snapshot.load_selection(self._store, db, where)
                    selected = ((slot, score) for slot, score in matches if selection.contains_slots(slot))
                    scores_by_slot = dict(islice(selected, k))
                else:
                    scores_by_slot = dict(matches)
            ids, payloads = self._query_labels(snapshot, list(scores_by_slot), with_payloads=True)
            return list(map(Hit._make, zip(ids, scores_by_slot.values(), payloads, strict=True)))

    def clear_cache(self) -> None:
        """Release the snapshot, with its indexes and selections."""
        self._snapshot, self._prepared_searches = None, {}

    def _prepare_keyword_index(self) -> None:
        """Upgrade an outdated keyword index, or raise if the store cannot answer a keyword search."""
        store = self._store
        metadata = store.catalog.load_metadata()
        is_outdated = metadata.text_field is not None and not metadata.is_keyword_index_current
        if store.catalog.read_only:
            if is_outdated or store.requested_text_field not in (None, metadata.text_field):
                raise StateError(
                    f"text= needs the keyword index of {store.catalog.name} to be rebuilt, which "
                    "read_only=True prevents; run the search once without it"
                )
        elif is_outdated:
            store.upgrade_indexes()
        if metadata.text_field is None:
            raise InputError("text= needs a payload field to search; open the collection with text_field=")

    def _search_batch(self, queries: Float32Array, request: SearchRequest, retry: int = 0) -> list[list[Hit]]:
        store = self._store
        cache_key = request if request.where is None else repr(request)  # filters compare 1 and True as equal
        try:
            prepared = self._prepared_searches.get(cache_key)
            if prepared is None or retry or prepared.snapshot.generation != store.generation_view[0]:
                prepared = self._prepare_search(cache_key, request)
            normalized = normalize_rows(queries) if store.metric == "cosine" else queries
            slots, scores = run_without_openmp(prepared.ranker, normalized)
        except VersionDroppedError:
            if retry > _MAX_LOCK_FREE_RETRIES:
                raise
            return self._search_batch(queries, request, retry + 1)
        ids, payloads = self._load_labels(prepared.snapshot, slots.ravel(), request)
        # tuple.__new__ creates a Hit in half the time that its constructor takes.
        hits = list(map(tuple.__new__, repeat(Hit), zip(ids, scores.ravel().tolist(), payloads)))  # noqa: B905
        query_count, k = slots.shape
        results = [hits] if query_count == 1 else [hits[i * k : (i + 1) * k] for i in range(query_count)]
        if None in ids:
            for i in {hit_index // k for hit_index, row_id in enumerate(ids) if row_id is None}:
                results[i] = self._retry_query(queries[i], request, retry)
        return results

    def _retry_query(self, query: Float32Array, request: SearchRequest, retry: int) -> list[Hit]:
        """Search again because a writer changed a hit. After repeated conflicts, writers must wait."""
        if retry > _MAX_LOCK_FREE_RETRIES + 1:
            raise self._store.create_corruption_error("the entry of a row")
        with self._store.catalog.exclude_writers() if retry >= _MAX_LOCK_FREE_RETRIES else nullcontext():
            return self._search_batch(query[None], request, retry + 1)[0]

    def _refresh_snapshot(self, db: sqlite3.Connection) -> Snapshot:
        snapshot = create_snapshot(self._store, db, self._snapshot)
        if snapshot is not self._snapshot:
            self._snapshot, self._prepared_searches = snapshot, {}
        return snapshot

    def _prepare_search(self, cache_key: SearchRequest | str, request: SearchRequest) -> _PreparedSearch:
        store = self._store
        with store.catalog.read() as db:
            snapshot = self._refresh_snapshot(db)
            first_pass = snapshot.state.first_pass(request, snapshot.row_count)
            index = snapshot.load_index(store, first_pass) if first_pass else None
            selection = snapshot.load_selection(store, db, request.where) if request.where else None
            if request.is_verification:
                scorer = CopyingVectorScorer(store.vectors, len(snapshot.live_mask), store.metric)
                snapshot = replace(snapshot, scorer=scorer)
            if len(self._prepared_searches) >= _MAX_CACHED_RANKERS:
                self._prepared_searches = {}
            ranker = create_ranker(snapshot, request, first_pass, index, selection)
            prepared = self._prepared_searches[cache_key] = _PreparedSearch(snapshot, ranker)
            return prepared

    def _load_labels(self, snapshot: Snapshot, slots: Int64Array, request: SearchRequest) -> _Labels:
        """Return the ids and payloads of `slots`, from their records if possible, and verify the records."""
        if not request.rescore:
            return self._query_labels(snapshot, slots.tolist(), with_payloads=request.payloads)
        # Copy before reading the generation: a slot is overwritten only after its row's deletion commits.
        hit_records = snapshot.scorer.copy_records(slots)
        are_all_valid = records.are_all_valid(hit_records)
        if are_all_valid and snapshot.generation == self._store.generation_view[0]:
            ids, payloads = records.parse_labels(hit_records)
            if None not in ids:
                return ids, payloads
        ids, payloads = self._query_labels(snapshot, slots.tolist(), with_payloads=request.payloads)
        if not are_all_valid:
            for index in np.flatnonzero(~records.compute_valid_mask(hit_records)):
                if ids[index] is not None:
                    raise self._store.create_corruption_error(f"the vector of id {ids[index]!r}")
        return ids, payloads

    def _query_labels(self, snapshot: Snapshot, slots: list[int], *, with_payloads: bool) -> _Labels:
        """Return the ids and payloads of `slots` from SQLite."""
        parameters = (orjson.dumps(slots).decode(), snapshot.generation)
        rows = self._store.catalog.fetch_rows(_SELECT_LABELS, parameters)
        parse_payload = self._store.parse_payload
        ids: list[Id | None] = [decode_id(encoded_id) for encoded_id, _ in rows]
        return ids, [parse_payload(data) if data and with_payloads else {} for _, data in rows]
