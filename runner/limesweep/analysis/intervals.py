"""95% intervals. For agreement the seed is the unit, since rows and pairs are not independent."""

from collections.abc import Sequence
from math import hypot, nan, sqrt
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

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
    """A mean and its 95% interval, whose ends are NaN with fewer than two pairs.

    Attributes:
        mean: The mean over the pairs of seeds.
        low: The interval's lower end.
        high: Its upper end.
    """

    mean: float
    low: float
    high: float


class _Spread(NamedTuple):
    """A mean over seeds, the variance of that mean, and the variance's degrees of freedom."""

    mean: float
    variance: float
    freedom: int
    n_seeds: int


def interval(
    pairs: "pd.DataFrame", measure: str = "jaccard", *, minus: "pd.DataFrame | None" = None
) -> Estimate:
    """The mean of a measure over pairs of seeds, with its 95% interval.

    Args:
        pairs: A table like `pair_agreement` for one setting and k: a row for each `seed_a` and `seed_b`,
            with `n_rows` and the measure.
        measure: The column to average, whose values lie from 0 to 1.
        minus: Another such table, whose values are subtracted pair by pair.
    """
    scored = _by_pair(pairs, measure)
    shares = scored[measure]
    if minus is not None:  # the interval is for shares, so -1 to 1 is mapped onto 0 to 1 and back
        shares = ((1 + shares - _by_pair(minus, measure)[measure]) / 2).dropna()
    if shares.empty:
        return Estimate(nan, nan, nan)
    is_continuous = measure in MEASURES and MEASURES[measure].is_continuous
    n_rows = None if is_continuous else int(scored.n_rows.min())
    seeds = np.unique(shares.index.tolist(), return_inverse=True)[1].reshape(-1, 2)
    low, high = pairs_interval(seeds, shares.to_numpy(float), n_rows) or (nan, nan)
    estimate = Estimate(float(shares.mean()), float(low), float(high))
    if minus is None:
        return estimate
    return Estimate(*(2 * share - 1 for share in estimate))


def pairs_interval(
    pairs: Ints, means: Floats, n_rows: int | None, k: int = 1, swaps: float = 0.0
) -> Interval | None:
    """The interval for the mean agreement between seeds. Fewer than two pairs give none.

    Args:
        pairs: The two seeds of each pair, numbered from 0.
        means: Each pair's mean over the rows. A NaN is left out.
        n_rows: How many rows those are. With None, nothing is allowed for disagreements too rare to be seen.
        k: The depth at which the lists were compared.
        swaps: The result of `shared_swaps` at that depth.
    """
    spread = _spread_over_seeds(pairs, means)
    if spread is None:
        return None
    low, high = _share_interval(spread, n_rows)
    return max(min(low, spread.mean - fall_from_swaps(swaps, k)), 0.0), high


def reference_interval(means: Floats, n_rows: int, k: int, swaps: float = 0.0) -> Interval | None:
    """The interval for the mean agreement with the reference. Fewer than two seeds give none.

    Args:
        means: Each seed's mean agreement over the rows. A NaN is left out.
        n_rows: How many rows those are.
        k: The depth at which the lists were compared.
        swaps: The result of `shared_swaps` at that depth.
    """
    means = means[~np.isnan(means)]
    n_seeds = len(means)
    if n_seeds < 2:
        return None
    mean = float(means.mean())
    variance = float(means.var(ddof=1)) / n_seeds
    low, high = _share_interval(_Spread(mean, variance, n_seeds - 1, n_seeds), n_rows)
    shift = swaps * _cost_of_swap(k)  # towards the reference or away from it
    return max(min(low, mean - shift), 0.0), min(max(high, mean + shift), 1.0)


def draws_interval(pairs: Ints, pair_means: Floats, row_means: Floats) -> Interval | None:
    """The interval for a mean agreement, with other draws and other rows like these. One pair gives none.

    A draw sways all of its rows at once, so the variances over draws and over rows are added.

    Args:
        pairs: The two series of each pair, numbered from 0.
        pair_means: Each pair's mean over the rows. A NaN is left out.
        row_means: Each row's mean over the pairs, likewise.
    """
    spread = _spread_over_seeds(pairs, pair_means)
    if spread is None:
        return None
    rows = row_means[~np.isnan(row_means)]
    variance, freedom = spread.variance, spread.freedom
    if len(rows) > 1 and (over_rows := float(rows.var(ddof=1)) / len(rows)):
        variance += over_rows
        freedom = int(
            variance**2 / (spread.variance**2 / freedom + over_rows**2 / (len(rows) - 1)) + _ROUNDING
        )
    return _share_interval(_Spread(spread.mean, variance, freedom, spread.freedom + 1), len(rows))


def rows_interval(values: Floats) -> Interval | None:
    """Student's interval for the mean of `values`, one for each row. A single row gives none."""
    if len(values) < 2:
        return None
    reach = stdtrit(len(values) - 1, 1 - _TAIL) * values.std(ddof=1) / sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def rows_share_interval(share: float, n_rows: int, by_seed: Floats) -> Interval:
    """The interval for a share of explanations, with other rows like these and with other seeds.

    It is Clopper and Pearson's, for as many independent rows as would vary as much as rows and seeds do.

    Args:
        share: The share that was found.
        n_rows: On how many rows.
        by_seed: The share under each seed. A seed's random numbers may sway all of its rows at once.
    """
    count = float(n_rows)
    if len(by_seed) > 1 and 0 < share < 1:
        stretch = stdtrit(len(by_seed) - 1, _TAIL) / ndtri(_TAIL)  # a few seeds show their variance roughly
        over_seeds = stretch**2 * by_seed.var(ddof=1) / len(by_seed)
        count = 1 / (1 / n_rows + over_seeds / (share * (1 - share)))
    hits, misses = share * count, (1 - share) * count
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
    return float(low), float(high)


def pooled_interval(means: Sequence[float], ends: Sequence[Interval]) -> Interval:
    """The interval for a share's mean over training seeds, from each trained model's figure.

    The models have the same rows and the same seeds of the method, so those errors don't average out: the
    mean is given all of their reach. The spread between the models adds to it as an independent error.

    Args:
        means: The share under each model. With one, the interval is that model's own.
        ends: Each share's interval.
    """
    count, mean = len(means), fmean(means)
    below, above = mean - fmean(low for low, _ in ends), fmean(high for _, high in ends) - mean
    if count > 1:
        variance = sum((each - mean) ** 2 for each in means) / (count - 1) / count
        low, high = _share_interval(_Spread(mean, variance, count - 1, count), None)
        below, above = hypot(below, mean - low), hypot(above, high - mean)
    return max(mean - below, 0.0), min(mean + above, 1.0)


def gap_interval(
    inside: Floats, outside: Floats, pairs: Ints, pair_gaps: Floats, n_comparisons: int
) -> Interval | None:
    """The interval for how far a group's mean exceeds that of the other rows.

    A side with too few rows, or a single pair of seeds, gives none.

    Args:
        inside: The score of each row of the group.
        outside: The score of each other row.
        pairs: The two seeds of each pair, numbered from 0.
        pair_gaps: The difference between the sides under each pair.
        n_comparisons: How many such intervals must hold all at once.
    """
    inside, outside = inside[~np.isnan(inside)], outside[~np.isnan(outside)]
    fewer = min(len(inside), len(outside))
    spread = _spread_over_seeds(pairs, pair_gaps)
    if fewer < FEWEST_GROUP_ROWS or spread is None:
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
    weights can show that a swap is far off. `lists` has those, down to rank `k` + 1. The result is the root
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


def fall_from_swaps(swaps: float, k: int) -> float:
    """How far the mean Jaccard of the top `k` falls if the share `swaps` of seeds swap one feature."""
    return 2 * swaps * (1 - swaps) * _cost_of_swap(k)  # a pair disagrees if just one of its seeds swaps


def _by_pair(pairs: "pd.DataFrame", measure: str) -> "pd.DataFrame":
    if absent := [column for column in (*_PAIR, "n_rows", measure) if column not in pairs]:
        raise InputError(f"the table of pairs has no column {absent[0]!r}")
    if pairs.duplicated(_PAIR).any():
        raise InputError("a pair of seeds is in the table twice: select one setting and one k")
    scored = pairs.set_index(_PAIR).dropna(subset=measure)
    if not scored[measure].between(0, 1).all():
        raise InputError(f"{measure} must lie from 0 to 1")
    return scored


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


def _spread_over_seeds(pairs: Ints, values: Floats) -> _Spread | None:
    """The mean of the pairs' values, and how it would vary with other seeds. One pair gives none."""
    known = ~np.isnan(values)
    if not known.all():
        pairs, values = pairs[known], values[known]
    n_pairs = len(values)
    if n_pairs < 2:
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
    return _Spread(mean, variance, min(n_pairs, n_seeds) - 1, n_seeds)


def _share_interval(spread: _Spread, n_rows: int | None) -> Interval:
    mean, variance, freedom, n_seeds = spread
    t = float(stdtrit(freedom, 1 - _TAIL))
    # Wilson's interval for a share with this variance, which leans away from 0 and 1 as the truth does.
    stretch = t * t * variance / (mean * (1 - mean)) if 0 < mean < 1 else 0.0
    centre = (mean + stretch / 2) / (1 + stretch)
    reach = sqrt(stretch * mean * (1 - mean) + stretch**2 / 4) / (1 + stretch)
    unseen = 0 if n_rows is None else _unseen(n_seeds, n_rows)
    low = min(centre - reach, mean * (1 - unseen))
    high = max(centre + reach, mean + (1 - mean) * unseen)
    return max(low, 0.0), min(high, 1.0)


def _unseen(n_seeds: int, n_rows: int) -> float:
    """The commonest disagreement that so many explanations could all miss, and so show no variance."""
    return 1 - _TAIL ** (1 / (n_seeds * min(max(n_rows, 1), MOST_INDEPENDENT_ROWS)))
