"""Kernel: the bin of each value, by a binary search without branches."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import uint64

from limesweep.compiling import kernel
from limesweep.records import Floats, Ints
from limesweep.trees.forest import Bins


class SearchTrees(NamedTuple):
    """Each slot's bin tops as a full binary tree: the root is at 1, and i has children 2i and 2i + 1.

    A step is then plain arithmetic. Halving a sorted array is a choice between two places, which
    LLVM compiles for many processors to a branch that is mispredicted half the time.

    Attributes:
        starts: (slots + 1,) Where each tree starts in `pivots`. Its length is a power of two.
        pivots: The nodes of all trees, end to end.
    """

    starts: Ints
    pivots: Floats


def build_search_trees(bins: Bins) -> SearchTrees:
    """Arrange the tops of `bins` for `find_bins`."""
    trees = [np.empty(0)]
    for start, stop in zip(bins.starts[:-1].tolist(), bins.starts[1:].tolist(), strict=True):
        tops = bins.tops[start : stop - 1]
        # Places beyond the last top repeat it, and no value is above inf.
        trees.append(tops.take(_sorted_places((len(tops) - 1).bit_length()), mode="clip"))
    return SearchTrees(np.cumsum([len(tree) for tree in trees], dtype=np.int64), np.concatenate(trees))


@cache
def _sorted_places(depth: int) -> Ints:
    """For each node of a full tree, its place in sorted order."""
    size = 1 << depth
    levels = (np.arange((size >> level + 1) - 1, size - 1, size >> level) for level in range(depth))
    return np.concatenate([[0], *levels])


@kernel(nogil=True)
def find_bins(by_feature: Floats, bins: Bins, search: SearchTrees, found: np.ndarray) -> None:
    """Find the bin of each value that some tree reads.

    Args:
        by_feature: (features, rows) The samples.
        bins: The bins to look in.
        search: Their tops, from `build_search_trees`.
        found: (slots, rows or more) Gets the bins. Spare rows get a valid one.
    """
    count = by_feature.shape[1]
    for slot in range(len(bins.features)):
        values, places = by_feature[bins.features[slot]], found[slot]
        pivots = search.pivots[search.starts[slot] : search.starts[slot + 1]]
        first_bin, missing_bin = bins.starts[slot], bins.starts[slot + 1] - 1
        places[:count] = 1
        places[count:] = first_bin
        # Each step is taken for all rows, so that none waits for another.
        level_start = 1
        while level_start < len(pivots):
            for row in range(count):
                place = uint64(places[row])
                places[row] = place + place + uint64(pivots[place] < values[row])
            level_start *= 2
        for row in range(count):
            places[row] = missing_bin if np.isnan(values[row]) else first_bin + places[row] - level_start
