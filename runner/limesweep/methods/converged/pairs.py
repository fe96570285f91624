"""Weights of indicators that are nearly always like the row, or nearly never.

Few samples of a pool fall on such a feature's rare side. So each sample of the row's tilted distribution is
scored a second time with the feature on its other side, and the weight is the mean difference.
"""

from functools import cached_property

import numpy as np

from limesweep.methods.converged.sampling import Draws, Marginals, draw, draw_other_side, score
from limesweep.methods.converged.sobol import SCRAMBLES, Directions, Purpose, even_dimensions, sobol_points
from limesweep.methods.converged.tilt import UNSEEN
from limesweep.records import Bools, Floats, Ints, Predict

_FIRST_POINTS = 32
_EVEN = even_dimensions(1024)  # a feature seldom gets more


def ratio_estimates(sums: Floats, masses: Floats) -> Floats:
    """Each scramble's ratio of `sums` to `masses`, linearised so that their mean is that of the totals."""
    mass = masses.sum(axis=-1, keepdims=True) / SCRAMBLES
    pooled = sums.sum(axis=-1, keepdims=True) / SCRAMBLES / mass
    return pooled + (sums - pooled * masses) / mass


class Pairs:
    """One row's pairs. Each feature gets more only for as long as it is in doubt.

    Args:
        marginals: Lime's distribution, from which a feature's other side is drawn.
        tilted: The row's tilted distribution, from which the samples are drawn.
        directions: Sobol's direction numbers, for one dimension more than there are features.
        seed: Decides the samples.
        features: The indicators to measure.
        levels: (all features,) The row's own levels.
        row: (all features,) The row's values.
        label: The output of the model that is explained.
    """

    growth = 2  # the factor from one look's pairs to the next's

    def __init__(
        self,
        marginals: Marginals,
        tilted: Marginals,
        directions: Directions,
        seed: int,
        features: Ints,
        levels: Ints,
        row: Floats,
        label: int,
    ) -> None:
        self.features, self.samples, self.largest_difference = features, 0, 0.0
        self._marginals, self._tilted = marginals, tilted
        self._directions, self._seed = directions, seed
        self._levels, self._row, self._label = levels, row, label
        self._points = np.zeros(len(features), np.int64)
        self._differences, self._masses = np.zeros((2, len(features), SCRAMBLES))

    @property
    def counts(self) -> Ints:
        """How many pairs each of its `features` has."""
        return SCRAMBLES * self._points

    def estimates(self) -> Floats:
        """Each scramble's weights, as (features, scrambles)."""
        return ratio_estimates(self._differences, self._masses)

    def grow(self, in_doubt: Bools, budget: int, predict: Predict) -> bool:
        """Add pairs for those features in doubt that have the fewest, or return False.

        Args:
            in_doubt: For each of its `features`, whether that needs more pairs.
            budget: The most samples to add. With too few, nothing is added.
            predict: The model.
        """
        start = int(self._points[in_doubt].min())
        chosen = np.flatnonzero(in_doubt & (self._points == start))
        calls = SCRAMBLES * (1 + len(chosen))
        count = min((self.growth - 1) * start or _FIRST_POINTS, budget // calls)
        if count < max(start // 4, 1):
            return False
        step = self._marginals.block_size(2 * SCRAMBLES)
        for first in range(start, start + count, step):
            self._add(chosen, first, min(step, start + count - first), predict)
        self._points[chosen] += count
        self.samples += calls * count
        return True

    def _add(self, chosen: Ints, start: int, count: int, predict: Predict) -> None:
        """Score `count` more points for each chosen feature."""
        draws, for_other_sides = self._draw(start, count)
        as_drawn = score(predict, draws.values.copy())[self._label]
        self._masses[chosen] += draws.ratios.reshape(SCRAMBLES, count).sum(axis=1)
        step = self._marginals.block_size(SCRAMBLES * count)
        for block in np.split(chosen, range(step, len(chosen), step)):
            differences = self._score_pairs(block, draws, for_other_sides, as_drawn, predict)
            self._differences[block] += differences.sum(axis=2)
            self.largest_difference = max(self.largest_difference, np.abs(differences).max())

    @cached_property
    def _drawn_shares(self) -> Floats:
        return self._tilted.drawn_shares()

    def _draw(self, start: int, count: int) -> tuple[Draws, Floats]:
        """The samples of some points, and the uniform numbers that draw a feature's other side."""
        purpose = Purpose.PAIRS.value
        uniforms = sobol_points(self._directions, _EVEN, self._seed, purpose, SCRAMBLES, start, count)
        dimensions = np.arange(1, len(uniforms))
        return draw(self._tilted, self._drawn_shares, uniforms, dimensions), uniforms[0]

    def _score_pairs(
        self, chosen: Ints, draws: Draws, uniforms: Floats, as_drawn: Floats, predict: Predict
    ) -> Floats:
        """The output when like the row minus that when unlike, weighted, as (chosen, scrambles, points)."""
        size = len(as_drawn)
        values, signs = np.tile(draws.values, len(chosen)), np.empty((len(chosen), size))
        for copy, feature in enumerate(self.features[chosen]):
            level = self._levels[feature]
            like = draws.levels[self._marginals.slot[feature]] == level
            other_side = values[feature, copy * size : (copy + 1) * size]
            if level == UNSEEN:
                other_side[:] = self._row[feature]
            else:
                other_side[:] = draw_other_side(self._marginals, feature, level, like, uniforms)
            signs[copy] = np.where(like, -draws.ratios, draws.ratios)
        differences = (score(predict, values)[self._label].reshape(-1, size) - as_drawn) * signs
        return differences.reshape(len(chosen), SCRAMBLES, -1)
