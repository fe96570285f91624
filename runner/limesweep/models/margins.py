"""The margin of boosted trees and linear classifiers: their raw score, before the link.

It comes from the model itself, since a probability that has rounded to 0 or 1 no longer tells its log-odds.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from limesweep.models.libraries import LIBRARIES
from limesweep.models.libraries.base import package_of
from limesweep.models.libraries.catboost import with_integer_codes
from limesweep.models.libraries.lightgbm import header
from limesweep.models.libraries.scikit_learn import FORWARDING
from limesweep.records import Floats

RawScores = Callable[[Any], Any]  # from the model's own kind of table

_LINEAR = ("LogisticRegression", "LogisticRegressionCV", "SGDClassifier", "LinearDiscriminantAnalysis")


def raw_scorer(source: Any) -> RawScores | None:
    """Return the function that gives the raw scores of the model `source`, or None if it has none.

    A user's subclass has none, since it may predict otherwise. Nor has a model whose method was replaced.
    """
    if {"predict", "predict_proba", "decision_function"} & set(getattr(source, "__dict__", ())):
        return None
    match package_of(source):
        case "sklearn" | "imblearn":
            return _of_scikit_learn(source)
        case "lightgbm":
            return _of_lightgbm(source)
        case "xgboost":
            return _of_xgboost(source)
        case "catboost":
            return _of_catboost(source)
    return None


def will_have_margin(estimator: Any) -> bool:
    """Return whether `raw_scorer` will give a function for this `estimator` once it is fitted."""
    return package_of(estimator) == "lightgbm" or raw_scorer(estimator) is not None


def class_margins(scores: Floats, n_classes: int) -> Floats:
    """Return a margin for each output, from raw `scores` with a row for each sample.

    A class's margin is its score minus the mean of the others'. Of `n_classes` = 2, that is the log-odds.
    """
    if not n_classes:
        return scores
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores])
    return (scores - scores.mean(axis=1, keepdims=True)) * (n_classes / (n_classes - 1))


def _of_scikit_learn(source: Any) -> RawScores | None:
    name = type(source).__name__
    if name in FORWARDING:
        return raw_scorer(vars(source).get(FORWARDING[name], source.estimator))  # a threshold needs no fit
    if name == "Pipeline":
        last = raw_scorer(source[-1])
        if last is None or len(source) == 1:
            return last
        steps = source[:-1]
        return lambda table: last(steps.transform(table))
    if name == "GradientBoostingClassifier" and source.loss == "exponential":
        return lambda table: 2 * source.decision_function(table)  # which is half the log-odds
    if name in _LINEAR or name.endswith("GradientBoostingClassifier"):
        return source.decision_function
    if name == "HistGradientBoostingRegressor" and source.loss in ("poisson", "gamma"):
        return lambda table: np.log(source.predict(table))
    if name.endswith("GradientBoostingRegressor"):
        return source.predict
    return None


def _of_lightgbm(source: Any) -> RawScores:
    """LightGBM's raw score lacks the steepness of the sigmoid, and for a forest it is not yet averaged."""
    booster = LIBRARIES["lightgbm"].booster(source)
    about = header(booster)
    steepness = re.search(r"sigmoid:(\S+)", about.get("objective", ""))
    factor = float(steepness[1]) if steepness else 1.0
    if "average_output" in about:
        factor /= booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    return lambda table: factor * source.predict(table, raw_score=True, num_threads=1)


def _of_xgboost(source: Any) -> RawScores:
    import xgboost

    if hasattr(source, "fit"):
        return partial(source.predict, output_margin=True)
    return lambda table: source.predict(
        xgboost.DMatrix(table, nthread=1, enable_categorical=True), output_margin=True
    )


def _of_catboost(source: Any) -> RawScores:
    predict = partial(source.predict, prediction_type="RawFormulaVal", thread_count=1)
    return lambda table: predict(with_integer_codes(table, source.get_cat_feature_indices()))
