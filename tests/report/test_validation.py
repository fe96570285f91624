"""The words, tables and figures of one sweep with a setting in use, several methods and attributes."""

import json
import pickle
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import limesweep
from commands import invoke
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Gap
from limesweep.report.judging.groups import group_sentences

MARKUP = "<script>$x$"


def score(frame):
    """The third and fourth weights are too close for a few samples."""
    return (
        4 * frame.a
        + 2 * frame.b
        + np.where(frame.a > 0, 1.9, 0.2) * frame[MARKUP]
        - frame.d
        + np.sin(9 * frame.e)
    )


def slopes(predict, train, row, *, seed, categorical):
    return predict(row + np.eye(len(row))) - predict(row)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("validation"), np.random.default_rng(0)
    train = pd.DataFrame(random.normal(size=(300, 5)), columns=["a", "b", MARKUP, "d", "e"])
    coin = ["heads", "tails"] * 18 + ["<b>edge</b>"] * 4
    sweep = limesweep.run(
        score,
        train,
        train[:40],
        name=MARKUP,
        db=folder / "results.db",
        task="regression",
        grid=[
            {"num_samples": [30, 100, 300], "discretizer": "none"},
            {"method": "converged", "discretizer": "none", "max_samples": 4096},
            {"method": slopes},
        ],
        in_use={"method": "lime", "num_samples": 30, "discretizer": "none"},
        reference={"method": "converged", "discretizer": "none", "max_samples": 4096},
        attributes=pd.DataFrame({"coin": coin}),
        seeds=6,
        jobs=1,
        progress=False,
    )
    with limesweep.connect(folder / "results.db") as results:
        rankings = results.sql("SELECT * FROM rankings")
    return SimpleNamespace(db=folder / "results.db", sweep=sweep, train=train, rankings=rankings)


def said(made, *arguments, status=0):
    output = invoke(*arguments, "--db", made.db, status=status, env={"COLUMNS": "80"}).stdout
    assert max(map(cell_len, output.splitlines())) <= 80
    return " ".join(output.split())


@pytest.mark.parametrize("command", [["report"], ["recommend"], ["report", "--by", "coin"]])
def test_a_verdict_begins_with_the_setting_in_use_and_what_to_use_instead(made, command):
    words = said(made, *command)
    assert words.startswith("The setting in use fails: method=lime, kernel_multiplier=1, num_samples=30,")
    assert "Recommended instead: " in words
    tops = made.rankings.query("rank <= 3").groupby(["setting_id", "seed", "row_id"]).feature.agg(frozenset)
    truth, in_use = (
        tops.xs(1000, level="seed").droplevel(0),
        made.rankings.query("num_samples == 30").setting_id,
    )
    share = np.mean([top == truth[row_id] for (_, row_id), top in tops[in_use.iloc[0]].items()])
    assert 0 < share < 1
    assert f"finds the top 3 of lime's limit in {share:.0%} of" in words
    assert "Its top 3 mislead" in words and "R²" not in words
    assert "Add method" not in words


def test_the_setting_in_use_is_judged_even_where_it_is_left_out(made):
    assert said(made, "report", "--where", "method = converged").startswith("The setting in use fails")
    lenient = ("report", "-k", 1, "--jaccard", 0.5)
    assert said(made, *lenient).startswith("The setting in use fails")
    assert said(made, *lenient, "--misled", 1).startswith("The setting in use passes")


def test_groups_are_those_of_one_setting_and_small_ones_get_no_verdict(made):
    words = said(made, "report", "--by", "coin")
    assert len(re.findall(r"heads \d", words)) == 1
    assert "may be chance. Too few rows to judge: <b>edge</b>." in words
    assert len(re.findall(r"heads \d", said(made, "report", "--by", "coin", "--all-settings"))) == 5


def test_groups_differ_only_by_their_gaps(made):
    report = StabilityReport(made.sweep._database, None, by="coin")
    gaps = {"heads": Gap(-0.2, -0.01), "tails": Gap(-0.01, 0.2)}
    groups = [replace(each, gap=gaps.get(each.group)) for each in report.group_setting.groups]
    report.group_setting = replace(report.group_setting, groups=groups)
    assert group_sentences(report)[0].endswith("are less stable for heads than for the other rows.")


def test_the_splits_of_one_report_share_its_false_alarms(made, tmp_path):
    def heads(**options):
        page = made.sweep.html(tmp_path / "report.html", **options).read_text()
        ends = re.search(r">heads<.*?([-+][\d.]+) to ([-+][\d.]+)", page, re.DOTALL).groups()
        return [float(end) for end in ends]

    alone = made.sweep.stability(where="num_samples = 30", by="coin").set_index("group").loc["heads"]
    assert heads() == pytest.approx([alone.gap_low, alone.gap_high], abs=0.001)
    low, high = heads(by="a")
    assert low < alone.gap_low - 0.005 and high > alone.gap_high + 0.005


def test_the_other_answers_fit_80_columns(made):
    assert "At the setting in use" in said(made, "inspect", 3)
    assert "no row's top 3 changed" in said(made, "compare", MARKUP, MARKUP)
    assert "rank" in said(made, "report", "--measure", "pairwise_rank_agreement")


def test_a_printed_table_shows_the_jaccard_and_keeps_its_columns(made):
    table = made.sweep.stability()
    as_json = json.loads(invoke("report", "--db", made.db, "--format", "json").stdout)
    assert list(table) == list(as_json[0])
    for shown in (str(table), table._repr_html_(), str(pickle.loads(pickle.dumps(table)))):
        assert f"{table.jaccard_mean[0]:.6f}" in shown
        assert "ridge_alpha" not in shown
        assert "300.0" not in shown
    assert "ridge_alpha" in str(table[["ridge_alpha"]])
    assert "may be chance" in made.sweep.stability(by="coin")._repr_html_()


def test_the_report_shows_the_check_until_the_sweep_changes(made, tmp_path):
    assert "No check is stored" in made.sweep.html(tmp_path / "report.html").read_text()
    check = made.sweep.check(jobs=1)
    page = made.sweep.html(tmp_path / "report.html", title="<i>Q3</i>").read_text()
    assert page.index("<h1>&lt;i&gt;Q3") < page.index("The setting in use fails") < page.index("Not stable")
    assert all(part in page for part in ("By coin", "beat random features", 'id="faithfulness"'))
    assert "has changed since" not in page
    comparison = made.sweep.compare(made.sweep, html=tmp_path / "comparison.html")
    displays = [each._repr_html_() for each in (made.sweep, made.sweep.recommend(), check, comparison)]
    assert ["in use" in each for each in displays] == [True, True, False, True]
    for markup in (page, (tmp_path / "comparison.html").read_text(), *displays):
        assert not re.search("<(script|b|i)>", markup)

    more = {"grid": {"num_samples": 50}, "seeds": 6, "task": "regression", "jobs": 1, "progress": False}
    copy = tmp_path / "copy.db"
    with closing(sqlite3.connect(made.db)) as old, closing(sqlite3.connect(copy)) as new:
        old.backup(new)
    grown = limesweep.run(score, made.train, made.train[:40], name=MARKUP, db=copy, **more)
    assert "has changed since" in grown.html(tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("where", "expected"),
    [((), ["methods", "samples"]), ("method = lime", ["samples"]), ("num_samples = 100", [])],
)
def test_figures_follow_what_varies(made, where, expected):
    assert list(made.sweep.figures(where=where)) == [*expected, "features", "margin", "rows"]


def test_bars_keep_their_signs_and_errors(made):
    stored = made.rankings.query("method == 'converged' and seed == 1 and row_id == 0").sort_values("rank")
    [axes] = limesweep.plot(stored).axes
    assert [bar.get_width() for bar in axes.patches] == stored.weight.tolist()
    assert stored.weight.min() < 0
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert np.ptp(ends, axis=1) == pytest.approx(2 * 1.96 * stored.std_error.to_numpy())
    [axes] = made.sweep.plot(0, k=4).axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(
        made.sweep.inspect(0, 4, "num_samples = 30").weight_mean.tolist()
    )
    for wrong in (made.rankings, stored[:0], [1, 2]):
        with pytest.raises(limesweep.InputError):
            limesweep.plot(wrong)


@pytest.mark.parametrize("where", ["method = converged", "num_samples = 300", "setting_id = 5"])
def test_the_explainer_call_gives_the_stored_result(made, where):
    answer = made.sweep.recommend(1, 0.5, where=where).setting
    assert (answer["lime_call"] is None) == (answer["method"] != "lime")
    exec(answer["explainer_call"], scope := {"model": score, "X_train": made.train, "sweep": made.sweep})
    reasons = scope["explainer"].explain(made.train[:2])
    stored = made.rankings.query(f"setting_id == {answer['setting_id']} and seed == 1 and row_id < 2")
    assert reasons.weight.tolist() == pytest.approx(stored.sort_values(["row_id", "rank"]).weight.tolist())
    assert limesweep.plot(reasons)._repr_png_().startswith(b"\x89PNG")
