"""Working on sweeps until they are complete."""

from collections.abc import Sequence

from limesweep.errors import LimesweepError
from limesweep.running.coordination.coordinator import AfterWork, Coordinator
from limesweep.running.progress import showing_progress
from limesweep.running.readiness import Assignment
from limesweep.running.workers.protocol import Worker
from limesweep.settings import EngineName
from limesweep.store.db.connection import Database


def work(
    database: Database,
    assignments: Sequence[Assignment],
    workers: Sequence[Worker],
    engine: EngineName,
    *,
    title: str,
    progress: bool,
    after_work: AfterWork | None = None,
) -> dict[str, LimesweepError]:
    """Do sweeps' jobs, also those that are added meanwhile. A sweep that fails doesn't stop the others.

    Args:
        database: Holds the sweeps.
        assignments: The sweeps.
        workers: They compute the jobs.
        engine: The engine that the user asked for.
        title: What the progress is called.
        progress: Whether to show progress.
        after_work: Is called for each sweep once all of its jobs are done.

    Returns:
        Why sweeps are not complete, by their names.
    """
    with showing_progress(title, progress) as show:
        return Coordinator(database, assignments, workers, engine, after_work).work(show)
