"""Kernel: the bin of each value."""

import numpy as np
from numba import njit, uint64

from limesweep.engine.trees.forest import Bins
from limesweep.records import Floats


@njit(cache=True, nogil=True)
def find_bins(by_feature: Floats, first: int, count: int, bins: Bins, found: np.ndarray) -> None:
    """Fill `found` (slots, count or more) for `count` rows of `by_feature` (features, rows) from `first`."""
    tops = bins.tops
    for slot in range(len(bins.features)):
        values, places = by_feature[bins.features[slot], first : first + count], found[slot]
        missing_bin = bins.starts[slot + 1] - 1
        places[:count] = bins.starts[slot]
        # Each step of the binary search is taken for all rows, so none waits for another or branches.
        remaining = missing_bin - bins.starts[slot]
        while remaining > 1:
            half = uint64(remaining // 2)
            for row in range(count):
                place = uint64(places[row])
                places[row] = place + half * uint64(tops[place + half - uint64(1)] < values[row])
            remaining -= remaining // 2
        for row in range(count):
            if np.isnan(values[row]):
                places[row] = missing_bin
