"""Working on a sweep, a study or a whole database, from the database alone."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from limesweep.api.workers import start_workers
from limesweep.errors import JobsFailedError, LimesweepError
from limesweep.running.workers.protocol import Worker
from limesweep.settings import EngineName
from limesweep.text import listed

if TYPE_CHECKING:
    from limesweep.running.readiness import Assignment
    from limesweep.store.db.connection import Database
    from limesweep.store.sweeps import StoredSweep

_MOST_CAUSES_SHOWN = 10


def work_on_many(
    database: "Database",
    title: str,
    find: Callable[[], Sequence["StoredSweep"]],
    trust: str | None,
    *,
    jobs: int | None,
    engine: EngineName,
    scheduler: str | None,
    progress: bool,
) -> None:
    """Do the jobs of many sweeps, also of those that are enqueued meanwhile.

    Args:
        database: Holds the sweeps.
        title: What they are called together.
        find: Gives the sweeps as they are now.
        trust: The digests of stored code that may be loaded.
        jobs: The number of workers.
        engine: Who computes the explanations.
        scheduler: The address of a Dask cluster.
        progress: Whether to show a progress bar.
    """
    with start_workers(jobs, engine, scheduler) as workers:
        from limesweep.running.readiness import Assignment
        from limesweep.running.study_trust import handed_over, refuse_untrusted, trusted_digests
        from limesweep.store.queue.status import counts_by_sweep

        failures: dict[str, LimesweepError] = {}
        revisions: dict[int, int] = {}
        while sweeps := [each for each in find() if revisions.get(each.id) != each.revision]:
            revisions |= {sweep.id: sweep.revision for sweep in sweeps}
            trusted = trusted_digests(database, sweeps, trust)
            assignments = [
                Assignment(sweep, replace(own, trust=trusted.get(sweep.name, own.trust)))
                for sweep, own in zip(sweeps, map(handed_over, sweeps), strict=True)
            ]
            counts = database.read(counts_by_sweep, [sweep.id for sweep in sweeps])
            refuse_untrusted(database, [each for each in assignments if counts[each.sweep.id].left])
            failures |= work_and_measure(database, assignments, workers, engine, title, progress)
    raise_failures(failures, len(revisions))


def work_and_measure(
    database: "Database",
    assignments: Sequence["Assignment"],
    workers: Sequence[Worker],
    engine: EngineName,
    title: str,
    progress: bool,
) -> dict[str, LimesweepError]:
    """Do sweeps' jobs, and store each one's what-ifs. Returns why sweeps are not complete, by their names.

    Args:
        database: Holds the sweeps.
        assignments: The sweeps.
        workers: They compute the jobs.
        engine: Who computes the explanations.
        title: What the progress is called.
        progress: Whether to show a progress bar.
    """
    from limesweep.measurements.what_ifs.storing import measure_after_work
    from limesweep.running.work import work

    return work(
        database, assignments, workers, engine, title=title, progress=progress, after_work=measure_after_work
    )


def raise_failures(failures: Mapping[str, LimesweepError], n_sweeps: int) -> None:
    """Raise one JobsFailedError for any `failures`, which are by name, among `n_sweeps` sweeps."""
    if not failures:
        return
    by_cause = defaultdict(list)
    for name in sorted(failures):
        by_cause[str(failures[name])].append(name)
    lines = [f"{listed(names, 3)}: {cause}" for cause, names in by_cause.items()]
    if len(lines) > _MOST_CAUSES_SHOWN:
        lines[_MOST_CAUSES_SHOWN:] = [f"There are {len(lines) - _MOST_CAUSES_SHOWN:,} more causes"]
    raise JobsFailedError("\n".join([f"{len(failures):,} of {n_sweeps:,} sweeps failed:", *lines]))
