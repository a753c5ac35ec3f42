"""Runs a lifecycle step in a process that receives SIGKILL."""

import contextlib
import multiprocessing
import os
import signal
import threading

import psycopg

import slimvec

RECIPE = "balanced64,bit256"
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload(["slimvec.migration.shrink", "slimvec_pgvector.backend"])


def create_phase_callback(phase, action):
    """Return a progress callback that calls `action` once, at the first report of `phase`."""
    pending_actions = [action]

    def report_progress(step, completed, total):
        if step == phase and pending_actions:
            pending_actions.pop()()

    return report_progress


def kill_current_process():
    os.kill(os.getpid(), signal.SIGKILL)


def run_until_killed(url, step, kill_point):
    """Run `step` until `kill_point`: a phase name, or shortly after that many statements start."""
    with slimvec.open(url, table="docs") as docs:
        if isinstance(kill_point, int):
            remaining_statements, execute = kill_point, psycopg.RawCursor.execute

            def count_and_execute(cursor, query, *arguments, **options):
                nonlocal remaining_statements
                # Verification searches are equivalent kill points, so they are not counted.
                is_search = "_distance, " in str(query) and "CREATE" not in str(query)
                remaining_statements -= not is_search
                if remaining_statements == 0:
                    threading.Timer(kill_point % 4 * 0.002, kill_current_process).start()
                return execute(cursor, query, *arguments, **options)

            psycopg.RawCursor.execute = count_and_execute
        with contextlib.suppress(slimvec.StateError):
            if step == "shrink":
                docs.shrink(
                    0.6,
                    recipe=RECIPE,
                    workers=2,
                    progress=create_phase_callback(kill_point, kill_current_process),
                )
            else:
                getattr(docs, step)(**{"force": True} if step == "finalize" else {})


def kill_during_step(db, step, kill_point):
    process = PROCESS_CONTEXT.Process(target=run_until_killed, args=(db.url, step, kill_point))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0
