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
    """

    discretized: bool
    seeds_taken: int  # from the random state by the discretizer, before any sample
    indicator: Bools  # (features,)
    mean: Floats  # (features,)
    scale: Floats  # (features,)
    bin_counts: Ints  # (features,) 0 unless it is a discretized number
    bin_tops: Floats  # (features, most bins - 1) where each bin but the last ends, and then infinity

    # The levels of all features, end to end.
    first_level: Ints  # (features + 1,)
    cumulative_share: Floats
    code: Floats
    value: Floats  # what the model gets or, where `spread` is above 0, the mean of a truncated normal
    mended_value: Floats  # the same, but for a bin whose ends are equal: its value, where lime gives 0
    spread: Floats
    mass_below: Floats  # the normal distribution's mass below the bin
    mass_within: Floats

    def codes(self, rows: Floats) -> Floats:
        """Rows as the surrogate compares them: a level's code, else the standardised value.

        A missing number has the bin after the last, or else stands at the mean.
        """
        gaps = np.isnan(rows)
        if not self.discretized:
            return np.where(gaps, 0.0, (rows - self.mean) / self.scale)
        bins = (rows[:, :, None] > self.bin_tops).sum(axis=2)
        return np.where(self.bin_counts > 0, np.where(gaps, self.bin_counts, bins), rows)
