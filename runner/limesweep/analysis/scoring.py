"""Scoring pairs of series, in blocks, for each pair or for each row."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints
from limesweep.store.measures import MEASURES, Paired
from limesweep.store.queries.lists import Lists

_BLOCK = 200_000  # entries compared at once, few enough to stay in the processor's cache


class Totals(NamedTuple):
    """For each pair of series, or for each row: how many comparisons were scored, and each measure's sum."""

    counts: Ints
    sums: dict[str, Floats]

    def means(self, name: str = "jaccard") -> Floats:
        """NaN where nothing was scored."""
        return self.sums[name] / np.where(self.counts > 0, self.counts, np.nan)


def by_pair(lists: Lists, pairs: Ints, names: Sequence[str] = ("jaccard",)) -> Totals:
    totals = Totals(np.zeros(len(pairs), np.int64), {name: np.zeros(len(pairs)) for name in names})
    for part, paired in _blocks(lists, pairs):
        totals.counts[part] = np.einsum("pr->p", paired.scored, dtype=np.int32)
        for name in names:
            totals.sums[name][part] = np.einsum("pr->p", _scores(paired, name), dtype=float)
    return totals


def by_row(lists: Lists, pairs: Ints, names: Sequence[str] = ("jaccard",)) -> Totals:
    n_rows = lists.quality.shape[1]
    totals = Totals(np.zeros(n_rows, np.int64), {name: np.zeros(n_rows) for name in names})
    for _, paired in _blocks(lists, pairs):
        totals.counts[:] += paired.scored.sum(axis=0)
        for name in names:
            totals.sums[name] += _scores(paired, name).sum(axis=0)
    return totals


def least_by_row(lists: Lists, pairs: Ints) -> Floats:
    """Each row's lowest Jaccard, or NaN."""
    least = np.full(lists.quality.shape[1], np.nan)
    for _, paired in _blocks(lists, pairs):
        least = np.fmin(least, np.fmin.reduce(np.where(paired.scored, _scores(paired, "jaccard"), np.nan)))
    return least


def side_by_side(lists: Lists, pairs: Ints) -> Paired:
    return Paired(pairs, lists.features, lists.lengths, lists.usable, lists.weights)


def all_pairs(n_series: int) -> Ints:
    return np.column_stack(np.triu_indices(n_series, 1))


def unanimous(lists: Lists, k: int) -> Bools:
    """For each row, whether every series has the same top k."""
    tops = np.sort(lists.features[:k], axis=0)
    return np.all(tops == tops[:, :1], axis=(0, 1)) & lists.usable.all(axis=0)


def _blocks(lists: Lists, pairs: Ints) -> Iterator[tuple[slice, Paired]]:
    # Copied once, since `take` would otherwise copy a part of a larger array for each block.
    weights = None if lists.weights is None else np.ascontiguousarray(lists.weights)
    lists = Lists(np.ascontiguousarray(lists.features), np.ascontiguousarray(lists.quality), weights)
    step = max(_BLOCK // (lists.features[:, 0].size or 1), 1)
    for start in range(0, len(pairs), step):
        yield slice(start, start + step), side_by_side(lists, pairs[start : start + step])


def _scores(paired: Paired, name: str) -> NDArray[Any]:
    return MEASURES[name].on_arrays(paired) * paired.scored
