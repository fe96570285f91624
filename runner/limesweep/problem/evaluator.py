"""Explaining a problem's rows, in a worker or in the user's own process."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from limesweep.errors import quietly
from limesweep.methods import METHODS, method_of
from limesweep.methods.comparing import Mismatch, mismatch_with_repeat
from limesweep.methods.protocol import Oracle, PreparedMethod, Rows
from limesweep.models.fingerprint import SAME_ARITHMETIC
from limesweep.problem.parts import Data, Fetch, MethodPart
from limesweep.problem.predictor import KERNEL_DIFFERS, Predictor, outputs_of
from limesweep.records import Batch, Explanations, Floats, Outcome, Predict
from limesweep.settings import FAST_ENGINE, ORACLE_ENGINE, EngineName

_log = logging.getLogger(__name__)


class Evaluator:
    """A problem in the process that explains it.

    Each part is fetched when it is first needed, so a worker that scores trees with the kernel never loads
    the model, the training data, scikit-learn or lime.

    Args:
        predictor: The problem's model, in this process.
        fetch: Gives the problem's rows and its prepared methods.
    """

    def __init__(self, predictor: Predictor, fetch: Fetch) -> None:
        self.predictor = predictor
        self._part = cache(fetch)

    def get_ready(self, methods: Iterable[MethodPart]) -> None:
        """Fetch and check all that explaining with these `methods` needs."""
        for part in methods:
            self._inputs(part)

    def explain(self, batch: Batch, engine: EngineName = FAST_ENGINE) -> Outcome:
        """Compute the jobs of `batch` under `engine`."""
        method, rows, predict = self._inputs(MethodPart.that_explains(batch.settings[0], engine))
        return method.explain(batch, rows, predict)

    def predict(self, samples: Floats) -> Floats:
        """The outputs for `samples` of real cells, by the kernel if it can. A failure is a ModelError."""
        if self.predictor.rounds_real_rows:
            return self.predictor.predict(samples, as_given=True)
        return outputs_of(self.kernel or self.predictor.own_predict, samples)

    def mismatch(self, batch: Batch, stored: Explanations) -> Mismatch | None:
        """How `stored`, the result of the one job in `batch`, differs from what is computed now.

        A method's oracle is the judge, if it has one.
        """
        [setting] = batch.settings
        if method_of(setting).oracle is None:
            return self._mismatch_with_repeat(batch, stored, FAST_ENGINE)
        if setting.direction != "any":
            mismatch = self._mismatch_with_repeat(batch, stored, ORACLE_ENGINE)
            if mismatch is None or self._mismatch_with_repeat(batch, stored, FAST_ENGINE):
                return mismatch
            # The two engines may stand on either side of a tie, which only a whole list can show.
            batch = replace(batch, settings=(replace(setting, direction="any"),))
            [stored] = self.explain(batch).explanations
        [mismatches] = self.audit(batch, [stored])
        return mismatches.get(batch.positions.start)

    def audit(self, batch: Batch, explanations: list[Explanations]) -> list[dict[int, Mismatch]]:
        """How the `explanations` under each setting of `batch` differ from their oracle's, by position."""
        oracle: Oracle = self._part(MethodPart(batch.settings[0].method, is_oracle=True))
        rows, float32 = self._part(Data.ROWS), self.predictor.fingerprint.float32
        return oracle.audit(batch, rows, self.predictor.own_predict, explanations, float32)

    @property
    def kernel(self) -> Predict | None:
        """The tree kernel, if it reproduces the model on this host, for the rows too."""
        return None if self._rows_by_kernel is None else self.predictor.kernel

    def _mismatch_with_repeat(
        self, batch: Batch, stored: Explanations, engine: EngineName
    ) -> Mismatch | None:
        return mismatch_with_repeat(stored, self.explain(batch, engine), self.predictor.fingerprint.float32)

    def _inputs(self, part: MethodPart) -> tuple[PreparedMethod, Rows, Predict]:
        """The method, rows and model for `part`. An oracle gets the model itself, as it judges the kernel."""
        if part.name in METHODS and METHODS[part.name].weighs_own_value and self.predictor.rounds_real_rows:
            return self._part(part), self._part(Data.ROWS), self.predictor.predict_as_given
        if not part.is_oracle and self._rows_by_kernel and self.predictor.kernel:
            return self._part(part), self._rows_by_kernel, self.predictor.kernel
        return self._part(part), self._part(Data.ROWS), self.predictor.own_predict

    @cached_property
    def _rows_by_kernel(self) -> Rows | None:
        """The rows with the tree kernel's outputs, or None if those are not the model's.

        They replace the model's, so that an Explainer needs only the kernel to get a sweep's very bits.
        """
        kernel = self.predictor.kernel
        if kernel is None:
            return None
        rows: Rows = self._part(Data.ROWS)
        outputs, known = rows.outputs.copy(), np.isfinite(rows.outputs)
        try:
            with quietly(), np.errstate(all="ignore"):
                outputs[known] = kernel(rows.values[known])[np.arange(known.sum()), rows.labels[known]]
                agrees = not self.predictor.fingerprint.excess(outputs, rows.outputs, SAME_ARITHMETIC)
        except ValueError:  # the kernel refuses a missing cell that the model took
            agrees = False
        if not agrees:
            _log.info(KERNEL_DIFFERS)
            return None
        _log.info("The tree kernel gives the model's outputs for the probes, categories and rows")
        return replace(rows, outputs=outputs)
