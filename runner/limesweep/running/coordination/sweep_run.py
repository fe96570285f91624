"""The lease, explain, commit loop, which each worker's thread goes through on one sweep."""

import os
import socket
import threading

import psutil

from limesweep.errors import LimesweepError
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.parts import MethodPart
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Outcome
from limesweep.running.coordination.batch_size import BatchSizer
from limesweep.running.coordination.failures import FailureStreak
from limesweep.running.provenance import library_versions
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.liveness import lease_seconds, this_machine
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import ORACLE_ENGINE, EngineName, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queue import leases, runs
from limesweep.store.sweeps import StoredSweep

_SIGNAL_SECONDS = 0.1  # for a SIGTERM that has killed a worker to reach this process too


class SweepRun:
    """One command's work on one sweep: it leases batches, hands them to workers and commits their results.

    Args:
        database: The database that holds the sweep.
        sweep: The sweep to work on.
        problem: What the workers are given to compute its jobs.
        engine: The engine that the user asked for, which is recorded with the run.
        engines: The engine that computes each setting.
        ending: Is set when the command ends.

    Attributes:
        id: The run's number in the database.
        is_outgrown: Whether another command has added settings or rows that this one has not prepared for.
    """

    def __init__(
        self,
        database: Database,
        sweep: StoredSweep,
        problem: Problem,
        engine: EngineName,
        engines: dict[Setting, EngineName],
        ending: threading.Event,
    ) -> None:
        self.database = database
        self.sweep = sweep
        self.problem = problem
        self.engines = engines
        self.ending = ending
        self.sizer = BatchSizer(sweep.n_features, settings_share_work=ORACLE_ENGINE not in engines.values())
        self.failures = FailureStreak(database, sweep, problem)
        self.is_outgrown = False
        self._has_left = False
        self.id = self._register(engine)

    def do_pending_jobs(self, number: int, worker: Worker) -> None:
        """Give batches to the `worker` that has this `number`, until none can be had at the moment."""
        token = leases.Token(self.id, number)
        lease = None
        self._get_ready(worker)
        while not (self.ending.is_set() or self._has_left or self.is_outgrown):
            lease = self.database.write(leases.claim, self.sweep, token, self.sizer.shape, lease)
            if lease is None:
                return
            if self._is_prepared_for(lease.batch):
                self._complete(lease, worker)
            else:
                self.is_outgrown = True

    def leave(self) -> None:
        """End the run, and give back the jobs that it holds."""
        self._has_left = True
        self.database.write(runs.leave, self.sweep.id, self.id)

    def _register(self, engine: EngineName) -> int:
        return self.database.write(
            runs.register,
            lease_seconds(),
            sweep_id=self.sweep.id,
            host=socket.gethostname(),
            machine=this_machine(),
            pid=os.getpid(),
            process_started=psutil.Process().create_time(),
            engine=engine,
            versions=library_versions(self.problem.functions.values()),
        )

    def _is_prepared_for(self, batch: Batch) -> bool:
        has_rows = batch.positions.stop <= len(self.problem.dataset.rows)
        return has_rows and all(setting in self.engines for setting in batch.settings)

    def _get_ready(self, worker: Worker) -> None:
        """Prepare a worker before any claim, so that a death as it starts counts against no job."""
        parts = {MethodPart.that_explains(setting, engine) for setting, engine in self.engines.items()}
        try:
            despite_deaths(worker.call, self.problem, Evaluator.get_ready, parts)
        except WorkerDiedError as death:
            raise LimesweepError(f"no worker lives long enough to start: {death}") from None

    def _complete(self, lease: leases.Lease, worker: Worker) -> None:
        try:
            outcomes = self._explain(lease.batch, worker)
        except WorkerDiedError as death:
            if self.ending.wait(_SIGNAL_SECONDS):
                return
            if self.database.write(leases.crashed, self.sweep, lease, str(death), death.score):
                self._note_failure(lease, worker, str(death))
            self._get_ready(worker)
            return
        self.database.write(leases.finish, self.sweep, lease, outcomes)
        self._learn_from(list(outcomes.values()), lease, worker)

    def _learn_from(self, outcomes: list[Outcome], lease: leases.Lease, worker: Worker) -> None:
        """Size the next batches, and note one that failed whole, unless its rows were known to fail."""
        batch = lease.batch
        seconds = sum(outcome.seconds for outcome in outcomes)
        if any(len(lists.positions) for outcome in outcomes for lists in outcome.explanations):
            self.failures.end()
            self.sizer.learn(batch, seconds, sum(outcome.shared_seconds for outcome in outcomes))
        elif any(position not in self.problem.rows.errors for position in batch.positions):
            self.sizer.learn(batch, seconds, 0.0)
            self._note_failure(lease, worker, outcomes[0].errors[0][batch.positions[-1]])

    def _explain(self, batch: Batch, worker: Worker) -> dict[tuple[Setting, ...], Outcome]:
        """Compute a batch, with one call for each engine that its settings need."""
        outcomes = {}
        for engine in dict.fromkeys(self.engines[setting] for setting in batch.settings):
            settings = tuple(setting for setting in batch.settings if self.engines[setting] == engine)
            part = Batch(settings, batch.seed, batch.positions, batch.checkpoint)
            outcomes[settings] = worker.call(self.problem, Evaluator.explain, part, engine)
        return outcomes

    def _note_failure(self, lease: leases.Lease, worker: Worker, error: str) -> None:
        self.failures.add(error, worker)
        self.database.write(leases.postpone, lease)
