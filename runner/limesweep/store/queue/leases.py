"""Leasing jobs, and finishing them together with their results.

A lease's token is a run and one of its workers. A worker holds one batch at a time, and whoever takes
jobs back clears the token, so a late commit finds nothing of its own and writes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from limesweep.methods import method_of
from limesweep.records import Batch, Checkpoint, CrashScore, Explanations, Outcome
from limesweep.settings import STORED_KEYS, Setting
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_records
from limesweep.store.queue.results import read_result, write_results
from limesweep.store.queue.runs import count_done, hold_run, releasing
from limesweep.store.queue.status import Series
from limesweep.store.sweeps import StoredSweep, setting_of

MAX_ATTEMPTS = 3
_MOST_SETTINGS = 256  # in one batch
# Crash scores from which jobs are run a row at a time, and from which a death counts as a failed attempt.
_ISOLATE_AT = CrashScore.CRASHED
_CHARGE_AT = 2 * CrashScore.CRASHED
_LAST = 2**40  # a turn after every first attempt
_LATER = 2**32  # a turn after every stream that has not failed

# Statements are built once, since that costs more than running them.
queue = t.queue.c
_other = t.queue.alias().c
_saved = t.checkpoints.c
_FIRST_PENDING = (
    sa.select(queue.stream_id, queue.start)
    .join(t.streams, t.streams.c.id == queue.stream_id)
    .where(queue.state == "pending")
    .limit(1)
    .with_for_update(of=t.streams, skip_locked=True)
)
_ON_THE_SAME_STREAM = _FIRST_PENDING.where(
    queue.stream_id == sa.bindparam("stream"), queue.turn < _LATER
).order_by(queue.start)
_ON_ANY_STREAM = _FIRST_PENDING.where(queue.sweep_id == sa.bindparam("sweep")).order_by(queue.turn, queue.id)
_ON_A_FREE_STREAM = _ON_ANY_STREAM.where(
    queue.turn < _LATER, ~sa.exists().where(_other.stream_id == queue.stream_id, _other.state == "running")
)
_RELEASE = releasing(queue.worker == sa.bindparam("number"))
_listed = queue.id.in_(sa.bindparam("ids", expanding=True))
_LEASE = (
    t.queue.update()
    .where(_listed)
    .values(
        state="running", stop=sa.bindparam("end"), run_id=sa.bindparam("run"), worker=sa.bindparam("number")
    )
)
_STILL_HELD = (
    sa.select(queue.id)
    .where(_listed, queue.run_id == sa.bindparam("run"), queue.worker == sa.bindparam("number"))
    .with_for_update()
)
_REMOVE = t.queue.delete().where(_listed)
_LENGTHEN = (
    t.sweeps.update()
    .where(t.sweeps.c.id == sa.bindparam("sweep"), t.sweeps.c.longest_list < sa.bindparam("longest"))
    .values(longest_list=sa.bindparam("longest"))
)
_CHECKPOINT = (
    sa.select(_saved.position, _saved.state)
    .where(_saved.stream_id == sa.bindparam("stream"), _saved.position <= sa.bindparam("at"))
    .order_by(_saved.position.desc())
    .limit(1)
)


class Token(NamedTuple):
    """Who holds a lease.

    Attributes:
        run_id: The id of the run.
        worker: The number of one of its workers.
    """

    run_id: int
    worker: int


class JobRange(NamedTuple):
    """Consecutive jobs of one series, as a row of ls_queue.

    Attributes:
        sweep_id: The id of their sweep.
        stream_id: The id of their stream.
        series_id: The id of their series.
        start: The position of the first.
        stop: The position after the last.
        turn: Their place in the queue, where the lowest is first.
        state: "pending", "running" or "failed".
        attempts: How often they have failed.
        crash_score: The sum of the scores of the workers that died on them.
        error: Why they last failed.
    """

    sweep_id: int
    stream_id: int
    series_id: int
    start: int
    stop: int
    turn: int = 0
    state: str = "pending"
    attempts: int = 0
    crash_score: int = 0
    error: str | None = None

    def part(self, sweep: StoredSweep, setting: Setting, start: int, stop: int) -> "JobRange":
        """A range like this one for other positions, with its own turn.

        Args:
            sweep: The jobs' sweep.
            setting: Their setting.
            start: The first position.
            stop: The position after the last.
        """
        # Sequential streams take turns, so that each batch finds the checkpoint of the one before it.
        # Otherwise a stream goes on to its end, while workers still have its predictions.
        turn = max(self.turn, start if _is_sequential(sweep, setting) else self.stream_id)
        return self._replace(start=start, stop=stop, turn=turn)


@dataclass(frozen=True)
class Lease:
    """A batch that one worker holds until it is finished or taken back.

    Attributes:
        token: Who holds it.
        stream_id: The id of the batch's stream.
        batch: The jobs to compute.
        ranges: For each setting, the range that its jobs were cut from.
        queue_ids: The ids of the leased rows of ls_queue.
    """

    token: Token
    stream_id: int
    batch: Batch
    ranges: dict[Setting, JobRange]
    queue_ids: list[int]


_RANGES_AT = (
    sa.select(*queue[*JobRange._fields, "id"], t.series.c.seed, *t.settings.c[STORED_KEYS])
    .join(t.series, t.series.c.id == queue.series_id)
    .join(t.settings, t.settings.c.id == t.series.c.setting_id)
    .where(
        queue.stream_id == sa.bindparam("stream"), queue.state == "pending", queue.start == sa.bindparam("at")
    )
    .order_by(queue.id)
    .limit(_MOST_SETTINGS)
)

# Given one setting and how many wait on its stream: how many settings and rows to take.
BatchShape = Callable[[Setting, int], tuple[int, int]]


def claim(
    connection: sa.Connection,
    sweep: StoredSweep,
    token: Token,
    shape: BatchShape,
    previous: Lease | None = None,
) -> Lease | None:
    """Lease the next batch to a worker. Returns None if no job can be had at this moment.

    Args:
        sweep: The sweep to work on.
        token: The run and the worker.
        shape: Chooses the size of the batch.
        previous: The worker's last lease, on whose stream it stays if it can.
    """
    hold_run(connection, token.run_id)
    holding = {"run": token.run_id, "number": token.worker}
    connection.execute(_RELEASE, {"sweep": sweep.id, **holding})  # from a claim whose reply was lost
    first = _lock_stream(connection, sweep, previous)
    if first is None:
        return None
    ranges = connection.execute(_RANGES_AT, {"stream": first.stream_id, "at": first.start}).all()
    if not ranges:
        return None  # another claim ended between this one's reading and its locking

    n_settings, n_rows = shape(setting_of(ranges[0]), len(ranges))
    ranges = ranges[:n_settings]
    if any(row.crash_score >= _ISOLATE_AT for row in ranges):
        n_rows = 1
    stop = min(first.start + n_rows, *(row.stop for row in ranges))
    ids = [row.id for row in ranges]
    connection.execute(_LEASE, {"ids": ids, "end": stop, **holding})
    whole = {setting_of(row): JobRange(*row[: len(JobRange._fields)]) for row in ranges}
    rest = (jobs.part(sweep, setting, stop, jobs.stop) for setting, jobs in whole.items() if stop < jobs.stop)
    insert_records(connection, t.queue, rest)

    checkpoint = _nearest_checkpoint(connection, first.stream_id, first.start)
    batch = Batch(tuple(whole), ranges[0].seed, range(first.start, stop), checkpoint)
    return Lease(token, first.stream_id, batch, whole, ids)


def _lock_stream(connection: sa.Connection, sweep: StoredSweep, previous: Lease | None) -> Any:
    """Lock the next batch's stream, so that two claims don't share out its settings. Gives its id and start.

    Each worker on a stream repeats the work that its rows share. So a worker stays on its stream, or else
    takes one that nobody is on, and joins another worker only when nothing else is left.
    """
    choices = [_ON_A_FREE_STREAM, _ON_ANY_STREAM]
    if previous and not _is_sequential(sweep, previous.batch.settings[0]):
        choices.insert(0, _ON_THE_SAME_STREAM)
    parameters = {"sweep": sweep.id, "stream": previous.stream_id if previous else None}
    for choice in choices:
        if first := connection.execute(choice, parameters).first():
            return first
    return None


def done_job(
    connection: sa.Connection, series: Series, setting: Setting, index: int
) -> tuple[Batch, Explanations]:
    """A batch of one job that is done, and the explanation that is stored for it.

    Args:
        series: The job's series.
        setting: The setting of that series.
        index: Which of its done jobs, counted in order of position.
    """
    stored = read_result(connection, series.id, index)
    position = int(stored.positions[0])
    checkpoint = _nearest_checkpoint(connection, series.stream_id, position)
    return Batch((setting,), series.seed, range(position, position + 1), checkpoint), stored


def _nearest_checkpoint(connection: sa.Connection, stream_id: int, position: int) -> Checkpoint | None:
    row = connection.execute(_CHECKPOINT, {"stream": stream_id, "at": position}).first()
    return Checkpoint(*row) if row else None


def _save_checkpoint(connection: sa.Connection, stream_id: int, checkpoint: Checkpoint) -> None:
    dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
    saving = dialect.insert(t.checkpoints).values(stream_id=stream_id, **checkpoint._asdict())
    connection.execute(saving.on_conflict_do_nothing())


def finish(
    connection: sa.Connection, sweep: StoredSweep, lease: Lease, outcomes: dict[tuple[Setting, ...], Outcome]
) -> None:
    """Store a batch's results and requeue its failures, unless the lease has been taken away.

    Args:
        sweep: The batch's sweep.
        lease: The batch's lease.
        outcomes: What each engine computed, by the settings that it was given.
    """
    if not _take_out(connection, lease):
        return
    done = 0
    for settings, outcome in outcomes.items():
        ranges = [lease.ranges[setting] for setting in settings]
        done += write_results(connection, [(jobs.series_id, jobs.attempts + 1) for jobs in ranges], outcome)
        failures = []
        for jobs, errors in zip(ranges, outcome.errors, strict=True):
            failures += _failed(jobs, errors)
        insert_records(connection, t.queue, failures)
        if outcome.checkpoint:
            _save_checkpoint(connection, lease.stream_id, outcome.checkpoint)
    longest = max(lists.features.shape[1] for outcome in outcomes.values() for lists in outcome.explanations)
    if longest > sweep.longest_list:
        connection.execute(_LENGTHEN, {"sweep": sweep.id, "longest": longest})
    count_done(connection, lease.token.run_id, done)


def crashed(
    connection: sa.Connection, sweep: StoredSweep, lease: Lease, error: str, score: CrashScore
) -> bool:
    """Requeue a batch whose process died. Returns whether that counted as a failed attempt.

    Args:
        sweep: The batch's sweep.
        lease: The batch's lease.
        error: How the process ended.
        score: How much that counts against the jobs.
    """
    positions = lease.batch.positions
    charged = len(positions) == 1 and any(jobs.crash_score >= _CHARGE_AT for jobs in lease.ranges.values())
    if _take_out(connection, lease):
        for setting, jobs in lease.ranges.items():
            if charged:
                [again] = _failed(jobs, {positions.start: error})
            else:
                again = jobs.part(sweep, setting, positions.start, positions.stop)
            insert_records(connection, t.queue, [again._replace(crash_score=jobs.crash_score + score)])
    return charged


def postpone(connection: sa.Connection, lease: Lease) -> None:
    """Put the rest of the failing stream of `lease` behind the others, to learn whether they fail too."""
    waiting = t.queue.update().where(queue.stream_id == lease.stream_id, queue.state == "pending")
    connection.execute(waiting.values(turn=queue.turn + _LATER))


def retry_failed(connection: sa.Connection, sweep_id: int) -> int:
    """Make the failed jobs of the sweep with `sweep_id` pending again, and return their number."""
    failed = t.queue.update().where(queue.sweep_id == sweep_id, queue.state == "failed")
    reset = failed.values(state="pending", turn=0, attempts=0, crash_score=0, error=None)
    return sum(connection.scalars(reset.returning(queue.stop - queue.start)))


def _is_sequential(sweep: StoredSweep, setting: Setting) -> bool:
    return sweep.seeding == "sequential" and method_of(setting).follows_seeding


def _take_out(connection: sa.Connection, lease: Lease) -> bool:
    """Remove the batch from the queue, if all of it is still this lease's."""
    hold_run(connection, lease.token.run_id)
    held = {"ids": lease.queue_ids, "run": lease.token.run_id, "number": lease.token.worker}
    if len(connection.execute(_STILL_HELD, held).all()) < len(lease.ranges):
        return False
    connection.execute(_REMOVE, held)
    return True


def _failed(jobs: JobRange, errors: dict[int, str]) -> list[JobRange]:
    """One range for each stretch of consecutive rows with the same error."""
    if not errors:
        return []
    attempts = jobs.attempts + 1
    state = "failed" if attempts >= MAX_ATTEMPTS else "pending"
    failed = jobs._replace(state=state, turn=attempts * _LAST, attempts=attempts)
    ranges: list[JobRange] = []
    for position, error in sorted(errors.items()):
        if ranges and ranges[-1].stop == position and ranges[-1].error == error:
            ranges[-1] = ranges[-1]._replace(stop=position + 1)
        else:
            ranges.append(failed._replace(start=position, stop=position + 1, error=error))
    return ranges
