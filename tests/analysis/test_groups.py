import numpy as np
import pandas as pd
import pytest

import limesweep
from analysis.made_up_lists import noisy_lists
from limesweep.analysis.scoring import all_pairs
from limesweep.analysis.table import group_gaps


def split(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


@pytest.mark.parametrize(
    ("n_seeds", "n_rows", "n_groups", "noise"),
    [(3, 60, 2, 1), (30, 40, 2, 1), (10, 240, 12, 1), (10, 240, 12, 0.02)],
)
def test_random_groups_rarely_differ(n_seeds, n_rows, n_groups, noise):
    random = np.random.default_rng(0)
    lists = noisy_lists(random, random.uniform(0, 10, (n_rows, 8)), n_seeds, noise)
    trials = [
        group_gaps(lists, all_pairs(n_seeds), split(random.permutation(n_rows) % n_groups))
        for _ in range(200)
    ]
    assert np.mean([any(gap.differs for gap in gaps) for gaps in trials]) <= 0.05


def test_groups_that_only_these_seeds_set_apart_rarely_differ():
    """Each group's rows change together, so that the rows alone would show a clear gap."""
    random, usual = np.random.default_rng(0), np.array([9.0, 8, 5, 4.5, 0, 0, 0, 0])
    weights, groups = np.repeat([usual, usual[::-1]], 50, axis=0), split(np.arange(100) // 50)
    trials = (noisy_lists(random, weights, 10, 0.5, shared=True) for _ in range(200))
    assert np.mean([group_gaps(lists, all_pairs(10), groups)[0].differs for lists in trials]) <= 0.08


def test_a_real_gap_is_found_and_a_small_group_gets_no_verdict(tmp_path):
    random = np.random.default_rng(0)
    train = pd.DataFrame(random.normal(size=(500, 5)), columns=list("abcde"))
    # In the middle bins of b a weight is small, so noise decides the second place.
    rows = train[:85].assign(a=3, b=[3] * 40 + [0.1] * 40 + [-3] * 5, c=0.1, d=0.1, e=0.1)
    options = {"task": "regression", "grid": {"num_samples": 200}, "seeding": "sequential", "progress": False}
    sweep = limesweep.run(lambda x: x @ [4, 2, 1, 1, 1], train, rows, db=tmp_path / "r.db", jobs=1, **options)

    table = sweep.stability(2, by="b").set_index("group")

    assert "options gap_low gap_high misled_share" in " ".join(table.columns)
    assert table.gap_high["0.1"] < 0 < table.gap_low["3"]
    others = np.average(table.jaccard_mean[["-3", "3"]], weights=[5, 40])
    assert table.loc["0.1", ["gap_low", "gap_high"]].mean() == pytest.approx(
        table.jaccard_mean["0.1"] - others
    )
    assert table.loc["-3", ["gap_low", "gap_high"]].isna().all()
