"""Each library's model gets what it was trained on. The oracle is the model's own prediction."""

import json
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from limesweep.errors import InputError
from limesweep.models.libraries import import_problem
from limesweep.models.model import StoredModelError, load_model
from limesweep.problem.request import request_from_objects

_random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "net income": _random.normal(size=300),
        "city": _random.choice(["Oslo", "Lima", "Bern"], 300),
        "shop": _random.choice([9, 10, 200], 300),
        "owner": _random.random(300) < 0.5,
    }
)
NUMBERS = TABLE.drop(columns="city")
Y = (TABLE["net income"] + (TABLE.city == "Oslo") + (TABLE.shop == 10) + TABLE.owner > 1).astype(int)
QUIET = {"iterations": 20, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


class PassOn(TransformerMixin, BaseEstimator):
    def fit(self, table, answers=None):
        self.fitted_ = True
        return self

    def transform(self, table):
        return table


def cat():
    return catboost.CatBoostClassifier(cat_features=("city", "shop", "owner"), **QUIET)


def light():
    return lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)


def from_frame(fitted, table, **options):
    return request_from_objects(fitted, table, table, name="m", **options)


def assert_predicts(request, expected):
    """Also once it is stored or pickled."""
    model = request.build_model()
    for each in (model, load_model(model.stored(), model.columns), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict(request.dataset.rows)[:, -1], expected, atol=1e-7)
    return model


@pytest.fixture
def from_file(study, tmp_path):
    """With the columns in reverse order."""

    def read(fitted, table, file="m.joblib", data='categorical = "shop"', **options):
        if file == "m.joblib":
            joblib.dump(fitted, tmp_path / file)
        else:
            fitted.save_model(tmp_path / file)
        spec = f'[model]\npath = "{file}"\n[repeat]\nrows = "all"'
        return study(table[table.columns[::-1]], spec, data=data, **options)

    return read


@pytest.mark.parametrize("file", ["m.joblib", "m.cbm"])
def test_catboost_gets_its_columns_by_name_and_is_stored_without_code(from_file, file):
    fitted = cat().fit(TABLE, Y)
    model = assert_predicts(from_file(fitted, TABLE, file), fitted.predict_proba(TABLE)[:, 1])
    assert (model.stored().kind, model.stored().runs_code) == ("catboost", False)
    described = json.loads(model.stored().description)
    assert described["name"] == "catboost.CatBoostClassifier"
    assert described["versions"] == {"catboost": catboost.__version__}
    with pytest.raises(InputError, match="takes 'shop' as categories"):
        from_file(fitted, TABLE, file, data="").build_model()


def test_catboost_takes_integer_codes_in_an_array():
    array = NUMBERS[["shop", "owner"]].to_numpy(int)
    fitted = catboost.CatBoostClassifier(cat_features=[0], **QUIET).fit(array, Y)
    assert_predicts(from_frame(fitted, array, categorical=[0]), fitted.predict_proba(array)[:, 1])


def test_a_saved_poisson_catboost_predicts_counts(from_file):
    fitted = catboost.CatBoostRegressor(loss_function="Poisson", **QUIET).fit(NUMBERS, Y)
    assert_predicts(from_file(fitted, NUMBERS, "m.cbm", data=""), fitted.predict(NUMBERS))


def test_catboost_gets_categories_as_it_saw_them_spelt(from_file):
    table = TABLE.assign(
        city=" " + TABLE.city,
        shop=TABLE.shop.astype(str).str.zfill(3),
        owner=TABLE.owner.astype(str).str.lower(),
    )
    fitted = cat().fit(table, Y)
    assert_predicts(from_file(fitted, table), fitted.predict_proba(table)[:, 1])


def test_a_function_gets_categories_as_it_knows_them(study, tmp_path):
    (tmp_path / "own.py").write_text(
        "def score(t):\n    return 2.5 * (t.city == ' Oslo') + (t.shop == '010') + t['net income']\n"
    )
    table = TABLE.assign(city=" " + TABLE.city, shop=TABLE.shop.astype(str).str.zfill(3))
    request = study(
        table, '[model]\nfunction = "own:score"\n[repeat]\nrows = "all"', data='categorical = "shop"'
    )
    assert_predicts(request, 2.5 * (TABLE.city == "Oslo") + (TABLE.shop == 10) + TABLE["net income"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: CalibratedClassifierCV(cat(), cv=2),
        lambda: CalibratedClassifierCV(light(), cv=2),
        lambda: make_pipeline(PassOn(), cat()),
        lambda: make_pipeline(PassOn(), light()),
    ],
)
def test_a_booster_inside_a_wrapper_gets_its_columns_and_categories(from_file, make):
    table = TABLE.astype({"city": pd.CategoricalDtype(["Oslo", "Zug", "Lima", "Bern"]), "shop": "category"})
    fitted = make().fit(table, Y)
    assert_predicts(from_file(fitted, table), fitted.predict_proba(table)[:, 1])


def test_a_booster_that_gets_only_some_columns_is_not_asked_for_them():
    fitted = BaggingRegressor(lightgbm.LGBMRegressor(n_estimators=3, verbose=-1), 2, max_features=2)
    assert_predicts(from_frame(fitted.fit(NUMBERS, Y), NUMBERS), fitted.predict(NUMBERS))


def test_xgboost_without_recorded_categories_needs_typed_data(from_file, study, tmp_path):
    table = TABLE[["net income", "city"]].astype({"city": pd.CategoricalDtype(["Oslo", "Lima", "Bern"])})
    codes = table.assign(city=table.city.cat.codes)
    old = xgboost.train({"max_depth": 2}, xgboost.DMatrix(codes, Y, feature_types=["q", "c"]), 5)
    kept = table.city != "Lima"
    with pytest.raises(InputError, match=r"codes of 'city' are unknown.*Parquet"):
        from_file(old, table[kept], "m.json", data="").build_model()
    request = study(
        table[kept], '[model]\npath = "m.json"\n[repeat]\nrows = "all"', data="", file="d.parquet"
    )
    assert_predicts(request, old.inplace_predict(codes[kept]))


@pytest.mark.parametrize("make", [light, LogisticRegression, lambda: xgboost.XGBClassifier(n_estimators=5)])
def test_one_hot_is_one_feature_to_lime_and_dummies_to_the_model(from_file, make):
    table = pd.get_dummies(TABLE, columns=["city"], drop_first=True)[["city_Oslo", "net income", "city_Lima"]]
    fitted = make().fit(table, Y)
    request = from_file(fitted, table, data='one_hot = { city = ["city_Lima", "city_Oslo"] }')
    model = assert_predicts(request, fitted.predict_proba(table)[:, 1])
    assert [model.columns[j].name for j in model.input_features] == ["city", "net income", "city"]


def test_a_function_and_a_model_trained_here_get_the_dummies(study):
    table = pd.get_dummies(TABLE, columns=["city"], dtype="uint8").drop(columns="shop")
    one_hot = {"city": ["city_Oslo", "city_Bern", "city_Lima"]}
    request = from_frame(lambda given: given["net income"], table, one_hot=one_hot)
    pd.testing.assert_frame_equal(request.build_model().model_input(request.dataset.rows), table)
    data = f'target = "y"\none_hot = {{ city = {one_hot["city"]} }}'
    trained = study(table.assign(y=Y), "[model]\nparams = { n_estimators = 2 }", data=data).build_model()
    assert (len(trained.columns), trained.source.n_features_in_) == (3, 5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (IsolationForest(n_estimators=2), "IsolationForest gives labels.*decision_function"),
        (make_pipeline(StandardScaler(), KMeans(3, n_init=1)), "Pipeline gives labels.*transform"),
        (RandomForestClassifier(2), "predicts several targets. Give a function"),
    ],
)
def test_labels_and_several_targets_are_refused_with_a_way_forward(model, message):
    with pytest.raises(InputError, match=message):
        from_frame(model.fit(NUMBERS, np.c_[Y, 1 - Y]), NUMBERS).build_model()


def test_a_function_that_gives_a_few_whole_numbers_must_be_called_a_regression():
    def cluster(table):
        return np.digitize(table["net income"], [-1, 0, 1])

    with pytest.raises(InputError, match="gives labels"):
        from_frame(cluster, NUMBERS).build_model()
    assert from_frame(cluster, NUMBERS, task="regression").build_model().task == "regression"


def test_a_stored_model_that_cannot_be_loaded_names_its_versions():
    model = from_frame(LogisticRegression().fit(NUMBERS, Y), NUMBERS).build_model()
    stored = model.stored()
    renamed = replace(stored, payload=stored.payload.replace(b"LogisticRegression", b"LogisticRegressiom"))
    with pytest.raises(StoredModelError, match=r"stored with sklearn 1\."):
        load_model(renamed, model.columns)


def test_a_library_that_cannot_start_gets_its_remedy(study, tmp_path):
    (tmp_path / "mac.py").write_text("raise OSError('dlopen: Library not loaded: @rpath/libomp.dylib')")
    with pytest.raises(InputError, match="brew install libomp"):
        study(TABLE, '[model]\nfunction = "mac:score"', data="").build_model()
    assert "[catboost]" in str(import_problem(ModuleNotFoundError(name="catboost")))


@pytest.mark.parametrize(
    ("step", "own"),
    [
        (make_column_transformer((OneHotEncoder(), ["owner"]), remainder="passthrough"), False),
        (FunctionTransformer(np.abs), False),
        (FunctionTransformer(lambda table: table), True),
        (PassOn(), True),
    ],
)
def test_a_pipeline_with_the_users_own_step_is_screened(step, own):
    screened = []
    request = from_frame(make_pipeline(step, light()).fit(NUMBERS, Y), NUMBERS)
    screen = SimpleNamespace(
        survivable=lambda _model, probes: screened.append(len(probes)) or probes,
        run=lambda model, trial: trial(model),
    )
    model = request.build_model(screen)
    assert (model.may_crash, bool(screened)) == (own, own)


def test_threads_get_their_own_outputs_and_leave_the_warning_filters_alone():
    buffer = np.empty(len(NUMBERS) * 20)

    def reusing(table):
        buffer[: len(table)] = table["net income"]
        warnings.warn("noise", stacklevel=1)
        threading.Event().wait(0.0005)
        return buffer[: len(table)]

    forest = RandomForestClassifier(3).fit(NUMBERS, Y)
    for source, expected in ((reusing, NUMBERS["net income"]), (forest, forest.predict_proba(NUMBERS)[:, 1])):
        request = from_frame(source, NUMBERS)
        model, filters = request.build_model(), list(warnings.filters)
        with ThreadPoolExecutor(8) as pool:
            outputs = list(pool.map(model.predict, np.split(request.dataset.rows, 60)))
        assert np.array_equal(np.vstack(outputs)[:, -1], expected)
        assert warnings.filters == filters


def test_a_models_progress_output_is_not_shown(capsys):
    class Network:
        def predict(self, table, verbose="auto"):
            if verbose:
                print("1/1 [======]")
            return table["net income"]

    request = from_frame(Network(), NUMBERS)
    request.build_model().predict(request.dataset.rows)
    from_frame(lambda table: Network().predict(table), NUMBERS).build_model()
    print("still heard")
    assert capsys.readouterr() == ("still heard\n", "")


def test_lightgbm_gets_an_ordered_category_of_integers_and_not_a_dummy_in_its_place(from_file):
    grade = pd.Categorical(np.arange(300) % 4 + 1, ordered=True)
    table = pd.DataFrame(
        {"grade": grade, "a": TABLE.owner.astype(int), "b": (TABLE.shop == 9) & ~TABLE.owner}
    )
    table = table.astype({"b": int})
    fitted, one_hot = light().fit(table, grade > 2), 'one_hot = { kind = ["a", "b"] }'
    assert_predicts(
        from_file(fitted, table, data=f'{one_hot}\ncategorical = "grade"'), fitted.predict_proba(table)[:, 1]
    )
    with pytest.raises(InputError, match=r"data\.categorical"):
        from_file(fitted, table, data=one_hot).build_model()


def test_float32_codes_in_a_csv_are_the_models_own(from_file):
    table = NUMBERS.assign(shop=(NUMBERS.shop / 7).astype("float32"))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shop"]))
    for fitted, own in (
        (make_pipeline(encoder, LogisticRegression()), table),
        (light(), table.astype({"shop": "category"})),
    ):
        fitted.fit(own, Y)
        assert_predicts(from_file(fitted, table), fitted.predict_proba(own)[:, 1])
