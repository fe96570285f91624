"""The one path behind the commands and the Python API, for everything that runs a model.

The imports are inside the functions so that workers start first, and load numba meanwhile.
"""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, get_args

from limesweep.errors import InputError
from limesweep.running.workers.pool import LocalWorker, open_workers
from limesweep.settings import EngineName

if TYPE_CHECKING:
    from limesweep.analysis.brackets import Bracket
    from limesweep.problem.request import SweepRequest
    from limesweep.running.enqueue import Enqueued
    from limesweep.running.trust import Permission
    from limesweep.running.verify import Verification
    from limesweep.store.db.connection import Database
    from limesweep.store.sweeps import StoredSweep

Location = str | os.PathLike[str] | None


@dataclass(frozen=True)
class RunOptions:
    """Who computes the jobs, and how."""

    jobs: int | None = None
    engine: EngineName = "fast"
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineName):
            raise InputError(f"engine must be 'fast' or 'lime', not {self.engine!r}")


def run(
    make_request: Callable[[], "SweepRequest"],
    db: Location,
    run_options: RunOptions,
    trust: str | None = None,
    on_enqueued: Callable[["Database", "Enqueued"], None] | None = None,
) -> tuple["Database", "Enqueued"]:
    with open_workers(run_options.jobs, run_options.scheduler) as workers:
        request = make_request()
        from limesweep.running.enqueue import enqueue
        from limesweep.running.trust import Permission
        from limesweep.running.work import work
        from limesweep.store.db.migrate import open_database

        with closing(open_database(db, create=True)) as database:
            enqueued = enqueue(database, request, workers[0], trust)
            if on_enqueued:
                on_enqueued(database, enqueued)
            work(
                database,
                enqueued.sweep,
                Permission(trust=trust),
                workers,
                run_options.engine,
                progress=run_options.progress,
                problem=enqueued.problem,
            )
    return database, enqueued


def enqueue(request: "SweepRequest", db: Location, trust: str | None = None) -> "Enqueued":
    from limesweep.running.enqueue import enqueue
    from limesweep.store.db.migrate import open_database

    with closing(open_database(db, create=True)) as database, closing(LocalWorker()) as worker:
        return enqueue(database, request, worker, trust)


def work(
    database: "Database", sweep: "StoredSweep", permission: "Permission", run_options: RunOptions
) -> None:
    with open_workers(run_options.jobs, run_options.scheduler) as workers:
        from limesweep.running.work import work

        work(database, sweep, permission, workers, run_options.engine, progress=run_options.progress)


def locate(
    database: "Database",
    name: str | None,
    k: int | None,
    target: float,
    permission: "Permission",
    run_options: RunOptions,
) -> list["Bracket"]:
    with open_workers(run_options.jobs, run_options.scheduler) as workers:
        from limesweep.running.locate import locate

        engine, progress = run_options.engine, run_options.progress
        return locate(database, name, k, target, permission, workers, engine, progress=progress)


def verify(
    database: "Database", sweep: "StoredSweep", permission: "Permission", count: int, jobs: int | None = None
) -> "Verification":
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of explanations to verify must be 1 or more, not {count!r}")
    with open_workers(jobs, warm="lime") as workers:
        from limesweep.running.loading import load_problem
        from limesweep.running.verify import verify
        from limesweep.store.sweeps import read_settings

        settings = database.read(read_settings, sweep.id)
        problem = load_problem(database, sweep, permission, settings.values(), workers[0])
        return verify(database, sweep, problem, workers, settings, count)
