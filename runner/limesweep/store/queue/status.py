"""How far sweeps have come. Nothing here reads the results, so it is quick at any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from limesweep.store import tables as t
from limesweep.store.db.bulk import among
from limesweep.store.db.connection import Now

_SECONDS_BETWEEN_SWEEPS = 5  # for so long, a command that has no run is taken to be loading its next
_open = sa.table(
    "ls_open_jobs",
    sa.column("sweep_id", sa.BigInteger),
    *map(sa.column, ("series_id", "start", "stop", "state", "error")),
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

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{state: count + vars(other)[state] for state, count in vars(self).items()})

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
    return counts_by_sweep(connection, [sweep_id])[sweep_id]


def counts_by_sweep(connection: sa.Connection, sweep_ids: Sequence[int]) -> dict[int, Counts]:
    """How many jobs are in each state, for each of `sweep_ids`. A sweep that is gone has none."""
    series = t.series.c
    all_jobs = sa.select(series.sweep_id, sa.func.sum(series.n_rows)).group_by(series.sweep_id)
    totals = {row[0]: row[1] for row in connection.execute(all_jobs.where(among(series.sweep_id, sweep_ids)))}
    by_state = sa.select(_open.sweep_id, _open.state, _open_jobs).group_by(_open.sweep_id, _open.state)
    undone: dict[int, dict[str, int]] = {sweep_id: {} for sweep_id in sweep_ids}
    for sweep_id, state, count in connection.execute(by_state.where(among(_open.sweep_id, sweep_ids))):
        undone[sweep_id][state] = count
    return {key: Counts(done=totals.get(key, 0) - sum(own.values()), **own) for key, own in undone.items()}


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


def joint_jobs_per_second(connection: sa.Connection, sweep_ids: Sequence[int]) -> float | None:
    """The rate of the live commands on the sweeps with `sweep_ids`, with their time between two sweeps."""
    runs = t.runs.c
    seconds = sa.func.max(runs.seen_at) - sa.func.min(runs.started_at)
    by_command = (
        sa.select(sa.cast(sa.func.sum(runs.jobs_done), sa.Double) / seconds)
        .where(among(runs.sweep_id, sweep_ids))
        .group_by(runs.machine, runs.pid, runs.process_started)
        .having(sa.func.max(runs.expires_at) > Now() - _SECONDS_BETWEEN_SWEEPS, seconds > 0)
    )
    return sum(connection.scalars(by_command)) or None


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
