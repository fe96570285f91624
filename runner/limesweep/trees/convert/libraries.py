"""What treelite leaves out about each library: its rounding, and how it reads its input."""

import copy
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import treelite

from limesweep.records import Floats
from limesweep.trees.convert.ensemble import Ensemble, UnsupportedModelError, flatten

Step = Callable[[Any], Any]

# LightGBM reads anything this close to 0 as 0.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
_BINARY_OBJECTIVE = re.compile(r"\nobjective=(binary|cross_entropy)\s")
# Bits of LightGBM's `decision_type`.
_MISSING_KIND, _MISSING_ZERO, _MISSING_NAN = 0b1100, 0b0100, 0b1000


def _as_numbers(table: Any) -> Floats:
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.asarray(table.toarray() if hasattr(table, "toarray") else table, dtype=np.float64)


class Reading(NamedTuple):
    ensemble: Ensemble
    as_numbers: Step = _as_numbers  # from the estimator's input to what its trees compare
    encoder: Step | None = None  # a preprocessor built into the estimator
    on_sparse: Ensemble | None = None  # the trees, if they act otherwise on a sparse matrix


def is_exactly(thing: object, library: str, *names: str) -> bool:
    """Whether `thing` is of one of a library's own classes, found without importing the library."""
    kind = type(thing)
    return kind.__module__.partition(".")[0] == library and kind.__name__ in names


def read_estimator(estimator: Any) -> Reading:
    if is_exactly(estimator, "lightgbm", "LGBMClassifier", "LGBMRegressor", "Booster"):
        return _read_lightgbm(estimator)
    if is_exactly(
        estimator, "xgboost", "XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor", "Booster"
    ):
        return _read_xgboost(estimator)
    for family, read in _SKLEARN_READERS.items():
        if is_exactly(estimator, "sklearn", f"{family}Classifier", f"{family}Regressor"):
            return read(estimator)
    raise UnsupportedModelError(type(estimator).__name__)


def _is_binary(estimator: Any) -> bool:
    return len(getattr(estimator, "classes_", ())) == 2


def _as_codes(trained_categories: list[list[Any]] | None, table: Any) -> Floats:
    """Replace `category` columns by their places among the categories that training saw."""
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for index, name in enumerate(table.select_dtypes("category")):
            column = table[name].cat
            if trained_categories:
                column = column.set_categories(trained_categories[index]).cat
            table[name] = np.where(column.codes < 0, np.nan, column.codes)
    return _as_numbers(table)


def _read_lightgbm(estimator: Any) -> Reading:
    booster = getattr(estimator, "booster_", estimator)
    text = booster.model_to_string()
    if "\nis_linear=1" in text:
        raise UnsupportedModelError("linear trees")
    zero_is_missing = _lightgbm_zero_columns(text)
    if zero_is_missing:
        # treelite keeps a split's default direction only where NaN is the missing value.
        edited = re.sub(r"(?<=\ndecision_type=).*", _with_nan_as_missing, text)
        # The trees' lengths in bytes no longer hold. LightGBM does without them, but aborts on wrong ones.
        booster = type(booster)(model_str=re.sub(r"\ntree_sizes=.*", "", edited))
    ensemble = flatten(treelite.frontend.from_lightgbm(booster))
    threshold = ensemble.threshold
    near_zero = np.where(threshold < 0, np.nextafter(-_LIGHTGBM_ZERO, -1), _LIGHTGBM_ZERO)
    ensemble = replace(
        ensemble,
        threshold=np.where(np.abs(threshold) <= _LIGHTGBM_ZERO, near_zero, threshold),
        missing_ranges=dict.fromkeys(zero_is_missing, (-_LIGHTGBM_ZERO, _LIGHTGBM_ZERO)),
        binary=_is_binary(estimator)
        if hasattr(estimator, "booster_")
        else bool(_BINARY_OBJECTIVE.search(text)),
    )
    return Reading(ensemble, partial(_as_codes, booster.pandas_categorical))


def _lightgbm_zero_columns(text: str) -> set[int]:
    """The columns that were trained with `zero_as_missing`."""
    columns, decisions = (
        " ".join(re.findall(rf"\n{key}=(.*)", text)).split() for key in ("split_feature", "decision_type")
    )
    splits = set(zip(columns, decisions, strict=True))
    return {int(column) for column, decision in splits if int(decision) & _MISSING_KIND == _MISSING_ZERO}


def _with_nan_as_missing(line: re.Match[str]) -> str:
    decisions = map(int, line[0].split())
    return " ".join(str(d & ~_MISSING_KIND | _MISSING_NAN if d & _MISSING_ZERO else d) for d in decisions)


def _read_xgboost(estimator: Any) -> Reading:
    is_wrapper = hasattr(estimator, "get_booster")
    booster = estimator.get_booster() if is_wrapper else estimator
    categories = _xgboost_categories(booster)
    # The scikit-learn wrappers stop at the best iteration; a bare Booster uses every tree.
    if is_wrapper and hasattr(booster, "best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    ensemble = flatten(_without_recoder(booster) if categories else treelite.frontend.from_xgboost(booster))
    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    if objective in ("binary:logistic", "reg:logistic"):
        # treelite takes the logit in float64; XGBoost rounds each step to float32.
        prior = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32, ndmin=1)
        ensemble = replace(ensemble, base=-np.log(1 / prior - 1, dtype=np.float64).astype(np.float32))
    if is_wrapper and estimator.missing is not None and not np.isnan(estimator.missing):
        ensemble = _with_missing(ensemble, float(np.float32(estimator.missing)))
    ensemble = replace(
        ensemble,
        float32_input=True,
        below_categories=np.nextafter(0, -1),
        binary=_is_binary(estimator) if is_wrapper else objective == "binary:logistic",
    )
    # The zeros that a sparse matrix leaves out are missing values to XGBoost.
    return Reading(ensemble, partial(_as_codes, categories), on_sparse=_with_missing(ensemble, 0.0))


def _without_recoder(booster: Any) -> treelite.Model:
    """treelite refuses a model that remembers its categories, so it gets the trees alone."""
    document = json.loads(booster.save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    return treelite.frontend.from_xgboost_json(json.dumps(document))


def _with_missing(ensemble: Ensemble, value: float) -> Ensemble:
    return replace(ensemble, missing_ranges=dict.fromkeys(range(ensemble.column_count), (value, value)))


def _xgboost_categories(booster: Any) -> list[list[Any]] | None:
    """Since 3.1 XGBoost remembers the categories of its training frame, and recodes to them."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return None
    remembered = booster.get_categories(export_to_arrow=True)
    if remembered.empty():
        return None
    return [values.to_pylist() for _, values in remembered.to_arrow() if values is not None]


def _read_random_forest(estimator: Any) -> Reading:
    ensemble = replace(flatten(treelite.sklearn.import_model(estimator)), float32_input=True)
    if _is_binary(estimator):
        ensemble = replace(
            ensemble, values=ensemble.values[:, 1:].copy(), base=ensemble.base[1:], binary=True
        )
    return Reading(ensemble)


def _read_decision_tree(estimator: Any) -> Reading:
    """treelite reads only ensembles, so the tree goes in as a forest of one."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestClassifier if hasattr(estimator, "classes_") else RandomForestRegressor)(1)
    vars(forest).update({name: value for name, value in vars(estimator).items() if name.endswith("_")})
    forest.estimators_ = [estimator]
    return _read_random_forest(forest)


def _read_gradient_boosting(estimator: Any) -> Reading:
    estimator = copy.copy(estimator)
    estimator.n_estimators = len(estimator.estimators_)  # fewer than asked for, after early stopping
    ensemble = replace(
        flatten(treelite.sklearn.import_model(estimator)),
        float32_input=True,
        scale=2.0 if estimator.loss == "exponential" else 1.0,
        binary=_is_binary(estimator),
    )
    return Reading(ensemble)


def _read_histogram_boosting(estimator: Any) -> Reading:
    # treelite can't follow the built-in encoder on text, so it gets the trees alone.
    bare = copy.copy(estimator)
    encoder, bare._preprocessor = bare._preprocessor, None
    ensemble = replace(flatten(treelite.sklearn.import_model(bare)), binary=_is_binary(estimator))
    return Reading(ensemble, encoder=None if encoder is None else encoder.transform)


_SKLEARN_READERS = {
    "RandomForest": _read_random_forest,
    "ExtraTrees": _read_random_forest,
    "DecisionTree": _read_decision_tree,
    "ExtraTree": _read_decision_tree,
    "GradientBoosting": _read_gradient_boosting,
    "HistGradientBoosting": _read_histogram_boosting,
}
