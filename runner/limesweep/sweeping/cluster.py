"""Lanes that run their batches on a Dask cluster, through joblib."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import joblib
from joblib.parallel import ParallelBackendBase

from limesweep.errors import InputError, LimesweepError, describe, missing_extra
from limesweep.sweeping import tasks
from limesweep.sweeping.pool import Lane, Parts, WorkerDiedError

try:
    import distributed
    from distributed.client import ClosedClientError
except ImportError:
    raise missing_extra("--scheduler", "dask") from None


def cluster_lanes(scheduler: str, wanted: int | None) -> list[Lane]:
    """One lane for each of the cluster's threads, unless a number is wanted."""
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {describe(error)}") from None
    return [Cluster(client)] * (wanted or max(sum(client.nthreads().values()), 2))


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
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: distributed.Future) -> Any:
        return future.result()


class Cluster:
    """Serves as any number of lanes at once."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._shipped: set[str] = set()
        self._shipping = threading.Lock()

    def call(self, parts: Parts, method: str, *arguments: Any) -> Any:
        task = joblib.delayed(tasks.run_task)(parts.key, None, method, *arguments)
        while True:
            try:
                return joblib.Parallel(backend=_DaskBackend(self._client), n_jobs=2)([task])[0]
            except tasks.MissingPartError as missing:
                self._ship(parts, str(missing))
            except distributed.KilledWorker:
                raise WorkerDiedError("the worker process died") from None
            except (CancelledError, ClosedClientError, OSError) as error:
                raise LimesweepError(f"the Dask scheduler was lost: {describe(error)}") from None

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            while self._shipped:
                self._client.unregister_worker_plugin(self._shipped.pop())
        self._client.close()

    def _ship(self, parts: Parts, part: str) -> None:
        with self._shipping:
            if (name := tasks.plugin_name(parts.key, part)) not in self._shipped:
                self._client.register_plugin(_Shipment(parts.pack(part, remote=True)), name=name)
                self._shipped.add(name)
