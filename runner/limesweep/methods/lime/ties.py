"""Whether a selection of features other than stock lime's is only the other side of a tie."""

from collections.abc import Iterable

import numpy as np
from lime.lime_base import LimeBase
from sklearn.linear_model import Ridge

from limesweep.errors import quietly
from limesweep.methods.lime.setting import SCREENING_ALPHA, LimeSetting
from limesweep.methods.lime.stock import StockExplanation
from limesweep.records import WEIGHT_TOLERANCE, Floats

_JITTERS = 12


def is_tie(setting: LimeSetting, features: list[int], stock: StockExplanation, noise: float) -> bool:
    """Whether stock lime could as well have selected these features.

    Args:
        setting: Decides how features are selected.
        features: Our own selection.
        stock: Stock lime's explanation of the same row.
        noise: The rounding error of the model's outputs.
    """
    if len(set(features)) != len(features) or setting.selection == "none":
        return False
    if setting.selection == "lasso_path":
        return _lasso_turns_on_rounding(setting, stock, noise)
    if len(features) != len(stock.ranking):
        return False
    if setting.selection == "forward_selection":
        total = _residual(stock, [])
        return _greedy_order_exists(stock, [], features, WEIGHT_TOLERANCE * total + noise * np.sqrt(total))
    everything = list(range(stock.design.shape[1]))
    scores = np.abs(refit(stock, everything, SCREENING_ALPHA).coef_ * stock.design[0])
    disputed = scores[list(set(features) ^ set(stock.ranking))]
    return bool(np.ptp(disputed) <= WEIGHT_TOLERANCE * scores.max() + noise)


def refit(stock: StockExplanation, features: list[int], alpha: float) -> Ridge:
    """Fit `features` to the neighbourhood of `stock`, with the penalty `alpha`."""
    with quietly():
        return Ridge(alpha=alpha).fit(stock.design[:, features], stock.outputs, stock.kernel_weights)


def _greedy_order_exists(stock: StockExplanation, taken: list[int], left: list[int], slack: float) -> bool:
    """Whether the features `left` can be added one by one, each time as good as the best there is."""
    if not left:
        return True
    others = set(range(stock.design.shape[1])) - set(taken)
    residuals = {feature: _residual(stock, [*taken, feature]) for feature in others}
    return any(
        _greedy_order_exists(stock, [*taken, feature], [other for other in left if other != feature], slack)
        for feature in left
        if residuals[feature] <= min(residuals.values()) + slack
    )


def _residual(stock: StockExplanation, features: list[int]) -> float:
    """The weighted sum of squares that an unpenalised fit on `features` leaves."""
    table = _weighted_table(stock, features)
    solution = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
    return float(np.sum((table[:, -1] - table[:, :-1] @ solution) ** 2))


def _weighted_table(stock: StockExplanation, features: Iterable[int]) -> Floats:
    """These columns and the outputs, scaled and centred so that plain least squares is the weighted fit."""
    table = np.column_stack([stock.design[:, list(features)], stock.outputs])
    table -= np.average(table, axis=0, weights=stock.kernel_weights)
    return table * np.sqrt(stock.kernel_weights)[:, None]


def _lasso_turns_on_rounding(setting: LimeSetting, stock: StockExplanation, noise: float) -> bool:
    """At a tie, scikit-learn's path drops a feature or stops early, so it is tried on jittered inputs."""
    table = _weighted_table(stock, range(stock.design.shape[1]))
    with quietly():
        knots, _ = LimeBase.generate_lars_path(table[:, :-1], table[:, -1])
    if np.isclose(knots[1:], knots[:-1], rtol=1e-12, atol=0).any():
        return True  # two features entered at once
    rng = np.random.default_rng(0)
    for _ in range(_JITTERS):
        design = stock.design * rng.normal(1, 1e-15, stock.design.shape)
        outputs = stock.outputs + rng.normal(0, noise / 1000, len(design))
        with quietly():
            chosen = LimeBase(None).feature_selection(
                design, outputs, stock.kernel_weights, setting.num_features, "lasso_path"
            )
        if set(chosen) != set(stock.ranking):
            return True
    return False
