"""One setting of a problem, made ready for rows that come later."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from limesweep.data.dataset import Column, Dataset
from limesweep.methods import method_of
from limesweep.methods.protocol import PreparedMethod, Rows
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.problem.engine_trial import settings_for_oracle
from limesweep.problem.parts import MethodPart
from limesweep.problem.predictor import Predictor, outputs_of
from limesweep.problem.problem import Problem
from limesweep.problem.rows import RowOutputs, predict_rows
from limesweep.records import Floats, Predict
from limesweep.settings import FAST_ENGINE, ORACLE_ENGINE, Setting


@dataclass(frozen=True, eq=False)
class ServedModel:
    """A model and a prepared method. Its pickle has no training data but what the method keeps.

    Attributes:
        predictor: The model.
        columns: The columns for which its trees were converted.
        uses_kernel: Whether the tree kernel scores it.
        method: The prepared method, which is the oracle if the fast engine has failed its trial.
        label_index: The output that is explained, or None for each row's likeliest class.
        weighs_own_value: Whether the method's samples are made of real cells.
    """

    predictor: Predictor
    columns: tuple[Column, ...]
    uses_kernel: bool
    method: PreparedMethod
    label_index: int | None
    weighs_own_value: bool

    @classmethod
    def of(cls, problem: Problem, setting: Setting, seed: int) -> Self:
        """Try the fast engine and the tree kernel on a problem's rows, as a sweep does, and keep what passes.

        Args:
            problem: It has the setting among its own.
            setting: The setting to serve.
            seed: The seed to serve.
        """
        problem = replace(problem, rows=replace(problem.rows, seeding="per_row"))
        evaluator = problem.in_this_process
        predictor = evaluator.predictor
        with muted():
            differs = settings_for_oracle(problem, [setting], seed, evaluator.explain, evaluator.audit)
            uses_kernel = not differs and evaluator.kernel is not None
        method = problem.part(MethodPart.that_explains(setting, ORACLE_ENGINE if differs else FAST_ENGINE))
        weighs_own_value = method_of(setting).weighs_own_value
        return cls(
            predictor, problem.dataset.columns, uses_kernel, method, problem.label_index, weighs_own_value
        )

    def inputs(self, dataset: Dataset) -> tuple[Rows, Predict, Rows]:
        """The rows of `dataset` and the model for the method, and the rows with their predictions."""
        with muted():
            predict = as_given = self._quickest_predict(dataset.columns)
            if self.predictor.rounds_real_rows:
                as_given = self._own_model(dataset.columns).as_given.predict
        predicted = self._outputs(as_given, dataset).to_explain(dataset.rows, "per_row", self.label_index, {})
        if dataset.columns is not self.columns:
            predicted = replace(predicted, new_categories=self._new_categories(dataset.columns))
        if self.weighs_own_value or predict is as_given:
            return predicted, as_given, predicted
        return self._outputs(predict, dataset).in_place_of(predicted), predict, predicted

    def _outputs(self, predict: Predict, dataset: Dataset) -> RowOutputs:
        return predict_rows(partial(outputs_of, predict), dataset.rows, len(self.predictor.model.classes))

    def _own_model(self, columns: tuple[Column, ...]) -> Model:
        self.predictor.check()
        return (
            self.predictor.model
            if columns is self.columns
            else replace(self.predictor.model, columns=columns)
        )

    def _new_categories(self, columns: tuple[Column, ...]) -> dict[tuple[int, float], str]:
        """By column and code, the text and the value of each category that only `columns` have."""
        return {
            (number, code): repr((column.categories[code], column.values[code : code + 1], column.dtype))
            for number, (column, known) in enumerate(zip(columns, self.columns, strict=True))
            if column.categories is not None
            for code in range(len(known.categories or ()), len(column.categories))
        }

    def _quickest_predict(self, columns: tuple[Column, ...]) -> Predict:
        kernel = self.predictor.kernel if self.uses_kernel else None
        if columns is self.columns:
            return kernel or self.predictor.own_predict
        own_predict = self._own_model(columns).predict
        if kernel is None:
            return own_predict
        return partial(self._predict_with_new_categories, kernel, own_predict)

    def _predict_with_new_categories(
        self, kernel: Predict, own_predict: Predict, samples: Floats, **options: Any
    ) -> Floats:
        """A new category takes the next free code, and no other code changes.

        So the trees are still right for a sample that has only old codes. Any other goes to the model itself.
        """
        counts = [np.inf if column.categories is None else len(column.categories) for column in self.columns]
        is_new = (samples >= counts).any(axis=1)
        if not is_new.any():
            return kernel(samples, **options)
        new_outputs = own_predict(samples[is_new], **options)
        outputs = np.empty((len(samples), new_outputs.shape[1]))
        outputs[is_new] = new_outputs
        outputs[~is_new] = kernel(samples[~is_new], **options)
        return outputs
