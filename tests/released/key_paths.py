"""Lists the keys of every stored format and `--json` report, using only released names."""

import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pyarrow.parquet as pq

import slimvec

# Their keys are data: version names, payload fields and dimensions.
DYNAMIC_OBJECTS = ("sizes", "payload", "explained")


def list_key_paths(value, prefix=""):
    """Return the dotted path of each key. List elements share their list's path."""
    if isinstance(value, list):
        return {path for element in value for path in list_key_paths(element, prefix)}
    if not isinstance(value, dict):
        return set()
    if prefix.removesuffix(".").rpartition(".")[2] in DYNAMIC_OBJECTS:
        return list_key_paths(list(value.values()), f"{prefix}*.")
    return {path for key in value for path in (prefix + key, *list_key_paths(value[key], f"{prefix}{key}."))}


def collect_documents(directory, vectors, queries):
    """Run each command in `directory`, and return each JSON document by name."""

    def run_command(command):
        arguments = [sys.executable, "-m", "slimvec", *command.split(), "--json"]
        return json.loads(subprocess.run(arguments, cwd=directory, stdout=subprocess.PIPE).stdout)

    np.save(directory / "docs.npy", vectors)
    np.save(directory / "queries.npy", queries)
    (directory / "qrels.tsv").write_text("".join(f"{i}\t0\t{i}\t1\n" for i in range(len(queries))))
    (directory / "slices.tsv").write_text("".join(f"{i}\tfirst\n" for i in range(50)))
    documents = {
        "tune": run_command(
            "tune docs.npy --queries queries.npy --qrels qrels.tsv --slices slices.tsv "
            "--recipe balanced32,q4 --compare docs.npy --compare-queries queries.npy"
        ),
        "shrink": run_command("shrink docs.npy --to store --recipe balanced32,q4"),
        "status": run_command("status store"),
        "check": run_command("check store"),
        "search": run_command("search store --queries queries.npy"),
        "export": run_command("export store --to export.parquet"),
        "error": run_command("status missing"),
    }
    with closing(sqlite3.connect(directory / "store" / "store.sqlite")) as connection:
        documents["state"] = json.loads(connection.execute("SELECT state FROM meta").fetchone()[0])
    metadata = pq.read_schema(directory / "export.parquet").metadata
    documents["export metadata"] = json.loads(metadata[b"slimvec.export"])
    slimvec.fit(vectors, "balanced32,q4").save(directory / "transform.npz")
    with np.load(io.BytesIO((directory / "transform.npz").read_bytes())) as archive:
        documents["transform"] = dict.fromkeys(archive) | {"header": json.loads(archive["header"].tobytes())}
    return documents


def collect_key_paths(directory, sample):
    """Return the sorted key paths of each document."""
    documents = collect_documents(directory, sample.vectors[:1200, :64], sample.queries[:200, :64])
    return {name: sorted(list_key_paths(document)) for name, document in documents.items()}
