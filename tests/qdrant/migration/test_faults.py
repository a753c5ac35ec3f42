"""Kills, disconnects and server failures during lifecycle steps, under concurrent writes."""

import contextlib
import multiprocessing
import os
import shlex
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest

import slimvec
from slimvec.contract.interruptions import Interruption
from slimvec.model.reports import Audit
from slimvec_qdrant.collection.metadata import EntryKind, read_entries
from slimvec_qdrant.driver.managed_transport import ManagedTransport
from slimvec_qdrant.migration import lock
from slimvec_qdrant.points import scrolling
from tests.conftest import fill_file_system
from tests.qdrant.helpers import run_lifecycle_step, run_on
from tests.qdrant.migration.workload import (
    FIRST_RECIPE,
    LIFECYCLE_STEPS,
    Workload,
    assert_uninstalled,
    get_lifecycle_state,
    needs_rerun,
)

WRITE_METHOD_PREFIXES = ("update_", "upsert", "create_", "delete")


@run_on("engine", "rest")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 8))])
@pytest.mark.slow
def test_lifecycle_killed_between_any_two_calls_loses_no_data(qdrant, monkeypatch, seed):
    monkeypatch.setattr(scrolling, "MAX_FLOATS_PER_REQUEST", 8000)
    monkeypatch.setattr(lock, "LOCK_EXPIRY_SECONDS", 0.2)
    workload = Workload(qdrant, seed)
    call_with_retries = ManagedTransport._call_with_retries
    calls_until_failure = None
    kill_count = 0
    collection = slimvec.open(qdrant.plain_client, collection=workload.name)

    async def intercept_call(self, method, /, *args, **options):
        nonlocal calls_until_failure
        if calls_until_failure is not None and threading.current_thread() is threading.main_thread():
            if method.startswith(WRITE_METHOD_PREFIXES) and "slimvec:lock" not in str(
                options.get("metadata")
            ):
                calls_until_failure -= 1
                # Write to the points that the backfill has read and is about to write.
                workload.write_random_row(
                    [update.id for update in options["points"]] if method == "update_vectors" else None
                )
            if calls_until_failure < 0:
                raise Interruption  # in every later call too, since a killed process does not clean up
        return await call_with_retries(self, method, *args, **options)

    monkeypatch.setattr(ManagedTransport, "_call_with_retries", intercept_call)
    for step, options, expected_state in LIFECYCLE_STEPS:
        for attempt in range(1, 100):
            calls_until_failure = (
                workload.random.randint(attempt, 2 * attempt) if step == "shrink" else attempt
            )
            try:
                getattr(collection, step)(**options)
                break
            except Interruption:
                kill_count += 1
            finally:
                calls_until_failure = None
            if not needs_rerun(collection, step, expected_state):
                break
        assert get_lifecycle_state(collection) == expected_state
        workload.assert_intact(collection)
    assert_uninstalled(qdrant)
    assert kill_count >= 10
    print(f"{kill_count} kills")


@run_on("rest")
@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_lifecycle_resumes_after_sigkill_at_random_times(qdrant, seed):
    process_context = multiprocessing.get_context("forkserver")
    process_context.set_forkserver_preload(["slimvec_qdrant.backend", "pytest"])
    workload = Workload(qdrant, seed, shard_number=2)
    kill_count = 0
    collection = slimvec.open(qdrant.plain_client, collection=workload.name)
    with workload.write_in_background():
        for step, options, expected_state in LIFECYCLE_STEPS:
            for attempt in range(1, 60):
                # A successor first waits for the killed process's lock to expire.
                lock_wait_seconds = (
                    1.0
                    if read_entries(qdrant.plain_client.get_collection(workload.name), EntryKind.LOCK)
                    else 0.0
                )
                child = process_context.Process(
                    target=run_lifecycle_step,
                    args=(qdrant.client_options["url"], workload.name, step, options),
                )
                child.start()
                child.join(lock_wait_seconds + workload.random.uniform(0.1, 0.3) * 1.6**attempt)
                child.kill()
                child.join()
                if child.exitcode == 0:
                    break
                assert child.exitcode == -signal.SIGKILL
                kill_count += 1
                if not needs_rerun(collection, step, expected_state):
                    break
            assert get_lifecycle_state(collection) == expected_state
            workload.assert_intact(collection)
    assert_uninstalled(qdrant)
    print(f"{kill_count} kills")


@contextlib.contextmanager
def start_relay(url):
    """Yield the URL of a loopback relay to the test server, and a function that disconnects it."""
    target = urlsplit(url)
    listener = socket.create_server(("127.0.0.1", 0))
    sockets = [listener]

    def forward_data(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def accept_connections():
        with contextlib.suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection((target.hostname, target.port))
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=forward_data, args=ends, daemon=True).start()

    def disconnect():
        for open_socket in sockets:
            with contextlib.suppress(OSError), open_socket:
                open_socket.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=accept_connections, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", disconnect
    finally:
        disconnect()


def call_during_backfill(action):
    pending = [action]
    return lambda step, done, total: step == "backfill" and done > 100 and pending and pending.pop()()


def assert_shrink_resumes(workload, qdrant):
    collection = slimvec.open(qdrant.client_options["url"], collection=workload.name)
    pending = collection.status().pending
    workload.write_random_row()
    assert collection.shrink().switched
    assert collection.status().active.name == pending.name
    workload.assert_intact(collection)
    assert collection.adapter.audit(collection.status().active, repair=False) == Audit()


@run_on("rest")
def test_disconnect_during_backfill_raises_backend_error_and_resumes(qdrant, monkeypatch):
    monkeypatch.setattr(scrolling, "MAX_FLOATS_PER_REQUEST", 4000)
    workload = Workload(qdrant, 0)
    with (
        start_relay(qdrant.client_options["url"]) as (url, disconnect),
        pytest.raises(slimvec.BackendError, match="no response"),
    ):
        slimvec.open(url, collection=workload.name).shrink(
            recipe=FIRST_RECIPE, progress=call_during_backfill(disconnect)
        )
    assert_shrink_resumes(workload, qdrant)


def require_environment_variable(name):
    return os.environ.get(name) or pytest.skip(f"needs {name}")


def restart_server(command, url):
    subprocess.run(shlex.split(command), check=True)
    for _ in range(120):
        with contextlib.suppress(httpx.HTTPError):
            if httpx.get(f"{url}/readyz").is_success:
                return
        time.sleep(0.5)


@run_on("rest")
@pytest.mark.long
def test_backfill_resumes_after_server_restart(qdrant, monkeypatch):
    command = require_environment_variable("SLIMVEC_TEST_QDRANT_RESTART")
    monkeypatch.setattr(scrolling, "MAX_FLOATS_PER_REQUEST", 4000)
    workload = Workload(qdrant, 0)
    url = qdrant.client_options["url"]
    with ThreadPoolExecutor(1) as pool, pytest.raises(slimvec.BackendError):
        progress = call_during_backfill(lambda: pool.submit(restart_server, command, url))
        slimvec.open(url, collection=workload.name).shrink(
            recipe=FIRST_RECIPE, rows_per_second=100, progress=progress
        )
    assert_shrink_resumes(workload, qdrant)


@run_on("rest")
@pytest.mark.long
def test_backfill_resumes_after_full_disk(qdrant, monkeypatch):
    command = require_environment_variable("SLIMVEC_TEST_QDRANT_RESTART")
    directory = require_environment_variable("SLIMVEC_TEST_QDRANT_DISK")
    monkeypatch.setattr(scrolling, "MAX_FLOATS_PER_REQUEST", 4000)
    workload = Workload(qdrant, 0)
    url = qdrant.client_options["url"]
    # Qdrant either rejects the write or crashes, as its files are sparse and mapped.
    with contextlib.ExitStack() as disk, pytest.raises(slimvec.BackendError, match=r"space|no response"):
        fill_disk = call_during_backfill(lambda: disk.enter_context(fill_file_system(directory)))
        slimvec.open(url, collection=workload.name).shrink(recipe=FIRST_RECIPE, progress=fill_disk)
    restart_server(command, url)
    assert_shrink_resumes(workload, qdrant)


@run_on("rest")
def test_backfill_resumes_after_sigint(qdrant, interrupt_shrink):
    workload = Workload(qdrant, 0)
    output = interrupt_shrink(
        qdrant.client_options["url"], "--collection", workload.name, "--recipe", FIRST_RECIPE
    )
    assert "run the same command again" in output
    assert not read_entries(qdrant.plain_client.get_collection(workload.name), EntryKind.LOCK)
    assert_shrink_resumes(workload, qdrant)
