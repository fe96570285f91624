"""Studies: many data sets and models on one set of workers."""

import json
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import limesweep
from commands import invoke, query
from limesweep.data.encode import Target
from limesweep.membership import Membership
from limesweep.models.score import held_out_score

SMALL = "[grid]\nnum_samples = 100\n[repeat]\nseeds = 2\nrows = 3\n"
WINE = '[[data]]\nbuiltin = "wine"\n'
TREE = '[[model]]\nname = "tree"\nestimator = "sklearn.tree.DecisionTreeClassifier"\nseeds = [0, 7]\n'
LINEAR = (
    '[[model]]\nname = "linear"\nestimator = "sklearn.linear_model.LogisticRegression"\nstandardize = true\n'
)
DUMMY = '[[model]]\nname = "dummy"\nestimator = "sklearn.dummy.DummyClassifier"\n'
OWN = """
import os
from pathlib import Path
from sklearn.tree import DecisionTreeClassifier

class Counted(DecisionTreeClassifier):
    def fit(self, x, y):
        with open({log!r}, "a") as log:
            log.write("x")
        return super().fit(x, y)

class Raises(DecisionTreeClassifier):
    def fit(self, x, y):
        raise RuntimeError("no licence")

class Picky(DecisionTreeClassifier):
    def predict_proba(self, x):
        if len(x) == 100 and Path({log!r} + "-broken").exists():
            raise RuntimeError("too many")
        return super().predict_proba(x)

def even(x):
    return [[0.5, 0.5]] * len(x)

def offline(x):
    raise OSError("no service")
"""
LISTS = "SELECT seed, row_id, rank, feature, weight FROM rankings WHERE sweep = '{}' ORDER BY 1, 2, 3"


def own(name):
    return f'[[model]]\nestimator = "own.{name}"\n'


@pytest.fixture
def write(tmp_path):
    (tmp_path / "own.py").write_text(OWN.format(log=str(tmp_path / "fits")))
    (tmp_path / "fits").touch()

    def write_spec(*parts, name="paper"):
        (tmp_path / f"{name}.toml").write_text("".join(parts))
        return tmp_path / f"{name}.toml"

    return write_spec


def test_a_study_s_sweeps_are_ordinary_ones_with_their_scores(write, db):
    enqueued = invoke("enqueue", write(WINE, TREE, LINEAR, DUMMY, SMALL), "--db", db, "-j", 2)
    assert enqueued.stdout == "paper: 24 new jobs in 4 sweeps\n"
    assert "paper/wine/dummy is no better than a constant" in enqueued.stderr
    assert enqueued.stderr.count("no better") == 1
    digest = enqueued.stderr.split()[-1]
    assert f"--trust {digest}" in invoke("work", "--db", db, status=2).stderr
    worked = invoke("work", "--all", "--db", db, "-j", 2, "--trust", digest)
    assert "24/24 jobs" in worked.stderr
    [status] = json.loads(invoke("status", "paper", "--db", db, "--format", "json").stdout)
    assert (status["sweep"], status["done"], status["pending"]) == ("paper", 24, 0)
    assert len(query(db, "SELECT DISTINCT sweep FROM what_ifs")) == 4

    x_train, x_test, y_train, y_test = train_test_split(
        *load_wine(return_X_y=True), test_size=0.3, random_state=0
    )
    sweeps = {row["sweep"]: row for row in query(db, "SELECT * FROM sweeps")}
    constant = np.mean(y_test == np.bincount(y_train).argmax())
    for name, model in {
        "tree/7": DecisionTreeClassifier(random_state=7),
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    }.items():
        row = sweeps[f"paper/wine/{name}"]
        assert Membership(row["study"], row["data"], row["model"], row["model_seed"]).sweep == row["sweep"]
        expected = model.fit(x_train, y_train).score(x_test, y_test), constant
        assert (row["score"], row["baseline_score"]) == pytest.approx(expected)
        assert json.loads(row["provenance"])["spec"]["data"]["builtin"] == "wine"

    plain = WINE + TREE.replace('name = "tree"', "").replace("seeds = [0, 7]", "params = {random_state = 7}")
    invoke(
        "run", write(plain.replace("[[", "[").replace("]]", "]"), SMALL, name="alone"), "--db", db, "-j", 1
    )
    assert query(db, LISTS.format("alone")) == query(db, LISTS.format("paper/wine/tree/7")) != []
    invoke("verify", "paper/wine/linear", "--db", db, "-n", 2, "-j", 1, "--trust", digest)
    invoke("delete", "paper", "--yes", "--db", db)
    assert query(db, "SELECT sweep, study FROM sweeps") == [{"sweep": "alone", "study": None}]


def test_a_study_grows_without_repeats_and_outlives_a_model_that_fails(write, tmp_path):
    db, broken = tmp_path / "results.db", tmp_path / "fits-broken"
    limesweep.run_spec(write(WINE, own("Counted"), SMALL), db=db, jobs=1)
    broken.touch()
    more = WINE, '[[data]]\nname = "other"\nbuiltin = "wine"\nsplit_seed = 1\n', own("Counted"), own("Picky")
    said = invoke("run", write(*more, own("Raises"), SMALL), "--db", db, "-j", 2, status=1).stderr
    assert "18 new jobs" in said and "4 of 6 sweeps failed" in said
    assert "no licence" in said and "too many" in said
    assert "With failed jobs: paper/other/Picky and" in " ".join(invoke("report", "--db", db).stdout.split())

    broken.unlink()
    assert "12 failed jobs" in invoke("retry", "paper", "--db", db).stdout
    study = limesweep.run_spec(write(*more, SMALL), db=db, jobs=2)
    assert (tmp_path / "fits").read_text() == "xx"
    assert study.status()["done"] == 24 == query(db, "SELECT sum(jobs_done) AS n FROM ls_runs")[0]["n"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ('[[data]]\npath = "gone.csv"\ntarget = "y"', "paper/gone/Counted: .*gone.csv"),
        ('[[data]]\nbuiltin = "digits"\ntraget = "y"', r"\[\[data\]\] number 2: .* 'data.target'"),
        (WINE, "Several .* 'wine'"),
        ('[[model]]\nname = "a/b"', 'no "/"'),
        ("[[model]]\nparams = {n_leafs = 3}", "paper/wine/lightgbm: .*'n_leafs'"),
        (LINEAR + "params = {C = -1}", "'C' parameter"),
        (LINEAR + 'label = "7"', "'7' is not a class"),
        (TREE + "params = {random_state = 1}", "leave model.params.random_state out"),
        ('[[model]]\nestimator = "sklearn.neighbors.KNeighborsClassifier"\nseeds = 2', "no random_state"),
        ('[[model]]\npath = "model.pkl"\nseeds = 2', "only for a model that is trained here"),
        ('[[data]]\nbuiltin = "diabetes"', "paper/diabetes/Counted: .* looks like a quantity"),
        ('[grid]\nmethod = "shapley"\nscale = "margin"', "own.Counted has no margin"),
        ("[[model]]\nseeds = 1000000000", "sweeps .* over the limit of 10,000"),
        ("[[model]]\nseeds = 5000\n[repeat]\nseeds = 500", "jobs or more is over the limit"),
    ],
)
def test_a_mistake_is_found_before_anything_is_trained(write, tmp_path, mistake, message):
    with pytest.raises(limesweep.InputError, match=message):
        limesweep.run_spec(write(WINE, own("Counted"), mistake), db=tmp_path / "results.db", jobs=1)
    assert not (tmp_path / "fits").read_text() and not (tmp_path / "results.db").exists()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ('path = "ridge.pkl"', "paper/wine/ridge: .*10"),
        ('function = "own:even"\nlabel = "maybe"', "'maybe' is not a class"),
        ("params = {num_leaves = -3}", "num_leaves"),
        ('estimator = "xgboost.XGBClassifier"\nparams = {max_dept = 3}', "Did you mean 'max_depth'"),
    ],
)
def test_a_model_is_tried_on_its_data_before_anything_is_trained(write, tmp_path, mistake, message):
    joblib.dump(Ridge().fit(*load_diabetes(return_X_y=True)), tmp_path / "ridge.pkl")
    spec = write(WINE, own("Counted"), f"[[model]]\n{mistake}")
    with pytest.raises(limesweep.InputError, match=message):
        limesweep.run_spec(spec, db=tmp_path / "results.db", jobs=1)
    assert not (tmp_path / "fits").read_text()


def test_a_ready_model_that_only_raises_stops_no_other(write, tmp_path):
    spec = write(WINE, own("Counted"), '[[model]]\nfunction = "own:offline"\n', SMALL)
    said = invoke("enqueue", spec, "--db", tmp_path / "results.db", "-j", 1, status=1)
    assert "6 new jobs" in said.stdout and "no service" in said.stderr


def test_a_host_works_on_a_copied_part_under_the_digest_that_copy_prints(write, tmp_path):
    plan, host = tmp_path / "plan.db", tmp_path / "host.db"
    ready = '[[model]]\nname = "tree"\npath = "tree.pkl"\n'
    joblib.dump(DecisionTreeClassifier().fit(*load_wine(return_X_y=True)), tmp_path / "tree.pkl")
    whole = invoke("enqueue", write(WINE, ready, LINEAR, DUMMY, SMALL), "--db", plan, "-j", 1).stderr.split()[
        -1
    ]
    assert "--trust" not in invoke("copy", plan, tmp_path / "doubtful.db", "paper/wine/tree").stderr
    part = invoke(
        "copy", plan, host, "paper/wine/tree", "paper/wine/linear", "--trust", whole
    ).stderr.split()[-1]
    invoke("work", "--db", host, "-j", 1, "--trust", whole, status=2)
    invoke("work", "--db", host, "-j", 1, "--trust", part)

    invoke("copy", plan, host, "paper/wine/dummy", "--results-only")
    assert "results only" in invoke("work", "--all", "--db", host, "-j", 1, status=1).stderr


def test_a_changed_model_is_refused_before_a_new_one_is_trained(write, tmp_path):
    db = tmp_path / "results.db"
    seeded = LINEAR + "seeds = 2\n"
    assert "give the same model" in invoke("enqueue", write(WINE, seeded, SMALL), "--db", db, "-j", 1).stderr
    changed = write(WINE, own("Counted"), seeded.replace("true", "false"), SMALL)
    assert "another model" in invoke("run", changed, "--db", db, "-j", 1, status=2).stderr
    assert not (tmp_path / "fits").read_text()


def test_python_builds_a_study_whose_name_no_sweep_can_take(tmp_path):
    x, y = load_diabetes(return_X_y=True)
    options = {"db": tmp_path / "results.db", "grid": {"num_samples": 100}, "seeds": 2}
    for name in ("paper/diabetes/ridge/1", "paper/diabetes/ridge/0", "lone"):
        sweep = limesweep.enqueue(Ridge().fit(x, y), x, x[:2], name=name, **options)
    assert sweep.status()["pending"] == 4
    with closing(limesweep.connect(options["db"])) as results:
        study = results.study("paper")
        study.work(jobs=1)
        assert [(each.name[-1], each.status()["done"]) for each in study.sweeps] == [("0", 4), ("1", 4)]
        with pytest.raises(limesweep.InputError, match="is a study"):
            results.sweep("paper")
    for name, message in (("paper", "is a study"), ("lone/diabetes/ridge", "is a sweep")):
        with pytest.raises(limesweep.InputError, match=message):
            limesweep.enqueue(Ridge().fit(x, y), x, x[:2], name=name, **options)


def test_a_model_of_a_rare_class_is_scored_by_its_ranking():
    target = Target("y", pd.Index(["no", "yes"]), np.array([0] * 9 + [1]))
    rare = np.array([0.1, 0.2, 0.3, 0.4])
    score = held_out_score(np.column_stack([1 - rare, rare]), np.array([0.0, 0, 0, 1]), target)
    assert score == ("roc_auc", 1, 0.5)
