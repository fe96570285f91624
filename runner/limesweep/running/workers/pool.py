"""Workers: the places where batches run, one at a time in each."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Protocol

import joblib

from limesweep.errors import InputError
from limesweep.records import CrashScore
from limesweep.running.workers import tasks
from limesweep.running.workers.local import WorkerProcess

MOST_WORKERS = 1024
_OUTSIDE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP")


class WorkerDiedError(Exception):
    """The process ended during a call: it was pre-empted, or the model crashed it."""

    def __init__(self, message: str, score: CrashScore = CrashScore.CRASHED) -> None:
        super().__init__(message)
        self.score = score


class Parts(Protocol):
    """What an evaluator may ask for."""

    key: str

    def pack(self, name: str, *, remote: bool) -> bytes: ...


class Worker(Protocol):
    """Somewhere to call an Evaluator method, one call at a time."""

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any: ...


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Sequence[Worker]]:
    """Local workers start at once, to load their libraries while the caller loads its own."""
    if jobs is not None and not (isinstance(jobs, int) and (jobs == -1 or 1 <= jobs <= MOST_WORKERS)):
        raise InputError(f"jobs must be from 1 to {MOST_WORKERS}, or -1 for all cores, not {jobs!r}")
    wanted = None if jobs == -1 else jobs
    with ExitStack() as stack:
        if scheduler:
            from limesweep.running.workers.cluster import Cluster

            cluster = stack.enter_context(closing(Cluster(scheduler)))
            yield [cluster] * (wanted or cluster.width())
        else:
            workers = [
                stack.enter_context(closing(LocalWorker())) for _ in range(wanted or joblib.cpu_count())
            ]
            for worker in workers:
                worker.start(warm=True)
            yield workers


class LocalWorker:
    """One local process, started on first use and again whenever it has died."""

    def __init__(self) -> None:
        self._worker: WorkerProcess | None = None
        self._closed = False
        self._changing = threading.Lock()  # another thread may close the worker during a call

    def start(self, *, warm: bool = False) -> WorkerProcess:
        with self._changing:
            if self._closed:
                raise WorkerDiedError("the worker was stopped")
            if self._worker is None:
                self._worker = WorkerProcess()
                self._worker.start(warm=warm)
            return self._worker

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any:
        sent: dict[str, bytes] = {}
        while True:
            try:
                reply = self.start().call(tasks.run_task, parts.key, sent, method, *arguments)
            except BrokenExecutor:
                ending = self._stop()
                score = CrashScore.KILLED if ending in _OUTSIDE_SIGNALS else CrashScore.CRASHED
                raise WorkerDiedError(f"the worker process died: {ending}", score) from None
            if not isinstance(reply, tasks.MissingPartError):
                return reply
            sent = {str(reply): parts.pack(str(reply), remote=False)}

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _stop(self) -> str:
        with self._changing:
            worker, self._worker = self._worker, None
            return worker.stop() if worker else "it was stopped"
