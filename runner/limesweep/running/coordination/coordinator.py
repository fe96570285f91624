"""Sharing workers among sweeps: one thread for each worker, and the calling thread to watch over them.

A worker takes a sweep of its own while any is waiting, since it loads a model for each that it works on,
and then joins the others. Only this process talks to the database. Heartbeats come from the calling thread,
so they cannot die unnoticed, and they go on however long a batch takes.
"""

import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto

from limesweep.errors import LimesweepError
from limesweep.problem.problem import Problem
from limesweep.running.coordination.failures import check_complete, concerns_one_sweep
from limesweep.running.coordination.sweep_run import SweepRun
from limesweep.running.garbage import CycleCollector
from limesweep.running.progress import Show
from limesweep.running.readiness import Assignment, ready_problem
from limesweep.running.trust import Permission
from limesweep.running.workers.liveness import is_running, lease_seconds, this_machine
from limesweep.running.workers.protocol import MOST_MODELS, Worker
from limesweep.settings import EngineName
from limesweep.store.db.connection import Database
from limesweep.store.queue import runs
from limesweep.store.queue.status import Counts, count_jobs, counts_by_sweep
from limesweep.store.sweeps import StoredSweep, SweepDeletedError, while_it_exists

_TICK_SECONDS = 0.25
_COUNTING_SHARE = 0.02  # of the time, at most, goes on counting the jobs of sweeps that nobody is working on

# What follows a sweep's last job. It gets the sweep's model and rows, if they are loaded.
AfterWork = Callable[[Database, StoredSweep, Permission, Sequence[Worker], Problem | None], None]


class _State(Enum):
    WAITING = auto()
    BUSY = auto()  # one worker is loading it, or ending it
    OPEN = auto()
    ENDED = auto()


@dataclass(eq=False)
class _Entry:
    sweep: StoredSweep
    database: Database
    permission: Permission
    problem: Problem | None
    counts: Counts = field(default_factory=Counts)
    state: _State = _State.WAITING
    run: SweepRun | None = None
    n_workers: int = 0
    wants_worker: bool = False  # it had pending jobs or was complete, and no worker has found otherwise since
    error: LimesweepError | None = None


class Coordinator:
    """Keeps workers busy until no sweep has a job left, here or elsewhere.

    Args:
        database: The database that holds the sweeps.
        assignments: The sweeps to work on.
        workers: They compute the jobs.
        engine: The engine that the user asked for.
        after_work: Is called for each sweep once all of its jobs are done.
    """

    def __init__(
        self,
        database: Database,
        assignments: Sequence[Assignment],
        workers: Sequence[Worker],
        engine: EngineName,
        after_work: AfterWork | None,
    ) -> None:
        self.database, self.workers, self.engine, self.after_work = database, workers, engine, after_work
        self.entries = [
            _Entry(sweep, while_it_exists(database, sweep), permission, problem)
            for sweep, permission, problem in assignments
        ]
        # Shuffled, so that hosts seldom load the same sweep, and slow and quick models mix in the rate.
        self.unended = random.Random().sample(self.entries, len(self.entries))
        self.changed = threading.Condition()  # guards the entries
        self.ending = threading.Event()
        self.look_now = threading.Event()
        self.cycles = CycleCollector()
        self.faults: list[BaseException] = []

    def work(self, show: Show) -> dict[str, LimesweepError]:
        """Do the jobs, and give `show` the progress. Returns why sweeps are not complete, by their names."""
        try:
            self._count(self.entries)
            for number, worker in enumerate(self.workers):
                threading.Thread(target=self._run_worker, args=(number, worker), daemon=True).start()
            self._watch(show)
        finally:
            self.ending.set()
            with self.changed:
                self.changed.notify_all()
            # Ctrl-C must not wait for a database that is locked or down. The leases end by themselves.
            leaving = threading.Thread(target=self._leave_all, daemon=True)
            leaving.start()
            leaving.join(1.0)
        return {entry.sweep.name: entry.error for entry in self.entries if entry.error}

    def _watch(self, show: Show) -> None:
        """Send heartbeats, take back abandoned jobs and show progress, until every sweep has ended."""
        next_heartbeat = next_full_count = 0.0
        has_jobs = any(entry.counts.left for entry in self.entries)
        while True:
            self.look_now.clear()
            with self.changed:
                unended = list(self.unended)
            if self.faults:
                raise self.faults[0]
            own_runs = [run.id for entry in unended if (run := entry.run)]
            if own_runs and time.monotonic() >= next_heartbeat:
                self.database.write(runs.heartbeat, own_runs, lease_seconds())
                next_heartbeat = time.monotonic() + lease_seconds() / 6
            active = [entry for entry in unended if entry.run or entry.counts.running]
            self._reclaim_abandoned_jobs(active)
            started = time.monotonic()
            if started >= next_full_count:
                self._count(unended)
                next_full_count = started + (time.monotonic() - started) / _COUNTING_SHARE
            else:
                self._count(active)
            if has_jobs:
                has_jobs = self._show_progress(show)
            if not unended:
                return
            self.look_now.wait(_TICK_SECONDS)

    def _count(self, entries: Sequence[_Entry]) -> None:
        found = self.database.read(counts_by_sweep, [entry.sweep.id for entry in entries])
        with self.changed:
            for entry in entries:
                if entry.state in (_State.WAITING, _State.OPEN):  # otherwise a worker has counted since
                    entry.counts = found[entry.sweep.id]
                    entry.wants_worker = bool(entry.counts.pending or not entry.counts.left)
            self.changed.notify_all()
        for entry in entries:
            if not entry.counts.total:
                self._end(entry, SweepDeletedError())

    def _show_progress(self, show: Show) -> bool:
        """Returns whether any job is left. Those of a sweep that was given up are shown as failed."""
        counts = [(entry.counts, entry.error) for entry in self.entries]
        done, total = sum(each.done for each, _ in counts), sum(each.total for each, _ in counts)
        left = sum(each.left for each, error in counts if not error)
        if done or left:
            show(done, total - done - left, total)
        return left > 0

    def _reclaim_abandoned_jobs(self, entries: Sequence[_Entry]) -> None:
        for entry in entries:
            own = entry.run
            for run in self.database.read(runs.busy_runs, entry.sweep.id):
                is_dead = run.machine == this_machine() and not is_running(run.pid, run.process_started)
                if (run.expired or is_dead) and not (own and run.id == own.id):
                    self.database.write(runs.reclaim, entry.sweep.id, run.id)

    def _run_worker(self, number: int, worker: Worker) -> None:
        try:
            while entry := self._next_entry():
                try:
                    self._work_on(entry, number, worker)
                except LimesweepError as error:
                    if not concerns_one_sweep(error):
                        raise
                    self._end(entry, error)
        except BaseException as fault:
            self.faults.append(fault)
            self.look_now.set()

    def _next_entry(self) -> _Entry | None:
        """Wait for a sweep that wants a worker, and count one more on it. Returns None at the end."""
        with self.changed:
            while not self.ending.is_set():
                if entry := self._neediest():
                    entry.n_workers += 1
                    if entry.state is _State.WAITING:
                        entry.state = _State.BUSY
                    return entry
                self.changed.wait()
        return None

    def _neediest(self) -> _Entry | None:
        has_room = sum(entry.n_workers > 0 for entry in self.unended) < MOST_MODELS
        states = (_State.OPEN, _State.WAITING) if has_room else (_State.OPEN,)
        return min(
            (entry for entry in self.unended if entry.wants_worker and entry.state in states),
            key=lambda entry: (entry.n_workers, entry.state is _State.WAITING, entry.counts.running > 0),
            default=None,
        )

    def _work_on(self, entry: _Entry, number: int, worker: Worker) -> None:
        """Do a sweep's pending jobs. The last worker to run out of them looks whether it is complete."""
        if entry.state is _State.BUSY and entry.counts.left:
            self._open(entry, worker)
        run = entry.run
        if run:
            run.do_pending_jobs(number, worker)
        with self.changed:
            entry.wants_worker = False
            if entry.n_workers > 1 or entry.state is _State.ENDED:
                entry.n_workers -= 1
                return
            entry.state = _State.BUSY
        counts = entry.database.read(count_jobs, entry.sweep.id)
        if not counts.left:
            self._finish(entry, counts, worker)
            return
        if run and run.is_outgrown:
            entry.permission, entry.problem, entry.run = entry.permission.widened(run.problem), None, None
            run.leave()
        self._set(entry, counts, _State.OPEN if entry.run else _State.WAITING, n_workers=0)

    def _open(self, entry: _Entry, worker: Worker) -> None:
        if len(self.unended) < len(self.entries):
            self.cycles.collect_if_due()
        assignment = Assignment(entry.sweep, entry.permission, entry.problem)
        is_alone = len(self.entries) == 1
        entry.problem, engines = ready_problem(entry.database, assignment, worker, self.engine, is_alone)
        if self.ending.is_set():
            return
        entry.run = SweepRun(entry.database, entry.sweep, entry.problem, self.engine, engines, self.ending)
        self._set(entry, entry.counts, _State.OPEN, n_workers=1)

    def _set(self, entry: _Entry, counts: Counts, state: _State, n_workers: int) -> None:
        with self.changed:
            if entry.state is not _State.ENDED:
                entry.counts, entry.state, entry.n_workers = counts, state, n_workers
            self.changed.notify_all()

    def _finish(self, entry: _Entry, counts: Counts, worker: Worker) -> None:
        self._set(entry, counts, _State.BUSY, n_workers=1)
        self.look_now.set()
        check_complete(entry.database, entry.sweep, counts)
        if self.after_work:
            workers = self.workers if self.unended == [entry] else [worker]
            self.after_work(entry.database, entry.sweep, entry.permission, workers, entry.problem)
        self._end(entry, None)

    def _end(self, entry: _Entry, error: LimesweepError | None) -> None:
        """Give back the jobs that a sweep's run still holds, and let go of its model."""
        with self.changed:
            if entry.state is _State.ENDED:
                return
            run, entry.run, entry.problem = entry.run, None, None
            entry.state, entry.error = _State.ENDED, error and error.with_traceback(None)
        if run:
            run.leave()
        with self.changed:
            self.unended.remove(entry)
            self.changed.notify_all()
        self.look_now.set()

    def _leave_all(self) -> None:
        for entry in self.entries:
            if run := entry.run:
                with suppress(LimesweepError):
                    run.leave()
