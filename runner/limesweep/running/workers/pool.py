"""Opening the workers that a command asks for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import joblib

from limesweep.errors import InputError
from limesweep.running.workers.local import LocalWorker
from limesweep.running.workers.protocol import Parts, Worker, WorkerDiedError
from limesweep.settings import EngineName

__all__ = ["LocalWorker", "Parts", "Worker", "WorkerDiedError", "open_workers"]

MOST_WORKERS = 1024


@contextmanager
def open_workers(
    jobs: int | None, scheduler: str | None = None, *, warm: EngineName | None = "fast"
) -> Iterator[Sequence[Worker]]:
    """Workers start at once and load the engine `warm` during the caller's imports, or else when called."""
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
            for worker in workers if warm else ():
                worker.start(warm=warm)
            yield workers
