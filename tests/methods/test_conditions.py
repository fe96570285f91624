"""A condition is true of its row, can be read, and is lime's where that is both."""

import re

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from lime.discretize import QuartileDiscretizer

import limesweep
from commands import invoke, query
from limesweep.methods.bins import fit_bins
from limesweep.methods.conditions import conditions


def holds(condition, value, read=float):
    low, sign, cut = re.fullmatch(r"(?:(.+) < )?\w+ (<=|>) (.+)", condition).groups()
    return value > read(cut) if sign == ">" else (low is None or read(low) < value) and value <= read(cut)


def condition_of(value, ends):
    [text] = [text for _, low, high, text in conditions("x", "float64", ends) if low < value <= high]
    return text


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(-30, 30), st.sampled_from([0, 1, 1000]))
def test_a_condition_is_true_at_any_scale(seed, power, offset):
    column = (np.random.default_rng(seed).normal(size=41) + offset) * 10.0**power
    ends = fit_bins("decile", column, None).ends.tolist()
    for value in [*column, *np.nextafter(ends, np.inf)]:
        text = condition_of(value, ends)
        assert holds(text, value)
        assert len(text) < 60


def test_lime_s_wording_stays_where_it_is_true():
    column = np.random.default_rng(0).normal(size=400)
    lime = QuartileDiscretizer(column[:, None], [], ["x"])
    ends = fit_bins("quartile", column, None).ends.tolist()
    theirs = [lime.names[0][int(number)] for number in lime.discretize(column[:, None])[:, 0]]
    same = [condition_of(value, ends) == text for value, text in zip(column, theirs, strict=True)]
    assert same == [holds(text, value) for value, text in zip(column, theirs, strict=True)]
    assert not all(same)


def test_a_sweep_and_an_explainer_word_rates_dates_and_flags_alike(db):
    random = np.random.default_rng(0)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 900, 200), "D")
    table = pd.DataFrame({"fee": random.uniform(0.001, 0.009, 200), "opened": opened})
    table["employed"] = (np.arange(200) % 10 > 0) * 1.0

    def model(rows):
        return 100 * rows.fee + rows.employed + rows.opened.dt.dayofyear / 400

    grid = {"method": ["lime", "converged"], "num_samples": 200, "max_samples": 2048}
    options = {"task": "regression", "seeds": 2, "jobs": 1, "progress": False}
    limesweep.run(model, table, table[:12], grid=grid, db=db, **options)
    explainer = limesweep.Explainer(model, table, task="regression", method="converged", max_samples=2048)
    reasons = explainer.explain(table[:12])

    for row_id, feature, text in reasons[["row_id", "feature", "condition"]].itertuples(index=False):
        assert holds(text, table[feature][row_id], pd.Timestamp if feature == "opened" else float)
    stored = "SELECT condition FROM rankings WHERE method = '{}' AND seed = 1 ORDER BY row_id, rank"
    assert [row["condition"] for row in query(db, stored.format("converged"))] == reasons.condition.tolist()
    assert {"employed <= 0.00", "0.00 < employed <= 1.00"} < set(reasons.condition)
    assert {"condition": "employed <= 1.00"} in query(db, stored.format("lime"))
    assert "commonest value of employed" in " ".join(invoke("report", "-k", 1, "--db", db).stdout.split())
