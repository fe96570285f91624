"""Picking one of a feature's levels, its categories or bins, with a uniform number."""

import numpy as np

from limesweep.compiling import inner
from limesweep.records import Floats

_FEW_LEVELS = 16


@inner(forceinline=True)
def find_levels(tops: Floats, uniforms: Floats, first: int, levels: np.ndarray) -> None:
    """Find the level in whose stretch each uniform number lies.

    Args:
        tops: The cumulative share of each level but the last.
        uniforms: (samples,) Numbers between 0 and 1.
        first: The number of the first level.
        levels: (samples,) Gets the result.
    """
    levels[:] = first
    if len(tops) < _FEW_LEVELS:  # counting vectorises, which beats a search
        for top in tops:
            for i in range(len(levels)):
                levels[i] += top <= uniforms[i]
    else:
        for i in range(len(levels)):  # np.searchsorted would take longer to compile than all the rest
            low, high = 0, len(tops)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if tops[middle] <= uniforms[i] else (low, middle)
            levels[i] += low
