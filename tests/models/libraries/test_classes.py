"""The explained class is the one that it is called, and each library's ordinary models are taken."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import limesweep
from limesweep.errors import InputError
from limesweep.problem.request import request_from_objects

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(150, 2)), columns=["a", "b"])
GRADE = pd.qcut(X.a, 3, labels=["low", "mid", "high"])
YES = 2 * X.a + _random.normal(size=150) > 0


def outputs(fitted, table=X, **options):
    """By class, or under 0 for a regression."""
    request = request_from_objects(fitted, table, table, name="m", **options)
    model = request.build_model()
    return pd.DataFrame(model.predict(request.dataset.rows), columns=model.classes or None)


def booster(codes, objective="multiclass"):
    parameters = {"objective": objective, "num_class": 3, "verbose": -1, "num_threads": 1}
    return lightgbm.train(parameters, lightgbm.Dataset(X, codes), 5)


@pytest.mark.parametrize("target", [GRADE, GRADE.cat.as_unordered(), GRADE.to_frame()])
@pytest.mark.parametrize("codes", [GRADE.cat.codes, GRADE.astype(str).astype("category").cat.codes])
def test_numbered_classes_take_the_order_that_the_model_learnt(target, codes):
    assert (outputs(booster(codes), y_train=target).idxmax(axis=1) == GRADE).mean() > 0.9


@pytest.mark.parametrize("order", [("mid", "low", "high"), ("low", "mid", "high"), ("high", "low", "mid")])
def test_a_target_of_text_may_have_been_numbered_in_any_order(order):
    text = GRADE.astype(str)
    assert tuple(outputs(booster(text.map(order.index)), y_train=text)) == order


def test_one_probability_is_that_of_the_class_that_it_predicts():
    found = outputs(lambda rows: 1 / (1 + np.exp(-rows.a)), y_train=np.where(YES, "bad", "good"))
    np.testing.assert_allclose(found["bad"], 1 / (1 + np.exp(-X.a)))


def test_class_weights_do_not_change_the_order():
    rare = np.where(X.b > 1, "yes", "no")
    fitted = LogisticRegression(class_weight="balanced", C=0.01).fit(X, rare == "no")
    assert list(outputs(lambda rows: fitted.predict_proba(rows), y_train=rare)) == ["yes", "no"]


def test_a_rare_class_is_placed_if_the_model_has_learnt_it():
    text = pd.Series(np.where(X.a > 0, "up", "down")).mask(X.b.rank() <= 5, "odd")
    order = ("up", "down", "odd")
    assert tuple(outputs(booster(text.map(order.index)), y_train=text)) == order


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (lambda rows: np.full((len(rows), 3), 1 / 3), GRADE),
        (lambda rows: 1 / (1 + np.exp(-rows.b - 0.1 * rows.a)), np.where(YES, "bad", "good")),
        (lambda rows: 0.99 + 0.001 * np.tanh(rows.b), np.where(X.b > 1, "rare", "common")),
        (lambda rows: softmax(np.sin(np.outer(rows.a, np.arange(15) + 100)), axis=1), [*range(1, 16)] * 10),
    ],
)
def test_an_order_that_the_model_does_not_show_is_asked_for(model, target):
    with pytest.raises(InputError, match=r"don't show whether they are .* or .*leave out y_train"):
        outputs(model, y_train=target)
    assert list(outputs(model).columns[:2]) == ["0", "1"]


@pytest.mark.parametrize(("target", "label"), [(np.where(YES, "yes", "no"), "yes"), (YES, "True")])
def test_a_binomial_glm_of_a_formula_predicts_its_first_class(target, label):
    fitted = smf.glm("y ~ a + b", X.assign(y=target), family=sm.families.Binomial()).fit()
    np.testing.assert_allclose(outputs(fitted)[label], 1 - fitted.predict(X))
    np.testing.assert_allclose(outputs(fitted, task="regression")[0], fitted.predict(X))


@pytest.mark.parametrize("prepend", [True, False])
@pytest.mark.parametrize("table", [X, X.to_numpy()])
def test_statsmodels_gets_its_constant(table, prepend):
    whole = sm.add_constant(table, prepend=prepend)
    fitted = sm.Logit(YES.astype(int).to_numpy(), whole).fit(disp=0)
    for given in (table, whole, X.to_numpy()):
        np.testing.assert_allclose(outputs(fitted, given)["1"], fitted.predict(whole))


def test_an_estimator_for_either_task_is_asked_for_the_one_that_is_given():
    class Either(BaseEstimator):
        classes_ = None

        def predict(self, rows):
            return 5 * rows.a

        def predict_proba(self, rows):
            raise NotImplementedError

    np.testing.assert_allclose(outputs(Either(), task="regression")[0], 5 * X.a)


def test_a_softmax_booster_gives_probabilities():
    fitted = xgboost.XGBClassifier(n_estimators=3, objective="multi:softmax", n_jobs=1)
    fitted.fit(X, GRADE.cat.codes)
    np.testing.assert_allclose(outputs(fitted.get_booster()), fitted.predict_proba(X), rtol=1e-6)


def test_a_blend_of_catboost_models_is_taken():
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    blend = catboost.sum_models([catboost.CatBoostRegressor(n, **quiet).fit(X, X.a) for n in (2, 3)])
    np.testing.assert_allclose(outputs(blend)[0], blend.predict(X))
    blend = catboost.sum_models([catboost.CatBoostClassifier(n, **quiet).fit(X, YES * 1) for n in (2, 3)])
    np.testing.assert_allclose(outputs(blend), blend.predict(X, prediction_type="Probability"))


def test_lightgbm_takes_a_backslash_in_a_name():
    table = X.rename(columns={"a": "P\\L"})
    fitted = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(table, YES)
    np.testing.assert_allclose(outputs(fitted.booster_, table), fitted.predict_proba(table))


def test_several_labels_are_refused_and_one_class_against_all_is_not():
    with pytest.raises(InputError, match="predicts several labels"):
        outputs(OneVsRestClassifier(LogisticRegression()).fit(X, (X > 0).to_numpy(int)))
    fitted = booster(GRADE.cat.codes, "multiclassova")
    np.testing.assert_allclose(outputs(fitted), fitted.predict(X))


def test_training_survives_the_loss_of_lightgbms_list_of_parameters(study, monkeypatch):
    monkeypatch.setattr("limesweep.models.libraries.lightgbm._parameters", set)
    assert study(X.assign(y=YES), "[model]\nparams = { n_estimators = 2 }").build_model().classes


@pytest.mark.parametrize("kind", ["numbered by hand", "GLM"])
def test_a_sweep_whose_classes_were_misnamed_is_outdated(tmp_path, monkeypatch, kind):
    db, text = tmp_path / "r.db", GRADE.astype(str)
    fitted = booster(GRADE.cat.codes)
    if kind == "GLM":
        text = np.where(YES, "yes", "no")
        fitted = smf.glm("y ~ a + b", X.assign(y=text), family=sm.families.Binomial()).fit()
    keys = {"db": db, "y_train": text, "grid": {"num_samples": 20}, "seeds": 1, "rows": 1}
    digest = limesweep.run(fitted, X, **keys, name="new", jobs=1, progress=False).digest
    assert limesweep.connect(db).sweep("new").verify(jobs=1, trust=digest).checked == 1
    with monkeypatch.context() as as_before:
        as_before.setattr("limesweep.models.wrap.in_learnt_order", lambda model, *_: model)
        as_before.setattr("limesweep.models.wrap.current_configuration", lambda: None)
        as_before.setattr("limesweep.models.libraries.statsmodels.Statsmodels.classes", lambda *_: [])
        as_before.setattr("limesweep.models.description.ModelDescription.runs_own_code", False)
        old = limesweep.enqueue(fitted, X, **keys, name="old")
    with pytest.raises(InputError, match=r"other classes|another model"):
        limesweep.run(fitted, X, **keys, name="old", jobs=1, progress=False)
    with pytest.raises(InputError, match="is outdated"):
        limesweep.connect(db).sweep("old").work(jobs=1, trust=old.digest, progress=False)
    assert not limesweep.connect(db).sweep("old").verify(jobs=1, trust=old.digest).differences
