"""Runs (`run` or `work` commands): their heartbeats, and taking jobs back from those that stopped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.store import tables as t
from limesweep.store.db.connection import Now
from limesweep.store.sweeps import SweepDeletedError

runs, queue = t.runs.c, t.queue.c
_sessions = sa.table("pg_stat_activity", *map(sa.column, ("pid", "application_name", "datname", "usename"))).c
_in_this_database = _sessions.datname == sa.func.current_database()


def _application_name(run_id: Any) -> sa.ColumnElement[str]:
    """The name of a run's Postgres sessions. It has the table's number, since each schema has its runs."""
    return sa.func.concat(sa.literal_column("'limesweep run ', 'ls_runs'::regclass::oid, ' '"), run_id)


def releasing(*conditions: sa.ColumnElement[bool]) -> sa.Update:
    """A statement that makes a run's jobs pending again, if they meet `conditions`. It costs no attempt.

    Its parameters are `sweep` and `run`, which are ids.
    """
    leased = (
        queue.sweep_id == sa.bindparam("sweep"),
        queue.state == "running",
        queue.run_id == sa.bindparam("run"),
    )
    running = sa.select(queue.id).where(*leased, *conditions).with_for_update(skip_locked=True)
    return t.queue.update().where(queue.id.in_(running)).values(state="pending", run_id=None, worker=None)


# What every batch runs is built once, since building a statement costs more than running it.
_this_run = runs.id == sa.bindparam("run")
_HOLD = sa.select(runs.id).where(_this_run).with_for_update(read=True, key_share=True)
_HOLD_AND_MARK = _HOLD.add_columns(sa.func.set_config("application_name", _application_name(runs.id), True))
_COUNT_DONE = (
    t.runs.update().where(_this_run).values(jobs_done=runs.jobs_done + sa.bindparam("jobs"), seen_at=Now())
)


class BusyRun(NamedTuple):
    """A run that has jobs leased, or may hold locks on some.

    Attributes:
        id: Its number in the database.
        expired: Whether its lease has run out.
        machine: Equal for runs whose process ids can be compared.
        pid: The id of its process.
        process_started: When that process started, which tells it from a later one with the same id.
    """

    id: int
    expired: bool
    machine: str
    pid: int
    process_started: float


def register(connection: sa.Connection, lease_seconds: float, **columns: Any) -> int:
    """Record a new run with these `columns` of ls_runs, and a lease of `lease_seconds`. Returns its id."""
    times = {"started_at": Now(), **_lease(lease_seconds)}
    joining = t.runs.insert().values(**columns, **times, jobs_done=0)
    return int(connection.execute(joining.returning(runs.id)).scalar_one())


def heartbeat(connection: sa.Connection, run_ids: Sequence[int], lease_seconds: float) -> None:
    """Make the leases of the runs with `run_ids` end `lease_seconds` from now."""
    connection.execute(t.runs.update().where(runs.id.in_(run_ids)).values(_lease(lease_seconds)))


def leave(connection: sa.Connection, sweep_id: int, run_id: int) -> None:
    """End the run with `run_id`, and give back the jobs that it holds of the sweep with `sweep_id`."""
    connection.execute(releasing(), {"sweep": sweep_id, "run": run_id})
    heartbeat(connection, [run_id], 0)


def hold_run(connection: sa.Connection, run_id: int) -> None:
    """Mark this transaction as that of the run with `run_id`, and keep its sweep from being deleted."""
    query = _HOLD_AND_MARK if connection.dialect.name == "postgresql" else _HOLD
    if connection.execute(query, {"run": run_id}).first() is None:
        raise SweepDeletedError


def count_done(connection: sa.Connection, run_id: int, jobs: int) -> None:
    """Add `jobs` to the number that the run with `run_id` has done."""
    connection.execute(_COUNT_DONE, {"run": run_id, "jobs": jobs})


def busy_runs(connection: sa.Connection, sweep_id: int) -> list[BusyRun]:
    """The runs that hold jobs of the sweep with `sweep_id`."""
    leased = sa.select(queue.run_id).where(queue.sweep_id == sweep_id, queue.state == "running")
    busy: sa.ColumnElement[bool] = runs.id.in_(leased)
    if connection.dialect.name == "postgresql":
        # One that froze in the middle of a claim has locked a stream, with no lease to show for it.
        writing = sa.select(_sessions.application_name).where(_in_this_database)
        busy |= _application_name(runs.id).in_(writing)
    expired = runs.expires_at < Now()
    query = sa.select(runs.id, expired, runs.machine, runs.pid, runs.process_started)
    return [BusyRun(*row) for row in connection.execute(query.where(runs.sweep_id == sweep_id, busy))]


def reclaim(connection: sa.Connection, sweep_id: int, run_id: int) -> None:
    """Take back the jobs of the sweep with `sweep_id` from the run with `run_id`, which is dead or late."""
    if connection.dialect.name == "postgresql":
        # A host that froze during COPY keeps its row locks, and none of the server's timeouts ends that.
        its_session = (
            _sessions.application_name == _application_name(run_id),
            _sessions.usename == sa.func.session_user(),
        )
        connection.execute(
            sa.select(sa.func.pg_terminate_backend(_sessions.pid)).where(_in_this_database, *its_session)
        )
    connection.execute(releasing(), {"sweep": sweep_id, "run": run_id})
    # For `status`, which would count a dead run's rate until its lease ran out.
    unlocked = sa.select(runs.id).where(runs.id == run_id).with_for_update(skip_locked=True)
    connection.execute(t.runs.update().where(runs.id.in_(unlocked)).values(expires_at=runs.seen_at))


def _lease(seconds: float) -> dict[str, Any]:
    return {"seen_at": Now(), "expires_at": Now() + seconds}
