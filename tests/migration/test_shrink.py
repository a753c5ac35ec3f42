import pytest

import slimvec
from benchmarks.recall import create_collection
from examples.dict_adapter import DictAdapter, DictBackend
from slimvec.migration.copy import copy_and_shrink
from slimvec.migration.options import ShrinkOptions
from slimvec.model.progress import ignore_progress
from slimvec.model.recall_target import RecallTarget


def test_pending_transform_is_verified_by_later_shrink_and_kept(sample):
    transform = slimvec.fit(sample.vectors[:1000], "balanced32,q4")
    with slimvec.open(":memory:", dim=384) as collection:
        collection.shrink(transform=transform)
        collection.upsert(range(1200), sample.vectors[:1200])
        report = collection.shrink()
        active = collection.status().active
    assert report.shortlist > 1200 / 8  # longer than a plan of the tuner's own may be
    assert (active.transform, active.fixed_recipe) == (transform.id, True)


def test_resumed_shrink_keeps_max_bytes(sample):
    def interrupt_backfill(step, done, total):
        if step == "backfill":
            raise KeyboardInterrupt

    with create_collection(sample.vectors[:1200, :96]) as collection:
        with pytest.raises(KeyboardInterrupt):
            collection.shrink(max_bytes=40, progress=interrupt_backfill)
        assert collection.shrink().switched
        assert collection.status().active.max_bytes == 40


@pytest.mark.parametrize(("row_count", "recipe"), [(100, None), (100, "pca8"), (1200, None)])
def test_dry_run_of_copy_agrees_with_dry_run_in_place(sample, tmp_path, row_count, recipe):
    options = ShrinkOptions(target=RecallTarget(), recipe=recipe, dry_run=True)
    with create_collection(sample.vectors[:row_count, :96]) as collection:
        in_place = collection.shrink(recipe=recipe, dry_run=True)
        copied = copy_and_shrink(
            collection.adapter, "cosine", tmp_path / "copy", {}, options, ignore_progress
        )
    assert (copied.verdict, copied.shortlist, copied.after) == (
        in_place.verdict,
        in_place.shortlist,
        in_place.after,
    )
    assert not (tmp_path / "copy").exists()


def test_copy_writes_no_row_if_preflight_fails(sample, monkeypatch):
    def reject_target(adapter):
        raise slimvec.StateError("rejected in preflight")

    monkeypatch.setattr(DictAdapter, "preflight", reject_target)
    backend, options = DictBackend(), ShrinkOptions(target=RecallTarget())
    with (
        create_collection(sample.vectors[:10]) as source,
        pytest.raises(slimvec.StateError, match="preflight"),
    ):
        copy_and_shrink(source.adapter, "cosine", backend, {}, options, ignore_progress)
    assert len(slimvec.open(backend)) == 0
