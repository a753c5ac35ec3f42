"""Time each public operation on synthetic vectors, by row count and dimension.

python -m benchmarks.scaling embedded 1000x384 1000000x384 1000x3072 1000000x3072 --out docs/results

The backend is the embedded store, pgvector in a temporary cluster, or Qdrant's engine in this process.
"""

import argparse
import asyncio
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

import slimvec
from benchmarks import harness, synthetic
from slimvec import files
from slimvec.model.arrays import Float32Array
from slimvec.model.types import Where

QUERY_COUNT = 500
PART_COUNT = 1000  # distinct values of the payload field that the filters test
RARE_WORD_COUNT = 5003
COMMON_WORD_COUNT = 101
UPDATED_ROW_COUNT = 1000
FILTER_SELECTIVITIES = (0.001, 0.05, 0.5)
MAX_TEXT_FILE_ROWS = 5000  # the parse time per row does not depend on the file size
MAX_RETAINED_FLOATS = 100_000_000  # after the load, so that the page cache can use the remaining memory
# VmHWM belongs to the address space, so unlike ru_maxrss it excludes the parent's memory before exec.
CLI_WITH_PEAK_MEMORY = """
import atexit, slimvec.cli
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
slimvec.cli.main()
"""

type Timings = dict[str, str]  # formatted results by operation


class Location(NamedTuple):
    """The arguments of `slimvec.open`, and of a command if another process can open the collection."""

    open_options: dict[str, Any]
    command_arguments: list[str] | None


def format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


def time_call(call: Callable[[], object], *, rounds: int = 1, row_count: int = 1) -> str:
    """Return the median duration of `call`, divided by `row_count`."""
    (seconds,) = harness.time_interleaved({"call": call}, rounds=rounds).values()
    return format_duration(seconds / row_count)


def time_command(*arguments: str) -> str:
    """Return the duration and peak resident memory of a `slimvec` command."""
    command = [sys.executable, "-c", CLI_WITH_PEAK_MEMORY, *arguments]
    start_time = time.perf_counter()
    process = subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - start_time
    peak_kilobytes = int(process.stdout.split()[-1])
    return f"{seconds:.3g} s, {peak_kilobytes / 1000:,.0f} MB"


@contextmanager
def start_backend(backend: str, directory: Path) -> Iterator[Location]:
    """Yield the location of a collection that does not exist yet."""
    if backend == "embedded":
        store_path = str(directory / "store")
        yield Location({"target": store_path, "text_field": "text"}, [store_path])
    elif backend == "pgvector":
        from tests.pgvector import cluster

        with cluster.run_cluster(
            shared_buffers="4GB", maintenance_work_mem="2GB", max_wal_size="4GB"
        ) as server:
            open_options = {"target": server.url, "table": "docs", "text_field": "text"}
            yield Location(open_options, [server.url, "--table=docs"])
    else:
        from benchmarks import qdrant_engine

        engine = qdrant_engine.Engine(directory / "engine", is_original_retired=True)
        yield Location({"target": qdrant_engine.create_client(engine), "collection": "docs"}, None)
        engine.delete_collections()


def time_initial_load(location: Location, vectors: Float32Array) -> Timings:
    row_count, dim = vectors.shape
    ids = range(row_count)
    payloads = [
        {"part": index % PART_COUNT, "text": f"item w{index % RARE_WORD_COUNT} w{index % COMMON_WORD_COUNT}"}
        for index in ids
    ]
    with slimvec.open(**location.open_options, dim=dim) as docs:
        upsert_all = partial(docs.upsert, ids, vectors, payloads)
        return {"Bulk upsert, per row": time_call(upsert_all, row_count=row_count)}


def time_migration(location: Location) -> Timings:
    if arguments := location.command_arguments:
        return {f"`slimvec {name}`": time_command(name, *arguments) for name in ("shrink", "check", "tune")}
    with slimvec.open(**location.open_options) as docs:
        steps = {"shrink": docs.shrink, "check": docs.check, "tune": partial(slimvec.tune, docs)}
        return {f"`{name}`": time_call(step) for name, step in steps.items()}


class Workload:
    """Single operations on a collection, each with a different query, filter or row from the last."""

    def __init__(self, docs: slimvec.Collection, queries: Float32Array) -> None:
        self._docs = docs
        self._queries = itertools.cycle(queries)
        self._counter = itertools.count()

    def create_filter(self, selectivity: float) -> Where:
        first_part = next(self._counter) % (PART_COUNT // 2)
        return {"part": {"$gte": first_part, "$lt": first_part + PART_COUNT * selectivity}}

    def run_search(self, k: int = 10, *, where: Where | None = None, exact: bool = False) -> None:
        self._docs.search(next(self._queries), k, where=where, exact=exact)

    def run_search_with_new_filter(self, selectivity: float) -> None:
        self.run_search(where=self.create_filter(selectivity))

    def run_hybrid_search(self) -> None:
        self._docs.search(next(self._queries), text=f"w{next(self._counter) % RARE_WORD_COUNT}")

    def run_upsert(self) -> None:
        self._docs.upsert([next(self._counter) % UPDATED_ROW_COUNT], [next(self._queries)], [{"part": 0}])

    def run_upsert_and_search(self, where: Where | None = None) -> None:
        self.run_upsert()
        self.run_search(where=where)


def time_searches(docs: slimvec.Collection, queries: Float32Array, *, has_text_field: bool) -> Timings:
    workload, version = Workload(docs, queries), docs.status().active
    assert version and version.plan
    timings = {"Plan": f"`{version.recipe}`, {version.plan.shortlist}, effort {version.plan.effort}"}
    timings["First search"] = time_call(workload.run_search)
    docs.search_batch(queries)  # warms the caches
    timings["Search"] = time_call(workload.run_search, rounds=len(queries))
    timings["Search, k=100"] = time_call(partial(workload.run_search, 100), rounds=50)
    timings["Search, exact"] = time_call(partial(workload.run_search, exact=True), rounds=3)
    for selectivity in FILTER_SELECTIVITIES:
        uncached = time_call(partial(workload.run_search_with_new_filter, selectivity), rounds=9)
        cached = time_call(partial(workload.run_search, where=workload.create_filter(selectivity)), rounds=19)
        timings[f"Filter of {selectivity:.1%}: new; repeated"] = f"{uncached}; {cached}"
    if has_text_field:
        timings["Hybrid search"] = time_call(workload.run_hybrid_search, rounds=50)
    return timings


async def time_async_search(location: Location, queries: Float32Array) -> str:
    async with slimvec.open_async(**location.open_options) as docs:
        await docs.search_batch(queries)
        start_time = time.perf_counter()
        for query in queries:
            await docs.search(query)
        return format_duration((time.perf_counter() - start_time) / len(queries))


def time_writes(
    docs: slimvec.Collection, vectors: Float32Array, queries: Float32Array, export_path: Path
) -> Timings:
    workload, ids_to_delete = Workload(docs, queries), itertools.count()
    upsert_and_filter = partial(workload.run_upsert_and_search, workload.create_filter(0.5))
    bulk_upsert = partial(docs.upsert, range(UPDATED_ROW_COUNT), vectors[:UPDATED_ROW_COUNT])
    return {
        "Single upsert": time_call(workload.run_upsert, rounds=50),
        "Upsert, then search": time_call(workload.run_upsert_and_search, rounds=25),
        "Upsert, then a filter of 50%": time_call(upsert_and_filter, rounds=19),
        "Bulk upsert when shrunk, per row": time_call(bulk_upsert, row_count=UPDATED_ROW_COUNT),
        "Export, per row": time_call(partial(docs.export, export_path), row_count=len(docs)),
        "Single delete": time_call(lambda: docs.delete([next(ids_to_delete)]), rounds=50),
    }


def write_vector_files(directory: Path, vectors: Float32Array) -> None:
    """Write `rows.npy`, `rows.npz`, `rows.fvecs`, `rows.csv` and `rows.jsonl`."""
    np.save(directory / "rows.npy", vectors)
    np.savez(directory / "rows.npz", vectors=vectors)
    fvecs_headers = np.full(len(vectors), vectors.shape[1], np.int32).view(np.float32)
    np.column_stack([fvecs_headers, vectors]).tofile(directory / "rows.fvecs")
    serialize_vector = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
    texts = [serialize_vector(vector).decode() for vector in vectors[:MAX_TEXT_FILE_ROWS]]
    csv_lines = [f'{index},"{text}"\n' for index, text in enumerate(texts)]
    (directory / "rows.csv").write_text("id,embedding\n" + "".join(csv_lines))
    json_lines = [f'{{"id": {index}, "embedding": {text}}}\n' for index, text in enumerate(texts)]
    (directory / "rows.jsonl").write_text("".join(json_lines))


def time_file_scan(path: Path) -> str:
    start_time = time.perf_counter()
    row_count = sum(len(rows) for rows in files.open_file(path).scan())
    return format_duration((time.perf_counter() - start_time) / row_count)


def time_operations(backend: str, row_count: int, dim: int, directory: Path) -> Timings:
    """Time every operation. What does not depend on the backend is timed only for the embedded store."""
    vectors, queries = synthetic.generate_vectors(row_count, dim, QUERY_COUNT)
    with start_backend(backend, directory) as location:
        open_collection = partial(slimvec.open, **location.open_options)
        timings = time_initial_load(location, vectors)
        if backend == "embedded":
            timings["`slimvec --help`"] = time_command("--help")
            timings["`fit` of `balanced256`"] = time_call(partial(slimvec.fit, vectors, "balanced256"))
        vectors = vectors[: MAX_RETAINED_FLOATS // dim].copy()
        timings |= time_migration(location)
        timings["Open"] = time_call(lambda: open_collection().close(), rounds=5)
        with open_collection() as docs:
            timings |= time_searches(docs, queries, has_text_field="text_field" in location.open_options)
            timings["Async search"] = asyncio.run(time_async_search(location, queries))
            timings |= time_writes(docs, vectors, queries, directory / "rows.parquet")
    if backend == "embedded":
        write_vector_files(directory, vectors)
        for path in sorted(directory.glob("rows.*")):
            timings[f"Read `{path.suffix}`, per row"] = time_file_scan(path)
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=("embedded", "pgvector", "qdrant"))
    parser.add_argument("shapes", nargs="+", metavar="ROWSxDIM")
    parser.add_argument("--out", dest="output_directory", type=Path, default=Path("docs/results"))
    arguments = parser.parse_args()
    columns = []
    for shape in arguments.shapes:
        row_count, dim = map(int, shape.split("x"))
        with tempfile.TemporaryDirectory() as directory:
            columns.append(time_operations(arguments.backend, row_count, dim, Path(directory)))
        print(shape, columns[-1], flush=True)
    rows = [[operation, *(timings[operation] for timings in columns)] for operation in columns[0]]
    table = harness.format_table(["Synthetic rows × dimension", *arguments.shapes], rows)
    harness.write_result(
        arguments.output_directory, f"{arguments.backend}-synthetic", table, section="Scaling"
    )


if __name__ == "__main__":
    main()
