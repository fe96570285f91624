"""What the sampler learns about the whole background, once: whom to draw, and its control variates."""

from typing import NamedTuple

import numpy as np

from limesweep.methods.shapley.walks import Score
from limesweep.records import Bools, Floats, Ints

_KNOTS = 33  # of a number's curve
_ANCHORS = 8  # the rows over which a curve is averaged
_VALUES_AT_ONCE = 2**21
_UNUSUAL = 0.1  # the share of draws for each of three ways in which a row can stand out


class Background(NamedTuple):
    """The background rows in order of one output, and what predicts the steps of a walk from them.

    A feature's *effect* is how the output moves with that feature alone. Effects and outputs are known for
    every row, so a sample's chance excess of either can be taken out of its estimates.

    Attributes:
        order: (rows,) The rows' numbers, by rising output. The other arrays follow it.
        outputs: (rows,) The outputs.
        effects: (features, rows) Each feature's effect, standardised.
        trends: (4, rows) 1, the standardised output, its rank, and the square of that.
        means: (features, 8) The mean of each control variate.
        bounds: (rows + 1,) The running total of the rows' chances to be drawn.
    """

    order: Ints
    outputs: Floats
    effects: Floats
    trends: Floats
    means: Floats
    bounds: Floats

    def controls(self, features: Ints, drawn: Ints) -> Floats:
        """The control variates of `features` for the rows `drawn`, as (features, 8, drawn), best first."""
        controls = np.empty((len(features), 2 * len(self.trends), len(drawn)))
        controls[:, ::2] = self.trends[:, drawn]
        controls[:, 1::2] = controls[:, ::2] * self.effects[np.ix_(features, drawn)][:, None]
        return controls

    def draw(self, uniforms: Floats) -> tuple[Ints, Floats]:
        """The place of a row for each of the `uniforms`, and its weight, which is 1 on average.

        Each binary digit halves the rows that are left. So evenly spread numbers draw from every stratum of
        the output, and in the end take each row exactly as often as its weight assumes.
        """
        low, high = np.zeros(len(uniforms), np.int64), np.full(len(uniforms), len(self.order))
        weights = np.full(len(uniforms), 1 / len(self.order))
        while (several := high - low > 1).any():
            middle = (self.bounds[low] + self.bounds[high]) / 2
            cut = np.searchsorted(self.bounds, middle)
            cut -= middle - self.bounds[cut - 1] < self.bounds[cut] - middle
            cut = np.clip(cut, low + 1, high - 1)
            uniforms, upper = np.modf(2 * uniforms)
            low = np.where(several & (upper == 1), cut, low)
            high = np.where(several & (upper == 0), cut, high)
            weights[several] *= 2
        return low, weights


def learn_background(rows: Floats, categorical: Bools, of_column: Ints, score: Score) -> Background:
    """Score the background, and trace each column's effect.

    Args:
        rows: The encoded background.
        categorical: Which of its columns hold codes.
        of_column: The feature of each column.
        score: The model.
    """
    outputs = _in_parts(score, rows)
    order = np.argsort(outputs, kind="stable")
    ranks = (2 * np.arange(len(rows)) + 1) / len(rows) - 1
    anchors = rows[order[(2 * np.arange(_ANCHORS) + 1) * len(rows) // (2 * _ANCHORS)]]
    effects, oddity = np.zeros((of_column.max() + 1, len(rows))), np.zeros(len(rows))
    for column, feature in enumerate(of_column):
        values = rows[order, column]
        effects[feature] += _effects(values, categorical[column], column, anchors, score)
        oddity = np.maximum(oddity, _oddity(values, categorical[column]))
    for feature, own in enumerate(effects):
        is_flat = np.ptp(own) <= 1e-12 * np.abs(outputs).max()
        effects[feature] = 0 if is_flat else _standardised(own)
    trends = np.array([np.ones(len(rows)), _standardised(outputs[order]), ranks, ranks**2])
    means = np.empty((len(effects), 2 * len(trends)))
    means[:, ::2], means[:, 1::2] = trends.mean(axis=1), effects @ trends.T / len(rows)

    # A few rows may hold most of a weight. Left undrawn, they would leave no trace in its standard error.
    chances = np.full(len(rows), 1 - 3 * _UNUSUAL)
    for squares in (trends[1] ** 2, np.abs(effects).max(axis=0) ** 2, oddity):
        chances += _UNUSUAL * squares / (squares.mean() or 1)
    return Background(order, outputs[order], effects, trends, means, np.append(0, np.cumsum(chances)))


def _effects(values: Floats, categorical: bool, column: int, anchors: Floats, score: Score) -> Floats:
    """The anchors' mean output with each of `values` in `column`. Many numbers are interpolated."""
    knots = np.unique(values)  # NaN comes last
    missing = np.isnan(values)
    if not categorical and len(knots) > _KNOTS:
        quantiles = np.quantile(values[~missing], np.linspace(0, 1, _KNOTS), method="nearest")
        knots = np.unique(np.append(quantiles, knots[-1]))
    at_once = max(1, _VALUES_AT_ONCE // anchors.size)
    curve = np.empty(len(knots))
    for first in range(0, len(knots), at_once):
        part = knots[first : first + at_once]
        samples = np.tile(anchors, (len(part), 1))
        samples[:, column] = part.repeat(len(anchors))
        curve[first : first + at_once] = score(samples).reshape(len(part), -1).mean(axis=1)
    known = ~np.isnan(knots)
    if not known.any():
        return np.zeros(len(values))
    return np.where(missing, curve[-1], np.interp(values, knots[known], curve[known]))


def _oddity(values: Floats, categorical: bool) -> Floats:
    """How far each of a column's `values` stands out, as a squared z-score or its like for a category."""
    if categorical:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        return len(values) / len(counts) / counts[codes]
    missing = np.isnan(values)
    oddity = _standardised(missing.astype(float)) ** 2
    if not missing.all():
        oddity[~missing] += _standardised(values[~missing]) ** 2
    return oddity


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(len(values))


def _in_parts(score: Score, rows: Floats) -> Floats:
    at_once = max(1, _VALUES_AT_ONCE // rows.shape[1])
    return np.concatenate([score(rows[first : first + at_once]) for first in range(0, len(rows), at_once)])
