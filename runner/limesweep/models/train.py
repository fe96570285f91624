"""Training a spec's model. It learns from the encoded data, so no name, text or date can trouble it."""

import inspect
import json
import pickle
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from limesweep.data.dataset import Dataset, input_columns, input_samples
from limesweep.data.encode import Target
from limesweep.errors import InputError, describe, quietly, warn
from limesweep.models.decode import InputForm
from limesweep.models.description import ModelDescription
from limesweep.models.libraries import library_of
from limesweep.models.libraries.base import TrainingData, package_of, refuse_unknown_params
from limesweep.models.libraries.scikit_learn import ScikitLearn, is_estimator
from limesweep.models.margins import will_have_margin
from limesweep.models.model import Model, ProbeScreen, class_index
from limesweep.models.muting import muted
from limesweep.models.outline import Outline
from limesweep.models.user_code import Folder
from limesweep.models.wrap import examine
from limesweep.settings import Task
from limesweep.spec.schema import ModelSpec

_DEFAULTS: dict[Task, str] = {
    "classification": "lightgbm.LGBMClassifier",
    "regression": "lightgbm.LGBMRegressor",
}
_REPEATABLE = {"deterministic": True, "force_row_wise": True}
_MOST_VALUES_FOR_ONE_THREAD = 1_000_000  # below this, threads cost more than they save
_MOST_CLASSES = 1_000


class Unfitted(NamedTuple):
    """An estimator that is ready to be fitted.

    Attributes:
        name: Its class with its module.
        estimator: The estimator.
        params: The names of the parameters that were set.
    """

    name: str
    estimator: Any
    params: Collection[str]


class Fitted(NamedTuple):
    """A fitted `estimator`, perhaps with steps in front of it, and whether its fit `converged`."""

    estimator: Any
    converged: bool


Fitter = Callable[[Unfitted, TrainingData], Fitted]


def fit(model: Unfitted, data: TrainingData) -> Fitted:
    """Fit the `model` to the `data` in this process."""
    try:
        with muted(), quietly() as warned:
            fitted = library_of(model.estimator).fit(model.estimator, model.params, data)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Training {model.name} failed. {describe(error)}") from error
    return Fitted(fitted, all(category.__name__ != "ConvergenceWarning" for category in warned))


def fit_pickled(_no_model: None, pickled: bytes, data: TrainingData) -> Fitted:
    """Fit the `pickled` model to the `data` in a worker, which holds `_no_model` for this call."""
    try:
        model = pickle.loads(pickled)  # it comes from the command, never from the database
    except Exception as error:
        raise InputError(f"a worker could not load the estimator: {describe(error)}") from None
    return fit(model, data)


class Recipe:
    """How a model is to be trained. Making one checks the target and trains nothing.

    Args:
        spec: The spec's `[model]` table.
        target: What the model is to predict, for the training rows.
        folder: The spec's folder, where the estimator's module may be.
        seed: The estimator's `random_state`, if a study gives one.
    """

    def __init__(self, spec: ModelSpec, target: Target, folder: Path, seed: int | None = None) -> None:
        self._spec, self._target, self._folder = spec, target, folder
        self.task = self._find_task()
        self._name = spec.estimator or _DEFAULTS[self.task]
        self._params = spec.params if spec.estimator else _REPEATABLE | spec.params
        if seed is not None:
            self._params = self._params | {"random_state": seed}
        self._has_seed = seed is not None
        _check_target(target, self.task)

    def to_json(self) -> str:
        """Return the text by which a resumed sweep knows that it is asked for the same model."""
        recipe: dict[str, Any] = {"estimator": self._name, "params": self._params, "task": self.task}
        if self._spec.standardize:
            recipe["standardize"] = True
        return json.dumps(recipe, sort_keys=True, default=str)

    def check(self, label: str | None) -> None:
        """Refuse an estimator, its parameters or the `label` to explain, where that needs no training."""
        model = self._unfitted()
        target = self._target
        if self.task == "classification" and target.likely_task == "regression" and not self._spec.task:
            raise InputError(
                f"{self._name} is a classifier, but the target {target.name!r} looks like a quantity, with "
                f'{len(target.values):,} values. Use a regressor, or set model.task = "classification".'
            )
        with muted(), quietly():
            library_of(model.estimator).check_params(model.estimator, model.params)
        if label is not None:
            if self.task == "regression":
                raise InputError(
                    f"model.label: a regression has no classes, so {label!r} cannot be explained."
                )
            class_index(label, self._target.classes, "model.label")

    def outline(self) -> Outline:
        """Return the kind of model that training will give."""
        n_classes = len(self._target.classes) if self.task == "classification" else 0
        estimator = self._unfitted().estimator
        return Outline(self._name, self.task, n_classes, will_have_margin(estimator))

    def try_one_round(self, dataset: Dataset) -> None:
        """Refuse a booster's parameters, which its library checks only as it starts on the `dataset`."""
        estimator = self._unfitted().estimator
        library = library_of(estimator)
        if self._spec.params and library.rounds_keys and package_of(estimator) == library.package:
            given = [key for key in library.rounds_keys if key in self._params]
            one_round = dict.fromkeys(given or library.rounds_keys[:1], 1)
            fit(self._unfitted(**one_round), self._training_data(dataset, rows_have_gaps=False))

    def train(
        self,
        dataset: Dataset,
        rows_have_gaps: bool,
        screen: ProbeScreen | None,
        fitter: Fitter | None,
        place: str,
    ) -> Model:
        """Train the model, and try it on probes.

        Args:
            dataset: The data whose training rows it learns from.
            rows_have_gaps: Whether a row to explain lacks a number, which the model must then accept.
            screen: Tries the probes in a worker first, if the model may crash.
            fitter: Fits the estimator, if this process is not to.
            place: What a warning begins with, to say which of a study's models it is about.
        """
        data = self._training_data(dataset, rows_have_gaps)
        estimator, converged = (fitter or fit)(self._unfitted(), data)
        if not converged:
            advice = "" if self._spec.standardize else ", or set model.standardize = true"
            warn(f"{place}Training {self._name} did not converge. Raise max_iter in model.params{advice}.")
        description = ModelDescription(estimator)
        form = InputForm("codes", list(range(data.table.shape[1])))
        model = examine(description, [form], dataset, self._target, self.task, screen)
        # It learnt the classes' codes, as XGBoost takes only 0, 1, ...
        classes = self._target.classes if self.task == "classification" else ()
        return replace(model, name=self._name, classes=classes)

    def _training_data(self, dataset: Dataset, rows_have_gaps: bool) -> TrainingData:
        answers: Any = self._target.codes
        if self.task == "regression":
            answers = self._target.values.to_numpy(np.float64)[answers]
        # A one-hot feature's dummies are learnt as numbers.
        coded = {column.name for column in dataset.columns if column.categories and not column.dummies}
        return TrainingData(
            table=input_samples(dataset.columns, dataset.train).copy(),
            answers=answers,
            categorical=[j for j, own in enumerate(input_columns(dataset.columns)) if own.name in coded],
            has_gaps=rows_have_gaps or bool(np.isnan(dataset.train).any()),
            small=dataset.train.size <= _MOST_VALUES_FOR_ONE_THREAD,
            standardize=bool(self._spec.standardize),
        )

    def _unfitted(self, **changes: Any) -> Unfitted:
        params = self._params_by_code() | changes
        kind = _estimator_class(self._name, self._folder)
        if self._has_seed and not _takes_seed(kind):
            raise InputError(f"model.seeds: {kind.__name__} has no random_state, so leave seeds out.")
        estimator = _construct(kind, params)
        library = library_of(estimator)
        library.task(estimator, self.task)  # refuses an estimator for the other task
        if self._spec.standardize and library.package != ScikitLearn.package:
            warn(f"model.standardize has no effect on {library.title}, as trees need no scaling.")
        return Unfitted(self._name, estimator, list(params))

    def _find_task(self) -> Task:
        spec = self._spec
        if spec.estimator is None:
            return spec.task or self._target.likely_task
        if spec.task is None:
            for task, name in _DEFAULTS.items():
                if name == spec.estimator:  # known without the second that importing it takes
                    return task
        estimator = _construct(_estimator_class(spec.estimator, self._folder), spec.params)
        return library_of(estimator).task(estimator, spec.task) or self._target.likely_task

    def _params_by_code(self) -> dict[str, Any]:
        """The parameters, with the classes in `class_weight` as the codes that the estimator learns."""
        weights = self._params.get("class_weight")
        if not isinstance(weights, dict):
            return self._params
        classes, key = self._target.classes, "model.params.class_weight"
        by_code = {class_index(name, classes, key): weight for name, weight in weights.items()}
        return self._params | {"class_weight": by_code}


def _check_target(target: Target, task: Task) -> None:
    where = f"The target {target.name!r}"
    if task == "regression" and not target.is_numeric:
        raise InputError(f"{where} should hold numbers for a regression, not {target.classes[0]!r:.60}.")
    if len(target.values) < 2:
        raise InputError(f"{where} has a single class in the training rows, {target.classes[0]!r:.60}.")
    if task == "classification" and len(target.values) > _MOST_CLASSES:
        raise InputError(
            f"{where} has {len(target.values):,} classes, over the limit of {_MOST_CLASSES:,}. "
            'If it is a quantity, use a regressor or set model.task = "regression".'
        )


def _estimator_class(name: str, folder: Path) -> type:
    module, _, class_name = name.rpartition(".")
    kind = Folder(folder).find(module, class_name, "model.estimator")
    if not isinstance(kind, type) or not hasattr(kind, "fit") or not is_estimator(kind):
        raise InputError(f"model.estimator: {name} is not an estimator class.")
    return kind


def _takes_seed(kind: type) -> bool:
    parameters = inspect.signature(kind).parameters
    return "random_state" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _construct(kind: type, params: dict[str, Any]) -> Any:
    try:
        return kind(**params)
    except Exception as error:
        if "unexpected keyword" in str(error):
            refuse_unknown_params(kind.__name__, params, inspect.signature(kind).parameters)
        raise InputError(f"model.params: {describe(error)}") from error
