"""Trying a new model's probes in a worker, before the command's own process calls it on them."""

import uuid

from limesweep.errors import LimesweepError
from limesweep.models.model import Model
from limesweep.models.probes import N_FIRST
from limesweep.records import Floats
from limesweep.running.workers.pool import Worker, WorkerDiedError

_HOPELESS = 6  # probes that crash before any has worked


class _OnlyModel:
    def __init__(self, model: Model) -> None:
        self.key, self._model = uuid.uuid4().hex, model

    def pack(self, name: str, *, remote: bool) -> bytes:
        return self._model.portable(remote)


def survivable_probes(worker: Worker, model: Model, probes: Floats) -> Floats:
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
        elif not kept and number + 1 == _HOPELESS:
            raise LimesweepError(f"the model fails on the probe samples: {death}")
    return probes[kept]
