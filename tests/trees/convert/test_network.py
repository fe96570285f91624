"""Multi-layer perceptrons."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from limesweep.trees.scorer import TreeScorer
from trees.comparing import assert_on_kernel, fit, numbers, people, seeded

TABLE = numbers(missing=False)
ROUNDING = 1e-13  # the sums are in another order than BLAS's


def network(kind=MLPClassifier, layers=(9, 6), **options):
    return seeded(kind, hidden_layer_sizes=layers, max_iter=5, **options)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_activation_and_task(activation, task):
    kind = MLPRegressor if task == "regression" else MLPClassifier
    assert_on_kernel(fit(network(kind, activation=activation), TABLE, task), TABLE, ROUNDING)


@pytest.mark.parametrize("numeric", [["age", "visits"], []])
def test_behind_encoders(numeric):
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    steps = make_column_transformer((OneHotEncoder(), ["grade", "town"]), (scaled, numeric))
    assert_on_kernel(fit(make_pipeline(steps, network()), people()), people(), ROUNDING)


def test_inside_a_calibration_and_with_no_hidden_layer():
    assert_on_kernel(fit(CalibratedClassifierCV(network(layers=()), cv=2), TABLE), TABLE, ROUNDING)


def test_a_row_gets_the_same_bits_in_any_call():
    score = TreeScorer(assert_on_kernel(fit(network(activation="tanh"), TABLE), TABLE, ROUNDING))
    pieces = [score(piece) for piece in np.split(TABLE, [0, 1, 18, 300])]
    np.testing.assert_array_equal(np.vstack(pieces), score(TABLE))


def test_a_missing_number_is_refused_as_by_the_model():
    score = TreeScorer(assert_on_kernel(fit(network(), TABLE), TABLE, ROUNDING))
    with pytest.raises(ValueError, match="NaN"):
        score(numbers())
