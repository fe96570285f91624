"""The answer of `status`: where sweeps stand. It reads only counts, and never a model."""

from typing import Any

from limesweep.report.answer import Answer
from limesweep.report.answer_table import tabulate
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import count_jobs, jobs_per_second
from limesweep.store.sweeps import StoredSweep, all_sweeps, choose_sweep

_COLUMNS = ("sweep", "pending", "running", "done", "failed", "jobs_per_second", "seconds_left")


def status_answer(database: Database, name: str | None = None) -> Answer:
    """A row for each sweep of `database`, or for the one called `name`, with its jobs by state.

    The rate and the time left are None unless a run is at work.
    """
    sweeps = database.read(all_sweeps) if name is None else [database.read(choose_sweep, name)]
    table = tabulate(_COLUMNS, [_record(database, sweep) for sweep in sweeps])
    return Answer(table=table, layout=[table])


def _record(database: Database, sweep: StoredSweep) -> dict[str, Any]:
    counts = database.read(count_jobs, sweep.id)
    rate = database.read(jobs_per_second, sweep.id) if counts.left else None
    return {
        "sweep": sweep.name,
        **vars(counts),
        "jobs_per_second": None if rate is None else round(rate, 2),
        "seconds_left": round(counts.left / rate) if rate else None,
    }
