"""Workers on this machine: each is one of joblib's processes and a pipe, so its death costs one call."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, current_process, resource_tracker
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from limesweep.forking import Lock
from limesweep.records import CrashScore
from limesweep.running.workers.calls import MissingPart, Request, read_reply
from limesweep.running.workers.child import serve
from limesweep.running.workers.liveness import lease_seconds
from limesweep.running.workers.protocol import Parts, WorkerDiedError
from limesweep.settings import EngineName

_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}
# glibc would hand each sample array back to the system, and fault its pages in again for the next row.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_OUTSIDE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP")
_TICK_SECONDS = 0.25
# Starting a process changes the environment for a moment, and collects the exit statuses of other children.
_STARTING = Lock()

logger = logging.getLogger(__name__)


class LocalWorker:
    """One local process, started on first use and again whenever it has died."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._closed = False
        self._changing = Lock()  # another thread may close the worker during a call
        self._calling = Lock()

    def start(self, *, warm: EngineName | None = None) -> "_Process":
        """Start the process unless it is running. It loads the engine `warm` without waiting for a call."""
        with self._changing:
            if self._closed:
                raise WorkerDiedError("the worker was stopped")
            if self._process is None:
                self._process = _Process(warm)
            self._process.started.result()
            return self._process

    def call(self, parts: Parts, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run `function` with `arguments` in the process, and send it any of the `parts` that it lacks."""
        request = Request(parts.key, function, arguments, {})
        while True:
            try:
                return read_reply(self._exchange(request.pack()))
            except MissingPart as missing:
                part = missing.part
            request = request._replace(parts={part: parts.pack(part, remote=False)})

    def close(self) -> None:
        """End the process for good, even in the middle of another thread's call."""
        self._closed = True
        self._stop()

    def _exchange(self, request: bytes) -> bytes:
        with self._calling:
            pipe = self.start().pipe
            try:
                pipe.send_bytes(request)
                return pipe.recv_bytes()
            except (EOFError, OSError):
                ending = self._stop()
            except BaseException:
                self._stop()  # its reply would be taken for the next call's
                raise
        if not self._closed:
            logger.info("A worker process died: %s", ending)
        score = CrashScore.KILLED if ending in _OUTSIDE_SIGNALS else CrashScore.CRASHED
        raise WorkerDiedError(f"the worker process died: {ending}", score)

    def _stop(self) -> str:
        with self._changing:
            process, self._process = self._process, None
            return process.stop() if process else "it was stopped"


class _Process:
    """A process, and a thread that starts, watches and ends it. Linux kills it if that thread is gone."""

    def __init__(self, warm: EngineName | None) -> None:
        self.pipe, self._far_end = Pipe()
        self.started: Future[None] = Future()
        self._process = get_context("loky").Process(
            target=serve,
            args=(self._far_end, os.getpid()),
            kwargs={"warm": warm, "show_output": logger.isEnabledFor(logging.INFO)},
            env=_ONE_THREAD | _KEEP_MEMORY | {"PYTHONUNBUFFERED": "1"},  # it ends without flushing
            daemon=True,
        )
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._run, args=(lease_seconds(),), daemon=True)
        self._watcher.start()

    def stop(self) -> str:
        """End the process, and return the name of the signal or the status with which it ended."""
        self._stopping.set()
        self._watcher.join()
        status = self._process.exitcode
        with suppress(TypeError, ValueError):
            return signal.Signals(-status).name
        return f"status {status}"

    def _run(self, lease: float) -> None:
        try:
            with self._far_end, _starting():
                self._process.start()
        except BaseException as error:
            self.started.set_exception(error)
            return
        self.started.set_result(None)
        with suppress(psutil.NoSuchProcess):
            self._watch(psutil.Process(self._process.pid), lease)
        with _STARTING:
            self._process.join()
        if os.name == "posix":  # a process that the model forked may hold the far end open
            with suppress(OSError), socket.socket(fileno=os.dup(self.pipe.fileno())) as near_end:
                near_end.shutdown(socket.SHUT_RDWR)

    def _watch(self, worker: psutil.Process, lease: float) -> None:
        """Kill the process once it is told to stop, or is dead, or has been frozen for a whole lease.

        The run's heartbeats would otherwise keep a frozen worker's jobs leased for good.
        """
        frozen = 0.0
        while frozen <= lease and not self._stopping.wait(_TICK_SECONDS):
            if (status := worker.status()) == psutil.STATUS_ZOMBIE:
                break
            frozen = frozen + _TICK_SECONDS if status == psutil.STATUS_STOPPED else 0.0
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def _starting() -> Iterator[None]:
    """Set up this thread and the environment for starting a process, and restore the environment after."""
    with _STARTING:
        # A pool's daemonic process may have no children, lest they outlive it. Ours never do.
        is_daemon = current_process().daemon
        current_process().daemon = False
        # Python would look for its standard modules in the working folder first.
        # Any value will do. This one shows that it is ours to remove, also where a parent has set it.
        is_ours = os.environ.setdefault("PYTHONSAFEPATH", "limesweep") == "limesweep"
        try:
            if os.name == "posix":
                # The process inherits the block, so Ctrl-C cannot make it print a traceback while it starts.
                # joblib's two helper processes come first, since starting one lifts the block.
                resource_tracker.ensure_running()
                loky_tracker.ensure_running()
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            yield
        finally:
            current_process().daemon = is_daemon
            if is_ours:
                del os.environ["PYTHONSAFEPATH"]
