"""Leasing jobs, and finishing them together with their results.

A lease's token is a worker and one of its lanes. A lane holds one batch at a time, and whoever takes
jobs back clears the token, so a late commit finds nothing of its own and writes nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from limesweep.records import Batch, Checkpoint, CrashScore, Outcome, Record
from limesweep.settings import Draw, Setting
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_records
from limesweep.store.queue.results import write_results
from limesweep.store.queue.runs import count_done, hold_worker, release
from limesweep.store.sweeps import StoredSweep, setting_of

MAX_ATTEMPTS = 3
MOST_SETTINGS = 256  # in one batch
# Jobs with this much blame are run a row at a time. Only the deaths of guilty ones count as attempts.
ISOLATE_AT, CHARGE_AT = CrashScore.CRASHED, 2 * CrashScore.CRASHED
_LAST = 2**40  # a turn after every first attempt
_LATER = 2**32  # a turn after every stream that has not failed

queue = t.queue.c


class Token(NamedTuple):
    worker_id: int
    lane: int


@dataclass(frozen=True)
class Lease:
    token: Token
    stream_id: int
    batch: Batch
    ranges: dict[Setting, sa.Row[Any]]  # its rows of the queue


# Given a draw and how many settings are waiting on it: how many settings and rows to take.
BatchShape = Callable[[Draw, int], tuple[int, int]]


def pending_range(sweep: StoredSweep, stream_id: int, series_id: int, start: int, stop: int) -> Record:
    return {
        "sweep_id": sweep.id,
        "stream_id": stream_id,
        "series_id": series_id,
        "start": start,
        "stop": stop,
        "state": "pending",
        # Sequential streams take turns, so that each batch finds the checkpoint of the one before it.
        # Otherwise a stream goes on to its end, while workers still have its predictions.
        "turn": start if sweep.seeding == "sequential" else stream_id,
        "attempts": 0,
        "crashes": 0,
        "error": None,
    }


def claim(connection: sa.Connection, sweep: StoredSweep, token: Token, shape: BatchShape) -> Lease | None:
    hold_worker(connection, token.worker_id)
    release(connection, sweep.id, _held_by(token))  # from a claim whose reply was lost
    # The lock is on the stream, so that two claims cannot each take some of a draw's settings.
    first = connection.execute(
        sa.select(queue.stream_id, queue.start)
        .join(t.streams, t.streams.c.id == queue.stream_id)
        .where(queue.sweep_id == sweep.id, queue.state == "pending")
        .order_by(queue.turn, queue.id)
        .limit(1)
        .with_for_update(of=t.streams, skip_locked=True)
    ).first()
    if first is None:
        return None
    ranges = connection.execute(
        sa.select(t.queue, t.series.c.seed, *(column for column in t.settings.c if column.key not in queue))
        .join(t.series, t.series.c.id == queue.series_id)
        .join(t.settings, t.settings.c.id == t.series.c.setting_id)
        .where(queue.stream_id == first.stream_id, queue.state == "pending", queue.start == first.start)
        .order_by(queue.id)
        .limit(MOST_SETTINGS)
    ).all()
    if not ranges:
        return None  # another claim ended between this one's reading and its locking

    n_settings, n_rows = shape(setting_of(ranges[0]).draw, len(ranges))
    ranges = ranges[:n_settings]
    if any(row.crashes >= ISOLATE_AT for row in ranges):
        n_rows = 1
    stop = min(first.start + n_rows, *(row.stop for row in ranges))
    leased = t.queue.update().where(queue.id.in_([row.id for row in ranges]))
    connection.execute(leased.values(state="running", stop=stop, **token._asdict()))
    rest = (_part_of(sweep, row, stop, row.stop) for row in ranges if stop < row.stop)
    insert_records(connection, t.queue, rest)

    by_setting = {setting_of(row): row for row in ranges}
    checkpoint = nearest_checkpoint(connection, first.stream_id, first.start)
    batch = Batch(tuple(by_setting), ranges[0].seed, range(first.start, stop), checkpoint)
    return Lease(token, first.stream_id, batch, by_setting)


def nearest_checkpoint(connection: sa.Connection, stream_id: int, position: int) -> Checkpoint | None:
    saved = t.checkpoints.c
    earlier = sa.select(saved.position, saved.state).where(
        saved.stream_id == stream_id, saved.position <= position
    )
    row = connection.execute(earlier.order_by(saved.position.desc()).limit(1)).first()
    return Checkpoint(*row) if row else None


def finish(
    connection: sa.Connection, sweep: StoredSweep, lease: Lease, outcomes: dict[tuple[Setting, ...], Outcome]
) -> None:
    """Store a batch's results and requeue its failures, unless the lease has been taken away."""
    if not _take_out(connection, lease):
        return
    done = 0
    for settings, outcome in outcomes.items():
        ranges = [lease.ranges[setting] for setting in settings]
        done += write_results(connection, [(row.series_id, row.attempts + 1) for row in ranges], outcome)
        failures = (
            failure
            for row, errors in zip(ranges, outcome.errors, strict=True)
            for failure in _failed(sweep, row, errors)
        )
        insert_records(connection, t.queue, failures)
        if outcome.checkpoint:
            insert = (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(t.checkpoints)
            saving = insert.values(stream_id=lease.stream_id, **outcome.checkpoint._asdict())
            connection.execute(saving.on_conflict_do_nothing())
    longest = max(lists.features.shape[1] for outcome in outcomes.values() for lists in outcome.explanations)
    if longest > sweep.longest_list:
        shorter = t.sweeps.update().where(t.sweeps.c.id == sweep.id, t.sweeps.c.longest_list < longest)
        connection.execute(shorter.values(longest_list=longest))
    count_done(connection, lease.token.worker_id, done)


def crashed(
    connection: sa.Connection, sweep: StoredSweep, lease: Lease, error: str, blame: CrashScore
) -> bool:
    """Requeue a batch whose process died. Returns whether that counted as a failed attempt."""
    positions = lease.batch.positions
    guilty = len(positions) == 1 and any(row.crashes >= CHARGE_AT for row in lease.ranges.values())
    if _take_out(connection, lease):
        for row in lease.ranges.values():
            [again] = (
                _failed(sweep, row, {positions.start: error})
                if guilty
                else [_part_of(sweep, row, row.start, positions.stop)]
            )
            insert_records(connection, t.queue, [{**again, "crashes": row.crashes + blame}])
    return guilty


def postpone(connection: sa.Connection, lease: Lease) -> None:
    """Put the rest of a failing stream behind the others, to learn whether they fail too."""
    waiting = t.queue.update().where(queue.stream_id == lease.stream_id, queue.state == "pending")
    connection.execute(waiting.values(turn=queue.turn + _LATER))


def retry_failed(connection: sa.Connection, sweep_id: int) -> int:
    failed = t.queue.update().where(queue.sweep_id == sweep_id, queue.state == "failed")
    reset = failed.values(state="pending", turn=0, attempts=0, crashes=0, error=None)
    return sum(connection.scalars(reset.returning(queue.stop - queue.start)))


def _held_by(token: Token) -> sa.ColumnElement[bool]:
    return (queue.worker_id == token.worker_id) & (queue.lane == token.lane)


def _take_out(connection: sa.Connection, lease: Lease) -> bool:
    """Remove the batch from the queue, if all of it is still this lease's."""
    hold_worker(connection, lease.token.worker_id)
    own = queue.id.in_([row.id for row in lease.ranges.values()]) & _held_by(lease.token)
    if len(connection.execute(sa.select(queue.id).where(own).with_for_update()).all()) < len(lease.ranges):
        return False
    connection.execute(t.queue.delete().where(own))
    return True


def _part_of(sweep: StoredSweep, row: sa.Row[Any], start: int, stop: int) -> Record:
    part = pending_range(sweep, row.stream_id, row.series_id, start, stop)
    turn = max(part["turn"], row.turn)
    return {**part, "turn": turn, "attempts": row.attempts, "crashes": row.crashes, "error": row.error}


def _failed(sweep: StoredSweep, row: sa.Row[Any], errors: dict[int, str]) -> Iterator[Record]:
    """One range for each run of consecutive rows with the same error."""
    attempts = row.attempts + 1
    state = "failed" if attempts >= MAX_ATTEMPTS else "pending"
    for (_, error), run in groupby(
        enumerate(sorted(errors)), lambda item: (item[1] - item[0], errors[item[1]])
    ):
        positions = [position for _, position in run]
        part = _part_of(sweep, row, positions[0], positions[-1] + 1)
        yield {**part, "state": state, "turn": attempts * _LAST, "attempts": attempts, "error": error}
