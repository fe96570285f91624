"""Telling whether a model or a user's method still gives what a sweep has stored."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from limesweep.errors import InputError
from limesweep.methods import setting_from_columns, setting_to_columns
from limesweep.methods.lime.audit import STOCK_FAILED
from limesweep.problem.audit import FAILS_NOW, difference
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Outcome
from limesweep.running.screening import despite_deaths, prepare
from limesweep.running.verify import recomputed_difference
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store import sweeps
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import done_job
from limesweep.store.queue.status import Series, series_progress
from limesweep.store.sweeps import StoredSweep

_FINGERPRINT_BLOB = "fingerprint "  # and then the method's name
_FINGERPRINT_FIELDS = ("features", "weights", "quality")
_SERIES_TRIED, _OPTIONS_TRIED = 3, 8  # of each method


def fingerprint_blobs(problem: Problem, worker: Worker, setting: Setting, seed: int) -> dict[str, bytes]:
    """All of a function's weights for one row, if it gives any. They stand for it until it has results.

    A function that ignores its seed is refused, since it could not be resumed or verified.
    """
    whole = replace(setting, direction="any", num_features=len(problem.dataset.columns))
    batch = Batch((whole,), seed, problem.rows.first_positions()[:1])
    try:
        first, second = (despite_deaths(worker.call, problem, "explain", batch) for _ in range(2))
    except WorkerDiedError:
        return {}
    if first.errors[0]:
        return {}
    [lists] = first.explanations
    if _is_change(found := difference(lists, second, problem.fingerprint.float32)):
        raise InputError(
            f"method: {setting.method} gave two explanations for one row and seed ({found}). "
            "Take all of its random numbers from `seed`."
        )
    arrays = [getattr(lists, name).tolist() for name in _FINGERPRINT_FIELDS]
    content = json.dumps([setting_to_columns(whole), seed, batch.positions.start, *arrays])
    return {_FINGERPRINT_BLOB + setting.method: content.encode()}


def recognise(
    database: Database, sweep: StoredSweep, problem: Problem, worker: Worker, methods: Collection[str]
) -> set[str]:
    """Refuse a model or a function that would not give what is stored. Returns the methods that have any."""
    if not methods:
        return set()
    done = [each for each in database.read(series_progress, sweep.id) if each.done]
    settings = database.read(sweeps.read_settings, sweep.id)
    fingerprints = database.read(sweeps.read_prefixed_blobs, sweep.id, _FINGERPRINT_BLOB)

    def refuse_if_changed(method: str, found: str | None) -> None:
        if _is_change(found):
            what = "model" if method == "lime" else f"model or method than {method}"
            raise sweeps.differs(sweep, f"another {what}: a stored explanation changes ({found})")

    known = set()
    for method in methods:
        if fingerprint := fingerprints.get(_FINGERPRINT_BLOB + method):
            known.add(method)
            with suppress(WorkerDiedError):
                refuse_if_changed(method, _fingerprint_difference(problem, worker, fingerprint))
        own = [each for each in done if settings[each.setting_id].method == method]
        for number, series in enumerate(_most_telling(own, settings)):
            known.add(method)
            setting = settings[series.setting_id]
            batch, stored = database.read(done_job, series, setting, number % series.done)
            if batch.positions.stop > len(problem.dataset.rows):
                continue  # another command has just added that row
            prepare(problem, [setting], worker)
            with suppress(WorkerDiedError):
                again = despite_deaths(worker.call, problem, "explain", batch)
                found = difference(stored, again, problem.fingerprint.float32)
                if found and method == "lime":
                    found = recomputed_difference(worker, problem, batch, stored)
                refuse_if_changed(method, found)
    return known


def _most_telling(series: Sequence[Series], settings: dict[int, Setting]) -> list[Series]:
    """The widest kernel lets the most samples count, and each of a function's options may run other code."""
    widest = sorted(series, key=lambda each: settings[each.setting_id].get("kernel_width") or 0, reverse=True)
    by_options = {settings[each.setting_id].get("options"): each for each in reversed(widest)}
    return list(dict.fromkeys([*widest[:_SERIES_TRIED], *list(by_options.values())[:_OPTIONS_TRIED]]))


def _fingerprint_difference(problem: Problem, worker: Worker, fingerprint: bytes) -> str | None:
    keys, seed, position, *arrays = json.loads(fingerprint)
    if position >= len(problem.dataset.rows):
        return None  # another command has just added that row
    batch = Batch((setting_from_columns(keys),), seed, range(position, position + 1))
    prepare(problem, (), worker)
    again: Outcome = despite_deaths(worker.call, problem, "explain", batch)
    stored = replace(
        again.explanations[0], **dict(zip(_FINGERPRINT_FIELDS, map(np.array, arrays), strict=True))
    )
    return difference(stored, again, problem.fingerprint.float32)


def _is_change(found: str | None) -> bool:
    """Failing is not: the jobs will say so, and can be retried."""
    return found is not None and not found.startswith((FAILS_NOW, STOCK_FAILED))
