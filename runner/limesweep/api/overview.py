"""Where sweeps stand. Reads only counts, and never a model."""

from typing import TypedDict

from limesweep.store.db.connection import Database
from limesweep.store.queue.status import count_jobs, jobs_per_second
from limesweep.store.sweeps import all_sweeps, choose_sweep


class Status(TypedDict):
    """A sweep's jobs by state. The last two are None unless a run is at work."""

    sweep: str
    pending: int
    running: int
    done: int
    failed: int
    jobs_per_second: float | None
    seconds_left: int | None


STATUS_COLUMNS = list(Status.__annotations__)


def status(database: Database, name: str | None = None) -> list[Status]:
    found = []
    for sweep in database.read(all_sweeps) if name is None else [database.read(choose_sweep, name)]:
        counts = database.read(count_jobs, sweep.id)
        rate = database.read(jobs_per_second, sweep.id) if counts.left else None
        found.append(
            Status(
                sweep=sweep.name,
                pending=counts.pending,
                running=counts.running,
                done=counts.done,
                failed=counts.failed,
                jobs_per_second=rate and round(rate, 2),
                seconds_left=round(counts.left / rate) if rate else None,
            )
        )
    return found
