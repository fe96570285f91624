"""Adding widths to a sweep until each collapse is bracketed. All progress is in the database."""

from collections.abc import Sequence

from limesweep.analysis.brackets import Bracket, brackets
from limesweep.analysis.question import check_target, choose_k, refuse_trivial
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.errors import InputError
from limesweep.running.loading import load_problem
from limesweep.running.readiness import Assignment
from limesweep.running.recognition import recognise
from limesweep.running.trust import Permission
from limesweep.running.versions import update_versions
from limesweep.running.work import work
from limesweep.running.workers.protocol import Worker
from limesweep.settings import EngineName
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import read_summary
from limesweep.store.queue.enqueue import add_settings


def locate(
    database: Database,
    name: str | None,
    k: int | None,
    target: float,
    permission: Permission,
    workers: Sequence[Worker],
    engine: EngineName,
    *,
    progress: bool,
) -> list[Bracket]:
    """Add and compute widths until each crossing is tight, and give a bracket for each family of settings.

    Args:
        database: Holds the sweep.
        name: The sweep's name, or None for the only one.
        k: How many features of each list are compared, or None for the default.
        target: The mean Jaccard whose crossing is sought.
        permission: The code that the user has handed over, and the grounds for loading any other.
        workers: The workers that compute the new jobs.
        engine: The engine that they use.
        progress: Whether to show a progress bar.
    """
    check_target(target)
    summary = database.read(read_summary, name)
    sweep = summary.sweep
    refuse_trivial(sweep, choose_k(summary, k))
    if not len(summary.pairs):
        raise InputError("stability cannot be measured with one seed. Raise `seeds` and run the sweep again")
    if all(setting.get("kernel_width") is None for setting in summary.settings.values()):
        raise InputError("no method of this sweep has a kernel width to vary")
    problem = load_problem(database, sweep, permission, (), workers[0])  # refuses before any job is added
    recognise(database, sweep, problem, workers[0], problem.functions)
    update_versions(database, sweep, problem, workers[0])
    measured: dict[int, Stability] = {}
    while True:
        assignments = [Assignment(sweep, permission, problem)]
        if failed := work(database, assignments, workers, engine, title=sweep.name, progress=progress):
            raise failed[sweep.name]
        sweep = database.read(sweeps.reread, sweep)
        grid = database.read(sweeps.read_settings, sweep.id, grid_only=True)
        new = [key for key in grid if key not in measured or not measured[key].complete]
        if new:
            report = StabilityReport(database, sweep.name, k, where=[f"setting_id >= {min(new)}"])
            measured |= {line.setting_id: line for line in report.settings}
        if not all(line.complete for line in measured.values()):
            continue  # another command has just added jobs
        found = brackets(list(measured.values()), target)
        next_settings = [bracket.next_setting(sweep.n_features) for bracket in found]
        middles = [setting for setting in next_settings if setting is not None]
        if not middles:
            return found
        sweep = database.write(add_settings, sweep, middles)
