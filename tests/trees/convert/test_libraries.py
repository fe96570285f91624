"""The tree kernel against each library's own predict."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone

from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.kernels import mask_tables
from limesweep.trees.scorer import TreeScorer
from trees.comparing import (
    ROWS,
    assert_on_kernel,
    fit,
    lightgbm,
    model_of,
    numbers,
    people,
    refusal,
    seeded,
    target,
    xgboost,
)


def squared_error(truth, predicted):
    return predicted - truth, np.ones_like(truth)


CLASSIFIERS = {
    "lightgbm": lightgbm(),
    "lightgbm of 8 leaves": lightgbm(num_leaves=8, n_estimators=70),
    "lightgbm of 64 leaves": lightgbm(num_leaves=64),
    "lightgbm of 100 leaves": lightgbm(num_leaves=100, n_estimators=5),
    "lightgbm, zero as missing": lightgbm(zero_as_missing=True),
    "lightgbm, no missing": lightgbm(use_missing=False),
    "lightgbm forest": lightgbm(boosting_type="rf", subsample=0.5, subsample_freq=1),
    "lightgbm with no split": lightgbm(min_child_samples=ROWS),
    "lightgbm dart": lightgbm(boosting_type="dart", drop_rate=0.5),
    "lightgbm, monotone": lightgbm(monotone_constraints=[1, -1, 0, 0, 0, 0], class_weight="balanced"),
    "xgboost": xgboost(),
    "xgboost, 0 as missing": xgboost(missing=0),
    "xgboost, parallel trees": xgboost(num_parallel_tree=2, subsample=0.5, n_estimators=4),
    "bagging": seeded(ensemble.BaggingClassifier, n_estimators=5, max_features=4, bootstrap_features=True),
    "boosting from zero": seeded(ensemble.GradientBoostingClassifier, n_estimators=3, init="zero"),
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
    **{
        f"lightgbm {objective}": lightgbm(lgb.LGBMRegressor, objective=objective, n_estimators=4)
        for objective in ("l1", "huber", "fair", "quantile", "mape", "gamma", "tweedie")
    },
    "lightgbm, custom objective": lightgbm(lgb.LGBMRegressor, objective=squared_error),
    "xgboost": xgboost(xgb.XGBRegressor),
    **{
        f"xgboost {objective}": xgboost(xgb.XGBRegressor, objective=objective, n_estimators=4)
        for objective in ("reg:absoluteerror", "reg:pseudohubererror", "reg:tweedie", "count:poisson")
    },
    "xgboost quantile": xgboost(xgb.XGBRegressor, objective="reg:quantileerror", quantile_alpha=0.3),
    "xgboost, custom objective": xgboost(xgb.XGBRegressor, objective=squared_error),
    "bagging": seeded(ensemble.BaggingRegressor, tree.ExtraTreeRegressor(), 5, max_features=4),
    "boosting of quantiles": seeded(ensemble.GradientBoostingRegressor, n_estimators=5, loss="quantile"),
    "histogram gamma": seeded(ensemble.HistGradientBoostingRegressor, max_iter=5, loss="gamma"),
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
        "lightgbm cross-entropy": lightgbm(objective="cross_entropy"),
        "lightgbm, a softmax of two": lightgbm(objective="multiclass", num_class=2),
        "xgboost, given a prior": xgboost(base_score=0.123, scale_pos_weight=3),
        "lightgbm with a slope": lightgbm(sigmoid=0.7),
        "exponential loss": seeded(ensemble.GradientBoostingClassifier, n_estimators=10, loss="exponential"),
    },
    "multiclass": CLASSIFIERS
    | {
        "lightgbm one against all": lightgbm(objective="multiclassova"),
        "xgboost forest": xgboost(xgb.XGBRFClassifier, n_estimators=3),
    },
    "regression": REGRESSORS,
}


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in MODELS for name in MODELS[task]])
def test_scores_equal_the_librarys(task, name):
    estimator = clone(MODELS[task][name])
    train = numbers(missing=not type(estimator).__name__.startswith("GradientBoosting"))
    assert_on_kernel(fit(estimator, train, task), train)


@pytest.fixture(scope="module", params=["lightgbm", "random forest"])
def fitted(request):
    """One model for each kernel."""
    model = model_of(fit(clone(CLASSIFIERS[request.param]), numbers(), "multiclass"), numbers())
    return model, to_forest(model)


def test_a_row_scores_the_same_in_any_call(fitted):
    model, forest = fitted
    scorer, samples = TreeScorer(forest), numbers(20_001, 4)
    together = scorer(samples)
    np.testing.assert_allclose(together, model.predict(samples), atol=1e-15)
    np.testing.assert_array_equal(scorer(np.asfortranarray(samples)), together)
    parts = [slice(0, 0), slice(5, 6), slice(3, 16), slice(None, None, -7), slice(None, None, 2)]
    with ThreadPoolExecutor(3) as threads:
        for rows, scored in zip(parts, threads.map(lambda rows: scorer(samples[rows]), parts), strict=True):
            np.testing.assert_array_equal(scored, together[rows], strict=True)


def test_samples_of_another_width_are_refused(fitted):
    with pytest.raises(ValueError, match="6 features"):
        TreeScorer(fitted[1])(np.zeros((3, 2)))


def test_nan_is_refused_where_the_model_refuses_it():
    train = numbers(missing=False)
    forest = assert_on_kernel(fit(clone(CLASSIFIERS["boosting"]), train), train)
    with pytest.raises(ValueError, match="NaN"):
        TreeScorer(forest)(numbers())


def test_tables_past_the_memory_limit_give_way_to_the_other_kernel(monkeypatch):
    monkeypatch.setattr(mask_tables, "_MAX_TABLE_BYTES", 1000)
    forest = assert_on_kernel(fit(lightgbm(), numbers()), numbers())
    assert mask_tables.build_tables(forest.root) is None
    monkeypatch.undo()
    assert mask_tables.build_tables(forest.root) is not None


def test_a_worker_scores_without_the_libraries(fitted):
    script = """
import pickle, sys
forest, samples = pickle.load(sys.stdin.buffer)
assert "numba" not in sys.modules
from limesweep.trees.scorer import TreeScorer
pickle.dump(TreeScorer(forest)(samples), sys.stdout.buffer)
assert not {"sklearn", "lightgbm", "xgboost", "pandas", "treelite"} & set(sys.modules)
"""
    model, forest = fitted
    samples = numbers(10, 4)
    sent = pickle.dumps((forest, samples))
    worker = subprocess.run([sys.executable, "-c", script], input=sent, stdout=subprocess.PIPE, check=True)
    np.testing.assert_allclose(pickle.loads(worker.stdout), model.predict(samples), atol=1e-15)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_early_stopping_is_respected_as_each_predict_does(task):
    train, held_out = numbers(), numbers(100, 5)
    check = [(held_out, target(held_out, task))]
    options = {"n_estimators": 200, "learning_rate": 0.5, "early_stopping_rounds": 3}
    kinds = (lgb.LGBMRegressor, xgb.XGBRegressor) if task == "regression" else ()
    light = fit(lightgbm(*kinds[:1], **options), train, task, eval_set=check)
    extreme = fit(xgboost(*kinds[1:], **options), train, task, eval_set=check, verbose=False)
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()
    for estimator in (light, light.booster_, extreme, extreme.get_booster()):
        assert_on_kernel(estimator, train)


def test_offsets_in_training_leave_no_trace():
    train = numbers()
    assert_on_kernel(fit(lightgbm(), train, init_score=train[:, 0]), train)
    assert_on_kernel(fit(xgboost(), train, base_margin=train[:, 0]), train)


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm(min_data_per_group=5),
        lightgbm(min_data_per_group=5, num_leaves=100),
        xgboost(enable_categorical=True),
        xgboost(enable_categorical=True, max_cat_to_onehot=10),
        ensemble.HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_category_columns(estimator):
    table = people()
    seen = table if isinstance(estimator, xgb.XGBModel) else table[table.town != "Derby"]
    assert_on_kernel(fit(estimator, seen), table)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_categories_in_an_array(library):
    train = numbers()
    train[:, 2:4] += 2
    if library == "lightgbm":
        estimator = fit(lightgbm(min_data_per_group=5), train, categorical_feature=[2, 3])
    elif library == "xgboost":
        estimator = fit(xgboost(feature_types=list("qqccqq"), enable_categorical=True), train)
    else:
        estimator = fit(
            ensemble.HistGradientBoostingClassifier(max_iter=5, categorical_features=[2, 3]), train
        )
    train[:3, 3] = -1, 0.5, 99  # which training never saw
    assert assert_on_kernel(estimator, train, categorical=[2, 3]).root.nodes.sets.size


@pytest.mark.parametrize("options", [{"objective": "multi:softmax"}, {"booster": "dart", "rate_drop": 0.5}])
def test_xgboost_that_rounds_its_own_way(options):
    assert_on_kernel(fit(xgboost(**options), numbers(), "multiclass"), numbers(), tolerance=5e-7)


@pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeClassifier().get_params(), reason="needs scikit-learn 1.10"
)
@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, ensemble.RandomForestClassifier])
def test_scikit_learns_category_splits_are_not_read_as_thresholds(caplog, kind):
    train = numbers(missing=False)
    train[:, 3] += 2
    estimator = fit(kind(categorical_features=[3], max_depth=4), train)
    assert "categorical_features" in refusal(caplog, estimator, train, categorical=[3])


class Subclass(tree.DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (Subclass(), "Subclass"),
        (linear_model.LogisticRegression(), "LogisticRegression"),
        (lightgbm(linear_tree=True), "linear models"),
        (lightgbm(pred_early_stop=True, pred_early_stop_margin=0.1), "pred_early_stop"),
        (xgboost(booster="gblinear"), "gblinear"),
        (ensemble.BaggingClassifier(Subclass(), 2), "Subclass"),
        (ensemble.BaggingClassifier(linear_model.LogisticRegression(), 2), "LogisticRegression"),
        (
            ensemble.GradientBoostingClassifier(n_estimators=2, init=Subclass(max_depth=1)),
            "another estimator",
        ),
    ],
)
def test_other_estimators_go_through_their_own_predict(caplog, estimator, reason):
    train = numbers(missing=False)
    assert reason in refusal(caplog, fit(estimator, train), train)


def test_replaced_methods_are_noticed(caplog, monkeypatch):
    def undecided(*arguments, **_):
        return np.full((len(arguments[-1]), 2), 0.5)

    forest = fit(clone(CLASSIFIERS["shallow forest"]), numbers())
    forest.estimators_[-1].predict_proba = undecided
    assert "DecisionTreeClassifier.predict_proba has been replaced" in refusal(caplog, forest, numbers())
    monkeypatch.setattr(lgb.LGBMClassifier, "predict_proba", undecided)
    assert "LGBMClassifier.predict_proba" in refusal(caplog, fit(lightgbm(), numbers()), numbers())


def test_without_libomp_the_log_gives_the_remedy(caplog, monkeypatch, tmp_path):
    (tmp_path / "treelite.py").write_text("raise OSError('Library not loaded: @rpath/libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "treelite", raising=False)
    train = numbers(missing=False)
    assert "brew install libomp" in refusal(caplog, fit(tree.DecisionTreeClassifier(), train), train)
    assert "treelite" not in refusal(caplog, fit(linear_model.LogisticRegression(), train), train)


def test_categories_that_xgboost_garbles():
    table = people()
    table["town"] = table.town.cat.rename_categories({"Cork": "Zürich"})
    assert_on_kernel(fit(xgboost(enable_categorical=True), table), table)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "random forest"])
def test_dummy_columns_that_are_one_category(name):
    table = pd.get_dummies(people(), columns=["town", "grade"])
    one_hot = {feature: [c for c in table if c.startswith(f"{feature}_")] for feature in ("town", "grade")}
    forest = assert_on_kernel(fit(clone(CLASSIFIERS[name]), table), table, one_hot=one_hot)
    assert forest.feature_count == 5


def test_a_split_on_a_date_goes_through_predict(caplog):
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=ROWS)})
    assert "date" in refusal(caplog, fit(seeded(tree.DecisionTreeClassifier, max_depth=2), table), table)


def test_a_booster_that_gives_labels_goes_through_predict(caplog):
    booster = fit(xgboost(objective="multi:softmax"), numbers(), "multiclass").get_booster()
    assert "labels" in refusal(caplog, booster, numbers(), task="regression")
