"""`prediction` is the model's own for rows that are held otherwise than `X_train`, or they are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import limesweep
from limesweep.data.files.loading import RowsFile
from limesweep.errors import InputError
from limesweep.problem.request import request_from_objects

X = pd.DataFrame(np.random.default_rng(0).normal(3, 2, size=(100, 2)).astype(np.float32), columns=["a", "b"])
Y = 3 * X.a - X.b
WIDE = X.astype(float)
ZEROS = WIDE.mask(X > 4, 0).to_numpy()
CITIES = WIDE.assign(city=pd.Series(["Oslo", np.nan] * 50))


def scaled(table):
    return make_pipeline(StandardScaler(), XGBRegressor(n_estimators=10, n_jobs=1)).fit(table, Y).predict


def boosted(table):
    return XGBRegressor(n_estimators=10, n_jobs=1).fit(table, Y).predict


def encoded(table):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]))
    return make_pipeline(encoder, Ridge()).fit(table, Y).predict


def fills_nulls_and_nan(_table):
    return lambda rows: (rows["a"].fill_null(0).fill_nan(9) + rows["b"]).to_numpy()


def served(predict, train):
    return limesweep.Explainer(predict, train, method="lime", num_samples=20, task="regression")


@pytest.mark.parametrize(
    ("fit", "train", "rows", "cause"),
    [
        (scaled, WIDE, X, "float32"),
        (scaled, X, WIDE, "float32"),
        (scaled, WIDE.to_numpy(), X.to_numpy(), "float32"),
        (boosted, ZEROS, csr_matrix(ZEROS), "sparse"),
        (boosted, csr_matrix(ZEROS), ZEROS, "sparse"),
        (encoded, CITIES, WIDE.assign(city=pd.Series(["Oslo", None] * 50, dtype=object)), "None"),
        (fills_nulls_and_nan, pl.from_pandas(WIDE), pl.DataFrame({"b": [1.0], "a": [np.nan]}), "null"),
    ],
)
def test_rows_that_the_model_answers_otherwise_as_they_are_held_are_refused(fit, train, rows, cause):
    predict = fit(train)
    explainer = served(predict, train)
    found = explainer.explain(train[:3], k=1).prediction
    np.testing.assert_allclose(found, predict(train[:3]), rtol=1e-6)
    with pytest.raises(InputError, match=f"rows to explain.*{cause}"):
        explainer.explain(rows)
    with pytest.raises(InputError, match=f"rows to explain.*{cause}"):
        request_from_objects(predict, train, rows, name="m", task="regression").build_model()


def test_such_rows_are_taken_where_it_answers_alike():
    predict = make_pipeline(StandardScaler(), Ridge()).fit(WIDE, Y).predict
    for rows in (X, X[["b", "a"]].assign(id=1), pl.from_pandas(X)):
        found = served(predict, WIDE).explain(rows, k=1).prediction
        np.testing.assert_allclose(found, predict(X), atol=1e-5)


def test_a_typed_files_float32_counts_too(tmp_path):
    X.to_parquet(tmp_path / "rows.parquet")
    explainer = served(scaled(WIDE), WIDE)
    with pytest.raises(InputError, match="float32"):
        explainer.explain(RowsFile(tmp_path / "rows.parquet").into(explainer.empty_dataset))
