"""The state machine. Every step saves its intent first, so a kill at any point can be resumed."""

import logging
import secrets
import time
from dataclasses import replace

from slimvec.adapter.protocols import Adapter
from slimvec.adapter.sync import SyncAdapter
from slimvec.compression.transform import Transform
from slimvec.errors import StateError
from slimvec.migration.options import BackfillOptions
from slimvec.model.progress import ProgressCallback
from slimvec.model.reports import Status
from slimvec.model.state import State
from slimvec.model.version import Version

logger = logging.getLogger("slimvec")

_CHECKPOINT_INTERVAL_SECONDS = 2.0


def get_status(adapter: Adapter) -> Status:
    """Return the collection's versions and sizes."""
    state = adapter.load_state()
    sizes = {"original": adapter.size(None)} | {
        version.name: adapter.size(version) for version in state.written
    }
    return Status(
        adapter.backend.name,
        adapter.dim,
        adapter.metric,
        SyncAdapter(adapter).count(),
        state.active,
        state.previous,
        state.pending,
        state.finalized and state.step != "finalize",
        sizes,
        state.step,
    )


def create_next_version(state: State, transform: Transform) -> Version:
    """Return the next version. Its name has a random suffix, because `unshrink` resets the serial number."""
    name = f"v{state.serial + 1}_{transform.id[:8]}{secrets.token_hex(2)}"
    return Version(name, str(transform.recipe), transform.id)


def add_pending_version(
    adapter: Adapter, transform: Transform, *, max_bytes: int | None = None, fixed_recipe: bool = False
) -> Version:
    """Make a transform the pending version, replacing any other. Writes carry its codes from here on."""
    state = adapter.load_state()
    state = _drop_versions(adapter, replace(state, pending=None), state.pending)
    version = replace(create_next_version(state, transform), max_bytes=max_bytes, fixed_recipe=fixed_recipe)
    state = replace(state, serial=state.serial + 1, step="shrink")
    # Listed as retired until it is complete, so that the next step drops what a kill leaves behind.
    adapter.save_state(replace(state, retired=(version,)))
    adapter.add_version(version, transform)
    adapter.save_state(replace(state, pending=version))
    logger.info("added version %s (%s)", version.name, version.recipe)
    return version


def build_version(
    adapter: Adapter, version: Version, backfill: BackfillOptions, progress: ProgressCallback
) -> Version:
    """Take the pending version through backfill and indexing, from its saved phase."""
    if version.phase == "backfill":
        row_count, filled_count = SyncAdapter(adapter).count(), 0
        started_at = saved_at = time.monotonic()
        for cursor, batch_row_count in adapter.fill(version, workers=backfill.workers):
            filled_count += batch_row_count
            if time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_SECONDS:
                _save_pending_version(adapter, replace(version, cursor=cursor))
                saved_at = time.monotonic()
            progress("backfill", min(filled_count, row_count), row_count)
            if backfill.rows_per_second:
                time.sleep(max(0.0, started_at + filled_count / backfill.rows_per_second - time.monotonic()))
        progress("backfill", row_count, row_count)
        version = _save_pending_version(adapter, replace(version, phase="index", cursor=None))
    # Also on a resume from "verify": rows may have arrived since, and some backends index them late.
    progress("index", 0, None)
    adapter.index(version, progress)
    return _save_pending_version(adapter, replace(version, phase="verify"))


def activate_version(adapter: Adapter, version: Version) -> None:
    """Send searches to the verified pending version."""
    # The switch is the last write: until then the version stays pending, so a rerun resumes it.
    state = adapter.load_state()
    state = _drop_versions(adapter, replace(state, previous=None), state.previous)
    ready = replace(version, phase="ready")
    adapter.save_state(replace(state, active=ready, previous=state.active, pending=None, step=None))
    logger.info("switched to version %s", version.name)


def drop_pending_version(adapter: Adapter) -> State:
    """Drop the pending version, and any that a killed step left retired."""
    state = adapter.load_state()
    if state.pending is None and not state.retired:
        return state
    return _finish_step(adapter, _drop_versions(adapter, replace(state, pending=None), state.pending))


def revert_collection(adapter: Adapter, progress: ProgressCallback) -> Status:
    """Undo the latest shrink, finished or not."""
    with adapter.lock():
        state = adapter.load_state()
        if _has_inactive_latest_version(state):
            reverted, obsolete = replace(state, pending=None), state.pending
        elif state.active is None:
            raise StateError("there is nothing to revert: the collection is not shrunk")
        elif state.previous is None and state.finalized:
            raise StateError("cannot revert after finalize, which dropped the original index; use unshrink")
        else:
            reverted, obsolete = replace(state, active=state.previous, previous=None), state.active
        if not state.finalized:
            adapter.restore_original(progress)  # an interrupted finalize may have retired it
        _finish_step(adapter, _drop_versions(adapter, replace(reverted, step="revert"), obsolete))
    return get_status(adapter)


def finalize_collection(adapter: Adapter, *, force: bool) -> Status:
    """Drop the previous version and the original index, which frees their RAM."""
    with adapter.lock():
        state = adapter.load_state()
        if state.pending:
            raise StateError("a shrink is unfinished; run shrink to resume it, or revert to abandon it")
        if state.active is None:
            raise StateError("there is nothing to finalize: the collection is not shrunk")
        if not force and not state.finalized:
            adapter.check_finalize()
        state = replace(state, step="finalize")
        adapter.save_state(state)
        # Also if `state.finalized`: state format 1 set the flag before the index was retired.
        adapter.retire_original()
        state = _drop_versions(adapter, replace(state, previous=None), state.previous)
        _finish_step(adapter, replace(state, finalized=True))
    return get_status(adapter)


def unshrink_collection(adapter: Adapter, progress: ProgressCallback) -> Status:
    """Restore the original index, and remove all of slimvec's objects."""
    with adapter.lock():
        state = adapter.load_state()
        if state != State():
            adapter.save_state(replace(state, finalized=False, step="unshrink"))
            adapter.restore_original(progress)
            unshrunk = State(retired=state.retired, serial=state.serial, step="unshrink")
            _finish_step(adapter, _drop_versions(adapter, unshrunk, *state.written))
        adapter.uninstall()
    return get_status(adapter)


def _has_inactive_latest_version(state: State) -> bool:
    """Return whether a version newer than the active one exists: half added, pending or half reverted."""
    active_serial = _parse_serial(state.active) if state.active else 0
    return state.pending is not None or any(_parse_serial(v) > active_serial for v in state.retired)


def _parse_serial(version: Version) -> int:
    return int(version.name.removeprefix("v").partition("_")[0])


def _save_pending_version(adapter: Adapter, version: Version) -> Version:
    adapter.save_state(replace(adapter.load_state(), pending=version))
    return version


def _drop_versions(adapter: Adapter, state: State, *obsolete: Version | None) -> State:
    """Save `state` with `obsolete` retired, then drop every retired version. The caller saves the result."""
    retired = (*state.retired, *filter(None, obsolete))
    if retired:
        adapter.save_state(replace(state, retired=retired))
    for version in retired:
        adapter.drop_version(version)
    return replace(state, retired=())


def _finish_step(adapter: Adapter, state: State) -> State:
    state = replace(state, step=None)
    adapter.save_state(state)
    return state
