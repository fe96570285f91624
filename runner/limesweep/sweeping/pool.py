"""Worker processes. Each lane has an executor of its own, so one death costs only one batch."""

import os
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from limesweep.errors import InputError
from limesweep.sweeping import tasks
from limesweep.sweeping.leases import lease_seconds

MOST_WORKERS = 1024
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)


class WorkerDiedError(Exception):
    """The process ended during a call: it was pre-empted, or the model crashed it."""


class Parts(Protocol):
    """What a workbench may ask for."""

    key: str

    def pack(self, name: str, *, remote: bool) -> bytes: ...


class Lane(Protocol):
    """Somewhere to call a Workbench method, one call at a time."""

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any: ...

    def close(self) -> None: ...


@contextmanager
def open_lanes(jobs: int | None, scheduler: str | None = None) -> Iterator[Sequence[Lane]]:
    """Local workers start at once, to load their libraries while the caller loads its own."""
    if jobs is not None and not (isinstance(jobs, int) and (jobs == -1 or 1 <= jobs <= MOST_WORKERS)):
        raise InputError(f"jobs must be from 1 to {MOST_WORKERS}, or -1 for all cores, not {jobs!r}")
    wanted = None if jobs == -1 else jobs
    lanes: list[Lane] = []
    try:
        if scheduler:
            from limesweep.sweeping.cluster import cluster_lanes

            lanes.extend(cluster_lanes(scheduler, wanted))
        else:
            lanes.extend(ProcessLane().start() for _ in range(wanted or joblib.cpu_count()))
        yield lanes
    finally:
        for lane in lanes:
            lane.close()


class ProcessLane:
    """One local process, started on first use and again whenever it has died."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._closed = False

    def start(self) -> "ProcessLane":
        self._submit(tasks.warm_up)
        return self

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any:
        sent: dict[str, bytes] = {}
        while True:
            try:
                return self._wait(self._submit(tasks.run_task, parts.key, sent, method, *arguments))
            except tasks.MissingPartError as missing:
                sent = {str(missing): parts.pack(str(missing), remote=False)}
            except BrokenExecutor as error:
                self._stop()
                ending = next((line for line in str(error).splitlines() if "exit codes" in line), "")
                raise WorkerDiedError(f"the worker process died. {ending}".strip()) from None

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _submit(self, *task: Any) -> Future[Any]:
        if self._closed:
            raise WorkerDiedError("the worker was stopped")
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1, initializer=tasks.start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        with _interrupts_blocked():
            future: Future[Any] = self._executor.submit(*task)
        return future

    def _wait(self, future: Future[Any]) -> Any:
        """The parent's heartbeats would keep a frozen worker's lease for good, so such a worker is killed."""
        last_seen_awake = time.monotonic()
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=0.5)
                break
            with suppress(psutil.NoSuchProcess):
                if not any(process.status() == psutil.STATUS_STOPPED for process in self._processes()):
                    last_seen_awake = time.monotonic()
                elif time.monotonic() - last_seen_awake > lease_seconds():
                    self._kill()
        return future.result()

    def _processes(self) -> list[psutil.Process]:
        return [psutil.Process(pid) for pid in list(self._executor._processes)] if self._executor else []

    def _kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in self._processes():
                process.kill()

    def _stop(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """A new process inherits the block, so Ctrl-C cannot make it print a traceback while it starts."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    resource_tracker.ensure_running()  # starting either tracker would lift the block
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
