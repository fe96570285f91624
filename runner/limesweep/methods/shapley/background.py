"""What the sampler learns about the whole background, once: whom to draw, and its control variates."""

from typing import NamedTuple

import numpy as np

from limesweep.errors import LimesweepError, describe
from limesweep.methods.collect import NEGLIGIBLE
from limesweep.methods.shapley.surrogate import Surrogate, fit_surrogate
from limesweep.methods.shapley.walks import VALUES_AT_ONCE, Score
from limesweep.records import Bools, Floats, Ints

_UNUSUAL = 0.15  # the share of draws for each of three ways in which a row can stand out


class Background(NamedTuple):
    """The background rows in order of one output, and what predicts the steps of a walk from them.

    Effects and outputs are known for every row, so a sample's chance excess of either can be taken out of
    its estimates.

    Attributes:
        order: (rows,) The rows' numbers, by rising output. The other arrays follow it.
        outputs: (rows,) The outputs.
        surrogate: The imitation of the model.
        effects: (features, rows) Each feature's effect in the surrogate.
        standard_effects: (features, rows) The same, standardised.
        trends: (4, rows) 1, the standardised output, its rank, and the square of that.
        means: (1 + features, 4) The mean of each trend, alone and times each standardised effect.
        bounds: (rows + 1,) The running total of the rows' chances to be drawn.
    """

    order: Ints
    outputs: Floats
    surrogate: Surrogate
    effects: Floats
    standard_effects: Floats
    trends: Floats
    means: Floats
    bounds: Floats

    def controls(self, features: Ints, drawn: Ints) -> tuple[Floats, Floats]:
        """Control variates for the rows `drawn`, as (estimates, controls, drawn), and their true means.

        Each trend stands alone and times the effect of each of an estimate's `features`. The best come first.
        """
        effects = self.standard_effects[features[:, :, None], drawn]
        effects = np.concatenate([np.ones_like(effects[:, :1]), effects], axis=1)
        controls = self.trends[:, None, drawn] * effects[:, None]
        means = self.means[np.column_stack([np.zeros(len(features), int), features + 1])].swapaxes(1, 2)
        return controls.reshape(len(features), -1, len(drawn)), means.reshape(len(features), -1)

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
    at_once = max(1, VALUES_AT_ONCE // rows.shape[1])
    try:
        outputs = np.concatenate([score(rows[at : at + at_once]) for at in range(0, len(rows), at_once)])
    except Exception as error:
        raise LimesweepError(
            "the model fails on the rows with which a row is compared, by default the training data. "
            f"Give a background that it accepts. {describe(error)}"
        ) from error
    order = np.argsort(outputs, kind="stable")
    ranks = (2 * np.arange(len(rows)) + 1) / len(rows) - 1
    surrogate = fit_surrogate(rows, outputs, categorical, score)
    effects = surrogate.effects(rows, of_column)[:, order]
    standard = np.array([_standardised(own) for own in effects])
    oddity = np.zeros(len(rows))
    for values, has_codes in zip(rows.T, categorical, strict=True):
        oddity = np.maximum(oddity, _oddity(values[order], has_codes))
    trends = np.array([np.ones(len(rows)), _standardised(outputs[order]), ranks, ranks**2])
    means = np.vstack([trends.mean(axis=1), standard @ trends.T / len(rows)])

    # A few rows may hold most of a weight. Left undrawn, they would leave no trace in its standard error.
    chances = np.full(len(rows), 1 - 3 * _UNUSUAL)
    for squares in (trends[1] ** 2, np.abs(standard).max(axis=0) ** 2, oddity):
        chances += _UNUSUAL * squares / (squares.mean() or 1)
    bounds = np.append(0, np.cumsum(chances))
    return Background(order, outputs[order], surrogate, effects, standard, trends, means, bounds)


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
    largest = np.abs(values).max()
    if np.ptp(values) <= NEGLIGIBLE * largest:
        return np.zeros(len(values))
    values = values / largest  # which keeps their squares within range
    return (values - values.mean()) / values.std()
