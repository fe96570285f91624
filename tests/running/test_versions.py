"""Sweeps that an earlier version of a method began."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import limesweep
from commands import query
from limesweep.errors import InputError
from store.db.test_migrations import execute

NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
WITH_FLAG = NUMBERS.assign(c=(np.arange(200) % 10 > 0) * 1.0)


def run(db, table, rows, method="converged"):
    model = DecisionTreeRegressor(max_depth=5, random_state=0).fit(table, table.sum(axis=1))
    grid = {"method": method, **({"max_samples": 2**15} if method == "converged" else {})}
    return limesweep.run(model, table, table[:rows], grid=grid, seeds=1, jobs=1, progress=False, db=db)


def make_old(db, weights=None):
    """As the last release left it, with other `weights` for the first row."""
    execute(db, "UPDATE ls_settings SET method_version = 1")
    if weights:
        text = "{" + weights + "}" if "://" in str(db) else f"[{weights}]"
        execute(db, f"UPDATE ls_results SET weights = '{text}' WHERE position = 0")


def test_a_sweep_that_no_change_affects_resumes(db):
    run(db, NUMBERS, 2)
    make_old(db)
    verification = run(db, NUMBERS, 3).verify(jobs=1)
    assert (verification.checked, verification.outdated, verification.differences) == (3, 0, [])
    assert query(db, "SELECT method_version FROM ls_settings") == [{"method_version": 2}]


@pytest.mark.parametrize(
    ("table", "cause", "outdated"), [(WITH_FLAG, "this one gives others", 1), (NUMBERS, "is damaged", 0)]
)
def test_results_that_differ_are_never_mixed_and_a_change_is_told_from_damage(db, table, cause, outdated):
    sweep = run(db, table, 2)
    make_old(db, "3,2,0")

    with pytest.raises(InputError, match=f"{cause}.*another name"):
        run(db, table, 3)

    verification = sweep.verify(jobs=1)
    assert (verification.outdated, len(verification.differences)) == (outdated, 1 - outdated)
    assert bool(verification) == bool(outdated and verification.checked)
    assert len(query(db, "SELECT seed FROM jobs")) == 2


def first_only(predict, train, row, *, seed, categorical):
    return np.eye(len(row))[0]


def test_zeros_are_no_entries_and_a_list_that_they_padded_is_outdated(db):
    sweep = run(db, NUMBERS, 2, first_only)
    assert [row["feature"] for row in query(db, "SELECT feature FROM rankings")] == ["a", "a"]
    make_old(db, "1,0,0")
    execute(db, "UPDATE ls_results SET features = '012' WHERE position = 0")

    with pytest.raises(InputError, match="this one gives others"):
        run(db, NUMBERS, 3, first_only)
    verification = sweep.verify(jobs=1)
    assert (verification.outdated, verification.differences) == (1, [])
    assert "no damage" in " ".join(repr(verification).split())
