"""Working on a sweep until it is complete."""

from collections.abc import Sequence

from limesweep.errors import JobsFailedError
from limesweep.methods import METHODS
from limesweep.problem.problem import Problem
from limesweep.report.progress import showing_progress
from limesweep.running.coordination.coordinator import Coordinator, SweepGrewError
from limesweep.running.loading import load_problem
from limesweep.running.recognition import recognise
from limesweep.running.screening import prepare
from limesweep.running.trust import Permission
from limesweep.running.verify import check_fast_engine
from limesweep.running.workers.pool import Worker
from limesweep.settings import EngineName, Setting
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
    problem: Problem | None = None,  # if the caller has it already
) -> None:
    """Returns only when every job is done."""
    counts = database.read(count_jobs, sweep.id)
    while counts.left:
        unfinished = [each for each in database.read(series_progress, sweep.id) if each.done < each.n_rows]
        by_id = database.read(sweeps.read_settings, sweep.id)
        settings = list(dict.fromkeys(by_id[each.setting_id] for each in unfinished))
        if problem is None or {each.method for each in settings} - {*METHODS, *problem.functions}:
            permission = permission.widened(problem)
            problem = load_problem(database, sweep, permission, settings)
            recognise(database, sweep, problem, workers[0], problem.functions)  # they may have been edited
        try:
            seed = unfinished[0].seed if unfinished else 0
            engines = _get_ready(database, sweep, problem, workers[0], dict.fromkeys(settings, engine), seed)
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


def _get_ready(
    database: Database,
    sweep: StoredSweep,
    problem: Problem,
    worker: Worker,
    engines: dict[Setting, EngineName],
    seed: int,
) -> dict[Setting, EngineName]:
    """The engine for each setting: the one asked for, or stock lime where the fast one differs from it."""
    prepare(problem, engines, worker)
    predicted = database.read(sweeps.read_predictions, sweep.id)
    if recovered := set(range(len(problem.rows.values))) - predicted.keys() - problem.rows.errors.keys():
        rows = [row for row in problem.predictions() if row.position in recovered]
        database.write(sweeps.fill_in_predictions, sweep.id, rows)
    fast = [setting for setting in engines if engines[setting] == "fast"]
    return engines | dict.fromkeys(check_fast_engine(problem, worker, fast, seed), "lime")
