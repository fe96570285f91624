"""The measures of agreement between two lists. The views and `--measure` follow from `MEASURES`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints


class Weights(NamedTuple):
    """Lists' weights as the measures need them, worked out once for all the pairs that a list is in.

    Attributes:
        signed_features: A number for each entry's feature and sign, which is negative past a list's end.
        sizes: The absolute weights, as (ranks, series, rows).
        totals: Each list's sum of those, as (series, rows).
    """

    signed_features: NDArray[np.int16]
    sizes: Floats
    totals: Floats

    @classmethod
    def of(cls, features: NDArray[np.int16], weights: Floats) -> "Weights":
        """Those of lists with these `features` and `weights`, both as (ranks, series, rows)."""
        sizes = np.ascontiguousarray(abs(weights))
        return cls(3 * features + (weights >= 0) + (weights > 0), sizes, sizes.sum(axis=0))


class Paired:
    """The top k of pairs of series, side by side. Its arrays are (pairs, rows) or (ranks, pairs, rows).

    Args:
        pairs: The places of the two series of each pair, as (pairs, 2).
        features: Column numbers as (ranks, series, rows), which are negative past a list's end.
        lengths: The lists' lengths, as (series, rows).
        usable: Whether each list is done and not empty, as (series, rows).
        weights: The lists' weights, or None if no measure will need them.

    Attributes:
        a: The features of each pair's first series.
        b: The features of its second.
        scored: Whether the two lists can be compared.
    """

    def __init__(
        self,
        pairs: Ints,
        features: NDArray[np.int16],
        lengths: NDArray[np.int16],
        usable: Bools,
        weights: Weights | None,
    ) -> None:
        self._pairs = pairs
        self._weights = weights
        self.k = len(features)
        self.a, self.b = self._entries(features)
        self.length_a, self.length_b = self._sides(lengths)
        usable_a, usable_b = self._sides(usable)
        self.scored: Bools = usable_a & usable_b & (self.length_a + self.length_b > 0)

    @cached_property
    def n_shared(self) -> NDArray[np.int16]:
        """How many features are in both lists."""
        return _count(_among(self.a, self.b))

    @cached_property
    def n_either(self) -> NDArray[np.int16]:
        """How many features are in at least one of the lists."""
        return self.length_a + self.length_b - self.n_shared

    @cached_property
    def place_in_b(self) -> NDArray[np.int16]:
        """The place in b of each of a's features, from 0. It is k for one that b lacks."""
        places = np.full(self.a.shape, self.k, np.int16)
        for place, feature in enumerate(self.b):
            places -= (self.a == feature) * np.int16(self.k - place)  # far quicker than to assign by a mask
        return places

    @cached_property
    def same_sign(self) -> Bools:
        """Whether each of a's features is also in b, with a weight of the same sign."""
        assert self._weights is not None
        return _among(*self._entries(self._weights.signed_features))

    @property
    def weight_distance(self) -> Floats:
        """The sum of the differences between the lists' weights, over the sum of their sizes."""
        assert self._weights is not None
        sizes = self._weights.sizes
        _, n_series, n_rows = sizes.shape
        at = self.place_in_b * np.intp(n_series * n_rows)
        at += self._pairs[:, 1:] * n_rows + np.arange(n_rows)
        # All weight differs but what a feature has in both lists with one sign: the smaller of its two sizes.
        in_common = sizes.take(at, mode="clip")  # take_along_axis is several times slower
        np.minimum(in_common, sizes.take(self._pairs[:, 0], axis=1), out=in_common)
        in_common *= self.same_sign
        total = np.add(*self._sides(self._weights.totals))
        return np.maximum(total - 2 * in_common.sum(axis=0), 0) / np.where(total > 0, total, 1)

    def _entries(self, codes: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        of_a, of_b = self._sides(codes)
        of_b -= of_b < 0  # so that the ends of two short lists don't match
        return of_a, of_b

    def _sides(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return values.take(self._pairs[:, 0], axis=-2), values.take(self._pairs[:, 1], axis=-2)


def _count(by_rank: Bools) -> NDArray[np.int16]:
    """At how many ranks something holds."""
    return np.sum(by_rank, axis=0, dtype=np.int16)


def _among(of_a: NDArray[np.int16], of_b: NDArray[np.int16]) -> Bools:
    """Whether each entry of a is anywhere in b."""
    found: Bools = of_a == of_b[0]
    for entry in of_b[1:]:
        found |= of_a == entry
    return found


def _pairwise_rank_agreement(paired: Paired) -> Floats:
    # Two features are in the same order only if the earlier is in both lists. It then precedes, in both,
    # every feature but those that either list puts before it.
    places, n_either = paired.place_in_b, paired.n_either
    alike = np.zeros(n_either.shape, np.int32)
    for place_in_a, place in enumerate(places):
        before_in_either = place_in_a + place - _count(places[:place_in_a] < place)
        alike += (place < paired.k) * (n_either - 1 - before_in_either)
    alike += (n_either == 1) * paired.n_shared  # one feature alone is in order if both lists have it
    return alike / np.maximum(n_either.astype(np.int32) * (n_either - 1) // 2, 1)


_WEIGHT_DISTANCE = """
(
  {{ sum_over_top("a", "abs(%s - CASE WHEN %s THEN %s ELSE 0 END)"
    % (weight_a, in_both, its_weight_in_b)) }}
  + {{ sum_over_top("b", "CASE WHEN %s THEN 0 ELSE abs(%s) END"
    % (overlap.in_top("a", "b", rank), weight_b)) }}
) / nullif({{ sum_over_top("a", "abs(%s)" % weight_a) }}
  + {{ sum_over_top("b", "abs(%s)" % weight_b) }}, 0)
"""
_PAIRWISE_RANK_AGREEMENT = """
{% set size = in_either(overlap.top_size("a"), overlap.top_size("b")) -%}
CASE WHEN {{ overlap.top("a") }} = {{ overlap.top("b") }} THEN {{ sql.real(1) }} ELSE
  2 * {{ sum_over_top("a", "CASE WHEN %s THEN %s - %s END"
    % (in_both, size, in_either(rank, its_rank_in_b))) }}
  / {{ sql.greatest }}({{ size }} * ({{ size }} - 1), 1)
END
"""


class Measure(NamedTuple):
    """One formula, written for each of the two places that score lists. A test holds the two equal.

    Attributes:
        sql: A template, made of the parts in schema/macros/measures.jinja.
        on_arrays: Gives the score of each pair and row.
        needs_weights: Whether it reads the weights, and not only the features.
        is_continuous: Whether any two seeds differ in it, so that no disagreement is too rare to be seen.
    """

    sql: str
    on_arrays: Callable[[Paired], NDArray[Any]]
    needs_weights: bool = False
    is_continuous: bool = False


# Each is a column of row_agreement and pair_agreement. Columns keep their places, so a new one goes last.
MEASURES = {
    "jaccard": Measure(
        "{{ overlap.jaccard }}", lambda paired: paired.n_shared / np.maximum(paired.n_either, 1)
    ),
    "top1": Measure("{{ overlap.top1 }}", lambda paired: paired.a[0] == paired.b[0]),
    "feature_agreement": Measure("{{ share_of_k(in_both) }}", lambda paired: paired.n_shared / paired.k),
    "rank_agreement": Measure(
        "{{ share_of_k(same_rank) }}", lambda paired: _count(paired.a == paired.b) / paired.k
    ),
    "sign_agreement": Measure(
        "{{ share_of_k(in_both, same_sign) }}",
        lambda paired: _count(paired.same_sign) / paired.k,
        needs_weights=True,
    ),
    "signed_rank_agreement": Measure(
        "{{ share_of_k(same_rank, same_sign) }}",
        lambda paired: _count(paired.same_sign & (paired.a == paired.b)) / paired.k,
        needs_weights=True,
    ),
    "weight_distance": Measure(
        _WEIGHT_DISTANCE, lambda paired: paired.weight_distance, needs_weights=True, is_continuous=True
    ),
    "pairwise_rank_agreement": Measure(_PAIRWISE_RANK_AGREEMENT, _pairwise_rank_agreement),
}
