"""Telling whether a model or a user's method still gives what a sweep has stored."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limesweep.errors import InputError
from limesweep.methods import method_of, setting_from_columns, setting_to_columns
from limesweep.methods.comparing import Mismatch, mismatch_with_repeat
from limesweep.problem.evaluator import Evaluator
from limesweep.problem.problem import Problem
from limesweep.records import DIAGNOSTICS, Batch, Explanations
from limesweep.running.screening import despite_deaths, prepare
from limesweep.running.verify import recomputed_mismatch
from limesweep.running.workers.protocol import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import done_job
from limesweep.store.queue.status import Series, series_progress
from limesweep.store.sweeps import StoredSweep

_FIRST_RESULT_BLOB = "fingerprint "  # and then the method's name
# Of each method:
_SERIES_TRIED = 3
_OPTIONS_TRIED = 8


class _StoredResult(NamedTuple):
    batch: Batch  # of one job
    lists: Explanations


def first_result_blobs(problem: Problem, worker: Worker, setting: Setting, seed: int) -> dict[str, bytes]:
    """All of a function's weights for one row, if it gives any. They stand for it until it has results.

    A function that ignores its seed is refused, since it could not be resumed or verified.

    Args:
        problem: The model, the rows and the function.
        worker: Calls the function.
        setting: One of the function's settings.
        seed: One of the sweep's seeds.
    """
    whole = replace(setting, direction="any", num_features=len(problem.dataset.columns))
    batch = Batch((whole,), seed, problem.rows.first_positions()[:1])
    try:
        first = despite_deaths(worker.call, problem, Evaluator.explain, batch)
        second = despite_deaths(worker.call, problem, Evaluator.explain, batch)
    except WorkerDiedError:
        return {}
    if first.errors[0]:
        return {}
    [lists] = first.explanations
    mismatch = mismatch_with_repeat(lists, second, problem.prepared.fingerprint.float32)
    if mismatch and not mismatch.is_failure:
        raise InputError(
            f"method: {setting.method} gave two explanations for one row and seed ({mismatch}). "
            "Take all of its random numbers from `seed`."
        )
    arrays = [lists.features.tolist(), lists.weights.tolist(), lists.quality.tolist()]
    content = json.dumps([setting_to_columns(whole), seed, batch.positions.start, *arrays])
    return {_FIRST_RESULT_BLOB + setting.method: content.encode()}


def recognise(
    database: Database, sweep: StoredSweep, problem: Problem, worker: Worker, methods: Collection[str]
) -> set[str]:
    """Compute some stored results again, and refuse a model or a function that now gives others.

    Args:
        database: Holds the sweep.
        sweep: The sweep.
        problem: The model and the functions in doubt.
        worker: Computes the results.
        methods: The names of the methods whose results are tried.

    Returns:
        Those of the methods that have any stored result.
    """
    if not methods:
        return set()
    results = _telling_results(database, sweep, methods)
    problem = prepare(problem, [result.batch.settings[0] for result in results], worker)
    for result in results:
        mismatch = _mismatch(problem, worker, result)
        # A failure is no change: the jobs will fail too, and can be retried.
        if mismatch and not mismatch.is_failure:
            [setting] = result.batch.settings
            what = "model" if method_of(setting).is_built_in else f"model or method than {setting.method}"
            raise sweeps.differs(sweep, f"another {what}: a stored explanation changes ({mismatch})")
    return {result.batch.settings[0].method for result in results}


def _telling_results(database: Database, sweep: StoredSweep, methods: Collection[str]) -> list[_StoredResult]:
    done = [each for each in database.read(series_progress, sweep.id) if each.done]
    settings = database.read(sweeps.read_settings, sweep.id)
    first_results = database.read(sweeps.read_prefixed_blobs, sweep.id, _FIRST_RESULT_BLOB)
    results = []
    for method in methods:
        if blob := first_results.get(_FIRST_RESULT_BLOB + method):
            results.append(_read_first_result(blob))
        own = [each for each in done if settings[each.setting_id].method == method]
        for number, series in enumerate(_most_telling(own, settings)):
            batch, lists = database.read(done_job, series, settings[series.setting_id], number % series.done)
            if not method_of(batch.settings[0]).is_revised(lists):
                results.append(_StoredResult(batch, lists))
    return results


def _most_telling(series: Sequence[Series], settings: dict[int, Setting]) -> list[Series]:
    """The widest kernel lets the most samples count, and each of a function's options may run other code."""
    widest = sorted(series, key=lambda each: settings[each.setting_id].get("kernel_width") or 0, reverse=True)
    by_options = {settings[each.setting_id].get("options"): each for each in reversed(widest)}
    return list(dict.fromkeys([*widest[:_SERIES_TRIED], *list(by_options.values())[:_OPTIONS_TRIED]]))


def _read_first_result(blob: bytes) -> _StoredResult:
    columns, seed, position, features, weights, quality = json.loads(blob)
    lists = Explanations(
        positions=np.array([position]),
        lengths=np.array([np.count_nonzero(weights)]),  # an earlier version listed zeros too, and last
        features=np.array(features, np.int64),
        weights=np.array(weights),
        diagnostics=np.full((1, len(DIAGNOSTICS)), np.nan),
        quality=np.array(quality),
    )
    return _StoredResult(Batch((setting_from_columns(columns),), seed, range(position, position + 1)), lists)


def _mismatch(problem: Problem, worker: Worker, result: _StoredResult) -> Mismatch | None:
    batch, stored = result
    if batch.positions.stop > len(problem.rows.values):
        return None  # another command has just added that row
    try:
        repeat = despite_deaths(worker.call, problem, Evaluator.explain, batch)
    except WorkerDiedError as death:
        return Mismatch.failure(death)
    mismatch = mismatch_with_repeat(stored, repeat, problem.prepared.fingerprint.float32)
    if mismatch and method_of(batch.settings[0]).oracle:  # which is slower, but allows for ties
        return recomputed_mismatch(worker, problem, batch, stored)
    return mismatch
