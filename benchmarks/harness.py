"""Shared benchmark utilities: datasets, recall, interleaved timing, result files and plots."""

import platform
import re
import shlex
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slimvec.errors import redact_secrets
from slimvec.model.arrays import Float32Array, Int64Array
from slimvec.model.metric import compute_similarity, select_top_k

K = 10
_MAX_SIMILARITIES_PER_BATCH = 50_000_000
_SECTION_START = re.compile(r"^(?=# )", re.MULTILINE)


@dataclass(frozen=True)
class Dataset:
    """Documents, queries and ground truth. A row's id is its index. `test_queries` are never tuned on."""

    name: str
    documents: Float32Array
    tuning_queries: Float32Array
    test_queries: Float32Array
    tuning_ground_truth: Int64Array
    test_ground_truth: Int64Array


def compute_ground_truth(queries: Float32Array, documents: Float32Array) -> Int64Array:
    """Return the indexes of each query's `K` largest inner products: (m, D), (n, D) -> (m, K)."""
    batch_count = max(1, len(queries) * len(documents) // _MAX_SIMILARITIES_PER_BATCH)
    batches = np.array_split(queries, batch_count)
    return np.concatenate([select_top_k(compute_similarity("dot", batch, documents), K) for batch in batches])


def load_dataset(directory: Path, *, max_test_queries: int = 1000) -> Dataset:
    """Read `docs.npz` and `queries.npz`. A random half of the queries, up to the limit, is for testing."""
    documents = np.load(directory / "docs.npz")["vectors"]
    queries = np.random.default_rng(0).permutation(np.load(directory / "queries.npz")["vectors"])
    test_count = min(max_test_queries, len(queries) // 2)
    ground_truth = compute_ground_truth(queries, documents)
    return Dataset(
        name=directory.name,
        documents=documents,
        tuning_queries=queries[test_count:],
        test_queries=queries[:test_count],
        tuning_ground_truth=ground_truth[test_count:],
        test_ground_truth=ground_truth[:test_count],
    )


def compute_recall(results: Iterable[Iterable[object]], ground_truth: Int64Array) -> float:
    """Return the mean recall@K of `results`, one list of ids per query."""
    match_counts = [
        len(set(ids) & set(expected_ids.tolist()))
        for ids, expected_ids in zip(results, ground_truth, strict=True)
    ]
    return float(np.mean(match_counts) / K)


def time_interleaved[Name: Hashable](
    runs: Mapping[Name, Callable[[], object]],
    *,
    rounds: int = 5,
    pause_seconds: float = 0.0,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[Name, float]:
    """Return the median seconds of each run. The runs alternate, so that noise affects them equally.

    Sleep `pause_seconds` before each run, so that the worker threads of the previous run stop spinning.
    """
    durations: dict[Name, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            if pause_seconds:
                time.sleep(pause_seconds)
            start_time = clock()
            run()
            durations[name].append(clock() - start_time)
    return {name: float(np.median(seconds)) for name, seconds in durations.items()}


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def describe_hardware() -> str:
    """Return the CPU model and, on Linux, the core count."""
    cpuinfo_path = Path("/proc/cpuinfo")
    lines = cpuinfo_path.read_text().splitlines() if cpuinfo_path.exists() else []
    cpu_models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{cpu_models[0]}, {len(cpu_models)} cores" if cpu_models else platform.processor()


def describe_command() -> str:
    """Return the running benchmark's command line, with each directory shortened to its name."""
    arguments = [
        Path(argument).name if Path(argument).is_dir() else redact_secrets(argument)
        for argument in sys.argv[1:]
    ]
    return shlex.join(["python", "-m", f"benchmarks.{Path(sys.argv[0]).stem}", *arguments])


def write_result(output_directory: Path, name: str, text: str, *, section: str | None = None) -> None:
    """Print `text`, and write it with the hardware and command to `output_directory/name.md`.

    Benchmarks of the same backend and dataset share a file. This replaces only the part under the level-1
    heading `section`, or without `section` the part before the first such heading.
    """
    path = output_directory / f"{name}.md"
    preamble, *sections = _SECTION_START.split(path.read_text(encoding="utf-8") if path.exists() else "")
    parts = {"": preamble} | {part.partition("\n")[0]: part for part in sections}
    heading = f"# {section}" if section else ""
    parts[heading] = f"{heading}\n\n{text}\nHardware: {describe_hardware()}. Command: `{describe_command()}`."
    output_directory.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join(part.strip() for part in parts.values() if part) + "\n", encoding="utf-8")
    print(text, flush=True)


def plot_throughput(path: Path, title: str, curves: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    """Plot throughput against recall. `curves` has the (recall, queries per second) points of each system."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        recalls, throughputs = zip(*sorted(points), strict=True)
        axes.plot(recalls, throughputs, marker="o", markersize=4, label=name)
    axes.set(title=title, xlabel=f"recall@{K}", ylabel="queries per second", yscale="log")
    axes.grid(alpha=0.3, which="both")
    axes.legend(fontsize=7, loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(path, dpi=100)
