"""Stopping early when everything fails alike, rather than trying every job three times."""

from collections import Counter
from collections.abc import Iterator

from limesweep.errors import JobsFailedError
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Outcome
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import MAX_ATTEMPTS, done_job
from limesweep.store.queue.status import series_progress
from limesweep.store.sweeps import StoredSweep, read_settings

_HOPELESS_BATCHES = 20


class FailureStreak:
    """The batches that have failed since one last worked."""

    def __init__(self, database: Database, sweep: StoredSweep, problem: Problem) -> None:
        self._database, self._sweep, self._problem = database, sweep, problem
        self._kinds: Counter[str] = Counter()

    def end(self) -> None:
        self._kinds.clear()

    def add(self, error: str, worker: Worker) -> None:
        kind = error.split(":")[0]
        self._kinds[kind] += 1
        if self._kinds[kind] < _HOPELESS_BATCHES:
            return
        self.end()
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
        """By stock lime, since the fast engine may answer from predictions that it has kept."""
        try:
            outcomes: Iterator[Outcome] = (
                despite_deaths(worker.call, self._problem, "explain", batch, "lime")
                for _ in range(MAX_ATTEMPTS)
            )
            return all(outcome.errors[0] for outcome in outcomes)
        except WorkerDiedError:
            return True
