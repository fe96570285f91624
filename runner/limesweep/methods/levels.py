"""Picking one of a feature's levels, its categories or bins, with a uniform number."""

import numpy as np
from numba import njit

from limesweep.records import Floats

_FEW_LEVELS = 16


@njit(inline="always")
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
        for i in range(len(levels)):
            levels[i] += np.searchsorted(tops, uniforms[i], side="right")
