"""Deciding whether explanations are the same as stock lime's."""

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE, grade
from limesweep.methods.lime.explainers import StockExplainers
from limesweep.methods.lime.setting import LimeSetting, lime_settings
from limesweep.methods.lime.stock import SharedDraws, StockExplanation, StockRun
from limesweep.methods.lime.ties import is_tie, refit
from limesweep.methods.protocol import Rows
from limesweep.records import (
    DIAGNOSTICS,
    FLOAT32_TOLERANCE,
    WEIGHT_TOLERANCE,
    Batch,
    Explanations,
    Floats,
    Predict,
    Quality,
)

STOCK_FAILED = "stock lime failed"


def audit(
    explainers: StockExplainers,
    batch: Batch,
    rows: Rows,
    predict: Predict,
    explanations: list[Explanations],
    float32: bool,
) -> list[dict[int, str]]:
    """For each of the batch's settings, the positions at which stock lime's whole list differs, and how."""
    latest: list[Floats] = []

    def predict_once(samples: Floats) -> Floats:
        """Settings in a batch draw the same samples, and the model is most of lime's time."""
        if not latest or not np.array_equal(latest[0], samples, equal_nan=True):
            latest[:] = samples.copy(), predict(samples)
        return latest[1]

    runs = [StockRun(explainers, setting, rows, predict_once) for setting in lime_settings(batch)]
    draws = SharedDraws()
    for run in runs:
        draws.attach(run.explainer)
    results = [run.each_row(batch) for run in runs]
    differences: list[dict[int, str]] = [{} for _ in batch.settings]
    for _ in batch.positions:
        for run, result, given, found in zip(runs, results, explanations, differences, strict=True):
            position, expected = next(result)
            for index in np.flatnonzero(given.positions == position):
                if isinstance(expected, str):
                    found[position] = f"{STOCK_FAILED}: {expected}"
                elif difference := _difference(run.setting, given, int(index), expected, float32):
                    found[position] = difference
            del expected  # it holds all of its samples
    return differences


def _difference(
    setting: LimeSetting, given: Explanations, index: int, expected: StockExplanation, float32: bool
) -> str | None:
    length = given.lengths[index]
    features, weights = given.features[index, :length].tolist(), given.weights[index, :length]
    if not length:
        return "the list has no entries"
    # Graded from its own weights and neighbour mass, which are compared below.
    [quality] = grade(weights[:1], given.diagnostics[index, None], np.abs(expected.outputs).max())
    if given.quality[index] != quality:
        return f"it is marked {Quality(given.quality[index])!s}, but is {Quality(quality)!s}"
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
