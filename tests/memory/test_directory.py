"""Paths, read-only handles, and files that change under an open handle."""

import shutil

import numpy as np
import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings
from tests.memory.helpers import (
    VECTORS,
    create_store,
    read_files,
    requires_posix,
    run_python,
    write_rows,
)

OTHER_VECTORS = create_embeddings(600, 1)


def assert_rows(path, vectors):
    with slimvec.open(path) as collection:
        assert np.array_equal([row.vector for row in collection.get(range(600))], vectors)


def assert_writes_raise(collection, message):
    for write in (
        lambda: write_rows(collection, [5, 150]),
        lambda: collection.delete([5]),
        collection.unshrink,
    ):
        with pytest.raises(slimvec.StateError, match=message):
            write()


@requires_posix
def test_write_after_directory_swap_changes_neither_store(tmp_path):
    live, build, old = (tmp_path / name for name in ("live", "build", "old"))
    create_store(build, 200, OTHER_VECTORS).close()
    expected_files = read_files(build)
    with create_store(live) as collection:
        live.rename(old)
        build.rename(live)
        assert_writes_raise(collection, "moved, deleted or replaced")
    assert read_files(live) == expected_files
    assert_rows(old, VECTORS[:100])


@requires_posix
def test_close_after_directory_swap_keeps_wal_of_new_store(tmp_path):
    live = tmp_path / "live"
    with create_store(live) as old_collection:
        live.rename(tmp_path / "old")
        with create_store(live, 200, OTHER_VECTORS):
            old_collection.close()
            assert_rows(shutil.copytree(live, tmp_path / "copy"), OTHER_VECTORS[:200])


@requires_posix
def test_directory_swap_during_write_changes_neither_store(tmp_path, monkeypatch):
    live, build, old = (tmp_path / name for name in ("live", "build", "old"))
    create_store(build, 200, OTHER_VECTORS).close()
    with create_store(live) as collection:
        vectors = collection.adapter._store.vectors
        write_records = vectors.write

        def swap_and_write(slots, records):
            live.rename(old)
            build.rename(live)
            write_records(slots, records)

        monkeypatch.setattr(vectors, "write", swap_and_write)
        with pytest.raises(slimvec.StateError, match="replaced"):
            write_rows(collection, [5])
    assert_rows(live, OTHER_VECTORS[:200])
    assert_rows(old, VECTORS[:100])


@requires_posix
def test_write_after_symlink_swap_raises(tmp_path):
    create_store(tmp_path / "a").close()
    create_store(tmp_path / "b", 200, OTHER_VECTORS).close()
    (link := tmp_path / "live").symlink_to("a")
    with slimvec.open(link) as collection:
        link.unlink()
        link.symlink_to("b")
        assert_writes_raise(collection, "replaced")
    assert_rows(tmp_path / "a", VECTORS[:100])
    assert_rows(tmp_path / "b", OTHER_VECTORS[:200])


@requires_posix
def test_write_after_deletion_raises_and_creates_nothing(tmp_path):
    with create_store(tmp_path / "store") as collection:
        shutil.rmtree(tmp_path / "store")
        (tmp_path / "store").mkdir()
        assert_writes_raise(collection, "deleted")
    assert read_files(tmp_path / "store") == {}


@pytest.mark.parametrize(
    "name", ["store.sqlite", "store.sqlite-wal", "store.sqlite-shm", "vectors.bin", "generation.bin"]
)
@pytest.mark.parametrize("replaced", [False, True])
@requires_posix
def test_write_after_file_removal_raises(tmp_path, name, replaced):
    with create_store(tmp_path) as collection:
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).unlink()
        if replaced:
            (tmp_path / name).write_bytes(content)
        with pytest.raises(slimvec.StateError, match=f"{name} in the store"):
            write_rows(collection, [150])


@pytest.mark.parametrize("source", ["backup", "plain_copy", "other_store"])
@requires_posix
def test_write_after_overwrite_in_place_raises(tmp_path, source):
    live, replacement = tmp_path / "live", tmp_path / "replacement"
    create_store(live).close()
    if source == "plain_copy":
        shutil.copytree(live, replacement)
    elif source == "other_store":
        with create_store(replacement, 200, OTHER_VECTORS) as other:
            write_rows(other, [200])
    with slimvec.open(live) as collection:
        if source == "backup":
            collection.backup(replacement)
        write_rows(collection, [100, 101])
        shutil.copytree(replacement, live, dirs_exist_ok=True)
        with pytest.raises(slimvec.StateError, match="overwritten"):
            write_rows(collection, [102])
    assert (live / "vectors.bin").read_bytes() == (replacement / "vectors.bin").read_bytes()


def test_outdated_generation_file_is_updated_on_open(tmp_path):
    with create_store(tmp_path) as collection:
        outdated_content = (tmp_path / "generation.bin").read_bytes()
        write_rows(collection, [100])
    (tmp_path / "generation.bin").write_bytes(outdated_content)
    with slimvec.open(tmp_path) as collection:
        write_rows(collection, [101])
    assert_rows(tmp_path, VECTORS[:102])


@requires_posix
def test_close_after_replacing_every_file_leaves_no_stale_wal(tmp_path):
    create_store(tmp_path / "build", 200, OTHER_VECTORS).close()
    with create_store(tmp_path / "live"):
        for path in (tmp_path / "build").iterdir():
            path.replace(tmp_path / "live" / path.name)
    assert_rows(tmp_path / "live", OTHER_VECTORS[:200])


@pytest.mark.parametrize(
    ("path", "cause"), [("~no-such-user/store", "home directory"), ("a\0b", "NUL"), ("a\ud800", "encode")]
)
@requires_posix
def test_unusable_path_raises_input_error(tmp_path, monkeypatch, path, cause):
    monkeypatch.chdir(tmp_path)
    for options in ({}, {"dim": DIMENSION}):
        with pytest.raises(slimvec.InputError, match=cause):
            slimvec.open(path, **options)
    with create_store(":memory:") as collection, pytest.raises(slimvec.InputError, match=cause):
        collection.backup(path)
    assert read_files(tmp_path) == {}


@requires_posix
def test_path_with_uri_characters(tmp_path):
    path = tmp_path / "a b?mode=memory#%41é"
    create_store(path).close()
    assert_rows(path, VECTORS[:100])
    assert list(tmp_path.iterdir()) == [path]


def test_read_only_handle_changes_no_file(tmp_path):
    with create_store(tmp_path, 600, text_field="body") as collection:
        collection.shrink(recipe="balanced24,q4")
    (tmp_path / "generation.bin").unlink()
    expected_files = read_files(tmp_path)
    with slimvec.open(tmp_path, read_only=True) as collection:
        assert collection.search(VECTORS[7], 1, text="word7", where={"n": {"$lt": 9}})[0].id == 7
        assert not collection.shrink(recipe="balanced16,q4", dry_run=True).switched
        assert collection.check().status == "healthy"
        assert_writes_raise(collection, "read_only=True")
    with slimvec.open(tmp_path, read_only=True, text_field="n") as collection:
        assert collection.adapter.text_field == "body"
        with pytest.raises(slimvec.StateError, match="keyword index"):
            collection.search(VECTORS[7], text="7")
    assert read_files(tmp_path) == expected_files


def test_read_only_handle_keeps_wal_of_killed_writer(tmp_path):
    create_store(tmp_path).close()
    run_python("import os, sys, slimvec; c = slimvec.open(sys.argv[1]); c.delete([0]); os._exit(0)", tmp_path)
    expected_files = read_files(tmp_path) | {"store.sqlite-shm": None}
    with slimvec.open(tmp_path, read_only=True) as collection:
        assert len(collection) == 99
    assert read_files(tmp_path) | {"store.sqlite-shm": None} == expected_files


def test_read_only_handle_sees_later_writes(tmp_path):
    with create_store(tmp_path, 0) as writer, slimvec.open(tmp_path, read_only=True) as reader:
        assert reader.search(VECTORS[3]) == []
        write_rows(writer, [3])
        assert reader.search(VECTORS[3])[0].id == 3


def test_read_only_handle_creates_no_store(tmp_path):
    for target in (tmp_path / "store", ":memory:"):
        with pytest.raises(slimvec.InputError, match="store"):
            slimvec.open(target, dim=DIMENSION, read_only=True)
    assert read_files(tmp_path) == {}
