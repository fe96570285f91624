"""Selection on the lasso path, by least angle regression (Efron et al., 2004) on Gram matrices.

Lime takes its path from scikit-learn, whose thresholds decide where a path ends under a narrow kernel,
and what becomes of a dependent column. So those are the thresholds here.
"""

import math

import numpy as np

from limesweep.compiling import inner, kernel
from limesweep.records import Floats, Ints
from limesweep.vectors import LANES, aligned_zeros, load, multiply_add, repeat, store

_MOST_STEPS = 500
_LEAST_PENALTY = float(np.finfo(np.float32).eps)  # the path ends at this covariance for each sample
_LEAST_PIVOT = 1e-7
_TINY = float(np.finfo(np.float32).tiny)  # added to divisors
_DECIMALS = 1e15  # to which a covariance's rate of change is rounded


@kernel(nogil=True, error_model="numpy")
def select_on_lasso_path(scatter: Floats, n_samples: int, wanted: int, chosen: Ints, lengths: Ints) -> None:
    """Choose the features of the last knot that has few enough, or all if the path never starts.

    A feature may leave the path again, so it has to be followed to its end.

    Args:
        scatter: (rows, size + 2, size) One width's sums, as `moments.centre` leaves them.
        n_samples: The size of the neighbourhood, which decides where the path ends.
        wanted: The most features to choose.
        chosen: (rows, features) Gets the features.
        lengths: (rows,) Gets their number.
    """
    n_features, size = chosen.shape[1], scatter.shape[2]
    basis, rates = aligned_zeros(min(n_features, _MOST_STEPS) + 1, 2 * size), aligned_zeros(1, 2 * size)
    # By place: the active features in order of entry, and then the others.
    order, covariances = np.empty(n_features, np.int64), np.empty(n_features)
    signs, weights, in_best = np.empty(n_features), np.empty(n_features), np.empty(n_features, np.bool_)
    for row in range(len(scatter)):
        gram = scatter[row]
        for feature in range(n_features):
            order[feature], covariances[feature], in_best[feature] = feature, gram[feature, n_features], True
        rates[:] = 0.0
        n_active = steps = 0
        norm, before, dropped = 0.0, np.inf, False
        while n_active < n_features and steps < _MOST_STEPS:
            best, largest = n_active, 0.0
            for place in range(n_active, n_features):
                if abs(covariances[place]) > largest:
                    best, largest = place, abs(covariances[place])
            penalty = largest / n_samples
            if penalty <= _LEAST_PENALTY:
                break
            if not dropped:
                sign = math.copysign(1.0, covariances[best])
                order[n_active], order[best] = order[best], order[n_active]
                if _orthogonalise(gram, order[n_active], n_active, basis) < _LEAST_PIVOT:
                    covariances[best] = 0.0  # scikit-learn exchanges the two features, but not these
                    continue
                covariances[best], signs[n_active], weights[n_active] = covariances[n_active], sign, 0.0
                norm += _turn(basis, n_active, order[n_active], sign, rates)
                n_active += 1
            if penalty > before:
                break  # rounding has taken over
            before, steps = penalty, steps + 1

            # Go on until another feature is as correlated as the active ones, or a weight reaches 0.
            rate = 1 / math.sqrt(norm)
            distance, leaving = largest / rate, -1
            for place in range(n_active, n_features):
                own = _rounded(rates[0, order[place]] * rate)
                from_below = (largest - covariances[place]) / (rate - own + _TINY)
                from_above = (largest + covariances[place]) / (rate + own + _TINY)
                distance = min(distance, _if_positive(from_below), _if_positive(from_above))
            for place in range(n_active):
                to_zero = _if_positive(-weights[place] / (rates[0, size + order[place]] * rate + _TINY))
                if to_zero < distance:
                    distance, leaving = to_zero, place
            for place in range(n_active):
                weights[place] += distance * (rates[0, size + order[place]] * rate)
            for place in range(n_active, n_features):
                covariances[place] -= distance * _rounded(rates[0, order[place]] * rate)

            dropped = leaving >= 0
            if dropped:
                n_active -= 1
                norm = _drop(gram, leaving, n_active, order, signs, weights, covariances, basis, rates)
            if n_active <= wanted:
                in_best[:] = False
                for place in range(n_active):
                    in_best[order[place]] = weights[place] != 0
        lengths[row] = 0
        for feature in range(n_features):
            if in_best[feature]:
                chosen[row, lengths[row]] = feature
                lengths[row] += 1


@inner()
def _rounded(rate: float) -> float:
    return np.rint(rate * _DECIMALS) / _DECIMALS


@inner()
def _if_positive(distance: float) -> float:
    return distance if distance > 0 else np.inf


@inner(error_model="numpy")
def _orthogonalise(gram: Floats, feature: int, place: int, basis: Floats) -> float:
    """Fill basis[place] with the unit part of this feature that the earlier ones lack. Returns its length.

    The first half is that part's covariance with each feature, and the second how they combine to make it.
    """
    size, variance = gram.shape[1], gram[feature, feature]
    for earlier in range(place):
        variance -= basis[earlier, feature] ** 2
    pivot = math.sqrt(abs(variance))
    for other in range(size):
        basis[place, other] = gram[min(feature, other), max(feature, other)]
        basis[place, size + other] = 1.0 if other == feature else 0.0
    for left in range(0, 2 * size, LANES):
        rest = load(basis, place, left)
        for earlier in range(place):
            rest = multiply_add(repeat(-basis[earlier, feature]), load(basis, earlier, left), rest)
        store(basis, place, left, rest * repeat(1 / pivot))
    return pivot


@inner()
def _turn(basis: Floats, place: int, feature: int, sign: float, rates: Floats) -> float:
    """Turn the direction so that this feature's covariance falls with those of the other active ones.

    `rates` are of the covariances, and then of the weights. Returns the growth of its squared length.
    """
    amount = (sign - rates[0, feature]) * basis[place, basis.shape[1] // 2 + feature]
    for left in range(0, basis.shape[1], LANES):
        store(rates, 0, left, multiply_add(repeat(amount), load(basis, place, left), load(rates, 0, left)))
    return amount * amount


@inner()
def _drop(
    gram: Floats,
    leaving: int,
    n_active: int,  # without it
    order: Ints,
    signs: Floats,
    weights: Floats,
    covariances: Floats,
    basis: Floats,
    rates: Floats,
) -> float:
    """Make a feature the first inactive one, and find the direction afresh. Returns its squared length."""
    feature, norm = order[leaving], 0.0
    covariances[n_active] = gram[feature, len(order)]
    rates[:] = 0.0
    for place in range(n_active):
        if place >= leaving:
            order[place] = order[place + 1]
            signs[place] = signs[place + 1]
            weights[place] = weights[place + 1]
            _orthogonalise(gram, order[place], place, basis)
        norm += _turn(basis, place, order[place], signs[place], rates)
        covariances[n_active] -= weights[place] * gram[min(feature, order[place]), max(feature, order[place])]
    order[n_active] = feature
    return norm
