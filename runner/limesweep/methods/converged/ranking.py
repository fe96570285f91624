"""Selecting and ranking features from the scrambles' estimates, and deciding which need more samples."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from limesweep.compiling import kernel
from limesweep.methods.collect import NEGLIGIBLE, Slots
from limesweep.methods.converged.sobol import SCRAMBLES
from limesweep.methods.converged.tilt import UNSEEN, Tilts
from limesweep.methods.kernel_setting import KernelSetting
from limesweep.records import Bools, Floats, Ints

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
    def of(cls, setting: KernelSetting, n_features: int, tie: float) -> Self:
        length = setting.usual_length(n_features)
        sign = {"any": 0, "positive": 1, "negative": -1}[setting.direction]
        return cls(_SELECTIONS.index(setting.selection), length, sign, tie)


class _Sizes(NamedTuple):
    """One row's features by one measure: the size of the weight, times a factor."""

    each: Floats  # (features, scrambles) estimates of the weights
    weights: Floats
    errors: Floats
    factors: Floats
    largest: float
    rounding: float  # a weight no larger than this is 0


@kernel(nogil=True, error_model="numpy")
def rank(estimates: Floats, tilts: Tilts, rules: Rules, rows: Ints, places: Ints, into: Slots) -> Bools:
    """Writes each of `rows` to its place in `into`. Returns the features in doubt, as (rows, features)."""
    n_features = tilts.levels.shape[1]
    in_doubt, by_score = np.zeros((len(rows), n_features), np.bool_), np.empty(n_features, np.int64)
    weights, errors, factors = np.empty(n_features), np.empty(n_features), np.empty(n_features)
    sizes, scores, ones = np.empty(n_features), np.empty(n_features), np.ones(n_features)
    for number, row in enumerate(rows):
        each, place, inputs, variances = estimates[row], places[row], tilts.inputs[row], tilts.variances[row]
        varying = 0
        for feature in range(n_features):
            weights[feature], errors[feature] = _mean_and_error(each[feature], 1.0, each[feature], 0.0)
            factors[feature] = _factor(rules.selection, inputs[feature], variances[feature])
            sizes[feature], by_score[feature] = abs(weights[feature]), feature
            # A constant comes last, and never enters the lasso path.
            varies = variances[feature] > 0 or tilts.levels[row, feature] == UNSEEN
            scores[feature] = sizes[feature] * factors[feature] if varies else -1.0
            varying += varies
        length = min(rules.length, varying) if rules.selection == _LASSO and varying else rules.length
        _bring_forward(by_score, scores, length + 1)
        listed = by_score[:length].copy()
        _bring_forward(listed, sizes, length)

        rounding = NEGLIGIBLE * into.largest_outputs[place]
        ranking = _Sizes(each, weights, errors, ones, abs(weights[listed[0]]), rounding)
        selecting = _Sizes(each, weights, errors, factors, max(scores[by_score[0]], 0.0), rounding)
        _settle(ranking, selecting, listed, by_score, rules, into.settled[place], in_doubt[number])

        fitted = explained = at_row = 0.0
        for position, feature in enumerate(listed):
            into.features[place, position] = feature
            into.weights[place, position] = weights[feature]
            into.std_errors[place, position] = errors[feature]
            fitted += weights[feature] * tilts.means[row, feature]
            at_row += weights[feature] * inputs[feature]
            explained += weights[feature] ** 2 * variances[feature]
        intercept, variance = each[-2, 0] - fitted, each[-1, 0]
        into.lengths[place] = length
        into.diagnostics[place, 0], into.diagnostics[place, 2] = intercept, intercept + at_row
        into.diagnostics[place, 1] = explained / variance if variance > max(explained, rounding**2) else 1.0
    return in_doubt


@njit
def _settle(
    ranking: _Sizes,
    selecting: _Sizes,
    listed: Ints,
    by_score: Ints,
    rules: Rules,
    settled: Bools,
    doubts: Bools,
) -> None:
    """An entry is settled if it surely keeps its place in the list, and surely outweighs the next one."""
    weights, errors, rounding = ranking.weights, ranking.errors, ranking.rounding
    left_out = by_score[len(listed) :]
    for position, feature in enumerate(listed):
        tie = rules.tie if position < _TOP_RANKS else _LOWER_RANKS_TIE
        doubts[feature] |= errors[feature] > _ACCURACY * ranking.largest + rounding
        selected = len(left_out) == 0 or _beats(selecting, feature, left_out[0], tie, doubts)
        if position + 1 < len(listed):
            _beats(ranking, feature, listed[position + 1], tie, doubts)
        # A direction's list skips entries. That must raise no doubt, or it would change the stopping.
        ahead = abs(weights[feature]) > _SURE * errors[feature] + rounding
        for rival in listed[position + 1 :]:
            if rules.sign == 0 or rules.sign * weights[rival] > 0:
                ahead = _beats(ranking, feature, rival, np.inf, doubts)
                break
        settled[position] = selected and ahead
    # A noisy feature may belong in the list though it is not the first one out.
    factors, weakest = selecting.factors, by_score[len(listed) - 1]
    bar = abs(weights[weakest]) * factors[weakest] + _LOWER_RANKS_TIE * selecting.largest
    for feature in left_out:
        at_most = abs(weights[feature]) + _SURE * errors[feature] - rounding
        doubts[feature] |= at_most * factors[feature] > bar


@njit
def _beats(sizes: _Sizes, feature: int, rival: int, tie: float, doubts: Bools) -> bool:
    """Whether the feature is surely larger. If not, and they are not surely tied, the noisier is in doubt."""
    own = np.copysign(sizes.factors[feature], sizes.weights[feature])
    other = np.copysign(sizes.factors[rival], sizes.weights[rival])
    gap, error = _mean_and_error(sizes.each[feature], own, sizes.each[rival], -other)
    # The rival's sign may be the other one.
    total, total_error = _mean_and_error(sizes.each[feature], own, sizes.each[rival], other)
    rounding = sizes.rounding * abs(own)
    if min(gap - _SURE * error, total - _SURE * total_error) > rounding:
        return True
    if gap + _SURE * error > tie * sizes.largest + rounding:
        noisier = feature if sizes.errors[feature] * abs(own) >= sizes.errors[rival] * abs(other) else rival
        doubts[noisier] = True
    return False


@njit
def _bring_forward(features: Ints, values: Floats, count: int) -> None:
    """Puts the `count` features of the largest values first, in order. Equal ones keep their order."""
    for i in range(1, len(features)):
        feature, place = features[i], min(i, count)
        if values[feature] > values[features[place - 1]]:
            features[i] = features[place - 1]
            while place > 1 and values[feature] > values[features[place - 2]]:
                features[place - 1] = features[place - 2]
                place -= 1
            features[place - 1] = feature


@njit(inline="always")
def _factor(selection: int, own_input: float, variance: float) -> float:
    """With independent inputs, each selection method takes the largest of |weight| times this."""
    if selection == _HIGHEST_WEIGHTS:
        return abs(own_input)
    if selection == _FORWARD:
        return np.sqrt(variance)
    return variance if selection == _LASSO else 1.0


@njit
def _mean_and_error(first: Floats, times: float, second: Floats, second_times: float) -> tuple[float, float]:
    mean = squares = 0.0
    for scramble in range(SCRAMBLES):
        mean += first[scramble] * times + second[scramble] * second_times
    mean /= SCRAMBLES
    for scramble in range(SCRAMBLES):
        squares += (first[scramble] * times + second[scramble] * second_times - mean) ** 2
    return mean, np.sqrt(squares / (SCRAMBLES * (SCRAMBLES - 1)))
