import datetime
import pickle
from dataclasses import replace
from types import SimpleNamespace

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from limesweep.errors import InputError
from limesweep.models.model import load_model
from limesweep.models.probes import probe_outputs, probe_samples
from limesweep.problem.request import request_from_objects

X = np.random.default_rng(0).normal(size=(200, 3))
Y = (X[:, 0] + np.random.default_rng(1).normal(size=200) > 0).astype(int)
ALL_ROWS = '\n[repeat]\nrows = "all"'
BOOSTED = {
    "lightgbm": lambda **more: lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **more),
    "xgboost": lambda **more: xgboost.XGBClassifier(enable_categorical=True, n_jobs=1, **more),
}


def built(model, train=X, **options):
    return request_from_objects(model, train, None, name="m", **options).build_model()


def outputs_in_every_form(study):
    """The outputs for the study's rows, having checked that storing and sending the model changes none."""
    model, dataset = study.build_model(), study.dataset
    outputs = model.predict(dataset.rows)
    for copy in (load_model(model.stored(), dataset.columns), pickle.loads(model.portable(with_module=True))):
        assert np.array_equal(copy.predict(np.asfortranarray(dataset.rows)), outputs)
    return outputs


@pytest.fixture
def categorised(loans):
    """In another order than the file's, with categories in no sorted order."""
    kinds = {"city": pd.CategoricalDtype(["Zürich", "Paris", "Lima", "Oslo"]), "zip": "category"}
    return loans.astype(kinds)[["zip", "owner", "city", "age", "net income"]]


@pytest.mark.parametrize(
    ("library", "file"),
    [("lightgbm", "m.joblib"), ("lightgbm", "m.txt"), ("xgboost", "m.pkl"), ("xgboost", "m.json")],
)
def test_a_booster_gets_its_own_categories_from_a_csv(study, loans, categorised, tmp_path, library, file):
    categorised["city"] = categorised.city.cat.rename_categories({"Zürich": "Zurich"})
    categorised["zip"] = loans.zip.astype("int16").astype("category")
    fitted = BOOSTED[library](n_estimators=10).fit(categorised, loans.y == "yes")
    if file == "m.txt":
        fitted.booster_.save_model(tmp_path / file)
    elif file == "m.json":
        fitted.save_model(tmp_path / file)
    else:
        joblib.dump(fitted, tmp_path / file)
    table, spec = loans.replace("Zürich", "Zurich"), f'[model]\npath = "{file}"' + ALL_ROWS
    found = study(table, spec, data='target = "y"\ncategorical = ["zip"]')
    assert np.array_equal(outputs_in_every_form(found), fitted.predict_proba(categorised))
    assert found.build_model().stored().kind == library
    assert found.build_model().float32 == (library == "xgboost")
    with pytest.raises(InputError, match=r"data\.categorical"):
        study(table, spec).build_model()


def test_xgboost_takes_accented_categories_only_as_it_learnt_them(loans, categorised):
    fitted = BOOSTED["xgboost"](n_estimators=10).fit(categorised, loans.y == "yes")
    study = request_from_objects(fitted, categorised, categorised, name="m")
    assert np.array_equal(outputs_in_every_form(study), fitted.predict_proba(categorised))
    with pytest.raises(InputError, match="non-ASCII categories, so column 'city'"):
        built(fitted, categorised.assign(city=loans.city))


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("library", BOOSTED)
def test_the_stored_format_stops_at_the_best_iteration(library):
    stopping = {"verbose": False} if library == "xgboost" else {}
    fitted = BOOSTED[library](n_estimators=200, early_stopping_rounds=5)
    fitted.fit(X[:150], Y[:150], eval_set=[(X[150:], Y[150:])], **stopping)
    study = request_from_objects(fitted, X, X, name="m")
    assert study.build_model().stored().kind == library
    assert np.array_equal(outputs_in_every_form(study), fitted.predict_proba(X))


def test_a_pipeline_selects_by_name_and_keeps_its_spelling(study, loans, tmp_path):
    padded = loans.assign(city=" " + loans.city, customer=range(300)).drop(columns="y")
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city", "zip", "owner"]))
    fitted = make_pipeline(columns, LogisticRegression()).fit(padded, loans.y)
    joblib.dump(fitted, tmp_path / "m.joblib")
    data = 'id = "customer"\ncategorical = ["zip"]'
    found = study(padded, '[model]\npath = "m.joblib"' + ALL_ROWS, data=data)
    np.testing.assert_allclose(outputs_in_every_form(found), fitted.predict_proba(padded), rtol=1e-12)


def test_a_pipeline_that_ends_in_lightgbm_gets_categories(study, loans, categorised, tmp_path):
    keep = make_column_transformer(("passthrough", ["city", "age"])).set_output(transform="pandas")
    fitted = make_pipeline(keep, BOOSTED["lightgbm"](n_estimators=5)).fit(categorised, loans.y)
    joblib.dump(fitted, tmp_path / "m.joblib")
    found = study(loans, '[model]\npath = "m.joblib"' + ALL_ROWS)
    assert np.array_equal(outputs_in_every_form(found), fitted.predict_proba(categorised))


def test_a_function_gets_the_frame_back(categorised):
    frame = categorised.assign(
        band=pd.cut(categorised.age, [0, 30, 100]),
        text=pd.Series(["a", "b", np.nan] * 100, dtype=object),
        opened=pd.date_range("2020-01-01", periods=300, freq="37min", tz="Europe/Oslo"),
        wait=pd.to_timedelta(categorised.age, unit="h").dt.as_unit("us"),
    ).rename(columns={"owner": 7})
    study = request_from_objects(lambda table: table.age / 2, frame, frame, name="m")
    model = load_model(study.build_model().stored(), study.dataset.columns)
    pd.testing.assert_frame_equal(model.model_input(study.dataset.rows), frame.astype({"age": float}))
    assert (model.task, model.description.is_function) == ("regression", True)


def test_one_probability_becomes_two_and_the_samples_stay_intact():
    def careless(table):
        table[:, 0] = 1 / (1 + np.exp(-table[:, 0]))
        return table[:, 0]

    samples = X.copy()
    outputs = built(careless).predict(samples)
    assert np.array_equal(samples, X)
    np.testing.assert_allclose(outputs, 1 / (1 + np.exp(X[:, :1] * [1, -1])))


def test_the_users_model_keeps_its_threads():
    forest = RandomForestClassifier(3, n_jobs=2, random_state=0).fit(X, Y)
    assert built(make_pipeline(forest).predict_proba).source[0].n_jobs == 1
    assert forest.n_jobs == 2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: (x[:, 0] > 0).astype(int), "labels instead of probabilities"),
        (lambda x: np.where(x[:, 0] > 0, "a", "b"), "labels instead of probabilities"),
        (LogisticRegression().fit(X, Y).predict, "labels instead of probabilities"),
        (lambda x: x, "not probabilities"),
        (lambda x: x[:1, 0], "shape"),
        (lambda x: None, "shape"),
        (lambda x: x[:, 0] * np.nan, "NaN"),
        (lambda x: x["age"], "failed on every trial sample. IndexError"),
        (LogisticRegression(), "not fitted"),
        (lightgbm.LGBMClassifier(), "not fitted"),
        (LinearRegression().fit(X[:, :2], Y), "takes 2 columns and the data has 3"),
        (LinearRegression().fit(X, X[:, :2]), "one value for a row"),
        (RandomForestClassifier(2).fit(X, Y * 0), "single class"),
        ("model.pkl", "not a str"),
    ],
)
def test_a_model_that_cannot_be_explained_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        built(model)


def test_columns_that_differ_from_the_models_are_named():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = LogisticRegression().fit(frame, Y)
    with pytest.raises(InputError, match="needs 'c'"):
        built(fitted, frame[["a", "b"]])
    with pytest.raises(InputError, match="not trained on 'd'"):
        built(fitted, frame.assign(d=1.0))


def test_a_model_that_may_crash_gets_real_values_only_in_a_worker_and_may_fail_on_some(loans):
    real = set(loans["net income"].dropna())
    seen = set()

    def fussy(table):
        seen.update(table["net income"])
        if table["net income"].isna().any():
            raise ValueError("a gap")
        return table["net income"]

    study = request_from_objects(fussy, loans, None, name="m")
    elsewhere = SimpleNamespace(survivable=lambda _model, probes: probes, run=lambda _model, _trial: None)
    probes = probe_samples(study.dataset)
    outputs = probe_outputs(study.build_model(elsewhere).predict, probes)
    assert seen.isdisjoint(real)
    assert np.isnan(probes[:64, 0]).sum() == 8
    assert np.array_equal(outputs[:1000, 0], probes[:1000, 0], equal_nan=True)
    assert set(probes[:64, 2]) == {0, 1, 2, 3}


def test_a_pickle_under_a_safe_kind_is_not_unpickled():
    model = built(LogisticRegression().fit(X, Y))
    for kind in BOOSTED:
        with pytest.raises(InputError, match="cannot be loaded"):
            load_model(replace(model.stored(), kind=kind), model.columns)


def test_numpy_values_ranges_and_an_index_are_accepted():
    frame = pd.DataFrame(X.round(), index=[f"k{i}" for i in range(200)])
    study = request_from_objects(
        lambda table: table[0] * 2.5,
        frame,
        None,
        name="m",
        grid={"num_samples": np.array([10, 20]), "kernel_multiplier": (np.float32(0.5), 1)},
        seeds=range(3),
        pairs=[(np.int64(0), 2)],
        rows=np.array([5, 3]),
        categorical=[1],
        y_train=Y,
    )
    assert (len(study.plan.settings), study.plan.seeds, study.plan.pairs) == (4, (0, 1, 2), ((0, 2),))
    assert (study.dataset.row_keys, study.dataset.target_numbers) == (["k5", "k3"], [Y[5], Y[3]])
    assert [column.categories is None for column in study.dataset.columns] == [True, False, True]


def coded(codes, library):
    """A table whose target follows a column of codes, and a model that takes them as categories."""
    table = pd.DataFrame(
        {"code": pd.Series(np.resize(np.array(codes, object), 200), dtype=object), "x": X[:, 0]}
    )
    answers = (np.arange(200) % len(codes) == 0).astype(int)
    if library in BOOSTED:
        table = table.astype({"code": "category"})
        return table, BOOSTED[library](n_estimators=3).fit(table, answers)
    encoder = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore"))
    steps = make_column_transformer((encoder, ["code"]), remainder="passthrough")
    return table, make_pipeline(steps, LogisticRegression()).fit(table, answers)


@pytest.mark.parametrize("library", [*BOOSTED, "sklearn"])
@pytest.mark.parametrize("codes", [("01234", "10001"), ("true", "false"), ("1.50", "2"), (None, "a")])
def test_text_that_a_file_makes_numbers_of_reaches_the_model_as_text(study, tmp_path, library, codes):
    table, fitted = coded(codes, library)
    joblib.dump(fitted, tmp_path / "m.joblib")
    made = study(table, '[model]\npath = "m.joblib"' + ALL_ROWS, data='categorical = "code"')
    model = load_model(made.build_model().stored(), made.dataset.columns)
    assert np.allclose(model.predict(made.dataset.rows), fitted.predict_proba(table), rtol=0, atol=1e-7)


@pytest.mark.parametrize("library", ["lightgbm", "sklearn"])
def test_a_word_for_missing_is_a_category_if_the_model_knows_it(study, tmp_path, library):
    table, fitted = coded(("NA", "EU"), library)
    joblib.dump(fitted, tmp_path / "m.joblib")
    made = study(table, '[model]\npath = "m.joblib"' + ALL_ROWS, data="")
    np.testing.assert_allclose(outputs_in_every_form(made), fitted.predict_proba(table), atol=1e-12)


def test_numbers_that_an_encoder_takes_as_categories_must_be_listed():
    table = pd.DataFrame({"day": np.arange(200) % 7})
    fitted = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(table, Y)
    with pytest.raises(InputError, match="takes 'day' as categories"):
        built(fitted, table)
    assert built(fitted, table, categorical="day").classes == ("0", "1")
    rounding = make_pipeline(FunctionTransformer(np.round), *fitted).fit(table, Y)
    assert built(rounding, table).classes == ("0", "1")


@pytest.mark.parametrize(("error", "float32"), [(0, False), (1e-15, False), (1e-7, True)])
def test_float32_rounding_is_noticed_behind_float64_outputs(error, float32):
    assert built(lambda x: x[:, 0] * (5 + error * (len(x) == 1))).float32 == float32


def test_a_function_may_squeeze_a_lone_row():
    assert built(lambda x: (x[:, :1] * 5).squeeze()).predict(X[:1]).tolist() == [[X[0, 0] * 5]]


def test_times_of_every_type_reach_a_function_as_times():
    days = pd.Series(pd.date_range("2024-01-30", periods=4, freq="25h"))
    table = pd.DataFrame(
        {
            "arrow": days.astype("timestamp[ns][pyarrow]"),
            "zoned": days.dt.tz_localize("Europe/Oslo").convert_dtypes(dtype_backend="pyarrow"),
            "span": (days - days[0]).astype("duration[ns][pyarrow]"),
            "month": days.dt.to_period("M").astype("category"),
            "clock": [datetime.time(hour) for hour in range(4)],
        }
    )
    made = request_from_objects(lambda given: given.zoned.dt.hour * 2.5, table, table, name="m")
    given = made.build_model().model_input(made.dataset.rows)
    assert given.to_dict("list") == table.to_dict("list")
    assert made.dataset.rows[0, 0] == 19752


def test_one_row_an_arrow_table_and_any_iterable_are_accepted(loans):
    options = {"name": "m", "seeds": iter([4, 2]), "categorical": {"zip": 0}.keys()}
    made = request_from_objects(len, pa.table(loans), loans.iloc[1], **options)
    assert made.plan.seeds == (4, 2)
    assert (
        made.dataset.cells()
        == request_from_objects(len, loans, loans[1:2], name="m", categorical="zip").dataset.cells()
    )
    assert request_from_objects(len, X, X[3], name="m").dataset.cells() == [X[3].tolist()]
