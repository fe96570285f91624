import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count, permutations

import numpy as np
import pandas as pd
import pytest

import limesweep
from analysis.made_up_lists import noisy_lists
from commands import invoke
from limesweep.analysis.changes import changed_rows
from limesweep.store.db.connection import Database

NAMES = list("abcde")
TRAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5)), columns=NAMES)
# Only a value far out gets a heavy weight, so the second place goes to b in some rows and to c in the others.
ROWS = pd.DataFrame([[3, 3, 0.1, 3, 0.1]] * 6 + [[3, 0.1, 3, 0.1, 0.1]] * 6, columns=NAMES, dtype=float)
KEYS = [f"key {number}" for number in range(12)]


def run(db, name, weights, columns=NAMES, order=slice(None), **options):
    def predict(frame):
        return frame[NAMES] @ weights

    options = {"grid": {"num_samples": [30, 2000]}, "seeds": 5, "row_keys": KEYS[order]} | options
    fixed = {"task": "regression", "jobs": 1, "progress": False}
    return limesweep.run(predict, TRAIN[columns], ROWS[columns][order], name=name, db=db, **fixed, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("compare")


@pytest.fixture(scope="module")
def champion(folder):
    return run(folder / "one.db", "champion", [9, 4, 4, 1, 0])


@pytest.fixture(scope="module")
def challenger(folder):
    """In another database, with its columns and rows reversed. Where b came second, d does."""
    grid = {"num_samples": [2000, 100]}
    return run(
        folder / "two.db", "challenger", [9, 1, 4, 4, 0], NAMES[::-1], slice(None, None, -1), grid=grid
    )


def test_a_copy_agrees_as_its_seeds_do(champion):
    table = champion.compare(champion, 2)
    for column in ("jaccard_between", "jaccard_within_a", "jaccard_within_b"):
        assert table[column].tolist() == pytest.approx(champion.stability(2).jaccard_mean.tolist())
    assert table.jaccard_between[0] < 0.9
    assert table.changed_share.tolist() == [0, 0]
    assert champion.compare(champion, 2, rows=True).empty


def test_rows_are_matched_by_key_and_features_by_name(champion, challenger, folder):
    [line] = champion.compare(challenger, 2).itertuples()
    assert (line.num_samples, line.n_rows, line.changed_share) == (2000, 12, 0.5)
    changed = champion.compare(challenger, 2, rows=True)
    assert changed.row_key.tolist() == KEYS[:6]
    assert changed.row_id_b.tolist() == [11, 10, 9, 8, 7, 6]
    assert set(zip(changed.features_a, changed.features_b, strict=True)) == {("a, b", "a, d")}
    assert champion.compare(challenger, 2, "c > 1").changed_share.tolist() == [0]


def test_the_mean_between_sweeps_against_the_raw_lists(champion, challenger, folder):
    query = "SELECT * FROM rankings JOIN explained_rows USING (sweep, row_id) WHERE num_samples = 2000"
    tops = []
    for db in ("one.db", "two.db"):
        with limesweep.connect(folder / db) as results:
            tops.append(
                results.sql(f"{query} AND rank <= 4").groupby(["row_key", "seed"]).feature.agg(frozenset)
            )
    lists = [(tops[0][key, a], tops[1][key, b]) for key in KEYS for a, b in permutations(range(1, 6), 2)]
    expected = np.mean([len(a & b) / len(a | b) for a, b in lists])
    assert champion.compare(challenger, 4).jaccard_between[0] == pytest.approx(expected)


def test_the_command_gives_the_same(champion, folder):
    compare = ("compare", "champion", "champion", "--db", folder / "one.db")
    assert json.loads(invoke(*compare, "--format", "json").stdout) == champion.compare(champion).to_dict(
        "records"
    )
    assert "between" in invoke(*compare).stdout
    assert json.loads(invoke(*compare, "--rows", "--format", "json").stdout) == []
    assert "from 1 to 5" in invoke(*compare, "-k", 9, status=2).stderr


def test_what_cannot_be_matched_is_refused(champion, challenger, folder):
    with pytest.raises(limesweep.InputError, match="no setting in common"):
        champion.compare(challenger, where="num_samples = 30")
    with pytest.raises(limesweep.InputError, match="another Sweep"):
        champion.compare("challenger")
    twins = run(folder / "three.db", "twins", [9, 4, 4, 1, 0], row_keys=KEYS[:1] * 2 + KEYS[2:], seeds=2)
    with pytest.raises(limesweep.InputError, match="several rows of sweep 'twins' have the key 'key 0'"):
        champion.compare(twins)
    assert twins.compare(twins, where="row_id > 1").changed_share.isna().all()
    with pytest.raises(limesweep.InputError, match="3 finished seeds"):
        twins.compare(twins, where="row_id > 1", rows=True)


@pytest.mark.parametrize(
    ("n_a", "n_b", "most"),
    [(3, 3, 0.032), (4, 4, 0.032), (3, 4, 0.032), (5, 5, 0.01), (3, 12, 0.01), (30, 30, 0.01)],
)
@pytest.mark.parametrize("noise", [0.05, 1, 10])
def test_unchanged_rows_are_rarely_flagged(n_a, n_b, most, noise):
    random = np.random.default_rng(0)
    weights = np.tile([9, 8, 5, 5, 2, 0], (3000, 1))  # a tie at rank 3 is the worst case
    flagged = changed_rows(*(noisy_lists(random, weights, n_seeds, noise) for n_seeds in (n_a, n_b))).mean()
    assert flagged <= most + 2.5 * np.sqrt(most / 3000)


def test_a_change_is_found_through_noise_in_the_other_ranks():
    random, weights = np.random.default_rng(0), np.tile([9, 8, 4, 4, 4, 0], (200, 1))
    assert (
        changed_rows(*(noisy_lists(random, each, 10) for each in (weights, np.roll(weights, -1, 1)))).mean()
        > 0.95
    )


def test_settled_ranks_stand_in_for_seeds():
    random, weights = np.random.default_rng(0), np.array([[9, 8, 7, 0], [9, 8, 0, 7]])
    a, b = noisy_lists(random, weights, 1, 0), noisy_lists(random, weights[[0, 0]], 2, 0)
    assert not changed_rows(a, b).any()
    assert changed_rows(*(replace(each, settled=~each.settled) for each in (a, b))).tolist() == [False, True]


@pytest.fixture(scope="module")
def opposite(folder):
    """The champion, but a lowers the output."""
    return run(folder / "one.db", "opposite", [-9, 4, 4, 1, 0], grid={"num_samples": 2000})


def test_a_reason_whose_sign_reverses_has_changed(champion, opposite):
    table = champion.compare(opposite, 2, measure="sign_agreement")
    [line] = table.itertuples()
    assert (line.jaccard_between, line.changed_share, line.n_reversed) == (1, 1, 12)
    assert (line.sign_agreement_between, line.sign_agreement_within_a) == (0.5, 1)
    changed = champion.compare(opposite, 2, rows=True)
    assert (changed.features_a[0], changed.features_b[0]) == ("a (+), b", "a (-), b")
    assert changed.same_values.all()
    assert "different values" not in repr(table)


def test_a_limit_on_changed_rows(champion, challenger, opposite, folder):
    assert [champion.compare(challenger, 2, max_changed=x).passed for x in (0.49, 0.5)] == [False, True]
    compare = ("compare", "champion", "opposite", "--db", folder / "one.db", "--max-changed")
    assert "More than 10% of rows" in invoke(*compare, 0.1, status=1).stdout
    invoke(*compare, 0.1, "--rows", status=1)
    invoke(*compare, 1)
    assert "from 0 to 1" in invoke(*compare, 5, status=2).stderr


def test_matched_rows_that_hold_other_values_are_named(champion, folder):
    other = run(folder / "two.db", "misnamed", [9, 4, 4, 1, 0], row_keys=KEYS[1:] + KEYS[:1])
    assert "different values for 2 of 12 matched rows, in 'b', 'c', 'd'" in " ".join(
        repr(champion.compare(other)).split()
    )


@pytest.mark.parametrize("question", ["stability", "compare", "inspect"])
def test_a_sweep_that_is_deleted_before_any_read_gives_one_message(
    champion, folder, tmp_path, monkeypatch, question
):
    read = Database.read
    for turn in count(1):
        path = tmp_path / f"{turn}.db"
        with closing(sqlite3.connect(folder / "one.db")) as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
        with limesweep.connect(path) as results:
            sweep, reads = results.sweep("champion"), count(1)

            def deleting(database, *arguments, turn=turn, sweep=sweep, reads=reads, **options):
                if next(reads) == turn:
                    sweep.delete()
                return read(database, *arguments, **options)

            with monkeypatch.context() as patch:
                patch.setattr(Database, "read", deleting)
                try:
                    getattr(sweep, question)({"compare": sweep, "inspect": 0}.get(question))
                except limesweep.LimesweepError as error:
                    message = str(error)
                else:
                    assert 2 < next(reads) <= turn
                    return
        assert re.search("was deleted|no sweep", message)
