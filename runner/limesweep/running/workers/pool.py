"""Opening the workers that a command asks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from queue import SimpleQueue
from typing import TypeVar

import joblib

from limesweep.errors import InputError
from limesweep.running.workers.local import LocalWorker
from limesweep.running.workers.protocol import Result, Worker
from limesweep.settings import FAST_ENGINE, EngineName

_MOST_WORKERS = 1024

Item = TypeVar("Item")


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
    if jobs is not None and not (isinstance(jobs, int) and (jobs == -1 or 1 <= jobs <= _MOST_WORKERS)):
        raise InputError(f"jobs must be from 1 to {_MOST_WORKERS}, or -1 for all cores, not {jobs!r}")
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


def on_all_workers(
    workers: Sequence[Worker], task: Callable[[Worker, Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Do a task for each item, on as many threads as there are workers. The results are in order.

    Args:
        workers: Each serves one task at a time.
        task: Is given an idle worker and an item.
        items: The items.
    """
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def on_idle_worker(item: Item) -> Result:
        worker = idle.get()
        try:
            return task(worker, item)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        return list(pool.map(on_idle_worker, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a model
