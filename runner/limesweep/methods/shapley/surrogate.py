"""An additive imitation of the model, which foretells a part of each step. No estimate relies on its fit.

A probability is imitated as the sigmoid of a sum of effects. It then foretells that a step is large only
where the walk crosses from one class to the other, and that luck of the order is most of a step's noise.
"""

from typing import NamedTuple

import numpy as np

from limesweep.compiling import kernel
from limesweep.methods.shapley.walks import VALUES_AT_ONCE, Score
from limesweep.records import Bools, Floats, Ints

_KNOTS = 33  # of a number's curve
_ANCHORS = 8  # the rows over which a curve is averaged
_PADDINGS = (1e-12, 1e-6, 1e-3, 0.03, 0.3)
_MOST_PLACES = 32
_LARGEST_EFFECT, _LARGEST_SUM = 50.0, 300.0  # of log-odds, so that no exponential overflows


class Surrogate(NamedTuple):
    """Each column's *effect*: how the linked output moves with that column alone.

    Attributes:
        padding: What is added to a probability's two sides before the logit, or None for other outputs.
        knots: For each column, some of its values in rising order. NaN comes last.
        curves: For each column, its effect at those.
    """

    padding: float | None
    knots: list[Floats]
    curves: list[Floats]

    def effects(self, rows: Floats, of_column: Ints) -> Floats:
        """The effect of each feature in `rows`, as (features, rows). `of_column` maps columns to those."""
        effects = np.zeros((of_column.max() + 1, len(rows)))
        for values, feature, knots, curve in zip(rows.T, of_column, self.knots, self.curves, strict=True):
            if n_known := len(knots) - np.isnan(knots[-1]):
                between = np.interp(values, knots[:n_known], curve[:n_known])
                effects[feature] += np.where(np.isnan(values), curve[-1], between)
        return effects


def linked(outputs: Floats, padding: float | None) -> Floats:
    """The `outputs` on the scale on which effects add up: as they are, or their logit with this `padding`."""
    if padding is None:
        return outputs
    outputs = np.clip(outputs, 0, 1)
    return np.log((outputs + padding) / (1 - outputs + padding))


def fit_surrogate(rows: Floats, outputs: Floats, categorical: Bools, score: Score) -> Surrogate:
    """Trace each column's effect from a few rows, and choose the link under which those agree best.

    Args:
        rows: The encoded background.
        outputs: The model's outputs for it.
        categorical: Which of its columns hold codes.
        score: The model.
    """
    is_probability = outputs.min() >= 0 and outputs.max() <= 1
    levels = (np.arange(_ANCHORS) + 0.5) / _ANCHORS
    if not is_probability:
        levels = np.quantile(outputs, levels)
    anchors = rows[np.abs(outputs - levels[:, None]).argmin(axis=1)]
    knots = [_knots(values, has_codes) for values, has_codes in zip(rows.T, categorical, strict=True)]
    traces = [_trace(anchors, column, own, score) for column, own in enumerate(knots)]

    def disagreement(padding: float) -> float:
        curves = [linked(trace, padding) for trace in traces]
        curves = [each - each.mean(axis=1, keepdims=True) for each in curves]
        return sum(each.var(axis=0).mean() for each in curves) / (sum(each.var() for each in curves) or 1)

    padding = min(_PADDINGS, key=disagreement) if is_probability else None
    return Surrogate(padding, knots, [linked(trace, padding).mean(axis=0) for trace in traces])


def _knots(values: Floats, categorical: bool) -> Floats:
    knots = np.unique(values)
    if categorical or len(knots) <= _KNOTS:
        return knots
    quantiles = np.nanquantile(values, np.linspace(0, 1, _KNOTS), method="nearest")
    return np.unique(np.append(quantiles, knots[-1]))


def _trace(anchors: Floats, column: int, knots: Floats, score: Score) -> Floats:
    """The output of each of the `anchors` with each of the `knots` in `column`, as (anchors, knots)."""
    at_once, parts = max(1, VALUES_AT_ONCE // anchors.size), []
    for part in np.split(knots, range(at_once, len(knots), at_once)):
        samples = anchors.repeat(len(part), axis=0)
        samples[:, column] = np.tile(part, len(anchors))
        parts.append(score(samples).reshape(len(anchors), -1))
    return np.hstack(parts)


@kernel(nogil=True, error_model="numpy", fastmath=True)
def luck_of_order(changes: Floats, starts: Floats, ends: Floats, orders: Ints, wanted: Bools) -> Floats:
    """By how much the surrogate's steps exceed their mean over other places in the order, as (wanted, walks).

    Every place is equally likely, so the mean of this is exactly 0.

    Args:
        changes: (walks, features) The explained row's effects minus the background row's.
        starts: (walks,) The log-odds of the background rows.
        ends: (walks,) The log-odds at which the walks end.
        orders: (walks, features) The order in which each walk swaps the features.
        wanted: (features,) Those whose steps are measured.
    """
    n_walks, n_features = orders.shape
    luck, numbers = np.zeros((wanted.sum(), n_walks)), np.cumsum(wanted) - 1
    stride = -(-n_features // _MOST_PLACES)
    factors, odds = np.empty(n_features), np.empty((2, n_features + 1))  # against the class, each way
    for walk in range(n_walks):
        # What the effects leave unexplained is shared among them, so that the walk ends at the right output.
        missed, total, so_far = ends[walk] - starts[walk], 1e-300, 0.0
        for change in changes[walk]:
            missed, total = missed - change, total + abs(change)
        for place in range(n_features + 1):
            odds[0, place] = np.exp(min(-starts[walk] - so_far, _LARGEST_SUM))
            odds[1, place] = np.exp(min(so_far - ends[walk], _LARGEST_SUM))
            if place < n_features:
                change = changes[walk, orders[walk, place]]
                change = min(max(change + abs(change) / total * missed, -_LARGEST_EFFECT), _LARGEST_EFFECT)
                factors[place], so_far = np.exp(change), so_far + change
        for own in range(n_features):
            if not wanted[orders[walk, own]]:
                continue
            factor, first, steps, count = factors[own], 0.0, 0.0, 0
            for shift in range(0, n_features, stride):
                place = own + shift - (n_features if own + shift >= n_features else 0)
                if place <= own:
                    forward, backward = odds[0, place], odds[1, place] * factor
                else:
                    forward, backward = odds[0, place + 1] * factor, odds[1, place + 1]
                step = forward / ((1 + forward) * (factor + forward))
                step += backward / ((1 + backward) * (factor + backward))
                first, steps, count = first if count else step, steps + step, count + 1
            luck[numbers[orders[walk, own]], walk] = (factor - 1) * (first - steps / count) / 2
    return luck
