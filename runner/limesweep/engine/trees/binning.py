"""Kernel: the bin of each value."""

import numpy as np
from numba import njit, uint64

from limesweep.engine.trees.forest import Bins
from limesweep.records import Floats


@njit(cache=True, nogil=True)
def find_bins(by_feature: Floats, bins: Bins, found: np.ndarray) -> None:
    """Fill `found` (slots, rows or more) from `by_feature` (features, rows). Spare rows get the first bin."""
    count, tops = by_feature.shape[1], bins.tops
    for slot in range(len(bins.features)):
        values, places = by_feature[bins.features[slot]], found[slot]
        missing_bin = bins.starts[slot + 1] - 1
        places[:] = bins.starts[slot]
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
