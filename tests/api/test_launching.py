"""Users' own models and tables, against lime called with no limesweep code in between."""

import math

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from lime.lime_tabular import LimeTabularExplainer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import limesweep
from limesweep.problem.parts import Data
from limesweep.problem.problem import Problem
from limesweep.running.workers.local import LocalWorker

pytestmark = pytest.mark.filterwarnings("error::limesweep.LimesweepWarning")  # no falling back to stock lime

JOBS = ["clerk", "farmer", "nurse"]
TRAINED_ORDER = ["nurse", "clerk", "farmer"]
SAMPLES, SEED = 300, 5


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, 400),
            "job": pd.Categorical(rng.choice(JOBS, 400), TRAINED_ORDER),
            "children": rng.poisson(0.7, 400) + 1,
            "income": rng.lognormal(10, 0.5, 400),
        }
    )
    score = (table.age - 45) / 15 + (table.job == "nurse") * 2 - table.children + np.log(table.income) - 9
    return table, score + rng.normal(0, 0.5, 400)


def encoded(estimator):
    columns = make_column_transformer(
        (OneHotEncoder(), ["job"]), (StandardScaler(), ["income", "age", "children"])
    )
    return make_pipeline(columns, estimator)


def lime_rankings(table, predict, *, mode, sequential, explainer=(), call=()):
    """What a user's own glue gets from lime for the first three rows."""
    codes = table.assign(job=table.job.astype(str).map(JOBS.index)).to_numpy(float)

    def decode(samples):
        frame = pd.DataFrame(samples, columns=table.columns)
        return predict(frame.assign(job=pd.Categorical(np.array(JOBS)[frame.job.astype(int)], TRAINED_ORDER)))

    found, lime = [], None
    for row in codes[:3]:
        if lime is None or not sequential:
            names = {
                "feature_names": list(table),
                "categorical_features": [1],
                "categorical_names": {1: JOBS},
            }
            lime = LimeTabularExplainer(codes, mode, **names, random_state=SEED, **dict(explainer))
        outputs = decode(row[None])[0]
        label = int(outputs.argmax()) if np.size(outputs) > 2 else 1
        result = lime.explain_instance(row, decode, [label], num_samples=SAMPLES, **dict(call))
        for (feature, weight), (condition, _) in zip(
            result.as_map()[label], result.as_list(label), strict=True
        ):
            found.append((table.columns[feature], condition, weight))
    return found


def stored_rankings(db):
    with limesweep.connect(db) as results:
        return (
            results.sql("SELECT feature, condition, weight FROM rankings ORDER BY row_id, rank")
            .to_numpy()
            .tolist()
        )


def assert_same(stored, expected, tolerance=1e-11):
    assert stored == [
        [feature, condition, pytest.approx(weight, abs=tolerance)] for feature, condition, weight in expected
    ]


MODELS = {
    "lightgbm": (lambda: LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1), 2, True),
    "lightgbm regression": (lambda: LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1), 0, True),
    "xgboost multiclass": (
        lambda: XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
        3,
        True,
    ),
    "histogram boosting": (lambda: HistGradientBoostingClassifier(max_iter=10), 2, False),
    "forest pipeline": (lambda: encoded(RandomForestClassifier(10, random_state=0)), 3, True),
    "linear pipeline": (lambda: encoded(LogisticRegression()), 2, False),
}


@pytest.mark.parametrize(("name", "seeding"), list(zip(MODELS, ["per_row", "sequential"] * 3, strict=True)))
def test_any_model_on_text_and_integer_columns(people, tmp_path, monkeypatch, name, seeding):
    (table, score), (make, classes, needs_kernel) = people, MODELS[name]
    model = make().fit(table, pd.qcut(score, classes, labels=False) if classes else score)
    packed, pack = [], Problem.pack
    monkeypatch.setattr(
        Problem, "pack", lambda self, part, **how: packed.append(part) or pack(self, part, **how)
    )

    options = {"grid": {"num_samples": SAMPLES}, "seeds": [SEED], "seeding": seeding, "jobs": 1}
    limesweep.run(model, table, table[:3], db=tmp_path / "results.db", rows="all", **options)

    predict, mode = (model.predict_proba, "classification") if classes else (model.predict, "regression")
    expected = lime_rankings(table, predict, mode=mode, sequential=seeding == "sequential")
    assert_same(stored_rankings(tmp_path / "results.db"), expected, 1e-6 if "xgboost" in name else 1e-11)
    assert not (needs_kernel and Data.MODEL in packed)  # workers that use the kernel never ask for the model


@pytest.mark.parametrize("engine", ["fast", "lime"])
@pytest.mark.parametrize("discretizer", ["none", "entropy"])
def test_a_function_defined_on_the_spot_with_every_option_changed(people, tmp_path, engine, discretizer):
    table, score = people
    cutoff = 40

    def chances(frame):
        yes = 1 / (
            1
            + np.exp((cutoff - frame.age) / 10 - (frame.job == "nurse") + frame.children * frame.income / 1e5)
        )
        return np.column_stack([1 - yes, yes])

    explainer = {"kernel_width": 1.1, "feature_selection": "lasso_path", "sample_around_instance": True}
    call = {"num_features": 3, "distance_metric": "manhattan"}
    grid = {**explainer, **call, "discretizer": discretizer, "ridge_alpha": 0.3, "num_samples": SAMPLES}
    db, options = (
        tmp_path / "results.db",
        {"seeds": [SEED], "seeding": "sequential", "engine": engine, "jobs": 1},
    )
    sweep = limesweep.run(chances, table, table[:3], db=db, grid=grid, y_train=score > 0, **options)

    explainer |= {
        "discretizer": "entropy",
        "discretize_continuous": discretizer != "none",
        "training_labels": score > 0,
    }
    call |= {"model_regressor": Ridge(0.3)}
    expected = lime_rankings(
        table, chances, mode="classification", sequential=True, explainer=explainer, call=call
    )
    assert_same(stored_rankings(db), expected)
    assert sweep.verify()
    with pytest.raises(limesweep.InputError, match="--trust"):
        limesweep.connect(db).sweep().verify()


def test_missing_cells_reach_the_model_and_have_a_bin_of_their_own(tmp_path):
    train = np.random.default_rng(0).normal(size=(500, 3))
    train[::4, 0] = np.nan
    grid = {"discretizer": ["none", "quartile"], "num_samples": 2000}

    def value(samples):
        return np.isnan(samples[:, 0]) * 10 + samples[:, 1]

    sweep = limesweep.run(
        value, train, train[:1], db=(db := tmp_path / "results.db"), grid=grid, seeds=1, jobs=1
    )

    results = limesweep.connect(db)
    [top] = results.sql("SELECT * FROM rankings WHERE rank = 1 AND discretizer = 'quartile'").itertuples()
    assert top.condition.endswith(" is missing")
    assert top.weight == pytest.approx(10, abs=0.2)
    assert results.sql("SELECT prediction FROM explanations").prediction.tolist() == [10 + train[0, 1]] * 2
    verification = sweep.verify()
    assert (verification.checked, bool(verification)) == (2, True)


def test_more_rows_with_a_new_category_extend_the_sweep(people, db):
    table = people[0].astype({"job": str})
    explain = table[:3].assign(job=["clerk", "nurse", "pilot"])
    options = {"db": db, "grid": {"num_samples": 100, "kernel_multiplier": [0.5, 1]}, "seeds": 2, "jobs": 1}

    def wage(frame):
        return frame.age + frame.job.str.len()

    limesweep.run(wage, table, explain[:2], **options)
    with pytest.warns(limesweep.LimesweepWarning, match="job=pilot"):
        limesweep.run(wage, table, explain, **options)
    sweep = limesweep.run(wage, table, explain[:1], **options)

    assert sweep.status()["done"] == 12
    assert sweep.verify()
    stability = sweep.stability(k=2)
    assert stability.kernel_width.tolist() == [m * math.sqrt(4) * 0.75 for m in (0.5, 1)]
    assert stability.n_rows_min.tolist() == [3, 3]
    with pytest.raises(limesweep.InputError, match="row 0 to explain has changed"):
        limesweep.run(wage, table, explain[1:2], **options)


def test_jobs_enqueued_during_a_run_are_done_too(people, tmp_path, monkeypatch):
    table, score = people
    model = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(table, score)
    db, call, grown = tmp_path / "results.db", LocalWorker.call, []

    def grow_then_call(worker, *arguments):
        if not grown:
            grid = {"num_samples": 100, "discretizer": "decile"}
            grown.append(limesweep.enqueue(model, table, table[:3], db=db, grid=grid, seeds=1))
        return call(worker, *arguments)

    monkeypatch.setattr(LocalWorker, "call", grow_then_call)
    sweep = limesweep.run(model, table, table[:2], db=db, grid={"num_samples": 100}, seeds=1, jobs=1)

    assert sweep.status()["done"] == 6
    assert sweep.verify()
