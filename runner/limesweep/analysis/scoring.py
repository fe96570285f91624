"""Scoring pairs of series, in blocks, for each pair or for each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints
from limesweep.store.measures import MEASURES, Paired, Weights
from limesweep.store.queries.lists import Lists

_BLOCK = 200_000  # entries compared at once, few enough to stay in the processor's cache


class Totals(NamedTuple):
    """The scores of comparisons, added up for each pair of series or for each row.

    Attributes:
        counts: How many comparisons could be scored.
        sums: The sum of their scores, by the measure's name.
    """

    counts: Ints
    sums: dict[str, Floats]

    @classmethod
    def zeros(cls, size: int, names: Iterable[str]) -> "Totals":
        """Totals of nothing yet, for `size` pairs or rows and the measures with these `names`."""
        return cls(np.zeros(size, np.int64), {name: np.zeros(size) for name in names})

    def means(self, name: str = "jaccard") -> Floats:
        """The mean of the measure called `name`, with NaN where nothing was scored."""
        return self.sums[name] / np.where(self.counts > 0, self.counts, np.nan)

    def overall_jaccard(self) -> float | None:
        """The mean of the Jaccard's `means`, or None if nothing was scored."""
        return float(np.nanmean(self.means())) if self.counts.any() else None

    def without(self, part: "Totals") -> "Totals":
        """These totals, less those of a `part` of their comparisons."""
        sums = {name: total - part.sums[name] for name, total in self.sums.items()}
        return Totals(self.counts - part.counts, sums)


def by_pair(lists: Lists, pairs: Ints, names: Sequence[str] = ("jaccard",)) -> Totals:
    """Add up the scores of each pair of series over the rows.

    Args:
        lists: The lists to compare.
        pairs: The places of each pair's two series in `lists`.
        names: The measures to score.
    """
    totals = Totals.zeros(len(pairs), names)
    for part, paired in in_blocks(lists, pairs):
        totals.counts[part] = np.einsum("pr->p", paired.scored, dtype=np.int32)
        for name in names:
            totals.sums[name][part] = np.einsum("pr->p", _scores(paired, name), dtype=float)
    return totals


def by_row(lists: Lists, pairs: Ints, names: Sequence[str] = ("jaccard",)) -> Totals:
    """Add up the scores of each row over the pairs of series.

    Args:
        lists: The lists to compare.
        pairs: The places of each pair's two series in `lists`.
        names: The measures to score.
    """
    totals = Totals.zeros(lists.quality.shape[1], names)
    for _, paired in in_blocks(lists, pairs):
        totals.counts[:] += paired.scored.sum(axis=0)
        for name in names:
            totals.sums[name] += _scores(paired, name).sum(axis=0)
    return totals


def least_by_row(lists: Lists, pairs: Ints) -> Floats:
    """Each row's lowest Jaccard in `lists` over the `pairs` of series, or NaN if none could be scored."""
    least = np.full(lists.quality.shape[1], np.nan)
    for _, paired in in_blocks(lists, pairs):
        scores = np.where(paired.scored, _scores(paired, "jaccard"), np.nan)
        least = np.fmin(least, np.fmin.reduce(scores))
    return least


def side_by_side(lists: Lists, pairs: Ints, weights: Weights | None = None) -> Paired:
    """The `pairs` of series in `lists`, in the form that the measures take. Some need the `weights`."""
    return Paired(pairs, lists.features, lists.lengths, lists.usable, weights)


def all_pairs(n_series: int) -> Ints:
    """Every pair of places among `n_series`, as (pairs, 2)."""
    return np.column_stack(np.triu_indices(n_series, 1))


def unanimous(lists: Lists, k: int) -> Bools:
    """For each row of `lists`, whether every series has the same top `k`."""
    tops = np.sort(lists.features[:k], axis=0)
    return np.all(tops == tops[:, :1], axis=(0, 1)) & lists.usable.all(axis=0)


def in_blocks(lists: Lists, pairs: Ints) -> Iterator[tuple[slice, Paired]]:
    """The `pairs` of series in `lists` side by side, a few at a time, with their places among the pairs."""
    # Copied once, since `take` would otherwise copy a part of a larger array for each block.
    features = np.ascontiguousarray(lists.features)
    weights = None if lists.weights is None else Weights.of(features, lists.weights)
    lists = Lists(features, np.ascontiguousarray(lists.quality))
    block = _BLOCK if weights is None else _BLOCK // 2  # weights take more room than features
    step = max(block // (lists.features[:, 0].size or 1), 1)
    for start in range(0, len(pairs), step):
        yield slice(start, start + step), side_by_side(lists, pairs[start : start + step], weights)


def _scores(paired: Paired, name: str) -> NDArray[Any]:
    return MEASURES[name].on_arrays(paired) * paired.scored
