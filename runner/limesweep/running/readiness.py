"""Getting a stored sweep ready for its jobs: its model, its rows, and the engine for each setting."""

from typing import NamedTuple

from limesweep.methods.comparing import Mismatch
from limesweep.problem.engine_trial import Mismatches, settings_for_oracle
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations, Outcome
from limesweep.running.loading import lacking_functions, load_problem
from limesweep.running.recognition import recognise
from limesweep.running.screening import despite_deaths, prepare, safe_place
from limesweep.running.trust import Permission
from limesweep.running.versions import update_versions
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import ORACLE_ENGINE, EngineName, Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import series_progress
from limesweep.store.sweeps import StoredSweep


class Assignment(NamedTuple):
    """A sweep to work on.

    Attributes:
        sweep: The sweep.
        permission: The grounds for running its model and methods.
        problem: Its model and rows, if the caller has them already.
    """

    sweep: StoredSweep
    permission: Permission
    problem: Problem | None = None


def ready_problem(
    database: Database, assignment: Assignment, worker: Worker, engine: EngineName, is_alone: bool
) -> tuple[Problem, dict[Setting, EngineName]]:
    """A sweep's model and rows, and the engine that is to compute each setting that has jobs left.

    Args:
        database: Holds the sweep.
        assignment: The sweep.
        worker: Tries the engine, and calls a model that might crash.
        engine: The engine that the user asked for.
        is_alone: Whether no other sweep needs this process, which can then run the oracle sooner.
    """
    sweep, permission, problem = assignment
    settings, seed = _unfinished(database, sweep)
    if problem is None or lacking_functions(settings, problem.functions):
        problem = load_problem(database, sweep, permission.widened(problem), settings, worker)
        recognise(database, sweep, problem, worker, problem.functions)  # they may have been edited
        update_versions(database, sweep, problem, worker)
    problem = prepare(problem, settings, worker)
    _store_recovered_predictions(database, sweep, problem)
    engines = dict.fromkeys(settings, engine)
    if engine != ORACLE_ENGINE:
        auditor = safe_place(problem.model, worker) if is_alone else worker
        engines |= dict.fromkeys(_failing_trial(problem, settings, seed, worker, auditor), ORACLE_ENGINE)
    return problem, engines


def _unfinished(database: Database, sweep: StoredSweep) -> tuple[list[Setting], int]:
    """The settings that have jobs left, and one of the seeds that has."""
    series = [each for each in database.read(series_progress, sweep.id) if each.done < each.n_rows]
    by_id = database.read(sweeps.read_settings, sweep.id)
    settings = list(dict.fromkeys(by_id[each.setting_id] for each in series))
    return settings, series[0].seed if series else 0


def _store_recovered_predictions(database: Database, sweep: StoredSweep, problem: Problem) -> None:
    """The model may now answer rows on which it failed when they were enqueued."""
    stored = database.read(sweeps.read_predictions, sweep.id)
    recovered = set(range(len(problem.rows.values))) - stored.keys() - problem.rows.errors.keys()
    if recovered:
        predictions = [each for each in problem.predictions() if each.position in recovered]
        database.write(sweeps.fill_in_predictions, sweep.id, predictions)


def _failing_trial(
    problem: Problem, settings: list[Setting], seed: int, worker: Worker, auditor: Worker
) -> set[Setting]:
    """The settings on which the `worker`'s fast engine differs from the oracle, which the `auditor` runs."""

    def explain(batch: Batch) -> Outcome | None:
        try:
            return despite_deaths(worker.call, problem, Evaluator.explain, batch)
        except WorkerDiedError:  # it would under either engine, as the jobs will say
            return None

    def audit(batch: Batch, explanations: list[Explanations]) -> Mismatches:
        try:
            return despite_deaths(auditor.call, problem, Evaluator.audit, batch, explanations)
        except WorkerDiedError as death:
            return [{batch.positions.start: Mismatch.failure(death)} for _ in batch.settings]

    return settings_for_oracle(problem, settings, seed, explain, audit)
