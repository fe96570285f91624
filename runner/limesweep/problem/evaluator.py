"""Everything that calls the model: in a worker, or in the parent for a model that cannot crash it.

An evaluator fetches each part when it first needs it, and imports the engines as late, so a worker that
scores trees with the kernel never loads the model, the training data, scikit-learn or lime.
"""

import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from limesweep.errors import InputError, LimesweepError, describe
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.records import Batch, Floats, Outcome, Predict
from limesweep.settings import Discretizer, EngineName

if TYPE_CHECKING:
    from limesweep.methods.distribution import SamplingDistribution
    from limesweep.methods.lime.fast import FastEngine
    from limesweep.methods.lime.stock import StockEngine
    from limesweep.trees.forest import Forest


@dataclass(frozen=True)
class FastPart:
    distributions: dict[Discretizer, "SamplingDistribution"]
    forest: "Forest | None"
    trial: ModelFingerprint | None  # lime's samples and the model's outputs, for the forest to reproduce


def unpack(name: str, packed: bytes) -> Any:
    """Parts come from the command that started this worker, never from the database."""
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise InputError(f"a worker could not load the {name}: {describe(error)}") from None


class Evaluator:
    def __init__(self, fetch: Callable[[str], Any]) -> None:
        self._part = cache(fetch)

    def try_out(self, samples: Floats) -> None:
        """Only to see whether the process survives."""
        model = self._part("model")
        with suppress(Exception):
            model.predict(samples)

    def check_model(self) -> None:
        _ = self._predict

    def predict(self, samples: Floats) -> Floats | str:
        """The model's outputs, or its error."""
        predict = self._predict
        try:
            return predict(samples)
        except Exception as error:
            return describe(error)

    def get_ready(self, engines: set[EngineName]) -> None:
        for engine in engines:
            self._engine(engine)

    def explain(self, batch: Batch, engine: EngineName) -> Outcome:
        return self._engine(engine).explain(batch)

    def _engine(self, name: EngineName) -> "FastEngine | StockEngine":
        return self._fast if name == "fast" else self._stock

    @cached_property
    def _predict(self) -> Predict:
        """The model itself, once it has given the stored outputs for the probes on this host."""
        predict: Predict = self._part("model").predict
        probes: ModelFingerprint = self._part("probes")
        if difference := probes.difference(predict):
            raise InputError(
                f"the model on this host is not deterministic, or is not the sweep's: {difference}"
            )
        if error := probes.error(predict):
            raise LimesweepError(f"the model fails on every probe sample: {error}")
        return predict

    @cached_property
    def _kernel(self) -> Predict | None:
        """The tree kernel, where it reproduces the model on this host."""
        part: FastPart = self._part("fast")
        if part.forest is None or part.trial is None:
            return None
        from limesweep.trees.scorer import TreeScorer

        scorer = TreeScorer(part.forest)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return scorer if part.trial.reproduced_by(scorer) else None

    @cached_property
    def _fast(self) -> "FastEngine":
        from limesweep.methods.lime.fast import FastEngine

        return FastEngine(self._part("fast").distributions, self._part("rows"), self._kernel or self._predict)

    @cached_property
    def _stock(self) -> "StockEngine":
        from limesweep.methods.lime.stock import StockEngine

        return StockEngine(self._part("statistics"), self._part("rows"), self._predict)
