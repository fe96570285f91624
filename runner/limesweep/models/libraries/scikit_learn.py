"""scikit-learn, and any estimator that follows its conventions."""

import copy
import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limesweep.errors import InputError, describe
from limesweep.models.libraries.base import Library, Schema, TrainingData
from limesweep.settings import Task

ONE_OUTPUT = "Give a function that returns the output to explain, such as `lambda x: model.{}`."
_MOST_ONE_HOT_COLUMNS = 100
_SCORES = {"outlier_detector": "model.decision_function(x)", "clusterer": "model.transform(x)[:, 0]"}
_TASKS: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}
# Wrappers whose probabilities and predictions are those of an inner estimator, and where they keep it.
FORWARDING = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "HalvingGridSearchCV": "best_estimator_",
    "HalvingRandomSearchCV": "best_estimator_",
    "TunedThresholdClassifierCV": "estimator_",
    "FixedThresholdClassifier": "estimator_",
    "FrozenEstimator": "estimator",
}


def is_estimator(source: object) -> bool:
    """Return whether the object `source` predicts as scikit-learn's estimators do."""
    return hasattr(source, "predict") or hasattr(source, "predict_proba")


class ScikitLearn(Library):
    """scikit-learn. The other libraries' adapters build on it, since their estimators follow its ways."""

    package = "sklearn"
    title = "scikit-learn"

    def predictor(self, source: Any, task: Task) -> Callable[[Any], Any]:
        gives_values = task == "regression" and hasattr(source, "predict")
        method = source.predict if gives_values else getattr(source, "predict_proba", None) or source.predict
        if _takes_verbose(method):
            return partial(method, verbose=0)  # Keras draws a progress bar
        return method

    def schema(self, source: Any) -> Schema:
        # A wrapper repeats what its booster says: CatBoost's 0 after loading, and LightGBM's made-up names.
        n_columns = getattr(source, "n_features_in_", None) or None
        names = list(getattr(source, "feature_names_in_", ()))
        if all(name in (i, f"Column_{i}") for i, name in enumerate(names)):
            return Schema(n_columns)
        return Schema(n_columns, list(map(str, names)))

    def task(self, source: Any, asked: Task | None) -> Task | None:
        name, kind = type(source).__name__, _estimator_type(source)
        classes = self.classes(source)
        if any(np.ndim(each) for each in classes):
            raise InputError(f"{name} predicts several targets. {ONE_OUTPUT.format('predict_proba(x)[0]')}")
        if hasattr(source, "predict_proba"):
            serves_either_task = kind is None and not classes and hasattr(source, "predict")
            own = _TASKS.get(kind, asked if asked and serves_either_task else "classification")
        elif kind in _SCORES:
            raise InputError(
                f"{name} gives labels, which are not quantities. Give a function that returns a score, "
                f'such as `lambda x: {_SCORES[kind]}`, and set task = "regression".'
            )
        elif kind == "classifier":
            raise InputError(
                f"{name} gives labels instead of probabilities, as it has no predict_proba. "
                "scikit-learn's CalibratedClassifierCV adds one."
            )
        elif kind == "regressor":
            own = "regression"
        else:
            return asked
        if asked and own != asked:
            raise InputError(f"model.task is {asked!r}, but {name} is a model for {own}.")
        return own

    def classes(self, source: Any) -> list[Any]:
        classes = getattr(source, "classes_", None)
        return [] if classes is None else list(classes)

    def calls_back(self, source: Any) -> bool:
        return any(
            callable(value) and not _is_from(value, "sklearn", "numpy", "scipy", "builtins", self.package)
            for value in getattr(source, "__dict__", {}).values()
        )

    def is_thread_safe(self, source: Any) -> bool:
        # Its wrapper of joblib rebuilds the process's warning filters around every task.
        return not hasattr(source, "n_jobs")

    def copy(self, source: Any) -> Any:
        try:
            return copy.deepcopy(source)
        except Exception as error:
            raise InputError(f"The model cannot be copied, which workers need. {describe(error)}") from error

    def restrain(self, source: Any) -> None:
        settings = getattr(source, "__dict__", {})
        if "n_jobs" in settings:
            settings["n_jobs"] = 1
        if "verbose" in settings:
            settings["verbose"] = False  # a Pipeline refuses 0 when its clone is trained

    def check_params(self, estimator: Any, given: Collection[str]) -> None:
        if hasattr(estimator, "_parameter_constraints"):
            try:
                estimator._validate_params()  # as its `fit` does first
            except ValueError as error:
                raise InputError(f"model.params: {error}") from None

    def refit(self, estimator: Any, table: Any, answers: Any, categorical: list[int]) -> None:
        self.restrain(estimator)
        with threadpool_limits(1):
            estimator.fit(table, answers)

    def fit(self, estimator: Any, given: Collection[str], data: TrainingData) -> Any:
        fix_seed(estimator, given)
        estimator = _with_preparation(estimator, data)
        with threadpool_limits(1 if data.small else None):
            estimator.fit(data.table, data.answers)
        return estimator


def fix_seed(estimator: Any, given: Collection[str]) -> None:
    """Set an estimator's `random_state` to 0, unless it has none or the user has seeded it.

    Args:
        estimator: A new estimator. It is changed in place.
        given: The names of the parameters that the user set.
    """
    own = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if own.get("random_state", 0) is None and "seed" not in given:
        estimator.set_params(random_state=0)


def _takes_verbose(method: Any) -> bool:
    """Only a method that is written in Python is sure to have a signature."""
    if not inspect.ismethod(method) or not inspect.isfunction(method.__func__):
        return False
    return "verbose" in inspect.signature(method).parameters


def _estimator_type(source: Any) -> str | None:
    try:
        return source.__sklearn_tags__().estimator_type
    except AttributeError:  # written for scikit-learn before 1.6, or without it
        return getattr(source, "_estimator_type", None)


def _is_from(function: Any, *packages: str) -> bool:
    module = getattr(function, "__module__", None) or type(function).__module__
    return module.partition(".")[0] in packages


def _with_preparation(estimator: Any, data: TrainingData) -> Any:
    """Codes have no order, so they are one-hot encoded; gaps are filled if the estimator takes none."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.utils import get_tags

    steps = []
    if data.categorical:
        one_hot = OneHotEncoder(
            handle_unknown="ignore", sparse_output=False, max_categories=_MOST_ONE_HOT_COLUMNS
        )
        numbers = StandardScaler() if data.standardize else "passthrough"
        steps.append(ColumnTransformer([("categories", one_hot, data.categorical)], remainder=numbers))
    elif data.standardize:
        steps.append(StandardScaler())
    takes_gaps = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan
    if data.has_gaps and not takes_gaps:
        steps.append(SimpleImputer(strategy="median"))
    return make_pipeline(*steps, estimator) if steps else estimator
