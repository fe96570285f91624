"""One setting of a problem, made ready for rows that come later."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from limesweep.data.dataset import Column, Dataset
from limesweep.methods import method_of
from limesweep.methods.protocol import PreparedMethod, Rows
from limesweep.models.model import Model
from limesweep.models.muting import muted
from limesweep.models.trials.rows_to_explain import check_rows, doubt_about_rows
from limesweep.problem.engine_trial import settings_for_oracle
from limesweep.problem.new_categories import Extensions, Names, own_names
from limesweep.problem.parts import MethodPart
from limesweep.problem.predictor import Predictor, outputs_of
from limesweep.problem.problem import Problem
from limesweep.problem.rows import RowOutputs, predict_rows
from limesweep.records import Floats, Predict
from limesweep.settings import FAST_ENGINE, ORACLE_ENGINE, Setting


class Inputs(NamedTuple):
    """The `method`, the `rows` and `predict` that it takes, and the rows as the model `predicted` them."""

    method: PreparedMethod
    rows: Rows
    predict: Predict
    predicted: Rows


@dataclass(frozen=True, eq=False)
class ServedModel:
    """A model and a prepared method. Its pickle has no training data but what the method keeps.

    Attributes:
        predictor: The model.
        columns: The columns for which its trees were converted.
        extensions: Its forms for new categories, or None unless the tree kernel scores it.
        method: The prepared method, which is the oracle if the fast engine has failed its trial.
        label_index: The output that is explained, or None for each row's likeliest class.
        weighs_own_value: Whether the method's samples are made of real cells.
    """

    predictor: Predictor
    columns: tuple[Column, ...]
    extensions: Extensions | None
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
        kind, columns = method_of(setting), problem.dataset.columns
        extensions = (
            Extensions(predictor, columns, partial(kind.for_new_categories, method)) if uses_kernel else None
        )
        return cls(predictor, columns, extensions, method, problem.label_index, kind.weighs_own_value)

    def check_rows(self, dataset: Dataset) -> None:
        """Refuse the rows of `dataset` if the model answers otherwise to them as they were given."""
        if doubt := doubt_about_rows(self.predictor.model, dataset):
            with muted():
                check_rows(self._own_model(dataset.columns), dataset, doubt, None)

    def inputs(self, dataset: Dataset) -> Inputs:
        """All that explains the rows of `dataset`."""
        with muted():
            method, predict, names = self._for_columns(dataset.columns)
            as_given = predict
            if self.predictor.rounds_real_rows:
                as_given = self._own_model(dataset.columns).as_given.predict
        predicted = self._outputs(as_given, dataset).to_explain(dataset.rows, "per_row", self.label_index, {})
        if names:
            predicted = replace(predicted, new_categories=names)
        if self.weighs_own_value or predict is as_given:
            return Inputs(method, predicted, as_given, predicted)
        return Inputs(method, self._outputs(predict, dataset).in_place_of(predicted), predict, predicted)

    def _outputs(self, predict: Predict, dataset: Dataset) -> RowOutputs:
        return predict_rows(partial(outputs_of, predict), dataset.rows, len(self.predictor.model.classes))

    def _own_model(self, columns: tuple[Column, ...]) -> Model:
        self.predictor.check()
        return (
            self.predictor.model
            if columns is self.columns
            else replace(self.predictor.model, columns=columns)
        )

    def _for_columns(self, columns: tuple[Column, ...]) -> tuple[PreparedMethod, Predict, Names]:
        """The method and the quickest form of the model, and the names of any new categories."""
        kernel = self.predictor.kernel if self.extensions else None
        if columns is self.columns:
            return self.method, kernel or self.predictor.own_predict, {}
        if kernel and self.extensions and (extension := self.extensions.get(columns)):
            return extension.method, extension.kernel, extension.names
        predict: Predict = self._own_model(columns).predict
        if kernel:
            predict = partial(self._predict_with_new_categories, kernel, predict)
        return self.method, predict, own_names(self.columns, columns)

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
