import json
import re
from contextlib import closing
from statistics import fmean

import pytest
import sqlalchemy as sa

import limesweep
from commands import invoke
from limesweep.analysis import agreement
from limesweep.report.answers import agreement as answer
from limesweep.store import tables as t
from limesweep.store.db.migrate import open_database
from store import recomputed_views
from store.made_up_sweeps import SWEEPS, filled_database

MEANS = [f"{name}_mean" for name in recomputed_views.MEASURES]


@pytest.fixture(scope="module")
def made_up(new_db):
    filled_database(db := new_db()).close()
    return db


def changed(db, *statements):
    with closing(filled_database(db)) as database:
        for statement in statements:
            database.write(sa.Connection.execute, statement)
    return db


def ask(db, *arguments):
    result = invoke("agreement", *arguments, "--db", db, "--format", "json")
    return json.loads(result.stdout), " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("name", "k", "job"),
    [("bank", 1, None), ("bank", 3, "cook"), ("bank", 7, None), ("half", 2, None), ("methods", 3, None)],
)
def test_the_command_gives_the_means_of_the_recomputed_rows(made_up, monkeypatch, name, k, job):
    monkeypatch.setattr(agreement, "_ENTRIES_AT_ONCE", 150)
    sweep = SWEEPS[name]
    chosen = [row["row_id"] for at, row in enumerate(sweep.rows) if not job or sweep.cells["job"][at] == job]
    rows = [
        row for row in recomputed_views.setting_agreement(sweep) if row["k"] == k and row["row_id"] in chosen
    ]
    found, words = ask(made_up, name, "-k", k, *(["--where", f"job = {job}"] if job else []))

    def pair(row):
        return [row[key] for key in ("setting_a", "setting_b", "method_a", "method_b")]

    assert list(map(pair, found)) == [pair(row) for row in rows if row["row_id"] == chosen[0]]
    for line in found:
        scored = [row for row in rows if pair(row) == pair(line) and row["n_pairs"]]
        assert line["n_rows"] == len(scored)
        expected = [fmean(row[mean] for row in scored) if scored else None for mean in MEANS]
        assert [line[mean] for mean in MEANS] == (pytest.approx(expected, rel=1e-12) if scored else expected)
        assert line["complete"] == (name != "half")
    assert ("Partial results" in words) == (name == "half")
    assert ("trivial" in words) == (k == 7)
    assert ("different directions" in words) == (name == "methods")


def test_a_terminal_that_cannot_show_every_pair_still_compares_every_method(made_up, monkeypatch):
    found, _ = ask(made_up, "methods")
    methods = {line[key] for line in found for key in ("method_a", "method_b")}
    monkeypatch.setattr(answer, "_MOST_LINES", len(found) - 1)
    output = invoke("agreement", "methods", "--db", made_up).stdout
    assert sorted(re.findall(r"^\d+: method=([^,\s]+)", output, re.MULTILINE)) == sorted(methods)


def test_one_seed_compares_only_different_methods(db):
    changed(db, t.pairs.delete(), t.seeds.delete().where(t.seeds.c.seed > 1))
    found, words = ask(db, "methods", "-k", 2)
    assert [line["n_rows"] > 0 for line in found] == [line["method_a"] != line["method_b"] for line in found]
    assert "With one seed" in words
    with limesweep.connect(db) as results:
        view = results.sql(
            "SELECT avg(jaccard_mean) AS mean FROM setting_agreement WHERE sweep = 'methods' AND k = 2 "
            "GROUP BY setting_a, setting_b ORDER BY setting_a, setting_b"
        )
        assert list(results.sweep("methods").agreement(2).jaccard_mean) == pytest.approx(
            list(view["mean"]), nan_ok=True
        )


def test_the_order_in_which_settings_are_given_does_not_matter(db):
    changed(db, t.pairs.delete(), t.seeds.delete().where(t.seeds.c.seed > 1))
    with closing(open_database(db, create=False)) as database:
        found = agreement.measure_agreement(database, "methods", 2, ())
        first, *others = found.settings.items()
        rows = range(found.summary.sweep.n_rows)
        again = agreement.score_settings(database, found.summary, dict([*others, first]), rows, 2)
    assert again.pairs == found.pairs


def test_a_study_has_the_rows_of_each_sweep(tmp_path):
    members = t.sweeps.update().where(t.sweeps.c.name.in_(["bank", "methods"]))
    db = changed(tmp_path / "study.db", members.values(name="paper/data/" + t.sweeps.c.name, study="paper"))
    assert ask(db, "paper")[0] == ask(db, "paper/data/bank")[0] + ask(db, "paper/data/methods")[0]
    assert "paper/data/methods" in invoke("agreement", "paper", "--db", db).stdout


def test_the_verdict_names_the_settings_that_agree_least(made_up):
    found, words = ask(made_up, "bank")
    least = min(found, key=lambda line: line["jaccard_mean"])
    assert f"Least alike: ({least['description_a']}) and ({least['description_b']})" in words


def test_too_few_or_too_many_settings_are_refused(made_up, monkeypatch):
    monkeypatch.setattr(agreement, "MOST_SETTINGS", 3)
    for name in ("one seed", "bank"):
        assert "from 2 to 3 settings" in invoke("agreement", name, "--db", made_up, status=2).stderr
