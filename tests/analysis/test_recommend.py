import json
import runpy
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import limesweep
from commands import invoke


def test_the_cheapest_setting_whose_interval_meets_the_target(grid):
    result = invoke("recommend", "-k", 2, "--db", grid.db, "--format", "json")
    [row] = json.loads(result.stdout)
    assert (row["num_samples"], row["kernel_multiplier"], row["unanimous_share"]) == (2000, 1, 1)
    assert row["jaccard_low"] >= 0.9
    assert row == grid.sweep.recommend(2).setting
    assert row["lime_call"] in result.stderr


def test_a_mean_at_the_target_is_not_enough(grid):
    cheap = grid.sweep.stability(2, ["num_samples = 40", "kernel_multiplier = 1"]).iloc[0]
    where = "kernel_multiplier = 1"
    assert grid.sweep.recommend(2, cheap.jaccard_low, where=where).setting["num_samples"] == 40
    assert grid.sweep.recommend(2, cheap.jaccard_mean, where=where).setting["num_samples"] == 2000


def test_a_tie_fails_the_gate_with_the_nearest_miss(grid):
    words = invoke("recommend", "--db", grid.db, status=1).stdout
    assert "The nearest miss is" in words and 'Add method = "converged"' in words
    assert json.loads(invoke("recommend", "--db", grid.db, "--format", "json", status=1).stdout) == []
    answer = grid.sweep.recommend()
    eligible = grid.sweep.stability().query("0.5 <= kernel_multiplier <= 1 and starved_share == 0")
    assert not answer
    assert answer.nearest_miss["jaccard_low"] == eligible.jaccard_low.max()


def test_wider_starved_and_partial_settings_are_passed_over(grid_file, partial):
    wider = ("recommend", "-k", 2, "--where", "kernel_multiplier = 2", "--db", grid_file.db)
    assert "--allow-wider" in invoke(*wider, status=1).stdout
    assert "kernel_multiplier=2" in invoke(*wider, "--allow-wider").stdout
    starved = grid_file.sweep.recommend(2, 0.01, where="kernel_multiplier = 0.1")
    assert not starved and starved.nearest_miss["jaccard_low"] > 0.01
    assert "is not complete" in " ".join(
        invoke("recommend", "-k", 2, "--db", partial, status=1).stdout.split()
    )


def test_agreement_of_all_seeds_and_between_rows_against_the_raw_lists(single, grid):
    for db, k, where in ((single.db, 3, ()), (single.db, 1, ()), (grid.db, 3, "kernel_multiplier = 0.1")):
        with limesweep.connect(db) as results:
            answer = results.sweep().recommend(k, where=where)
            row = answer.setting or answer.nearest_miss
            lists = results.sql(
                f"SELECT * FROM rankings WHERE setting_id = {row['setting_id']} AND rank <= {k}"
            )
        tops = lists.groupby(["row_id", "seed"]).feature.agg(frozenset)
        assert row["unanimous_share"] == pytest.approx((tops.groupby("row_id").nunique() == 1).mean())
        different = [
            len(a & b) / len(a | b)
            for (first, a), (second, b) in permutations(tops.items(), 2)
            if first[0] != second[0] and first[1] != second[1]
        ]
        assert row["between_rows_jaccard"] == pytest.approx(np.mean(different), abs=0.06)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"discretizer": "none", "sample_around_instance": True, "distance_metric": "manhattan"}),
        (
            3,
            {
                "discretizer": "entropy",
                "num_features": 3,
                "ridge_alpha": 30.0,
                "feature_selection": "lasso_path",
            },
        ),
    ],
)
def test_the_pasted_call_gives_the_stored_explanation(n_classes, options, tmp_path):
    random = np.random.default_rng(0)
    train = np.column_stack([random.normal(size=(200, 3)), random.integers(3, size=200)])
    score = train @ [3, -2, 1, 1]
    target = np.digitize(score, [0, 3][: n_classes - 1])
    model = LogisticRegression().fit(train, target)
    sweep = limesweep.run(
        model,
        train,
        train[:1],
        db=tmp_path / "results.db",
        grid={"kernel_multiplier": 0.8, "num_samples": 300, **options},
        seeds=5,
        feature_names=["it's", 'a "b"', "new\nline", "kind"],
        categorical=["kind"],
        y_train=target,
        jobs=1,
        progress=False,
    )
    scope = {"X_train": train, "y_train": target, "row": train[0], "predict_fn": model.predict_proba}
    exec(sweep.recommend(1, 0.01).setting["lime_call"], scope)
    pasted = scope["explanation"].as_map()[model.predict(train[:1])[0] if n_classes == 3 else 1]
    with limesweep.connect(tmp_path / "results.db") as results:
        stored = results.sql("SELECT feature, weight FROM rankings WHERE seed = 1 ORDER BY rank")
    assert [scope["explainer"].feature_names[number] for number, _ in pasted] == stored.feature.tolist()
    assert [weight for _, weight in pasted] == pytest.approx(stored.weight.tolist())


def test_the_pasted_call_for_a_regression(grid_file):
    train = pd.read_csv(grid_file.spec.with_name("data.csv")).drop(columns="key").to_numpy(float)
    predict = runpy.run_path(grid_file.spec.with_name("known_weights.py"))["predict"]
    scope = {
        "X_train": train,
        "row": train[grid_file.row_id],
        "predict_fn": lambda x: predict(pd.DataFrame(x)),
    }
    setting = grid_file.sweep.recommend(2).setting
    exec(setting["lime_call"], scope)
    job = f"setting_id == {setting['setting_id']} and seed == 1 and row_id == {grid_file.row_id}"
    stored = grid_file.rankings.query(job).sort_values("rank").weight.tolist()
    assert [weight for _, weight in scope["explanation"].as_map()[1]] == pytest.approx(stored)
