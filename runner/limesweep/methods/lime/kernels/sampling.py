"""Turning random numbers into samples. Arrays are (features, samples), without sample 0.

Nothing here may fuse or reorder arithmetic: the model has to get the values that lime would give it.
"""

import numpy as np

from limesweep.compiling import kernel
from limesweep.methods.levels import find_levels
from limesweep.records import Floats, Ints


@kernel(nogil=True, error_model="numpy")
def spread_normals(
    normals: Floats, centre: Floats, mean: Floats, scale: Floats, values: Floats, codes: Floats
) -> None:
    """Turn standard normals into samples.

    Args:
        normals: (samples + 1, features) As lime draws them.
        centre: (features,) The values around which samples are drawn.
        mean: (features,) The training means.
        scale: (features,) The standard deviations.
        values: Gets the samples.
        codes: Gets them standardised.
    """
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
    """The level that each uniform stands for, and how many of those levels need a further draw.

    Args:
        uniforms: (indicators, samples + 1) As lime draws them.
        features: (indicators,) The indicators' numbers among all features.
        first_level: The SamplingDistribution's.
        cumulative_share: The SamplingDistribution's.
        spread: The SamplingDistribution's.
    """
    levels = np.empty((len(features), uniforms.shape[1] - 1), np.int64)
    further = 0
    for slot in range(len(features)):
        first, stop = first_level[features[slot]], first_level[features[slot] + 1]
        picked = levels[slot]
        find_levels(cumulative_share[first : stop - 1], uniforms[slot, 1:], first, picked)
        for level in picked:
            further += spread[np.uint64(level)] > 0
    return levels, further


@kernel(nogil=True)
def confine_to_bins(
    uniforms: Floats, levels: Ints, spread: Floats, mass_below: Floats, mass_within: Floats
) -> None:
    """Rescale uniforms, in place, to the stretch of the normal distribution that their bins cover.

    Args:
        uniforms: One for each of `levels` that has a spread, in order.
        levels: (indicators, samples) From `pick_levels`.
        spread: The SamplingDistribution's.
        mass_below: The SamplingDistribution's.
        mass_within: The SamplingDistribution's.
    """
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
    """Turn levels into samples.

    Args:
        levels: (indicators, samples) From `pick_levels`.
        features: (indicators,) The lines of `values` and `codes` to fill.
        deviates: A truncated standard normal for each of `levels` that has a spread, in order.
        code: The SamplingDistribution's.
        value: The SamplingDistribution's.
        spread: The SamplingDistribution's.
        values: Gets the samples.
        codes: Gets their levels' codes.
    """
    used = np.uint64(0)
    for slot in range(len(features)):
        value_row, code_row = values[features[slot]], codes[features[slot]]
        picked = levels[slot].view(np.uint64)
        for i in range(len(picked)):
            level = picked[i]
            code_row[i], value_row[i] = code[level], value[level]
            if spread[level] > 0:
                value_row[i] += deviates[used] * spread[level]
                used += np.uint64(1)
