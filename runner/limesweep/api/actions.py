"""The one path behind the commands and the Python API, for everything that runs a model.

The imports are inside the functions so that workers start first, and load numba meanwhile.
"""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from limesweep.errors import InputError
from limesweep.running.workers.pool import ProcessLane, open_lanes
from limesweep.settings import EngineName

if TYPE_CHECKING:
    from limesweep.problem.request import Study
    from limesweep.running.enqueue import Enqueued
    from limesweep.running.trust import Permission
    from limesweep.running.verify import Verification
    from limesweep.store.db.connection import Database
    from limesweep.store.sweeps import StoredSweep

Location = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Workforce:
    """Who computes the jobs, and how."""

    jobs: int | None = None
    engine: EngineName = "fast"
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineName):
            raise InputError(f"engine must be 'fast' or 'lime', not {self.engine!r}")


def run(
    make_study: Callable[[], "Study"],
    db: Location,
    workforce: Workforce,
    trust: str | None = None,
    on_enqueued: Callable[["Database", "Enqueued"], None] | None = None,
) -> tuple["Database", "Enqueued"]:
    with open_lanes(workforce.jobs, workforce.scheduler) as lanes:
        study = make_study()
        from limesweep.running.enqueue import enqueue
        from limesweep.running.work import work
        from limesweep.store.db.migrate import open_database

        with closing(open_database(db, create=True)) as database:
            enqueued = enqueue(database, study, lanes[0], trust)
            if on_enqueued:
                on_enqueued(database, enqueued)
            work(
                database,
                enqueued.sweep,
                enqueued.subject,
                lanes,
                workforce.engine,
                progress=workforce.progress,
            )
    return database, enqueued


def enqueue(study: "Study", db: Location, trust: str | None = None) -> "Enqueued":
    from limesweep.running.enqueue import enqueue
    from limesweep.store.db.migrate import open_database

    with closing(open_database(db, create=True)) as database, closing(ProcessLane()) as lane:
        return enqueue(database, study, lane, trust)


def work(database: "Database", sweep: "StoredSweep", permission: "Permission", workforce: Workforce) -> None:
    with open_lanes(workforce.jobs, workforce.scheduler) as lanes:
        from limesweep.running.work import work

        work(database, sweep, permission, lanes, workforce.engine, progress=workforce.progress)


def verify(
    database: "Database", sweep: "StoredSweep", permission: "Permission", count: int
) -> "Verification":
    from limesweep.running.loading import load_subject
    from limesweep.running.verify import verify

    if count < 1:
        raise InputError(f"the number of explanations to verify must be 1 or more, not {count}")
    with closing(ProcessLane()) as lane:
        return verify(database, sweep, load_subject(database, sweep, permission, lane), count)
