"""The tree scorer against each library's own predict."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier

from limesweep.engine.trees.importer import import_forest
from limesweep.engine.trees.scorer import TreeScorer

ROWS, FEATURES = 600, 6
NUMERIC = [0] * FEATURES


def lightgbm(kind=lgb.LGBMClassifier, **options):
    return kind(**{"n_estimators": 20, "min_child_samples": 3, "n_jobs": 1, "verbose": -1} | options)


def xgboost(kind=xgb.XGBClassifier, **options):
    return kind(**{"n_estimators": 20, "n_jobs": 1} | options)


def seeded(kind, **options):
    return kind(random_state=0, **options)


def numbers(rows, seed, missing=True):
    """Continuous columns, two of small integers, and NaN in one of each kind."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(rows, FEATURES))
    samples[:, 2:4] = rng.integers(-2, 6, (rows, 2))
    if missing:
        samples[:, 1:3][rng.random((rows, 2)) < 0.1] = np.nan
    return samples


def target(samples, task):
    signal = np.sin(np.nan_to_num(samples, nan=2.0) * 2).sum(axis=1)
    signal += np.random.default_rng(1).normal(size=len(samples))
    return {
        "binary": (signal > 0).astype(int),
        "multiclass": np.digitize(signal, [-1, 1]),
        "regression": np.exp(signal / 4),
    }[task]


def awkward(forest, missing=True):
    """Samples on and just above every edge, at and near zero and the integers, and NaN anywhere."""
    rng = np.random.default_rng(2)
    samples = numbers(1500, 3, missing)
    samples[:500, 2:4] += rng.choice([-1e-11, 1e-11, -0.5, 0.5], (500, 2))
    for slot, feature in enumerate(forest.bins.features):
        edges = forest.bins.tops[forest.bins.starts[slot] : forest.bins.starts[slot + 1]]
        edges = np.append(edges[np.abs(edges) < 1e30], 0)
        samples[500:1000, feature] = rng.choice(np.append(edges, np.nextafter(edges, np.inf)), 500)
    special = [0.0, -0.0, 1e-36, -1e-36, -float(np.float32(1e-35)), 1e30, -1e30, np.nan if missing else 0]
    return np.where(rng.random(samples.shape) < 0.1, rng.choice(special, samples.shape), samples)


def own_outputs(model, table):
    return model.predict_proba(table) if is_classifier(model) else model.predict(table)[:, None]


def assert_same(scored, expected):
    assert scored.dtype == np.float64
    assert scored.shape == expected.shape
    # XGBoost's float32 steps are repeated exactly. Elsewhere the leaves are added in the same order,
    # and only the last bits of exp, or of 1 - p against a sum of its own, can differ.
    tolerance = 0 if expected.dtype == np.float32 else 1e-15
    np.testing.assert_allclose(scored, expected, rtol=tolerance, atol=tolerance)


CLASSIFIERS = {
    "lightgbm": lightgbm(),
    "lightgbm of 8 leaves": lightgbm(num_leaves=8, n_estimators=70),
    "lightgbm of 64 leaves": lightgbm(num_leaves=64),
    "lightgbm of 100 leaves": lightgbm(num_leaves=100, n_estimators=5),
    "lightgbm, zero as missing": lightgbm(zero_as_missing=True),
    "lightgbm, no missing": lightgbm(use_missing=False),
    "lightgbm forest": lightgbm(boosting_type="rf", subsample=0.5, subsample_freq=1),
    "lightgbm with no split": lightgbm(min_child_samples=ROWS),
    "xgboost": xgboost(),
    "xgboost, deep": xgboost(max_depth=12, min_child_weight=0, n_estimators=5),
    "xgboost, pruned": xgboost(tree_method="exact", gamma=2),
    "xgboost, 3 as missing": xgboost(missing=3),
    "random forest": seeded(ensemble.RandomForestClassifier, n_estimators=10),
    "shallow forest": seeded(ensemble.RandomForestClassifier, n_estimators=10, max_depth=4),
    "extra trees": seeded(ensemble.ExtraTreesClassifier, n_estimators=10),
    "tree": seeded(tree.DecisionTreeClassifier),
    "boosting": seeded(ensemble.GradientBoostingClassifier, n_estimators=10),
    "histogram boosting": seeded(ensemble.HistGradientBoostingClassifier, max_iter=5),
}
REGRESSORS = {
    "lightgbm": lightgbm(lgb.LGBMRegressor),
    "lightgbm poisson": lightgbm(lgb.LGBMRegressor, objective="poisson"),
    "lightgbm sqrt": lightgbm(lgb.LGBMRegressor, reg_sqrt=True),
    "xgboost": xgboost(xgb.XGBRegressor),
    "xgboost gamma": xgboost(xgb.XGBRegressor, objective="reg:gamma"),
    "random forest": seeded(ensemble.RandomForestRegressor, n_estimators=10),
    "extra trees": seeded(ensemble.ExtraTreesRegressor, n_estimators=10),
    "tree": seeded(tree.DecisionTreeRegressor),
    "boosting, stopped early": seeded(ensemble.GradientBoostingRegressor, n_iter_no_change=1, tol=0.01),
    "histogram boosting": seeded(ensemble.HistGradientBoostingRegressor, max_iter=5),
    "histogram poisson": seeded(ensemble.HistGradientBoostingRegressor, max_iter=5, loss="poisson"),
}
MODELS = {
    "binary": CLASSIFIERS
    | {
        "lightgbm with a slope": lightgbm(sigmoid=0.7),
        "exponential loss": seeded(ensemble.GradientBoostingClassifier, n_estimators=10, loss="exponential"),
    },
    "multiclass": CLASSIFIERS | {"lightgbm one against all": lightgbm(objective="multiclassova")},
    "regression": REGRESSORS,
}


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in MODELS for name in MODELS[task]])
def test_scores_equal_the_librarys(task, name):
    model = clone(MODELS[task][name])
    missing = not type(model).__name__.startswith("GradientBoosting")
    train = numbers(ROWS, 0, missing)
    model.fit(train, target(train, task))
    forest = import_forest(model, np.asarray, NUMERIC)
    samples = awkward(forest, missing)
    assert_same(TreeScorer(forest)(samples), own_outputs(model, samples))
