"""Stock lime draws a bin whose ends are equal as 0, so its seeds can agree on the wrong feature."""

import numpy as np
import pandas as pd
import pytest

import limesweep


def score(rows):
    """Lime never draws the flag as 1, and so finds a weight that is twice the true one."""
    return 2.2 * (rows.x > 0.6) + 1.5 * rows.flag


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return tmp_path_factory.mktemp("wrong") / "results.db"


@pytest.fixture(scope="module")
def sweep(db):
    random = np.random.default_rng(0)
    train = pd.DataFrame({"x": random.normal(size=200), "flag": [1, 1, 2] * 66 + [1, 2], "z": range(200)})
    converged = {"method": "converged", "max_samples": 4096}
    return limesweep.run(
        score,
        train,
        train.query("x > 1")[:12],
        name="wrong/data/model",
        db=db,
        task="regression",
        grid=[{"num_samples": 1000, "kernel_multiplier": [0.9, 1]}, converged],
        in_use={"method": "lime", "num_samples": 1000},
        reference=converged,
        seeds=5,
        jobs=1,
        progress=False,
    )


def test_it_is_passed_over_at_any_width_and_the_verdict_says_why(sweep):
    lime = sweep.stability(1, "method = lime")
    assert lime.jaccard_low.min() >= 0.9 > lime.reference_jaccard_high.max()
    answer = sweep.recommend(1)
    assert answer.setting["method"] == "converged"
    words = " ".join(answer.sentences)
    assert words.startswith("The setting in use fails")
    assert all(part in words for part in ("which is too few", "so they come last", "as categorical"))
    assert not sweep.recommend(1, where=["method = lime", "kernel_multiplier = 1"])


def test_its_study_passes_it_over_too(sweep, db):
    with limesweep.connect(db) as results:
        table = results.study("wrong").report(1, misled=1)
    assert list(table.method[table.recommended]) == [sweep.recommend(1, misled=1).setting["method"]]
    assert "Use method=converged" in repr(table)


def test_the_reference_of_another_width_does_not_disqualify(sweep):
    assert sweep.recommend(1, where="kernel_multiplier = 0.9")


def test_faithfulness_on_too_few_rows_says_so_and_decides_nothing_for_the_others(sweep):
    before = sweep.recommend(2).sentences
    sweep.faithfulness(2, "row_id = 0")
    assert "for want of rows" in " ".join(sweep.recommend(2, where="row_id = 0").sentences)
    assert sweep.recommend(2).sentences == before
    sweep.faithfulness(2)
    assert "Its reasons beat random features" in " ".join(sweep.recommend(2).sentences)


def test_it_fails_the_check(sweep, tmp_path):
    check = sweep.check(1, jobs=1)
    assert (bool(check), check.stable, check.verified) == (False, False, True)
    assert "misses the top 1 of lime's limit" in check.findings["Not qualified"]
    assert "misses the top 1 of lime" in sweep.html(tmp_path / "report.html", 1).read_text()
