import os
import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor

import limesweep
from limesweep.analysis.fair_rows import FairSamples, fair_sample
from limesweep.measurements.what_ifs import storing
from limesweep.measurements.what_ifs.replacing import floors, replacements, what_ifs

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 5))).add_prefix("x")
SLOPES = np.array([2, -1.5, 1, 0.5, 0])


def linear(table):
    return table.to_numpy() @ SLOPES


def one_list(predict, train, row, *, seed, categorical):
    return np.array([3.0, 2, 1, 0, 0])


def idle_list(predict, train, row, *, seed, categorical):
    return np.array([0, 0, 1, 2, 3.0])


def run(db, rows, model=linear, **more):
    options = {"grid": {"num_samples": 50}, "seeds": 2, "task": "regression", "jobs": 1, "progress": False}
    return limesweep.run(model, TRAIN, rows, db=db, rows="all", **options | more)


def select(db, query):
    with limesweep.connect(db) as results:
        return results.sql(query)


def test_what_ifs_are_those_of_brute_force_with_groups_gaps_and_classes():
    random = np.random.default_rng(0)
    background = np.c_[random.normal(size=3000), random.integers(3, size=(3000, 3))]
    background[::7, 1] = np.nan
    rows, labels = background[:9], np.arange(9) % 2

    def predict(samples):
        a, b, c, d = np.nan_to_num(samples, nan=5).T
        return np.c_[np.tanh(a) * b + c * d, a - b * d]

    features = replacements(background, np.array([0, 1, 2, 1]))
    found = what_ifs(predict, rows, labels, features)

    assert [len(each.values) for each in features[1:]] == [12, 3]
    for row, label, effects in zip(rows, labels, found, strict=True):
        swapped = [np.where(np.isin(range(4), columns), background, row) for columns in ([0], [1, 3], [2])]
        expected = [predict(row[None])[0, label] - predict(each)[:, label].mean() for each in swapped]
        assert effects[0] == pytest.approx(expected[0], abs=0.04)
        assert effects[1:] == pytest.approx(expected[1:])
    assert floors(predict, background) == pytest.approx(0.05 * predict(background).std(axis=0))


def test_a_slice_or_an_old_sample_is_no_fair_sample_of_the_whole():
    whole, of_slice = fair_sample(range(5000), 200), fair_sample(range(2500))
    assert len(set(whole) & set(fair_sample(range(5500), 200))) > 170
    assert FairSamples(5000, None).among(np.array(of_slice)).tolist() == []
    assert FairSamples(5000, None).among(np.array(whole + of_slice)).tolist() == sorted(whole)
    assert FairSamples(5000, range(2500)).among(np.array(whole + of_slice)).tolist() == sorted(of_slice)
    assert FairSamples(5000, range(99)).among(np.array(whole)).tolist() == sorted(n for n in whole if n < 99)
    assert FairSamples(10_000, None).among(np.array(whole)).tolist() == []


def test_a_run_stores_them_once_and_the_report_equals_the_view(db, monkeypatch):
    grid = {"num_samples": 50, "discretizer": ["none", "quartile"], "direction": ["any", "negative"]}
    sweep = run(db, TRAIN[:260], grid=grid)

    stored = select(db, "SELECT * FROM what_ifs").pivot(index="row_id", columns="feature", values="effect")
    expected = (TRAIN - TRAIN.mean()).loc[stored.index] * SLOPES
    assert len(stored) == 200 and stored.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.05)
    checks = select(db, "SELECT * FROM reason_checks WHERE k = 2")
    checks["high"] = TRAIN.x0[checks.row_id].to_numpy() > 0
    for where, rows in (((), checks), ("x0 > 0", checks[checks.high])):
        table = sweep.stability(2, where).set_index("setting_id")
        assert table.misled_share.to_dict() == pytest.approx(
            rows.groupby("setting_id").misled.mean().to_dict()
        )
        assert (table.misled_low <= table.misled_share).all() and (
            table.misled_share < table.misled_high
        ).all()
    assert 0 < checks.misled.mean() < 1
    assert sweep.stability(2, by="x0").misled_share.notna().sum() == 16
    inspected = sweep.inspect(stored.index[0], 2)
    assert (
        inspected.dropna(subset="feature").what_if.tolist()
        == stored.iloc[0][inspected.feature.dropna()].tolist()
    )

    before = sweep.stability(2).misled_share
    sweep.faithfulness(2, "x0 > 1")
    assert sweep.stability(2).misled_share.equals(before)
    monkeypatch.setattr(storing, "_what_ifs", None)
    run(db, TRAIN[:260], grid=grid).work(jobs=1)


def test_measurements_are_not_shown_once_the_sweep_has_outgrown_them(tmp_path, monkeypatch):
    db, options = tmp_path / "results.db", {"grid": {"num_samples": 500}, "seeds": 5}
    run(db, TRAIN[:20], **options).faithfulness(1)
    with monkeypatch.context() as patch:
        patch.setattr(storing, "measure_after_work", lambda *_: None)
        sweep = run(db, TRAIN[:60], **options)

    words = " ".join(sweep.recommend(1, 0.5).sentences)
    assert "mislead is not measured" in words and "random features" not in words
    assert "on 20 rows" in " ".join(sweep.recommend(1, 0.5, where="row_id < 20").sentences)
    sweep.work(jobs=1)
    assert "on 60 rows" in " ".join(sweep.recommend(1, 0.5).sentences)


@pytest.mark.parametrize(("fault", "n_measured"), [("nan", 3), ("error", 3), ("crash", 0)])
def test_a_model_that_fails_on_what_ifs_costs_no_result(tmp_path, caplog, fault, n_measured):
    seen, slopes = TRAIN.x0[20:].to_numpy(), SLOPES

    def picky(table):
        """It fails only where an explained row's x4 meets a training row's x0, which lime never draws."""
        bad = np.isin(table.x0, seen) & (table.x4 == 9)
        if bad.any() and fault == "crash":
            os._exit(3)
        if bad.any() and fault == "error":
            raise ValueError("no")
        return np.where(bad, np.nan, table.to_numpy() @ slopes)

    db, rows = tmp_path / "results.db", TRAIN[:4].assign(x4=[9.0, 0, 0, 0])
    sweep = run(db, rows, picky, grid={"num_samples": 50, "discretizer": "none"})

    assert sweep.status()["done"] == 8
    assert select(db, "SELECT DISTINCT row_id FROM what_ifs").size == n_measured
    assert "what-ifs" in caplog.text


def test_one_list_for_all_rows_is_recommended_with_a_warning_and_fails_the_check(tmp_path):
    sweep = run(tmp_path / "results.db", TRAIN[:40], grid={"method": one_list}, seeds=5)

    answer = sweep.recommend(2)
    assert answer and answer.setting["misled_share"] > 0.5
    assert "misleads too many rows" in answer.sentences[0] and "Add method" in " ".join(answer.sentences)
    check = sweep.check(2, jobs=1)
    assert (check.stable, check.verified, check.faithful) == (True, True, False)
    assert "over the limit of 10%" in check.findings["Not faithful"]
    assert sweep.check(2, misled=1, jobs=1)
    assert "Add seeds" not in " ".join(sweep.recommend(2, 0.999).sentences)
    with pytest.raises(limesweep.InputError, match="from 0 to 1"):
        sweep.recommend(2, misled=10)


def test_where_all_mislead_too_many_rows_the_clearly_better_setting_is_recommended(tmp_path):
    grid = {"method": [idle_list, one_list]}
    sweep = run(tmp_path / "results.db", TRAIN[:40], name="s/a/m", grid=grid, seeds=5)

    shares = sweep.stability(2).misled_share
    assert 0.1 < shares.min() < shares.max() - 0.1
    assert sweep.recommend(2).setting["misled_share"] == shares.min()
    assert sweep.recommend(2, misled=1).setting["misled_share"] == shares.max()
    with limesweep.connect(tmp_path / "results.db") as results:
        assert list(results.study("s").report(2).query("recommended").misled_share) == [shares.min()]


def test_an_exact_method_needs_one_seed_and_is_not_judged_by_lime_s_limit(tmp_path):
    model = LGBMRegressor(n_estimators=20, num_leaves=8, verbose=-1).fit(TRAIN, linear(TRAIN))
    options = {
        "grid": [{"method": "shapley"}, {"num_samples": 50}],
        "in_use": {"method": "shapley"},
        "seeds": 1,
    }
    reference = {"method": "converged", "max_samples": 1024}
    sweep = run(tmp_path / "results.db", TRAIN[:30], model, reference=reference, **options)

    answer = sweep.recommend(2, 1)
    assert (answer.setting["method"], answer.setting["misled_share"]) == ("shapley", 0)
    assert answer.sentences[0].startswith("The setting in use passes")
    assert not re.search("seeds|lime's limit", " ".join(answer.sentences))
    assert "every group's weights are exact" in repr(
        sweep.stability(2, "method = shapley", "x0", verdict=True)
    )
    assert sweep.check(2, 1, jobs=1)
    assert "no seed can change" in sweep.html(tmp_path / "report.html", 2).read_text()


def test_a_group_is_replaced_as_one_feature_by_the_background_s_values(tmp_path):
    db, background = tmp_path / "results.db", TRAIN[TRAIN.x0 > 1][:30]
    options = {"grid": {"method": "shapley"}, "groups": {"both": ["x0", "x2"]}, "background": background}
    sweep = run(db, TRAIN[:5], **options)

    parts = (TRAIN[:5] - background.mean()) * SLOPES
    stored = select(db, "SELECT effect FROM what_ifs WHERE feature = 'both' ORDER BY row_id")
    assert stored.effect.tolist() == pytest.approx((parts.x0 + parts.x2).tolist())
    assert sweep.faithfulness(1).misled_share.tolist() == [0]


def test_margins_that_mislead_lead_to_the_scale_of_the_output(tmp_path):
    model = LGBMClassifier(n_estimators=40, num_leaves=8, learning_rate=0.5, verbose=-1).fit(
        TRAIN, linear(TRAIN) > 2
    )
    options = {"task": "classification", "seeds": 1, "grid": {"method": "shapley"}}
    sweep = run(tmp_path / "results.db", TRAIN[:40], model, **options)
    assert 'try scale = "output"' in str(sweep.check(2, misled=0).findings)
    answer = sweep.recommend(2, misled=0)
    assert answer and 'with scale = "output"' in " ".join(answer.sentences)
