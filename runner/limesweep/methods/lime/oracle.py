"""Stock lime as the oracle of the method `lime`."""

import time
from typing import Any

import numpy as np

from limesweep.methods.collect import Collector, Slots, outcome_of
from limesweep.methods.comparing import Mismatch
from limesweep.methods.lime import streams
from limesweep.methods.lime.audit import audit_row
from limesweep.methods.lime.explainers import StockExplainers
from limesweep.methods.lime.setting import lime_settings
from limesweep.methods.lime.stock import SharedDraws, StockError, StockExplanation, StockRun
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.records import Batch, Explanations, Floats, Outcome, Predict
from limesweep.settings import ORACLE_ENGINE


class StockOracle:
    """Explains by calling lime itself. It is the oracle for the fast engine, and can stand in for it.

    Args:
        statistics: Holds the training data, from which lime learns for itself.
    """

    def __init__(self, statistics: LimeStatistics) -> None:
        self.explainers = StockExplainers(statistics)

    def __reduce__(self) -> tuple[Any, ...]:
        return StockOracle, (self.explainers.statistics,)  # lime's explainers cannot be pickled

    def explain(self, batch: Batch, rows: Rows, predict: Predict) -> Outcome:
        started = time.perf_counter()
        collectors, errors = [], []
        for setting in lime_settings(batch):
            collector = Collector(setting, rows.values.shape[1], batch.positions)
            failed = {}
            run = StockRun(self.explainers, setting, rows, predict)
            run.start(batch)
            for position in batch.positions:
                try:
                    _write(run.explain(position), collector.slots(range(position, position + 1)))
                except StockError as error:
                    failed[position] = str(error)
            collectors.append(collector)
            errors.append(failed)
        sequential = rows.seeding == "sequential"
        checkpoint = streams.save(run.explainer.random_state, batch.positions.stop) if sequential else None
        return outcome_of(ORACLE_ENGINE, collectors, errors, checkpoint, started)

    def audit(
        self, batch: Batch, rows: Rows, predict: Predict, explanations: list[Explanations], float32: bool
    ) -> list[dict[int, Mismatch]]:
        latest: list[Floats] = []

        def predict_once(samples: Floats) -> Floats:
            """Settings in a batch draw the same samples, and the model is most of lime's time."""
            if not latest or not np.array_equal(latest[0], samples, equal_nan=True):
                latest[:] = samples.copy(), predict(samples)
            return latest[1]

        runs = [StockRun(self.explainers, setting, rows, predict_once) for setting in lime_settings(batch)]
        draws = SharedDraws()
        for run in runs:
            draws.attach(run.explainer)
            run.start(batch)
        differences: list[dict[int, Mismatch]] = [{} for _ in batch.settings]
        for position in batch.positions:
            for run, given, found in zip(runs, explanations, differences, strict=True):
                if mismatch := audit_row(run, position, given, float32):
                    found[position] = mismatch
        return differences


def _write(explanation: StockExplanation, into: Slots) -> None:
    """Fill the slots of one row."""
    length = len(explanation.ranking)
    into.lengths[0] = length
    into.features[0, :length] = list(explanation.ranking)
    into.weights[0, :length] = list(explanation.ranking.values())
    into.diagnostics[0] = explanation.diagnostics
    into.largest_outputs[0] = np.abs(explanation.outputs).max()
