"""Rows' weights from a pool.

An indicator's weight is E[f | like the row] - E[f | unlike], and a number's is Cov(f, z) / Var(z). Without
the kernel, these come from the pool's sums by level, whatever its size. What a row's kernel changes is
small unless the kernel is narrow, so it is measured on the pool's first stages alone.
"""

import math

import numpy as np
from numba import float32, njit

from limesweep.compiling import kernel
from limesweep.methods.collect import NEGLIGIBLE
from limesweep.methods.converged.pool import MOMENTS, RESIDUAL, SQUARE, Pool, Singles, Stage
from limesweep.methods.converged.sampling import Marginals
from limesweep.methods.converged.sobol import SCRAMBLES
from limesweep.methods.converged.tilt import UNSEEN, Tilts
from limesweep.records import Bools, Floats, Ints

# The kernel's part gets this many times less variance than the rest: at first, and for a row that is
# still in doubt when the pool can grow no more.
_MARGIN, _LAST_MARGIN = 3.0, 24.0
_TILE = 1024  # samples that all rows weigh while they are in the cache
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))


class Weighing:
    """Some rows' progress through a pool.

    `estimate` fills `weights`, as (rows, features, scrambles), and `output_means` and `output_variances`.
    The variances are those of the outputs times `scales`.

    Args:
        pool: The samples, which may be shared or the only row's own.
        tilts: The rows' tilted distributions.
        labels: (rows,) The output of the model that is explained.
        sharpness: The kernel's, from `sharpness_of`.
    """

    def __init__(self, pool: Pool, tilts: Tilts, labels: Ints, sharpness: float) -> None:
        self.pool, self.tilts, self._sharpness = pool, tilts, sharpness
        self._outputs = labels - pool.outputs.start  # as the pool numbers them
        self.scales = pool.scales[self._outputs]
        n_rows, n_features = tilts.levels.shape
        self.weights = np.empty((n_rows, n_features, SCRAMBLES))
        self.output_means, self.output_variances = np.empty(n_rows), np.empty(n_rows)
        self._sums = np.zeros((n_rows, n_features + MOMENTS, SCRAMBLES))
        self._weighed = np.zeros(len(labels), np.int64)  # stages
        self._sizes = np.array(pool.schedule.sizes)
        self.stage, self._margin = pool.schedule.first_look, _MARGIN

    @property
    def samples(self) -> int:
        """The size of the pool at the present stage."""
        return self.pool.schedule.samples(self.stage)

    def move_on(self, most_samples: int) -> bool:
        """Whether a better estimate is to be had within `most_samples`. If so, `estimate` makes it next."""
        if self.stage + 1 < len(self._sizes) and self.pool.schedule.samples(self.stage + 1) <= most_samples:
            self.stage += 1
        elif self.pool.shared and self._margin < _LAST_MARGIN:
            self._margin = _LAST_MARGIN
        else:
            return False
        return True

    def estimate(self, rows: Ints) -> None:
        """Estimate `rows`, which are numbers among its own, at `stage`."""
        pool, tilts, stage = self.pool, self.tilts, self.stage
        kept_sizes = self._sizes[: min(stage + 1, pool.stages_kept)]
        points = self._margin * pool.schedule.sizes[stage]
        while len(due := _due(rows, tilts.inflations, self._weighed, kept_sizes, points)):
            kept = pool.stages[self._weighed[due[0]]]
            _weigh(kept, pool.marginals.indicator, tilts, self._outputs, self._sharpness, due, self._sums)
            self._weighed[due] += 1
        _combine(
            pool.marginals,
            pool.centres,
            pool.effects,
            pool.means[: stage + 1],
            self._sizes,
            tilts,
            self._outputs,
            self._weighed,
            self._sums,
            rows,
            self.weights,
            self.output_means,
            self.output_variances,
        )
        if pool.is_scaled:
            self.weights[rows] /= self.scales[rows, None, None]
            self.output_means[rows] /= self.scales[rows]

    def output_ranges(self, rows: Ints) -> tuple[Floats, Floats]:
        """The lowest and the highest output that the pool has met, for each of `rows`."""
        met, outputs = self.pool.extremes[self.stage], self._outputs[rows]
        return met.lowest[outputs] / self.scales[rows], met.highest[outputs] / self.scales[rows]

    def largest_shares(self, rows: Ints) -> Floats:
        """The share of the residuals' variance that one sample alone makes, for each of `rows`."""
        met, outputs = self.pool.extremes[self.stage], self._outputs[rows]
        # Residuals that are only rounding have no tail.
        rounding = self.samples * (NEGLIGIBLE * met.largest) ** 2 + np.finfo(float).tiny
        return (met.largest_square / (met.squares + rounding))[outputs]


@kernel(nogil=True)
def _due(rows: Ints, inflations: Floats, weighed: Ints, sizes: Ints, points: float) -> Ints:
    """The rows that need the earliest stage that any still has to weigh."""
    for number in range(len(sizes)):
        done = sizes[number - 1] if number else -np.inf
        due = rows[(weighed[rows] == number) & (done < (inflations[rows] - 1) * points)]
        if len(due):
            return due
    return rows[:0].copy()


@kernel(nogil=True, fastmath={"reassoc", "contract", "nsz"})
def _weigh(
    stage: Stage, indicator: Bools, tilts: Tilts, outputs: Ints, sharpness: float, rows: Ints, sums: Floats
) -> None:
    """Adds the weighted residuals: those like the row for an indicator, and times the deviate for a number.

    Single precision is twice as fast, and its rounding is far below the residuals' own noise.
    """
    indicators, numbers = np.flatnonzero(indicator), np.flatnonzero(~indicator)
    all_matches, all_weights = np.empty(_TILE, np.uint16), np.empty(_TILE, np.float32)
    as_level, sharp = stage.levels.dtype.type, float32(sharpness)  # UNSEEN becomes a level that none has
    for scramble in range(SCRAMBLES):
        for start in range(0, stage.moments.shape[3], _TILE):
            count = min(_TILE, stage.moments.shape[3] - start)
            tile, matches, weights = slice(start, start + count), all_matches[:count], all_weights[:count]
            for row in rows:
                matches[:] = 0
                for slot, feature in enumerate(indicators):
                    levels, own = stage.levels[slot, scramble, tile], as_level(tilts.levels[row, feature])
                    for i in range(count):
                        matches[i] += levels[i] == own
                log_mass = float32(tilts.log_masses[row])
                for i in range(count):
                    weights[i] = sharp * float32(matches[i]) - log_mass
                for slot, feature in enumerate(numbers):
                    deviates = stage.deviates[slot, scramble, tile]
                    twice = float32(2 * tilts.inputs[row, feature])
                    for i in range(count):
                        weights[i] += sharp * deviates[i] * (twice - deviates[i])
                for i in range(count):
                    weights[i] = _exp(weights[i])
                residuals = stage.moments[outputs[row], RESIDUAL, scramble, tile]
                squares, unit = stage.moments[outputs[row], SQUARE, scramble, tile], stage.units[outputs[row]]
                sums[row, RESIDUAL, scramble] += unit * _dot(weights, residuals)
                sums[row, SQUARE, scramble] += unit**2 * _dot(weights, squares)
                for i in range(count):
                    weights[i] *= residuals[i]
                for slot, feature in enumerate(indicators):
                    levels, own = stage.levels[slot, scramble, tile], as_level(tilts.levels[row, feature])
                    like = float32(0)
                    for i in range(count):
                        weight = weights[i]
                        like += weight if levels[i] == own else float32(0)
                    sums[row, feature, scramble] += unit * like
                for slot, feature in enumerate(numbers):
                    sums[row, feature, scramble] += unit * _dot(weights, stage.deviates[slot, scramble, tile])


@njit(inline="always")
def _dot(left: Singles, right: Singles) -> float:
    total = float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@njit(inline="always")
def _exp(x: float) -> float:
    """exp(x) in single precision, which vectorises: a Taylor series for a 32nd of x, squared five times."""
    x, power = max(x, float32(-32)) * float32(1 / 32), float32(0)
    for term in range(len(_TAYLOR)):
        power = power * x + _TAYLOR[term]
    for _ in range(5):
        power *= power
    return power


@kernel(nogil=True, error_model="numpy")
def _combine(
    marginals: Marginals,
    centres: Floats,
    effects: Floats,
    means: Floats,
    sizes: Ints,
    tilts: Tilts,
    outputs: Ints,
    weighed: Ints,
    sums: Floats,
    rows: Ints,
    weights: Floats,
    output_means: Floats,
    output_variances: Floats,
) -> None:
    """The additive model's part, plus all stages unweighted, plus what weighing changed in the first ones.

    A row that weighed nothing has a pool of its own, drawn from its tilted distribution.
    """
    nothing, moments = np.zeros(means.shape[2:]), np.empty((MOMENTS, SCRAMBLES))
    for row in rows:
        output, shared = outputs[row], weighed[row] > 0
        whole, weighted, into = means[-1, output], sums[row], weights[row]
        early = means[weighed[row] - 1, output] if shared else nothing  # the weighed stages, unweighted
        scale = 1 / sizes[weighed[row] - 1] if shared else 0.0
        shift = 0.0  # of the additive model's mean, by the kernel
        for feature, level in enumerate(tilts.levels[row]):
            level_at = marginals.first_level[feature] + level
            mean, variance = tilts.means[row, feature], tilts.variances[row, feature]
            if marginals.indicator[feature]:
                share = 0.0 if level == UNSEEN else marginals.share[level_at]
                if not 0 < share < 1:
                    into[feature] = 0.0
                    continue
                spread = share * (1 - share)
                exact = effects[output, level_at] / (1 - share)
            else:
                share = 0.0
                spread = 1.0 if shared else np.sqrt(variance)
                exact = effects[output, level_at] / spread
            if shared:
                shift += exact * (mean - share)
            for scramble in range(SCRAMBLES):
                own = whole[scramble, level_at] - early[scramble, level_at]
                every = whole[scramble, RESIDUAL] - early[scramble, RESIDUAL]
                into[feature, scramble] = exact + (own - share * every) / spread
                if shared:
                    covariance = scale * (weighted[feature, scramble] - mean * weighted[RESIDUAL, scramble])
                    into[feature, scramble] += covariance / variance
        for scramble in range(SCRAMBLES):
            for moment in (RESIDUAL, SQUARE):
                unweighted = whole[scramble, moment] - early[scramble, moment]
                moments[moment, scramble] = unweighted + scale * weighted[moment, scramble]
        offset = shift + moments[RESIDUAL].mean()
        output_means[row] = centres[output] + offset
        output_variances[row] = moments[SQUARE].mean() - offset**2
