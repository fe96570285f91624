"""Turning random numbers into samples. Arrays are (features, samples), without sample 0.

Nothing here may fuse or reorder arithmetic: the model has to get the values that lime would give it.
"""

import numpy as np

from limesweep.compiling import kernel
from limesweep.records import Floats, Ints

_FEW_LEVELS = 16


@kernel(nogil=True, error_model="numpy")
def spread_normals(
    normals: Floats, centre: Floats, mean: Floats, scale: Floats, values: Floats, codes: Floats
) -> None:
    """Fill `values` and their standardised `codes` from `normals`, which is (samples + 1, features)."""
    for feature in range(values.shape[0]):
        value_row, code_row, column = values[feature], codes[feature], normals[1:, feature]
        middle, offset, unit = centre[feature], mean[feature], scale[feature]
        for i in range(len(value_row)):
            value_row[i] = column[i] * unit + middle
        for i in range(len(value_row)):
            code_row[i] = (value_row[i] - offset) / unit


@kernel(nogil=True)
def pick_levels(
    uniforms: Floats, features: Ints, first_level: Ints, cumulative_share: Floats, spread: Floats
) -> tuple[Ints, int]:
    """The level that each uniform stands for, and how many of those levels need a further draw."""
    levels = np.empty((len(features), uniforms.shape[1] - 1), np.int64)
    further = 0
    for slot in range(len(features)):
        first, stop = first_level[features[slot]], first_level[features[slot] + 1]
        picked, drawn = levels[slot], uniforms[slot, 1:]
        picked[:] = first
        if stop - first <= _FEW_LEVELS:  # counting vectorises, which beats a search
            for share in cumulative_share[first : stop - 1]:
                for i in range(len(picked)):
                    picked[i] += share <= drawn[i]
        else:
            shares = cumulative_share[first:stop]
            for i in range(len(picked)):
                picked[i] += np.searchsorted(shares, drawn[i], side="right")
        for level in picked:
            further += spread[np.uint64(level)] > 0
    return levels, further


@kernel(nogil=True)
def confine_to_bins(
    uniforms: Floats, levels: Ints, spread: Floats, mass_below: Floats, mass_within: Floats
) -> None:
    """Rescale each uniform, in place, to the stretch of the normal distribution that its bin covers."""
    used = np.uint64(0)
    for level in levels.ravel().view(np.uint64):
        if spread[level] > 0:
            uniforms[used] = mass_below[level] + uniforms[used] * mass_within[level]
            used += np.uint64(1)


@kernel(nogil=True)
def place_levels(
    levels: Ints,
    features: Ints,
    deviates: Floats,
    code: Floats,
    value: Floats,
    spread: Floats,
    values: Floats,
    codes: Floats,
) -> None:
    """Fill the rows of `values` and `codes` for `features`, using up `deviates` in order."""
    used = np.uint64(0)
    for slot in range(len(features)):
        value_row, code_row, picked = (
            values[features[slot]],
            codes[features[slot]],
            levels[slot].view(np.uint64),
        )
        for i in range(len(picked)):
            level = picked[i]
            code_row[i], value_row[i] = code[level], value[level]
            if spread[level] > 0:
                value_row[i] += deviates[used] * spread[level]
                used += np.uint64(1)
