"""Continuing a sweep that an earlier version of a method began, without mixing the two versions' results."""

from collections.abc import Iterator
from itertools import groupby

from limesweep.errors import InputError
from limesweep.methods import method_of
from limesweep.methods.comparing import Mismatch, mismatch_with_repeat
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations
from limesweep.running.screening import despite_deaths, prepare
from limesweep.running.workers.protocol import Worker
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.enqueue import write_versions
from limesweep.store.queue.results import read_results
from limesweep.store.queue.status import Series, series_progress
from limesweep.store.sweeps import StoredSweep

_RESULTS_AT_ONCE = 256


def update_versions(database: Database, sweep: StoredSweep, problem: Problem, worker: Worker) -> None:
    """Mark settings of an earlier version as the present one's, or raise an InputError.

    That takes proof that the present version gives every one of their stored results, so it is done once.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        problem: Its model and rows.
        worker: Computes the results again.
    """
    behind = database.read(sweeps.read_versions_behind, sweep.id)
    if not behind:
        return
    settings = {
        key: each for key, each in database.read(sweeps.read_settings, sweep.id).items() if key in behind
    }
    built_in = [setting for setting in settings.values() if method_of(setting).is_built_in]
    for setting in built_in:
        try:
            method_of(setting).check(setting, sweep.n_features)
        except InputError as error:
            raise _refusal(sweep, setting, f"this one refuses that setting ({error})") from None
    problem = prepare(problem, built_in, worker)
    everything = database.read(series_progress, sweep.id)
    for series in sorted(everything, key=lambda each: each.stream_id):  # a stream's predictions are shared
        if series.setting_id in settings:
            setting = settings[series.setting_id]
            for stored in _stored_runs(database, series):
                _check_same(sweep, problem, worker, setting, series.seed, stored, behind[series.setting_id])
    database.write(write_versions, sweep, settings, problem.prepared.statistics.bins_to_store(built_in))


def _stored_runs(database: Database, series: Series) -> Iterator[list[Explanations]]:
    """All of a series' results, in runs of consecutive rows."""
    for start in range(0, series.n_rows, _RESULTS_AT_ONCE):
        results = database.read(read_results, series.id, range(start, start + _RESULTS_AT_ONCE))
        for _, run in groupby(enumerate(results), lambda each: each[1].positions[0] - each[0]):
            yield [result for _, result in run]


def _check_same(
    sweep: StoredSweep,
    problem: Problem,
    worker: Worker,
    setting: Setting,
    seed: int,
    stored: list[Explanations],
    versions_behind: int,
) -> None:
    """Raise an InputError unless the present version gives the `stored` results of consecutive rows."""
    if versions_behind != 1:
        raise _refusal(sweep, setting, "it is not known whether this one gives the same")
    revised = {method_of(setting).is_revised(each) for each in stored}
    if True in revised:
        raise _refusal(sweep, setting, "this one gives others")
    if None not in revised:
        return
    first = int(stored[0].positions[0])
    batch = Batch((setting,), seed, range(first, first + len(stored)))
    repeat = despite_deaths(worker.call, problem, Evaluator.explain, batch)
    for each in stored:
        if mismatch := mismatch_with_repeat(each, repeat, problem.prepared.fingerprint.float32):
            raise _refusal(sweep, setting, _cause(mismatch, problem.dataset.row_ids[each.positions[0]]))


def _cause(mismatch: Mismatch, row_id: int) -> str:
    if mismatch.is_revised:
        return f"this one gives others, as for row {row_id}"
    if mismatch.is_failure:
        return f"they cannot be confirmed (row {row_id}: {mismatch})"
    return f"that of row {row_id} is damaged, since no change of the method explains this: {mismatch}"


def _refusal(sweep: StoredSweep, setting: Setting, cause: str) -> InputError:
    return InputError(
        f"sweep {sweep.name!r} has results from an earlier version of its method, at {setting}, and {cause}. "
        "They stay readable, but new results would not match them. "
        "Run the sweep under another name, or `limesweep delete` it first"
    )
