"""What lime learned from the training data, as plain arrays that a worker can use without lime."""

from dataclasses import dataclass

import numpy as np

from limesweep.records import Bools, Floats, Ints


@dataclass(frozen=True)
class SamplingDistribution:
    """The distribution that samples are drawn from, under one discretizer.

    An indicator is a feature that the surrogate sees only as "like the row or not": a category, or a
    discretized number. It is drawn by picking one of its levels, which are the categories or bins
    seen in training. Any other feature is drawn from a normal distribution.

    Attributes:
        discretized: Whether numbers are cut into bins.
        seeds_taken: How many the discretizer takes from the random state, before any sample.
        indicator: (features,) Whether the feature is an indicator.
        mean: (features,) The training mean, or 0 for an indicator.
        scale: (features,) The standard deviation, or 1 for an indicator.
        bin_counts: (features,) The number of bins. It is 0 unless the feature is a discretized number.
        bin_tops: (features, most bins - 1) Where each bin but the last ends, and then infinity.
        first_level: (features + 1,) Where each feature's levels start in the arrays that follow.
        cumulative_share: (levels,) The share of training rows in this level and the feature's earlier ones.
        code: (levels,) The category, or the number of the bin.
        value: (levels,) What the model gets or, where `spread` is above 0, a truncated normal's mean.
        mended_value: (levels,) The same, but a bin whose ends are equal has its value, where lime has 0.
        spread: (levels,) The normal's standard deviation.
        mass_below: (levels,) The normal's mass below the bin.
        mass_within: (levels,) Its mass within the bin.
    """

    discretized: bool
    seeds_taken: int
    indicator: Bools
    mean: Floats
    scale: Floats
    bin_counts: Ints
    bin_tops: Floats
    first_level: Ints
    cumulative_share: Floats
    code: Floats
    value: Floats
    mended_value: Floats
    spread: Floats
    mass_below: Floats
    mass_within: Floats

    def codes(self, rows: Floats) -> Floats:
        """`rows` as the surrogate compares them: a level's code, else the standardised value.

        A missing number has the bin after the last, or else stands at the mean.
        """
        gaps = np.isnan(rows)
        if not self.discretized:
            return np.where(gaps, 0.0, (rows - self.mean) / self.scale)
        bins = (rows[:, :, None] > self.bin_tops).sum(axis=2)
        return np.where(self.bin_counts > 0, np.where(gaps, self.bin_counts, bins), rows)
