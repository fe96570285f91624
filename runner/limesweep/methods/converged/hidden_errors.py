"""The errors that the scrambles' spread cannot show, since it knows only what the samples have met."""

import numpy as np

from limesweep.methods.converged.sobol import SCRAMBLES
from limesweep.records import Bools, Floats, Ints

# The share of the variance that one sample makes, from where a tail begins to count as heavy to where it
# counts in full. The samples then mostly fall short of the tail, and their spread does so with them.
_HEAVY_SHARES = 0.03, 0.09
_HEAVY_ERRORS = 2.0  # times the spread's own standard error


def of_heavy_tails(replicates: Floats, largest_shares: Floats) -> Floats:
    """The hidden errors of rows whose variance comes from a handful of samples, as (rows, features).

    Args:
        replicates: (rows, features, scrambles) The estimates of their weights.
        largest_shares: (rows,) The share of the variance that one sample alone makes.
    """
    return np.interp(largest_shares, _HEAVY_SHARES, (0, _HEAVY_ERRORS))[:, None] * _std_errors(replicates)


def has_heavy_tail(largest_shares: Floats) -> Bools:
    """Whether `of_heavy_tails` adds anything for these `largest_shares`."""
    return largest_shares > _HEAVY_SHARES[0]


def of_unmet_cases(replicates: Floats, reach: Floats | float, samples: Floats | Ints) -> Floats:
    """What each standard error lacks of the effect of one sample of a case that all may have missed.

    Args:
        replicates: (..., scrambles) The estimates of some weights.
        reach: How far such a case could move the output.
        samples: How many samples could have met it, for each weight.
    """
    least = reach / samples
    shown = _std_errors(replicates)
    return np.sqrt(np.maximum(least - shown, 0.0)) * np.sqrt(least + shown)


def _std_errors(replicates: Floats) -> Floats:
    deviations = replicates - replicates.mean(axis=-1, keepdims=True)
    lengths: Floats = np.hypot.reduce(deviations, axis=-1)  # squares would leave the range of floats
    return lengths / (SCRAMBLES * (SCRAMBLES - 1)) ** 0.5
