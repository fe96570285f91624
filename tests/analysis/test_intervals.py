from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import limesweep
from limesweep.analysis import intervals
from limesweep.analysis.intervals import reference_interval, shared_swaps
from limesweep.store.queries.lists import NO_FEATURE, Lists

POOL, ROWS = 120, 10
DESIGNS = {
    "all": lambda seeds: combinations(seeds, 2),
    "disjoint": lambda seeds: zip(seeds[::2], seeds[1::2], strict=False),
    "chain": pairwise,
    "star": lambda seeds: ((seeds[0], other) for other in seeds[1:]),
}


def pairs_interval(triples, *rest):
    table = np.array(triples).reshape(-1, 3)
    return intervals.pairs_interval(table[:, :2].astype(int), table[:, 2], *rest)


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
        low, high = np.array([pairs_interval([(a, b, matrix[a, b]) for a, b in d], ROWS, 2) for d in draws]).T
        assert np.mean((low <= truth) & (truth <= high)) >= 0.88
        if (design, n_seeds) == ("all", 10):
            assert np.median(high - low) < 0.3  # covering by saying nothing would not do


def test_one_odd_seed_counts_once_however_many_pairs_it_is_in():
    pairs = list(combinations(range(10), 2))
    one_seed = pairs_interval([(a, b, 0.5 if a == 0 else 0.8) for a, b in pairs], 100, 3)
    scattered = pairs_interval([(a, b, 0.5 if b == a + 1 else 0.8) for a, b in pairs], 100, 3)
    assert np.ptp(one_seed) > 3 * np.ptp(scattered)


def test_perfect_agreement_leaves_doubt_that_more_seeds_reduce():
    few, many = (
        pairs_interval([(*pair, 1.0) for pair in combinations(range(n), 2)], 100, 3) for n in (5, 50)
    )
    assert 0.9 < few[0] < many[0] < 1
    assert few[1] == many[1] == 1


def test_one_pair_gives_no_interval():
    assert pairs_interval([], 0, 3) is None
    assert pairs_interval([(1, 2, 0.7)], 100, 3) is None


@given(st.dictionaries(st.sampled_from(list(combinations(range(5), 2))), st.floats(0, 1), min_size=2))
def test_any_pairs_give_an_interval_around_their_mean(agreements):
    low, high = pairs_interval([(*pair, value) for pair, value in agreements.items()], 10, 3)
    assert 0 <= low <= np.mean(list(agreements.values())) <= high <= 1
    assert low < high


def weighed(weights, depth):
    """The lists that weights of shape (seeds, rows, features) give, with `depth` entries of 4."""
    features = np.argsort(-abs(weights))[..., :4].transpose(2, 0, 1).astype(np.int16)
    sizes = np.take_along_axis(weights.transpose(2, 0, 1), features, axis=0)
    features[depth:], sizes[depth:] = NO_FEATURE, 0
    return Lists(features, np.zeros(weights.shape[:2], np.int8), sizes, np.zeros(sizes.shape, bool))


@pytest.mark.parametrize("num_features", [3, 4])
@pytest.mark.parametrize("n_seeds", [5, 10])
def test_a_rare_seed_that_changes_every_row_is_allowed_for(n_seeds, num_features):
    random, rate, covered = np.random.default_rng(0), 1 / 17, []
    for gaps in random.normal(1.565, size=(300, n_seeds)):  # negative at that rate
        weights = np.tile([300.0, 200, 100, 100], (n_seeds, 20, 1))
        weights[..., 2] += gaps[:, None]
        swaps = shared_swaps(weighed(weights, num_features), 3)
        pairs = [(a, b, 1 if gaps[a] * gaps[b] > 0 else 0.5) for a, b in combinations(range(n_seeds), 2)]
        low, high = pairs_interval(pairs, 100, 3, swaps)
        least, most = reference_interval(np.where(gaps > 0, 1, 0.5), 100, 3, swaps)
        covered.append([low <= 1 - rate * (1 - rate) <= high, least <= 1 - rate / 2 <= most])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_narrow_leads_cost_nothing_if_the_rows_lists_differ():
    weights = np.random.default_rng(0).uniform(size=(5, 20, 40)) + 1.01 * np.eye(20, 40)
    assert shared_swaps(weighed(weights, 4), 1) == 0


def test_leads_that_the_method_knows_to_be_clear_cost_little():
    weights = np.random.default_rng(0).uniform(size=(5, 20, 4)) + np.array([9, 6, 3, 0])
    unsure = weighed(weights, 3)
    assert shared_swaps(replace(unsure, settled=~unsure.settled), 3) < 0.02 < 0.4 < shared_swaps(unsure, 3)


@pytest.mark.parametrize(
    ("fourth", "seeding", "qualifies"),
    [(0.5, "per_row", True), (0.5, "sequential", True), (0.97, "per_row", False)],
)
def test_five_unanimous_seeds_qualify_unless_a_swap_is_near(fourth, seeding, qualifies, tmp_path):
    def predict(rows):
        return np.asarray(rows) @ [3, 2, 1, fourth, 0] + 0.3 * np.sin(200 * np.asarray(rows)[:, 0])

    normal = np.random.default_rng(0).normal(size=(200, 5))
    train, grid = normal / normal.std(0), {"discretizer": "none", "num_samples": 1000}
    question = {"task": "regression", "grid": grid, "seeds": 5, "seeding": seeding}
    sweep = limesweep.run(
        predict, train, train[:20] / 3, db=tmp_path / "results.db", jobs=1, progress=False, **question
    )
    assert sweep.stability().jaccard_mean.tolist() == [1]
    assert bool(sweep.recommend()) == qualifies


def test_seeds_that_split_evenly_between_two_lists_leave_doubt_above_the_mean():
    pairs = [(a, b, 1.0 if a % 2 == b % 2 else 0.5) for a, b in combinations(range(10), 2)]
    assert pairs_interval(pairs, 100, 3)[1] > 0.75  # the mean of endless seeds


def test_any_measure_and_any_paired_difference_has_an_interval():
    pairs = pd.DataFrame(combinations(range(6), 2), columns=["seed_a", "seed_b"]).assign(n_rows=20)
    noisy = pairs.assign(jaccard=0.3 + (pairs.seed_a + pairs.seed_b) / 20, weight_distance=0.003)
    better = noisy.assign(jaccard=noisy.jaccard + 0.1)[::-1]

    alone, gain = limesweep.interval(better), limesweep.interval(better, minus=noisy)

    assert alone.low < noisy.jaccard.mean() < alone.mean < alone.high  # unpaired, the gain would not show
    assert 0 < gain.low < gain.mean == pytest.approx(0.1)
    assert limesweep.interval(noisy, "weight_distance") == pytest.approx((0.003,) * 3)
    with pytest.raises(limesweep.InputError, match="one setting"):
        limesweep.interval(pd.concat([noisy, better]))
