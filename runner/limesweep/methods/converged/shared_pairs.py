"""Pairs from lime's own distribution, which serve every row that has the same rare value.

As in a shared pool, a row's kernel changes little, so only the first pairs are weighed for the row.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from limesweep.methods.converged.pairs import Pairs, ratio_estimates
from limesweep.methods.converged.sampling import Draws, score
from limesweep.methods.converged.sobol import SCRAMBLES
from limesweep.methods.converged.tilt import Tilts
from limesweep.records import Floats, Ints, Predict

_KEPT_BYTES = 32 * 2**20
_MARGIN = 8.0  # the kernel's part gets this many times less variance than the rest


class _Samples(NamedTuple):
    """A block of points as they were drawn."""

    draws: Draws  # without their values
    outputs: Floats
    masses: Floats  # (scrambles,)


class _Differences(NamedTuple):
    """One value's pairs, for a block of points."""

    each: Floats  # (scrambles, points)
    sums: Floats  # (scrambles,)
    largest: float


class KeptPairs:
    """Scored blocks of pairs. Once they are too many, it starts afresh, which changes no result."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, Any] = {}
        self._bytes = 0

    def get(self, key: Hashable) -> Any:
        """The block that is kept under `key`, or None."""
        return self._blocks.get(key)

    def keep(self, key: Hashable, block: Any, size: int) -> None:
        """Keep a `block` of `size` bytes under `key`."""
        if self._bytes + size > _KEPT_BYTES:
            self._blocks, self._bytes = {}, 0
        self._blocks[key] = block
        self._bytes += size


class SharedPairs(Pairs):
    """One row's view of the shared pairs.

    Args:
        *arguments: Those of `Pairs`, with lime's distribution in place of the tilted one.
        kept: The blocks that have been scored under this distribution and seed.
        values: For each of the features, what stands for the row's value there, and for no other.
        tilts: The row's tilted distribution.
        sharpness: The kernel's, from `sharpness_of`.
    """

    growth = 4  # pairs that are kept cost less than another look

    def __init__(
        self, *arguments: Any, kept: KeptPairs, values: Sequence[Hashable], tilts: Tilts, sharpness: float
    ) -> None:
        super().__init__(*arguments)
        self._kept, self._values, self._tilts, self._sharpness = kept, values, tilts, sharpness
        self._unweighed: list[list[tuple[range, _Samples, _Differences]]] = [[] for _ in self.features]
        self._kernels: dict[range, Floats] = {}
        self._weighed = np.zeros(len(self.features), np.int64)  # points
        # Sums of the differences and of the masses, over the weighed points: as they are, and weighted.
        self._sums = np.zeros((2, 2, len(self.features), SCRAMBLES))
        self._plain, self._weighted = self._sums.swapaxes(0, 1)
        self._changes = np.zeros((len(self.features), SCRAMBLES))

    def estimates(self) -> Floats:
        wanted = np.maximum(_MARGIN * (self._tilts.inflations[0] - 1) * self._points, 1)
        due = np.flatnonzero(self._weighed < wanted).tolist()
        for number in due:
            while self._unweighed[number] and self._weighed[number] < wanted[number]:
                self._weigh(number, *self._unweighed[number].pop(0))
        if due:
            plain, weighted = ratio_estimates(*self._sums)
            self._changes = weighted - plain
        return super().estimates() + self._changes

    def _add(self, chosen: Ints, start: int, count: int, predict: Predict) -> None:
        points, drawn = range(start, start + count), None
        samples = self._kept.get((self._label, points))
        if samples is None:
            draws, _ = drawn = self._draw(start, count)
            outputs = score(predict, draws.values.copy())[self._label].copy()
            masses = draws.ratios.reshape(SCRAMBLES, count).sum(axis=1)
            samples = _Samples(draws._replace(values=np.empty(0)), outputs, masses)
            size = draws.levels.nbytes + draws.deviates.nbytes + 2 * outputs.nbytes
            self._kept.keep((self._label, points), samples, size)
        self._masses[chosen] += samples.masses
        for number in chosen.tolist():
            key = (self._label, points, self._values[number])
            differences = self._kept.get(key)
            if differences is None:
                drawn = drawn or self._draw(start, count)
                [each] = self._score_pairs(np.array([number]), *drawn, samples.outputs, predict)
                differences = _Differences(each, each.sum(axis=1), np.abs(each).max())
                self._kept.keep(key, differences, each.nbytes)
            self._differences[number] += differences.sums
            self.largest_difference = max(self.largest_difference, differences.largest)
            self._unweighed[number].append((points, samples, differences))

    def _weigh(self, number: int, points: range, samples: _Samples, differences: _Differences) -> None:
        if points not in self._kernels:
            self._kernels[points] = self._kernel(samples.draws).reshape(SCRAMBLES, -1)
        kernel = self._kernels[points]
        self._plain[:, number] += differences.sums, samples.masses
        self._weighted[0, number] += (kernel * differences.each).sum(axis=1)
        self._weighted[1, number] += (kernel * samples.draws.ratios.reshape(kernel.shape)).sum(axis=1)
        self._weighed[number] += len(points)

    def _kernel(self, draws: Draws) -> Floats:
        """The kernel's weight of each sample, with a mean of 1."""
        indicator, tilts = self._marginals.indicator, self._tilts
        own_levels = tilts.levels[0, indicator, None].astype(draws.levels.dtype)  # UNSEEN matches none
        closeness = (draws.levels == own_levels).sum(axis=0, dtype=np.uint16).astype(np.float64)
        closeness += (draws.deviates * (2 * tilts.inputs[0, ~indicator, None] - draws.deviates)).sum(axis=0)
        kernel: Floats = np.exp(self._sharpness * closeness - tilts.log_masses[0])
        return kernel
