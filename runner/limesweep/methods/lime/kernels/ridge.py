"""Feature selection and the ridge fit, from Gram matrices."""

import math

import numpy as np

from limesweep.compiling import inner, kernel
from limesweep.methods.collect import EFFECTIVE_SAMPLES, INTERCEPT, LOCAL_PREDICTION, NEIGHBOUR_MASS, R2
from limesweep.methods.lime.kernels.moments import MASS, MASSES, SINGLES, SQUARES
from limesweep.methods.lime.setting import SCREENING_ALPHA
from limesweep.records import Floats, Ints
from limesweep.vectors import (
    LANES,
    aligned_zeros,
    load,
    multiply_add,
    padded,
    repeat,
    store,
)

_DEPENDENT = 1e-13  # a column with less than this share of its variance left is rounding noise


@kernel(nogil=True, error_model="numpy")
def select_highest_weights(scatter: Floats, points: Floats, chosen: Ints) -> None:
    """Choose the features whose weight in a fit of all, times the row's value, is largest.

    Args:
        scatter: (rows, size + 2, size) One width's sums, as `moments.centre` leaves them.
        points: (rows, features) The rows as the surrogate sees them.
        chosen: (rows, longest) Gets the features.
    """
    n_features = points.shape[1]
    factor, weights = aligned_zeros(scatter.shape[2], scatter.shape[2]), np.empty(n_features)
    for row in range(len(scatter)):
        _solve(scatter[row], n_features, SCREENING_ALPHA, factor, weights)
        for feature in range(n_features):
            weights[feature] *= points[row, feature]
        _order_by_size(weights, chosen[row])


@kernel(nogil=True, error_model="numpy")
def select_forward(scatter: Floats, n_features: int, chosen: Ints) -> None:
    """Add the feature that raises the unpenalised R² most, keeping the rest orthogonal to those chosen.

    Args:
        scatter: (rows, size + 2, size) One width's sums, as `moments.centre` leaves them.
        n_features: The number of features.
        chosen: (rows, longest) Gets the features.
    """
    output = n_features
    projections = np.empty((chosen.shape[1], output + 1))
    variance, covariance, taken = np.empty(output + 1), np.empty(output + 1), np.empty(output, np.bool_)
    for row in range(len(scatter)):
        gram = scatter[row]
        taken[:] = False
        for j in range(output + 1):
            variance[j], covariance[j] = gram[j, j], gram[j, output]
        for step in range(chosen.shape[1]):
            best, best_gain = 0, -1.0
            for j in range(output):
                gain = 0.0
                if variance[j] > _DEPENDENT * gram[j, j] and variance[output] > 0:
                    gain = min(covariance[j] / variance[j] * covariance[j], variance[output])
                if not taken[j] and gain > best_gain:
                    best, best_gain = j, gain
            chosen[row, step], taken[best] = best, True
            projection = projections[step]
            unit = 1 / math.sqrt(variance[best]) if variance[best] > _DEPENDENT * gram[best, best] else 0.0
            for j in range(output + 1):
                remainder = gram[min(best, j), max(best, j)]
                for earlier in range(step):
                    remainder -= projections[earlier, best] * projections[earlier, j]
                projection[j] = remainder * unit
            for j in range(output + 1):
                variance[j] -= projection[j] * projection[j]
                covariance[j] -= projection[j] * projection[output]


@kernel(nogil=True, error_model="numpy")
def fit_ridge(
    scatter: Floats,
    points: Floats,
    row_outputs: Floats,
    alpha: float,
    lengths: Ints,
    chosen: Ints,
    weights: Floats,
    diagnostics: Floats,
) -> None:
    """Fit each row's chosen features, and rank them by weight.

    Args:
        scatter: (rows, size + 2, size) One width's sums, as `moments.centre` leaves them.
        points: (rows, features) The rows as the surrogate sees them.
        row_outputs: (rows,) The rows' own outputs.
        alpha: The penalty.
        lengths: (rows,) How many features were chosen.
        chosen: (rows, longest) Those features, which are put in order of rank.
        weights: (rows, longest) Gets their weights.
        diagnostics: (rows, DIAGNOSTICS) Gets the figures of the fit.
    """
    output, longest = points.shape[1], chosen.shape[1]
    offsets, masses = scatter[:, SINGLES], scatter[:, MASSES]
    factor, solution = aligned_zeros(padded(longest + 1), padded(longest + 1)), np.empty(longest)
    columns, order = np.empty(longest, np.int64), np.zeros(longest, np.int64)
    for row in range(len(scatter)):
        length = lengths[row]
        factor[: padded(length + 1), : padded(length + 1)] = 0.0  # or the padding would grow to infinity
        for i in range(length):
            columns[i] = chosen[row, i]
            for j in range(i + 1):
                factor[j, i] = scatter[row, min(columns[i], columns[j]), max(columns[i], columns[j])]
            factor[i, length] = scatter[row, columns[i], output]
        _solve(factor, length, alpha, factor, solution)
        _order_by_size(solution[:length], order[:length])
        local_prediction, at_row, explained = row_outputs[row] - offsets[row, output], 0.0, 0.0
        for rank in range(length):
            feature, weight = columns[order[rank]], solution[order[rank]]
            chosen[row, rank], weights[row, rank] = feature, weight
            local_prediction += weight * offsets[row, feature]
            at_row += weight * points[row, feature]
            explained += weight * (scatter[row, feature, output] + alpha * weight)
        total = scatter[row, output, output]
        diagnostics[row, INTERCEPT] = local_prediction - at_row
        diagnostics[row, R2] = explained / total if total > 0 else 1.0
        diagnostics[row, LOCAL_PREDICTION] = local_prediction
        diagnostics[row, NEIGHBOUR_MASS] = masses[row, MASS]
        diagnostics[row, EFFECTIVE_SAMPLES] = masses[row, SQUARES]  # which `centre` has turned into that


@inner(error_model="numpy")
def _solve(gram: Floats, size: int, alpha: float, factor: Floats, solution: Floats) -> None:
    """Ridge weights by Cholesky's method, from an upper triangle with the output in column `size`.

    Four lines of the factor are made at a time. It may be `gram` itself.
    """
    for top in range(0, size, 4):
        columns = range(top // LANES * LANES, size + 1, LANES)
        for left in columns:
            s0 = s1 = s2 = s3 = repeat(0.0)
            for k in range(top):
                line = load(factor, k, left)
                s0 = multiply_add(repeat(factor[k, top]), line, s0)
                s1 = multiply_add(repeat(factor[k, top + 1]), line, s1)
                s2 = multiply_add(repeat(factor[k, top + 2]), line, s2)
                s3 = multiply_add(repeat(factor[k, top + 3]), line, s3)
            store(factor, top, left, load(gram, top, left) - s0)
            store(factor, top + 1, left, load(gram, top + 1, left) - s1)
            store(factor, top + 2, left, load(gram, top + 2, left) - s2)
            store(factor, top + 3, left, load(gram, top + 3, left) - s3)
        for i in range(top, min(top + 4, size)):
            variance = factor[i, i]
            for k in range(top, i):
                variance -= factor[k, i] * factor[k, i]
            solution[i] = 1 / math.sqrt(max(variance, 0.0) + alpha)
            for left in columns:
                line = load(factor, i, left)
                for k in range(top, i):
                    line = multiply_add(repeat(-factor[k, i]), load(factor, k, left), line)
                store(factor, i, left, line * repeat(solution[i]))
    for i in range(size - 1, -1, -1):
        rest = factor[i, size]
        for j in range(size - 1, i, -1):
            rest -= factor[np.uint64(i), np.uint64(j)] * solution[np.uint64(j)]
        solution[i] *= rest


@inner()
def _order_by_size(weights: Floats, order: Ints) -> None:
    """Fill `order` with the places of the largest weights. Equal sizes keep their order, as in lime."""
    for i in range(len(weights)):
        place = min(i, len(order))
        while place > 0 and abs(weights[order[place - 1]]) < abs(weights[i]):
            if place < len(order):
                order[place] = order[place - 1]
            place -= 1
        if place < len(order):
            order[place] = i
