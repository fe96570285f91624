"""The tree scorer against each library's own predict."""

import pickle
import subprocess
import sys
import warnings
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, tree
from sklearn import preprocessing as prep
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from limesweep.trees.convert.importer import import_forest
from limesweep.trees.kernels import mask_tables
from limesweep.trees.scorer import TreeScorer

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
    "multiclass": CLASSIFIERS
    | {
        "lightgbm one against all": lightgbm(objective="multiclassova"),
        "xgboost forest": xgboost(xgb.XGBRFClassifier, n_estimators=3),
    },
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


@pytest.fixture(scope="module", params=["lightgbm", "random forest"])
def fitted(request):
    """One model for each kernel."""
    train = numbers(ROWS, 0)
    model = clone(CLASSIFIERS[request.param]).fit(train, target(train, "multiclass"))
    return model, import_forest(model, np.asarray, NUMERIC)


def test_a_row_scores_the_same_in_any_call(fitted):
    model, forest = fitted
    scorer, samples = TreeScorer(forest), numbers(20_001, 4)
    together = scorer(samples)
    assert_same(together, model.predict_proba(samples))
    np.testing.assert_array_equal(scorer(np.asfortranarray(samples)), together)
    for rows in (slice(0, 0), slice(5, 6), slice(3, 16), slice(None, None, -7)):
        np.testing.assert_array_equal(scorer(samples[rows]), together[rows])


def test_samples_of_another_width_are_refused(fitted):
    with pytest.raises(ValueError, match="6 features"):
        TreeScorer(fitted[1])(np.zeros((3, 2)))


def test_tables_past_the_memory_limit_give_way_to_the_other_kernel(monkeypatch):
    train = numbers(ROWS, 0)
    model = lightgbm().fit(train, target(train, "binary"))
    forest = import_forest(model, np.asarray, NUMERIC)
    assert mask_tables.build_tables(forest) is not None
    monkeypatch.setattr(mask_tables, "_MAX_TABLE_BYTES", 1000)
    assert mask_tables.build_tables(forest) is None
    assert_same(TreeScorer(forest)(train), model.predict_proba(train))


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
    assert_same(pickle.loads(worker.stdout), model.predict_proba(samples))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_early_stopping_is_respected_as_each_predict_does(task):
    train, held_out = numbers(ROWS, 0), numbers(100, 5)
    labels, check = target(train, task), (held_out, target(held_out, task))
    options = {"n_estimators": 200, "learning_rate": 0.5, "early_stopping_rounds": 3}
    kinds = (lgb.LGBMRegressor, xgb.XGBRegressor) if task == "regression" else ()
    light = lightgbm(*kinds[:1], **options)
    with warnings.catch_warnings(action="ignore"):  # newer versions have renamed `eval_set`
        light.fit(train, labels, eval_set=[check])
    extreme = xgboost(*kinds[1:], **options).fit(train, labels, eval_set=[check], verbose=False)
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()

    def as_columns(outputs):
        return np.column_stack([1 - outputs, outputs] if task == "binary" else [outputs])

    for model, expected in [
        (light, own_outputs(light, held_out)),
        (light.booster_, as_columns(light.booster_.predict(held_out))),
        (extreme, own_outputs(extreme, held_out)),
        (extreme.get_booster(), as_columns(extreme.get_booster().inplace_predict(held_out))),
    ]:
        assert_same(TreeScorer(import_forest(model, np.asarray, NUMERIC))(held_out), expected)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_categorical_splits_on_a_numeric_feature(library):
    train = numbers(ROWS, 0)
    train[:, 2:4] += 2
    labels = target(train, "binary")
    if library == "lightgbm":
        model = lightgbm(min_data_per_group=5).fit(train, labels, categorical_feature=[2, 3])
    elif library == "xgboost":
        model = xgboost(feature_types=list("qqccqq"), enable_categorical=True).fit(train, labels)
    else:
        model = ensemble.HistGradientBoostingClassifier(max_iter=5, categorical_features=[2, 3]).fit(
            train, labels
        )
    forest = import_forest(model, np.asarray, NUMERIC)
    assert forest.nodes.sets.size
    samples = awkward(forest)
    assert_same(TreeScorer(forest)(samples), model.predict_proba(samples))


# A table with a column of every kind, in another order than its encoded features, and without the last.
TOWNS = ["Ayr", "Bath", "Cork", "Derby", "Ely", "Fife", None]
TOWN_ORDER = ["Fife", "Cork", "Ayr", "Ely", "Bath", "Derby"]
COUNTS = [0, len(TOWNS), 2, 4, 0, 0]
NUMBER_COLUMNS = ["age", "visits"]


def encoded(rows, seed):
    rng = np.random.default_rng(seed)
    samples = np.column_stack([rng.integers(0, n, rows) if n else rng.normal(40, 9, rows) for n in COUNTS])
    samples[:, 4] = rng.integers(0, 6, rows) * 2
    samples[rng.random(rows) < 0.1, 0] = np.nan
    return samples


def frame(samples, town_order=TOWN_ORDER):
    town, member, grade = samples[:, 1:4].astype(int).T
    return pd.DataFrame(
        {
            "grade": np.array([3, 10, 11, 40])[grade],
            "visits": samples[:, 4],
            "town": pd.Categorical(np.array(TOWNS)[town], town_order),
            "age": samples[:, 0],
            "member": member == 1,
        }
    )


def check_on_frames(model, model_input=frame):
    train, samples = encoded(ROWS, 0), encoded(2000, 1)
    # The odd numbers and the mean, none of them in training, lie on thresholds.
    samples[:, 4] = np.random.default_rng(2).choice([*range(11), train[:, 4].mean()], len(samples))
    model = clone(model).fit(frame(train), target(train, "binary"))
    forest = pickle.loads(pickle.dumps(import_forest(model, model_input, COUNTS)))
    assert_same(TreeScorer(forest)(samples), model.predict_proba(model_input(samples)))
    return forest


@pytest.mark.parametrize("town_order", [TOWN_ORDER, sorted(TOWN_ORDER)])
@pytest.mark.parametrize(
    "model",
    [
        lightgbm(min_data_per_group=5),
        lightgbm(min_data_per_group=5, num_leaves=100),
        xgboost(enable_categorical=True),
        xgboost(enable_categorical=True, max_cat_to_onehot=10),
        ensemble.HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_category_columns(model, town_order):
    assert check_on_frames(model, partial(frame, town_order=town_order)).transform is None


def preprocessing(*number_steps, encoder=None, sparse_threshold=0):
    return make_column_transformer(
        (encoder or prep.OneHotEncoder(), ["town", "grade"]),
        (make_pipeline(*number_steps) if number_steps else "passthrough", NUMBER_COLUMNS),
        remainder="passthrough",
        sparse_threshold=sparse_threshold,
    )


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "random forest", "histogram boosting"])
@pytest.mark.parametrize(
    ("steps", "folded"),
    [
        (preprocessing(), True),
        (preprocessing(SimpleImputer(), prep.StandardScaler()), True),
        (preprocessing(prep.MinMaxScaler(), encoder=prep.OrdinalEncoder()), True),
        (preprocessing(prep.MinMaxScaler(clip=True)), False),
        (preprocessing(KNNImputer()), False),
        (preprocessing(SimpleImputer(), prep.PolynomialFeatures()), False),
        (
            make_column_transformer(
                (prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["visits"])
            ),
            False,
        ),
    ],
)
def test_pipelines(name, steps, folded):
    forest = check_on_frames(make_pipeline(steps, CLASSIFIERS[name]))
    assert (forest.transform is None) == folded


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("number_steps", [(), (prep.StandardScaler(),)])
def test_pipelines_with_sparse_output(name, number_steps):
    check_on_frames(make_pipeline(preprocessing(*number_steps, sparse_threshold=1), CLASSIFIERS[name]))


def test_a_category_that_never_varies():
    train = numbers(ROWS, 0)
    model = lightgbm().fit(train, target(train, "binary"))
    forest = import_forest(model, lambda samples: samples + 2 * np.eye(FEATURES)[3], [0, 0, 0, 1, 0, 0])
    train[:, 3] = 0
    scored = TreeScorer(forest)(train)
    train[:, 3] = 2
    assert_same(scored, model.predict_proba(train))


def test_anything_else_gives_none():
    class Subclass(tree.DecisionTreeClassifier):
        pass

    train = numbers(ROWS, 0, missing=False)
    labels = target(train, "binary")
    for model in [
        None,
        np.sum,
        lightgbm(),
        Subclass().fit(train, labels),
        make_pipeline(prep.StandardScaler(), LogisticRegression()).fit(train, labels),
        lightgbm(linear_tree=True).fit(train, labels),
        xgboost(booster="gblinear").fit(train, labels),
        xgboost(xgb.XGBRegressor).fit(train, train[:, :2]),
        tree.DecisionTreeRegressor().fit(train, train[:, :2]),
    ]:
        assert import_forest(model, np.asarray, NUMERIC) is None


@pytest.mark.parametrize("model_input", [np.round, np.float32, np.negative, partial(np.cumsum, axis=1)])
def test_altered_numbers_give_none(fitted, model_input):
    assert import_forest(fitted[0], model_input, NUMERIC) is None


def test_xgboost_softmax_objective():
    train = numbers(ROWS, 0)
    model = xgboost(objective="multi:softmax").fit(train, target(train, "multiclass"))
    scored = TreeScorer(import_forest(model, np.asarray, NUMERIC))(train)
    # For this objective alone predict_proba uses scipy's softmax, whose float32 exp rounds otherwise.
    np.testing.assert_allclose(scored, model.predict_proba(train), rtol=0, atol=3e-7)
