"""A model's margin is what its link turns into its outputs."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from limesweep.models.margins import class_margins, raw_scorer

X = np.random.default_rng(0).normal(size=(200, 3))
SMALL = {"n_estimators": 5, "n_jobs": 1}
FOREST = {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (LGBMClassifier(**SMALL, verbose=-1, sigmoid=0.7), 2),
        (LGBMClassifier(**SMALL, verbose=-1, **FOREST), 2),
        (LGBMClassifier(**SMALL, verbose=-1), 3),
        (XGBClassifier(**SMALL), 3),
        (CatBoostClassifier(5, thread_count=1, verbose=0, allow_writing_files=False), 2),
        (GradientBoostingClassifier(n_estimators=5, loss="exponential"), 2),
        (GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2), 3),
        (LGBMRegressor(**SMALL, verbose=-1, objective="poisson"), 0),
        (HistGradientBoostingRegressor(max_iter=5, loss="poisson"), 0),
    ],
)
def test_it_is_the_logarithm_of_the_output_less_that_of_the_others(model, n_classes):
    model.fit(X, np.argsort(np.argsort(X[:, 0] + X[:, 1])) * (n_classes or 5) // len(X))

    margins = class_margins(raw_scorer(model)(X).reshape(len(X), -1), n_classes)

    expected = logs = np.log(model.predict_proba(X) if n_classes else model.predict(X)[:, None])
    if n_classes:
        expected = logs - (logs.sum(axis=1, keepdims=True) - logs) / (n_classes - 1)
    np.testing.assert_allclose(margins, expected, atol=1e-5)


def test_a_subclass_may_predict_otherwise_and_has_none():
    class Capped(LogisticRegression):
        pass

    assert raw_scorer(make_pipeline(StandardScaler(), Capped())) is None


def test_nor_has_a_model_whose_predictions_were_replaced():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, X[:, 0] > 0)
    own = model[-1].predict_proba
    model[-1].predict_proba = lambda table: own(table)[:, ::-1]

    assert raw_scorer(model) is None
