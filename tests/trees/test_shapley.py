"""Exact Shapley values of trees, against brute force and shap."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.scorer import TreeScorer
from limesweep.trees.shapley import exact
from limesweep.trees.shapley.exact import exact_shapley
from trees.comparing import awkward, fit, lightgbm, model_of, numbers, people, seeded, xgboost


def brute_force(function, rows, labels, background, of_column):
    count = max(of_column) + 1
    values = np.zeros((len(rows), count))
    sets = np.arange(1 << count)
    members = (sets[:, None] >> np.arange(count) & 1).astype(bool)
    chances = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    for own, row, label in zip(values, rows, labels, strict=True):
        mixed = np.where(members[:, None, of_column], row, background).reshape(-1, len(row))
        worth = function(mixed)[:, label].reshape(len(sets), -1).mean(axis=1)
        for feature in range(count):
            without = sets[~members[:, feature]]
            own[feature] = chances[members[without].sum(axis=1)] @ (
                worth[without | 1 << feature] - worth[without]
            )
    return values


def margins_of(model):
    def margins(samples):
        logs = np.log(model.predict(samples))
        count = logs.shape[1]
        return logs if count == 1 else logs - (logs.sum(axis=1, keepdims=True) - logs) / (count - 1)

    return margins


def pipeline(last):
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["grade", "town", "member"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["visits", "age"]),
    )
    return make_pipeline(steps, last)


def small(kind, **options):
    return seeded(kind, n_estimators=5, **options)


VOTERS = [("a", lightgbm(lgb.LGBMRegressor)), ("b", small(ensemble.ExtraTreesRegressor))]
CASES = {
    "lightgbm": (lightgbm(sigmoid=0.7), people, "binary", "margin"),
    "lightgbm classes": (lightgbm(), numbers, "multiclass", "margin"),
    "lightgbm poisson": (lightgbm(lgb.LGBMRegressor, objective="poisson"), numbers, "regression", "margin"),
    "lightgbm forest": (
        lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
        numbers,
        "binary",
        "margin",
    ),
    "xgboost": (xgboost(enable_categorical=True), people, "multiclass", "margin"),
    "xgboost pruned": (
        xgboost(xgb.XGBRegressor, tree_method="exact", gamma=0.3),
        numbers,
        "regression",
        "output",
    ),
    "histogram": (seeded(ensemble.HistGradientBoostingClassifier, max_iter=5), people, "binary", "margin"),
    "forest": (small(ensemble.RandomForestClassifier), numbers, "binary", "output"),
    "bagging": (small(ensemble.BaggingClassifier, max_features=3), numbers, "multiclass", "output"),
    "tree classes": (seeded(DecisionTreeClassifier), numbers, "multiclass", "output"),
    "no split": (DecisionTreeRegressor(min_samples_split=9999), numbers, "regression", "output"),
    "average": (ensemble.VotingRegressor(VOTERS, weights=[1, 3]), numbers, "regression", "output"),
    "pipeline": (pipeline(small(ensemble.GradientBoostingClassifier)), people, "binary", "margin"),
}


def prepared(name):
    estimator, make_table, task, scale = CASES[name]
    table = make_table()
    model = model_of(fit(estimator, table, task), table)
    forest = to_forest(model)
    return model, forest, scale, awkward(model, forest, 300)


@pytest.mark.parametrize("name", CASES)
def test_values_are_those_of_brute_force_by_tables_and_by_lists_and_in_groups(name, monkeypatch):
    model, forest, scale, samples = prepared(name)
    function = margins_of(model) if scale == "margin" else model.predict
    rows, background = samples[:4], samples[4:40]
    labels = np.arange(len(rows)) % max(len(model.classes), 1)
    close = {"rtol": 0, "atol": 1e-5 if "xgboost" in name else 1e-11}
    if scale == "margin":
        np.testing.assert_allclose(TreeScorer(forest)(samples, margin=True), function(samples), **close)
    for of_column in (np.arange(rows.shape[1]), np.array([1, 0, 1, 2, 0, 3])[: rows.shape[1]]):
        expected = brute_force(function, rows, labels, background, of_column)
        for table_size in (0, 2, 16):
            monkeypatch.setattr(exact, "_MAX_TABLE_SIZE", table_size)
            shapley = pickle.loads(pickle.dumps(exact_shapley(forest, scale, background, of_column)))
            np.testing.assert_allclose(shapley.values(rows, labels), expected, **close)
            np.testing.assert_allclose(shapley.baselines, function(background).mean(axis=0), **close)


def test_long_paths_agree_with_shap():
    shap = pytest.importorskip("shap")
    table = np.random.default_rng(0).normal(size=(1500, 40)).astype(np.float32).astype(np.float64)
    estimator = lightgbm(lgb.LGBMRegressor, n_estimators=3).fit(table, (table > 1.8).any(axis=1))
    shapley = exact_shapley(to_forest(model_of(estimator, table)), "output", table[:100], np.arange(40))
    assert len(shapley.ensembles[0].counts.patterns)
    expected = shap.TreeExplainer(estimator, table[:100]).shap_values(table[100:150])
    np.testing.assert_allclose(shapley.values(table[100:150], np.zeros(50, int)), expected, atol=1e-7)


@pytest.mark.parametrize("table_size", [3, 16])
def test_a_row_has_the_same_bits_alone_and_among_others_in_any_thread(table_size, monkeypatch):
    monkeypatch.setattr(exact, "_MAX_TABLE_SIZE", table_size)
    _, forest, scale, rows = prepared("lightgbm classes")
    shapley, labels = exact_shapley(forest, scale, rows, np.arange(6)), np.arange(len(rows)) % 3
    with ThreadPoolExecutor(4) as threads:
        alone = np.vstack(list(threads.map(shapley.values, rows[:, None], labels[:, None])))
    together = shapley.values(np.tile(rows, (50, 1)), np.tile(labels, 50))
    np.testing.assert_array_equal(together, np.tile(alone, (50, 1)))


def test_a_feature_that_makes_no_difference_weighs_exactly_nothing():
    table = np.random.default_rng(0).integers(0, 3, (500, 5)).astype(float)
    # Random splits also fall on the last two columns, whose terms then cancel.
    grid = np.indices([3] * 5).reshape(5, -1).T.astype(float)
    estimator = small(ensemble.ExtraTreesRegressor, max_features=1)
    estimator.fit(grid, 0.25 * grid[:, 0] * grid[:, 1] + 0.75 * grid[:, 2])
    assert np.isin([3, 4], estimator[0].tree_.feature).all()
    table[:, 2] = 1
    shapley = exact_shapley(to_forest(model_of(estimator, grid)), "output", table, np.arange(5))
    values = shapley.values(table, np.zeros(len(table), int))
    assert values[:, :2].all()
    assert not values[:, 2:].any()


@pytest.mark.parametrize(
    ("estimator", "scale"),
    [
        (lightgbm(), "output"),
        (small(ensemble.RandomForestClassifier), "margin"),
        (CalibratedClassifierCV(small(ensemble.RandomForestClassifier), cv=2), "output"),
    ],
)
def test_what_is_no_sum_of_leaves_is_declined(estimator, scale):
    table = numbers()
    assert (
        exact_shapley(to_forest(model_of(fit(estimator, table), table)), scale, table, np.arange(6)) is None
    )


def test_trees_with_too_many_patterns_are_declined(monkeypatch):
    _, forest, scale, rows = prepared("forest")
    monkeypatch.setattr(exact, "_MAX_ENTRIES", 1000)
    monkeypatch.setattr(exact, "_MAX_LISTED", 1000)
    assert exact_shapley(forest, scale, rows, np.arange(6)) is None
