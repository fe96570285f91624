"""What lime's kernel does to the sampling distribution, in closed form.

The kernel is a product over features, so weighting lime's samples equals drawing each feature on its
own from a tilted distribution: levels unlike the row's lose mass, and normals narrow towards the row.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from limesweep.compiling import kernel
from limesweep.methods.converged.sampling import Marginals
from limesweep.records import Bools, Floats, Ints

UNSEEN = -1  # as a level: training had none like the row's
_SHARPEST = 100.0  # any sharper kernel has the same limit, to the last bit, and this one cannot underflow


class Tilts(NamedTuple):
    """The tilted distributions of some rows.

    Attributes:
        levels: (rows, features) The row's own, counted from the feature's first. It is 0 for a number.
        inputs: (rows, features) What the surrogate sees of the row: 1, or a number's standardised value.
        means: (rows, features) The means of the surrogate's inputs.
        variances: (rows, features) Their variances.
        log_masses: (rows,) The log of the kernel's mean, without its factor that is alike for all samples.
        inflations: (rows,) How many samples from lime's distribution one from the tilted is worth.
    """

    levels: Ints
    inputs: Floats
    means: Floats
    variances: Floats
    log_masses: Floats
    inflations: Floats

    def take(self, rows: Ints | Bools) -> Self:
        """The tilts of `rows` alone, which are numbers or a mask."""
        return self._replace(**{name: array[rows] for name, array in self._asdict().items()})


def sharpness_of(width: float) -> float:
    """The s for which a kernel of this `width` weighs a sample by exp(-s × distance²)."""
    return 0.5 / min(max(width, 1e-100), 1e100) ** 2


def tilt(marginals: Marginals, codes: Floats, sharpness: float, around_row: bool) -> Tilts:
    """The distributions that the kernel makes around some rows.

    Args:
        marginals: Lime's distribution.
        codes: (rows, features) The rows, from `SamplingDistribution.codes`.
        sharpness: The kernel's, from `sharpness_of`.
        around_row: Whether numbers are drawn around the row, and not around their mean.
    """
    tilts = Tilts(
        levels=np.zeros(codes.shape, np.int64),
        inputs=np.ones(codes.shape),
        means=np.empty(codes.shape),
        variances=np.empty(codes.shape),
        log_masses=np.empty(len(codes)),
        inflations=np.empty(len(codes)),
    )
    _tilt(marginals, np.ascontiguousarray(codes), sharpness, around_row, tilts)
    return tilts


def tilted_marginals(marginals: Marginals, row: Tilts, sharpness: float) -> Marginals:
    """Lime's `marginals` under a kernel of this `sharpness` around the one row in `row`."""
    numbers, firsts, seen = ~marginals.indicator, marginals.first_level[:-1], row.levels[0] != UNSEEN
    share, value, spread = marginals.share.copy(), marginals.value.copy(), marginals.spread.copy()
    share[(firsts + row.levels[0])[seen]] *= math.exp(min(sharpness, _SHARPEST))
    value[firsts[numbers]] += row.means[0, numbers] * spread[firsts[numbers]]
    spread[firsts[numbers]] *= np.sqrt(row.variances[0, numbers])
    return marginals._replace(
        share=share / marginals.each_level(marginals.total(share)), value=value, spread=spread
    )


@kernel(nogil=True, error_model="numpy")
def _tilt(marginals: Marginals, codes: Floats, sharpness: float, around_row: bool, into: Tilts) -> None:
    gain, variance = math.exp(min(sharpness, _SHARPEST)), 1 / (1 + 2 * sharpness)
    for row in range(len(codes)):
        mass, inflation, log_mass, log_inflation = 1.0, 1.0, 0.0, 0.0
        for feature, code in enumerate(codes[row]):
            if marginals.indicator[feature]:
                first, stop = marginals.first_level[feature : feature + 2]
                level = min(first + np.searchsorted(marginals.code[first:stop], code), stop - 1)
                seen = marginals.code[level] == code
                share = marginals.share[level] if seen else 0.0
                total = share * gain + (1 - share)
                into.levels[row, feature] = level - first if seen else UNSEEN
                into.means[row, feature] = share * gain / total
                into.variances[row, feature] = share * gain * (1 - share) / total**2
                mass *= total
                inflation *= (share * gain**2 + (1 - share)) / total**2
                if mass > 1e100:
                    mass, log_mass = 1.0, log_mass + math.log(mass)
            else:
                mean = code if around_row else code * (1 - variance)
                into.inputs[row, feature], into.means[row, feature] = code, mean
                into.variances[row, feature] = variance
                log_mass += (math.log(variance) + mean**2 / variance) / 2
                log_inflation += mean**2 / (2 - variance) - math.log(variance * (2 - variance)) / 2
        into.log_masses[row] = log_mass + math.log(mass)
        into.inflations[row] = inflation * math.exp(log_inflation)
