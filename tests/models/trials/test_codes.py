"""Numeric columns that a model takes as codes are found by calling it."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from limesweep.errors import InputError
from models.trial_data import NUMBERS, Y, built, hidden


@pytest.mark.parametrize("last", [Ridge(), xgboost.XGBRegressor(n_estimators=10, n_jobs=1)])
@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_codes_behind_an_encoder_of_an_array_must_be_listed(last, unknown):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown=unknown), [2]), remainder="passthrough")
    fitted = make_pipeline(encoder, last).fit(NUMBERS.to_numpy(), Y)
    for model in (fitted, hidden(fitted)):
        with pytest.raises(InputError, match="takes 'c2' as categories"):
            built(model, NUMBERS.to_numpy())
        assert built(model, NUMBERS.to_numpy(), categorical=[2]).columns[2].categories


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.x + t.shop.map({20: 1.0, 50: 2.0}).fillna(0),
        lambda t: t.x + t.shop.astype(str).isin(["20", "50"]),
        lambda t: t.x + t.shop / 100 + t.shop.map({10 * i: i**2 for i in range(9)}).fillna(0),
        lambda t: t.x + pd.util.hash_array(t.shop.to_numpy()) % 8,
    ],
)
def test_codes_behind_any_code_must_be_listed(function):
    with pytest.raises(InputError, match="takes 'shop' as categories"):
        built(function, NUMBERS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: hidden(xgboost.XGBRegressor(n_estimators=20, n_jobs=1).fit(NUMBERS, Y)),
        lambda: hidden(
            lightgbm.LGBMRegressor(n_estimators=20, min_child_samples=1, verbose=-1).fit(NUMBERS, Y)
        ),
        lambda: hidden(RandomForestRegressor(5, random_state=0).fit(NUMBERS, Y)),
        lambda: lambda t: np.abs(t.age) + np.sqrt(t.shop - 10),
        lambda: lambda t: t.age.replace([-1, -2], 50) + t.shop.round(),
    ],
)
def test_integers_that_are_quantities_are_not_taken_for_codes(make):
    assert [column.categories for column in built(make(), NUMBERS).columns] == [None] * 3
