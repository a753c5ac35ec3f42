"""Compares slimvec with pgvector's own indexes: python -m benchmarks.postgres DATA_DIRECTORY

Each system has its own copy of the table in a temporary cluster. A baseline is timed at two settings: the
fastest that matches slimvec's recall on the test queries, and the fastest that verifies the target on the
tuning queries with slimvec's confidence bound. slimvec_pgvector/cost_model.py models these measurements.
"""

import argparse
import bisect
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg
from psycopg.rows import TupleRow

import slimvec
import slimvec_pgvector
from benchmarks import harness
from benchmarks.harness import Dataset, K
from slimvec.model.arrays import Float32Array, Float64Array, Int64Array
from slimvec.tuning.confidence import Z_SCORE_99, compute_recall_interval
from slimvec_pgvector.driver import wire
from tests.pgvector import cluster

TARGET_RECALL = 0.98
EF_SEARCH_VALUES = tuple(round(effort) for effort in np.geomspace(20, 1000, 42))
SHORTLIST_SIZES = (20, 30, 45, 70, 100, 150, 220, 330, 500, 1000)
TUNING_QUERY_COUNT = 400
CACHED_QUERY_COUNT, CACHED_ROUND_COUNT = 200, 7
UNCACHED_QUERY_COUNT, UNCACHED_ROUND_COUNT = 40, 3
INSERTS_PER_ROUND, INSERT_ROUND_COUNT = 50, 4
LIMITED_MEGABYTES_PER_ELEMENT = 96 / (100_000 * 768)
SEARCH_TEMPLATE = f"SELECT id FROM {{}} ORDER BY embedding <=> %(query)s::vector LIMIT {K}"
VECTOR_BASELINE, BINARY_BASELINE = "HNSW on vector", "binary_quantize, re-ranked"

type SearchFunction = Callable[[Float32Array], list[object]]


class BaselineSetting(NamedTuple):
    ef_search: int
    shortlist_size: int


class SearchMethod(NamedTuple):
    search: SearchFunction
    description: str


@dataclass
class System:
    """One table with one index. Only a baseline has `statements`, by shortlist size, and `settings`."""

    name: str
    table: str
    bytes_per_vector: float
    index_seconds: float
    migration_seconds: float
    statements: dict[int, str] = field(default_factory=dict)
    settings: list[BaselineSetting] = field(default_factory=list)  # those that reach the recall
    plan_description: str = ""


def open_connection(url: str) -> psycopg.Connection[TupleRow]:
    connection = psycopg.connect(url, autocommit=True)
    connection.adapters.register_dumper(wire.BinaryValue, wire.BinaryValueDumper)
    return connection


def create_sql_search(connection: psycopg.Connection[TupleRow], statement: str) -> SearchFunction:
    return lambda query: [
        row[0] for row in connection.execute(statement, {"query": wire.encode_vector(query)})
    ]


def create_baseline_search(url: str, baseline: System, setting: BaselineSetting) -> SearchFunction:
    connection = open_connection(url)
    connection.execute(f"SET hnsw.ef_search = {setting.ef_search}; SET enable_seqscan = off; SET jit = off")
    return create_sql_search(connection, baseline.statements[setting.shortlist_size])


def run_queries(search: SearchFunction, queries: Float32Array) -> list[list[object]]:
    return [search(query) for query in queries]


def create_table(url: str, table: str, data: Dataset) -> None:
    with open_connection(url) as connection:
        connection.execute(
            f"CREATE TABLE {table} (id bigint PRIMARY KEY, embedding vector({data.documents.shape[1]}))"
        )
        with slimvec.open(url, table=table) as docs:
            docs.upsert(range(len(data.documents)), data.documents)
        connection.execute(f"VACUUM ANALYZE {table}")


def build_baselines(url: str, data: Dataset) -> Iterator[System]:
    dim = data.documents.shape[1]
    halfvec, bits = f"embedding::halfvec({dim})", f"binary_quantize(embedding)::bit({dim})"
    halfvec_search = f"SELECT id FROM half ORDER BY {halfvec} <=> %(query)s::vector::halfvec({dim}) LIMIT {K}"
    bit_search = f"SELECT * FROM bits ORDER BY {bits} <~> binary_quantize(%(query)s::vector)"
    reranked_searches = {
        size: SEARCH_TEMPLATE.format(f"({bit_search} LIMIT {size}) shortlist") for size in SHORTLIST_SIZES
    }
    for name, table, index_column, statements in [
        (VECTOR_BASELINE, "vectors", "embedding vector_cosine_ops", {K: SEARCH_TEMPLATE.format("vectors")}),
        ("HNSW on halfvec", "half", f"({halfvec}) halfvec_cosine_ops", {K: halfvec_search}),
        (BINARY_BASELINE, "bits", f"({bits}) bit_hamming_ops", reranked_searches),
    ]:
        create_table(url, table, data)
        with open_connection(url) as connection:
            start_time = time.perf_counter()
            connection.execute(f"CREATE INDEX {table}_hnsw ON {table} USING hnsw ({index_column})")
            seconds = time.perf_counter() - start_time
            [(index_bytes,)] = connection.execute(f"SELECT pg_relation_size('{table}_hnsw')")
        yield System(name, table, index_bytes / len(data.documents), seconds, seconds, statements)


def tune_baseline(
    url: str,
    baseline: System,
    queries: Float32Array,
    ground_truth: Int64Array,
    is_sufficient: Callable[[Float64Array], bool],
) -> System:
    """Find the lowest sufficient ef_search for each shortlist size, or else use the maximum setting."""

    def reaches_recall(ef_search: int, shortlist_size: int) -> bool:
        search = create_baseline_search(url, baseline, BaselineSetting(ef_search, shortlist_size))
        pairs = zip(run_queries(search, queries), ground_truth, strict=False)
        return is_sufficient(
            np.array([len(set(ids) & set(expected.tolist())) / K for ids, expected in pairs])
        )

    max_setting = BaselineSetting(EF_SEARCH_VALUES[-1], max(baseline.statements))
    efforts = list(EF_SEARCH_VALUES) if reaches_recall(*max_setting) else []
    settings = []
    for size in baseline.statements:
        efforts = [effort for effort in efforts if effort >= size]
        if efforts and reaches_recall(efforts[-1], size):
            index = bisect.bisect_left(
                efforts, True, hi=len(efforts) - 1, key=partial(reaches_recall, shortlist_size=size)
            )
            settings.append(BaselineSetting(efforts[index], size))
            efforts = efforts[:index]  # A longer shortlist can only be faster with a lower ef_search.
    return replace(baseline, settings=settings or [max_setting])


def tune_baselines(url: str, data: Dataset, baselines: list[System], reference: System) -> list[System]:
    """Return each baseline at the recall of `reference`, and then at a setting verified on the target."""
    with slimvec.open(url, table=reference.table) as docs:
        results = [[hit.id for hit in hits] for hits in docs.search_batch(data.test_queries, K)]
    reference_recall = harness.compute_recall(results, data.test_ground_truth)

    def matches_reference(recalls: Float64Array) -> bool:
        return bool(recalls.mean() >= reference_recall - 1e-9)

    def verifies_target(recalls: Float64Array) -> bool:
        return compute_recall_interval(recalls, K, Z_SCORE_99)[0] >= TARGET_RECALL

    verified = [replace(baseline, name=f"{baseline.name}, verified") for baseline in baselines]
    tuning_queries = data.tuning_queries[:TUNING_QUERY_COUNT]
    return [
        *(
            tune_baseline(url, system, data.test_queries, data.test_ground_truth, matches_reference)
            for system in baselines
        ),
        *(
            tune_baseline(url, system, tuning_queries, data.tuning_ground_truth, verifies_target)
            for system in verified
        ),
    ]


def build_shrunk_system(
    url: str, data: Dataset, name: str, table: str, queries: Float32Array | None
) -> System:
    create_table(url, table, data)
    start_times: dict[str, float] = {}

    def record_start_time(step: str, done: int, total: int | None) -> None:
        start_times.setdefault(step, time.perf_counter())

    with slimvec.open(url, table=table) as docs:
        report = docs.shrink(TARGET_RECALL, queries=queries, progress=record_start_time)
    assert report.switched and report.after, report.verdict
    durations = dict(zip(start_times, np.diff([*start_times.values(), time.perf_counter()]), strict=True))
    return System(
        name,
        table,
        bytes_per_vector=report.after.ram / len(data.documents),
        index_seconds=durations["index"],
        migration_seconds=sum(durations.values()),
        plan_description=f"{report.recipe}, ef {report.effort}, {report.shortlist} rescored",
    )


def create_search_methods(
    url: str, system: System, data: Dataset, query_count: int
) -> dict[str, SearchMethod]:
    """Return a baseline at its fastest setting, or each of slimvec's search interfaces."""
    if system.settings:
        searches = {setting: create_baseline_search(url, system, setting) for setting in system.settings}
        runs = {
            setting: partial(run_queries, search, data.tuning_queries[:query_count])
            for setting, search in searches.items()
        }
        seconds = harness.time_interleaved(runs, rounds=1)
        fastest = min(seconds, key=seconds.__getitem__)
        rescoring = f", {fastest.shortlist_size} rescored" if fastest.shortlist_size > K else ""
        return {system.name: SearchMethod(searches[fastest], f"ef {fastest.ef_search}{rescoring}")}
    docs, registered_connection = slimvec.open(url, table=system.table), open_connection(url)
    slimvec_pgvector.register(registered_connection)
    function_call = f"SELECT id FROM slimvec_{system.table}.search(%(query)s::vector, {K})"
    interfaces: dict[str, SearchFunction] = {
        "Python": lambda query: [hit.id for hit in docs.search(query, K)],
        "SQL function": create_sql_search(open_connection(url), function_call),
        "drop-in": create_sql_search(registered_connection, SEARCH_TEMPLATE.format(system.table)),
    }
    return {
        f"{system.name}: {name}": SearchMethod(search, system.plan_description)
        for name, search in interfaces.items()
    }


def measure_searches(url: str, systems: list[System], data: Dataset, *, is_cached: bool) -> str:
    """Return a Markdown table of search latencies."""
    query_count = CACHED_QUERY_COUNT if is_cached else UNCACHED_QUERY_COUNT
    methods: dict[str, SearchMethod] = {}
    for system in systems:
        methods |= create_search_methods(url, system, data, query_count)
    seconds: dict[str, list[float]] = {name: [] for name in methods}
    for round_index in range(CACHED_ROUND_COUNT if is_cached else UNCACHED_ROUND_COUNT):
        for method_index, (name, method) in enumerate(methods.items()):
            warmup_queries = timed_queries = data.test_queries[:query_count]
            if not is_cached:  # Each system first fills the cache, and is then timed on other queries.
                queries = np.roll(
                    data.test_queries, 2 * query_count * (method_index + round_index * len(methods)), axis=0
                )
                warmup_queries, timed_queries = queries[:query_count], queries[query_count : 2 * query_count]
            if not is_cached or round_index == 0:
                run_queries(method.search, warmup_queries)
            start_time = time.perf_counter()
            run_queries(method.search, timed_queries)
            seconds[name].append(time.perf_counter() - start_time)
    milliseconds = {name: 1000 * float(np.median(times)) / query_count for name, times in seconds.items()}
    references = [
        name + suffix for name in (VECTOR_BASELINE, BINARY_BASELINE) for suffix in ("", ", verified")
    ]
    rows = []
    for name, method in methods.items():
        row = [name, method.description]
        if is_cached:
            results = run_queries(method.search, data.test_queries)
            row.append(f"{harness.compute_recall(results, data.test_ground_truth):.4f}")
        speedups = [f"{milliseconds[reference] / milliseconds[name]:.2f}×" for reference in references]
        rows.append([*row, f"{milliseconds[name]:.2f}", *speedups])
    header = ["System", "Settings", *(["Recall"] if is_cached else []), "ms per query"]
    return harness.format_table([*header, *(f"Speedup over {reference}" for reference in references)], rows)


def measure_sizes_and_inserts(url: str, systems: list[System], data: Dataset) -> str:
    """Return a Markdown table of index sizes, build times and insert latencies."""
    connection, new_ids = open_connection(url), itertools.count(len(data.documents))
    new_vectors = {
        system.name: itertools.cycle(np.concatenate([data.tuning_queries, data.test_queries]))
        for system in systems
    }

    def insert_rows(system: System) -> None:
        statement = f"INSERT INTO {system.table} VALUES (%s, %s::vector)"
        for vector in itertools.islice(new_vectors[system.name], INSERTS_PER_ROUND):
            connection.execute(statement, [next(new_ids), wire.encode_vector(vector)])

    runs = {system.name: partial(insert_rows, system) for system in systems}
    seconds = harness.time_interleaved(runs, rounds=INSERT_ROUND_COUNT)
    rows = [
        [
            system.name,
            f"{system.bytes_per_vector:,.0f}",
            f"{systems[0].bytes_per_vector / system.bytes_per_vector:.1f}×",
            f"{system.index_seconds:.1f}",
            f"{system.migration_seconds:.1f}",
            f"{1000 * seconds[system.name] / INSERTS_PER_ROUND:.2f}",
        ]
        for system in systems
    ]
    header = [
        "System",
        "Bytes per vector",
        "Size reduction",
        "Index build, s",
        "Migration, s",
        "ms per insert",
    ]
    return harness.format_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/results"))
    arguments = parser.parse_args()
    data = harness.load_dataset(arguments.data_directory, max_test_queries=600)
    settings = {"shared_buffers": "4GB", "maintenance_work_mem": "2GB", "max_wal_size": "8GB"}
    with cluster.run_cluster(max_parallel_maintenance_workers=0, **settings) as server:
        url = server.url
        open_connection(url).execute("CREATE EXTENSION vector")
        baselines = list(build_baselines(url, data))
        shrunk_systems = [
            build_shrunk_system(url, data, "slimvec, with queries", "tuned", data.tuning_queries),
            build_shrunk_system(url, data, "slimvec, default", "untuned", None),
        ]
        systems = [*tune_baselines(url, data, baselines, shrunk_systems[0]), *shrunk_systems]
        cached_table = measure_searches(url, systems, data, is_cached=True)
        server.stop("fast")
        megabytes = max(8, round(LIMITED_MEGABYTES_PER_ELEMENT * data.documents.size))
        server.start(shared_buffers=f"{megabytes}MB", debug_io_direct="data")
        uncached_table = measure_searches(url, systems, data, is_cached=False)
        server.stop("fast")
        server.start()
        for system in systems:  # Warm the cache before timing inserts.
            for method in create_search_methods(url, system, data, CACHED_QUERY_COUNT).values():
                run_queries(method.search, data.test_queries[:CACHED_QUERY_COUNT])
        size_table = measure_sizes_and_inserts(url, [*baselines, *shrunk_systems], data)
    row_count, dim = data.documents.shape
    text = (
        f"## pgvector on {data.name} ({row_count:,} × {dim}), at {TARGET_RECALL} recall@{K}\n\n"
        f"{size_table}\nFully cached:\n\n{cached_table}\n"
        f"Limited RAM (shared_buffers={megabytes}MB, direct I/O):\n\n{uncached_table}"
    )
    harness.write_result(arguments.out, f"pgvector-{data.name}", text)


if __name__ == "__main__":
    main()
