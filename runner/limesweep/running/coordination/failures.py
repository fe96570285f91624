"""When a sweep has failed: early, if every job fails alike, or at its end."""

from collections import Counter

from limesweep.errors import DatabaseError, JobsFailedError, LimesweepError
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import Batch
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.protocol import ClusterLostError, Worker, WorkerDiedError
from limesweep.settings import ORACLE_ENGINE
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import MAX_ATTEMPTS, done_job
from limesweep.store.queue.status import Counts, commonest_error, series_progress
from limesweep.store.sweeps import StoredSweep, read_settings

_HOPELESS_BATCHES = 20


def concerns_one_sweep(error: LimesweepError) -> bool:
    """Whether other sweeps can go on after `error`."""
    return not isinstance(error, DatabaseError | ClusterLostError)


def check_complete(database: Database, sweep: StoredSweep, counts: Counts) -> None:
    """Raise JobsFailedError if the final `counts` of `sweep` in `database` have any failed job."""
    if counts.failed:
        error = database.read(commonest_error, sweep.id)
        raise JobsFailedError(
            f"{counts.failed:,} of {counts.total:,} jobs failed, most with: {error}\n"
            "The `jobs` view has each error, and `limesweep retry` requeues them"
        )


class FailureStreak:
    """The batches that have failed since one last worked.

    Args:
        database: The database that holds the sweep.
        sweep: The sweep that is being worked on.
        problem: What the workers are given to compute its jobs.
    """

    def __init__(self, database: Database, sweep: StoredSweep, problem: Problem) -> None:
        self._database = database
        self._sweep = sweep
        self._problem = problem
        self._kinds: Counter[str] = Counter()

    def end(self) -> None:
        """Forget the failures so far, as when a batch has worked."""
        self._kinds.clear()

    def add(self, error: str, worker: Worker) -> None:
        """Count a batch that failed with `error`. Raises JobsFailedError if going on is hopeless.

        To find that out, `worker` may be asked to repeat a job.
        """
        kind = error.split(":")[0]
        self._kinds[kind] += 1
        if self._kinds[kind] >= _HOPELESS_BATCHES:
            self.end()
            self._stop_if_hopeless(error, worker)

    def _stop_if_hopeless(self, error: str, worker: Worker) -> None:
        done = [each for each in self._database.read(series_progress, self._sweep.id) if each.done]
        if not done:
            raise JobsFailedError(f"stopped early, because every job so far has failed: {error}")
        # Either these jobs are bad ones, or the model has broken down. A job that once worked tells which.
        settings = self._database.read(read_settings, self._sweep.id)
        for series in done:
            setting = settings[series.setting_id]
            batch, _ = self._database.read(done_job, series, setting, 0)
            has_row = batch.positions.start < len(self._problem.rows.values)
            if has_row and setting in self._problem.settings:
                if self._fails(batch, worker):
                    raise JobsFailedError(f"stopped early, because even jobs that worked now fail: {error}")
                return

    def _fails(self, batch: Batch, worker: Worker) -> bool:
        """Whether every attempt fails. It asks the oracle, as the fast engine keeps predictions."""
        for _ in range(MAX_ATTEMPTS):
            try:
                outcome = despite_deaths(worker.call, self._problem, Evaluator.explain, batch, ORACLE_ENGINE)
            except WorkerDiedError:
                return True
            if not outcome.errors[0]:
                return False
        return True
