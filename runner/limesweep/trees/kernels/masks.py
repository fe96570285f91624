"""Kernel: score small trees by table look-ups, after QuickScorer (Lucchese et al., 2015).

A mask has a bit for each leaf of a tree, left to right. A value's bin rules out the left side of every
split at which it goes right; the lowest bit that survives all features is the leaf. The masks of a
block of trees fill one line of LINE_BYTES, so one vector AND serves them all.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.np.unsafe.ndarray import to_fixed_tuple

from limesweep.compiling import kernel
from limesweep.records import Ints
from limesweep.trees.forest import Reals
from limesweep.vectors import LANES, load, repeat, store

LINE_BYTES = 8 * LANES  # one vector of words
ROW_GROUP = 8  # rows in flight at once, to hide the latency of loads and additions


class MaskTables(NamedTuple):
    """Trees in blocks of `lanes`, as many as have room in a line.

    Attributes:
        lines: (lines, lanes) Unsigned masks, aligned to LINE_BYTES.
        line_of: (blocks, bins) Where a bin's line starts in `lines`, in words of 64 bits.
        slot_starts: (blocks + 1,) Block b reads `slots[slot_starts[b]:slot_starts[b + 1]]`.
        slots: The slots of all blocks, end to end.
        leaves: (blocks, lanes, bits in a mask) The leaves' values.
        sum_of: (blocks,) The sum to which a block's trees add.
    """

    lines: np.ndarray
    line_of: np.ndarray
    slot_starts: Ints
    slots: Ints
    leaves: Reals
    sum_of: Ints


@kernel(nogil=True)
def add_by_masks(found: np.ndarray, tables: MaskTables, sums: Reals) -> None:
    """Add the leaves that each row reaches to its sums.

    Args:
        found: (slots, rows) The rows' bins. The number of rows is a multiple of ROW_GROUP.
        tables: The trees.
        sums: (sums, rows) Is added to.
    """
    lines = tables.lines.view(np.uint64).reshape(1, -1)
    words = np.empty((ROW_GROUP, LANES), np.uint64)
    reachable = words.view(tables.lines.dtype)
    for block in range(len(tables.sum_of)):
        slots = tables.slots[tables.slot_starts[block] : tables.slot_starts[block + 1]]
        line_of, leaves, totals = tables.line_of[block], tables.leaves[block], sums[tables.sum_of[block]]
        for row in range(0, found.shape[1], ROW_GROUP):
            _intersect(lines, line_of, found, slots, uint64(row), words)
            _add_leaves(reachable, leaves, totals, uint64(row))


@njit(inline="always")
def _intersect(
    lines: np.ndarray, line_of: np.ndarray, found: np.ndarray, slots: Ints, row: int, words: np.ndarray
) -> None:
    """Fill `words` with the AND of each row's lines, for a group of rows. Named masks stay in registers."""
    m0 = m1 = m2 = m3 = m4 = m5 = m6 = m7 = repeat(~uint64(0))
    for i in range(len(slots)):
        slot = uint64(slots[i])
        m0 = m0 & load(lines, 0, line_of[found[slot, row]])
        m1 = m1 & load(lines, 0, line_of[found[slot, row + uint64(1)]])
        m2 = m2 & load(lines, 0, line_of[found[slot, row + uint64(2)]])
        m3 = m3 & load(lines, 0, line_of[found[slot, row + uint64(3)]])
        m4 = m4 & load(lines, 0, line_of[found[slot, row + uint64(4)]])
        m5 = m5 & load(lines, 0, line_of[found[slot, row + uint64(5)]])
        m6 = m6 & load(lines, 0, line_of[found[slot, row + uint64(6)]])
        m7 = m7 & load(lines, 0, line_of[found[slot, row + uint64(7)]])
    for place, mask in enumerate((m0, m1, m2, m3, m4, m5, m6, m7)):
        store(words, place, 0, mask)


@njit(inline="always")
def _add_leaves(reachable: np.ndarray, leaves: Reals, totals: Reals, row: int) -> None:
    """Add each tree's lowest reachable leaf, tree after tree, which is the libraries' order of addition."""
    t0, t1, t2, t3, t4, t5, t6, t7 = to_fixed_tuple(totals[row:], ROW_GROUP)
    for lane in range(LINE_BYTES * 8 // np.iinfo(reachable.dtype).bits):
        t0 += leaves[lane, trailing_zeros(reachable[0, lane])]
        t1 += leaves[lane, trailing_zeros(reachable[1, lane])]
        t2 += leaves[lane, trailing_zeros(reachable[2, lane])]
        t3 += leaves[lane, trailing_zeros(reachable[3, lane])]
        t4 += leaves[lane, trailing_zeros(reachable[4, lane])]
        t5 += leaves[lane, trailing_zeros(reachable[5, lane])]
        t6 += leaves[lane, trailing_zeros(reachable[6, lane])]
        t7 += leaves[lane, trailing_zeros(reachable[7, lane])]
    for place, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7)):
        totals[row + uint64(place)] = total
