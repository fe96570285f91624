"""Workers that run their batches on a Dask cluster, through joblib."""

import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from typing import Any

import joblib
from joblib.parallel import ParallelBackendBase

from limesweep.errors import InputError, LimesweepError, describe, missing_extra
from limesweep.running.workers import tasks
from limesweep.running.workers.pool import Parts, WorkerDiedError

try:
    import distributed
    from distributed.client import ClosedClientError
except ImportError:
    raise missing_extra("--scheduler", "dask") from None

_CLIENT_LOG = logging.getLogger("distributed.client")


def _lost(cause: str) -> LimesweepError:
    return LimesweepError(f"the Dask scheduler was lost: {cause}")


class _Shipment(distributed.WorkerPlugin):
    """The scheduler gives a plugin to each worker once, including workers that join later."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed


class _DaskBackend(ParallelBackendBase):
    """joblib's own Dask backend hangs when a task kills its workers, and runs it here if only one is left."""

    supports_retrieve_callback = True

    def __init__(self, client: distributed.Client) -> None:
        super().__init__(nesting_level=0)
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> distributed.Future:
        future = self._client.submit(func, key=f"limesweep-{uuid.uuid4().hex}")
        # Dask runs all callbacks on one thread, which hangs for good if the client closes during one.
        threading.Thread(target=callback, args=(future,), daemon=True).start()
        return future

    def retrieve_result_callback(self, future: distributed.Future) -> Any:
        return future.result()


class Cluster:
    """Serves as any number of workers at once."""

    def __init__(self, scheduler: str) -> None:
        try:
            self._client = distributed.Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {describe(error)}") from None
        self._shipped: set[str] = set()
        self._shipping = threading.Lock()
        _CLIENT_LOG.addFilter(self._is_worth_logging)

    def width(self) -> int:
        """How many workers keep the cluster busy."""
        threads: int = sum(self._client.nthreads().values())
        return max(threads, 2)

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any:
        """On a thread of its own, since what a client is asked as it loses its scheduler may never return."""
        reply: Future[Any] = Future()

        def ask() -> None:
            try:
                reply.set_result(self._call(parts, method, *arguments))
            except BaseException as error:
                reply.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        while wait([reply], timeout=0.25).not_done:
            if self._client.status != "running":
                raise _lost("the connection closed")
        return reply.result()

    def _call(self, parts: Parts, method: str, *arguments: Any) -> Any:
        task = joblib.delayed(tasks.run_task)(parts.key, None, method, *arguments)
        while True:
            try:
                [reply] = joblib.Parallel(backend=_DaskBackend(self._client), n_jobs=2)([task])
                if not isinstance(reply, tasks.MissingPartError):
                    return reply
                self._ship(parts, str(reply))
            except distributed.KilledWorker:
                raise WorkerDiedError("the worker process died") from None
            except (CancelledError, ClosedClientError, OSError) as error:
                raise _lost(describe(error)) from None

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            while self._shipped and self._client.status == "running":
                self._client.unregister_worker_plugin(self._shipped.pop())
        with suppress(TimeoutError):
            self._client.close(timeout=2)
        _CLIENT_LOG.removeFilter(self._is_worth_logging)

    def _is_worth_logging(self, record: logging.LogRecord) -> bool:
        """A client that has lost its scheduler logs tracebacks as it closes itself."""
        return self._client.status == "running" or not record.exc_info

    def _ship(self, parts: Parts, part: str) -> None:
        with self._shipping:
            if (name := tasks.plugin_name(parts.key, part)) not in self._shipped:
                self._client.register_plugin(_Shipment(parts.pack(part, remote=True)), name=name)
                self._shipped.add(name)
