"""One of stock lime's explainers, taken through the rows of a batch."""

import copy
import pickle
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
    """What lime returned, and the neighbourhood that it fitted.

    Attributes:
        ranking: The weights by feature, in order of rank.
        diagnostics: The figures of the local fit, in the order of DIAGNOSTICS.
        design: (samples, features) What the surrogate saw.
        outputs: (samples,) The model's outputs for the explained label.
        kernel_weights: (samples,) The samples' weights.
        largest_output: The size of the largest output, for any label.
    """

    ranking: dict[int, float]
    diagnostics: tuple[float, ...]
    design: Floats
    outputs: Floats
    kernel_weights: Floats
    largest_output: float


class StockError(Exception):
    """Stock lime or the model failed on a row. The message says why."""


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
        """Make `explainer` take the latest samples wherever it would draw the same ones again."""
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
    """One of lime's explainers, taken through the rows of a batch.

    Call `start`, and then `explain` for each of the batch's positions in turn.

    Args:
        explainers: Stock lime's explainers for the data.
        setting: The options with which to explain.
        rows: The rows that the positions refer to.
        predict: The model.
    """

    def __init__(
        self, explainers: StockExplainers, setting: LimeSetting, rows: Rows, predict: Predict
    ) -> None:
        self.explainers, self.rows, self.predict = explainers, rows, predict
        self.setting = setting
        self.explainer = explainers.explainer(setting, row_has_gaps=rows.have_gaps)

    def start(self, batch: Batch) -> None:
        """Set the random state as it is before the first row of `batch`."""
        random_state = self.explainer.random_state
        self._first_state = self.explainers.first_state(self.setting.discretizer, batch.seed)
        random_state.set_state(self._first_state)
        if self.rows.seeding == "sequential":
            for position in streams.resume(random_state, batch):
                self._skip(position)

    def explain(self, position: int) -> StockExplanation:
        """Lime's explanation of the row at `position`. Raises a StockError if there is none."""
        if self.rows.seeding == "per_row":
            self.explainer.random_state.set_state(self._first_state)
        if position in self.rows.errors:
            self._skip(position)
            raise StockError(self.rows.errors[position])
        try:
            return self._explain_row(position)
        except Exception as error:
            raise StockError(describe(error)) from error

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
