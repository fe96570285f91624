"""95% intervals. For agreement the seed is the unit, since rows and pairs are not independent."""

from math import nan, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from limesweep.analysis.scoring import unanimous
from limesweep.errors import InputError
from limesweep.records import Floats, Ints
from limesweep.store.measures import MEASURES
from limesweep.store.queries.lists import Lists

if TYPE_CHECKING:
    import pandas as pd

CONFIDENCE = 0.95
MOST_INDEPENDENT_ROWS = 20  # rows that share their random numbers tend to change together
FEWEST_GROUP_ROWS = 10
_TAIL = (1 - CONFIDENCE) / 2
_SETTLED_DOUBT = 0.01
_ROUNDING = 1e-9
_PAIR = ["seed_a", "seed_b"]

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A mean and its 95% interval, whose ends are NaN with fewer than two pairs."""

    mean: float
    low: float
    high: float


def interval(
    pairs: "pd.DataFrame", measure: str = "jaccard", *, minus: "pd.DataFrame | None" = None
) -> Estimate:
    """The mean of a measure over pairs of seeds, or how far it exceeds its mean in `minus`.

    Each table is like `pair_agreement` for one setting and k: a row for each `seed_a` and `seed_b`, with
    `n_rows` and the measure, from 0 to 1. A difference is taken pair by pair.
    """
    scored = _by_pair(pairs, measure)
    shares = scored[measure]
    if minus is not None:  # the interval is for shares, so -1 to 1 is mapped onto 0 to 1 and back
        shares = ((1 + shares - _by_pair(minus, measure)[measure]) / 2).dropna()
    if shares.empty:
        return Estimate(nan, nan, nan)
    n_rows = None if measure in MEASURES and MEASURES[measure].is_continuous else int(scored.n_rows.min())
    seeds = np.unique(shares.index.tolist(), return_inverse=True)[1].reshape(-1, 2)
    ends = pairs_interval(seeds, shares.to_numpy(float), n_rows) or (nan, nan)
    figures = map(float, (shares.mean(), *ends))
    return Estimate(*(figures if minus is None else (2 * share - 1 for share in figures)))


def pairs_interval(
    pairs: Ints, means: Floats, n_rows: int | None, k: int = 1, swaps: float = 0.0
) -> Interval | None:
    """For the mean of `means`, each over `n_rows` rows for a pair of seeds. Fewer than two give none.

    Seeds are numbered from 0, and a mean that is NaN is left out. With no `n_rows`, nothing is allowed for
    disagreements too rare to have been seen. `swaps` comes from `shared_swaps`.
    """
    if not (spread := _spread_over_seeds(pairs, means)):
        return None
    mean, variance, freedom, n_seeds = spread
    low, high = _share_interval(mean, variance, freedom, n_seeds, n_rows)
    return max(min(low, mean - fall_from_swaps(swaps, k)), 0.0), high


def reference_interval(means: Floats, n_rows: int, k: int, swaps: float = 0.0) -> Interval | None:
    """For the mean of `means`, each a seed's agreement with the reference. Fewer than two give none."""
    means = means[~np.isnan(means)]
    if (n_seeds := len(means)) < 2:
        return None
    mean = float(means.mean())
    low, high = _share_interval(mean, float(means.var(ddof=1)) / n_seeds, n_seeds - 1, n_seeds, n_rows)
    shift = swaps * _cost_of_swap(k)  # towards the reference or away from it
    return max(min(low, mean - shift), 0.0), min(max(high, mean + shift), 1.0)


def rows_interval(values: Floats) -> Interval | None:
    """Student's, for the mean of one value a row. A single row gives none."""
    if len(values) < 2:
        return None
    reach = stdtrit(len(values) - 1, 1 - _TAIL) * values.std(ddof=1) / sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def gap_interval(
    inside: Floats, outside: Floats, pairs: Ints, pair_gaps: Floats, n_comparisons: int
) -> Interval | None:
    """For how far the mean of the rows `inside` a group exceeds that of the rows `outside` it.

    `pair_gaps` is that difference under each pair of seeds. The intervals of `n_comparisons` groups hold
    all at once. A side with too few rows, or a single pair, gives none.
    """
    inside, outside = inside[~np.isnan(inside)], outside[~np.isnan(outside)]
    fewer = min(len(inside), len(outside))
    if fewer < FEWEST_GROUP_ROWS or not (spread := _spread_over_seeds(pairs, pair_gaps)):
        return None
    gap, over_seeds, seed_freedom, n_seeds = spread
    # Scores pile up at 1. A group's own variance is too small when by luck it has no unstable row, and the
    # pooled one when by luck it has the only one.
    own = inside.var(ddof=1) / len(inside) + outside.var(ddof=1) / len(outside)
    squares = inside.var() * len(inside) + outside.var() * len(outside)
    pooled = squares / (len(inside) + len(outside) - 2) * (1 / len(inside) + 1 / len(outside))
    over_rows = max(own, pooled) + _ROUNDING**2
    variance = over_rows + over_seeds
    freedom = variance**2 / (over_rows**2 / (fewer - 1) + over_seeds**2 / seed_freedom)  # Satterthwaite's
    reach = max(float(stdtrit(freedom, 1 - _TAIL / n_comparisons)) * sqrt(variance), _unseen(n_seeds, fewer))
    return gap - reach, gap + reach


def shared_swaps(lists: Lists, k: int) -> float:
    """How often, at most, a new seed swaps a feature of the top k in many rows at once, though none has yet.

    Rows with the same random numbers and the same top k swap together, however many they are, so only their
    weights can show that a swap is far off. `lists` has those, down to rank k + 1. The result is the root
    mean, over couples of different rows, of the product of their chances, which counts as 0 unless the two
    have the same top k.
    """
    n_seeds, n_rows = lists.quality.shape
    agreed = np.flatnonzero(unanimous(lists, k) & (lists.lengths[0] > 0))
    if n_seeds < 2 or len(agreed) < 2:
        return 0.0
    tops = np.sort(lists.features[:k, 0, agreed], axis=0)
    alike = np.all(tops[:, :, None] == tops[:, None, :], axis=0) & ~np.eye(len(agreed), dtype=bool)
    chances = _chances_of_swap(lists.part(rows=agreed), k)
    return sqrt(chances @ alike @ chances / (n_rows * (n_rows - 1)))


def _by_pair(pairs: "pd.DataFrame", measure: str) -> "pd.DataFrame":
    if absent := [column for column in (*_PAIR, "n_rows", measure) if column not in pairs]:
        raise InputError(f"the table of pairs has no column {absent[0]!r}")
    if pairs.duplicated(_PAIR).any():
        raise InputError("a pair of seeds is in the table twice: select one setting and one k")
    scored = pairs.set_index(_PAIR).dropna(subset=measure)
    if not scored[measure].between(0, 1).all():
        raise InputError(f"{measure} must lie from 0 to 1")
    return scored


def fall_from_swaps(swaps: float, k: int) -> float:
    """How far a mean Jaccard falls if seeds swap so often. A pair disagrees if just one of them swaps."""
    return 2 * swaps * (1 - swaps) * _cost_of_swap(k)


def _chances_of_swap(lists: Lists, k: int) -> Floats:
    """For rows on which all seeds agree: an upper confidence limit of the chance that the next does not."""
    assert lists.weights is not None
    n_seeds = len(lists.quality)
    sizes = abs(lists.weights) / np.maximum(abs(lists.weights[0, 0]), np.finfo(float).tiny)
    # The lead of the k-th weight over the next is taken as normal across seeds.
    leads = sizes[k - 1] - sizes[k]
    distance = leads.mean(axis=0) / np.maximum(leads.std(axis=0, ddof=1), _ROUNDING)
    error = np.sqrt(1 / n_seeds + distance**2 / (2 * n_seeds - 2))
    chances = ndtr(-ndtri(_TAIL) * error - distance)
    # A list that ends within the top k hides how near the next feature is, so only the count of seeds tells.
    chances[np.any(lists.lengths <= k, axis=0)] = _unseen(n_seeds, 1)
    # Unless the method itself saw that feature, and knew the gap to be clear.
    chances[lists.settled_at(k).all(axis=0)] = _SETTLED_DOUBT
    chances[np.all(sizes == sizes[:, :1], axis=(0, 1))] = 0  # the seed changes nothing at all
    return np.minimum(chances, 0.5)


def _cost_of_swap(k: int) -> float:
    """The Jaccard that is lost when one feature of k gives way to another."""
    return 2 / (k + 1)


def _spread_over_seeds(pairs: Ints, values: Floats) -> tuple[float, float, int, int] | None:
    """The mean of the pairs' values, its variance and degrees of freedom, and the number of seeds."""
    if not (known := ~np.isnan(values)).all():
        pairs, values = pairs[known], values[known]
    if (n_pairs := len(values)) < 2:
        return None
    mean = float(values.mean())
    residuals, size = values - mean, int(pairs.max()) + 1
    squares = float(np.sum(residuals**2))
    degrees = np.bincount(pairs.ravel(), minlength=size)
    n_seeds = int(np.count_nonzero(degrees))
    if n_pairs == n_seeds * (n_seeds - 1) // 2:
        # The jackknife: how far the mean moves when each seed is left out with all of its pairs.
        moves = sum(np.bincount(side, residuals, size) for side in pairs.T) / (n_pairs - degrees)
        # It sees nothing when the seeds split evenly between two lists, though the pairs then differ.
        variance = max(float(moves @ moves) * (n_seeds - 1) / n_seeds, squares / (n_pairs * (n_pairs - 1)))
    else:
        # Leaving out a seed can leave no pair, so put all of the spread down to the seeds, which is the
        # worst case. For disjoint pairs this is exactly the jackknife over pairs.
        sharing = float(degrees @ degrees) / n_pairs
        variance = squares / (2 * n_pairs - sharing) * sharing / n_pairs
    return mean, variance, min(n_pairs, n_seeds) - 1, n_seeds


def _share_interval(mean: float, variance: float, freedom: int, n_seeds: int, n_rows: int | None) -> Interval:
    t = float(stdtrit(freedom, 1 - _TAIL))
    # Wilson's interval for a share with this variance, which leans away from 0 and 1 as the truth does.
    stretch = t * t * variance / (mean * (1 - mean)) if 0 < mean < 1 else 0.0
    centre = (mean + stretch / 2) / (1 + stretch)
    reach = sqrt(stretch * mean * (1 - mean) + stretch**2 / 4) / (1 + stretch)
    unseen = 0 if n_rows is None else _unseen(n_seeds, n_rows)
    low, high = min(centre - reach, mean * (1 - unseen)), max(centre + reach, mean + (1 - mean) * unseen)
    return max(low, 0.0), min(high, 1.0)


def _unseen(n_seeds: int, n_rows: int) -> float:
    """Seeds that happen to agree show no variance. So many explanations can miss a disagreement this rare."""
    return 1 - _TAIL ** (1 / (n_seeds * min(max(n_rows, 1), MOST_INDEPENDENT_ROWS)))
