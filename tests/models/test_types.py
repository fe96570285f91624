"""A category or a time reaches the model in its type of training, or is refused."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import limesweep
from limesweep.data.dataset import Dataset
from limesweep.data.files.loading import RowsFile
from limesweep.data.objects import encode_objects, with_rows
from limesweep.errors import InputError
from limesweep.problem.request import request_from_objects

X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60).round(3)})
SHOPS = X.assign(shop=np.resize([9, 10, 200], 60))
TIMES = pd.Series(pd.date_range("2024-01-01", periods=60, freq="37h"))
FUNCTION = '[model]\nfunction = "own:score"\ntask = "regression"\n[repeat]\nrows = "all"'


def score_shops(table):
    return table.x + 2 * (table.shop.astype(str) == "10")


def test_a_gap_in_one_new_row_makes_no_floats_of_the_other_rows_codes():
    rows = SHOPS[:4].assign(shop=[10, np.nan, 9, 10])
    request = request_from_objects(score_shops, SHOPS, rows, name="m", categorical=["shop"])
    stored = Dataset.from_blobs(request.dataset.to_blobs())
    assert stored.columns == request.dataset.columns
    np.testing.assert_allclose(
        request.build_model().predict(stored.rows)[:, 0], rows.x + np.array([2, 0, 0, 2])
    )
    explainer = limesweep.Explainer(score_shops, SHOPS, categorical=["shop"], method="lime", num_samples=200)
    np.testing.assert_allclose(
        explainer.explain(rows).weight[:2], explainer.explain(SHOPS[:1].assign(shop=10)).weight
    )


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_category_stays_none_or_nan(gap):
    table = X.assign(city=pd.Series(["Oslo", gap] * 30, dtype=object))

    def score(rows):
        return rows.x + np.array([len(str(city)) for city in rows.city])

    request = request_from_objects(score, table, table, name="m")
    np.testing.assert_allclose(request.build_model().predict(request.dataset.rows)[:, 0], score(table))


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ([0, 1], [False, True]),
        (np.float32([0.1, 0.9]), [0.1, 0.9]),
        ([0.1, 0.9], np.float32([0.1, 0.9])),
    ],
)
def test_a_category_in_another_type_is_not_a_new_one(trained, new, tmp_path):
    dataset = encode_objects(pd.DataFrame({"a": trained}), categorical="a").select([])
    pd.DataFrame({"a": new}).to_csv(tmp_path / "new.csv", index=False)
    for found in (with_rows(dataset, pd.DataFrame({"a": new})), RowsFile(tmp_path / "new.csv").into(dataset)):
        assert found.rows.tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ([True, False], ["yes", "no"], "should hold true or false, not 'no'"),
        (TIMES.dt.tz_localize("Etc/GMT-2"), TIMES, "lack their time zone"),
        (TIMES, TIMES.dt.tz_localize("Etc/GMT-2"), "have a time zone"),
    ],
)
def test_new_rows_of_a_type_that_cannot_be_matched_are_refused(trained, new, message, tmp_path):
    dataset, rows = encode_objects(pd.DataFrame({"a": trained})).select([]), pd.DataFrame({"a": new})
    rows.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=message):
        with_rows(dataset, rows)
    with pytest.raises(InputError, match=message):
        RowsFile(tmp_path / "new.csv").into(dataset)


def test_a_files_times_keep_their_offset(study, tmp_path):
    (tmp_path / "own.py").write_text("def score(t):\n    return t.x + t.when.dt.hour")
    request = study(X.assign(when=TIMES.dt.tz_localize("Etc/GMT-2")), FUNCTION, data="")
    np.testing.assert_allclose(request.build_model().predict(request.dataset.rows)[:, 0], X.x + TIMES.dt.hour)


def test_a_word_for_missing_in_parquet_is_one_in_the_rows_to_explain(study, tmp_path):
    table = X.assign(city=["Oslo", "?"] * 30)
    table[:2].to_csv(tmp_path / "new.csv", index=False)
    data = 'missing = "?"\nexplain = "new.csv"'
    request = study(table, '[model]\nfunction = "unused:predict"', data=data, file="data.parquet")
    assert [city for _, city in request.dataset.cells()] == ["Oslo", None]


@pytest.mark.parametrize(
    ("step", "values", "written", "data", "message"),
    [
        (OneHotEncoder(handle_unknown="ignore"), pd.cut(X.x, 3), None, "", "holds text, and the model"),
        (
            OneHotEncoder(handle_unknown="ignore"),
            TIMES,
            None,
            'categorical = "a"',
            "holds text, and the model",
        ),
        (StandardScaler(), TIMES.dt.as_unit("ns"), None, "", "turns the dates of 'a' into numbers"),
        (StandardScaler(), range(60), [f"{i}%" for i in range(60)], "", "12% as 12 or as 0.12"),
    ],
)
def test_what_a_file_cannot_say_to_a_model_is_asked_for(
    study, tmp_path, step, values, written, data, message
):
    table = X.assign(a=values)
    fitted = make_pipeline(make_column_transformer((step, ["a"]), remainder="passthrough"), Ridge())
    joblib.dump(fitted.fit(table, np.arange(60)), tmp_path / "m.joblib")
    with pytest.raises(InputError, match=message):
        study(table.assign(a=written or values), '[model]\npath = "m.joblib"', data=data).build_model()


@pytest.mark.filterwarnings("error::limesweep.LimesweepWarning")
@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_a_pipeline_that_was_trained_on_float32_gets_real_rows_as_float32(container):
    narrow = container(np.random.default_rng(0).normal(3, 2, size=(300, 3)).astype(np.float32))
    wide = narrow.astype(np.float64)
    fitted = make_pipeline(StandardScaler(), XGBRegressor(n_estimators=20, n_jobs=1))
    fitted.fit(narrow, narrow.sum(axis=1))
    assert np.abs(fitted.predict(narrow) - fitted.predict(wide)).max() > 0.01

    model = request_from_objects(fitted, narrow, None, name="m").build_model()
    assert np.array_equal(model.predict(np.asarray(wide))[:, 0], fitted.predict(wide))
    rows = np.vstack([wide, wide * np.pi])  # float32 cannot hold the second half
    expected = np.hstack([fitted.predict(narrow), fitted.predict(wide * np.pi)])
    assert np.array_equal(model.as_given.predict(rows)[:, 0], expected)
    bare = request_from_objects(fitted[-1], narrow, None, name="m").build_model()
    assert bare.as_given is bare


def test_predictions_and_shapley_values_are_those_of_float32_and_lime_is_stock_lime(tmp_path):
    narrow = np.random.default_rng(0).normal(3, 2, size=(100, 3)).astype(np.float32)
    fitted = make_pipeline(StandardScaler(), XGBRegressor(n_estimators=10, n_jobs=1))
    own = fitted.fit(narrow, narrow.sum(axis=1)).predict(narrow)
    moved = np.abs(own - fitted.predict(narrow.astype(float))).argsort()[-2:]
    grid = [{"method": "lime", "num_samples": 100}, {"method": "shapley"}]
    db = tmp_path / "r.db"
    sweep = limesweep.run(fitted, narrow, narrow[moved], db=db, grid=grid, seeds=1, jobs=1, progress=False)
    assert sweep.verify(4, jobs=1)
    with limesweep.connect(db) as results:
        stored = results.sql("SELECT * FROM rankings ORDER BY row_id, rank")
        predictions = results.sql("SELECT DISTINCT row_id, prediction FROM explanations ORDER BY row_id")
    assert np.array_equal(predictions.prediction, own[moved])
    for setting in grid:
        reasons = limesweep.Explainer(fitted, narrow, **setting).explain(narrow[moved])
        assert np.array_equal(reasons.groupby("row_id").prediction.first(), own[moved])
        np.testing.assert_allclose(reasons.weight, stored.weight[stored.method == setting["method"]])
    np.testing.assert_allclose(reasons.groupby("row_id").weight.sum() + own.mean(), own[moved], rtol=1e-5)
