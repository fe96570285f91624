"""Lime's local model in the limit, where its inputs are independent: its selection and its diagnostics."""

import numpy as np

from limesweep.compiling import kernel
from limesweep.methods.collect import INTERCEPT, LOCAL_PREDICTION, NEGLIGIBLE, R2, Slots
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.converged.tilt import UNSEEN, Tilts
from limesweep.methods.ranking import SIGNS, Rules
from limesweep.records import Floats, Ints


def selection_rules(setting: ConvergedSetting, tilts: Tilts, tie: float) -> Rules:
    """Lime's feature selection, each kind of which takes the largest of |weight| times some factor.

    Args:
        setting: Gives the kind of selection, the lists' length and their direction.
        tilts: The distributions of the rows whose lists are made.
        tie: The share of the largest weight below which a gap in the top ranks is a tie.
    """
    n_rows, n_features = tilts.levels.shape
    lengths = np.full(n_rows, setting.usual_length(n_features))
    varies = (tilts.variances > 0) | (tilts.levels == UNSEEN)
    if setting.selection == "highest_weights":
        factors = np.abs(tilts.inputs)
    elif setting.selection == "forward_selection":
        factors = np.sqrt(tilts.variances)
    elif setting.selection == "lasso_path":
        factors = tilts.variances
        n_varying = varies.sum(axis=1)  # a constant never enters the path
        lengths = np.where(n_varying > 0, np.minimum(lengths, n_varying), lengths)
    else:
        factors = np.ones((n_rows, n_features))
    return Rules(lengths, factors, ~varies, SIGNS[setting.direction], tie, np.zeros((n_rows, n_features)))


@kernel(nogil=True, error_model="numpy")
def write_diagnostics(
    tilts: Tilts, means: Floats, variances: Floats, scales: Floats, places: Ints, into: Slots
) -> None:
    """Write the intercept, R² and local prediction that follow from some rows' lists.

    Args:
        tilts: The rows' distributions.
        means: (rows,) The mean of the model's output under each of those.
        variances: (rows,) The variance of the output times its scale.
        scales: (rows,) Those scales, which keep squares within range.
        places: (rows,) Each row's place in `into`.
        into: Holds the lists, and gets their diagnostics.
    """
    for row, place in enumerate(places):
        at_mean = at_row = explained = 0.0
        for position in range(into.lengths[place]):
            feature, weight = into.features[place, position], into.weights[place, position]
            at_mean += weight * tilts.means[row, feature]
            at_row += weight * tilts.inputs[row, feature]
            explained += (weight * scales[row]) ** 2 * tilts.variances[row, feature]
        intercept = means[row] - at_mean
        rounding = NEGLIGIBLE * into.largest_outputs[place] * scales[row]
        is_inexact = variances[row] > max(explained, rounding**2)
        into.diagnostics[place, INTERCEPT] = intercept
        into.diagnostics[place, R2] = explained / variances[row] if is_inexact else 1.0
        into.diagnostics[place, LOCAL_PREDICTION] = intercept + at_row
