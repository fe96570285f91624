"""The gate."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import limesweep
from commands import invoke
from limesweep.report.judging.checks import latest_check

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 8))).add_prefix("x")
SLOPES = np.array([4, 2, 1, 0, 0, 0, 0, 0.0])


def test_stable_reasons_that_miss_what_decides_fail_and_are_not_recommended(tmp_path):
    def interaction(table):
        return 8 * table.x0 * table.x1 + 0.6 * table.x2 + 0.3 * table.x3

    grid = {"method": "converged", "discretizer": "none", "kernel_multiplier": 100, "max_samples": 2**16}
    train = TRAIN - TRAIN.mean()
    sweep = limesweep.run(
        interaction, train, db=tmp_path / "x.db", task="regression", grid=grid, seeds=8, rows=40, jobs=1
    )
    assert sweep.recommend(k=2, jaccard=0.5, allow_wider=True)

    result = sweep.check(k=2, jaccard=0.5, allow_wider=True, jobs=1)

    assert (bool(result), result.stable, result.verified, result.faithful) == (False, True, True, False)
    assert not sweep.recommend(k=2, jaccard=0.5, allow_wider=True)


def test_the_gate_is_on_the_setting_in_use(tmp_path):
    db, model = tmp_path / "results.db", LGBMRegressor(n_estimators=30, verbose=-1).fit(TRAIN, TRAIN @ SLOPES)
    grid = [{"num_samples": 30}, {"method": "converged", "max_samples": 4096}]

    def run(**more):
        return limesweep.run(model, TRAIN, db=db, grid=grid, rows=30, jobs=1, **more)

    def check(status):
        return invoke(
            "check", "-k", 2, "--jaccard", 0.8, "--db", db, "-j", 1, "--format", "json", status=status
        )

    run()
    assert "none is marked as in use" in check(2).stderr
    assert run(in_use={"method": "lime"}).recommend(k=2, jaccard=0.8)
    assert "Not stable" in check(1).stderr
    run(in_use={"method": "converged"})
    assert json.loads(check(0).stdout)[0]["passed"]
    with closing(sqlite3.connect(db)) as connection, connection:  # as release 0.2 stored it
        [[stored]] = connection.execute("SELECT result FROM ls_checks")
        connection.execute(
            "UPDATE ls_checks SET result = json_remove(result, '$.misled', '$.misled_limit', '$.is_exact')"
        )
        connection.commit()
        old = latest_check(run(in_use={"method": "converged"})._report(2, ()))
        assert old.check.finding.passed and "misled" in old.outdated
        connection.execute("UPDATE ls_checks SET result = ?", [stored])
    assert not latest_check(run(in_use={"method": "converged"})._report(2, ())).outdated  # nothing was added
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE ls_results SET weights = json_replace(weights, '$[0]', 99)")
    assert "Not verified" in check(1).stderr
