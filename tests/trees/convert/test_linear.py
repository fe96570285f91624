"""Linear models behind encoders."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from limesweep.trees.scorer import TreeScorer
from trees.comparing import assert_on_kernel, awkward, fit, model_of, people

TABLE = people()


def behind_encoders(estimator, task):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(clip=True))
    steps = make_column_transformer((OneHotEncoder(), ["grade", "town"]), (numbers, ["age", "visits"]))
    return fit(make_pipeline(steps, estimator), TABLE, task)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_logistic_regression_has_its_own_probabilities_and_margins(task):
    estimator = behind_encoders(linear_model.LogisticRegression(), task)
    forest, model = assert_on_kernel(estimator, TABLE), model_of(estimator, TABLE)
    samples = awkward(model, forest)
    margins = TreeScorer(forest)(samples, margin=True)
    np.testing.assert_allclose(margins, model.predict(samples, margin=True), atol=1e-14)


def test_a_regressor():
    assert_on_kernel(behind_encoders(linear_model.Ridge(), "regression"), TABLE)
