"""Trees inside calibration, voting, searches and thresholds."""

import numpy as np
import pytest
import sklearn
from sklearn import ensemble, model_selection
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from trees.comparing import (
    assert_on_kernel,
    fit,
    lgb,
    lightgbm,
    numbers,
    people,
    refusal,
    seeded,
    xgb,
    xgboost,
)

TRAIN = numbers(missing=False)
CLASSIFIERS = {
    "lightgbm": lightgbm(n_estimators=5, sigmoid=0.7),
    "lightgbm forest": lightgbm(n_estimators=5, boosting_type="rf", subsample=0.5, subsample_freq=1),
    "xgboost": xgboost(n_estimators=5),
    "forest": seeded(ensemble.RandomForestClassifier, 4, min_samples_leaf=3),
    "histogram boosting": seeded(ensemble.HistGradientBoostingClassifier, max_iter=3),
}
HAS_TEMPERATURE = hasattr(sklearn.calibration, "_TemperatureScaling")
METHODS = ["sigmoid", "isotonic", *["temperature"] * HAS_TEMPERATURE]


def check(estimator, table=TRAIN, task="binary"):
    """A steep piece of an isotonic curve magnifies the last bit of a softmax."""
    return assert_on_kernel(fit(estimator, table, task), table, tolerance=1e-13)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("method", METHODS)
def test_calibration(method, name, task):
    check(CalibratedClassifierCV(CLASSIFIERS[name], method=method, cv=2), task=task)


def test_calibration_of_one_model():
    boosting = seeded(ensemble.GradientBoostingClassifier, n_estimators=4, loss="exponential")
    check(CalibratedClassifierCV(boosting, ensemble=False, cv=2))
    check(CalibratedClassifierCV(FrozenEstimator(fit(lightgbm(), TRAIN)), method="isotonic"))


def test_an_isotonic_curve_that_is_flat():
    check(CalibratedClassifierCV(DecisionTreeClassifier(min_samples_split=1000), method="isotonic", cv=2))


@pytest.mark.parametrize("weights", [None, [3, 9, 0.5, 1]])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_soft_voting(task, weights):
    members = [("a", lightgbm()), ("b", "drop"), ("c", xgboost()), ("d", CLASSIFIERS["forest"])]
    check(ensemble.VotingClassifier(members, voting="soft", weights=weights), task=task)


@pytest.mark.parametrize("other", [xgboost(xgb.XGBRegressor, max_depth=2), lightgbm(lgb.LGBMRegressor)])
def test_voting_regressors(other):
    check(ensemble.VotingRegressor([("a", xgboost(xgb.XGBRegressor)), ("b", other)]), task="regression")


@pytest.mark.parametrize("name", ["Grid", "Randomized", "HalvingGrid", "HalvingRandom"])
def test_searches(name):
    search = getattr(model_selection, f"{name}SearchCV")
    check(search(seeded(DecisionTreeRegressor), {"max_depth": [3, 5]}, cv=2), task="regression")


def test_thresholds():
    check(model_selection.TunedThresholdClassifierCV(CLASSIFIERS["lightgbm"], cv=2, thresholds=3))
    check(model_selection.FixedThresholdClassifier(CLASSIFIERS["lightgbm"], threshold=0.2))


def test_wrappers_and_pipelines_in_any_order():
    encoder = make_column_transformer((prep.OneHotEncoder(), ["town", "grade"]), remainder="passthrough")
    search = model_selection.GridSearchCV(
        make_pipeline(prep.StandardScaler(), lightgbm()), {"standardscaler__with_mean": [True]}, cv=2
    )
    voting = ensemble.VotingClassifier(
        [("a", CalibratedClassifierCV(search, cv=2)), ("b", clone(CLASSIFIERS["forest"]))], voting="soft"
    )
    check(CalibratedClassifierCV(make_pipeline(encoder, voting), cv=2), people())


def test_one_member_that_is_no_tree_sends_all_through_predict(caplog):
    voting = ensemble.VotingClassifier([("a", lightgbm()), ("b", LogisticRegression())], voting="soft")
    assert "LogisticRegression" in refusal(caplog, fit(voting, TRAIN), TRAIN)


def test_a_fold_without_a_class_goes_through_predict(caplog):
    labels = np.minimum(np.arange(len(TRAIN)) // 100, 2)
    folds = [(np.arange(100, 400), np.arange(400))]
    calibrated = CalibratedClassifierCV(DecisionTreeClassifier(max_depth=2), cv=folds).fit(TRAIN, labels)
    assert "lacks a class" in refusal(caplog, calibrated, TRAIN)


def test_calibration_of_an_unknown_version_goes_through_predict(caplog, monkeypatch):
    calibrated = fit(CalibratedClassifierCV(lightgbm(), cv=2), TRAIN)
    monkeypatch.setattr(sklearn, "__version__", "2.0.0")
    assert "2.0.0" in refusal(caplog, calibrated, TRAIN)
