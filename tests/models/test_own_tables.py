"""A model gets the user's own objects and kind of table. The oracle is its output for the user's table."""

import datetime
import enum
import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
import xgboost
from dateutil import tz
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import limesweep
from limesweep.data.dataset import Dataset
from limesweep.data.objects import with_rows
from limesweep.errors import InputError
from limesweep.models.model import load_model
from limesweep.problem.request import request_from_objects

pytestmark = pytest.mark.filterwarnings("error::limesweep.LimesweepWarning")

N = 60
X = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)).round(3), columns=["a", "b"])
Y = 3 * X.a - X.b
DAYS = pd.Series(pd.date_range("2024-01-01", periods=N, freq="37h"))


class Tenure(enum.Enum):
    OWN = 1
    RENT = 2


def asked(model, train, rows=None, **options):
    rows = train if rows is None else rows
    return request_from_objects(model, train, rows, name="m", task="regression", **options)


def assert_predicts(request, expected):
    """Also when the model and its data have been through a database, or a pickle."""
    model, data = request.build_model(), Dataset.from_blobs(request.dataset.to_blobs())
    for each in (model, load_model(model.stored(), data.columns), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.as_given.predict(data.rows)[:, -1], expected, rtol=1e-6, atol=1e-9)
    return model


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "pair",
    [
        (b"own", b"\xff"),
        (Decimal("1.10"), Decimal(2)),
        (uuid.UUID(int=1), uuid.UUID(int=2)),
        (("x", 1), ("y", 2)),
        (frozenset("x"), frozenset("y")),
        (datetime.timedelta(1), datetime.timedelta(2)),
        tuple(Tenure),
    ],
)
def test_a_category_arrives_as_the_object_that_it_was(pair, dtype):
    table = X.assign(c=pd.Series(list(pair) * (N // 2), dtype=object).astype(dtype))
    first = table.c[0]

    def score(rows):
        return rows.a + [type(value) is type(first) and value == first for value in rows.c]

    assert_predicts(asked(score, table, categorical="c"), score(table))


def test_a_booster_of_bytes_is_stored_without_code():
    table = X.assign(c=pd.Series([b"own", b"rent"] * (N // 2), dtype=object))
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    fitted = catboost.CatBoostRegressor(5, cat_features=["c"], **quiet).fit(table, table.c == b"own")
    assert not assert_predicts(asked(fitted, table), fitted.predict(table)).stored().runs_code


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["x", None], pa.large_string()),
        pa.array(["x", None]),
        pa.array(["x", "y"]).dictionary_encode(),
        pa.array([b"x", b"y"], pa.binary(1)),
        pa.array([True, None]),
    ],
)
def test_an_arrow_dtype_arrives_as_it_was(values):
    table = X.assign(c=pd.arrays.ArrowExtensionArray(values.take([0, 1] * (N // 2))))
    request = asked(lambda rows: rows.a, table)
    model = assert_predicts(request, X.a)
    assert model.model_input(request.dataset.rows).c.dtype == table.c.dtype


@pytest.mark.parametrize(
    ("values", "score"),
    [
        (DAYS.dt.tz_localize(tz.tzutc()), lambda c: c.dt.hour),
        (DAYS.dt.tz_localize(tz.tzoffset("Tokyo", 9 * 3600)), lambda c: c.dt.hour),
        (DAYS.dt.date, lambda c: c > datetime.date(2024, 2, 1)),
        ((DAYS - DAYS[0]).dt.as_unit("s"), lambda c: c.astype("int64")),
        (X.b.map(str).map(Decimal), lambda c: (c * Decimal("1.1")).astype(float)),
        (X.b.mask(X.b > 1).astype("Float64"), lambda c: (c > 0).fillna(True).astype(float)),
    ],
)
def test_numbers_and_times_arrive_in_their_own_type_if_that_matters(values, score):
    assert_predicts(asked(lambda rows: rows.a + score(rows.c), X.assign(c=values)), X.a + score(values))


def test_a_function_gets_polars_with_its_types_and_its_gaps():
    grade = pl.Series(["low", "high"] * (N // 2), dtype=pl.Enum(["low", "high"]))
    table = pl.DataFrame(
        {
            "nan": X.a.mask(X.a > 1).to_numpy(),
            "null": pl.from_pandas(X.b.mask(X.b > 1)),
            "grade": grade,
            "kind": grade.cast(pl.String).cast(pl.Categorical),
            "text": ["x", None] * (N // 2),
            "day": pl.from_pandas(DAYS).dt.date(),
        }
    )

    def score(rows):
        assert rows.schema == table.schema
        flags = (pl.col("grade") > "low") + pl.col("text").is_null() + pl.col("day").dt.month()
        return rows.select(pl.col("nan").fill_nan(5) + pl.col("null").fill_null(7) + flags).to_series()

    assert_predicts(asked(score, table), score(table))


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (pa.table(X), lambda rows: rows.column("a").to_numpy()),
        (pl.from_pandas(X), lambda rows: rows.loc[:, "a"]),  # written for pandas
        (X.to_dict("records"), lambda rows: [row["a"] for row in rows]),
        (X.to_dict("list"), lambda rows: dict.get(rows, "a")),
        (X.to_records(index=False), lambda rows: rows.view(np.ndarray)["a"]),
        (X.set_axis(pd.MultiIndex.from_product([["x"], ["a", 2]]), axis=1), lambda rows: rows["x"]["a"]),
        (X.set_axis([0.5, 1.5], axis=1), lambda rows: rows[0.5]),
        (scipy.sparse.csc_array(X), lambda rows: rows.toarray()[:, 0]),
    ],
)
def test_a_function_gets_the_kind_of_table_that_it_takes(table, column):
    assert_predicts(asked(column, table), X.a)


@pytest.mark.parametrize("dtype", [bool, "int8"])
def test_an_array_of_codes_arrives_in_its_own_dtype_if_that_matters(dtype):
    table = (X > 0).to_numpy(dtype)
    assert_predicts(asked(lambda rows: ~rows[:, 0], table, categorical=[0, 1]), ~table[:, 0])


def test_estimators_get_the_kind_of_table_that_they_were_fitted_on():
    sparse = scipy.sparse.csr_matrix(X.clip(lower=0))
    levels = X.set_axis(pd.MultiIndex.from_product([["x"], ["min", "max"]]), axis=1)
    ragged = [{"a": a, "b": b} if a > 0 else {"b": b} for a, b in X.to_numpy()]
    by_dtype = make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number")))
    for model, table in [
        (xgboost.XGBRegressor(n_estimators=5, n_jobs=1), sparse),
        (xgboost.XGBRegressor(n_estimators=5, n_jobs=1), levels),
        (xgboost.XGBRegressor(n_estimators=5, n_jobs=1), pl.from_pandas(X)),
        (make_pipeline(by_dtype, Ridge()), X.set_axis([0, 1], axis=1)),
        (make_pipeline(DictVectorizer(), Ridge()), ragged),
    ]:
        model.fit(table, Y.to_numpy())
        assert_predicts(asked(model, table), model.predict(table))


def test_a_model_runs_under_the_configuration_that_it_was_given_under():
    with sklearn.config_context(transform_output="pandas"):
        by_name = FunctionTransformer(lambda rows: rows[["a"]])
        fitted = make_pipeline(StandardScaler(), by_name, Ridge()).fit(X, Y)
        model, expected = asked(fitted, X).build_model(), fitted.predict(X)
    with ThreadPoolExecutor(1) as pool:
        loaded = pool.submit(load_model(model.stored(), model.columns).predict, X.to_numpy())
    np.testing.assert_allclose(loaded.result()[:, 0], expected)

    scaler = StandardScaler().fit(X)
    plain = asked(lambda rows: scaler.transform(rows)[:, 0], X).build_model()
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_allclose(plain.predict(X.to_numpy())[:, 0], scaler.transform(X).a)


@pytest.mark.parametrize(
    ("table", "score", "message"),
    [
        (X.set_axis(range(100, 100 + N)), lambda rows: rows.a + (rows.index >= 100), "no index"),
        (X.assign(c=[1, "1", "x"] * 20), lambda rows: rows.a + (rows.c == 1), "differ in 'c'"),
    ],
)
def test_a_model_that_answers_the_users_own_rows_otherwise_is_refused(table, score, message):
    with pytest.raises(InputError, match=f"your own table differs.*{message}"):
        asked(score, table).build_model()


def test_named_rows_meet_an_array_by_the_models_names_or_else_by_position():
    named = asked(Ridge().fit(X, Y), X.to_numpy(), X[["b", "a"]]).dataset
    unnamed = asked(Ridge().fit(X.to_numpy(), Y), X.to_numpy(), X).dataset
    for data, rows in ((named, X[["b", "a"]]), (unnamed, X)):
        assert np.array_equal(data.rows, X)
        record = next(rows.itertuples(index=False))
        for given in (
            rows.iloc[0],
            rows[:1].to_records(index=False),
            rows[:1].to_dict("split"),
            [record],
            record,
        ):
            assert np.array_equal(with_rows(Dataset.from_blobs(data.to_blobs()), given).rows, X[:1])
    with pytest.raises(InputError, match="feature_names"):
        with_rows(named, X.add_prefix("new"))


def test_numbers_held_as_text_or_objects_are_numbers_unless_the_model_takes_codes():
    text = X.assign(b=X.b.astype(str))
    decimals = X.assign(b=pd.Series([0, *map(Decimal, text.b[1:])]))
    for table in (text, decimals):
        request = asked(Ridge().fit(X, Y), table)
        assert request.dataset.columns[1].categories is None
        assert_predicts(request, Ridge().fit(X, Y).predict(table))
    coded = make_pipeline(make_column_transformer((OneHotEncoder(), ["b"])), Ridge()).fit(text, Y)
    assert asked(coded, text).dataset.columns[1].categories
    with pytest.warns(limesweep.LimesweepWarning, match="'b' holds 60 numbers as text"):
        asked(lambda rows: rows.a, text)
    assert asked(lambda rows: rows.a, text, categorical="b").dataset.columns[1].categories


def test_a_category_that_training_never_had_is_named_once():
    table, rows = X.assign(city="Oslo"), X.assign(city="Olso")
    dataset = asked(len, table).dataset
    for encode in (lambda: asked(len, table, rows), lambda: with_rows(dataset, rows)):
        with pytest.warns(limesweep.LimesweepWarning, match="training data lacks: 'city=Olso'") as caught:
            encode()
        assert len(caught) == 1


def test_a_new_category_is_not_taken_for_one_that_is_spelt_nearly_alike():
    table = X.assign(c=["own ", "rent "] * (N // 2))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["c"]))
    fitted, rows = make_pipeline(encoder, Ridge()).fit(table, table.c == "own "), table.assign(c="own")
    with pytest.warns(limesweep.LimesweepWarning, match="'c=own'"):
        request = asked(fitted, table, rows)
    assert_predicts(request, fitted.predict(rows))


def test_any_model_that_computes_gets_float32_as_it_was():
    narrow = (X + 20_000).astype("float32")
    fitted = Ridge().fit(narrow, Y.astype("float32"))
    assert_predicts(asked(fitted, narrow), fitted.predict(narrow))


@pytest.mark.parametrize(
    "trees", [GradientBoostingRegressor(n_estimators=2), HistGradientBoostingRegressor(max_iter=2)]
)
def test_trees_that_only_compare_float32_keep_their_exact_values(trees):
    narrow = X.astype("float32")
    assert not limesweep.Explainer(trees.fit(narrow, Y), narrow).explain(narrow[:2]).samples_used.any()


def test_a_survival_target_is_refused_by_its_fields():
    with pytest.raises(InputError, match="not the fields 'a', 'b'"):
        asked(len, X, y_train=X.to_records(index=False))
