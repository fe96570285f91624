"""Serving rows with categories that training lacked."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import limesweep

pytestmark = pytest.mark.filterwarnings("ignore:The rows to explain have categories")

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"job": RANDOM.choice(["cook", "nurse", "judge"], 600), "age": RANDOM.normal(size=600)})
TARGET = PEOPLE.age + PEOPLE.job.map({"cook": -2, "nurse": 1, "judge": 3}) + RANDOM.normal(size=600) > 0
TRAIN = PEOPLE[PEOPLE.job != "judge"]  # so the model knows a job that the explainer does not
JOBS = ["pilot", "judge", "?", "diver"]  # the imputer takes "?" for a cook


@pytest.fixture(scope="module")
def model():
    imputer = SimpleImputer(missing_values="?", strategy="constant", fill_value="cook")
    steps = make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(
        make_column_transformer((steps, ["job"]), remainder="passthrough"),
        LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1),
    ).fit(PEOPLE, TARGET)


def row_of(job):
    return pd.DataFrame({"job": pd.Series([job], dtype=TRAIN.job.dtype), "age": [0.3]})


@pytest.mark.parametrize("setting", [{"method": "shapley"}, {"method": "converged", "max_samples": 8192}])
def test_each_new_category_is_explained_as_if_it_came_first(model, setting):
    explainer = limesweep.Explainer(model, TRAIN, **setting)
    cold = pickle.dumps(explainer)
    for row in map(row_of, JOBS):
        reasons = explainer.explain(row)
        pd.testing.assert_frame_equal(reasons, pickle.loads(cold).explain(row), check_exact=True)
        assert reasons.prediction[0] == pytest.approx(model.predict_proba(row)[0, 1], abs=1e-15)
    assert b"pilot" not in pickle.dumps(explainer)


def test_shapley_values_stay_exact(model):
    reasons = limesweep.Explainer(model, TRAIN).explain(row_of("judge")).set_index("feature")

    def margin(table):
        return model.predict(table, raw_score=True).mean()

    alone = margin(TRAIN.assign(job="judge")) - margin(TRAIN)
    last = margin(row_of("judge")) - margin(TRAIN.assign(age=0.3))
    assert reasons.weight["job"] == pytest.approx((alone + last) / 2, abs=1e-12)
    assert not reasons.std_error.any()


def test_categories_that_the_model_cannot_tell_apart_convert_its_trees_once(model, caplog):
    explainer = limesweep.Explainer(model, TRAIN)
    with caplog.at_level(logging.INFO, "limesweep.trees"):
        for job in ("pilot", "diver", "pilot", "clown"):
            assert f"job={job}" in explainer.explain(row_of(job)).condition.tolist()
    assert caplog.text.count("goes on the tree kernel") == 1
