"""The one path behind `locate` and `Sweep.locate`."""

from typing import TYPE_CHECKING

from limesweep.analysis.measuring import check_target
from limesweep.api.actions import Workforce
from limesweep.records import Record
from limesweep.running.workers.pool import open_lanes
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import read_outline

if TYPE_CHECKING:
    from limesweep.running.trust import Permission


def locate(
    database: Database,
    name: str | None,
    k: int | None,
    target: float,
    permission: "Permission",
    workforce: Workforce,
) -> list[Record]:
    check_target(target)
    outline = database.read(read_outline, name)
    with open_lanes(workforce.jobs, workforce.scheduler) as lanes:
        from limesweep.running.locate import locate  # slow, so the workers start first

        engine, progress = workforce.engine, workforce.progress
        return locate(database, outline, k, target, permission, lanes, engine, progress=progress)
