"""Ranking sampled weights: their standard errors, which ranks are settled, and what needs more samples.

A method estimates each weight REPLICATES times, independently, and samples until no feature is in doubt.
"""

import math
from typing import NamedTuple

import numpy as np

from limesweep.compiling import inner, kernel
from limesweep.methods.collect import NEGLIGIBLE, SURE, Slots
from limesweep.records import Bools, Floats, Ints
from limesweep.settings import Direction

REPLICATES = 15
SIGNS: dict[Direction, int] = {"any": 0, "positive": 1, "negative": -1}

_ACCURACY = 0.005  # of the largest weight: the standard error that every entry has to reach
_TOP_RANKS = 5  # which people read, and so are told apart more finely
_LOWER_RANKS_TIE = 0.03


class Rules(NamedTuple):
    """How some rows' lists are made. A list takes the features with the best scores, in order of weight.

    Attributes:
        lengths: (rows,) How many features each list takes.
        factors: (rows, features) A feature's score is the size of its weight times this.
        last_resorts: (rows, features) The features that are taken only after all others.
        sign: The sign of the entries that the setting's direction keeps, from SIGNS.
        tie: A gap in the top ranks that is surely below this share of the largest weight is left unsettled.
        hidden_errors: (rows, features) A standard error that the replicates' spread cannot show, as when no
            sample has met a rare case yet. It adds to theirs, independently for each feature.
    """

    lengths: Ints
    factors: Floats
    last_resorts: Bools
    sign: int
    tie: float
    hidden_errors: Floats


class _Sizes(NamedTuple):
    """One row's features by one measure: the size of the weight, times a factor."""

    replicates: Floats  # (features, REPLICATES)
    weights: Floats
    errors: Floats
    hidden_errors: Floats
    factors: Floats
    largest: float
    rounding: float  # a weight no larger than this is 0


@kernel(nogil=True, error_model="numpy")
def rank(replicates: Floats, rules: Rules, rows: Ints, places: Ints, into: Slots) -> Bools:
    """Write the lists of some rows, and return the features still in doubt, as (len(rows), features).

    Args:
        replicates: (all rows, features, REPLICATES) Independent estimates of each weight.
        rules: How the lists of all rows are made.
        rows: The numbers of the rows to rank now.
        places: (all rows,) Each row's place in `into`.
        into: Gets the entries, the lengths and `ran_out`. Its `largest_outputs` must be filled already.
    """
    n_features = replicates.shape[1]
    in_doubt = np.zeros((len(rows), n_features), np.bool_)
    weights, errors, sizes = np.empty(n_features), np.empty(n_features), np.empty(n_features)
    scores, ones, by_score = np.empty(n_features), np.ones(n_features), np.empty(n_features, np.int64)
    own, hidden = np.empty((n_features, REPLICATES)), np.empty(n_features)
    for number, row in enumerate(rows):
        factors, length, place = rules.factors[row], rules.lengths[row], places[row]
        scale = scale_of(into.largest_outputs[place])
        for feature in range(n_features):
            for i in range(REPLICATES):
                own[feature, i] = replicates[row, feature, i] * scale
            hidden[feature] = rules.hidden_errors[row, feature] * scale
            weights[feature], errors[feature] = _mean_and_error(own[feature])
            if hidden[feature]:
                errors[feature] = math.hypot(errors[feature], hidden[feature])
            sizes[feature] = abs(weights[feature])
            scores[feature] = -1.0 if rules.last_resorts[row, feature] else sizes[feature] * factors[feature]
            by_score[feature] = feature
        _bring_forward(by_score, scores, length + 1)
        listed = by_score[:length].copy()
        _bring_forward(listed, sizes, length)

        rounding = NEGLIGIBLE * into.largest_outputs[place] * scale
        ranking = _Sizes(own, weights, errors, hidden, ones, sizes[listed[0]], rounding)
        selecting = _Sizes(own, weights, errors, hidden, factors, max(scores[by_score[0]], 0.0), rounding)
        left_out, doubts = by_score[length:], in_doubt[number]
        _settle(ranking, selecting, listed, left_out, rules.sign, rules.tie, into.settled[place], doubts)
        _doubt_left_out(selecting, by_score[length - 1], left_out, doubts)

        into.lengths[place], into.ran_out[place] = length, doubts.any()
        for position, feature in enumerate(listed):
            into.features[place, position] = feature
            into.weights[place, position] = weights[feature] / scale
            into.std_errors[place, position] = errors[feature] / scale
    return in_doubt


@inner()
def scale_of(size: float) -> float:
    """The power of two that brings `size` near 1. It changes no digit, and keeps squares within range."""
    return math.ldexp(1.0, -min(max(math.frexp(size)[1], -1000), 1000))


@inner()
def _settle(
    ranking: _Sizes,
    selecting: _Sizes,
    listed: Ints,
    left_out: Ints,
    sign: int,
    top_tie: float,
    settled: Bools,
    doubts: Bools,
) -> None:
    """An entry is settled if it surely keeps its place in the list, and surely outweighs the next one."""
    weights, errors, rounding = ranking.weights, ranking.errors, ranking.rounding
    for position, feature in enumerate(listed):
        tie = top_tie if position < _TOP_RANKS else _LOWER_RANKS_TIE
        if errors[feature] > _ACCURACY * ranking.largest + rounding:
            doubts[feature] = True
        selected = len(left_out) == 0 or _beats(selecting, feature, left_out[0], tie, doubts)
        if position + 1 < len(listed):
            _beats(ranking, feature, listed[position + 1], tie, doubts)
        # A direction's list skips entries. That must raise no doubt, or it would change the stopping.
        ahead, has_rival = True, False
        for rival in listed[position + 1 :]:
            if sign == 0 or sign * weights[rival] > 0:
                ahead, has_rival = ahead and _beats(ranking, feature, rival, np.inf, doubts), True
                if sign == 0 or abs(weights[rival]) > SURE * errors[rival] + rounding:
                    break
        if not has_rival:
            ahead = abs(weights[feature]) > SURE * errors[feature] + rounding
        settled[position] = selected and ahead


@inner()
def _doubt_left_out(selecting: _Sizes, weakest: int, left_out: Ints, doubts: Bools) -> None:
    """A noisy feature may belong in the list, in place of the weakest, though it is not the first one out."""
    weights, factors = selecting.weights, selecting.factors
    bar = abs(weights[weakest]) * factors[weakest] + _LOWER_RANKS_TIE * selecting.largest
    for feature in left_out:
        at_most = abs(weights[feature]) + SURE * selecting.errors[feature] - selecting.rounding
        if at_most * factors[feature] > bar:
            doubts[feature] = True


@inner()
def _beats(sizes: _Sizes, feature: int, rival: int, tie: float, doubts: Bools) -> bool:
    """Whether the feature is surely larger. If not, and they are not surely tied, the noisier is in doubt."""
    own = np.copysign(sizes.factors[feature], sizes.weights[feature])
    other = np.copysign(sizes.factors[rival], sizes.weights[rival])
    gap, error = _mean_and_error_of_sum(sizes.replicates[feature], own, sizes.replicates[rival], -other)
    # The rival's sign may be the other one.
    total, total_error = _mean_and_error_of_sum(
        sizes.replicates[feature], own, sizes.replicates[rival], other
    )
    if sizes.hidden_errors[feature] or sizes.hidden_errors[rival]:
        hidden = math.hypot(sizes.hidden_errors[feature] * own, sizes.hidden_errors[rival] * other)
        error, total_error = math.hypot(error, hidden), math.hypot(total_error, hidden)
    rounding = sizes.rounding * abs(own)
    if min(gap - SURE * error, total - SURE * total_error) > rounding:
        return True
    if gap + SURE * error > tie * sizes.largest + rounding:
        noisier = feature if sizes.errors[feature] * abs(own) >= sizes.errors[rival] * abs(other) else rival
        doubts[noisier] = True
    return False


@inner()
def _bring_forward(features: Ints, values: Floats, count: int) -> None:
    """Put the `count` features of the largest values first, in order. Equal ones keep their order."""
    for i in range(1, len(features)):
        feature, place = features[i], min(i, count)
        if values[feature] > values[features[place - 1]]:
            features[i] = features[place - 1]
            while place > 1 and values[feature] > values[features[place - 2]]:
                features[place - 1] = features[place - 2]
                place -= 1
            features[place - 1] = feature


@inner()
def _mean_and_error(replicates: Floats) -> tuple[float, float]:
    return _mean_and_error_of_sum(replicates, 1.0, replicates, 0.0)


@inner()
def _mean_and_error_of_sum(first: Floats, a: float, second: Floats, b: float) -> tuple[float, float]:
    """The mean and the standard error of a × first + b × second, over the replicates."""
    mean = squares = 0.0
    for i in range(REPLICATES):
        mean += first[i] * a + second[i] * b
    mean /= REPLICATES
    for i in range(REPLICATES):
        squares += (first[i] * a + second[i] * b - mean) ** 2
    return mean, np.sqrt(squares / (REPLICATES * (REPLICATES - 1)))
