"""Compares the embedded store's throughput and RAM with FAISS and turbovec.

    python -m benchmarks.embedded DATA_DIRECTORY --out docs/results

slimvec gets a recall target of 0.99 and never sees the test queries. Each peer then gets the cheapest
settings that reach slimvec's recall on the test queries, which favors the peer.
"""

import argparse
import ctypes
import multiprocessing
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

import slimvec
from benchmarks import embedded_peers, harness
from benchmarks.embedded_peers import Peer, PeerIndex
from slimvec.model.arrays import Float32Array

_RECALL_TARGET = 0.99
_PLOT_RECALL_TARGETS = (0.95, 0.98)
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
_THREAD_SPIN_SECONDS = 0.02
_TRIAL_QUERIES, _TRIAL_ROUNDS = 100, 3
_TIMED_QUERIES, _TIMED_ROUNDS = 500, 5
_RAM_QUERIES = 20
_EXACT_QUERIES = 30
_MAX_PEERS_IN_SECOND_TABLE = 5
_MAX_PLOTTED_PEERS = 8
_TABLE_HEADER = (
    "Queries per second",
    "RAM bytes per vector",
    "Single, 1 core",
    "Batch, 1 core",
    "Single, 2",
    "Batch, 2",
)


class ShrunkStore(NamedTuple):
    path: Path
    description: str
    recall: float  # on the test queries


class Throughput(NamedTuple):
    """Queries per second."""

    single: float
    batch: float


type System = Peer | ShrunkStore


def run_in_subprocess[Result](
    thread_count: int, function: Callable[..., Result], *arguments: object
) -> Result:
    """Call `function` in a new process, as thread pools read their size at startup."""
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, str(thread_count)))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def search_each(search: Callable[[Float32Array], object], queries: Float32Array) -> None:
    for query in queries:
        search(query)


def measure_throughput(
    data_directory: Path, systems: Sequence[System], queries: Float32Array, rounds: int
) -> list[Throughput]:
    flat_index = faiss.IndexFlatIP(queries.shape[1])
    flat_index.add(np.load(data_directory / "docs.npz")["vectors"])
    indexes: dict[Path, PeerIndex] = {}
    runs: dict[tuple[int, str], Callable[[], object]] = {}

    def search_peer(peer: Peer, batches: list[Float32Array]) -> None:
        search = peer.create_search(indexes[peer.path], flat_index)  # peers share indexes, not settings
        for batch in batches:
            search(batch)

    for i, system in enumerate(systems):
        if isinstance(system, Peer):
            if system.path not in indexes:
                indexes[system.path] = system.load_index()
            runs[i, "single"] = partial(search_peer, system, [query[None] for query in queries])
            runs[i, "batch"] = partial(search_peer, system, [queries])
        else:
            collection = slimvec.open(system.path)
            collection.search_batch(queries)
            runs[i, "single"] = partial(search_each, collection.search, queries)
            runs[i, "batch"] = partial(collection.search_batch, queries)
    pause_seconds = _THREAD_SPIN_SECONDS if faiss.omp_get_max_threads() > 1 else 0
    seconds = harness.time_interleaved(runs, rounds=rounds, pause_seconds=pause_seconds)
    return [
        Throughput(len(queries) / seconds[i, "single"], len(queries) / seconds[i, "batch"])
        for i in range(len(systems))
    ]


def read_resident_bytes() -> int:
    """Return the process's resident memory, excluding shared libraries and the mapped full vectors."""
    ctypes.CDLL(None).malloc_trim(0)  # freed memory that is still resident would hide new allocations
    mappings = re.findall(r"(?m)^\w+-\w+ (.*)\n(?s:.*?)^Rss: *(\d+)", Path("/proc/self/smaps").read_text())
    return 1024 * sum(int(size) for name, size in mappings if not re.search(r"vectors\.bin|\.so", name))


def measure_ram(system: System, queries: Float32Array) -> int:
    """Return the resident bytes that loading and searching `system` add to a process."""
    slimvec.open(":memory:", dim=1).close()  # imports the backend
    initial_bytes = read_resident_bytes()
    if isinstance(system, Peer):
        index = system.load_index()
        system.set_effort(index)
        search = partial(index.search, k=system.shortlist)
    else:
        search = slimvec.open(system.path).search
    search_each(search, queries[:, None])
    return read_resident_bytes() - initial_bytes


def build_stores(dataset: harness.Dataset, work_directory: Path) -> list[ShrunkStore]:
    """Return a store tuned with queries, one tuned without, and those for the plot's lower targets."""
    source = work_directory / "source"
    with slimvec.open(source, dim=dataset.documents.shape[1]) as collection:
        collection.upsert(range(len(dataset.documents)), dataset.documents)
    configurations = [(_RECALL_TARGET, dataset.tuning_queries), (_RECALL_TARGET, None)]
    if len(dataset.documents) < embedded_peers.LARGE_DATASET_ROWS:
        configurations += [(target, dataset.tuning_queries) for target in _PLOT_RECALL_TARGETS]
    stores = []
    for i, (target, queries) in enumerate(configurations):
        # The full vectors are linked, not copied, so that every store shares one cached file.
        path = shutil.copytree(
            source, work_directory / f"store{i}", ignore=shutil.ignore_patterns("vectors.bin")
        )
        (path / "vectors.bin").hardlink_to(source / "vectors.bin")
        with slimvec.open(path) as collection:
            report = collection.shrink(target, queries=queries)
            results = [[hit.id for hit in hits] for hits in collection.search_batch(dataset.test_queries)]
        description = f"`{report.recipe}`, {report.shortlist} rescored, effort {report.effort}"
        stores.append(
            ShrunkStore(path, description, harness.compute_recall(results, dataset.test_ground_truth))
        )
    return stores


def select_peers(
    data_directory: Path, dataset: harness.Dataset, stores: list[ShrunkStore], cache_directory: Path
) -> dict[ShrunkStore, dict[Peer, Throughput]]:
    """For each store, return every peer's fastest settings that reach the store's recall."""
    candidates: list[tuple[ShrunkStore, Peer]] = []
    recalls = [store.recall for store in stores]
    for name in embedded_peers.iterate_peer_names(*dataset.documents.shape):
        path = cache_directory / re.sub(r"\W", "_", name)
        if not path.exists():
            embedded_peers.build_peer_index(name, dataset.documents, path)
        settings = embedded_peers.sweep_settings(
            Peer(name, path), dataset.test_queries, dataset.test_ground_truth, recalls
        )
        candidates += [(store, peer) for store, peers in zip(stores, settings, strict=True) for peer in peers]
    peers, queries = [peer for _, peer in candidates], dataset.test_queries[:_TRIAL_QUERIES]
    throughputs = run_in_subprocess(1, measure_throughput, data_directory, peers, queries, _TRIAL_ROUNDS)
    fastest_first = sorted(zip(candidates, throughputs, strict=True), key=lambda pair: -sum(pair[1]))
    selected: dict[ShrunkStore, dict[Peer, Throughput]] = {store: {} for store in stores}
    for (store, peer), throughput in fastest_first:
        if all(other.name != peer.name for other in selected[store]):
            selected[store][peer] = throughput
    return selected


def measure_comparison_table(
    data_directory: Path, dataset: harness.Dataset, store: ShrunkStore, peers: list[Peer]
) -> str:
    systems: list[System] = [store, *peers]
    arguments = (data_directory, systems, dataset.test_queries[:_TIMED_QUERIES], _TIMED_ROUNDS)
    rates = np.hstack(
        [run_in_subprocess(thread_count, measure_throughput, *arguments) for thread_count in (1, 2)]
    )
    labels = [f"**slimvec** {store.description}"]
    labels += [f"`{peer.name}`, {peer.shortlist} rescored, effort {peer.effort}" for peer in peers]
    rows = []
    for system, label, system_rates in zip(systems, labels, rates, strict=True):
        ram_bytes = run_in_subprocess(1, measure_ram, system, dataset.test_queries[:_RAM_QUERIES])
        rows.append(
            [label, *(f"{value:,.0f}" for value in (ram_bytes / len(dataset.documents), *system_rates))]
        )
    ratios = rates[0] / rates[1:].max(axis=0)
    rows.append(["**slimvec ÷ fastest peer**", "", *(f"**{ratio:.2f}**" for ratio in ratios)])
    return harness.format_table(_TABLE_HEADER, rows)


def measure_speedup_over_exact(store: ShrunkStore, queries: Float32Array) -> float:
    with slimvec.open(store.path) as collection, threadpool_limits(1):
        runs = {
            exact: partial(search_each, partial(collection.search, exact=exact), queries)
            for exact in (True, False)
        }
        seconds = harness.time_interleaved(runs)
    return seconds[True] / seconds[False]


def measure_recall_curves(
    data_directory: Path, dataset: harness.Dataset, peers_by_store: dict[ShrunkStore, dict[Peer, Throughput]]
) -> dict[str, list[tuple[float, float]]]:
    """Return the (recall, single queries per second) points of slimvec and of the fastest peers."""
    curves: dict[str, list[tuple[float, float]]] = {}
    for store, peers in peers_by_store.items():
        for peer, throughput in peers.items():
            curves.setdefault(peer.name, []).append((store.recall, throughput.single))
    names = sorted(curves, key=lambda name: -min(rate for _, rate in curves[name]) * len(curves[name]))
    stores, queries = list(peers_by_store), dataset.test_queries[:_TRIAL_QUERIES]
    throughputs = run_in_subprocess(1, measure_throughput, data_directory, stores, queries, _TRIAL_ROUNDS)
    points = [
        (store.recall, throughput.single) for store, throughput in zip(stores, throughputs, strict=True)
    ]
    return {"slimvec": points} | {name: curves[name] for name in names[:_MAX_PLOTTED_PEERS]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/results"))
    parser.add_argument("--cache", type=Path, help="keep the peers' indexes here between runs")
    arguments = parser.parse_args()
    data_directory = arguments.data_directory
    dataset = harness.load_dataset(data_directory)
    with tempfile.TemporaryDirectory() as work_directory:
        cache_directory = (arguments.cache or Path(work_directory)) / dataset.name
        cache_directory.mkdir(parents=True, exist_ok=True)
        stores = build_stores(dataset, Path(work_directory))
        peers_by_store = select_peers(data_directory, dataset, stores, cache_directory)
        with_queries, without_queries = stores[:2]
        text = ""
        for title, store, peer_limit in (
            ("with queries", with_queries, None),
            ("without queries", without_queries, _MAX_PEERS_IN_SECOND_TABLE),
        ):
            throughputs = peers_by_store[store]
            peers = sorted(throughputs, key=lambda peer: -throughputs[peer].single)[:peer_limit]
            text += f"## {dataset.name}, tuned {title}: recall {store.recall:.4f}\n\n"
            text += f"{measure_comparison_table(data_directory, dataset, store, peers)}\n"
        speedup = measure_speedup_over_exact(without_queries, dataset.test_queries[:_EXACT_QUERIES])
        text += f"A search without queries is {speedup:.0f}× as fast as `exact=True`.\n"
        result_name = f"embedded-{dataset.name}"
        harness.write_result(arguments.out, result_name, text)
        curves = measure_recall_curves(data_directory, dataset, peers_by_store)
        harness.plot_throughput(
            arguments.out / f"{result_name}.png", f"{dataset.name}: single queries, one core", curves
        )


if __name__ == "__main__":
    main()
