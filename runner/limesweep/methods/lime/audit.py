"""Deciding whether explanations are the same as stock lime's."""

from dataclasses import replace

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE
from limesweep.methods.lime.stock import StockEngine, StockExplanation
from limesweep.methods.lime.ties import WEIGHT_TOLERANCE, is_tie, refit
from limesweep.records import DIAGNOSTICS, FLOAT32_TOLERANCE, Batch, Explanations, Floats
from limesweep.settings import Setting


def audit(
    stock: StockEngine, batch: Batch, explanations: list[Explanations], float32: bool
) -> list[dict[int, str]]:
    """For each of the batch's settings, the positions at which stock lime differs, and how."""
    latest: list[Floats] = []

    def predict_once(samples: Floats) -> Floats:
        """Settings in a batch draw the same samples, and the model is most of lime's time."""
        if not latest or not np.array_equal(latest[0], samples, equal_nan=True):
            latest[:] = samples.copy(), stock.predict(samples)
        return latest[1]

    sharing = StockEngine(stock.statistics, stock.rows, predict_once)
    differences: list[dict[int, str]] = [{} for _ in batch.settings]
    for position in batch.positions:
        one_row = replace(batch, positions=range(position, position + 1))
        for setting, given, found in zip(batch.settings, explanations, differences, strict=True):
            for index in np.flatnonzero(given.positions == position):
                [(_, expected)] = sharing.each_row(stock.statistics.explainer(setting), setting, one_row)
                if isinstance(expected, str):
                    found[position] = f"stock lime failed: {expected}"
                elif difference := _difference(setting, given, int(index), expected, float32):
                    found[position] = difference
    return differences


def _difference(
    setting: Setting, given: Explanations, index: int, expected: StockExplanation, float32: bool
) -> str | None:
    length = given.lengths[index]
    features, weights = given.features[index, :length].tolist(), given.weights[index, :length]
    largest = max(map(abs, expected.ranking.values()))
    noise = (FLOAT32_TOLERANCE if float32 else NEGLIGIBLE) * expected.largest_output
    tolerance = WEIGHT_TOLERANCE * largest + noise
    if max(largest, np.abs(weights).max()) <= 2 * noise:
        return None  # empty, or as good as: the order is only rounding
    if (np.diff(np.abs(weights)) > tolerance).any():
        return "the features are not in order of weight"

    if sorted(features) == sorted(expected.ranking):
        expected_weights = np.array([expected.ranking[feature] for feature in features])
    elif is_tie(setting, features, expected, noise):
        expected_weights = refit(expected, features, setting.ridge_alpha).coef_
    else:
        return f"columns {features} were selected; stock lime selects {list(expected.ranking)}"
    if not (gap := np.abs(weights - expected_weights).max()) <= tolerance:
        return f"a weight differs by {gap:.3g}, where {tolerance:.3g} is allowed"

    if set(features) == set(expected.ranking):
        # These sum over many weights, and R² divides by a variance that can be as small as the noise.
        slack = 1e3 * tolerance
        allowed = (slack, slack / max(largest, noise), slack, slack / max(largest, noise), 1e-6)
        for name, value, stock_value, room in zip(
            DIAGNOSTICS, given.diagnostics[index], expected.diagnostics, allowed, strict=True
        ):
            if not np.isclose(value, stock_value, rtol=1e-6, atol=room):
                return f"{name} is {value:.9g}; stock lime gives {stock_value:.9g}"
    return None
