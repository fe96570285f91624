"""Who is working, their heartbeats, and taking jobs back from those who have stopped."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from limesweep.store import tables as t
from limesweep.store.db.connection import now
from limesweep.store.sweeps import SweepDeletedError

workers, queue = t.workers.c, t.queue.c
_APPLICATION = "limesweep worker "
_sessions = sa.table("pg_stat_activity", sa.column("application_name"), sa.column("datname")).c


class Run(NamedTuple):
    """A worker that has jobs leased, or may hold locks on some."""

    worker_id: int
    expired: bool
    machine: str
    pid: int
    process_started: float


def register(connection: sa.Connection, lease_seconds: float, **columns: Any) -> int:
    times = {"started_at": now(connection), **_lease(connection, lease_seconds)}
    joining = t.workers.insert().values(**columns, **times, jobs_done=0)
    return int(connection.execute(joining.returning(workers.id)).scalar_one())


def heartbeat(connection: sa.Connection, worker_id: int, lease_seconds: float) -> None:
    connection.execute(
        t.workers.update().where(workers.id == worker_id).values(_lease(connection, lease_seconds))
    )


def leave(connection: sa.Connection, sweep_id: int, worker_id: int) -> None:
    release(connection, sweep_id, queue.worker_id == worker_id)
    heartbeat(connection, worker_id, 0)


def hold_worker(connection: sa.Connection, worker_id: int) -> None:
    """Keep the sweep from being deleted during this transaction, and mark it as this worker's."""
    query = sa.select(workers.id).where(workers.id == worker_id).with_for_update(read=True, key_share=True)
    if connection.dialect.name == "postgresql":
        query = query.add_columns(sa.func.set_config("application_name", _application_name(worker_id), True))
    if connection.execute(query).first() is None:
        raise SweepDeletedError


def count_done(connection: sa.Connection, worker_id: int, jobs: int) -> None:
    own = t.workers.update().where(workers.id == worker_id)
    connection.execute(own.values(jobs_done=workers.jobs_done + jobs, seen_at=now(connection)))


def holders(connection: sa.Connection, sweep_id: int) -> list[Run]:
    leased = sa.select(queue.worker_id).where(queue.sweep_id == sweep_id, queue.state == "running")
    busy: sa.ColumnElement[bool] = workers.id.in_(leased)
    if connection.dialect.name == "postgresql":
        # One that froze in the middle of a claim has locked a stream, with no lease to show for it.
        writing = sa.select(_sessions.application_name).where(_sessions.datname == sa.func.current_database())
        busy |= sa.func.concat(sa.cast(_APPLICATION, sa.Text), workers.id).in_(writing)
    expired = workers.expires_at < now(connection)
    query = sa.select(workers.id, expired, workers.machine, workers.pid, workers.process_started)
    return [Run(*row) for row in connection.execute(query.where(workers.sweep_id == sweep_id, busy))]


def reclaim(connection: sa.Connection, sweep_id: int, worker_id: int) -> None:
    """Take back the jobs of a worker that is dead or whose lease has run out."""
    if connection.dialect.name == "postgresql":
        # A host that froze during COPY keeps its row locks, and none of the server's timeouts ends that.
        ending = sa.text(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = :name AND datname = current_database() AND usename = session_user"
        )
        connection.execute(ending, {"name": _application_name(worker_id)})
    release(connection, sweep_id, queue.worker_id == worker_id)
    # For `status`, which would count a dead worker's rate until its lease ran out.
    unlocked = sa.select(workers.id).where(workers.id == worker_id).with_for_update(skip_locked=True)
    connection.execute(t.workers.update().where(workers.id.in_(unlocked)).values(expires_at=workers.seen_at))


def release(connection: sa.Connection, sweep_id: int, whose: sa.ColumnElement[bool]) -> None:
    """Make running jobs pending again. This is not a failed attempt."""
    running = sa.select(queue.id).where(queue.sweep_id == sweep_id, queue.state == "running", whose)
    freed = t.queue.update().where(queue.id.in_(running.with_for_update(skip_locked=True)))
    connection.execute(freed.values(state="pending", worker_id=None, lane=None))


def _lease(connection: sa.Connection, seconds: float) -> dict[str, Any]:
    return {"seen_at": now(connection), "expires_at": now(connection) + seconds}


def _application_name(worker_id: int) -> str:
    return f"{_APPLICATION}{worker_id}"
