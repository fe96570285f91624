"""A pool: samples from one distribution, scored by the model in growing stages and summed by level.

A pilot fits an additive model first. Its share of any row's weights is known exactly, so only what it
leaves over, the residual, has to be estimated.
"""

import threading
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from limesweep.compiling import kernel
from limesweep.methods.converged.sampling import Draws, Levels, Marginals, draw, score
from limesweep.methods.converged.sobol import SCRAMBLES, Directions, Purpose, even_dimensions, sobol_points
from limesweep.records import Floats, Predict

Singles = NDArray[np.float32]

MOMENTS = 2  # after the levels or features: the residual, and the output's squared distance from the centre
_KEPT_BYTES = 200 * 2**20


class Schedule(NamedTuple):
    """How a pool grows. Sizes are in points for each scramble."""

    pilot: int
    sizes: list[int]  # after each stage
    first_look: int  # the first stage at which a row may stop

    def samples(self, stage: int) -> int:
        return self.pilot + SCRAMBLES * self.sizes[stage]


def schedule_of(max_samples: int, pilot: int, smallest: int, first_look: int, growth: int) -> Schedule:
    """The first look takes at most half of `max_samples`, which leaves room for pairs."""
    pilot = power_of_two(min(pilot, max_samples // (SCRAMBLES + 1)))
    first_look = power_of_two(min(first_look, (max_samples // 2 - pilot) // SCRAMBLES))
    most = (max_samples - pilot) // SCRAMBLES
    sizes = [first_look]
    while sizes[0] // growth >= smallest:
        sizes.insert(0, sizes[0] // growth)
    while sizes[-1] * 1.25 <= most:  # a short last stage would spoil more evenness than it adds
        sizes.append(min(sizes[-1] * growth, most))
    return Schedule(pilot, sizes, sizes.index(first_look))


def power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)


class Stage(NamedTuple):
    """The samples that one stage added, kept so that rows can weigh them."""

    levels: Levels  # (indicators, scrambles, points)
    deviates: Singles  # (other features, scrambles, points)
    moments: Singles  # (outputs, MOMENTS, scrambles, points)
    units: Floats  # (outputs,) of the moments, which keeps them within single precision's range

    @classmethod
    def like(cls, draws: Draws, n_outputs: int, points: int) -> Self:
        return cls(
            np.empty((len(draws.levels), SCRAMBLES, points), draws.levels.dtype),
            np.empty((len(draws.deviates), SCRAMBLES, points), np.float32),
            np.empty((n_outputs, MOMENTS, SCRAMBLES, points), np.float32),
            np.full(n_outputs, 1e-150),
        )

    def write(self, start: int, draws: Draws, moments: Floats, largest_outputs: Floats) -> None:
        powers = np.array([1, 2])[:, None]
        for output in np.flatnonzero(largest_outputs > self.units * 1e6):
            shrink = self.units[output] / largest_outputs[output]
            self.moments[output, ..., :start] *= shrink ** powers[..., None]
            self.units[output] = largest_outputs[output]
        parts = draws.levels, draws.deviates, moments / self.units[:, None, None] ** powers
        count = len(draws.ratios) // SCRAMBLES
        for whole, part in zip(self[:3], parts, strict=True):
            whole[..., start : start + count] = part.reshape(*whole.shape[:-1], count)


class Pool:
    """With a `label` it serves one row, and keeps only sums. Without, any number of threads may share it."""

    def __init__(
        self,
        marginals: Marginals,
        directions: Directions,
        seed: int,
        schedule: Schedule,
        predict: Predict,
        label: int | None = None,
    ) -> None:
        self.marginals, self.schedule, self.drawn_shares = marginals, schedule, marginals.drawn_shares()
        self.shared = label is None
        self._directions, self._seed = directions[: len(marginals.indicator)], seed
        self._outputs = slice(None) if label is None else slice(label, label + 1)
        self._lock = threading.Lock()
        self._dimensions = np.arange(len(marginals.indicator))
        self._run_pilot(predict)
        n_outputs, n_levels = self.effects.shape
        self.means = np.zeros((len(schedule.sizes), n_outputs, SCRAMBLES, n_levels + MOMENTS))
        self.largest_outputs: list[Floats] = []  # for each stage so far
        self.stages: list[Stage] = []
        sample_bytes = np.where(marginals.indicator, 2, 4).sum() + 4 * MOMENTS * n_outputs
        fitting = sum(size * SCRAMBLES * sample_bytes <= _KEPT_BYTES for size in schedule.sizes)
        self.stages_kept = max(fitting, 1) if self.shared else 0
        self.share_kept = schedule.sizes[self.stages_kept - 1] / schedule.sizes[-1]

    def grow(self, stage: int, predict: Predict) -> None:
        if stage < len(self.largest_outputs):
            return
        with self._lock:
            while len(self.largest_outputs) <= stage:
                self._add_stage(len(self.largest_outputs), predict)

    def _add_stage(self, number: int, predict: Predict) -> None:
        """A model that fails midway leaves the pool as it was."""
        first, stop = [0, *self.schedule.sizes][number : number + 2]
        sums = self.means[number]  # in place, since with many levels and outputs it is large
        np.multiply(self.means[number - 1] if number else 0.0, first, out=sums)
        largest, stage = self.largest_outputs[-1] if number else np.abs(self.centres), None
        step = self.marginals.block_size(SCRAMBLES + 1)
        for start in range(first, stop, step):
            count = min(step, stop - start)
            draws, outputs = self._scored(predict, Purpose.POOL, SCRAMBLES, start, count)
            moments = _add_residuals(self.marginals, draws, outputs, self.centres, self.effects, sums)
            largest = np.maximum(largest, np.abs(outputs).max(axis=1))
            if number < self.stages_kept:
                stage = stage or Stage.like(draws, len(outputs), stop - first)
                stage.write(start - first, draws, moments, largest)
        sums /= stop
        self.stages[number:] = [stage] if stage else []
        self.largest_outputs.append(largest)  # last, since this marks the stage as done

    def _scored(
        self, predict: Predict, purpose: Purpose, scrambles: int, start: int, count: int
    ) -> tuple[Draws, Floats]:
        even = even_dimensions(self.schedule.pilot if purpose == Purpose.PILOT else self.schedule.sizes[-1])
        uniforms = sobol_points(self._directions, even, self._seed, purpose.value, scrambles, start, count)
        draws = draw(self.marginals, self.drawn_shares, uniforms, self._dimensions)
        return draws, score(predict, draws.values)[self._outputs]

    def _run_pilot(self, predict: Predict) -> None:
        """Fits `centres` and `effects`, and gives strong features the first dimensions, the most even."""
        marginals, size, step = self.marginals, self.schedule.pilot, self.marginals.block_size(1)
        for start in range(0, size, step):
            draws, outputs = self._scored(predict, Purpose.PILOT, 1, start, min(step, size - start))
            outputs = np.vstack([outputs, np.ones(outputs.shape[1])])  # whose sums count the levels
            if start == 0:
                centres = np.append(outputs[:-1].mean(axis=1), 0.0)
                sums = np.zeros((len(outputs), 1, len(marginals.share) + MOMENTS))
                none = np.zeros((len(outputs), len(marginals.share)))
            draws.ratios[:] = 1
            _add_residuals(marginals, draws, outputs, centres, none, sums)
        totals, is_level = sums[:-1, 0, :-MOMENTS], marginals.each_level(marginals.indicator)
        counts = np.where(is_level, sums[-1, 0, :-MOMENTS], size)
        offsets, variances = sums[:-1, 0, -2:-1] / size, sums[:-1, 0, -1:] / size
        effects = (totals - offsets * counts * is_level) / np.maximum(counts, 1)
        explained = marginals.total(effects**2 * counts)
        by_chance = variances * np.maximum(np.diff(marginals.first_level) - 1, 1)
        effects *= marginals.each_level(explained > 2 * by_chance + 6 * variances)
        averages = marginals.total(effects * marginals.share * is_level)
        self.effects = effects - marginals.each_level(averages)  # (outputs, levels) a number's is its slope
        self.centres = centres[:-1] + offsets[:, 0] + averages.sum(axis=1)
        strengths = np.maximum(explained - by_chance, explained / 100).sum(axis=0)
        self._dimensions = np.argsort(np.argsort(-strengths, kind="stable"))


@kernel(nogil=True, fastmath={"reassoc", "contract"})
def _add_residuals(
    marginals: Marginals, draws: Draws, outputs: Floats, centres: Floats, effects: Floats, sums: Floats
) -> Floats:
    """Adds to `sums`, which is (outputs, scrambles, levels + MOMENTS), and returns each sample's moments."""
    moments = np.empty((len(outputs), MOMENTS, outputs.shape[1]))
    count = outputs.shape[1] // sums.shape[1]
    for output in range(len(outputs)):
        for scramble, total in enumerate(sums[output]):
            own = slice(scramble * count, (scramble + 1) * count)
            residuals, squares, ratios = moments[output, 0, own], moments[output, 1, own], draws.ratios[own]
            given, centre = outputs[output, own], centres[output]
            for i in range(count):
                residuals[i] = given[i] - centre
                squares[i] = ratios[i] * residuals[i] ** 2
            for feature, slot in enumerate(marginals.slot):
                effect = effects[output, marginals.first_level[feature] : marginals.first_level[feature + 1]]
                if not effect.any():
                    continue
                if marginals.indicator[feature]:
                    levels = draws.levels[slot, own]
                    for i in range(count):
                        residuals[i] -= effect[levels[i]]
                else:
                    deviates, slope = draws.deviates[slot, own], effect[0]
                    for i in range(count):
                        residuals[i] -= slope * deviates[i]
            for i in range(count):
                residuals[i] *= ratios[i]
            total[-2] += residuals.sum()
            total[-1] += squares.sum()
            for feature, slot in enumerate(marginals.slot):
                by_level = total[marginals.first_level[feature] :]
                if marginals.indicator[feature]:
                    levels = draws.levels[slot, own]
                    for i in range(count):
                        by_level[levels[i]] += residuals[i]
                else:
                    deviates, product = draws.deviates[slot, own], 0.0
                    for i in range(count):
                        product += residuals[i] * deviates[i]
                    by_level[0] += product
    return moments
