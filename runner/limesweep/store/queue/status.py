"""How far sweeps have come. Nothing here reads the results, so it is quick at any size."""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from limesweep.store import tables as t
from limesweep.store.db.connection import Now

_open = sa.table(
    "ls_open_jobs", *map(sa.column, ("sweep_id", "series_id", "start", "stop", "state", "error"))
).c
_open_jobs = sa.cast(sa.func.sum(_open.stop - _open.start), sa.BigInteger)


@dataclass(frozen=True)
class Counts:
    """How many of a sweep's jobs are in each state.

    Attributes:
        pending: Those that wait for a worker.
        running: Those under a lease that has not run out.
        done: Those with a result.
        failed: Those that have used up their attempts.
    """

    pending: int = 0
    running: int = 0
    done: int = 0
    failed: int = 0

    @property
    def left(self) -> int:
        """The number of jobs that are still to be finished."""
        return self.pending + self.running

    @property
    def total(self) -> int:
        """The number of jobs in any state."""
        return self.left + self.done + self.failed


class Series(NamedTuple):
    """One setting and seed, with a job for each row.

    Attributes:
        id: Its number in the database.
        setting_id: The id of its setting.
        seed: Its seed.
        stream_id: The stream whose samples it shares.
        n_rows: The number of its jobs.
        done: How many of them have a result.
    """

    id: int
    setting_id: int
    seed: int
    stream_id: int
    n_rows: int
    done: int


def count_jobs(connection: sa.Connection, sweep_id: int) -> Counts:
    """How many jobs of the sweep with `sweep_id` are in each state."""
    total = connection.scalar(
        sa.select(sa.func.sum(t.series.c.n_rows)).where(t.series.c.sweep_id == sweep_id)
    )
    by_state = sa.select(_open.state, _open_jobs).where(_open.sweep_id == sweep_id).group_by(_open.state)
    counts: dict[str, int] = {row[0]: row[1] for row in connection.execute(by_state)}
    return Counts(done=(total or 0) - sum(counts.values()), **counts)


def jobs_per_second(connection: sa.Connection, sweep_id: int) -> float | None:
    """The joint rate of the live runs of the sweep with `sweep_id`, or None if they have done nothing."""
    runs = t.runs.c
    live = (
        runs.sweep_id == sweep_id,
        runs.expires_at > Now(),
        runs.seen_at > runs.started_at,
    )
    rate = sa.func.sum(runs.jobs_done / (runs.seen_at - runs.started_at))
    return connection.scalar(sa.select(rate).where(*live)) or None


def commonest_error(connection: sa.Connection, sweep_id: int) -> str | None:
    """The error with which most jobs of the sweep with `sweep_id` have failed, or None if none has."""
    failed = sa.select(_open.error).where(_open.sweep_id == sweep_id, _open.state == "failed")
    return connection.scalar(failed.group_by(_open.error).order_by(_open_jobs.desc()).limit(1))


def series_progress(connection: sa.Connection, sweep_id: int) -> list[Series]:
    """Each series of the sweep with `sweep_id`, in order of setting and seed."""
    undone = sa.select(_open_jobs).where(_open.series_id == t.series.c.id).scalar_subquery()
    query = sa.select(*t.series.c[Series._fields[:-1]], t.series.c.n_rows - sa.func.coalesce(undone, 0))
    in_order = query.where(t.series.c.sweep_id == sweep_id).order_by(t.series.c.setting_id, t.series.c.seed)
    return [Series._make(row) for row in connection.execute(in_order)]
