"""The measures of agreement between two lists, on arrays. A test holds them equal to the SQL views."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints
from limesweep.store.queries.lists import NO_FEATURE, Lists

_BLOCK = 200_000  # entries compared at once, few enough to stay in the processor's cache


class Paired:
    """Lists `a` and `b` side by side. Arrays are (pairs, rows), or (ranks, pairs, rows)."""

    def __init__(self, lists: Lists, pairs: Ints) -> None:
        self._lists, self._pairs = lists, pairs
        self.k = len(lists.features)
        self.a, self.b = self._sides(lists.features)
        self.b[self.b == NO_FEATURE] -= 1  # so that the ends of two short lists don't match
        self.length_a, self.length_b = self._sides(lists.lengths)
        usable_a, usable_b = self._sides(lists.usable)
        self.scored: Bools = usable_a & usable_b & (self.length_a + self.length_b > 0)

    @cached_property
    def n_shared(self) -> NDArray[np.int16]:
        in_b = self.a == self.b[0]
        for feature in self.b[1:]:
            in_b |= self.a == feature
        return np.sum(in_b, axis=0, dtype=np.int16)

    @property
    def n_either(self) -> NDArray[np.int16]:
        return self.length_a + self.length_b - self.n_shared

    @cached_property
    def place_in_b(self) -> NDArray[np.int16]:
        """Of each of a's features, from 0. It is k for one that b lacks."""
        places = np.full(self.a.shape, self.k, np.int16)
        for place, feature in enumerate(self.b):
            places[self.a == feature] = place
        return places

    @cached_property
    def weights(self) -> tuple[Floats, Floats, Floats]:
        """Those of a, those of b, and b's for a's features, which are 0 where it lacks them."""
        assert self._lists.weights is not None
        of_a, of_b = self._sides(self._lists.weights)
        return of_a, of_b, np.take_along_axis(np.vstack([of_b, 0 * of_b[:1]]), self.place_in_b, axis=0)

    @property
    def same_sign(self) -> Bools:
        of_a, _, in_b = self.weights
        return (self.place_in_b < self.k) & (np.sign(of_a) == np.sign(in_b))

    def _sides(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return values.take(self._pairs[:, 0], axis=-2), values.take(self._pairs[:, 1], axis=-2)


def _weight_distance(paired: Paired) -> Floats:
    of_a, of_b, in_b = paired.weights
    only_in_b = np.maximum(abs(of_b).sum(axis=0) - abs(in_b).sum(axis=0), 0)
    total = abs(of_a).sum(axis=0) + abs(of_b).sum(axis=0)
    return np.minimum((abs(of_a - in_b).sum(axis=0) + only_in_b) / np.where(total > 0, total, 1), 1)


def _pairwise_rank_agreement(paired: Paired) -> Floats:
    # Two features are in the same order only if the earlier is in both lists. It then precedes, in both,
    # every feature but those that either list puts before it.
    places, n_either = paired.place_in_b, paired.n_either.astype(float)
    alike = np.zeros(n_either.shape)
    for place_in_a, place in enumerate(places):
        before_in_either = place_in_a + place - np.sum(places[:place_in_a] < place, axis=0)
        alike += np.where(place < paired.k, n_either - 1 - before_in_either, 0)
    return np.where(n_either > 1, alike / np.maximum(n_either * (n_either - 1) / 2, 1), paired.n_shared)


class Measure(NamedTuple):
    score: Callable[[Paired], NDArray[Any]]
    needs_weights: bool = False
    is_continuous: bool = False  # any two seeds differ in it, so no disagreement is too rare to be seen


MEASURES = {
    "jaccard": Measure(lambda paired: paired.n_shared / np.maximum(paired.n_either, 1)),
    "top1": Measure(lambda paired: paired.a[0] == paired.b[0]),
    "feature_agreement": Measure(lambda paired: paired.n_shared / paired.k),
    "rank_agreement": Measure(lambda paired: np.mean(paired.a == paired.b, axis=0)),
    "sign_agreement": Measure(lambda paired: np.mean(paired.same_sign, axis=0), needs_weights=True),
    "signed_rank_agreement": Measure(
        lambda paired: np.mean(paired.same_sign & (paired.a == paired.b), axis=0), needs_weights=True
    ),
    "weight_distance": Measure(_weight_distance, needs_weights=True, is_continuous=True),
    "pairwise_rank_agreement": Measure(_pairwise_rank_agreement),
}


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
        yield slice(start, start + step), Paired(lists, pairs[start : start + step])


def _scores(paired: Paired, name: str) -> NDArray[Any]:
    return MEASURES[name].score(paired) * paired.scored
