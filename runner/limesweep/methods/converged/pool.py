"""A pool: samples from one distribution, scored by the model in growing stages and summed by level.

A pilot fits an additive model first. Its share of any row's weights is known exactly, so only what it
leaves over, the residual, has to be estimated.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from limesweep.compiling import kernel
from limesweep.forking import Lock
from limesweep.methods.converged.sampling import Draws, Levels, Marginals, RowError, draw, score
from limesweep.methods.converged.sobol import SCRAMBLES, Directions, Purpose, even_dimensions, sobol_points
from limesweep.methods.ranking import scale_of
from limesweep.records import Floats, Predict

Singles = NDArray[np.float32]

# Sums by level or by feature end with those of the residual, and of the output's squared distance from the
# centre. These two are counted from the end.
MOMENTS = 2
RESIDUAL, SQUARE = -2, -1
_KEPT_BYTES = 200 * 2**20  # of samples
_SUMS_BYTES = 100 * 2**20  # of sums by level. With more, a shared pool serves only some of the outputs
_USUAL_OUTPUTS = 1e-100, 1e100  # beyond these, outputs are scaled so that they can be squared
_LARGEST_SCALE = 2.0**480  # which leaves room for a probability of 1, after a pilot of tiny ones


class Schedule(NamedTuple):
    """How a pool grows.

    Attributes:
        pilot: The number of samples that fit the additive model.
        sizes: The points of each scramble, after each stage.
        first_look: The first stage at which a row may stop.
    """

    pilot: int
    sizes: list[int]
    first_look: int

    def samples(self, stage: int) -> int:
        """The size of the pool after `stage`, with its pilot."""
        return self.pilot + SCRAMBLES * self.sizes[stage]


def schedule_of(max_samples: int, pilot: int, smallest: int, first_look: int, growth: int) -> Schedule:
    """Plan a pool. The first look takes at most half of its samples, which leaves room for pairs.

    Args:
        max_samples: The most that the pool may hold.
        pilot: The wanted size of the pilot.
        smallest: The fewest points for each scramble in a stage before the first look.
        first_look: The wanted points for each scramble at the first look.
        growth: The factor from one stage's size to the next.
    """
    pilot = _power_of_two(min(pilot, max_samples // (SCRAMBLES + 1)))
    first_look = _power_of_two(min(first_look, (max_samples // 2 - pilot) // SCRAMBLES))
    most = (max_samples - pilot) // SCRAMBLES
    sizes = [first_look]
    while sizes[0] // growth >= smallest:
        sizes.insert(0, sizes[0] // growth)
    while sizes[-1] * 1.25 <= most:  # a short last stage would spoil more evenness than it adds
        sizes.append(min(sizes[-1] * growth, most))
    return Schedule(pilot, sizes, sizes.index(first_look))


def _power_of_two(most: int) -> int:
    """The largest power of two up to `most`, and at least 1."""
    return 1 << max(most.bit_length() - 1, 0)


class Stage(NamedTuple):
    """The samples that one stage added, kept so that rows can weigh them.

    Attributes:
        levels: (indicators, scrambles, points) The level that was drawn.
        deviates: (other features, scrambles, points) The standard normal that was drawn.
        moments: (outputs, MOMENTS, scrambles, points) Each sample's, in `units` and their squares.
        units: (outputs,) They keep the moments within the range of single precision.
    """

    levels: Levels
    deviates: Singles
    moments: Singles
    units: Floats

    @classmethod
    def like(cls, draws: Draws, n_outputs: int, points: int) -> Self:
        """An empty stage for `points` in each scramble, with the features of `draws` and `n_outputs`."""
        return cls(
            np.empty((len(draws.levels), SCRAMBLES, points), draws.levels.dtype),
            np.empty((len(draws.deviates), SCRAMBLES, points), np.float32),
            np.empty((n_outputs, MOMENTS, SCRAMBLES, points), np.float32),
            np.full(n_outputs, 1e-150),
        )

    def write(self, start: int, draws: Draws, moments: Floats, largest_outputs: Floats) -> None:
        """Keep a block of samples.

        Args:
            start: Its first point, counted from the stage's first.
            draws: The samples, one scramble after another.
            moments: (outputs, MOMENTS, samples) Their moments.
            largest_outputs: (outputs,) The largest so far. Far larger ones than before change the units.
        """
        powers = np.array([1, 2])[:, None]  # of the unit, for each moment
        for output in np.flatnonzero(largest_outputs > self.units * 1e6):
            shrink = self.units[output] / largest_outputs[output]
            self.moments[output, ..., :start] *= shrink ** powers[..., None]
            self.units[output] = largest_outputs[output]
        in_units = moments / self.units[:, None, None] ** powers
        count = len(draws.ratios) // SCRAMBLES
        for whole, part in (
            (self.levels, draws.levels),
            (self.deviates, draws.deviates),
            (self.moments, in_units),
        ):
            whole[..., start : start + count] = part.reshape(*whole.shape[:-1], count)


class Extremes(NamedTuple):
    """What a pool has met so far, for each of its outputs.

    Attributes:
        lowest: The lowest output.
        highest: The highest.
        largest_square: The largest squared residual.
        squares: The sum of the squared residuals.
    """

    lowest: Floats
    highest: Floats
    largest_square: Floats
    squares: Floats

    @property
    def largest(self) -> Floats:
        """The size of the largest output."""
        return np.maximum(-self.lowest, self.highest)

    def including(self, outputs: Floats, residuals: Floats) -> "Extremes":
        """The extremes after further samples, whose `outputs` and `residuals` are (outputs, samples)."""
        squares = residuals**2
        return Extremes(
            np.minimum(self.lowest, outputs.min(axis=1)),
            np.maximum(self.highest, outputs.max(axis=1)),
            np.maximum(self.largest_square, squares.max(axis=1)),
            self.squares + squares.sum(axis=1),
        )


class Pool:
    """Samples that the model has scored. Making one scores its pilot.

    It serves the labels in `outputs`, and holds each of those outputs times its `scales`.

    Args:
        marginals: The distribution to draw from.
        directions: Sobol's direction numbers, for at least as many dimensions as there are features.
        seed: Decides the samples.
        schedule: The sizes of the pilot and the stages.
        predict: The model.
        label: An output that it has to serve.
        shared: Whether rows and threads may share it. Otherwise it serves one row, and keeps only sums.
    """

    centres: Floats  # (outputs,)
    effects: Floats  # (outputs, levels)
    scales: Floats  # (outputs,)

    def __init__(
        self,
        marginals: Marginals,
        directions: Directions,
        seed: int,
        schedule: Schedule,
        predict: Predict,
        label: int,
        *,
        shared: bool,
    ) -> None:
        self.marginals, self.schedule, self.drawn_shares = marginals, schedule, marginals.drawn_shares()
        self.shared = shared
        self._directions, self._seed = directions[: len(marginals.indicator)], seed
        self._outputs = slice(None) if shared else slice(label, label + 1)
        self._lock = Lock()
        self._dimensions = np.arange(len(marginals.indicator))
        self._fit_additive_model(*self._pilot_sums(predict))
        n_outputs, n_levels = self.effects.shape
        self.is_scaled = bool((self.scales != 1).any())
        self.outputs = range(label, label + 1)
        if shared:
            self._keep_outputs_around(label)
        self.means = np.zeros((len(schedule.sizes), len(self.outputs), SCRAMBLES, n_levels + MOMENTS))
        self.extremes: list[Extremes] = []  # for each stage so far
        self.stages: list[Stage] = []
        sample_bytes = np.where(marginals.indicator, 2, 4).sum() + 4 * MOMENTS * n_outputs
        fitting = sum(size * SCRAMBLES * sample_bytes <= _KEPT_BYTES for size in schedule.sizes)
        self.stages_kept = max(fitting, 1) if self.shared else 0
        self.share_kept = schedule.sizes[self.stages_kept - 1] / schedule.sizes[-1]

    def _keep_outputs_around(self, label: int) -> None:
        """Keep as many outputs as memory allows, with `label` among them."""
        n_outputs, n_levels = self.effects.shape
        count = max(_SUMS_BYTES // (8 * len(self.schedule.sizes) * SCRAMBLES * (n_levels + MOMENTS)), 1)
        first = label - label % count
        self._outputs = kept = slice(first, first + count)
        self.outputs = range(n_outputs)[kept]
        self.centres, self.effects = self.centres[kept], self.effects[kept].copy()
        self.scales = self.scales[kept]

    def grow(self, stage: int, predict: Predict) -> None:
        """Add the stages up to `stage` that are still missing, scoring their samples with `predict`."""
        if stage < len(self.extremes):
            return
        with self._lock:
            while len(self.extremes) <= stage:
                self._add_stage(len(self.extremes), predict)

    def _add_stage(self, number: int, predict: Predict) -> None:
        """Draw, score and sum one stage. A model that fails midway leaves the pool as it was."""
        sums = self.means[number]  # in place, since with many levels and outputs it is large
        if number == 0:
            first, met = 0, Extremes(self.centres, self.centres, *np.zeros((2, len(self.centres))))
            sums[:] = 0.0
        else:
            first, met = self.schedule.sizes[number - 1], self.extremes[-1]
            np.multiply(self.means[number - 1], first, out=sums)
        stop = self.schedule.sizes[number]
        stage = None
        step = self.marginals.block_size(SCRAMBLES + 1)
        for start in range(first, stop, step):
            count = min(step, stop - start)
            draws, outputs = self._scored(predict, Purpose.POOL, SCRAMBLES, start, count)
            outputs *= self.scales[:, None]
            moments = _add_residuals(self.marginals, draws, outputs, self.centres, self.effects, sums)
            met = met.including(outputs, moments[:, RESIDUAL])
            if number < self.stages_kept:
                stage = stage or Stage.like(draws, len(outputs), stop - first)
                stage.write(start - first, draws, moments, met.largest)
        sums /= stop
        if stage:
            self.stages[number:] = [stage]  # in place of any that an interrupted call left
        self.extremes.append(met)  # last, since this marks the stage as done

    def _scored(
        self, predict: Predict, purpose: Purpose, scrambles: int, start: int, count: int
    ) -> tuple[Draws, Floats]:
        even = even_dimensions(self.schedule.pilot if purpose == Purpose.PILOT else self.schedule.sizes[-1])
        uniforms = sobol_points(self._directions, even, self._seed, purpose.value, scrambles, start, count)
        draws = draw(self.marginals, self.drawn_shares, uniforms, self._dimensions)
        return draws, score(predict, draws.values)[self._outputs].copy()

    def _pilot_sums(self, predict: Predict) -> tuple[Floats, Floats, Floats]:
        """Each output's rough centre, the pilot's sums about it by level, and the count of each level."""
        marginals, size, step = self.marginals, self.schedule.pilot, self.marginals.block_size(1)
        for start in range(0, size, step):
            draws, outputs = self._scored(predict, Purpose.PILOT, 1, start, min(step, size - start))
            if start == 0:
                _check_size(len(marginals.share), len(outputs))
                self.scales = _scales(outputs)
            ones = np.ones(outputs.shape[1])  # whose sums count the levels
            outputs = np.vstack([outputs * self.scales[:, None], ones])
            if start == 0:
                centres = np.append(outputs[:-1].mean(axis=1), 0.0)
                sums = np.zeros((len(outputs), 1, len(marginals.share) + MOMENTS))
                no_effects = np.zeros((len(outputs), len(marginals.share)))
            draws.ratios[:] = 1
            _add_residuals(marginals, draws, outputs, centres, no_effects, sums)
        of_outputs, of_ones = sums[:-1, 0], sums[-1, 0]
        return centres[:-1], of_outputs, of_ones[:-MOMENTS]

    def _fit_additive_model(self, centres: Floats, sums: Floats, level_counts: Floats) -> None:
        """Set `centres` and `effects`, and give strong features the first dimensions, the most even."""
        marginals, size = self.marginals, self.schedule.pilot
        is_level = marginals.each_level(marginals.indicator)  # and not a number's slope
        counts = np.where(is_level, level_counts, size)
        offsets, variances = sums[:, [RESIDUAL]] / size, sums[:, [SQUARE]] / size
        effects = (sums[:, :-MOMENTS] - np.where(is_level, offsets * counts, 0.0)) / np.maximum(counts, 1)

        explained = marginals.total(effects**2 * counts)
        by_chance = variances * np.maximum(np.diff(marginals.first_level) - 1, 1)
        is_real = explained > 2 * by_chance + 6 * variances
        effects = np.where(marginals.each_level(is_real), effects, 0.0)

        averages = marginals.total(np.where(is_level, effects * marginals.share, 0.0))
        self.effects = effects - marginals.each_level(averages)
        self.centres = centres + offsets[:, 0] + averages.sum(axis=1)
        strengths = np.maximum(explained - by_chance, explained / 100).sum(axis=0)
        self._dimensions = np.argsort(np.argsort(-strengths, kind="stable"))


def _check_size(n_levels: int, n_outputs: int) -> None:
    most = _SUMS_BYTES // 8
    if n_levels * n_outputs > most:
        raise RowError(
            f"the features have {n_levels:,} categories and bins, and with {n_outputs:,} classes the limit "
            f"is {most // n_outputs:,}. Merge rare categories, or drop a column that is an id."
        )


def _scales(outputs: Floats) -> Floats:
    """A factor for each of `outputs`, as (outputs, samples). It is 1 unless they are huge or tiny."""
    low, high = _USUAL_OUTPUTS
    sizes = np.abs(outputs).max(axis=1)
    return np.array([1.0 if low < size < high else min(scale_of(size), _LARGEST_SCALE) for size in sizes])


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
            residuals, squares = moments[output, RESIDUAL, own], moments[output, SQUARE, own]
            ratios = draws.ratios[own]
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
            total[RESIDUAL] += residuals.sum()
            total[SQUARE] += squares.sum()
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
