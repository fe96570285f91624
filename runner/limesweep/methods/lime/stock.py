"""One of stock lime's explainers, taken through the rows of a batch."""

import copy
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from limesweep.errors import describe, quietly
from limesweep.methods.collect import finite_outputs
from limesweep.methods.lime import streams
from limesweep.methods.lime.explainers import StockExplainers
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.protocol import Rows
from limesweep.records import Batch, Floats, Predict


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


class SharedDraws:
    """Lets explainers of one draw reuse the samples that lime drew last, for the same random state and row.

    Drawing is most of lime's own time.
    """

    _METHOD = "_LimeTabularExplainer__data_inverse"

    def __init__(self) -> None:
        self._key: bytes | None = None

    def attach(self, explainer: Any) -> None:
        draw, random_state = getattr(copy.copy(explainer), self._METHOD), explainer.random_state
        around_row = explainer.sample_around_instance

        def draw_once(*arguments: Any) -> tuple[Floats, ...]:
            key = pickle.dumps((random_state.get_state(), around_row, arguments))
            if key != self._key:
                self._key, self._tables, self._state_after = key, draw(*arguments), random_state.get_state()
            random_state.set_state(self._state_after)
            design, samples = self._tables
            return design, samples.copy()  # only these are written to

        setattr(explainer, self._METHOD, draw_once)


class StockRun:
    """One of lime's explainers, taken through the rows of a batch."""

    def __init__(
        self, explainers: StockExplainers, setting: LimeSetting, rows: Rows, predict: Predict
    ) -> None:
        self.explainers, self.rows, self.predict = explainers, rows, predict
        self.setting = setting
        self.explainer = explainers.explainer(setting, row_has_gaps=rows.have_gaps)

    def each_row(self, batch: Batch) -> Iterator[tuple[int, StockExplanation | str]]:
        """Each position with its explanation, or with the error that prevented one."""
        random_state = self.explainer.random_state
        random_state.set_state(
            first_state := self.explainers.first_state(self.setting.discretizer, batch.seed)
        )
        if self.rows.seeding == "sequential":
            for position in streams.resume(random_state, batch):
                self._skip(position)
        for position in batch.positions:
            if self.rows.seeding == "per_row":
                random_state.set_state(first_state)
            yield position, self._result(position)

    def _result(self, position: int) -> StockExplanation | str:
        if position in self.rows.errors:
            self._skip(position)
            return self.rows.errors[position]
        try:
            return self._explain_row(position)
        except Exception as error:
            return describe(error)

    def _skip(self, position: int) -> None:
        """Move the random state on, as explaining the row would."""

        def stop(_samples: Floats) -> Floats:
            raise _SamplesDrawnError

        with suppress(_SamplesDrawnError):
            self._call_lime(position, stop)

    def _explain_row(self, position: int) -> StockExplanation:
        explainer = self.explainer
        # Lime doesn't return its neighbourhood, so look at what it hands to its fitting step.
        seen: list[Any] = []

        def watch(*arguments: Any, **options: Any) -> Any:
            seen.extend(arguments)
            return type(explainer.base).explain_instance_with_data(explainer.base, *arguments, **options)

        explainer.base.explain_instance_with_data = watch
        explanation = self._call_lime(position, self.predict)
        design, outputs, distances, label = seen[:4]
        seen.clear()  # the explainer outlives this row
        weights = explainer.base.kernel_fn(distances)
        # Under label 0, a regression's signs are flipped.
        key = 1 if explainer.mode == "regression" else label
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

    def _call_lime(self, position: int, predict: Predict) -> Any:
        explainer, setting, row = self.explainer, self.setting, self.rows.values[position]

        def outputs(samples: Floats) -> Floats:
            samples[0] = row  # with its missing cells, which stood at the mean for the distances
            predicted = finite_outputs(predict, samples)
            return predicted[:, 0] if explainer.mode == "regression" else predicted

        with quietly():  # singular matrices, under narrow kernels
            return explainer.explain_instance(
                row if explainer.discretizer else np.where(np.isnan(row), explainer.scaler.mean_, row),
                outputs,
                labels=(self.rows.labels[position],),
                num_features=setting.num_features,
                num_samples=setting.num_samples,
                distance_metric=setting.distance_metric,
                model_regressor=Ridge(alpha=setting.ridge_alpha),
            )
