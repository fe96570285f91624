"""Read scikit-learn's linear models, where they stand behind an encoder of categories."""

from typing import Any

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.convert.inputs import InputTable
from limesweep.trees.convert.known import UnsupportedModelError
from limesweep.trees.forest import Linear, Link

_CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV")
_REGRESSORS = ("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV")
LINEAR = (*_CLASSIFIERS, *_REGRESSORS)


def read_linear(estimator: Any, table: InputTable) -> Linear:
    """Return a linear `estimator`, which receives `table`, with one sum for each code of a category."""
    if not table.counts[table.features].any():
        raise UnsupportedModelError(
            f"{type(estimator).__name__} takes only numbers, and is as quick by itself"
        )
    coefficients = np.atleast_2d(np.asarray(estimator.coef_, np.float64))
    table.note_if_nan_is_refused(estimator.predict)
    numbers, categories = numbers_and_categories(coefficients, table)
    return Linear(
        intercepts=np.zeros(len(coefficients)) + estimator.intercept_,
        categories=categories,
        numbers=[(table.origins[column], coefficients[:, column]) for column in numbers],
        link=_link(estimator),
    )


def numbers_and_categories(coefficients: Floats, table: InputTable) -> tuple[Ints, dict[int, Floats]]:
    """Return the columns that come from numbers and, by feature, what each code adds, as (scores, codes).

    Args:
        coefficients: (scores, columns) What each column is multiplied by.
        table: Has the columns.
    """
    is_category = table.counts[table.features] > 0
    numbers, coded = np.flatnonzero(~is_category), np.flatnonzero(is_category)
    table.check_numbers(numbers)
    values = table.category_values(coded)
    categories = {
        feature: np.zeros((len(coefficients), table.counts[feature]))
        for feature in dict.fromkeys(table.features[coded].tolist())
    }
    for column, feature in zip(coded.tolist(), table.features[coded].tolist(), strict=True):
        by_code = values.by_code(column, table.counts[feature])
        codes = np.flatnonzero(by_code != 0)  # a one-hot column has only one
        categories[feature][:, codes] += np.outer(coefficients[:, column], by_code[codes])
    return numbers, categories


def _link(estimator: Any) -> Link:
    if type(estimator).__name__ in _REGRESSORS:
        return Link.IDENTITY
    is_binary = len(estimator.classes_) == 2
    # Before 1.8, scikit-learn could also fit each class against the rest, or two classes by a softmax.
    asked = getattr(estimator, "multi_class", "auto")
    if asked not in ("auto", "deprecated") or (not is_binary and estimator.solver == "liblinear"):
        raise UnsupportedModelError("the tree kernel does not know this way of joining the classes' scores")
    return Link.SIGMOID if is_binary else Link.SOFTMAX
