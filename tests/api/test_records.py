"""Rows that come to an `Explainer` as dictionaries, as they do from JSON."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor

import limesweep
from limesweep.problem import new_categories

pytestmark = pytest.mark.filterwarnings("ignore:.*the training data lacks")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({name: pd.Categorical(RNG.choice(list("xyz"), 200)) for name in ("job", "city", "plan")})
ROW = {"job": "x", "city": "y", "plan": "z"}


@pytest.fixture(scope="module")
def model():
    return LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(TABLE, (TABLE == "x") @ [1, 2, 3])


@pytest.mark.parametrize(("key", "copies"), [("plna", 1), ("tariff", 1), ("Plan", 2)])
def test_a_misspelt_key_is_named(model, key, copies):
    with pytest.raises(limesweep.InputError, match=f"row_id 1 lacks 'plan', and has the unknown key '{key}'"):
        limesweep.Explainer(model, TABLE).explain([ROW, *[{"job": "x", "city": "y", key: "z"}] * copies])


def test_a_key_that_is_left_out_is_a_gap_and_a_spare_one_is_ignored(model):
    explain = limesweep.Explainer(model, TABLE).explain
    found = explain([ROW | {"id": 1, "note": ""}, {"job": "x", "city": "y", "id": 2}])
    pd.testing.assert_frame_equal(found, explain([ROW, ROW | {"plan": None}]))


@pytest.mark.parametrize("method", ["shapley", "converged"])
def test_scattered_gaps_need_one_conversion_of_the_trees(model, method, monkeypatch):
    rows = [ROW | dict.fromkeys(gaps) for gaps in (["job"], ["city"], ["job", "plan"], list(ROW))]
    together = limesweep.Explainer(model, TABLE, method=method).explain(rows)
    converted, convert = [], new_categories.to_forest
    monkeypatch.setattr(new_categories, "to_forest", lambda model: converted.append(1) or convert(model))

    explainer = limesweep.Explainer(model, TABLE, method=method)

    assert pd.concat(map(explainer.explain, rows)).weight.tolist() == together.weight.tolist()
    assert len(converted) == 1


@pytest.mark.parametrize("method", ["shapley", "converged"])
def test_a_time_s_value_is_its_text(method):
    waited = pd.to_timedelta(np.arange(50), "D")
    table = pd.DataFrame({"opened": pd.Timestamp("2020") + waited, "waited": waited, "age": np.arange(50.0)})

    def predict(rows):
        return rows.opened.dt.dayofyear.fillna(0) + rows.waited.dt.days + rows.age

    rows = [{"opened": day, "waited": "3 days", "age": 7} for day in ("2020-02-03", None)]
    found = limesweep.Explainer(predict, table, task="regression", method=method).explain(rows)
    values = found.set_index(["row_id", "feature"]).value
    assert values[0].to_dict() == {"opened": "2020-02-03", "waited": "3 days", "age": 7}
    assert pd.isna(values[1, "opened"])


@pytest.mark.parametrize("last", [Ridge(), DecisionTreeRegressor(max_depth=4)])
@pytest.mark.parametrize(
    "strict", [OneHotEncoder(), OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)]
)
def test_a_column_that_takes_no_gap_leaves_the_others_exact(last, strict):
    table = TABLE.astype(object)
    encoders = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder=strict)
    model = make_pipeline(encoders, last).fit(table, (table == "x") @ [1, 2, 3])
    row = ROW | {"job": None}
    found = limesweep.Explainer(model, table).explain(row)
    assert not found.samples_used.any()
    expected = model.predict(pd.DataFrame([row], dtype=object))[0]
    assert found.baseline[0] + found.weight.sum() == pytest.approx(expected)
