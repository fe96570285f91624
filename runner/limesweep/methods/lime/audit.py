"""Deciding whether explanations are the same as stock lime's."""

import numpy as np

from limesweep.methods.collect import NEGLIGIBLE, grade
from limesweep.methods.comparing import Mismatch, Ranking, Tolerance, compare
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.lime.stock import StockError, StockExplanation, StockRun
from limesweep.methods.lime.ties import is_tie, refit
from limesweep.records import FLOAT32_TOLERANCE, WEIGHT_TOLERANCE, Explanations, Quality


def audit_row(run: StockRun, position: int, given: Explanations, float32: bool) -> Mismatch | None:
    """How the list at `position` in `given` differs from what `run` gets. `float32` allows more rounding."""
    # Lime explains the row even if we have no list for it, since that moves a sequential stream on.
    own = np.flatnonzero(given.positions == position)
    try:
        stock = run.explain(position)
    except StockError as error:
        return Mismatch(f"stock lime failed: {error}", is_failure=True) if len(own) else None
    if not len(own):
        return None
    return _mismatch(run.setting, Ranking.of(given, int(own[0])), stock, float32)


def _mismatch(
    setting: LimeSetting, given: Ranking, stock: StockExplanation, float32: bool
) -> Mismatch | None:
    if not given.features:
        return Mismatch("the list has no entries")
    # It is graded from its own weights and neighbour mass, which are compared in their turn.
    [quality] = grade(given.weights[:1], np.array([given.diagnostics]), np.abs(stock.outputs).max())
    weights = np.array(list(stock.ranking.values()))
    expected = Ranking(list(stock.ranking), weights, Quality(quality), np.array(stock.diagnostics))
    largest = np.abs(weights).max()
    noise = (FLOAT32_TOLERANCE if float32 else NEGLIGIBLE) * stock.largest_output
    if max(largest, np.abs(given.weights).max()) <= 2 * noise:  # empty, or as good as
        return compare(given, expected, None, "stock lime")
    if set(given.features) != set(expected.features) and is_tie(setting, given.features, stock, noise):
        refitted = refit(stock, given.features, setting.ridge_alpha).coef_
        expected = Ranking(given.features, refitted, expected.quality, diagnostics=None)
    return compare(given, expected, _tolerance(largest, noise), "stock lime")


def _tolerance(largest_weight: float, noise: float) -> Tolerance:
    allowed = WEIGHT_TOLERANCE * largest_weight + noise
    # Diagnostics sum over many weights, and R² divides by a variance that can be as small as the noise.
    slack = 1e3 * allowed
    share = slack / max(largest_weight, noise)
    return Tolerance(allowed, (slack, share, slack, share, 1e-6), 1e-6)
