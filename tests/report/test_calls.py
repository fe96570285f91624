"""The Python that `recommend` gives is run, and compared with what the sweep stored."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import limesweep
from commands import invoke
from limesweep.analysis.stability import StabilityReport
from limesweep.report.calls import calls
from postgres_server import PASSWORD

CODE = """
import numpy as np


def predict(frame):
    logit = 2 * frame.x - frame.grade + (frame.city == "Rome") + frame.filter(like="use_").sum(axis=1)
    return np.column_stack([1 / (1 + np.exp(logit)), 1 / (1 + np.exp(-logit))])


def spread(predict, train, row, *, seed, categorical, rows):
    return [predict(np.where(np.arange(len(row)) == j, train[:rows], row)).std() for j in range(len(row))]
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pasted.py").write_text(CODE)
    random = np.random.default_rng(0)
    columns = {"x": random.normal(size=90).round(3), "z": random.normal(size=90).round(3)}
    return pd.DataFrame(columns | {"grade": [1, 2, 10] * 30, "city": random.choice(["Oslo", "Rome"], 90)})


def project(table, grids, data=""):
    table.to_csv("data.csv", index=False)
    Path("sweep.toml").write_text(
        f'[data]\npath = "data.csv"\ncategorical = ["grade"]\n{data}\n'
        '[model]\nfunction = "pasted:predict"\ntask = "classification"\n'
        f"[repeat]\nseeds = 5\nrows = [1, 2]\n{grids}"
    )


def stored(setting, row_id):
    job = f"setting_id = {setting['setting_id']} AND seed = 1 AND row_id = {row_id}"
    with limesweep.connect() as results:
        return results.sql(f"SELECT * FROM rankings WHERE {job} ORDER BY rank")


def test_lime_gives_a_direction_and_the_names_of_categories(table):
    project(table, '[grid]\nnum_samples = 300\ndirection = "negative"')
    setting = limesweep.run_spec("sweep.toml", jobs=1, progress=False).recommend(1, 0.01).setting
    coded, predict = (
        table.assign(city=table.city == "Rome").to_numpy(float),
        runpy.run_path("pasted.py")["predict"],
    )

    def predict_fn(samples):
        frame = pd.DataFrame(samples, columns=table.columns)
        return predict(frame.assign(city=np.array(["Oslo", "Rome"])[frame.city.astype(int)]))

    exec(setting["lime_call"], scope := {"X_train": coded, "row": coded[2], "predict_fn": predict_fn})
    conditions, weights = zip(*scope["explanation"].as_list(), strict=True)
    assert "grade=10" in conditions
    assert list(conditions) == stored(setting, 2).condition.tolist()
    assert weights == pytest.approx(stored(setting, 2).weight.tolist())


def test_an_explainer_gives_dummies_an_absolute_width_and_a_function_by_its_name(table):
    table = table.assign(use_car=[1, 0, 0, 0, 0] * 18, use_tv=[0, 1, 1, 0, 0] * 18)
    grids = "[[grid]]\nnum_samples = 200\nkernel_width = 1.3\n"
    grids += '[[grid]]\nmethod = "pasted:spread"\noptions = { rows = 20 }'
    project(table, grids, 'one_hot = { use = ["use_car", "use_tv"] }')
    sweep = limesweep.run_spec("sweep.toml", jobs=1, progress=False)
    for where in ("method = lime", "method != lime"):
        setting = sweep.recommend(1, 0.01, where=where).setting
        assert setting["lime_call"] is None
        exec(
            setting["explainer_call"],
            scope := {"model": runpy.run_path("pasted.py")["predict"], "X_train": table},
        )
        reasons = scope["explainer"].explain(table[1:2])
        assert reasons.condition.tolist() == stored(setting, 1).condition.tolist()
        assert reasons.weight.tolist() == pytest.approx(stored(setting, 1).weight.tolist())


def test_a_model_that_limesweep_trained_is_taken_from_the_database(table, db, monkeypatch):
    monkeypatch.setenv("LIMESWEEP_DB", db)
    table.assign(y=table.x > table.z).to_csv("data.csv", index=False)
    Path("it's.toml").write_text(
        '[data]\npath = "data.csv"\ntarget = "y"\n[model]\nparams = { n_estimators = 5 }\n'
        "[grid]\nnum_samples = [100, 200]\n[repeat]\nseeds = 5\nrows = 2"
    )
    setting = limesweep.run_spec("it's.toml", jobs=1, progress=False).recommend(1, 0.01).setting
    with limesweep.connect() as results:
        row_id = int(results.sql("SELECT row_id FROM explained_rows").row_id[0])
    expected = stored(setting, row_id).weight.tolist()
    monkeypatch.delenv("LIMESWEEP_DB")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert PASSWORD not in setting["explainer_call"]
    assert ("PGPASSWORD" in setting["explainer_call"]) == ("://" in db)
    exec(setting["explainer_call"], scope := {})
    assert scope["explainer"].explain(table.loc[[row_id]]).weight.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("column", [[*range(89), None], pd.date_range("2020-01-01", periods=90)])
def test_stock_lime_takes_no_missing_numbers_or_dates(table, column):
    project(table.assign(z=column), "")
    invoke("enqueue", "sweep.toml")
    with limesweep.connect() as results:
        report = StabilityReport(results._database, None)
        assert calls(report, report.settings[0])["lime_call"] is None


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
