"""The `lime` engine: one call of stock lime for each job."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Ridge

from limesweep.errors import describe
from limesweep.methods.collect import Collector, finite_outputs, outcome_of
from limesweep.methods.lime import streams
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.records import Batch, Floats, Outcome, Predict
from limesweep.settings import Setting


@dataclass(frozen=True)
class StockExplanation:
    """What lime returned, and the neighbourhood that it fitted."""

    ranking: dict[int, float]  # weights by feature, in order of rank
    diagnostics: tuple[float, ...]
    design: Floats  # (samples, features)
    outputs: Floats  # (samples,) for the explained label
    kernel_weights: Floats  # (samples,)
    largest_output: float  # for any label


class _SamplesDrawnError(Exception):
    """Stops lime once it has drawn its samples."""


class StockEngine:
    def __init__(self, statistics: LimeStatistics, rows: Rows, predict: Predict) -> None:
        self.statistics, self.rows, self.predict = statistics, rows, predict

    def explain(self, batch: Batch) -> Outcome:
        started = time.perf_counter()
        collectors = []
        for setting in batch.settings:
            explainer = self.statistics.explainer(setting)
            collectors.append(collector := Collector(setting, self.rows.values.shape[1], batch.positions))
            for position, result in self.each_row(explainer, setting, batch):
                if isinstance(result, str):
                    collector.errors[position] = result
                    continue
                into, length = collector.slots(range(position, position + 1)), len(result.ranking)
                into.features[0, :length] = list(result.ranking)
                into.weights[0, :length] = list(result.ranking.values())
                into.lengths[0], into.diagnostics[0] = length, result.diagnostics
                into.largest_outputs[0] = np.abs(result.outputs).max()
        sequential = self.rows.seeding == "sequential"
        checkpoint = streams.save(explainer.random_state, batch.positions.stop) if sequential else None
        return outcome_of("lime", collectors, checkpoint, started)

    def each_row(
        self, explainer: LimeTabularExplainer, setting: Setting, batch: Batch
    ) -> Iterator[tuple[int, StockExplanation | str]]:
        """Each position with its explanation, or with the error that prevented one."""
        first_state = self.statistics.first_state(setting.discretizer, batch.seed)
        explainer.random_state.set_state(first_state)
        if self.rows.seeding == "sequential":
            for position in streams.resume(explainer.random_state, batch):
                self._draw(explainer, setting, position)
        for position in batch.positions:
            if self.rows.seeding == "per_row":
                explainer.random_state.set_state(first_state)
            result: StockExplanation | str
            if position in self.rows.errors:
                self._draw(explainer, setting, position)
                result = self.rows.errors[position]
            else:
                try:
                    result = self._explain_row(explainer, setting, position)
                except Exception as error:
                    result = describe(error)
            yield position, result

    def first_samples(self, setting: Setting) -> Floats:
        explainer = self.statistics.explainer(setting)
        explainer.random_state.seed(0)
        return self._draw(explainer, setting, 0)

    def _draw(self, explainer: LimeTabularExplainer, setting: Setting, position: int) -> Floats:
        """The samples for one row, which moves the explainer on as explaining the row would."""
        drawn = []

        def keep(samples: Floats) -> Floats:
            drawn.append(samples)
            raise _SamplesDrawnError

        with suppress(_SamplesDrawnError):
            self._call_lime(explainer, setting, position, keep)
        return drawn[0]

    def _explain_row(
        self, explainer: LimeTabularExplainer, setting: Setting, position: int
    ) -> StockExplanation:
        # Lime doesn't return its neighbourhood, so look at what it hands to its fitting step.
        seen: list[Any] = []

        def watch(*arguments: Any, **options: Any) -> Any:
            seen.extend(arguments)
            return type(explainer.base).explain_instance_with_data(explainer.base, *arguments, **options)

        explainer.base.explain_instance_with_data = watch
        explanation = self._call_lime(explainer, setting, position, self.predict)
        design, outputs, distances, label = seen[:4]
        weights = explainer.base.kernel_fn(distances)
        # Under label 0, a regression's signs are flipped.
        key = 1 if self.statistics.task == "regression" else label
        return StockExplanation(
            ranking={int(feature): float(weight) for feature, weight in explanation.as_map()[key]},
            diagnostics=(
                explanation.intercept[key],
                explanation.score,
                explanation.local_pred[0],
                weights[1:].sum(),
                weights.sum() ** 2 / (weights**2).sum(),
            ),
            design=design,
            outputs=outputs[:, label],
            kernel_weights=weights,
            largest_output=np.abs(outputs).max(),
        )

    def _call_lime(
        self, explainer: LimeTabularExplainer, setting: Setting, position: int, predict: Predict
    ) -> Any:
        row = self.rows.values[position]

        def outputs(samples: Floats) -> Floats:
            samples[0] = row  # with its missing cells, which stood at the mean for the distances
            predicted = finite_outputs(predict, samples)
            return predicted[:, 0] if self.statistics.task == "regression" else predicted

        with warnings.catch_warnings(action="ignore"):  # singular matrices, under narrow kernels
            return explainer.explain_instance(
                row if explainer.discretizer else np.where(np.isnan(row), explainer.scaler.mean_, row),
                outputs,
                labels=(self.rows.labels[position],),
                num_features=setting.num_features,
                num_samples=setting.num_samples,
                distance_metric=setting.distance_metric,
                model_regressor=Ridge(alpha=setting.ridge_alpha),
            )
