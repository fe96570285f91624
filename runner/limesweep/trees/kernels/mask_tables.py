"""Build the tables that the mask kernel reads."""

import math

import numpy as np

from limesweep.compiling import kernel
from limesweep.records import Bools, Ints
from limesweep.trees.forest import NONE, Nodes, Trees
from limesweep.trees.kernels.masks import LINE_BYTES, MaskTables
from limesweep.vectors import LANES

_MAX_TABLE_BYTES = 64 << 20
_MASK_BITS = (16, 32, 64)


def build_tables(trees: Trees) -> MaskTables | None:
    """The mask kernel's tables for `trees`, or None if they are too large for masks or for memory."""
    nodes, bin_starts = trees.nodes, trees.bins.starts
    sizes = np.diff(trees.roots)
    bits = next((bits for bits in _MASK_BITS if sizes.max() < 2 * bits), None)
    if bits is None or trees.leaves.values.shape[1] > 1:
        return None
    lanes = LINE_BYTES * 8 // bits
    block_of, lane_of, sum_of = _arrange(trees.leaves.first_sums, lanes)
    shape = (len(sum_of), int(bin_starts[-1]))
    if np.prod(shape) * np.uint32().nbytes > _MAX_TABLE_BYTES:
        return None

    block, lane = np.repeat(block_of, sizes), np.repeat(lane_of, sizes)
    first_leaf = _first_leaves(nodes.left, nodes.right, trees.roots[:-1])
    is_leaf = (nodes.left == NONE) & (first_leaf != NONE)
    leaves = np.zeros((len(sum_of), lanes, bits), trees.leaves.values.dtype)
    leaves[block[is_leaf], lane[is_leaf], first_leaf[is_leaf]] = trees.leaves.values[is_leaf, 0]

    splits = np.flatnonzero((nodes.left != NONE) & (first_leaf != NONE))
    reads = np.zeros((len(sum_of), len(trees.bins.features)), bool)
    reads[block[splits], nodes.slot[splits]] = True
    # Neighbouring bins share a line unless one of the block's splits parts them. That keeps a block's
    # lines few enough for the fastest cache.
    new_line = np.zeros(shape, bool)
    new_line[:, bin_starts[:-1]] = new_line[:, bin_starts[1:] - 1] = reads
    _mark_boundaries(nodes, splits, block, bin_starts, new_line)
    line_bins = np.nonzero(new_line)[1].copy()
    if len(line_bins) * LINE_BYTES > _MAX_TABLE_BYTES:
        return None
    line_of = np.cumsum(new_line, dtype=np.uint32).reshape(shape) - np.uint32(1)

    lines = _full_lines(len(line_bins), bits)
    one, place = np.uint64(1), first_leaf.astype(np.uint64)
    left_leaves = ((one << place[nodes.right]) - (one << place)).astype(lines.dtype)
    _rule_out(nodes, splits, block, lane, left_leaves, bin_starts, line_of, line_bins, lines)
    slot_starts = np.append(0, np.cumsum(reads.sum(axis=1)))
    return MaskTables(
        lines, line_of * np.uint32(LANES), slot_starts, np.nonzero(reads)[1].copy(), leaves, sum_of
    )


def _arrange(tree_sums: Ints, lanes: int) -> tuple[Ints, Ints, Ints]:
    """Each tree's block and lane, and each block's sum. The trees of a sum keep their order."""
    block_of, lane_of = np.empty_like(tree_sums), np.empty_like(tree_sums)
    sum_of: list[int] = []
    for index in range(tree_sums.max() + 1):
        trees = np.flatnonzero(tree_sums == index)
        blocks, lane_of[trees] = np.divmod(np.arange(len(trees)), lanes)
        block_of[trees] = len(sum_of) + blocks
        sum_of += [index] * math.ceil(len(trees) / lanes)
    return block_of, lane_of, np.array(sum_of, np.int64)


def _first_leaves(left: np.ndarray, right: np.ndarray, roots: Ints) -> Ints:
    """For each node, how many of its tree's leaves lie to the left of all of its own.

    NONE for the nodes that XGBoost's pruning has cut off.
    """
    levels = []
    level = roots[left[roots] != NONE]  # the splits at one depth
    while len(level):
        levels.append(level)
        children = np.append(left[level], right[level])
        level = children[left[children] != NONE]
    leaf_count, first_leaf = np.ones(len(left), np.int64), np.full(len(left), NONE)
    first_leaf[roots] = 0
    for level in reversed(levels):
        leaf_count[level] = leaf_count[left[level]] + leaf_count[right[level]]
    for level in levels:
        first_leaf[left[level]] = first_leaf[level]
        first_leaf[right[level]] = first_leaf[level] + leaf_count[left[level]]
    return first_leaf


def _full_lines(count: int, bits: int) -> np.ndarray:
    """Lines with every bit set, aligned so that none straddles two cache lines."""
    buffer = np.full((count + 1) * LINE_BYTES, 0xFF, np.uint8)
    start = -buffer.ctypes.data % LINE_BYTES
    return buffer[start : start + count * LINE_BYTES].reshape(count, LINE_BYTES).view(f"uint{bits}")


@kernel(nogil=True)
def _mark_boundaries(nodes: Nodes, splits: Ints, block: Ints, bin_starts: Ints, new_line: Bools) -> None:
    """Mark in `new_line` (blocks, bins) each bin that a split treats unlike the bin before."""
    for node in splits:
        slot, offset = nodes.slot[node], nodes.set_offset[node]
        if nodes.start[node] != NONE:
            for at in (nodes.start[node], nodes.stop[node]):
                new_line[block[node], min(at, bin_starts[slot + 1] - 1)] = True
            continue
        for at in range(bin_starts[slot] + 1, bin_starts[slot + 1]):
            new_line[block[node], at] |= nodes.sets[offset + at] != nodes.sets[offset + at - 1]


@kernel(nogil=True)
def _rule_out(
    nodes: Nodes,
    splits: Ints,
    block: Ints,
    lane: Ints,
    left_leaves: np.ndarray,
    bin_starts: Ints,
    line_of: np.ndarray,
    line_bins: Ints,
    lines: np.ndarray,
) -> None:
    """Clear each split's `left_leaves` (nodes,) in the lines of the bins that go right."""
    for node in splits:
        first_bin, missing_bin = bin_starts[nodes.slot[node]], bin_starts[nodes.slot[node] + 1] - 1
        for line in range(line_of[block[node], first_bin], line_of[block[node], missing_bin] + 1):
            at = line_bins[line]
            if nodes.start[node] == NONE:
                left = nodes.sets[nodes.set_offset[node] + at]
            else:
                left = not nodes.start[node] <= at < nodes.stop[node]
            if not left:
                lines[line, lane[node]] &= ~left_leaves[node]
