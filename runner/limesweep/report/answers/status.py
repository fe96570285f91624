"""The answer of `status`: where sweeps stand. It reads only counts, and never a model."""

from typing import Any

from limesweep.report.answer import Answer
from limesweep.report.answer_table import tabulate
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import Counts, counts_by_sweep, jobs_per_second, joint_jobs_per_second
from limesweep.store.sweeps import StoredSweep, all_sweeps, choose_study, choose_sweep, study_sweeps

_COLUMNS = ("sweep", "pending", "running", "done", "failed", "jobs_per_second", "seconds_left")


def status_answer(database: Database, name: str | None = None) -> Answer:
    """A row for each sweep of `database`, or for the sweep or study called `name`, with its jobs by state.

    The rate and the time left are None unless a run is at work.
    """
    if name is not None and database.read(choose_study, name):
        return study_status_answer(database, name)
    sweeps = database.read(all_sweeps) if name is None else [database.read(choose_sweep, name)]
    table = tabulate(_COLUMNS, _records(database, sweeps))
    studies = dict.fromkeys(sweep.study for sweep in sweeps if sweep.study and name is None)
    totals = [study_status_answer(database, study).table.records()[0] for study in studies]
    return Answer(table=table, layout=[tabulate(_COLUMNS, [*table.records(), *totals])])


def study_status_answer(database: Database, name: str) -> Answer:
    """One row for the study called `name` in `database`. A terminal also shows its incomplete sweeps."""
    sweeps = database.read(study_sweeps, name)
    records = _records(database, sweeps)
    counts = Counts(**{state: sum(record[state] for record in records) for state in vars(Counts())})
    rate = database.read(joint_jobs_per_second, [sweep.id for sweep in sweeps]) if counts.left else None
    total = _record(name, counts, rate)
    incomplete = [each for each in records if each["pending"] or each["running"] or each["failed"]]
    return Answer(table=tabulate(_COLUMNS, [total]), layout=[tabulate(_COLUMNS, [*incomplete, total])])


def _records(database: Database, sweeps: list[StoredSweep]) -> list[dict[str, Any]]:
    counts = database.read(counts_by_sweep, [sweep.id for sweep in sweeps])
    rates = {key: database.read(jobs_per_second, key) for key, own in counts.items() if own.left}
    return [_record(sweep.name, counts[sweep.id], rates.get(sweep.id)) for sweep in sweeps]


def _record(name: str, counts: Counts, rate: float | None) -> dict[str, Any]:
    return {
        "sweep": name,
        **vars(counts),
        "jobs_per_second": None if rate is None else round(rate, 2),
        "seconds_left": round(counts.left / rate) if rate else None,
    }
