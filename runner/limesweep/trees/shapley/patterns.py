"""Kernel: each row's pattern at a term, which has a bit for each feature that keeps the row off its path."""

import numpy as np
from numba import njit, uint32, uint64

from limesweep.records import Ints
from limesweep.trees.forest import NONE, Nodes
from limesweep.trees.shapley.terms import Terms

# For parts of a kernel that allocate nothing. Counting references to their arrays would outlast their work.
step = njit(_nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, which scatters keys evenly


@step
def descend(found: np.ndarray, nodes: Nodes, terms: Terms, term: int, stack: np.ndarray) -> int:
    """Find the patterns of a term, and return the row of `stack` that holds them. Take the terms in order.

    Args:
        found: (slots, rows) The rows' bins.
        nodes: The splits.
        terms: All terms.
        term: The number of this one.
        stack: (levels, rows) The patterns of the nodes that are yet to be visited.
    """
    node, count = terms.split[term], uint64(found.shape[1])
    here = uint64(max(terms.level[term], 0))
    below, slot = here + uint64(1), uint64(nodes.slot[node])
    if terms.level[term] == NONE:
        for row in range(count):
            stack[0, row] = 0
    bit = uint32(1 << terms.place[term])
    if_left = bit if terms.first[term] == nodes.right[node] else uint32(0)
    if_right = uint32(bit ^ if_left)
    if nodes.start[node] == NONE:
        offset = nodes.set_offset[node]
        for row in range(count):
            before, goes_left = stack[here, row], nodes.sets[uint64(offset + found[slot, row])]
            failed = if_right ^ (bit * goes_left)
            stack[here, row], stack[below, row] = before | (failed ^ bit), before | failed
    else:
        start, width = uint32(nodes.start[node]), uint32(nodes.stop[node] - nodes.start[node])
        for row in range(count):
            before, goes_right = stack[here, row], uint32(found[slot, row] - start) < width
            failed = if_right if goes_right else if_left
            stack[here, row], stack[below, row] = before | (failed ^ bit), before | failed
    return max(int(terms.level[term]), 0) + 1


@step
def find_distinct(patterns: np.ndarray, buckets: Ints, distinct: np.ndarray, numbers: np.ndarray) -> int:
    """Fill `distinct` with the different `patterns` and `numbers` with each row's, and return how many.

    `buckets` is a hash table of over twice as many places. It holds -1 throughout, before and after.
    """
    count, size = 0, uint64(len(buckets))
    for row in range(len(patterns)):
        pattern = patterns[row]
        at = uint64(uint32(pattern * _GOLDEN)) * size >> uint64(32)
        while buckets[at] != NONE and distinct[buckets[at]] != pattern:
            at = (at or size) - uint64(1)
        if buckets[at] == NONE:
            buckets[at], distinct[count] = count, pattern
            count += 1
        numbers[row] = buckets[at]
    for at in range(size):
        buckets[at] = NONE
    return count
