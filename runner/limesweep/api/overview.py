"""Where sweeps stand. Reads only counts, and never a model."""

from dataclasses import asdict

from limesweep.records import Record
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import count_jobs, jobs_per_second
from limesweep.store.sweeps import all_sweeps, choose_sweep

STATUS_COLUMNS = ["sweep", "pending", "running", "done", "failed", "jobs_per_second", "seconds_left"]


def status(database: Database, name: str | None = None) -> list[Record]:
    records = []
    for sweep in database.read(all_sweeps) if name is None else [database.read(choose_sweep, name)]:
        counts = database.read(count_jobs, sweep.id)
        rate = database.read(jobs_per_second, sweep.id) if counts.left else None
        pace = {
            "jobs_per_second": rate and round(rate, 2),
            "seconds_left": rate and round(counts.left / rate),
        }
        records.append({"sweep": sweep.name, **asdict(counts), **pace})
    return records
