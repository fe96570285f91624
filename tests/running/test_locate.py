import json
import re

import pytest

import limesweep
from commands import counts, invoke, query
from limesweep.spec import limits

GRID = "kernel_multiplier = [0.001, 0.25, 4]\nnum_samples = [1000, 2000]\ndiscretizer = 'none'"


def test_locate_brackets_each_collapse_with_ordinary_jobs(db, project, tmp_path, monkeypatch):
    spec = project(tmp_path, "narrow", GRID, "seeds = 4\nrows = 6", "[reference]\nnum_samples = 2000")
    invoke("enqueue", spec, "--db", db)
    locate, before = ("locate", "-k", 2, "-j", 1, "--db", db, "--format", "json"), counts(db)
    digest = re.search(r"--trust (\w+)", invoke(*locate, status=2).stderr)[1]
    assert counts(db) == before

    monkeypatch.chdir(tmp_path)
    found = json.loads(invoke(*locate, "--trust", digest).stdout)

    assert [row["num_samples"] for row in found] == [1000, 2000]
    view = query(db, "SELECT * FROM setting_stability WHERE k = 2")
    assert all(row["complete"] and row["n_pairs"] in (0, 6) for row in view)
    for row in found:
        means = {
            r["kernel_multiplier"]: r["jaccard_mean"] for r in view if r["num_samples"] == row["num_samples"]
        }
        assert 1 < row["multiplier_high"] / row["multiplier_low"] <= 1.05
        assert means[row["multiplier_low"]] == pytest.approx(row["jaccard_at_low"])
        assert row["jaccard_at_low"] < 0.9
        assert all(mean >= 0.9 for width, mean in means.items() if width >= row["multiplier_high"])
        assert len(means) <= 3 + 7

    after = counts(db)
    with limesweep.connect(db) as results:
        again = results.sweep().locate(2, jobs=1, progress=False, trust=digest)
    assert again.multiplier_low.tolist() == [row["multiplier_low"] for row in found]
    assert counts(db) == after


def test_the_size_limit_holds(grid_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SETTINGS", 10)
    before = counts(grid_file.db)
    with pytest.raises(limesweep.InputError, match="over the limit"):
        grid_file.sweep.locate(2, jobs=1, progress=False)
    assert counts(grid_file.db) == before


def test_no_crossing_is_status_1_and_adds_nothing(single, monkeypatch):
    [digest] = query(single.db, "SELECT model_fingerprint FROM ls_sweeps")[0].values()
    monkeypatch.chdir(single.db.parent)
    before = counts(single.db)
    result = invoke("locate", "--jaccard", 0.01, "-j", 1, "--trust", digest, "--db", single.db, status=1)
    assert "always above" in result.stdout
    assert counts(single.db) == before
