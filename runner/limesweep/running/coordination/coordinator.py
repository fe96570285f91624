"""The lease, explain, commit loop: one thread for each worker, and the calling thread to watch over them.

Only this process talks to the database. Heartbeats come from the calling thread, so they cannot die
unnoticed, and they go on however long a batch takes.
"""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from limesweep.errors import LimesweepError
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.parts import MethodPart
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Outcome
from limesweep.running.coordination.batch_size import BatchSizer
from limesweep.running.coordination.failures import FailureStreak
from limesweep.running.progress import Show
from limesweep.running.provenance import library_versions
from limesweep.running.screening import despite_deaths
from limesweep.running.workers.liveness import is_running, lease_seconds, this_machine
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import ORACLE_ENGINE, EngineName, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queue import leases, runs
from limesweep.store.queue.status import Counts, count_jobs
from limesweep.store.sweeps import StoredSweep, SweepDeletedError

_TICK_SECONDS = 0.25
_SIGNAL_SECONDS = 0.1  # for a SIGTERM that has killed a worker to reach this process too


class SweepGrewError(Exception):
    """Another command added settings or rows that this one has not prepared for."""


class Coordinator:
    """One run: leases batches, hands them to workers and commits their results, until no job is left.

    Args:
        database: The database that holds the sweep.
        sweep: The sweep to work on.
        problem: What the workers are given to compute its jobs.
        engine: The engine that the user asked for, which is recorded with the run.
        engines: The engine that computes each setting.
    """

    def __init__(
        self,
        database: Database,
        sweep: StoredSweep,
        problem: Problem,
        engine: EngineName,
        engines: dict[Setting, EngineName],
    ) -> None:
        self.database = database
        self.sweep = sweep
        self.problem = problem
        self.engine = engine
        self.engines = engines
        self.sizer = BatchSizer(sweep.n_features, settings_share_work=ORACLE_ENGINE not in engines.values())
        self.run_id = 0
        self.ending = threading.Event()
        self.worker_is_idle = threading.Event()
        self.jobs_are_pending = threading.Event()
        self.faults: list[BaseException] = []
        self.failures = FailureStreak(database, sweep, problem)

    def work(self, workers: Sequence[Worker], show: Show) -> Counts:
        """Keep `workers` busy until no job is left, here or elsewhere, and give `show` the progress."""
        self.run_id = self._register()
        threads = [
            threading.Thread(target=self._run_worker, args=(number, worker), daemon=True)
            for number, worker in enumerate(workers)
        ]
        try:
            for thread in threads:
                thread.start()
            return self._watch(show)
        except SweepGrewError:
            self._end()
            for thread in threads:
                thread.join()  # the workers are about to be used again
            raise
        finally:
            self._end()
            # Ctrl-C must not wait for a database that is locked or down. The lease ends by itself.
            leaving = threading.Thread(target=self._leave, daemon=True)
            leaving.start()
            leaving.join(1.0)

    def _register(self) -> int:
        return self.database.write(
            runs.register,
            lease_seconds(),
            sweep_id=self.sweep.id,
            host=socket.gethostname(),
            machine=this_machine(),
            pid=os.getpid(),
            process_started=psutil.Process().create_time(),
            engine=self.engine,
            versions=library_versions(self.problem.functions.values()),
        )

    def _watch(self, show: Show) -> Counts:
        """Send heartbeats, take back abandoned jobs and show progress, until no job is left."""
        next_heartbeat = 0.0
        while True:
            self.worker_is_idle.clear()
            if self.faults:
                raise self.faults[0]
            if time.monotonic() >= next_heartbeat:
                self.database.write(runs.heartbeat, self.run_id, lease_seconds())
                next_heartbeat = time.monotonic() + lease_seconds() / 6
            self._reclaim_abandoned_jobs()
            counts = self.database.read(count_jobs, self.sweep.id)
            if not counts.total:
                raise SweepDeletedError
            show(counts.done, counts.failed, counts.total)
            if not counts.left:
                return counts
            if counts.pending:
                self.jobs_are_pending.set()
            self.worker_is_idle.wait(_TICK_SECONDS)

    def _reclaim_abandoned_jobs(self) -> None:
        for run in self.database.read(runs.busy_runs, self.sweep.id):
            if run.id == self.run_id:
                continue
            is_dead = run.machine == this_machine() and not is_running(run.pid, run.process_started)
            if run.expired or is_dead:
                self.database.write(runs.reclaim, self.sweep.id, run.id)

    def _run_worker(self, number: int, worker: Worker) -> None:
        token = leases.Token(self.run_id, number)
        lease = None
        try:
            self._get_ready(worker)
            while not self.ending.is_set():
                lease = self.database.write(leases.claim, self.sweep, token, self.sizer.shape, lease)
                if lease:
                    self._complete(lease, worker)
                else:
                    self._wait_for_jobs()
        except BaseException as fault:
            self.faults.append(fault)
            self.worker_is_idle.set()

    def _wait_for_jobs(self) -> None:
        self.jobs_are_pending.clear()
        self.worker_is_idle.set()
        self.ending.wait(0.02)  # pending jobs may be locked by another claim
        while not self.jobs_are_pending.wait(_TICK_SECONDS) and not self.ending.is_set():
            pass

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
        has_new_rows = batch.positions.stop > len(self.problem.dataset.rows)
        if has_new_rows or any(setting not in self.engines for setting in batch.settings):
            raise SweepGrewError
        outcomes = {}
        for engine in dict.fromkeys(self.engines[setting] for setting in batch.settings):
            settings = tuple(setting for setting in batch.settings if self.engines[setting] == engine)
            part = Batch(settings, batch.seed, batch.positions, batch.checkpoint)
            outcomes[settings] = worker.call(self.problem, Evaluator.explain, part, engine)
        return outcomes

    def _note_failure(self, lease: leases.Lease, worker: Worker, error: str) -> None:
        self.failures.add(error, worker)
        self.database.write(leases.postpone, lease)

    def _end(self) -> None:
        self.ending.set()
        self.jobs_are_pending.set()

    def _leave(self) -> None:
        with suppress(LimesweepError):
            self.database.write(runs.leave, self.sweep.id, self.run_id)
