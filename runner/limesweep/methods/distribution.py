"""What lime learned from the training data, as plain arrays that a worker can use without lime."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Floats, Ints


@dataclass(frozen=True)
class SamplingDistribution:
    """The distribution that samples are drawn from, under one discretizer.

    An indicator is a feature that the surrogate sees only as "like the row or not": a category, or a
    discretized number. It is drawn by picking one of its levels, which are the categories or bins
    seen in training. Any other feature is drawn from a normal distribution.
    """

    discretized: bool
    seeds_taken: int  # from the random state by the discretizer, before any sample
    indicator: NDArray[np.bool_]  # (features,)
    mean: Floats  # (features,)
    scale: Floats  # (features,)
    row_codes: Floats  # (rows, features) the rows to explain: a level's code, else the standardised value

    # The levels of all features, end to end.
    first_level: Ints  # (features + 1,)
    cumulative_share: Floats
    code: Floats
    value: Floats  # what the model gets or, where `spread` is above 0, the mean of a truncated normal
    spread: Floats
    mass_below: Floats  # the normal distribution's mass below the bin
    mass_within: Floats
