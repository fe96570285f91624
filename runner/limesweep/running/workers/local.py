"""One worker process, in a loky executor of its own, so that its death costs only one call."""

import os
import signal
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from limesweep.running.workers import tasks
from limesweep.running.workers.liveness import lease_seconds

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
# glibc would hand each sample array back to the system, and fault its pages in again for the next row.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def _start_trackers() -> None:
    """They remove the semaphores of a command that is killed, and would otherwise warn the user of it.

    Starting one also unblocks SIGINT, so it must not happen along with a worker's start.
    """
    sys.warnoptions.append(quiet := "ignore:resource_tracker")
    try:
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
    finally:
        sys.warnoptions.remove(quiet)


class WorkerProcess:
    def __init__(self) -> None:
        if os.name == "posix":
            _start_trackers()
        self._executor = ProcessPoolExecutor(
            1, initializer=tasks.start_worker, initargs=(os.getpid(),), env=_ONE_THREAD | _KEEP_MEMORY
        )
        self._process: Any = None
        # Linux kills the worker when the thread that started it ends, so it gets one that lasts.
        self._starter = ThreadPoolExecutor(1, "limesweep-starter")

    def start(self, *, warm: bool) -> None:
        self._starter.submit(self._spawn, warm).result()

    def call(self, *task: Any) -> Any:
        """Raises BrokenExecutor if the process has died."""
        try:
            future = self._executor.submit(*task)
        except RuntimeError as error:  # it has been stopped
            raise BrokenExecutor from error
        last_seen_awake = time.monotonic()
        while wait([future], timeout=0.5).not_done:
            if not self._is_frozen():
                last_seen_awake = time.monotonic()
            elif time.monotonic() - last_seen_awake > lease_seconds():
                self._kill()  # the parent's heartbeats would keep its lease for good
        return future.result()

    def stop(self) -> str:
        """Says how the process ended."""
        self._starter.submit(self._kill).result()  # after a start that Ctrl-C may have left under way
        self._executor.shutdown(kill_workers=True)
        self._starter.shutdown()
        status = self._process and self._process.exitcode
        with suppress(TypeError, ValueError):
            return signal.Signals(-status).name
        return f"status {status}"

    def _spawn(self, warm: bool) -> None:
        if hasattr(signal, "pthread_sigmask"):
            # The process inherits the block, so Ctrl-C cannot make it print a traceback while it starts.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        processes, results, calls = (
            self._executor._processes,
            self._executor._result_queue,
            self._executor._call_queue,
        )
        self._executor.submit(tasks.warm_up if warm else os.getpid)  # loky starts the process with a task
        self._process = next(iter(processes.values()), None)
        # With the worker's ends of the pipes open here, its death halfway through a message would hang us.
        results._writer.close()
        calls._reader.close()

    def _is_frozen(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return bool(self._process and psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED)
        return False

    def _kill(self) -> None:
        """With any processes that the model has started."""
        if self._process and self._process.is_alive():
            with suppress(psutil.NoSuchProcess):
                worker = psutil.Process(self._process.pid)
                for process in (worker, *worker.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
