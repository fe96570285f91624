"""Calling a model that might crash, in a worker, so that a crash fails only the inputs that caused it."""

import pickle
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from limesweep.errors import LimesweepError
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.models.probes import N_FIRST
from limesweep.models.user_code import pickle_with_code
from limesweep.problem.parts import Key, Part
from limesweep.problem.predictor import ModelError, Predictor
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.problem import Problem
from limesweep.records import CrashScore, Floats
from limesweep.running.workers.protocol import Result, Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store.queue.leases import MAX_ATTEMPTS

# A model is given up once it has crashed on so many, before any has worked.
_HOPELESS_PROBES = 6
_HOPELESS_ROWS = 10


class ThisProcess:
    """Stands in for a worker where none is needed, or where no process may be started."""

    def call(self, parts: Any, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run `function` on the prepared model or the problem in `parts`, and on further `arguments`."""
        with muted():
            return function(parts.in_this_process, *arguments)


def despite_deaths(call: Callable[..., Result], *arguments: Any) -> Result:
    """Make a worker's `call` with these `arguments`, and again if it dies, as when it is pre-empted."""
    score = 0
    while True:
        try:
            return call(*arguments)
        except WorkerDiedError as death:
            score += death.score
            if score >= MAX_ATTEMPTS * CrashScore.CRASHED:
                raise


def prepare(problem: Problem, settings: Iterable[Setting], worker: Worker) -> Problem:
    """A problem that can explain under further settings.

    Args:
        problem: The problem so far.
        settings: The settings to add.
        worker: Calls the model, if that is needed and it might crash.
    """
    return problem.with_settings(settings, RowScreen(problem.prepared, worker).predict)


def safe_place(model: Model, worker: Worker) -> Worker:
    """Where to call `model`: in the `worker` if it might crash, else in this process."""
    return worker if model.may_crash else ThisProcess()


class RowScreen:
    """Calls a model for `predict_rows`, to which a crash is one more way in which a row can fail.

    Args:
        prepared: The model.
        worker: Calls it, if it might crash.
    """

    def __init__(self, prepared: PreparedModel, worker: Worker) -> None:
        self._prepared = prepared
        self._worker = safe_place(prepared.model, worker)
        self._is_checked = False
        self._has_worked = False
        self._crashed_rows = 0

    def predict(self, rows: Floats, as_given: bool = False) -> Floats:
        """The outputs for `rows`, as `Predictor.predict` gives them for `as_given`.

        An error or a crash is raised as a ModelError.
        """
        self._check_once()
        call = partial(self._worker.call, self._prepared, Predictor.predict, rows, as_given)
        try:
            outputs = call() if len(rows) > 1 else self._call_patiently(call)
        except WorkerDiedError as death:
            if len(rows) == 1:
                self._crashed_rows += 1
            if self._crashed_rows >= _HOPELESS_ROWS and not self._has_worked:
                raise LimesweepError(f"the model fails on every row tried: {death}") from None
            raise ModelError(str(death)) from None
        self._has_worked = True
        return outputs

    def _call_patiently(self, call: Callable[[], Floats]) -> Floats:
        """A row that fails here fails all of its jobs, so it gets as many attempts as a job would."""
        for _ in range(MAX_ATTEMPTS - 1):
            try:
                return despite_deaths(call)
            except ModelError:
                continue
        return despite_deaths(call)

    def _check_once(self) -> None:
        if self._is_checked:
            return
        try:
            despite_deaths(self._worker.call, self._prepared, Predictor.check)
        except WorkerDiedError as death:
            raise LimesweepError(f"the model fails on the probe samples: {death}") from None
        self._is_checked = True


class _UnexaminedModel:
    """A model that has no fingerprint yet, as a worker fetches it."""

    def __init__(self, model: Model) -> None:
        self.key = Key(uuid.uuid4().hex)
        self._model = model

    def pack(self, part: Part, *, remote: bool) -> bytes:
        """The only `part` is the model. A worker that is `remote` gets its code too."""
        return self._model.portable(remote)


class WorkerScreen:
    """Tries a new model in a `worker`, since it might crash its process."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def survivable(self, model: Model, probes: Floats) -> Floats:
        """The `probes` on which the `model` doesn't crash, so that this process may call it on them."""
        try_out = partial(self._worker.call, _UnexaminedModel(model), Predictor.try_out)
        try:
            try_out(probes)
        except WorkerDiedError:
            return _survivable_one_by_one(try_out, probes[:N_FIRST])  # each crash costs a new process
        return probes

    def run(self, model: Model, trial: Callable[[Model], Any]) -> Any:
        """What a `trial` gives for the `model` in the worker, or None if the model crashes."""
        try:
            return despite_deaths(self._worker.call, _UnexaminedModel(model), _tried, pickle_with_code(trial))
        except WorkerDiedError:
            return None


def _tried(predictor: Predictor, trial: bytes) -> Any:
    return pickle.loads(trial)(predictor.model)


def _survivable_one_by_one(try_out: Callable[[Floats], None], probes: Floats) -> Floats:
    kept: list[int] = []
    for number in range(len(probes)):
        try:
            try_out(probes[number : number + 1])
        except WorkerDiedError as death:
            if not kept and number + 1 == _HOPELESS_PROBES:
                raise LimesweepError(f"the model fails on the probe samples: {death}") from None
        else:
            kept.append(number)
    return probes[kept]
