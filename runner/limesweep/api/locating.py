"""The one path behind `locate` and `Sweep.locate`."""

from typing import TYPE_CHECKING

from limesweep.analysis.brackets import Bracket
from limesweep.analysis.question import check_target
from limesweep.api.actions import RunOptions
from limesweep.running.workers.pool import open_workers
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import read_summary

if TYPE_CHECKING:
    from limesweep.running.trust import Permission


def locate(
    database: Database,
    name: str | None,
    k: int | None,
    target: float,
    permission: "Permission",
    run_options: RunOptions,
) -> list[Bracket]:
    check_target(target)
    summary = database.read(read_summary, name)
    with open_workers(run_options.jobs, run_options.scheduler) as workers:
        from limesweep.running.locate import locate  # slow, so the workers start first

        engine, progress = run_options.engine, run_options.progress
        return locate(database, summary, k, target, permission, workers, engine, progress=progress)
