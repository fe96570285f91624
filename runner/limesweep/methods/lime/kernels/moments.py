"""The weighted Gram matrix of a row's neighbourhood, from which every fit follows.

Each sum runs over the samples in one fixed order, so a result is the same to the bit in any batch.
BLAS would not promise that. A helper with fastmath is always inlined: otherwise it is compiled twice, alone
and in its caller, and a process that has just compiled it rounds differently from one that read the cache.
"""

import math

import numpy as np
from numpy.typing import NDArray

from limesweep.compiling import inner, kernel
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

EUCLIDEAN, MANHATTAN, COSINE, CHEBYSHEV = range(4)

# The two lines of a row's sums that follow the products, and the first two places in the last.
SINGLES, MASSES = -2, -1
MASS, SQUARES = 0, 1

_CHUNK = 512  # samples at a time, to stay in cache
_SUMS = {"reassoc", "contract", "nsz"}  # lets sums vectorise, and keeps NaN
_Four = tuple[float, float, float, float]
_NOTHING = (0.0, 0.0, 0.0, 0.0)

_UNDERFLOW = -372.6  # lime's kernel, the root of exp(2x), is 0 below this
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4  # the first times a whole number is exact
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@kernel(nogil=True, error_model="numpy")
def weighted_sums(
    codes: Floats,
    outputs: Floats,
    indicator: NDArray[np.bool_],
    row_codes: Floats,
    origins: Floats,
    points: Floats,
    row_outputs: Floats,
    labels: Ints,
    metric: int,
    widths: Floats,
) -> Floats:
    """The weighted sums over a row's neighbours, as (widths, rows, size + 2, size).

    The columns are the features, the model's output, and padding to whole vectors. The upper triangle has
    the sums of products; the line SINGLES those of single values; and MASSES starts with the sums of the
    weights and of their squares.

    Args:
        codes: (features, samples) The neighbours.
        outputs: (classes, samples) The model's outputs for them.
        indicator: (features,) Whether the surrogate sees the feature only as like the row or not.
        row_codes: (rows, features) The rows.
        origins: (rows, features) Points near the weighted means, so that centring cancels few digits.
        points: (rows, features) Each row as the surrogate sees it, from its origin.
        row_outputs: (rows,) The rows' own outputs, which are the outputs' origins.
        labels: (rows,) The class that is explained.
        metric: EUCLIDEAN, MANHATTAN, COSINE or CHEBYSHEV.
        widths: The kernels' widths.
    """
    n_features, n_samples = codes.shape
    size = padded(n_features + 1)
    sums = np.zeros((len(widths), len(labels), size + 2, size))
    # Lines are staggered, so that they don't compete for one cache set.
    design, scratch = aligned_zeros((n_features + 4) // 4 * 4, _CHUNK + 8), aligned_zeros(7, _CHUNK + 8)
    distances, weights, powers, weighted = scratch[0], scratch[1], scratch[2], scratch[3:]

    for row in range(len(labels)):
        for start in range(0, n_samples, _CHUNK):
            count = min(_CHUNK, n_samples - start)
            for feature in range(n_features):
                source, target = codes[feature, start:], design[feature]
                if indicator[feature]:
                    _mark_mismatches(source, row_codes[row, feature], target, count)
                else:
                    _subtract(source, origins[row, feature], target, count)
            _subtract(outputs[labels[row], start:], row_outputs[row], design[n_features], count)
            if metric == COSINE:
                _squared_cosine_distances(design, origins[row], points[row], count, distances, weights)
            else:
                _squared_distances(design, points[row], metric, count, distances)
            for slot in range(len(widths)):
                _exp(distances, -0.5 / widths[slot] ** 2, count, weights, powers)
                _add_products(design, weights, count, sums[slot, row], weighted)
    return sums


@kernel(error_model="numpy")
def weights_by_mismatches(n_features: int, metric: int, widths: Floats) -> Floats:
    """A sample's weight by its count of mismatches, as (widths, features + 1), if all are indicators.

    Args:
        n_features: The number of features.
        metric: EUCLIDEAN, MANHATTAN, COSINE or CHEBYSHEV.
        widths: The kernels' widths.
    """
    weights = np.empty((len(widths), n_features + 1))
    for count in range(n_features + 1):
        if metric == EUCLIDEAN:
            squared = float(count)
        elif metric == MANHATTAN:
            squared = float(count * count)
        elif metric == COSINE:
            squared = (1 - math.sqrt(1 - count / n_features)) ** 2
        else:
            squared = min(count, 1.0)
        for slot in range(len(widths)):
            weights[slot, count] = math.sqrt(math.exp(-squared / widths[slot] ** 2))
    return weights


@inner()
def _subtract(source: Floats, amount: float, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = source[i] - amount


@inner()
def _mark_mismatches(source: Floats, code: float, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = 0.0 if source[i] == code else -1.0


@inner()
def _squared_distances(design: Floats, point: Floats, metric: int, count: int, distances: Floats) -> None:
    distances[:count] = 0.0
    for feature in range(len(point)):
        values, own = design[feature], point[feature]
        if metric == EUCLIDEAN:
            for i in range(count):
                distances[i] += (values[i] - own) * (values[i] - own)
        elif metric == MANHATTAN:
            for i in range(count):
                distances[i] += abs(values[i] - own)
        else:
            for i in range(count):
                distances[i] = max(distances[i], abs(values[i] - own))
    if metric != EUCLIDEAN:
        for i in range(count):
            distances[i] *= distances[i]


@inner()
def _norm(origin: Floats, point: Floats) -> float:
    total = 0.0
    for feature in range(len(origin)):
        total += (origin[feature] + point[feature]) ** 2
    return math.sqrt(total)


@inner(error_model="numpy")
def _squared_cosine_distances(
    design: Floats, origin: Floats, point: Floats, count: int, distances: Floats, squares: Floats
) -> None:
    distances[:count] = 0.0
    squares[:count] = 0.0
    for feature in range(len(origin)):
        values, base, own = design[feature], origin[feature], origin[feature] + point[feature]
        for i in range(count):
            distances[i] += (values[i] + base) * own
            squares[i] += (values[i] + base) * (values[i] + base)
    own_norm = _norm(origin, point)
    for i in range(count):
        norms = math.sqrt(squares[i]) * own_norm
        distances[i] = (1.0 - (distances[i] / norms if norms > 0 else 0.0)) ** 2


@inner(forceinline=True, fastmath={"contract"})
def _exp(distances: Floats, factor: float, count: int, weights: Floats, scratch: Floats) -> None:
    """exp(factor × distance) in double precision, as 2ⁿ times a series. math.exp would not vectorise."""
    power_bits = scratch.view(np.int64)
    for i in range(count):
        exponent = max(distances[i] * factor, _UNDERFLOW)
        power = np.floor(exponent * (1 / math.log(2)) + 0.5)
        rest = exponent - power * _LN2_HIGH - power * _LN2_LOW
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        weights[i] = series if exponent > _UNDERFLOW else 0.0
        power_bits[i] = (np.int64(np.int32(power)) + 1023) << 52
    for i in range(count):
        weights[i] *= scratch[i]


@inner(forceinline=True, fastmath=_SUMS)
def _add_products(design: Floats, weights: Floats, count: int, sums: Floats, weighted: Floats) -> None:
    """Add to one row's `sums`, a 4 × 4 tile in registers at a time. `weighted` is four lines of scratch."""
    w0, w1, w2, w3 = weighted[0], weighted[1], weighted[2], weighted[3]
    for top in range(0, len(design), 4):
        a0, a1, a2, a3 = design[top], design[top + 1], design[top + 2], design[top + 3]
        singles = s0 = s1 = s2 = s3 = _NOTHING
        for i in range(count):
            weight, own = weights[i], (a0[i], a1[i], a2[i], a3[i])
            v0, v1, v2, v3 = weight * own[0], weight * own[1], weight * own[2], weight * own[3]
            w0[i], w1[i], w2[i], w3[i] = v0, v1, v2, v3
            singles = _plus(singles, 1.0, (v0, v1, v2, v3))
            s0, s1 = _plus(s0, v0, own), _plus(s1, v1, own)
            s2, s3 = _plus(s2, v2, own), _plus(s3, v3, own)
        for across in range(4):
            sums[SINGLES, top + across] += singles[across]
        # Only the upper triangle is kept, so the compiler drops the other products.
        _add_tile(sums, top, top, (s0, (0.0, *s1[1:]), (0.0, 0.0, *s2[2:]), (0.0, 0.0, 0.0, s3[3])))
        for left in range(top + 4, len(design), 4):
            b0, b1, b2, b3 = design[left], design[left + 1], design[left + 2], design[left + 3]
            s0 = s1 = s2 = s3 = _NOTHING
            for i in range(count):
                others = b0[i], b1[i], b2[i], b3[i]
                s0, s1 = _plus(s0, w0[i], others), _plus(s1, w1[i], others)
                s2, s3 = _plus(s2, w2[i], others), _plus(s3, w3[i], others)
            _add_tile(sums, top, left, (s0, s1, s2, s3))
    mass = squares = 0.0
    for i in range(count):
        mass += weights[i]
        squares += weights[i] * weights[i]
    sums[MASSES, MASS] += mass
    sums[MASSES, SQUARES] += squares


@inner(forceinline=True)
def _plus(sums: _Four, factor: float, values: _Four) -> _Four:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@inner()
def _add_tile(sums: Floats, top: int, left: int, tile: tuple[_Four, _Four, _Four, _Four]) -> None:
    for down in range(4):
        for across in range(4):
            sums[top + down, left + across] += tile[down][across]


@kernel(nogil=True, error_model="numpy")
def centre(sums: Floats, origins: Floats, points: Floats, metric: int, widths: Floats) -> None:
    """Centre the neighbours' sums in place, then add the row as a rank-one term.

    The products are then about the weighted means; the line SINGLES is the row's offset from those means;
    and MASSES starts with the neighbour mass and the effective samples.

    Under a narrow kernel the row outweighs all of its neighbours by many orders of magnitude, and a
    sum that included it would round them away.

    Args:
        sums: (widths, rows, size + 2, size) From `weighted_sums`.
        origins: (rows, features) The points from which the sums were taken.
        points: (rows, features) Each row as the surrogate sees it, from its origin.
        metric: EUCLIDEAN, MANHATTAN, COSINE or CHEBYSHEV.
        widths: The kernels' widths.
    """
    n_features, size = points.shape[1], sums.shape[3]
    lines = aligned_zeros(2, size)
    mean, offset = lines[0], lines[1]
    for row in range(len(points)):
        # To scikit-learn, a row of zeros is at cosine distance 1 from everything, itself included.
        own_distance = 1.0 if metric == COSINE and _norm(origins[row], points[row]) == 0 else 0.0
        for slot in range(len(widths)):
            own, own_weight = sums[slot, row], math.exp(-0.5 * own_distance / widths[slot] ** 2)
            mass, squares = own[MASSES, MASS], own[MASSES, SQUARES]
            for j in range(n_features + 1):
                mean[j] = own[SINGLES, j] / mass if mass > 0 else 0.0
                offset[j] = (points[row, j] if j < n_features else 0.0) - mean[j]
            own_share, others_share = own_weight / (own_weight + mass), mass / (own_weight + mass)
            for j in range(n_features + 1):
                single, pull = repeat(-own[SINGLES, j]), repeat(mass * own_share * offset[j])
                for left in range(j // LANES * LANES, size, LANES):
                    about_mean = multiply_add(single, load(lines, 0, left), load(own, j, left))
                    store(own, j, left, multiply_add(pull, load(lines, 1, left), about_mean))
                own[SINGLES, j] = offset[j] * others_share
            own[MASSES, SQUARES] = (mass + own_weight) ** 2 / (squares + own_weight**2)
