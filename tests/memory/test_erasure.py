"""Deleted and replaced rows leave no bytes in the store's files."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import slimvec
from slimvec.adapter.waiting import WaitPolicy, use_wait_policy
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from tests.memory.helpers import (
    VECTORS,
    create_store,
    read_files,
    requires_linux,
    run_python,
)

ROW_COUNT = 1500
TOKEN_ROW_VECTORS = create_embeddings(ROW_COUNT, 3)


def create_token(kind, index):
    """Return a word whose first bytes are unique too, as FTS5 stores only what follows a shared prefix."""
    return f"{index * 7919 % 10_000:04d}{kind}{index:04d}z"


def find_tokens(directory, kind):
    content = b"".join(read_files(directory).values())
    return {int(index) for index in re.findall(rb"%b(\d{4})[zZ]" % kind.encode(), content)}


@pytest.mark.parametrize("scenario", ["close", "close_with_open_reader", "backup"])
def test_removed_rows_are_erased(tmp_path, scenario):
    path, order = tmp_path / "store", np.random.default_rng(0).permutation(ROW_COUNT).tolist()
    deleted, replaced, kept = order[:500], order[500:800], order[800:]
    ids = [create_token("id", i) for i in range(ROW_COUNT)]
    with slimvec.open(path, dim=DIMENSION, text_field="body") as collection:
        for start in range(0, ROW_COUNT, 100):
            batch = range(start, start + 100)
            payloads = [
                {"body": create_token("word", i).upper(), "tag": create_token("tag", i)} for i in batch
            ]
            payloads[::7] = [payload | {"long": payload["tag"] * 500} for payload in payloads[::7]]
            collection.upsert(ids[start : start + 100], TOKEN_ROW_VECTORS[batch], payloads)
        collection.shrink(recipe="balanced24,f16")
        collection.shrink(recipe="balanced32,f16")
    codes = []
    for file in path.glob("codes-*"):
        record_size = file.stat().st_size // (ROW_COUNT + 256)
        codes.append(np.fromfile(file, np.uint8).reshape(-1, record_size)[:ROW_COUNT, :32])
    assert len(codes) == 2

    with slimvec.open(path) as reader, slimvec.open(path) as writer:
        reader.search(TOKEN_ROW_VECTORS[0])
        if scenario == "close":
            reader.close()
        writer.upsert([ids[i] for i in replaced], create_embeddings(len(replaced), 4))
        for start in range(0, len(deleted), 50):
            writer.delete([ids[i] for i in deleted[start : start + 50]])
        if scenario == "backup":
            writer.backup(path := tmp_path / "backup")
        else:
            writer.close()
        assert find_tokens(path, "id") == {*kept, *replaced}
        for kind in ("WORD", "word", "tag"):  # the payload, the keyword index, and both with the field index
            assert find_tokens(path, kind) == set(kept)
        content = b"".join(data for name, data in read_files(path).items() if name.endswith(".bin"))
        for values in (TOKEN_ROW_VECTORS, *codes):
            assert {i for i in range(ROW_COUNT) if values[i].tobytes() in content} == set(kept)
        if scenario != "close":
            assert reader.search(TOKEN_ROW_VECTORS[kept[0]], 1)[0].id == ids[kept[0]]
    with slimvec.open(path) as collection:
        assert collection.check().status == "healthy"
        hits = collection.search(TOKEN_ROW_VECTORS[0], 2, text=create_token("word", kept[1]))
        assert ids[kept[1]] in [hit.id for hit in hits]


@pytest.mark.parametrize("seed", range(2))
def test_erasure_holds_after_each_close(tmp_path, seed):
    """Random order and payload sizes make SQLite rebalance pages, which copies cells."""
    random, live = np.random.default_rng(seed), set()
    for batch in random.permutation(ROW_COUNT).reshape(10, -1).tolist():
        with slimvec.open(tmp_path, dim=DIMENSION, text_field="body") as collection:
            payloads = [
                {
                    "body": create_token("word", i),
                    "tag": create_token("tag", i) * int(random.choice([1, 9, 600])),
                }
                for i in batch
            ]
            collection.upsert([create_token("id", i) for i in batch], TOKEN_ROW_VECTORS[batch], payloads)
            live.update(batch)
            deleted = random.choice(sorted(live), len(live) // 3, replace=False).tolist()
            collection.delete([create_token("id", i) for i in deleted])
            live.difference_update(deleted)
        for kind in ("id", "word", "tag"):
            assert find_tokens(tmp_path, kind) == live
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@requires_linux
def test_close_after_one_replaced_row_writes_few_bytes(tmp_path):
    def count_written_bytes():
        return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])

    with slimvec.open(tmp_path, dim=DIMENSION) as collection:
        collection.upsert(
            range(ROW_COUNT), TOKEN_ROW_VECTORS, [{"text": f"{i} " * 800} for i in range(ROW_COUNT)]
        )
    written_bytes = count_written_bytes()
    with slimvec.open(tmp_path) as collection:
        collection.upsert([777], TOKEN_ROW_VECTORS[:1])
    assert count_written_bytes() - written_bytes < (tmp_path / "store.sqlite").stat().st_size / 10
    assert b"777 777" not in b"".join(read_files(tmp_path).values())


def contains_row(directory, row_id):
    content = b"".join(read_files(directory).values())
    return VECTORS[row_id].tobytes() in content or b"word%d" % row_id in content


def test_next_close_erases_after_killed_writer(tmp_path):
    create_store(tmp_path, text_field="body").close()
    run_python(
        "import os, sys, slimvec; c = slimvec.open(sys.argv[1]); c.delete([77]); os._exit(0)", tmp_path
    )
    assert contains_row(tmp_path, 77)
    slimvec.open(tmp_path).close()
    assert not contains_row(tmp_path, 77)


@requires_linux
def test_reading_handle_leaves_erasure_to_open_writer(tmp_path):
    with create_store(tmp_path) as writer:
        writer.delete([77])
        slimvec.open(tmp_path).close()
        assert contains_row(tmp_path, 77)
    assert not contains_row(tmp_path, 77)


def test_blocked_erasure_raises_and_next_close_finishes_it(tmp_path):
    collection = create_store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as db:
        db.executescript("BEGIN; SELECT * FROM meta")
        collection.delete([77])
        with (
            use_wait_policy(WaitPolicy(0.3)),
            pytest.raises(slimvec.BackendError, match=r"not erased.*reader"),
        ):
            collection.close()
    with slimvec.open(tmp_path) as collection:
        assert len(collection) == 99
    assert not contains_row(tmp_path, 77)
