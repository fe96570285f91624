"""Move thresholds from a scaled column back to its feature, so that scoring needs no scaler."""

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.convert.columns import SCALING_SLACK, Column, Route
from limesweep.trees.convert.ensemble import UnsupportedModelError

# Larger limits stand for infinity, in splits that only part the missing values from the rest.
_LARGEST_LIMIT = 1e37


def unscale(
    route: Route, feature_count: int, columns: dict[int, Column], limits: dict[int, Floats]
) -> dict[int, Floats]:
    """For each limit on each of the scaled `columns`, the feature's largest value that stays within it.

    Inverting the line gets close, but a sample can lie exactly on a threshold. So the last bits are
    found by bisection through `route` itself, for all limits at once.
    """
    indices = list(columns)
    features = [column.feature for column in columns.values()]
    if len(set(features)) < len(features):
        raise UnsupportedModelError("a feature is scaled twice")
    wanted = np.zeros((max(len(limits[index]) for index in indices), len(indices)))
    for place, index in enumerate(indices):
        wanted[:, place] = np.resize(limits[index], len(wanted))
    finite = np.abs(wanted) < _LARGEST_LIMIT
    targets = np.where(finite, wanted, 1.0)
    samples = np.zeros((len(wanted), feature_count))

    def within(ranks: Ints) -> np.ndarray:
        samples[:, features] = _in_order(ranks).view(np.float64)
        return route(samples)[:, indices] <= targets

    slope, offset = np.array([column.line for column in columns.values()]).T
    guess = (targets - offset) / slope
    slack = SCALING_SLACK * (np.abs(targets) + np.abs(offset)) / slope + np.finfo(np.float64).tiny
    low, high = (_in_order(bound.view(np.int64)) for bound in (guess - slack, guess + slack))
    if not within(low).all() or within(high).any():
        raise UnsupportedModelError("a column is not scaled by a line")
    while (low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # the mean, without overflow
        inside = within(middle)
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    found = np.where(finite, _in_order(low).view(np.float64), wanted)
    return {index: found[: len(limits[index]), place] for place, index in enumerate(indices)}


def _in_order(bits: Ints) -> Ints:
    """From the bits of floats to integers that sort as the floats do, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
