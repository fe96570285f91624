"""A 95% interval for a mean over pairs of seeds. The seed is the unit: rows and pairs are not independent."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from limesweep.records import Floats, Ints

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_MOST_INDEPENDENT_ROWS = 20  # rows that share a draw tend to change together


def seed_interval(pairs: Sequence[tuple[int, int, float]], n_rows: int) -> tuple[float, float] | None:
    """For the mean of `pairs`, each (seed, seed, agreement over `n_rows` rows). One pair gives none."""
    if len(pairs) < 2:
        return None
    seeds_a, seeds_b, agreements = zip(*pairs, strict=True)
    _, members = np.unique(seeds_a + seeds_b, return_inverse=True)
    mean, n_seeds = float(np.mean(agreements)), int(members.max()) + 1
    variance = _variance_of_mean(members, np.array(agreements) - mean)
    t = float(stdtrit(min(len(pairs), n_seeds) - 1, 1 - _TAIL))

    # Wilson's interval for a share with this variance, which leans away from 0 and 1 as the truth does.
    stretch = t * t * variance / (mean * (1 - mean)) if 0 < mean < 1 else 0.0
    centre = (mean + stretch / 2) / (1 + stretch)
    reach = sqrt(stretch * mean * (1 - mean) + stretch**2 / 4) / (1 + stretch)
    # Seeds that happen to agree show no variance. So many explanations can miss a disagreement this rare.
    unseen = 1 - _TAIL ** (1 / (n_seeds * min(max(n_rows, 1), _MOST_INDEPENDENT_ROWS)))
    low, high = min(centre - reach, mean * (1 - unseen)), max(centre + reach, mean + (1 - mean) * unseen)
    return max(low, 0.0), min(high, 1.0)


def _variance_of_mean(members: Ints, residuals: Floats) -> float:
    """`members` numbers the first seed of each pair, and then the second of each."""
    n_pairs, degrees = len(residuals), np.bincount(members)
    n_seeds = len(degrees)
    if n_pairs == n_seeds * (n_seeds - 1) // 2:
        # The jackknife: how far the mean moves when each seed is left out with all of its pairs.
        moves = np.bincount(members, np.tile(residuals, 2)) / (n_pairs - degrees)
        return float((n_seeds - 1) * np.mean(moves**2))
    # Leaving out a seed can leave no pair, so put all of the spread down to the seeds, which is the worst
    # case. For disjoint pairs this is exactly the jackknife over pairs.
    sharing = float(degrees @ degrees) / n_pairs
    return float(residuals @ residuals) / (2 * n_pairs - sharing) * sharing / n_pairs
