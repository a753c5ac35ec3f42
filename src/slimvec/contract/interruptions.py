"""Interrupts a lifecycle step before or after an adapter call, then reruns or reverts it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import pytest

from slimvec.api.collection import Collection
from slimvec.contract.fixtures import create_embeddings, measure_recall

# Too few rows to verify, so a shrink builds and switches without the time that tuning takes.
ROW_COUNT = 60
_INTERCEPTED_METHODS = (
    *("load_state", "save_state", "add_version", "load_transform", "fill", "index", "drop_version"),
    *("retire_original", "restore_original", "uninstall"),
)

type Recovery = Literal["rerun", "revert"]


class Interruption(BaseException):
    """Simulates the termination of the coordinator's process."""


class InterruptionCase(NamedTuple):
    """The index of the event at which to interrupt, and the recovery to apply afterward."""

    event_index: int
    recovery: Recovery


class _StateSummary(NamedTuple):
    active_recipe: str | None
    previous_recipe: str | None
    is_finalized: bool


@dataclass(frozen=True)
class Scenario:
    """The `setup` steps, the `step` to interrupt, and its result. A recipe denotes a shrink with it."""

    setup: tuple[str, ...]
    step: str
    expected_active: str | None
    expected_previous: str | None = None
    expected_finalized: bool = False


SCENARIOS = {
    "first_shrink": Scenario((), "pca8", "pca8"),
    "refit": Scenario(("pca8",), "pca12", "pca12", "pca8"),
    "second_refit": Scenario(("pca8", "pca12"), "pca16", "pca16", "pca12"),
    "refit_after_finalize": Scenario(("pca8", "finalize"), "pca12", "pca12", "pca8", True),
    "revert_to_original": Scenario(("pca8",), "revert", None),
    "revert_to_previous": Scenario(("pca8", "pca12"), "revert", "pca8"),
    "finalize": Scenario(("pca8", "pca12"), "finalize", "pca12", None, True),
    "unshrink": Scenario(("pca8", "finalize", "pca12"), "unshrink", None),
}


class InterruptionHarness:
    """Records the effects of an empty collection's adapter calls, and raises at a chosen one."""

    def __init__(self, collection: Collection, scenario: Scenario, monkeypatch: pytest.MonkeyPatch) -> None:
        self._collection, self._scenario = collection, scenario
        self._events: list[str] = []
        self._interruption_index: int | None = None
        self._stored_versions: set[str] = set()
        self._is_original_retired = False
        collection.upsert(range(ROW_COUNT), create_embeddings(ROW_COUNT))
        for name in _INTERCEPTED_METHODS:
            method = getattr(collection.adapter, name)
            monkeypatch.setattr(collection.adapter, name, partial(self._intercept_call, name, method))

    def list_cases(self) -> list[InterruptionCase]:
        """Run the step uninterrupted. Return each case that applies to it."""
        self._prepare_collection()
        self._run_step(self._scenario.step)
        save_indexes = [index for index, event in enumerate(self._events) if event == "after save_state"]
        # A step has no effect before its first save, and after its last a shrink or revert is complete.
        is_repeatable = self._scenario.step in ("finalize", "unshrink")
        rerun_indexes = range(len(self._events) if is_repeatable else save_indexes[-1])
        revert_indexes = range(save_indexes[0], save_indexes[-1] if is_repeatable else len(self._events))
        reruns = [InterruptionCase(index, "rerun") for index in rerun_indexes]
        reverts = [InterruptionCase(index, "revert") for index in revert_indexes]
        return reruns if self._scenario.step == "revert" else reruns + reverts

    def assert_recovers(self, event_index: int, recovery: Recovery) -> None:
        """Interrupt the step at `event_index`, apply `recovery`, and assert the resulting state."""
        scenario = self._scenario
        initial_recipe = self._prepare_collection()
        self._interruption_index = event_index
        with pytest.raises(Interruption):
            self._run_step(scenario.step)
        self._interruption_index = None
        context = f"{recovery} at event {event_index}, {self._events[event_index]}"
        interrupted_state = self._summarize_state()
        assert self._is_original_retired or not interrupted_state.is_finalized, context
        self._assert_search_is_exact()
        if recovery == "rerun":
            self._run_step(scenario.step)
            expected = (scenario.expected_active, scenario.expected_previous, scenario.expected_finalized)
            assert self._summarize_state() == expected, context
        else:
            self._collection.revert()
            is_shrink = scenario.step not in ("finalize", "unshrink")
            expected_recipe = initial_recipe if is_shrink else interrupted_state.previous_recipe
            assert self._summarize_state().active_recipe == expected_recipe, context
        state = self._collection.adapter.load_state()
        assert (state.pending, state.retired) == (None, ()), context
        assert self._stored_versions == {version.name for version in state.written}, context
        assert self._is_original_retired == self._collection.status().finalized, context
        self._assert_search_is_exact()

    def _prepare_collection(self) -> str | None:
        """Reset the collection, run the setup steps and return the active recipe."""
        for step in ("unshrink", *self._scenario.setup):
            self._run_step(step)
        active_recipe = self._summarize_state().active_recipe
        self._events.clear()
        return active_recipe

    def _run_step(self, step: str) -> None:
        if step == "finalize":
            self._collection.finalize(force=True)
        elif step in ("revert", "unshrink"):
            getattr(self._collection, step)()
        else:
            assert self._collection.shrink(recipe=step).switched

    def _summarize_state(self) -> _StateSummary:
        status = self._collection.status()
        return _StateSummary(
            active_recipe=status.active.recipe if status.active else None,
            previous_recipe=status.previous.recipe if status.previous else None,
            is_finalized=status.finalized,
        )

    def _assert_search_is_exact(self) -> None:
        assert measure_recall(self._collection, create_embeddings(2, 1), create_embeddings(ROW_COUNT)) == 1

    def _intercept_call(
        self, name: str, method: Callable[..., object], /, *args: object, **options: object
    ) -> object:
        self._record_event(f"before {name}")
        result = method(*args, **options)
        if name in ("add_version", "drop_version"):
            update = self._stored_versions.add if name == "add_version" else self._stored_versions.discard
            update(vars(args[0])["name"])
        elif name in ("retire_original", "restore_original"):
            self._is_original_retired = name == "retire_original"
        self._record_event(f"after {name}")
        return result

    def _record_event(self, event: str) -> None:
        self._events.append(event)
        if len(self._events) - 1 == self._interruption_index:
            raise Interruption
