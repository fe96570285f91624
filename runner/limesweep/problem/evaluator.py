"""Everything that calls the model, in a worker or in the user's own process.

An evaluator fetches each part when it first needs it, and imports the engines as late, so a worker that
scores trees with the kernel never loads the model, the training data, scikit-learn or lime.
"""

import logging
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from limesweep.errors import InputError, LimesweepError, describe, quietly
from limesweep.methods.protocol import PreparedMethod, Rows
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.problem.audit import difference
from limesweep.records import Batch, Explanations, Floats, Outcome, Predict
from limesweep.settings import EngineName, Setting

_log = logging.getLogger(__name__)
_SAME_ARITHMETIC = 1e-13  # of the largest output


def unpack(name: str, packed: bytes) -> Any:
    """Parts come from the command that started this worker, never from the database."""
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise InputError(f"a worker could not load the {name}: {describe(error)}") from None


def engine_part(setting: Setting, engine: EngineName) -> str:
    """The name of the part that explains under this setting."""
    return "stock" if setting.method == engine == "lime" else f"method {setting.method}"


class Evaluator:
    """Predicts and explains, from the parts of one Problem. `fetch` gives a part by its name."""

    def __init__(self, fetch: Callable[[str], Any], *, model_is_checked: bool = False) -> None:
        self._part, self._model_is_checked = cache(fetch), model_is_checked

    def try_out(self, samples: Floats) -> None:
        """Only to see whether the process survives."""
        self._part("model").try_out(samples)

    def check_model(self) -> None:
        _ = self._own_predict

    def predict(self, samples: Floats, quickest: bool = False) -> Floats | str:
        """The model's outputs, or its error. They are from its own predict, unless `quickest`."""
        predict = self.quickest_predict if quickest else self._own_predict
        try:
            return predict(samples)
        except Exception as error:
            return describe(error)

    def get_ready(self, engine_parts: Iterable[str]) -> None:
        for name in engine_parts:
            self._engine(name)

    def explain(self, batch: Batch, engine: EngineName = "fast", rows: Rows | None = None) -> Outcome:
        """`rows` are the problem's own, unless others are given."""
        explainer, predict, own_rows = self._engine(engine_part(batch.settings[0], engine))
        return explainer.explain(batch, rows or own_rows, predict)

    def difference(self, batch: Batch, stored: Explanations) -> str | None:
        """How one stored explanation differs from what its method gives now. For lime, that is stock lime."""
        [setting], float32 = batch.settings, self._part("fingerprint").float32
        if setting.method != "lime":
            return difference(stored, self.explain(batch), float32)
        if setting.direction != "any":
            if not (found := difference(stored, self.explain(batch, "lime"), float32)):
                return None
            # Only a whole list can show that the two engines stand on either side of a tie.
            if difference(stored, self.explain(batch), float32):
                return found
            batch = replace(batch, settings=(replace(setting, direction="any"),))
            [stored] = self.explain(batch).explanations
        return self.audit(batch, [stored])[0].get(batch.positions.start)

    def audit(self, batch: Batch, explanations: list[Explanations]) -> list[dict[int, str]]:
        from limesweep.methods.lime.audit import audit

        explainers, float32 = self._part("stock").explainers, self._part("fingerprint").float32
        return audit(explainers, batch, self._part("rows"), self._own_predict, explanations, float32)

    @property
    def quickest_predict(self) -> Predict:
        return self._kernel[0] if self._kernel else self._own_predict

    def _engine(self, name: str) -> tuple[PreparedMethod, Predict, Rows]:
        if name != "stock" and self._kernel:
            return self._part(name), *self._kernel
        return self._part(name), self._own_predict, self._part("rows")

    @cached_property
    def _own_predict(self) -> Predict:
        """The model itself, once it has given the fingerprint's outputs on this host."""
        predict: Predict = self._part("model").predict
        fingerprint: ModelFingerprint = self._part("fingerprint")
        if self._model_is_checked:
            return predict
        if found := fingerprint.difference(predict):
            raise InputError(f"the model on this host is not deterministic, or is not the sweep's: {found}")
        if error := fingerprint.error(predict):
            raise LimesweepError(f"the model fails on every probe sample: {error}")
        return predict

    @cached_property
    def _kernel(self) -> tuple[Predict, Rows] | None:
        """The tree kernel, if it reproduces the model on this host, and the rows with its outputs.

        Those are used in place of the model's, so that a new row needs only the kernel to get the same bits.
        """
        if (trees := self._part("trees")) is None:
            return None
        from limesweep.trees.scorer import TreeScorer

        (forest, trial), rows = trees, self._part("rows")
        scorer, outputs, known = TreeScorer(forest), rows.outputs.copy(), np.isfinite(rows.outputs)
        with quietly(), np.errstate(all="ignore"), suppress(ValueError):
            outputs[known] = scorer(rows.values[known])[np.arange(known.sum()), rows.labels[known]]
            if trial.reproduced_by(scorer) and not trial.excess(outputs, rows.outputs, _SAME_ARITHMETIC):
                _log.info("The tree kernel gives the model's outputs for the probes, categories and rows")
                return scorer, replace(rows, outputs=outputs)
        _log.info("The tree kernel differs from the model on this host, so the model's own predict is used")
        return None
