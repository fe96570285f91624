"""Opening the workers that a command asks for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import joblib

from limesweep.errors import InputError
from limesweep.running.workers.local import LocalWorker
from limesweep.running.workers.protocol import Parts, Worker, WorkerDiedError
from limesweep.settings import FAST_ENGINE, EngineName

__all__ = ["LocalWorker", "Parts", "Worker", "WorkerDiedError", "open_workers"]

MOST_WORKERS = 1024


@contextmanager
def open_workers(
    jobs: int | None, scheduler: str | None = None, *, warm: EngineName | None = FAST_ENGINE
) -> Iterator[Sequence[Worker]]:
    """Open workers, and stop them afterwards.

    Args:
        jobs: How many. None or -1 gives one for each core, or enough to keep the cluster busy.
        scheduler: The address of a Dask scheduler, or None for processes on this machine.
        warm: An engine that local workers start to load at once, while the caller does its own imports.
            With None, each starts when it is first called.
    """
    if jobs is not None and not (isinstance(jobs, int) and (jobs == -1 or 1 <= jobs <= MOST_WORKERS)):
        raise InputError(f"jobs must be from 1 to {MOST_WORKERS}, or -1 for all cores, not {jobs!r}")
    wanted = None if jobs == -1 else jobs
    with ExitStack() as stack:
        if scheduler:
            from limesweep.running.workers.cluster import Cluster

            cluster = stack.enter_context(closing(Cluster(scheduler)))
            yield [cluster] * (wanted or cluster.width())
        else:
            count = wanted or joblib.cpu_count()
            workers = [stack.enter_context(closing(LocalWorker())) for _ in range(count)]
            if warm:
                for worker in workers:
                    worker.start(warm=warm)
            yield workers
