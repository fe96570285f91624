"""Trees behind a Pipeline's steps."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn import feature_selection as select
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union

from limesweep.trees.convert import inputs
from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.scorer import TreeScorer
from trees.comparing import (
    assert_on_kernel,
    fit,
    lightgbm,
    model_of,
    numbers,
    people,
    refusal,
    seeded,
    xgboost,
)

ESTIMATORS = {
    "lightgbm": lightgbm(),
    "lightgbm, zero as missing": lightgbm(zero_as_missing=True),
    "xgboost": xgboost(),
    "forest": seeded(ensemble.RandomForestClassifier, 4),
    "histogram boosting": seeded(ensemble.HistGradientBoostingClassifier, max_iter=4),
}


def by_kind(*number_steps, encoder=None, sparse=False):
    return make_column_transformer(
        (encoder or prep.OneHotEncoder(), ["town", "grade"]),
        (make_pipeline(*number_steps) if number_steps else "passthrough", ["age", "visits"]),
        remainder="passthrough",
        sparse_threshold=int(sparse),
    )


def check(steps, name, table=None, task="binary", **options):
    table = people() if table is None else table
    pipeline = clone(make_pipeline(*steps, ESTIMATORS[name]))
    return assert_on_kernel(fit(pipeline, table, task), table, **options)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_library_behind_the_usual_steps(name):
    check([by_kind(SimpleImputer(add_indicator=True), prep.StandardScaler())], name)


STEPS = {
    "passthrough": [by_kind(), "passthrough", prep.FunctionTransformer()],
    "ordinal": [by_kind(prep.MinMaxScaler((-1, 3), clip=True), encoder=prep.OrdinalEncoder())],
    "target": [by_kind(prep.RobustScaler(), encoder=prep.TargetEncoder())],
    "rare levels": [by_kind(prep.MaxAbsScaler(), encoder=prep.OneHotEncoder(min_frequency=50, drop="first"))],
    "imputed levels": [
        by_kind(
            prep.StandardScaler(with_mean=False),
            SimpleImputer(strategy="constant", fill_value=-7),
            encoder=make_pipeline(SimpleImputer(strategy="most_frequent"), prep.OneHotEncoder()),
        )
    ],
    "scaled levels": [by_kind(SimpleImputer(strategy="median")), prep.StandardScaler()],
    "frames": [
        by_kind(prep.StandardScaler(), encoder=prep.OneHotEncoder(sparse_output=False)).set_output(
            transform="pandas"
        ),
        make_column_transformer(("drop", slice(1, 3)), remainder=prep.MinMaxScaler()),
    ],
    "chosen by type": [
        make_column_transformer(
            (prep.OrdinalEncoder(), make_column_selector(dtype_include="category")),
            (prep.StandardScaler(), [False, True, False, True, False]),
            (prep.StandardScaler(), []),
        )
    ],
    "a feature twice": [by_kind(), make_union(prep.StandardScaler(), prep.MinMaxScaler())],
    "best": [by_kind(SimpleImputer()), select.VarianceThreshold(0.1), select.SelectKBest(k=6)],
    "by a model": [by_kind(SimpleImputer()), select.SelectFromModel(lightgbm())],
    "eliminated": [by_kind(SimpleImputer()), select.RFE(seeded(tree.DecisionTreeClassifier), step=3)],
}


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize(("name", "task"), [("xgboost", "binary"), ("forest", "multiclass")])
def test_known_steps(steps, name, task):
    check(STEPS[steps], name, task=task)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "forest"])
@pytest.mark.parametrize("after", [[], [prep.StandardScaler(with_mean=False)]])
def test_sparse_output(name, after):
    check([by_kind(SimpleImputer(), prep.MinMaxScaler(clip=True), sparse=True), *after], name)


def test_steps_fitted_in_float32():
    check([SimpleImputer(), prep.StandardScaler()], "lightgbm", numbers().astype(np.float32))


def test_a_column_that_the_imputer_drops():
    train = numbers()
    train[:, 0] = np.nan
    assert_on_kernel(fit(make_pipeline(SimpleImputer(), lightgbm()), train), numbers())


def test_categories_that_the_encoder_never_saw(caplog, monkeypatch):
    monkeypatch.setattr(inputs, "_CHUNK_CELLS", 1)
    table = people()
    seen = table[table.town != "Derby"]
    lenient = by_kind(encoder=prep.OneHotEncoder(handle_unknown="ignore"))
    assert_on_kernel(fit(make_pipeline(lenient, lightgbm()), seen), table)
    assert "Derby" in refusal(caplog, fit(make_pipeline(by_kind(), lightgbm()), seen), table)


def test_many_one_hot_levels_take_little_room():
    levels, rng = 5000, np.random.default_rng(0)
    table = pd.DataFrame({"zip": [f"z{code}" for code in range(levels)], "size": rng.normal(size=levels)})
    steps = make_column_transformer((prep.OneHotEncoder(), ["zip"]), remainder="passthrough")
    model = model_of(fit(make_pipeline(steps, seeded(ensemble.ExtraTreesClassifier, 1)), table), table)
    to_forest(model)  # what it imports should not count
    tracemalloc.start()
    forest = to_forest(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(forest.root.nodes.left) > levels / 2
    assert peak < 2000 * levels
    samples = np.column_stack([np.arange(levels), table["size"]])
    np.testing.assert_array_equal(TreeScorer(forest)(samples), model.predict(samples))


class OwnScaler(prep.StandardScaler):
    pass


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (KNNImputer(), "KNNImputer"),
        (prep.PolynomialFeatures(), "PolynomialFeatures"),
        (OwnScaler(), "OwnScaler"),
        (prep.StandardScaler(copy=False), "StandardScaler's copy"),
        (SimpleImputer(missing_values=0), "other numbers than NaN"),
        (
            make_union(prep.StandardScaler()).set_params(transformer_weights={"standardscaler": -1}),
            "transformer_weights",
        ),
    ],
)
def test_other_steps_go_through_the_models_predict(caplog, step, reason):
    train = numbers(missing=False)
    assert reason in refusal(caplog, fit(make_pipeline(step, lightgbm()), train), train)


def test_a_function_is_neither_folded_away_nor_called():
    calls = []

    def in_one_rare_case(table):
        calls.append(len(table))
        return np.where(table[:, 3:4] == 12345, 0, table)

    inner = make_pipeline(prep.StandardScaler(), prep.FunctionTransformer(in_one_rare_case))
    steps = make_column_transformer((inner, [0, 1, 2, 3]), remainder="passthrough")
    model = model_of(fit(make_pipeline(steps, lightgbm()), numbers()), numbers())
    calls.clear()
    assert to_forest(model) is None
    assert not calls


def test_a_step_whose_arithmetic_has_changed_is_noticed(caplog, monkeypatch):
    def by_the_inverse(self, table):
        return (table - self.mean_) * (1 / self.scale_)

    pipeline = fit(make_pipeline(prep.StandardScaler(), lightgbm()), numbers())
    by_the_inverse.__module__ = prep.StandardScaler.__module__
    monkeypatch.setattr(prep.StandardScaler, "transform", by_the_inverse)
    assert "computes otherwise" in refusal(caplog, pipeline, numbers())


def test_nan_is_refused_in_just_the_features_where_the_model_refuses_it():
    steps = make_column_transformer(
        (SimpleImputer(), [0, 1]), (select.SelectKBest(k=1), [2, 3]), ("passthrough", [4])
    )
    train = numbers(missing=False)
    for last, refused in [
        (lightgbm(), [2, 3]),
        (ensemble.GradientBoostingClassifier(n_estimators=3), [2, 3, 4]),
    ]:
        assert assert_on_kernel(fit(make_pipeline(steps, last), train), train).never_missing == refused
