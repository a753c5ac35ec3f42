"""keys-0.1.0.json was written by release 0.1.0. Never regenerate it; list a new key in ADDED_KEYS."""

import json
from pathlib import Path

import pytest

from tests.released.key_paths import collect_key_paths

RELEASED_KEYS = json.loads(Path(__file__).with_name("keys-0.1.0.json").read_text())
ADDED_VERSION_KEYS = {
    "active.fixed_recipe",
    "active.max_bytes",
    "active.plan.k_factors",
    "active.plan.max_k",
    "active.plan.worst_region_recall",
}
ADDED_KEYS = {
    "export metadata": {"metric", "text_field"},
    "shrink": {"transform_bytes"},
    "state": {"step", *ADDED_VERSION_KEYS},
    "status": {"unfinished_step", *ADDED_VERSION_KEYS},
    "tune": {"command"},
}


@pytest.fixture(scope="module")
def key_paths(tmp_path_factory, sample):
    return collect_key_paths(tmp_path_factory.mktemp("keys"), sample)


@pytest.mark.parametrize("name", RELEASED_KEYS)
def test_keys_match_snapshot(key_paths, name):
    assert set(key_paths[name]) == {*RELEASED_KEYS[name], *ADDED_KEYS.get(name, ())}
