"""Kernel: score trees of any size by sending the whole list of rows down each of them.

A split divides its list in one pass without branches. Rows don't wait for each other, none takes more
steps than its own leaf is deep, and each node is read once however large the forest.
"""

import numpy as np
from numba import uint64

from limesweep.compiling import kernel
from limesweep.records import Ints
from limesweep.trees.forest import NONE, Nodes, Reals


@kernel(nogil=True)
def add_by_partition(
    found: np.ndarray,
    nodes: Nodes,
    roots: Ints,
    values: Reals,
    first_sums: Ints,
    sums: Reals,
) -> None:
    """Add the leaves that each row reaches to its sums.

    Args:
        found: (slots, rows) The rows' bins.
        nodes: The nodes of all trees.
        roots: (trees + 1,) Each tree's first node.
        values: (nodes, width) What a leaf adds to `width` consecutive sums.
        first_sums: (trees,) The first of those sums.
        sums: (sums, rows) Is added to.
    """
    count, one = found.shape[1], uint64(1)
    # A split reads its rows from one half of `lists` and writes them to the same places in the other.
    lists = np.empty(2 * count, np.uint32)
    # A stack of (node, start, stop). Waiting lists are disjoint and not empty, so there are at most `count`.
    waiting = np.empty((count + 1, 3), np.int64)
    for tree in range(len(first_sums)):
        for row in range(count):
            lists[row] = row
        waiting[0, 0], waiting[0, 1], waiting[0, 2] = roots[tree], 0, count
        depth = 1
        while depth:
            depth -= 1
            node, start, stop = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            if nodes.left[node] == NONE:
                for place in range(values.shape[1]):
                    value, target = values[node, place], uint64(first_sums[tree] + place)
                    if value != 0:
                        for at in range(uint64(start), uint64(stop)):
                            sums[target, lists[at]] += value
                continue

            shift = count if start < count else -count
            low, high = uint64(start + shift), uint64(stop + shift - 1)
            slot = uint64(nodes.slot[node])
            if nodes.start[node] == NONE:
                offset = nodes.set_offset[node]
                for at in range(uint64(start), uint64(stop)):
                    listed = lists[at]
                    left = uint64(nodes.sets[uint64(offset + found[slot, listed])])
                    lists[low] = lists[high] = listed
                    low, high = low + left, high + left - one
            else:
                # One unsigned comparison tests both ends of the range.
                first_right = uint64(nodes.start[node])
                right_count = uint64(nodes.stop[node]) - first_right
                for at in range(uint64(start), uint64(stop)):
                    listed = lists[at]
                    right = uint64(uint64(found[slot, listed]) - first_right < right_count)
                    lists[low] = lists[high] = listed
                    low, high = low + one - right, high - right

            # Both sides are written, and an empty one is overwritten. That saves two branches.
            start, middle, stop = start + shift, np.int64(low), stop + shift
            waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = nodes.right[node], middle, stop
            depth += middle < stop
            waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = nodes.left[node], start, middle
            depth += start < middle
