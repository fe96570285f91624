"""95% intervals for means of agreement. The seed is the unit: rows and pairs are not independent."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from limesweep.records import Floats, Ints
from limesweep.store.queries.rank_gaps import RankGap, RankGaps

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_MOST_INDEPENDENT_ROWS = 20  # rows that share a draw tend to change together

Interval = tuple[float, float]


def pairs_interval(
    pairs: Sequence[tuple[int, int, float]], n_rows: int | None, k: int = 1, leads: RankGaps | None = None
) -> Interval | None:
    """For the mean of `pairs`, each (seed, seed, agreement over `n_rows` rows). One pair gives none.

    With no `n_rows`, nothing is allowed for disagreements too rare to have been seen.
    """
    if len(pairs) < 2:
        return None
    seeds_a, seeds_b, agreements = zip(*pairs, strict=True)
    _, members = np.unique(seeds_a + seeds_b, return_inverse=True)
    mean, n_seeds = float(np.mean(agreements)), int(members.max()) + 1
    variance = _variance_of_mean(members, np.array(agreements) - mean)
    low, high = _interval(mean, variance, min(len(pairs), n_seeds) - 1, n_seeds, n_rows)
    swaps = _shared_swaps(leads)
    # A pair disagrees if just one of its seeds swaps.
    return max(min(low, mean - 2 * swaps * (1 - swaps) * _cost_of_swap(k)), 0.0), high


def reference_interval(
    seeds: Sequence[tuple[int, float]], n_rows: int, k: int, leads: RankGaps | None = None
) -> Interval | None:
    """For the mean of `seeds`, each (seed, agreement with the reference). One seed gives none."""
    if len(seeds) < 2:
        return None
    agreements, n_seeds = np.array([agreement for _, agreement in seeds]), len(seeds)
    mean = float(agreements.mean())
    low, high = _interval(mean, float(agreements.var(ddof=1)) / n_seeds, n_seeds - 1, n_seeds, n_rows)
    shift = _shared_swaps(leads) * _cost_of_swap(k)  # towards the reference or away from it
    return max(min(low, mean - shift), 0.0), min(max(high, mean + shift), 1.0)


def _interval(mean: float, variance: float, freedom: int, n_seeds: int, n_rows: int | None) -> Interval:
    t = float(stdtrit(freedom, 1 - _TAIL))
    # Wilson's interval for a share with this variance, which leans away from 0 and 1 as the truth does.
    stretch = t * t * variance / (mean * (1 - mean)) if 0 < mean < 1 else 0.0
    centre = (mean + stretch / 2) / (1 + stretch)
    reach = sqrt(stretch * mean * (1 - mean) + stretch**2 / 4) / (1 + stretch)
    # Seeds that happen to agree show no variance. So many explanations can miss a disagreement this rare.
    unseen = (
        0 if n_rows is None else 1 - _TAIL ** (1 / (n_seeds * min(max(n_rows, 1), _MOST_INDEPENDENT_ROWS)))
    )
    low, high = min(centre - reach, mean * (1 - unseen)), max(centre + reach, mean + (1 - mean) * unseen)
    return max(low, 0.0), min(high, 1.0)


def _variance_of_mean(members: Ints, residuals: Floats) -> float:
    """`members` numbers the first seed of each pair, and then the second of each."""
    n_pairs, degrees = len(residuals), np.bincount(members)
    n_seeds = len(degrees)
    if n_pairs == n_seeds * (n_seeds - 1) // 2:
        # The jackknife: how far the mean moves when each seed is left out with all of its pairs.
        moves = np.bincount(members, np.tile(residuals, 2)) / (n_pairs - degrees)
        # It sees nothing when the seeds split evenly between two lists, though the pairs then differ.
        as_if_independent = float(residuals @ residuals) / (n_pairs * (n_pairs - 1))
        return max(float((n_seeds - 1) * np.mean(moves**2)), as_if_independent)
    # Leaving out a seed can leave no pair, so put all of the spread down to the seeds, which is the worst
    # case. For disjoint pairs this is exactly the jackknife over pairs.
    sharing = float(degrees @ degrees) / n_pairs
    return float(residuals @ residuals) / (2 * n_pairs - sharing) * sharing / n_pairs


def _cost_of_swap(k: int) -> float:
    """The Jaccard that is lost when one feature of k gives way to another."""
    return 2 / (k + 1)


def _shared_swaps(leads: RankGaps | None) -> float:
    """How often, at most, a new seed swaps a feature in many rows at once, though none has yet.

    Rows with one draw and one top k swap together, however many they are, so only their weights can show
    that a swap is far off. This is the root mean, over couples of different rows, of the product of their
    chances, which counts as 0 unless the two have the same top k.
    """
    if leads is None or leads.n_rows < 2:
        return 0.0
    alike = defaultdict(list)
    for lead in leads.unanimous:
        alike[lead.top].append(_chance_of_swap(lead))
    products = sum(sum(chances) ** 2 - sum(each**2 for each in chances) for chances in alike.values())
    return sqrt(max(products, 0) / (leads.n_rows * (leads.n_rows - 1)))


def _chance_of_swap(lead: RankGap) -> float:
    """The upper confidence limit of the chance that a normally distributed lead is negative."""
    if lead.sd == 0:
        return 0.0
    distance = lead.mean / lead.sd
    error = sqrt(1 / lead.n_seeds + distance**2 / (2 * lead.n_seeds - 2))
    return min(float(ndtr(-ndtri(_TAIL) * error - distance)), 0.5)
