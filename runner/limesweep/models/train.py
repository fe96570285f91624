"""Training a spec's model. It learns from the encoded data, so no name, text or date can trouble it."""

import json
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limesweep.data.dataset import Dataset
from limesweep.data.encode import Target
from limesweep.errors import InputError, describe, warn
from limesweep.models import boosters, wrap
from limesweep.models.decode import InputForm
from limesweep.models.estimators import check_estimator_task, is_estimator, use_one_thread
from limesweep.models.model import Model, class_index
from limesweep.models.probes import probe_samples
from limesweep.models.user_code import Folder
from limesweep.settings import Task
from limesweep.spec.schema import ModelSpec
from limesweep.text import nearest

_DEFAULTS: dict[Task, str] = {
    "classification": "lightgbm.LGBMClassifier",
    "regression": "lightgbm.LGBMRegressor",
}
_REPEATABLE = {"deterministic": True, "force_row_wise": True}
_MOST_VALUES_FOR_ONE_THREAD = 1_000_000  # below this, threads cost more than they save
_MOST_CLASSES = 1_000
_MOST_ONE_HOT_COLUMNS = 100


class Recipe:
    """How a model is to be trained. Making one checks the target and trains nothing."""

    def __init__(self, spec: ModelSpec, target: Target, folder: Path) -> None:
        self._spec, self._target, self._folder = spec, target, folder
        self.task = self._find_task()
        self._name = spec.estimator or _DEFAULTS[self.task]
        self._params = spec.params if spec.estimator else _REPEATABLE | spec.params
        _check_target(target, self.task)

    def to_json(self) -> str:
        recipe = {"estimator": self._name, "params": self._params, "task": self.task}
        return json.dumps(recipe, sort_keys=True, default=str)

    def train(self, dataset: Dataset, rows_have_gaps: bool) -> Model:
        params = self._params_by_code()
        estimator = _construct(self._name, params, self._folder)
        check_estimator_task(estimator, self.task)
        small = dataset.train.size <= _MOST_VALUES_FOR_ONE_THREAD
        library = boosters.library_of(estimator)
        categorical = [j for j, column in enumerate(dataset.columns) if column.categories is not None]
        options: dict[str, Any] = {}
        try:
            _fill_in_params(estimator, params, small)
            if library is None:
                has_gaps = rows_have_gaps or bool(np.isnan(dataset.train).any())
                estimator = _with_preparation(estimator, categorical, has_gaps)
            elif categorical and library == "lightgbm":
                options["categorical_feature"] = categorical
            elif categorical:
                kinds = ["q" if column.categories is None else "c" for column in dataset.columns]
                estimator.set_params(enable_categorical=True, feature_types=kinds)
            with (
                warnings.catch_warnings(record=True) as caught,
                redirect_stdout(StringIO()),  # stdout is for results
                threadpool_limits(1 if small and library is None else None),
            ):
                estimator.fit(dataset.train.copy(), self._answers(), **options)
        except Exception as error:
            raise InputError(f"Training {self._name} failed. {describe(error)}") from error
        for message in {str(w.message) for w in caught if w.category.__name__ == "ConvergenceWarning"}:
            warn(f"Training {self._name}: {message.splitlines()[0]}")
        use_one_thread(estimator)
        form = InputForm("codes", list(range(len(dataset.columns))))
        model = wrap.examine(estimator, [form], dataset, probe_samples(dataset), self._target, self.task)
        # It learnt the classes' codes, as XGBoost takes only 0, 1, ...
        return replace(model, name=self._name, classes=model.classes and self._target.classes)

    def _find_task(self) -> Task:
        spec = self._spec
        if spec.estimator is None:
            return spec.task or self._target.likely_task
        if spec.task is None:
            for task, name in _DEFAULTS.items():
                if name == spec.estimator:  # known without the second that importing it takes
                    return task
        estimator = _construct(spec.estimator, spec.params, self._folder)
        return check_estimator_task(estimator, spec.task) or self._target.likely_task

    def _answers(self) -> Any:
        target = self._target
        return target.values.to_numpy(np.float64)[target.codes] if self.task == "regression" else target.codes

    def _params_by_code(self) -> dict[str, Any]:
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


def _construct(name: str, params: dict[str, Any], folder: Path) -> Any:
    module, _, class_name = name.rpartition(".")
    kind = Folder(folder).find(module, class_name, "model.estimator")
    if not isinstance(kind, type) or not hasattr(kind, "fit") or not is_estimator(kind):
        raise InputError(f"model.estimator: {name} is not an estimator class.")
    try:
        return kind(**params)
    except Exception as error:
        known: list[str] = getattr(kind, "_get_param_names", list)()
        guesses = [close for key in params if key not in known and (close := nearest(key, known))]
        hint = f" Did you mean {guesses[0]!r}?" if guesses else ""
        raise InputError(f"model.params: {describe(error)}.{hint}") from error


def _fill_in_params(estimator: Any, given: dict[str, Any], small: bool) -> None:
    if not hasattr(estimator, "get_params"):
        return
    library = boosters.library_of(estimator)
    own = estimator.get_params()
    extra: dict[str, Any] = {}
    if "random_state" in own and own["random_state"] is None and "seed" not in given:
        extra["random_state"] = 0
    if library and small:
        extra["n_jobs"] = 1
    if library == "lightgbm" and "verbosity" not in given:
        extra["verbose"] = -1
    estimator.set_params(**extra)


def _with_preparation(estimator: Any, categorical: list[int], has_gaps: bool) -> Any:
    """Codes have no order, so they are one-hot encoded; gaps are filled if the estimator takes none."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.utils import get_tags

    steps = []
    if categorical:
        one_hot = OneHotEncoder(
            handle_unknown="ignore", sparse_output=False, max_categories=_MOST_ONE_HOT_COLUMNS
        )
        steps.append(ColumnTransformer([("categories", one_hot, categorical)], remainder="passthrough"))
    if has_gaps and not (hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan):
        steps.append(SimpleImputer(strategy="median"))
    return make_pipeline(*steps, estimator) if steps else estimator
