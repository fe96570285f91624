"""Users' own methods, and directions."""

import pickle
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from lightgbm import LGBMRegressor

import limesweep
from commands import invoke, query

TRAIN = np.random.default_rng(0).normal(size=(200, 4))
SLOPES = np.array([1.0, -3.0, 2.0, -0.5])

SHIFTS = """
import numpy as np

def explain(predict, train, row, *, seed, categorical, step=1.0):
    noise = np.random.default_rng(seed).normal(size=len(row)) * 1e-3
    return predict(row + step * np.eye(len(row))) - predict(row) + noise
"""


def linear(samples):
    return samples @ SLOPES


def shifts(predict, train, row, *, seed, categorical, step=1.0):
    train[:] = 0  # which must harm no other job
    return predict(row + step * np.eye(len(row))) - predict(row)


def explainer(method, **keys):
    return limesweep.Explainer(linear, TRAIN, task="regression", method=method, **keys)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [("any", {"c1": -6, "c2": 4, "c0": 2}), ("positive", {"c2": 4, "c0": 2}), ("negative", {"c1": -6})],
)
def test_weights_are_ranked_cut_and_then_kept_by_sign(direction, expected):
    served = explainer(shifts, options={"step": 2}, num_features=3, direction=direction)

    reasons = pickle.loads(pickle.dumps(served)).explain(TRAIN[:2]).query("row_id == 1")

    assert reasons.feature.tolist() == list(expected)
    assert reasons["rank"].tolist() == list(range(1, len(expected) + 1))
    np.testing.assert_allclose(reasons.weight, list(expected.values()))
    assert TRAIN.any()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda predict, train, row, seed, categorical: row[:2], "shape"),
        (lambda predict, train, row, seed, categorical: row * np.nan, "NaN"),
        (lambda predict, train, row, seed, categorical: predict(row + 0.4), "column 0 holds codes"),
    ],
)
def test_a_bad_result_is_an_error(method, message):
    train = np.column_stack([np.arange(200) % 3, TRAIN[:, 1:]])
    served = limesweep.Explainer(linear, train, task="regression", method=method, categorical=[0])
    with pytest.raises(limesweep.LimesweepError, match=message):
        served.explain(train[0])


def test_an_option_that_the_function_lacks_is_refused():
    with pytest.raises(limesweep.InputError, match="unexpected keyword argument 'stepp'"):
        explainer(shifts, options={"stepp": 2})


def test_a_function_that_ignores_its_seed_is_refused(tmp_path):
    def careless(predict, train, row, *, seed, categorical):
        return np.random.default_rng().normal(size=len(row))

    with pytest.raises(limesweep.InputError, match="two explanations for one row and seed"):
        limesweep.run(
            linear, TRAIN, db=tmp_path / "x.db", task="regression", grid={"method": careless}, jobs=1
        )


def test_a_function_is_stored_trusted_and_recognised(tmp_path, db):
    LGBMRegressor(n_estimators=5, verbose=-1).fit(TRAIN, linear(TRAIN)).booster_.save_model(
        tmp_path / "m.txt"
    )
    np.savetxt(tmp_path / "data.csv", TRAIN, delimiter=",")
    (tmp_path / "shifts.py").write_text(SHIFTS)
    spec = tmp_path / "sweep.toml"
    text = """
        data = { path = "data.csv", header = false }
        model.path = "m.txt"
        repeat = { seeds = 2, rows = 3, seeding = "sequential" }
        [[grid]]
        method = ["lime", "shifts:explain"]
        num_samples = [100, 200]
        options = { step = [1, 2, 3] }
    """
    spec.write_text(text)

    digest = re.search(r"--trust (\w+)", invoke("enqueue", spec, "--db", db).stderr)[1]
    assert "the method shifts:explain" in invoke("work", "--db", db, "-j", 1, status=2).stderr
    invoke("work", "--db", db, "-j", 1, "--trust", digest)
    invoke("verify", "--db", db, "-j", 1, "--trust", digest)

    columns = "method, num_samples, options, count(*) AS n, count(r2) AS fits"
    found = query(db, f"SELECT {columns} FROM explanations GROUP BY 1, 2, 3 ORDER BY 1, 2, 3")
    assert [tuple(row.values()) for row in found] == [
        *(("lime", samples, None, 6, 6) for samples in (100, 200)),
        *(("shifts:explain", None, f'{{"step": {step}}}', 6, 0) for step in (1, 2, 3)),
    ]
    (tmp_path / "shifts.py").write_text(SHIFTS.replace("1e-3", "2e-3"))
    spec.write_text(text.replace("seeds = 2", "seeds = 3"))
    assert "another model or method" in invoke("run", spec, "--db", db, "-j", 1, status=2).stderr
    assert "differ" in invoke("verify", "--db", db, "-j", 1, "--trust", digest, status=1).stderr


def test_verify_notices_any_change_to_any_method_s_results(tmp_path):
    db = tmp_path / "results.db"
    grid = {"method": ["lime", "converged", shifts], "direction": ["any", "negative"]}
    grid |= {"num_samples": 100, "max_samples": 256}
    sweep = limesweep.run(linear, TRAIN, TRAIN[:1], db=db, task="regression", grid=grid, seeds=1, jobs=1)
    assert sweep.verify(jobs=1)

    heavier = "weights = json_set(weights, '$[0]', -99), features = coalesce(nullif(features, ''), '0')"
    for change in ("quality = 2", f"quality = 0, {heavier}"):
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute(f"UPDATE ls_results SET {change}")
        assert len(sweep.verify(jobs=1).differences) == 6


def test_kernel_shap_runs_beside_lime_and_converged(tmp_path):
    spec, db = tmp_path / "methods.toml", tmp_path / "results.db"
    invoke("init", "--example", "methods", "-o", spec)
    small = {
        "seeds = 5": "seeds = 2",
        "rows = 20": "rows = 2",
        '"converged"': '"converged"\nmax_samples = 1024',
    }
    spec.write_text(re.sub("|".join(small), lambda found: small[found[0]], spec.read_text()))

    invoke("run", spec, "--db", db, "-j", 1)

    methods = query(db, "SELECT method, count(*) AS n FROM explanations GROUP BY method ORDER BY method")
    assert [tuple(row.values()) for row in methods] == [
        ("converged", 4),
        ("kernel_shap:explain", 8),
        ("lime", 8),
    ]
