"""Lanes that run their batches on a Dask cluster, through joblib."""

import threading
from contextlib import suppress
from typing import Any

import joblib

from limesweep.errors import InputError, describe, missing_extra
from limesweep.sweeping import tasks
from limesweep.sweeping.pool import Lane, Parts, WorkerDiedError

try:
    import distributed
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
                with joblib.parallel_config("dask", client=self._client, wait_for_workers_timeout=0):
                    return joblib.Parallel(n_jobs=2, batch_size=1)([task])[0]  # one job would run here
            except tasks.MissingPartError as missing:
                self._ship(parts, str(missing))
            except distributed.KilledWorker:
                raise WorkerDiedError("the worker process died") from None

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
