"""A background and groups, from the request to the views."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import limesweep
from commands import query

_random = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "late_1": _random.integers(0, 4, 60),
        "opened": pd.date_range("2024-01-31", periods=60),
        "late_2": _random.integers(0, 4, 60),
        "city": _random.choice(["Oslo", "Lima"], 60),
        "car": [1, 0, 0] * 20,
        "tv": [0, 1, 0] * 20,
    }
)
ROWS = TRAIN[:4].assign(late_1=[5, 6, 5, 7], late_2=3)
APPROVED = TRAIN[40:].assign(late_1=0, city="Rome")
KEYS = {
    "task": "regression",
    "one_hot": {"purpose": ["car", "tv"]},
    "background": APPROVED,
    "groups": {"Late payments": ["late_2", "late_1"], "Wants": ["purpose", "city"]},
}


def parts(table):
    """A sum of these has Shapley values that are each part less its mean."""
    return pd.DataFrame(
        {
            "Late payments": table.late_1 * table.late_2,
            "opened": (table.opened - pd.Timestamp("2024-01-01")).dt.days / 400,
            "Wants": (table.city != "Rome") * (1.0 + table.car),
        }
    )


def score(table):
    return parts(table).sum(axis=1).to_numpy()


def run(db, model=score, **more):
    keys = KEYS | {"grid": {"method": "shapley"}, "seeds": 5, "rows": 3, "jobs": 1} | more
    return limesweep.run(model, TRAIN, ROWS, db=db, progress=False, **keys)


@pytest.fixture(scope="module")
def made(new_db):
    run(db := new_db(), rows=[0, 1])
    return db, run(db, rows="all")


def rankings(db):
    return pd.DataFrame(query(db, "SELECT * FROM rankings WHERE seed = 1 ORDER BY row_id, rank"))


def test_groups_are_weighed_against_the_background(made):
    found = rankings(made[0])
    expected = parts(ROWS) - parts(APPROVED).mean()
    weights = found.pivot_table("weight", "row_id", "feature")[expected.columns]
    assert weights.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.02)
    assert found.condition[:3].tolist() == [
        "late_1=5, late_2=3",
        f"city={ROWS.city[0]}, purpose=car",
        "opened=2024-01-31",
    ]


def test_every_explainer_gives_the_stored_lists(made):
    db, sweep = made
    call = sweep.recommend(1, 0.5).setting["explainer_call"]
    exec(call, scope := {"model": score, "X_train": TRAIN, "background": APPROVED})
    stored = rankings(db)
    for explainer in (scope["explainer"], pickle.loads(pickle.dumps(sweep.explainer()))):
        reasons = explainer.explain(ROWS)
        assert reasons.feature.tolist() == stored.feature.tolist()
        assert reasons.condition.tolist() == stored.condition.tolist()
        assert reasons.weight.tolist() == pytest.approx(stored.weight.tolist())
        assert reasons.value[0] == "late_1=5, late_2=3"


def test_answers_name_the_groups(made):
    db, sweep = made
    names = set(parts(ROWS))
    assert {row["feature"] for row in query(db, "SELECT feature FROM feature_stability")} == names
    assert set(sweep.inspect(0, k=3).feature) == names
    assert sweep.compare(sweep, k=1).jaccard_between.tolist() == [1]
    assert "Late payments" in str(sweep.figures(k=1)["features"].axes[0].get_yticklabels())
    assert "late_1=5, late_2=3" in str(sweep.plot(0).axes[0].get_yticklabels())
    assert sweep.verify()


def test_faithfulness_swaps_a_whole_group_with_the_background(made):
    db, sweep = made
    sweep.faithfulness(k=1)
    effects = query(db, "SELECT effect FROM faithfulness WHERE k = 1 ORDER BY row_id")
    assert [row["effect"] for row in effects] == pytest.approx([15, 18, 15, 21])


def test_rows_are_sliced_by_a_grouped_column(made):
    db, sweep = made
    assert sweep.stability(k=1, where="late_1 = 5").n_rows_min.tolist() == [2]
    assert sweep.stability(k=1, by="purpose").n_rows_min.sum() == 4
    cells = query(db, "SELECT * FROM row_values WHERE row_id = 1 AND listed_as = 'Late payments'")
    assert {cell["feature"]: cell["value_number"] for cell in cells} == {"late_1": 6, "late_2": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"background": None}, "another background: 20 rows, not 60"),
        ({"background": APPROVED.assign(late_2=9)}, "another background: .* 'late_2'"),
        ({"background": APPROVED.assign(city="Bern")}, "another background: .* 'city'"),
        ({"groups": None}, "other groups: .*Late payments.*, not none"),
        ({"groups": KEYS["groups"] | {"Wants": ["city"]}}, "other groups"),
    ],
)
def test_a_resume_must_match_them(made, change, message):
    with pytest.raises(limesweep.InputError, match=message):
        run(made[0], **change)


def test_rows_that_were_stored_before_shapley_was_added_get_their_conditions(tmp_path):
    run(db := str(tmp_path / "results.db"), groups=None, grid={"num_samples": 50}, rows=[0])
    run(db, groups=None, rows=[0, 1])
    found = rankings(db).query("method == 'shapley' and feature == 'late_1'")
    assert found.condition.tolist() == ["late_1=5", "late_1=6"]


def test_a_background_on_which_the_model_fails_is_refused():
    gaps = APPROVED.assign(late_2=[1] * 19 + [np.nan])
    with pytest.raises(limesweep.InputError, match="background: the model fails on its row_id 19"):
        limesweep.Explainer(lambda table: table.late_2.to_numpy(float), TRAIN, **KEYS | {"background": gaps})


@pytest.mark.parametrize(
    "tables",
    [
        "",
        '[grid]\nmethod = ["shapley", "converged"]',
        '[grid]\nmethod = "shapley"\n[reference]\nmethod = "converged"',
        '[grid]\nmethod = "shapley"\n[in_use]\nmethod = "lime"',
    ],
)
def test_a_method_that_takes_no_groups_is_refused_with_the_request(study, loans, tables):
    with pytest.raises(limesweep.InputError, match=r"'(lime|converged)' cannot explain several .*'shapley'"):
        study(loans, tables, data='target = "y"\ngroups = { Home = ["City", "zip"] }')


def test_the_pages_example_shows_each_group_with_its_own_values(made, tmp_path):
    page = made[1].html(tmp_path / "report.html", 2).read_text(encoding="utf-8")
    assert re.search(r"Late payments: late_1 = \d, late_2 = 3", page)
    assert re.search(r"Wants: city = \w+, purpose = ", page)
