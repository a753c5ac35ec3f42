"""A complete third-party adapter that stores rows in a dict: `slimvec.open(DictBackend(), dim=384)`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

import slimvec.adapter as sdk
from slimvec import InputError, StateError
from slimvec.adapter import Adapter, Audit, Backend, Hit, Id, Row, Rows, State, Transform, Version


class DictBackend(Backend):
    name, encodings = "dict", ("f32",)
    adapter: Adapter | None = None

    async def connect(self, target: object, *, blocking: bool, **options: Any) -> Adapter:
        if self.adapter is None:
            if "dim" not in options:
                raise InputError("the collection does not exist; pass dim= to create it")
            self.adapter = DictAdapter(self, options["dim"], options.get("metric", "cosine"))
        return self.adapter


class DictAdapter(Adapter):
    def __init__(self, backend: Backend, dim: int, metric: sdk.Metric) -> None:
        self.backend, self.dim, self.metric = backend, dim, metric
        self.state, self.coordinator_lock = State(), threading.Lock()
        self.rows: dict[Id, Row] = {}
        self.transforms: dict[str, Transform] = {}  # each search computes the codes, so none is stored

    async def count(self) -> int:
        return len(self.rows)

    async def upsert(self, rows: Rows) -> None:
        self.rows |= {row.id: row._replace(vector=row.vector.copy()) for row in rows}

    async def get(self, ids: list[Id]) -> Rows:
        return Rows.from_rows([self.rows[row_id] for row_id in ids if row_id in self.rows], self.dim)

    async def delete(self, ids: list[Id]) -> None:
        self.rows = {row_id: self.rows[row_id] for row_id in self.rows.keys() - set(ids)}

    async def search(self, queries: sdk.Float32Array, search: sdk.SearchRequest) -> list[list[Hit]]:
        rows = [row for row in self.rows.values() if sdk.matches_filter(search.where, row.id, row.payload)]
        vectors = Rows.from_rows(rows, self.dim).vectors
        shortlists = np.tile(np.arange(len(rows)), (len(queries), 1))  # an exact search scores every row
        if first_pass := self.state.first_pass(search, len(self.rows)):
            transform = self.load_transform(first_pass.version)
            products = transform.queries(queries) @ transform.documents(vectors).T
            shortlists = sdk.select_top_k(products, first_pass.shortlist)
        results = []
        for query_index, (query, shortlist) in enumerate(zip(queries, shortlists, strict=True)):
            scores = sdk.compute_scores(self.metric, query, vectors[shortlist])
            if first_pass and not search.rescore:
                scores = transform.estimate_scores(query, products[query_index, shortlist])
            top_k = np.argsort(scores if self.metric == "l2" else -scores)[: search.k]
            scored_rows = [(rows[shortlist[index]], float(scores[index])) for index in top_k]
            results.append([Hit(row.id, score, row.payload) for row, score in scored_rows])
        return results

    def scan(self, *, payloads: bool = False) -> Iterator[Rows]:
        yield Rows.from_rows(list(self.rows.values()), self.dim)

    def load_state(self) -> State:
        return self.state

    def save_state(self, state: State) -> None:
        self.state = state

    def lock(self) -> ExitStack:
        if not self.coordinator_lock.acquire(blocking=False):
            raise StateError("another lifecycle step is running")
        release_on_exit = ExitStack()
        release_on_exit.callback(self.coordinator_lock.release)
        return release_on_exit

    def add_version(self, version: Version, transform: Transform) -> None:
        self.transforms[version.name] = transform

    def load_transform(self, version: Version) -> Transform:
        return self.transforms[version.name]

    def fill(self, version: Version, *, workers: int) -> Iterator[tuple[str | None, int]]:
        yield None, len(self.rows)

    def drop_version(self, version: Version) -> None:
        self.transforms.pop(version.name, None)

    def audit(self, version: Version, *, repair: bool) -> Audit:
        return Audit()
