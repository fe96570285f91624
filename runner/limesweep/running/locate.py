"""Adding widths to a sweep until each collapse is bracketed. All progress is in the database."""

from collections.abc import Sequence

from limesweep.analysis.brackets import brackets
from limesweep.analysis.measuring import choose_k, measure, refuse_trivial
from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.running.loading import load_problem
from limesweep.running.trust import Permission
from limesweep.running.work import work
from limesweep.running.workers.pool import Worker
from limesweep.settings import EngineName
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.queue.enqueue import add_settings


def locate(
    database: Database,
    outline: SweepSummary,
    k: int | None,
    target: float,
    permission: Permission,
    workers: Sequence[Worker],
    engine: EngineName,
    *,
    progress: bool,
) -> list[Record]:
    """A row for each combination of the options besides the width."""
    sweep = outline.sweep
    refuse_trivial(sweep, choose_k(sweep, k))
    if not outline.n_pairs:
        raise InputError(
            "stability cannot be measured with one seed. Add more under [repeat] and run it again"
        )
    problem = load_problem(database, sweep, permission, ())  # refuses before any job is added
    measured: dict[int, Record] = {}
    while True:
        work(database, sweep, permission, workers, engine, progress=progress, problem=problem)
        sweep = database.read(sweeps.reread, sweep)
        grid = database.read(sweeps.read_settings, sweep.id, grid_only=True)
        if new := [key for key in grid if not measured.get(key, {}).get("complete")]:
            records = measure(database, sweep, choose_k(sweep, k), [f"setting_id >= {min(new)}"])
            measured |= {record["setting_id"]: record for record in records}
        if not all(record["complete"] for record in measured.values()):
            continue  # another command has just added jobs
        found = brackets(list(measured.values()), target)
        middles = [middle for bracket in found if (middle := bracket.next_setting(sweep.n_features))]
        if not middles:
            return [bracket.record for bracket in found]
        sweep = database.write(add_settings, sweep, middles)
