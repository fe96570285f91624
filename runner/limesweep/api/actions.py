"""The one path behind the commands and the Python API, for everything that runs a model.

The imports are inside the functions so that workers start first, and load numba meanwhile.
"""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from limesweep.errors import InputError
from limesweep.settings import EngineName
from limesweep.sweeping.pool import ProcessLane, open_lanes

if TYPE_CHECKING:
    from limesweep.inputs.study import Study
    from limesweep.store.connection import Database
    from limesweep.store.sweeps import StoredSweep
    from limesweep.sweeping.checking import Verification
    from limesweep.sweeping.enqueue import Enqueued
    from limesweep.sweeping.trust import Permission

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
        from limesweep.store.migrate import open_database
        from limesweep.sweeping.enqueue import enqueue
        from limesweep.sweeping.work import work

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
    from limesweep.store.migrate import open_database
    from limesweep.sweeping.enqueue import enqueue

    with closing(open_database(db, create=True)) as database, closing(ProcessLane()) as lane:
        return enqueue(database, study, lane, trust)


def work(database: "Database", sweep: "StoredSweep", permission: "Permission", workforce: Workforce) -> None:
    with open_lanes(workforce.jobs, workforce.scheduler) as lanes:
        from limesweep.sweeping.work import work

        work(database, sweep, permission, lanes, workforce.engine, progress=workforce.progress)


def verify(
    database: "Database", sweep: "StoredSweep", permission: "Permission", count: int
) -> "Verification":
    from limesweep.sweeping.checking import verify
    from limesweep.sweeping.loading import load_subject

    if count < 1:
        raise InputError(f"the number of explanations to verify must be 1 or more, not {count}")
    with closing(ProcessLane()) as lane:
        return verify(database, sweep, load_subject(database, sweep, permission, lane), count)
