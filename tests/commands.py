"""Running limesweep's commands, in this process or as a process of their own."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import astuple
from types import SimpleNamespace

import psutil
from click.testing import CliRunner

from limesweep.cli import limesweep
from limesweep.errors import InputError
from limesweep.running.workers import local
from limesweep.store.db.migrate import open_database
from limesweep.store.queue.status import Counts, counts_by_sweep
from limesweep.store.sweeps import all_sweeps

_SLOW_IMPORTS = [
    "lime.lime_tabular",
    "limesweep.api.launching",
    "limesweep.cli",
    "limesweep.methods.lime.prepared",
    "limesweep.running.work",
    "numba",
    "pandas",
    "psycopg",
    "pytest",  # which each new process imports as its parent's main module
    "sqlalchemy.dialects.postgresql",
]


def invoke(*arguments, status=0, **options):
    result = CliRunner().invoke(limesweep, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def fork_server():
    """A context whose processes begin with the slow imports done."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)
    return context


def as_loky(context):
    """Stands in for loky's `get_context`, so that workers are started by another context."""
    return lambda _name: SimpleNamespace(Process=lambda env, **options: context.Process(**options))


def race(count, *arguments):
    """The stderr of each of `count` processes that start a command at the same instant."""
    context = fork_server()
    with ProcessPoolExecutor(count, context, _get_ready, [context.Barrier(count)]) as pool:
        return list(pool.map(_stderr_of, [arguments] * count))


def _get_ready(barrier):
    """Fork the command's worker while this process has no other threads, and wait for the others."""
    start, get_context = local._Process, local.get_context
    local.get_context = as_loky(multiprocessing.get_context("fork"))
    ready = [start(None)]
    ready[0].started.result()
    local.get_context = get_context
    local._Process = lambda warm: ready.pop() if ready else start(warm)
    barrier.wait()


def _stderr_of(arguments):
    return invoke(*arguments).stderr


def query(db, sql):
    return json.loads(invoke("sql", sql, "--db", db, "--format", "json").stdout)


def rankings(db):
    """Everything that a sweep computed, in an order that doesn't depend on how it was run."""
    columns = "kernel_multiplier, num_samples, discretizer, seed, row_id, rank"
    return query(db, f"SELECT {columns}, feature, weight FROM rankings ORDER BY {columns}")


def counts(db):
    """The jobs of all sweeps together."""
    with suppress(InputError), closing(open_database(db, create=False)) as database:
        each = database.read(counts_by_sweep, [sweep.id for sweep in database.read(all_sweeps)])
        return Counts(*map(sum, zip(*map(astuple, each.values()), strict=True)))
    return Counts()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        started = time.thread_time()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05 + 8 * min(time.thread_time() - started, 0.02))  # asking must not starve the command


def workers_of(pid):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            if "popen_loky" in " ".join(child.cmdline()):
                found.append(child)
    return found


class Command(subprocess.Popen):
    """A command in a process group of its own, which is killed on leaving the `with` block."""

    def __init__(self, *arguments, env=(), **options):
        super().__init__(
            [sys.executable, "-m", "limesweep", *map(str, arguments)],
            env={**os.environ, **dict(env)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )

    def workers(self):
        return workers_of(self.pid)

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def finish(self, status=0):
        """Its stderr, once it has ended with this status."""
        errors = self.communicate(timeout=180)[1]
        assert self.returncode == status, errors
        assert "Traceback" not in errors
        assert "database is locked" not in errors
        assert "resource_tracker" not in errors
        return errors

    def __exit__(self, *error):
        with suppress(ProcessLookupError):
            self.signal_group(signal.SIGKILL)
        super().__exit__(*error)
