"""Selecting and ranking features from the scrambles' estimates, and deciding which need more samples."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from limesweep.compiling import kernel
from limesweep.methods.collect import NEGLIGIBLE, Slots
from limesweep.methods.converged.sobol import SCRAMBLES
from limesweep.methods.converged.tilt import UNSEEN, Tilts
from limesweep.records import Bools, Floats, Ints
from limesweep.settings import Setting

# Student's t with 14 degrees of freedom passes this 0.1% of the time, on either side. That leaves a tie
# under 1% for all the looks that a row takes.
_SURE = 4.14
_ACCURACY = 0.005  # of the largest weight: the standard error that every entry has to reach
_TOP_RANKS = 5  # which people read, and so are told apart more finely
_LOWER_RANKS_TIE = 0.03
_SELECTIONS = ("highest_weights", "forward_selection", "lasso_path", "none")
_HIGHEST_WEIGHTS, _FORWARD, _LASSO = range(3)


class Rules(NamedTuple):
    selection: int
    length: int
    sign: int  # of the entries that the direction keeps, or 0
    tie: float  # of the largest weight: a gap in the top ranks that is surely smaller is left unsettled

    @classmethod
    def of(cls, setting: Setting, n_features: int, tie: float) -> Self:
        length = n_features if setting.selection == "none" else min(setting.num_features, n_features)
        sign = {"any": 0, "positive": 1, "negative": -1}[setting.direction]
        return cls(_SELECTIONS.index(setting.selection or "none"), length, sign, tie)


@kernel(nogil=True, error_model="numpy")
def rank(estimates: Floats, tilts: Tilts, rules: Rules, rows: Ints, places: Ints, into: Slots) -> Bools:
    """Writes each of `rows` to its place in `into`. Returns the features in doubt, as (rows, features)."""
    n_features = tilts.levels.shape[1]
    in_doubt = np.zeros((len(rows), n_features), np.bool_)
    weights, errors, factors = np.empty(n_features), np.empty(n_features), np.empty(n_features)
    ones = np.ones(n_features)
    for number, row in enumerate(rows):
        each, place, doubts, candidates = estimates[row], places[row], in_doubt[number], 0
        for feature in range(n_features):
            weights[feature], errors[feature] = _mean_and_error(each[feature], 1.0, each[feature], 0.0)
            factors[feature] = _factor(
                rules.selection, tilts.inputs[row, feature], tilts.variances[row, feature]
            )
        scores = np.abs(weights) * factors
        for feature in range(n_features):
            if tilts.variances[row, feature] == 0 and tilts.levels[row, feature] != UNSEEN:
                scores[feature] = -1.0  # a constant comes last, and never enters the lasso path
            else:
                candidates += 1
        length = min(rules.length, candidates) if rules.selection == _LASSO and candidates else rules.length
        by_score = np.argsort(-scores, kind="mergesort")
        listed = by_score[:length][np.argsort(-np.abs(weights[by_score[:length]]), kind="mergesort")]
        largest, rounding = abs(weights[listed[0]]), NEGLIGIBLE * into.largest_outputs[place]
        fitted = explained = at_row = 0.0
        for position, feature in enumerate(listed):
            tie = rules.tie if position < _TOP_RANKS else max(rules.tie, _LOWER_RANKS_TIE)
            doubts[feature] |= errors[feature] > _ACCURACY * largest + rounding
            selected = True
            if length < n_features:
                rival = by_score[length]
                selected, reach = _compare(each, weights, factors, feature, rival, rounding)
                if not selected and reach > tie * scores[by_score[0]] + rounding * factors[feature]:
                    doubts[
                        feature
                        if errors[feature] * factors[feature] >= errors[rival] * factors[rival]
                        else rival
                    ] = True
            if position + 1 < length:
                rival = listed[position + 1]
                ahead, reach = _compare(each, weights, ones, feature, rival, rounding)
                if not ahead and reach > tie * largest + rounding:
                    doubts[feature if errors[feature] >= errors[rival] else rival] = True
            ahead = abs(weights[feature]) > _SURE * errors[feature] + rounding
            for rival in listed[position + 1 :]:
                if rules.sign == 0 or rules.sign * weights[rival] > 0:
                    ahead = _compare(each, weights, ones, feature, rival, rounding)[0]
                    break
            into.features[place, position], into.weights[place, position] = feature, weights[feature]
            into.std_errors[place, position], into.settled[place, position] = (
                errors[feature],
                selected and ahead,
            )
            fitted += weights[feature] * tilts.means[row, feature]
            at_row += weights[feature] * tilts.inputs[row, feature]
            explained += weights[feature] ** 2 * tilts.variances[row, feature]
        for feature in by_score[length:]:  # a noisy one may belong in the list, though it is not next
            margin = scores[by_score[length - 1]] + _LOWER_RANKS_TIE * scores[by_score[0]] - scores[feature]
            doubts[feature] |= (_SURE * errors[feature] - rounding) * factors[feature] > margin
        intercept, variance = each[-2, 0] - fitted, each[-1, 0]
        into.lengths[place] = length
        into.diagnostics[place, 0], into.diagnostics[place, 2] = intercept, intercept + at_row
        into.diagnostics[place, 1] = explained / variance if variance > max(explained, rounding**2) else 1.0
    return in_doubt


@njit(inline="always")
def _factor(selection: int, own_input: float, variance: float) -> float:
    """With independent inputs, each selection method takes the largest of |weight| times this."""
    if selection == _HIGHEST_WEIGHTS:
        return abs(own_input)
    if selection == _FORWARD:
        return np.sqrt(variance)
    return variance if selection == _LASSO else 1.0


@njit
def _compare(
    each: Floats, weights: Floats, factors: Floats, feature: int, rival: int, rounding: float
) -> tuple[bool, float]:
    """Whether the feature is surely larger in size, whichever sign the rival has, and the most it may lead by."""
    own = np.copysign(factors[feature], weights[feature])
    other = np.copysign(factors[rival], weights[rival])
    gap, error = _mean_and_error(each[feature], own, each[rival], -other)
    total, total_error = _mean_and_error(each[feature], own, each[rival], other)
    sure = min(gap - _SURE * error, total - _SURE * total_error) > rounding * factors[feature]
    return sure, gap + _SURE * error


@njit
def _mean_and_error(first: Floats, times: float, second: Floats, second_times: float) -> tuple[float, float]:
    mean = squares = 0.0
    for scramble in range(SCRAMBLES):
        mean += first[scramble] * times + second[scramble] * second_times
    mean /= SCRAMBLES
    for scramble in range(SCRAMBLES):
        squares += (first[scramble] * times + second[scramble] * second_times - mean) ** 2
    return mean, np.sqrt(squares / (SCRAMBLES * (SCRAMBLES - 1)))
