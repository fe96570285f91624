"""A study's report: its sweeps' own tables, pooled over the model seeds."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier

import limesweep
from commands import invoke, query
from limesweep.analysis import study as analysis
from limesweep.analysis.intervals import pooled_interval, rows_share_interval
from limesweep.analysis.study_lines import measure_sweeps

SPEC = """
[[data]]
builtin = "wine"
[[data]]
name = "<b>_&"
builtin = "breast_cancer"
[[model]]
name = "tree"
estimator = "sklearn.tree.DecisionTreeClassifier"
params = { max_features = 3 }
seeds = 3
[[model]]
name = "dummy"
estimator = "sklearn.dummy.DummyClassifier"
[grid]
num_samples = [100, 2000]
[repeat]
seeds = 5
rows = 8
[reference]
seed = 9
"""
KEYS = ["data", "model", "num_samples"]
MANUAL = (Path(__file__).parents[2] / "docs/how-to/studies.md").read_text(encoding="utf-8")
X = np.random.default_rng(0).normal(size=(460, 5))


@pytest.fixture(scope="module")
def paper(new_db, tmp_path_factory):
    spec, db = tmp_path_factory.mktemp("study") / "paper.toml", new_db()
    spec.write_text(SPEC)
    assert "combinations" in invoke("run", spec, "--db", db, "-j", 1).stdout
    with limesweep.connect(db) as results:
        yield results.study("paper"), db


def own_tables(study, **question):
    tables = pd.concat(sweep.stability(**question) for sweep in study.sweeps)
    return tables.assign(data=tables.sweep.str.split("/").str[1], model=tables.sweep.str.split("/").str[2])


@pytest.mark.parametrize("question", [{}, {"k": 2, "where": "row_id > 40", "measure": "sign_agreement"}])
def test_the_figures_are_the_means_of_the_sweeps_own(paper, question):
    study, _ = paper
    table, own = study.report(**question).set_index(KEYS), own_tables(study, **question).groupby(KEYS)
    measure = question.get("measure", "top1")
    for name in ("jaccard_mean", f"{measure}_mean", "reference_jaccard", "misled_share", "empty_share"):
        assert list(table[name]) == pytest.approx(list(own[name].mean()), nan_ok=True)
    assert list(table.n_sweeps) == list(own.size())
    trees = table.index.get_level_values("model") == "tree"
    for name in ("jaccard", "misled"):
        assert all(table[f"{name}_low"][trees] <= own[f"{name}_low"].mean()[trees] + 1e-12)
        assert all(table[f"{name}_high"][trees] >= own[f"{name}_high"].mean()[trees] - 1e-12)


def test_the_manual_s_query_gives_the_same_table(paper):
    study, db = paper
    [sql] = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    joined = pd.DataFrame(query(db, sql)).sort_values(KEYS, ignore_index=True)
    pd.testing.assert_frame_equal(joined, study.report()[list(joined)], check_dtype=False)


def test_every_format_has_the_table_and_points_out_a_constant(paper, tmp_path):
    _, db = paper

    def report(*arguments):
        return invoke("report", "--db", db, *arguments)

    records = json.loads(report("--format", "json", "--html", tmp_path / "paper.html").stdout)
    assert ["no better" in (each["note"] or "") for each in records] == [True, True, False, False] * 2
    assert len(list(csv.DictReader(io.StringIO(report("--format", "csv").stdout)))) == 8
    assert report("--format", "markdown").stdout.count("no better than a constant") == 4
    latex = report("--format", "latex")
    assert r"\textless{}b\textgreater{}\_\& & tree & 100" in latex.stdout
    assert re.search(r"& tree & 100( & [01]\.\d{4}){3} &", latex.stdout)
    assert "constant guess in paper/<b>_&/dummy and paper/wine/dummy" in " ".join(latex.stderr.split())

    page = (tmp_path / "paper.html").read_text(encoding="utf-8")
    assert "<b>" not in page and page.count('class="question ') == 3
    for record in records:
        assert f">{record['score']:.3f} <small>" in page
        for name in ("jaccard_mean", "misled_share"):
            if record[name] is not None:
                assert f'class="bar" style="left:0.0%;width:{record[name]:.1%}"' in page


def test_conditions_choose_sweeps(paper):
    study, _ = paper
    chosen = study.report(where="data = wine and model != dummy and model_seed < 3 and num_samples = 100")
    assert chosen[[*KEYS, "n_sweeps"]].to_numpy().tolist() == [["wine", "tree", 100, 2]]
    by_feature = study.report(where="alcohol > 12")
    assert set(by_feature.data) == {"wine"} and "--where leaves out" in str(by_feature)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--where", "data = port"], "no sweep of the study meets"),
        (["report", "-k", 99], "dummy: k is 99"),
        (["report", "--measure", "luck"], "no measure 'luck'"),
        (["report", "--by", "margin"], "'paper' is a study, and --by takes one of its sweeps: 'paper/"),
        (["recommend"], "'paper' is a study, and this takes one of its sweeps: 'paper/"),
        (["compare", "paper", "paper/wine/dummy"], "'paper' is a study"),
    ],
)
def test_refusals(paper, arguments, message):
    assert message in invoke(*arguments, "--db", paper[1], status=2).stderr


def test_unfinished_and_absent_sweeps_are_named_and_a_finished_study_gets_a_choice(tmp_path, monkeypatch):
    def delete_and_measure(reports):
        study.sweeps[-1].delete()
        return measure_sweeps(reports)

    db, model = (
        tmp_path / "results.db",
        GradientBoostingRegressor(n_estimators=40, random_state=0).fit(X, X @ [9, 5, 3, 0.1, 0]),
    )
    keys = {"db": db, "grid": {"method": ["lime", "shapley"], "num_samples": 50}, "seeds": 5, "jobs": 1}
    whole = limesweep.run(model, X[:50], X, name="paper/a/trees/0", **keys).stability()
    limesweep.enqueue(model, X[:50], X[:7], name="paper/a/trees/1", **keys)
    limesweep.enqueue(model, X[:50], X[:7], name="paper/b/trees/0", **keys)
    with limesweep.connect(db) as results:
        study = results.study("paper")
        partial = study.report()
        study.work(jobs=1)
        finished = study.report()
        monkeypatch.setattr(analysis, "measure_sweeps", delete_and_measure)
        with pytest.raises(limesweep.LimesweepError, match="deleted"):
            study.report()

    # With one finished sweep, also the intervals are its own. Only some of its rows have what-ifs.
    figures = [f"{name}_{end}" for name in ("jaccard", "top1", "misled") for end in ("low", "high")]
    assert partial[figures][:2].to_numpy() == pytest.approx(whole[figures].to_numpy())
    assert list(partial.n_sweeps) == [1, 1, 0, 0]
    assert not any(partial.complete | partial.recommended)
    said = " ".join(str(partial).split())
    assert "Unfinished: paper/a/trees/1 and paper/b/trees/0." in said and "has no paper/b/trees/1" in said
    assert list(finished.method[finished.recommended]) == ["shapley"] * 2
    assert "Use method=shapley" in str(finished) and "Partial" not in str(finished)


def test_one_setting_serves_models_whose_default_scales_differ(tmp_path):
    keys = {"db": tmp_path / "results.db", "grid": {"method": "shapley"}, "seeds": 1, "jobs": 1}
    for kind in (GradientBoostingClassifier, RandomForestClassifier):
        model = kind(n_estimators=5, random_state=0).fit(X, X[:, 0] > 0)
        limesweep.run(model, X[:50], X[:7], name=f"paper/a/{kind.__name__}", **keys)
    with limesweep.connect(keys["db"]) as results:
        said = str(results.study("paper").report())
    assert "margin" in said and "output" in said and "Use method=shapley.\n" in said


@pytest.mark.parametrize("n_models", [1, 2, 3, 10])
def test_the_interval_holds_the_truth_though_the_models_share_their_rows(n_models):
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        rows, models = random.normal(size=30), random.normal(scale=0.4, size=(n_models, 1))
        shares = (rows + models > 0.8).mean(axis=1)
        low, high = pooled_interval(shares, [rows_share_interval(each, 30, np.zeros(1)) for each in shares])
        truth = stats.norm.sf(0.8 - models.item() if n_models == 1 else 0.8 / np.hypot(1, 0.4))
        held.append(low <= truth <= high)
    assert np.mean(held) >= 0.94
