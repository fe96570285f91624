"""The weighted Gram matrix of a row's neighbourhood, from which every fit follows.

Each sum runs over the samples in one fixed order, so a result is the same to the bit in any batch.
BLAS would not promise that. A helper with fastmath is always inlined: otherwise it is compiled twice, alone
and in its caller, and a process that has just compiled it rounds differently from one that read the cache.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from limesweep.compiling import kernel
from limesweep.records import Floats, Ints

EUCLIDEAN, MANHATTAN, COSINE, CHEBYSHEV = range(4)

_CHUNK = 512  # samples at a time, to stay in cache
_SUMS = {"reassoc", "contract", "nsz"}  # lets sums vectorise, and keeps NaN
_Four = tuple[float, float, float, float]
_NOTHING = (0.0, 0.0, 0.0, 0.0)

_UNDERFLOW = -372.6  # lime's kernel, the root of exp(2x), is 0 below this
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4  # the first times a whole number is exact
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@kernel(nogil=True, error_model="numpy")
def weighted_moments(
    codes: Floats,  # (features, samples)
    outputs: Floats,  # (classes, samples)
    indicator: NDArray[np.bool_],  # (features,)
    around_row: bool,
    row_codes: Floats,  # (rows, features)
    row_outputs: Floats,  # (rows,)
    labels: Ints,  # (rows,)
    metric: int,
    widths: Floats,
) -> tuple[Floats, Floats, Floats]:
    """For each width and row, over the features and then the model's output:

    the sums of products about the weighted means, (features + 1, features + 1); the row's offset from
    those means, (features + 1,); and the neighbour mass and effective samples, (2,).
    """
    n_features, n_samples = codes.shape
    size = n_features + 1
    scatter = np.empty((len(widths), len(labels), size, size))
    offsets = np.empty((len(widths), len(labels), size))
    masses = np.empty((len(widths), len(labels), 2))

    # Rows of `design`: the features, the output, and zeros up to a multiple of four. Each is
    # measured from a point near the weighted mean, so that centring later cancels few digits.
    design = _aligned((size + 3) // 4 * 4)
    scratch = _aligned(3)
    distances, weights = scratch[0], scratch[1]
    sums = np.empty((len(widths), len(design) + 1, len(design)))  # of products, and last of single values
    weight_sums = np.empty((len(widths), 2))  # of the weights, and of their squares
    origin, point = np.empty(n_features), np.zeros(size)

    for row in range(len(labels)):
        for feature in range(n_features):
            code = row_codes[row, feature]
            origin[feature] = 1.0 if indicator[feature] else code if around_row else 0.0
            point[feature] = 0.0 if indicator[feature] else code - origin[feature]
        sums[:] = 0.0
        weight_sums[:] = 0.0
        for start in range(0, n_samples, _CHUNK):
            count = min(_CHUNK, n_samples - start)
            for feature in range(n_features):
                source, target = codes[feature, start:], design[feature]
                if indicator[feature]:
                    _mark_mismatches(source, row_codes[row, feature], target, count)
                else:
                    _subtract(source, origin[feature], target, count)
            _subtract(outputs[labels[row], start:], row_outputs[row], design[n_features], count)
            if metric == COSINE:
                _squared_cosine_distances(design, origin, point, count, distances, weights)
            else:
                _squared_distances(design, point[:n_features], metric, count, distances)
            for slot in range(len(widths)):
                _exp(distances, -0.5 / widths[slot] ** 2, count, weights, scratch[2])
                _add_products(design, weights, count, sums[slot], weight_sums[slot])
        # To scikit-learn, a row of zeros is at cosine distance 1 from everything, itself included.
        own_distance = 1.0 if metric == COSINE and _norm(origin, point) == 0 else 0.0
        for slot in range(len(widths)):
            own_weight = math.exp(-0.5 * own_distance / widths[slot] ** 2)
            mass = weight_sums[slot, 0]
            _centre_with_row(sums[slot], mass, point, own_weight, scatter[slot, row], offsets[slot, row])
            masses[slot, row, 0] = mass
            masses[slot, row, 1] = (mass + own_weight) ** 2 / (weight_sums[slot, 1] + own_weight**2)
    return scatter, offsets, masses


@kernel()
def _aligned(n_rows: int) -> Floats:
    """Zeros whose rows start on cache lines, staggered so that they don't compete for one cache set."""
    stride = _CHUNK + 8
    buffer = np.zeros(n_rows * stride + 8)
    skip = np.int64(buffer.ctypes.data) // -8 % 8
    return buffer[skip : skip + n_rows * stride].reshape(n_rows, stride)


@kernel()
def _subtract(source: Floats, amount: float, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = source[i] - amount


@kernel()
def _mark_mismatches(source: Floats, code: float, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = 0.0 if source[i] == code else -1.0


@kernel()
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


@kernel()
def _norm(origin: Floats, point: Floats) -> float:
    total = 0.0
    for feature in range(len(origin)):
        total += (origin[feature] + point[feature]) ** 2
    return math.sqrt(total)


@kernel(error_model="numpy")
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


@kernel(forceinline=True, fastmath={"contract"})
def _exp(distances: Floats, factor: float, count: int, weights: Floats, scratch: Floats) -> None:
    """exp(factor × distance), as 2ⁿ times a short series. math.exp would not vectorise."""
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


@kernel(forceinline=True, fastmath=_SUMS)
def _add_products(design: Floats, weights: Floats, count: int, sums: Floats, weight_sums: Floats) -> None:
    """Add to the upper triangle of `sums` and to its last row, a 4 × 4 tile in registers at a time."""
    for top in range(0, len(design), 4):
        a0, a1, a2, a3 = design[top], design[top + 1], design[top + 2], design[top + 3]
        singles = s0 = s1 = s2 = s3 = _NOTHING
        for i in range(count):
            weight = weights[i]
            singles = _plus(singles, weight, (a0[i], a1[i], a2[i], a3[i]))
            s0 = _plus(s0, weight * a0[i], (a0[i], a1[i], a2[i], a3[i]))
            s1 = _plus(s1, weight * a1[i], (a0[i], a1[i], a2[i], a3[i]))
            s2 = _plus(s2, weight * a2[i], (a0[i], a1[i], a2[i], a3[i]))
            s3 = _plus(s3, weight * a3[i], (a0[i], a1[i], a2[i], a3[i]))
        for across in range(4):
            sums[len(design), top + across] += singles[across]
        # Only the upper triangle is kept, so the compiler drops the other products.
        _add_tile(sums, top, top, (s0, (0.0, *s1[1:]), (0.0, 0.0, *s2[2:]), (0.0, 0.0, 0.0, s3[3])))
        for left in range(top + 4, len(design), 4):
            b0, b1, b2, b3 = design[left], design[left + 1], design[left + 2], design[left + 3]
            s0 = s1 = s2 = s3 = _NOTHING
            for i in range(count):
                weight, others = weights[i], (b0[i], b1[i], b2[i], b3[i])
                s0 = _plus(s0, weight * a0[i], others)
                s1 = _plus(s1, weight * a1[i], others)
                s2 = _plus(s2, weight * a2[i], others)
                s3 = _plus(s3, weight * a3[i], others)
            _add_tile(sums, top, left, (s0, s1, s2, s3))
    mass = squares = 0.0
    for i in range(count):
        mass += weights[i]
        squares += weights[i] * weights[i]
    weight_sums[0] += mass
    weight_sums[1] += squares


@njit(inline="always")
def _plus(sums: _Four, factor: float, values: _Four) -> _Four:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@kernel()
def _add_tile(sums: Floats, top: int, left: int, tile: tuple[_Four, _Four, _Four, _Four]) -> None:
    for down in range(4):
        for across in range(4):
            sums[top + down, left + across] += tile[down][across]


@kernel(error_model="numpy")
def _centre_with_row(
    sums: Floats, mass: float, point: Floats, own_weight: float, scatter: Floats, offset: Floats
) -> None:
    """Centre the neighbours' sums, then add the row as a rank-one term.

    Under a narrow kernel the row outweighs all of its neighbours by many orders of magnitude, and a
    sum that included it would round them away.
    """
    size, singles = len(point), sums[len(sums) - 1]
    own_share = own_weight / (own_weight + mass)
    for j in range(size):
        offset[j] = singles[j] / mass if mass > 0 else 0.0  # for now, the neighbours' mean
    for j in range(size):
        pull = mass * own_share * (point[j] - offset[j])
        for k in range(j, size):
            about_mean = sums[j, k] - singles[j] * offset[k]
            scatter[j, k] = scatter[k, j] = about_mean + pull * (point[k] - offset[k])
    for j in range(size):
        offset[j] = (point[j] - offset[j]) * mass / (own_weight + mass)
