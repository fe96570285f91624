"""Models to try, and the comparison of the tree kernel with their own predict."""

import pickle
import warnings

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb

from limesweep.problem.request import request_from_objects
from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.forest import Average, Linear, Network, Trees
from limesweep.trees.scorer import TreeScorer

ROWS, FEATURES = 400, 6


def lightgbm(kind=lgb.LGBMClassifier, **options):
    return kind(**{"n_estimators": 12, "min_child_samples": 3, "n_jobs": 1, "verbose": -1} | options)


def xgboost(kind=xgb.XGBClassifier, **options):
    return kind(**{"n_estimators": 12, "n_jobs": 1} | options)


def seeded(kind, *arguments, **options):
    return kind(*arguments, random_state=0, **options)


def numbers(rows=ROWS, seed=0, missing=True):
    """Continuous columns, two of small integers, and NaN in one of each kind."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(rows, FEATURES))
    samples[:, 2:4] = rng.integers(-2, 6, (rows, 2))
    if missing:
        samples[:, 1:3][rng.random((rows, 2)) < 0.1] = np.nan
    return samples


def people(rows=ROWS, seed=0):
    """A column of every kind. Some towns are rare, and some towns and ages are missing."""
    rng = np.random.default_rng(seed)
    towns = rng.choice(
        ["Ayr", "Bath", "Cork", "Derby", "Ely", None], rows, p=[0.3, 0.3, 0.2, 0.05, 0.05, 0.1]
    )
    return pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice([3, 10, 11, 40], rows)),
            "visits": rng.integers(0, 6, rows) * 2.0,
            "town": pd.Categorical(towns, ["Ely", "Cork", "Ayr", "Bath", "Derby"]),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40, 9, rows)),
            "member": rng.random(rows) < 0.5,
        }
    )


def target(table, task="binary"):
    if isinstance(table, pd.DataFrame):
        table = np.column_stack([pd.factorize(table[name], sort=True)[0] for name in table])
    signal = np.sin(np.nan_to_num(table, nan=2.0) * 2).sum(axis=1)
    signal += np.random.default_rng(1).normal(size=len(table)) - signal.mean()
    return {
        "binary": (signal > 0).astype(int),
        "multiclass": np.digitize(signal, [-1, 1]),
        "regression": np.exp(signal / 4),
    }[task]


def fit(estimator, table, task="binary", **options):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(table, target(table, task), **options)


def model_of(estimator, table, **options):
    return request_from_objects(estimator, table, None, name="m", **options).build_model()


def trees_in(part):
    if isinstance(part, Trees):
        return [part]
    if isinstance(part, Linear | Network):
        return []
    inner = part.parts if isinstance(part, Average) else [part.part]
    return [trees for each in inner for trees in trees_in(each)]


def awkward(model, forest, rows=1200):
    """Every category; numbers on and just above every edge, at and near zero and integers; NaN."""
    rng = np.random.default_rng(2)
    samples = np.empty((rows, len(model.columns)))
    every = [trees.bins for trees in trees_in(forest.root)]
    for feature, column in enumerate(model.columns):
        if column.categories:
            samples[:, feature] = rng.permutation(rows) % len(column.categories)
            continue
        edges = np.concatenate(
            [[0], *(b.tops[np.repeat(b.features, np.diff(b.starts)) == feature] for b in every)]
        )
        edges = edges[np.abs(edges) < 1e30]
        special = [0.0, -0.0, 1e-36, -1e-36, -float(np.float32(1e-35)), 1e30, -1e30]
        kinds = [
            rng.choice(edges, rows),
            np.nextafter(rng.choice(edges, rows), np.inf),
            rng.choice(edges, rows) + rng.normal(size=rows),
            rng.integers(-2, 11, rows) + rng.choice([0, 0, 0, -1e-11, 1e-11, -0.5, 0.5], rows),
            rng.choice(special + [np.nan] * 3 * (feature not in forest.never_missing), rows),
        ]
        samples[:, feature] = np.choose(rng.integers(0, len(kinds), rows), kinds)
    return samples


def assert_on_kernel(estimator, table, tolerance=2e-15, **options):
    """float32 steps are repeated exactly. Otherwise only the last bits of exp, or of 1 - p, can differ."""
    model = model_of(estimator, table, **options)
    forest = pickle.loads(pickle.dumps(to_forest(model)))
    assert forest is not None
    samples = awkward(model, forest)
    scored, expected = TreeScorer(forest)(samples), model.predict(samples)
    np.testing.assert_allclose(scored, expected, rtol=tolerance, atol=tolerance, strict=True)
    return forest


def refusal(caplog, estimator, table, **options):
    """What the log says about a model that goes through its own predict."""
    model = model_of(estimator, table, **options)
    caplog.clear()
    with caplog.at_level("INFO", "limesweep.trees"):
        assert to_forest(model) is None
    assert "through its own predict" in caplog.text
    return caplog.text
