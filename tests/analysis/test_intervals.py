from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import limesweep
from limesweep.analysis.intervals import seed_interval

POOL, ROWS = 120, 10
DESIGNS = {
    "all": lambda seeds: combinations(seeds, 2),
    "disjoint": lambda seeds: zip(seeds[::2], seeds[1::2], strict=False),
    "chain": pairwise,
    "star": lambda seeds: ((seeds[0], other) for other in seeds[1:]),
}


@pytest.fixture(scope="module")
def pool(tmp_path_factory, project):
    """The agreement of every two of many seeds, under a noisy setting and a nearly stable one."""
    folder = tmp_path_factory.mktemp("pool")
    spec = project(folder, "pool", "num_samples = [100, 1000]", f"seeds = {POOL}\nrows = {ROWS}")
    limesweep.run_spec(spec, db=folder / "results.db", jobs=1, progress=False)
    with limesweep.connect(folder / "results.db") as results:
        pairs = results.sql("SELECT setting_id, seed_a, seed_b, jaccard FROM pair_agreement WHERE k = 2")
    return [setting for _, setting in pairs.groupby("setting_id")]


@pytest.mark.parametrize("n_seeds", [5, 10])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_interval_covers_the_mean_of_many_seeds(pool, design, n_seeds):
    random = np.random.default_rng(0)
    for setting in pool:
        truth, matrix = setting.jaccard.mean(), np.zeros((POOL + 1, POOL + 1))
        matrix[setting.seed_a, setting.seed_b] = matrix[setting.seed_b, setting.seed_a] = setting.jaccard
        draws = (DESIGNS[design](random.choice(POOL, n_seeds, replace=False) + 1) for _ in range(400))
        low, high = np.array([seed_interval([(a, b, matrix[a, b]) for a, b in d], ROWS) for d in draws]).T
        assert np.mean((low <= truth) & (truth <= high)) >= 0.88
        if (design, n_seeds) == ("all", 10):
            assert np.median(high - low) < 0.3  # covering by saying nothing would not do


def test_one_odd_seed_counts_once_however_many_pairs_it_is_in():
    pairs = list(combinations(range(10), 2))
    one_seed = seed_interval([(a, b, 0.5 if a == 0 else 0.8) for a, b in pairs], 100)
    scattered = seed_interval([(a, b, 0.5 if b == a + 1 else 0.8) for a, b in pairs], 100)
    assert np.ptp(one_seed) > 3 * np.ptp(scattered)


def test_perfect_agreement_leaves_doubt_that_more_seeds_reduce():
    few, many = (seed_interval([(*pair, 1.0) for pair in combinations(range(n), 2)], 100) for n in (5, 50))
    assert 0.9 < few[0] < many[0] < 1
    assert few[1] == many[1] == 1


def test_one_pair_gives_no_interval():
    assert seed_interval([], 0) is None
    assert seed_interval([(1, 2, 0.7)], 100) is None


@given(st.dictionaries(st.sampled_from(list(combinations(range(5), 2))), st.floats(0, 1), min_size=2))
def test_any_pairs_give_an_interval_around_their_mean(agreements):
    low, high = seed_interval([(*pair, value) for pair, value in agreements.items()], 10)
    assert 0 <= low <= np.mean(list(agreements.values())) <= high <= 1
    assert low < high
