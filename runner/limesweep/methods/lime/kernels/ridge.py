"""Feature selection and the ridge fit, from Gram matrices.

`scatter` is (rows, features + 1, features + 1), with the model's output last. `points` is the rows as
the surrogate sees them, (rows, features). `chosen` is (rows, longest list), and is filled in place.
Helpers that reorder sums are always inlined, for the reason given in moments.py.
"""

import math

import numpy as np

from limesweep.compiling import kernel
from limesweep.methods.lime.options import SCREENING_ALPHA
from limesweep.records import Floats, Ints

_DEPENDENT = 1e-13  # a column with less than this share of its variance left is rounding noise


@kernel(nogil=True, error_model="numpy")
def select_highest_weights(scatter: Floats, points: Floats, chosen: Ints) -> None:
    n_features = points.shape[1]
    everything, order = np.arange(n_features), np.zeros(n_features, np.int64)
    factor, weights = np.empty((n_features, n_features)), np.empty(n_features)
    for row in range(len(scatter)):
        _solve(scatter[row], everything, SCREENING_ALPHA, factor, weights)
        for feature in range(n_features):
            weights[feature] *= points[row, feature]
        _order_by_size(weights, order)
        for rank in range(chosen.shape[1]):
            chosen[row, rank] = order[rank]


@kernel(nogil=True, error_model="numpy")
def select_forward(scatter: Floats, chosen: Ints) -> None:
    """Add the feature that raises the unpenalised R² most, keeping the rest orthogonal to those chosen."""
    output = scatter.shape[1] - 1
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
                remainder = gram[best, j]
                for earlier in range(step):
                    remainder -= projections[earlier, best] * projections[earlier, j]
                projection[j] = remainder * unit
            for j in range(output + 1):
                variance[j] -= projection[j] * projection[j]
                covariance[j] -= projection[j] * projection[output]


@kernel(nogil=True, error_model="numpy")
def fit_ridge(
    scatter: Floats,
    offsets: Floats,  # (rows, features + 1) each row minus the weighted means
    points: Floats,
    row_outputs: Floats,
    alpha: float,
    lengths: Ints,
    chosen: Ints,  # put in order of rank
    weights: Floats,  # filled, like `chosen`
    diagnostics: Floats,  # its first three columns are filled: intercept, R², local prediction
) -> None:
    output, longest = points.shape[1], chosen.shape[1]
    factor, solution = np.empty((longest, longest)), np.empty(longest)
    columns, order = np.empty(longest, np.int64), np.zeros(longest, np.int64)
    for row in range(len(scatter)):
        length = lengths[row]
        for i in range(length):
            columns[i] = chosen[row, i]
        _solve(scatter[row], columns[:length], alpha, factor, solution)
        _order_by_size(solution[:length], order)
        local_prediction, at_row, explained = row_outputs[row] - offsets[row, output], 0.0, 0.0
        for rank in range(length):
            feature, weight = columns[order[rank]], solution[order[rank]]
            chosen[row, rank], weights[row, rank] = feature, weight
            local_prediction += weight * offsets[row, feature]
            at_row += weight * points[row, feature]
            explained += weight * (scatter[row, feature, output] + alpha * weight)
        total = scatter[row, output, output]
        diagnostics[row, 0] = local_prediction - at_row
        diagnostics[row, 1] = explained / total if total > 0 else 1.0
        diagnostics[row, 2] = local_prediction


@kernel(forceinline=True, error_model="numpy")
def _solve(gram: Floats, columns: Ints, alpha: float, factor: Floats, solution: Floats) -> None:
    """Ridge weights for `columns`, by Cholesky's method. `factor` holds reciprocals on its diagonal."""
    size = len(columns)
    for i in range(size):
        for j in range(i):
            factor[i, j] = (gram[columns[i], columns[j]] - _dot(factor[i], factor[j], j)) * factor[j, j]
        variance = max(gram[columns[i], columns[i]] - _dot(factor[i], factor[i], i), 0.0)
        factor[i, i] = 1 / math.sqrt(variance + alpha)
        solution[i] = (gram[columns[i], len(gram) - 1] - _dot(factor[i], solution, i)) * factor[i, i]
    for i in range(size - 1, -1, -1):
        solution[i] *= factor[i, i]
        for j in range(i):
            solution[j] -= factor[i, j] * solution[i]


@kernel(forceinline=True, fastmath={"reassoc", "contract"})
def _dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += first[i] * second[i]
    return total


@kernel()
def _order_by_size(weights: Floats, order: Ints) -> None:
    """Largest first. Equal sizes keep their order, as in lime."""
    for i in range(len(weights)):
        place = i
        while place > 0 and abs(weights[order[place - 1]]) < abs(weights[i]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
