from contextlib import closing
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import limesweep
from limesweep.analysis.intervals import pairs_interval, reference_interval
from limesweep.store.db.migrate import open_database
from limesweep.store.queries.rank_gaps import RankGap, RankGaps, read_rank_gaps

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


@pytest.mark.parametrize("n_seeds", [5, 10])
def test_a_rare_seed_that_changes_every_row_is_allowed_for(n_seeds):
    random, rate, covered = np.random.default_rng(0), 1 / 17, []
    for gaps in random.normal(1.565, size=(300, n_seeds)):  # negative at that rate
        lead = RankGap(frozenset("abc"), n_seeds, abs(gaps).mean(), abs(gaps).std(ddof=1))
        leads = RankGaps(20, [lead] * 20 if len(set(gaps > 0)) == 1 else [])
        pairs = [(a, b, 1 if gaps[a] * gaps[b] > 0 else 0.5) for a, b in combinations(range(n_seeds), 2)]
        low, high = pairs_interval(pairs, 100, 3, leads)
        least, most = reference_interval(list(enumerate(np.where(gaps > 0, 1, 0.5))), 100, 3, leads)
        covered.append([low <= 1 - rate * (1 - rate) <= high, least <= 1 - rate / 2 <= most])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_narrow_leads_cost_nothing_if_the_rows_lists_differ():
    pairs = [(*pair, 1.0) for pair in combinations(range(5), 2)]
    differing = RankGaps(20, [RankGap(frozenset({str(row)}), 5, 2, 1) for row in range(20)])
    assert pairs_interval(pairs, 20, 3, differing) == pairs_interval(pairs, 20, 3)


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


@pytest.mark.parametrize("k", [2, 3, 6])
def test_leads_against_the_raw_lists(grid, k):
    scored = grid.rankings.query("kernel_multiplier >= 0.5")
    with closing(open_database(grid.db, create=False)) as database:
        found = database.read(read_rank_gaps, scored.setting_id.unique().tolist(), k, range(12))
    for (setting_id, lists), depth in product(scored.groupby("setting_id"), (1, k)):
        expected = []
        for _, row in lists.groupby("row_id"):
            if row.feature[row["rank"] <= depth].nunique() == depth:
                sizes = row.pivot(index="seed", columns="rank", values="weight").abs()
                gaps = sizes[depth] - sizes.get(depth + 1, 0)
                expected.append(gaps.mean() / gaps.std())
        leads = found[setting_id][depth].unanimous
        assert sorted(lead.mean / lead.sd for lead in leads) == pytest.approx(sorted(expected))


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
