"""A distributed lock on collection metadata, which has no compare-and-swap.

A contender writes its own entry and then reads all entries. Qdrant orders metadata writes, so of two
contenders at least one sees the other. An entry is a heartbeat counter, so no clocks are compared.
"""

import random
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from weakref import WeakKeyDictionary

from slimvec.adapter.waiting import wait_until
from slimvec.errors import Error, StateError
from slimvec_qdrant.collection.metadata import EntryKind, build_entry, read_entries
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.driver.transport import InnerClient

LOCK_EXPIRY_SECONDS = 10.0  # a counter that is unchanged for this long belongs to a terminated process
_HEARTBEATS_PER_EXPIRY = 8
_MAX_JITTER_FRACTION = 0.1  # of the expiry
_TOKEN_BYTES = 8

_locked_collections_by_client: WeakKeyDictionary[InnerClient, set[str]] = WeakKeyDictionary()
_registry_mutex = threading.Lock()


class DistributedLock:
    """Makes its holder the only coordinator of one collection's lifecycle."""

    def __init__(self, transport: ManagedTransport, collection: str) -> None:
        self._transport = transport
        self._client = transport.sync_client
        self._collection = collection
        self._token: str | None = None

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Hold the lock for the `with` block. Raise `StateError` if a running coordinator holds it."""
        with _registry_mutex:
            locked_collections = _locked_collections_by_client.setdefault(self._transport.inner_client, set())
            if self._collection in locked_collections:
                raise self._create_contention_error()
            locked_collections.add(self._collection)
        try:
            # Local mode has a single client, and is not thread-safe for a heartbeat.
            server_lock = nullcontext() if self._transport.is_local else self._hold_server_lock()
            with self._transport.track_metadata_writes(self._collection), server_lock:
                yield
        finally:
            locked_collections.remove(self._collection)

    def verify_ownership(self) -> None:
        """Raise `StateError` if the lock expired and another coordinator acquired it."""
        if self._token is not None and self._token not in self._read_counters():
            raise StateError(f"another slimvec run took over {self._collection!r} while this one stalled")

    @contextmanager
    def _hold_server_lock(self) -> Iterator[None]:
        token = secrets.token_hex(_TOKEN_BYTES)
        stop_event = threading.Event()
        heartbeat_thread = threading.Thread(
            target=self._send_heartbeats, args=(token, stop_event), daemon=True
        )
        try:
            wait_until(lambda: self._try_acquire(token), self._describe_awaited_lock)
            self._token = token
            heartbeat_thread.start()
            yield
            self._read_counters()  # waits for the step's last write, so that a later read reflects it
        finally:
            stop_event.set()
            if heartbeat_thread.is_alive():
                heartbeat_thread.join()
            self._token = None
            with suppress(Error):  # an entry that remains will expire
                self._write_counter(token, None)

    def _try_acquire(self, token: str) -> bool:
        self._evict_expired_holders()
        self._write_counter(token, 0)
        if self._read_counters().keys() == {token}:
            return True
        self._write_counter(token, None)
        time.sleep(
            random.uniform(0, _MAX_JITTER_FRACTION * LOCK_EXPIRY_SECONDS)
        )  # so that one contender wins
        return False

    def _evict_expired_holders(self) -> None:
        """Wait until each existing entry is released or has expired. Raise `StateError` on a heartbeat."""
        counters = self._read_counters()
        deadline = time.monotonic() + LOCK_EXPIRY_SECONDS

        def is_released_or_expired() -> bool:
            nonlocal counters
            is_expired = time.monotonic() >= deadline
            current_counters = self._read_counters()
            counters = {token: counter for token, counter in counters.items() if token in current_counters}
            if any(current_counters[token] != counter for token, counter in counters.items()):
                raise self._create_contention_error()
            return is_expired or not counters

        if counters:
            wait_until(is_released_or_expired, self._describe_awaited_lock)
        for token in counters:
            self._write_counter(token, None)

    def _send_heartbeats(self, token: str, stop_event: threading.Event) -> None:
        while not stop_event.wait(LOCK_EXPIRY_SECONDS / _HEARTBEATS_PER_EXPIRY):
            with suppress(Error):  # the lifecycle step reports an unreachable server
                counters = self._read_counters()
                if token not in counters:
                    return
                # A heartbeat can rewrite an entry that a successor has just deleted, so yield to that one.
                has_successor = any(counter for other, counter in counters.items() if other != token)
                self._write_counter(token, None if has_successor else counters[token] + 1)

    def _read_counters(self) -> dict[str, int]:
        return read_entries(self._client.get_collection(self._collection), EntryKind.LOCK)

    def _write_counter(self, token: str, counter: int | None) -> None:
        self._client.update_collection(self._collection, metadata=build_entry(EntryKind.LOCK, token, counter))

    def _describe_awaited_lock(self) -> str:
        return (
            f"another slimvec run's lock on {self._collection!r}, "
            f"which expires after {LOCK_EXPIRY_SECONDS:g} s"
        )

    def _create_contention_error(self) -> StateError:
        return StateError(f"another slimvec run is changing {self._collection!r}; wait until it ends")
