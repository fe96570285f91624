"""Working on a sweep until it is complete."""

from collections.abc import Sequence

from limesweep.errors import JobsFailedError
from limesweep.running.coordinator import Coordinator, SweepGrewError
from limesweep.running.loading import load_subject
from limesweep.running.progress import showing_progress
from limesweep.running.subject import Subject
from limesweep.running.trust import Permission
from limesweep.running.verify import settings_that_differ
from limesweep.running.workers.pool import Worker
from limesweep.settings import EngineName, Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import Counts, commonest_error, count_jobs, series_progress
from limesweep.store.sweeps import StoredSweep


def work(
    database: Database,
    sweep: StoredSweep,
    source: Subject | Permission,
    workers: Sequence[Worker],
    engine: EngineName,
    *,
    progress: bool,
) -> None:
    """Returns only when every job is done."""
    counts = database.read(count_jobs, sweep.id)
    while counts.left:
        subject = source if isinstance(source, Subject) else load_subject(database, sweep, source, workers[0])
        try:
            counts = _work_one_shift(database, sweep, subject, workers, engine, progress)
        except SweepGrewError:
            source = Permission(subject.model)
    if not counts.total:
        raise sweeps.SweepDeletedError
    if counts.failed:
        error = database.read(commonest_error, sweep.id)
        raise JobsFailedError(
            f"{counts.failed:,} of {counts.total:,} jobs failed, most with: {error}\n"
            "The `jobs` view has each error, and `limesweep retry` requeues them"
        )


def _work_one_shift(
    database: Database,
    sweep: StoredSweep,
    subject: Subject,
    workers: Sequence[Worker],
    engine: EngineName,
    progress: bool,
) -> Counts:
    unfinished = [each for each in database.read(series_progress, sweep.id) if each.done < each.n_rows]
    by_id = database.read(sweeps.read_settings, sweep.id)
    settings = list(dict.fromkeys(by_id[each.setting_id] for each in unfinished))
    subject.prepare(settings)

    predicted = database.read(sweeps.read_predictions, sweep.id)
    if recovered := set(range(len(subject.rows.values))) - predicted.keys() - subject.rows.errors.keys():
        rows = [sweeps.Prediction(**row) for row in subject.predictions() if row["position"] in recovered]
        database.write(sweeps.fill_in_predictions, sweep.id, rows)

    engines: dict[Setting, EngineName] = dict.fromkeys(settings, engine)
    if engine == "fast" and unfinished:
        engines |= dict.fromkeys(settings_that_differ(subject, settings, unfinished[0].seed), "lime")
    with showing_progress(sweep.name, progress) as show:
        return Coordinator(database, sweep, subject, engine, engines).work(workers, show)
