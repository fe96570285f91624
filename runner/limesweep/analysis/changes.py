"""Testing, row by row, whether two sweeps' top k differ by more than their seeds explain."""

from itertools import combinations
from math import comb

import numpy as np

from limesweep.analysis.scoring import all_pairs, side_by_side, unanimous
from limesweep.records import Bools, Floats, Ints
from limesweep.store.queries.lists import NO_FEATURE, Lists

FALSE_ALARMS = 0.01  # the chance, at most, that a row that has not changed is flagged
FEW_SEEDS_FALSE_ALARMS = 1 / 32  # the same with under 5 seeds, which have too few splits for that
FEWEST_SEEDS = 3  # of each sweep: two unanimous sweeps then differ by chance no more often
_MOST_SEEDS = 20
_MOST_SPLITS = 1_000  # that are all tried
_RANDOM_SPLITS = 499  # that are tried in place of more
_BLOCK = 500_000  # distances held at once


def can_tell(n_seeds_a: int, n_seeds_b: int) -> bool:
    """Whether sweeps with `n_seeds_a` and `n_seeds_b` have enough seeds to tell change from noise."""
    return min(n_seeds_a, n_seeds_b) >= FEWEST_SEEDS


def with_signs(lists: Lists) -> Lists:
    """`lists` in which feature n is 2n, or 2n + 1 where its weight is negative, and so another reason."""
    assert lists.weights is not None
    signed = np.where(lists.features == NO_FEATURE, NO_FEATURE, 2 * lists.features + (lists.weights < 0))
    return Lists(signed.astype(np.int16), lists.quality, settled=lists.settled)


def changed_rows(a: Lists, b: Lists) -> Bools:
    """For each row, whether its top k changed from `a` to `b`: two sweeps' finished lists of those rows."""
    a, b = _tested(a), _tested(b)
    k, n_a, n_b = len(a.features), len(a.quality), len(b.quality)
    both = a.then(b)
    differing = ~unanimous(both, k)
    changed = differing & unanimous(a, k) & unanimous(b, k)
    if not can_tell(n_a, n_b):
        return changed & _settled(a) & _settled(b)
    in_doubt = np.flatnonzero(differing & ~changed)
    changed[in_doubt] = _beyond_chance(both.part(rows=in_doubt), n_a, n_b)
    return changed


def _beyond_chance(both: Lists, n_a: int, n_b: int) -> Bools:
    """A permutation test of each row, whose first `n_a` lists are one sweep's and the rest the other's.

    If nothing changed, which list came from which sweep is chance. So the true split is compared with
    others by energy distance: the mean distance between the sides, less that within them.
    """
    pairs, splits = all_pairs(n_a + n_b), _splits(n_a, n_b)
    contrasts = np.where(splits, 1 / n_a, -1 / n_b).astype(np.float32)
    coefficients = -contrasts[:, pairs[:, 0]] * contrasts[:, pairs[:, 1]]
    allowed = FALSE_ALARMS * len(splits)
    fewest = 2 if n_a == n_b else 1  # equal sides can swap
    if fewest <= FEW_SEEDS_FALSE_ALARMS * len(splits):
        allowed = max(allowed, fewest)
    flagged = np.zeros(both.quality.shape[1], bool)
    step = _BLOCK // len(pairs)
    for start in range(0, len(flagged), step):
        rows = slice(start, start + step)
        paired = side_by_side(both.part(rows=rows), pairs)
        distances = (paired.n_either - paired.n_shared) / np.maximum(paired.n_either, 1).astype(np.float32)
        energies = coefficients @ distances
        flagged[rows] = np.sum(energies >= energies[0] - 1e-5, axis=0) <= allowed
    return flagged


def commonest_lists(lists: Lists) -> tuple[Ints, Floats]:
    """Each row's commonest top k in `lists`, as (rows, k), and the share of the seeds that gave it.

    Of several that are as common, it is the lowest seed's.
    """
    features = _tested(lists).features
    tops = np.sort(features, axis=0)
    shares = [np.all(tops == tops[:, [seed]], axis=0).mean(axis=0) for seed in range(tops.shape[1])]
    commonest = features[:, np.argmax(shares, axis=0), np.arange(tops.shape[2])]
    return commonest.T.astype(np.int64), np.max(shares, axis=0)


def _tested(lists: Lists) -> Lists:
    """The lowest seeds' lists. An empty explanation counts as a list with no entries."""
    lists = lists.part(slice(_MOST_SEEDS))
    features = np.where(lists.usable, lists.features, np.int16(NO_FEATURE))
    return Lists(features, np.zeros_like(lists.quality), settled=lists.settled)


def _settled(lists: Lists) -> Bools:
    return np.logical_and.reduce(lists.settled_at(len(lists.features)))


def _splits(n_a: int, n_b: int) -> Bools:
    """Ways to split the lists in two, the true one first, as (splits, lists): True for the first side."""
    places = np.arange(n_a + n_b)
    if comb(len(places), n_a) <= _MOST_SPLITS:
        return np.array([np.isin(places, side) for side in combinations(places, n_a)])
    shuffled = np.random.default_rng(0).permuted(np.tile(places, (_RANDOM_SPLITS, 1)), axis=1)
    return np.vstack([places, shuffled]) < n_a
