"""Calling a model that might crash, in a worker."""

import uuid
from collections.abc import Callable, Iterable
from typing import Any

from limesweep.errors import LimesweepError
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.models.probes import N_FIRST
from limesweep.problem.problem import Problem
from limesweep.records import CrashScore, Floats
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.settings import Setting
from limesweep.store.queue.leases import MAX_ATTEMPTS

_HOPELESS_PROBES, _HOPELESS_ROWS = 6, 10  # that crash before any has worked


def despite_deaths(call: Callable[..., Any], *arguments: Any) -> Any:
    """Repeat a call whose worker dies, since it may only have been pre-empted."""
    score = 0
    while True:
        try:
            return call(*arguments)
        except WorkerDiedError as death:
            if (score := score + death.score) >= MAX_ATTEMPTS * CrashScore.CRASHED:
                raise


def prepare(problem: Problem, settings: Iterable[Setting], worker: Worker) -> None:
    problem.prepare(settings, GuardedModel(problem, worker).try_predict)


class ThisProcess:
    """Stands in for a worker where no process may be started."""

    def call(self, parts: Any, method: str, *arguments: Any) -> Any:
        with muted():
            return getattr(parts.evaluator, method)(*arguments)


class GuardedModel:
    """A problem's model. Unless it is only libraries' code, it is called in a worker, which it may crash."""

    def __init__(self, problem: Problem, worker: Worker) -> None:
        self._problem, self._worker = problem, worker if problem.model.may_crash else ThisProcess()
        self._is_checked = self._has_worked = False
        self._crashes = 0

    def predict(self, samples: Floats, quickest: bool = False) -> Floats:
        outputs: Floats | str = despite_deaths(self._ask, "predict", samples, quickest)
        if isinstance(outputs, str):
            raise LimesweepError(outputs)
        return outputs

    def try_predict(self, rows: Floats) -> Floats | str:
        """The outputs, or the error or crash that prevented them."""
        self._check()
        try:
            outputs: Floats | str = self._ask("predict", rows) if len(rows) > 1 else self._insist(rows)
        except WorkerDiedError as death:
            self._crashes += len(rows) == 1
            if self._crashes >= _HOPELESS_ROWS and not self._has_worked:
                raise LimesweepError(f"the model fails on every row tried: {death}") from None
            return str(death)
        self._has_worked |= not isinstance(outputs, str)
        return outputs

    def _insist(self, row: Floats) -> Floats | str:
        """A row that fails here fails all of its jobs, so it gets as many attempts as a job would."""
        for _ in range(MAX_ATTEMPTS):
            outputs: Floats | str = despite_deaths(self._ask, "predict", row)
            if not isinstance(outputs, str):
                break
        return outputs

    def _check(self) -> None:
        if not self._is_checked:
            try:
                despite_deaths(self._ask, "check_model")
            except WorkerDiedError as death:
                raise LimesweepError(f"the model fails on the probe samples: {death}") from None
            self._is_checked = True

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._worker.call(self._problem, method, *arguments)


class _OnlyModel:
    def __init__(self, model: Model) -> None:
        self.key, self._model = uuid.uuid4().hex, model

    def pack(self, name: str, *, remote: bool) -> bytes:
        return self._model.portable(remote)


def survivable_probes(worker: Worker, model: Model, probes: Floats) -> Floats:
    """Tried in a worker, before this process calls a new model on them."""
    parts = _OnlyModel(model)

    def death_on(samples: Floats) -> WorkerDiedError | None:
        try:
            worker.call(parts, "try_out", samples)
        except WorkerDiedError as death:
            return death
        return None

    if death_on(probes) is None:
        return probes
    probes, kept = probes[:N_FIRST], []  # each crash costs a new process, so the rest are given up
    for number in range(len(probes)):
        if (death := death_on(probes[number : number + 1])) is None:
            kept.append(number)
        elif not kept and number + 1 == _HOPELESS_PROBES:
            raise LimesweepError(f"the model fails on the probe samples: {death}")
    return probes[kept]
