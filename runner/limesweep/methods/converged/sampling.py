"""Drawing samples whose features are independent, with one uniform number for each feature."""

from typing import NamedTuple, Self

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from limesweep.compiling import kernel
from limesweep.errors import describe
from limesweep.methods.collect import finite_outputs
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.levels import find_levels
from limesweep.methods.normal import normal_quantiles
from limesweep.records import Bools, Floats, Ints, Predict

Levels = NDArray[np.unsignedinteger]  # each counted from its feature's first

_RARE_SHARE = 1 / 16  # a level below this is drawn more often than its share
_MOST_ADDED = 0.2  # to the shares of one feature's rare levels
_MOST_ADDED_IN_ALL = 0.1  # more would add more noise to the other levels than it takes from the rare ones
_BLOCK_SAMPLES = 2**14
_BLOCK_VALUES = 2**21


class RowError(Exception):
    """The rows that needed this step cannot be explained. The message says why."""


class Marginals(NamedTuple):
    """Each feature's distribution, as levels that are single values or truncated normals.

    A feature that is no indicator has one level, which is a whole normal distribution.

    Attributes:
        indicator: (features,) Whether the surrogate sees the feature only as like the row or not.
        slot: (features,) Its place among the indicators, or else among the others.
        first_level: (features + 1,) Where its levels start in the arrays that follow.
        code: (levels,) The category, or the number of the bin.
        share: (levels,) The level's probability.
        value: (levels,) What the model gets or, where `spread` is above 0, the normal's mean.
        spread: (levels,) The normal's standard deviation.
        mass_below: (levels,) The normal's mass below the bin.
        mass_within: (levels,) Its mass within the bin.
    """

    indicator: Bools
    slot: Ints
    first_level: Ints
    code: Floats
    share: Floats
    value: Floats
    spread: Floats
    mass_below: Floats
    mass_within: Floats

    @classmethod
    def of(cls, source: SamplingDistribution) -> Self:
        """The marginals of lime's distribution `source`, in which a bin of one value gives that value."""
        share = np.diff(source.cumulative_share, prepend=0.0)
        starts = source.first_level[:-1]
        share[starts[source.indicator]] = source.cumulative_share[starts[source.indicator]]
        numbers = ~source.indicator

        def with_normals(of_levels: Floats, of_normals: float | Floats) -> Floats:
            return np.insert(of_levels, starts[numbers], of_normals)

        return cls(
            indicator=source.indicator,
            slot=np.where(numbers, np.cumsum(numbers), np.cumsum(source.indicator)) - 1,
            first_level=source.first_level + np.cumsum([0, *numbers]),
            code=with_normals(source.code, 0.0),
            share=with_normals(share, 1.0),
            value=with_normals(source.mended_value, source.mean[numbers]),
            spread=with_normals(source.spread, source.scale[numbers]),
            mass_below=with_normals(source.mass_below, 0.0),
            mass_within=with_normals(source.mass_within, 1.0),
        )

    def total(self, by_level: Floats) -> Floats:
        """Each feature's sum of `by_level`, along the last axis."""
        return np.add.reduceat(by_level, self.first_level[:-1], axis=-1)

    def each_level(self, by_feature: Floats | Bools) -> Floats:
        """Each item of `by_feature` repeated for that feature's levels, along the last axis."""
        return np.repeat(by_feature, np.diff(self.first_level), axis=-1)

    def drawn_shares(self) -> Floats:
        """How often each level is drawn. Rare ones carry most of the error, so they get more."""
        added = np.maximum(_RARE_SHARE - self.share, 0.0)
        added *= self.each_level(_MOST_ADDED / np.maximum(self.total(added), _MOST_ADDED))
        added *= _MOST_ADDED_IN_ALL / max(added.sum(), _MOST_ADDED_IN_ALL)
        return (self.share + added) / self.each_level(1 + self.total(added))

    def empty_levels(self, *shape: int) -> Levels:
        """An empty array of this `shape`, in the smallest type that is used for levels."""
        return np.empty(shape, np.uint16 if len(self.share) < 2**16 else np.uint32)

    def block_size(self, calls_per_point: int) -> int:
        """How many points to draw at once, if each makes `calls_per_point` samples for the model.

        It depends on no row, so that the model always gets the same blocks.
        """
        return max(1, min(_BLOCK_SAMPLES, _BLOCK_VALUES // len(self.indicator)) // calls_per_point)


class Draws(NamedTuple):
    """A block of samples.

    Attributes:
        values: (features, samples) What the model gets.
        levels: (indicators, samples) The level that was drawn.
        deviates: (other features, samples) The standard normal that was drawn.
        ratios: (samples,) The weights that undo drawing rare levels more often.
    """

    values: Floats
    levels: Levels
    deviates: Floats
    ratios: Floats


def draw(marginals: Marginals, drawn_shares: Floats, uniforms: Floats, dimensions: Ints) -> Draws:
    """Turn uniform numbers into samples.

    Args:
        marginals: The distribution.
        drawn_shares: (levels,) How often to draw each level.
        uniforms: (dimensions, samples) Numbers between 0 and 1.
        dimensions: (features,) The line of `uniforms` that each feature takes.
    """
    n_features, n_indicators, count = len(dimensions), marginals.indicator.sum(), uniforms.shape[1]
    draws = Draws(
        np.empty((n_features, count)),
        marginals.empty_levels(n_indicators, count),
        np.empty((n_features - n_indicators, count)),
        np.ones(count),
    )
    _draw(marginals, drawn_shares, uniforms, dimensions, draws)
    return draws


def score(predict: Predict, values: Floats) -> Floats:
    """The outputs of `predict` as (outputs, samples), for `values` as (features, samples), or a RowError."""
    try:
        return np.ascontiguousarray(finite_outputs(predict, values.T).T, np.float64)
    except Exception as error:
        raise RowError(describe(error)) from error


@kernel(nogil=True, error_model="numpy")
def _draw(
    marginals: Marginals, drawn_shares: Floats, uniforms: Floats, dimensions: Ints, into: Draws
) -> None:
    for feature, dimension in enumerate(dimensions):
        first, stop = marginals.first_level[feature : feature + 2]
        values = into.values[feature]
        if not marginals.indicator[feature]:
            deviates = normal_quantiles(uniforms[dimension])
            kept = into.deviates[marginals.slot[feature]]
            mean, spread = marginals.value[first], marginals.spread[first]
            for i in range(len(values)):
                kept[i], values[i] = deviates[i], mean + spread * deviates[i]
            continue
        levels = into.levels[marginals.slot[feature]]
        _place(marginals, first, drawn_shares[first:stop], uniforms[dimension], levels, values)
        level_ratios, ratios, is_tilted = np.empty(stop - first), into.ratios, False
        for level in range(stop - first):
            level_ratios[level] = marginals.share[first + level] / drawn_shares[first + level]
            is_tilted |= level_ratios[level] != 1
        if is_tilted:
            for i in range(len(ratios)):
                ratios[i] *= level_ratios[levels[i]]


def draw_other_side(marginals: Marginals, feature: int, level: int, like: Bools, uniforms: Floats) -> Floats:
    """For each sample, a value of one feature from the side on which that sample is not.

    Args:
        marginals: The distribution.
        feature: The indicator to draw.
        level: The row's own level, which is one side. All others are the other side.
        like: (samples,) Whether the sample has the row's level.
        uniforms: (samples,) Numbers between 0 and 1.
    """
    first, stop = marginals.first_level[feature : feature + 2]
    shares = marginals.share[first:stop]
    before, own = shares[:level].sum(), shares[level]
    unlike = uniforms * (1 - own)
    past_own = np.where(unlike >= before, unlike + own, unlike)
    positions = np.where(like, past_own, before + uniforms * own)
    values = np.empty(len(uniforms))
    _place(marginals, first, shares, positions, marginals.empty_levels(len(uniforms)), values)
    return values


@kernel(nogil=True, error_model="numpy")
def _place(
    marginals: Marginals, first: int, shares: Floats, uniforms: Floats, levels: Levels, values: Floats
) -> None:
    """A uniform number picks the level, and its place in that level's stretch picks the value."""
    centres, spreads = marginals.value[first:], marginals.spread[first:]
    tops, slopes, offsets = np.empty(len(shares)), np.empty(len(shares)), np.empty(len(shares))
    top, has_spread = 0.0, False
    for each in range(len(shares)):
        top += shares[each]
        tops[each], slopes[each] = top, marginals.mass_within[first + each] / shares[each]
        offsets[each] = marginals.mass_below[first + each] - (top - shares[each]) * slopes[each]
        has_spread |= spreads[each] != 0
    find_levels(tops[:-1], uniforms, 0, levels)
    if not has_spread:
        for i in range(len(values)):
            values[i] = centres[levels[i]]
        return
    for i in range(len(values)):
        level = uint64(levels[i])
        values[i] = offsets[level] + uniforms[i] * slopes[level]
    deviates = normal_quantiles(values)
    for i in range(len(values)):
        level = uint64(levels[i])
        values[i] = centres[level] + spreads[level] * deviates[i]
