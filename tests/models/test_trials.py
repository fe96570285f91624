"""What is found out by calling a model: its codes, its batches and its identity."""

import io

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
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.probes import probe_outputs, probe_samples
from limesweep.problem.request import request_from_objects

N = 4000
_random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": _random.normal(size=N),
        "age": _random.integers(-20, 40, N),
        "shop": _random.integers(1, 9, N) * 10,
        "kind": _random.choice(list("abcd"), N, p=[0.1, 0.002, 0.45, 0.448]),
        "gappy": np.where(_random.random(N) < 0.1, np.nan, _random.lognormal(size=N)),
    }
)
TABLE["twin"] = TABLE.x + 0.1 * _random.normal(size=N)
NUMBERS = TABLE[["x", "age", "shop"]][:400]
Y = 3 * NUMBERS.shop.isin([20, 50]) + NUMBERS.x + np.sin(NUMBERS.age) + (NUMBERS.age == 0)


def built(model, table=TABLE, **options):
    return request_from_objects(model, table, None, name="m", task="regression", **options).build_model()


def hidden(fitted):
    return lambda table: fitted.predict(table)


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


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.x + (pd.factorize(t.kind)[0] == 1),
        lambda t: t.x - t.x.mean(),
        lambda t: t.gappy.fillna(t.gappy.median()),
        lambda t: t.x.sort_values(),
        lambda t: t.x + _random.normal(0, 0.01, len(t)),
        # Only the rare category is affected, and only where no "a" is in its batch.
        lambda t: t.x + ((t.kind == "b") & (t.kind.astype(str).min() != "b") & (t.x > 1)),
    ],
)
def test_a_function_whose_rows_affect_each_other_is_refused(function):
    with pytest.raises(InputError, match="depends on the other rows in its batch"):
        built(function)


def test_get_dummies_makes_the_same_columns_of_every_batch():
    def score(table):
        dummies = pd.get_dummies(table[["x", "kind"]], drop_first=True)
        return dummies.reindex(columns=["x", "kind_b", "kind_c"], fill_value=0).to_numpy(float) @ [1, 4, 2]

    rows = TABLE[TABLE.kind == "b"]
    request = request_from_objects(score, TABLE, rows, name="m")
    np.testing.assert_allclose(request.build_model().predict(request.dataset.rows)[:, 0], rows.x + 4)


@pytest.mark.parametrize(
    "region",
    [
        lambda t: (t.x > 1.47) & (t.age >= 36),
        lambda t: t.x.between(0.3, 0.313),
        lambda t: t.age > 48,  # only lime's normal draws get there
        lambda t: (t.kind == "b") & (t.x > 0),
        lambda t: t.gappy.isna() & (t.x > 1.65),
        lambda t: t.x.between(1, 1.04) & t.twin.between(0.95, 1.1),  # far rarer with independent columns
    ],
)
def test_an_edit_of_one_input_in_two_hundred_is_noticed(region):
    old = built(lambda t: t.x)
    stored = ModelFingerprint.from_bytes(old.fingerprint.to_bytes())
    assert stored.difference(old.predict) is None
    assert "differ by up to 0.001" in stored.difference(built(lambda t: t.x + 0.001 * region(t)).predict)


def test_the_probes_of_the_first_release_are_among_todays():
    model = built(lambda t: t.x, NUMBERS)
    np.testing.assert_allclose(model.probes[0], [0.5492230334863164, -5.518784976605075, 73.95293718967635])
    blob = io.BytesIO()
    np.savez(blob, samples=model.probes[:64], outputs=model.probes[:64, :1], float32=False)
    old = ModelFingerprint.from_bytes(blob.getvalue()).among(model.probes)
    assert (len(old.samples), old.difference(model.predict)) == (64, None)
    assert old.difference(lambda samples: samples[:, 1:2])


def test_a_model_that_raises_on_many_probes_is_not_called_for_each():
    calls = []

    def positive_only(samples):
        calls.append(len(samples))
        if (samples[:, 0] < 0).any():
            raise ValueError("negative")
        return samples[:, :1]

    probes = probe_samples(request_from_objects(len, NUMBERS, None, name="m").dataset)
    outputs = probe_outputs(positive_only, probes)
    assert np.array_equal(np.isfinite(outputs[:64, 0]), probes[:64, 0] >= 0)
    assert len(calls) < 300
