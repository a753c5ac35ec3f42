"""Data that earlier releases stored must open without loss. Never regenerate these fixtures; add new ones."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import slimvec
from slimvec import files
from slimvec.contract.fixtures import compute_recall
from slimvec.model.reports import Audit
from tests.conftest import ROOT
from tests.memory.helpers import read_files

FIXTURE_DIRECTORY = ROOT / "tests" / "stored"
EXPECTED = dict(np.load(FIXTURE_DIRECTORY / "expected-1.npz"))
IDS = [*range(1, 160), *map(str, range(160, 320))]
VECTORS = EXPECTED["vectors"][1:]


def assert_rows_match_fixture(rows):
    assert [row.id for row in rows] == IDS
    assert [row.payload["n"] for row in rows] == list(range(1, 320))
    assert np.array_equal([row.vector for row in rows], VECTORS)


def test_format_1_transform_gives_same_vectors():
    transform = slimvec.Transform.load(FIXTURE_DIRECTORY / "transform-1.npz")
    assert transform.documents(EXPECTED["vectors"][:8]) == pytest.approx(EXPECTED["documents"], abs=1e-6)
    assert transform.queries(EXPECTED["vectors"][:8]) == pytest.approx(EXPECTED["queries"], abs=1e-6)


@pytest.mark.parametrize("fixture", ["store-1", "store-2"])
def test_store_keeps_rows_and_versions(tmp_path, fixture):
    with slimvec.open(shutil.copytree(FIXTURE_DIRECTORY / fixture, tmp_path / "store")) as collection:
        assert_rows_match_fixture(collection.get([0, *IDS]))
        assert collection.check().codes == Audit()
        assert collection.search(VECTORS[0], 1, where={"n": 200})[0].id == "200"
        assert 77 in [hit.id for hit in collection.search(VECTORS[0], 2, text="word77")]
        for recipe in ("balanced12,q4", "balanced8,bit64"):
            assert collection.status().active.recipe == recipe
            collection.upsert(IDS[:1], VECTORS[:1])
            assert (
                compute_recall("cosine", collection.search_batch(VECTORS), VECTORS, IDS, VECTORS, 10) >= 0.95
            )
            collection.revert()


def assert_filter_results(collection):
    """Check the rows of the `store-*-fields` fixtures."""
    for where, expected in [
        ({"time": {"$gte": "2024-01-02T00:00:00Z"}}, {1}),
        ({"time": "2024-01-01T23:00:00Z"}, {2}),
        ({"author": None}, {2, 3}),
        ({"author.name": "x"}, {1}),
        ({"image": 0.25}, {3}),
        ({"hash": 2**63 + 1}, {2}),
    ]:
        assert {hit.id for hit in collection.search(np.ones(4), where=where)} == expected


def test_state_format_2_keeps_plan_and_constraints(tmp_path):
    with slimvec.open(
        shutil.copytree(FIXTURE_DIRECTORY / "store-2-state-2", tmp_path / "store")
    ) as collection:
        active = collection.status().active
        assert (active.recipe, active.max_bytes, active.fixed_recipe) == ("balanced12,q4", 64, True)
        assert [k for k, _ in active.plan.k_factors] == [100, 160]
        assert np.array_equal([row.vector for row in collection.get(range(320))], EXPECTED["vectors"])
        assert 77 in [hit.id for hit in collection.search(VECTORS[0], 2, text="word77")]
        assert collection.check().codes == Audit()


def read_store_format(path):
    with closing(sqlite3.connect(path / "store.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("fixture", ["store-1-fields", "store-2-fields"])
def test_store_indexes_are_current_after_keyword_search(tmp_path, fixture):
    path = shutil.copytree(FIXTURE_DIRECTORY / fixture, tmp_path / "store")
    with slimvec.open(path) as collection:
        assert_filter_results(collection)
        for text, expected in [("istanbul", 1), ("STRASSE", 2), ("r\u00e9sum\u00e9", 3)]:
            assert [hit.id for hit in collection.adapter._searcher.search_text(text, 5, None)] == [expected]
        collection.delete([1, 2, 3])
    with closing(sqlite3.connect(path / "store.sqlite")) as db:
        assert db.execute("SELECT * FROM fields").fetchall() == []
    assert read_store_format(path) == 2


def test_upgrade_erases_rows_that_format_1_deleted(tmp_path):
    path = shutil.copytree(FIXTURE_DIRECTORY / "store-1-fields", tmp_path / "store")
    assert b"deleted" in b"".join(read_files(path).values())
    with slimvec.open(path) as collection:
        collection.upsert([9], np.ones((1, 4)))
    assert b"deleted" not in b"".join(read_files(path).values())


@pytest.mark.parametrize("fixture", ["store-1-fields", "store-2-fields"])
def test_reading_does_not_upgrade(tmp_path, fixture):
    path = shutil.copytree(FIXTURE_DIRECTORY / fixture, tmp_path / "store")
    with slimvec.open(path) as collection:
        assert_filter_results(collection)
        assert collection.status().rows == len(collection.get([1, 2, 3])) == 3
        collection.backup(tmp_path / "backup")
    assert read_files(path) == read_files(FIXTURE_DIRECTORY / fixture)
    assert read_store_format(tmp_path / "backup") == read_store_format(path)


def test_open_handle_follows_upgrade_by_another_handle(tmp_path):
    path = shutil.copytree(FIXTURE_DIRECTORY / "store-1-fields", tmp_path / "store")
    with slimvec.open(path) as reader, slimvec.open(path) as writer:
        writer.upsert([9], np.ones((1, 4)), [{"author": "y"}])
        assert read_store_format(path) == 2
        assert_filter_results(reader)


def test_read_only_format_1_store_is_not_upgraded(tmp_path):
    path = shutil.copytree(FIXTURE_DIRECTORY / "store-1-fields", tmp_path / "store")
    with slimvec.open(path, read_only=True) as collection:
        assert_filter_results(collection)
        with pytest.raises(slimvec.StateError, match="keyword index"):
            collection.search(np.ones(4), text="istanbul")
    assert read_files(path) == read_files(FIXTURE_DIRECTORY / "store-1-fields")


def test_interrupted_upgrade_leaves_format_1(tmp_path, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    path = shutil.copytree(FIXTURE_DIRECTORY / "store-1-fields", tmp_path / "store")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("slimvec_memory.upgrade.index_keywords", raise_interrupt)
        with slimvec.open(path) as collection:
            collection.delete([1])
    assert read_files(path) == read_files(FIXTURE_DIRECTORY / "store-1-fields")
    with slimvec.open(path) as collection:
        assert_filter_results(collection)


def test_format_1_export_keeps_rows():
    assert_rows_match_fixture(
        [
            row
            for batch in files.open_file(FIXTURE_DIRECTORY / "export-1.parquet").scan(payloads=True)
            for row in batch
        ]
    )
