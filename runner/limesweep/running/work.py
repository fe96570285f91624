"""Working on a sweep until it is complete."""

from collections.abc import Sequence

from limesweep.errors import JobsFailedError
from limesweep.problem.engine_trial import settings_for_oracle
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Outcome
from limesweep.running.coordination.coordinator import Coordinator, SweepGrewError
from limesweep.running.loading import lacking_functions, load_problem
from limesweep.running.progress import showing_progress
from limesweep.running.recognition import recognise
from limesweep.running.screening import despite_deaths, own_predict, prepare
from limesweep.running.trust import Permission
from limesweep.running.versions import update_versions
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import ORACLE_ENGINE, EngineName, Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import commonest_error, count_jobs, series_progress
from limesweep.store.sweeps import StoredSweep


def work(
    database: Database,
    sweep: StoredSweep,
    permission: Permission,
    workers: Sequence[Worker],
    engine: EngineName,
    *,
    progress: bool,
    problem: Problem | None = None,
) -> Problem | None:
    """Do a sweep's jobs, also those that are added meanwhile. It returns only when every job is done.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        permission: The grounds for running its model and methods.
        workers: They compute the jobs.
        engine: The engine that the user asked for.
        progress: Whether to show progress.
        problem: The sweep's model and rows, if the caller has them already.

    Returns:
        The model and rows as the workers now hold them, or None if they were neither given nor needed.
    """
    counts = database.read(count_jobs, sweep.id)
    while counts.left:
        settings, seed = _unfinished(database, sweep)
        if problem is None or lacking_functions(settings, problem.functions):
            permission = permission.widened(problem)
            problem = load_problem(database, sweep, permission, settings, workers[0])
            recognise(database, sweep, problem, workers[0], problem.functions)  # they may have been edited
            update_versions(database, sweep, problem, workers[0])
        problem = prepare(problem, settings, workers[0])
        _store_recovered_predictions(database, sweep, problem)
        engines = _choose_engines(problem, workers[0], settings, seed, engine)
        try:
            with showing_progress(sweep.name, progress) as show:
                counts = Coordinator(database, sweep, problem, engine, engines).work(workers, show)
        except SweepGrewError:
            permission, problem = permission.widened(problem), None
    if not counts.total:
        raise sweeps.SweepDeletedError
    if counts.failed:
        error = database.read(commonest_error, sweep.id)
        raise JobsFailedError(
            f"{counts.failed:,} of {counts.total:,} jobs failed, most with: {error}\n"
            "The `jobs` view has each error, and `limesweep retry` requeues them"
        )
    return problem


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


def _choose_engines(
    problem: Problem, worker: Worker, settings: list[Setting], seed: int, asked: EngineName
) -> dict[Setting, EngineName]:
    """The engine that was asked for, but the oracle for a setting on which the fast engine differs."""

    def explain(batch: Batch) -> Outcome | None:
        try:
            return despite_deaths(worker.call, problem, Evaluator.explain, batch)
        except WorkerDiedError:  # it would under either engine, as the jobs will say
            return None

    engines = dict.fromkeys(settings, asked)
    if asked != ORACLE_ENGINE:
        predict = own_predict(problem.prepared, worker)
        for setting in settings_for_oracle(problem, settings, seed, explain, predict):
            engines[setting] = ORACLE_ENGINE
    return engines
