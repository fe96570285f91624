"""Kernel: score small trees by table look-ups, after QuickScorer (Lucchese et al., 2015).

A mask has a bit for each leaf of a tree, left to right. A value's bin rules out the left side of every
split at which it goes right; the lowest bit that survives all features is the leaf. The masks of a
block of trees fill one line of LINE_BYTES, so one vector AND serves them all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from limesweep.compiling import kernel
from limesweep.records import Ints
from limesweep.trees.forest import Reals

LINE_BYTES = 64
ROW_GROUP = 8  # rows in flight at once, to hide the latency of loads and additions

Generated = tuple[Any, Callable[..., Any]]  # an intrinsic's signature and code generator


class MaskTables(NamedTuple):
    """Trees in blocks of `lanes`, as many as have room in a line."""

    lines: np.ndarray  # (lines, lanes) unsigned masks, aligned to LINE_BYTES
    line_of: np.ndarray  # (blocks, bins) uint32: where a bin's line starts in `lines`, in masks
    slot_starts: Ints  # (blocks + 1,) block b reads `slots[slot_starts[b]:slot_starts[b + 1]]`
    slots: Ints
    leaves: Reals  # (blocks, lanes, bits in a mask)
    sum_of: Ints  # (blocks,) the sum to which a block's trees add


@kernel(nogil=True)
def add_by_masks(found: np.ndarray, tables: MaskTables, sums: Reals) -> None:
    """Add each row's leaves to `sums` (sums, rows), given `found` bins (slots, rows).

    The number of rows is a multiple of ROW_GROUP.
    """
    rows = found.shape[1]
    lines = tables.lines
    reachable = np.empty((ROW_GROUP, lines.shape[1]), lines.dtype)
    for block in range(len(tables.sum_of)):
        slot_offsets = tables.slots[tables.slot_starts[block] : tables.slot_starts[block + 1]] * rows
        line_of, leaves, totals = tables.line_of[block], tables.leaves[block], sums[tables.sum_of[block]]
        for row in range(0, rows, ROW_GROUP):
            _intersect(lines, line_of, found, slot_offsets, row, reachable)
            _add_leaves(reachable, leaves, totals, row)


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _at(builder: Any, pointer: Any, offset: Any) -> Any:
    """`pointer + offset`, for an unsigned or Python offset."""
    wide = ir.IntType(64)
    return builder.gep(pointer, [wide(offset) if isinstance(offset, int) else builder.zext(offset, wide)])


@intrinsic
def _intersect(
    _: Any, lines: Any, line_of: Any, found: Any, slot_offsets: Any, row: Any, reachable: Any
) -> Generated:
    """`reachable[r] = AND of lines.flat[line_of[found.flat[offset + row + r]]:] over slot_offsets`.

    numba has no vector type. LLVM's keeps the lines in whatever registers the processor has.
    """
    line = ir.VectorType(ir.IntType(64), LINE_BYTES // 8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lines, line_of, found, slot_offsets, row, reachable = _arrays(context, builder, signature, arguments)
        masks = [cgutils.alloca_once_value(builder, line([-1] * line.count)) for _ in range(ROW_GROUP)]
        first = _at(builder, found.data, row)
        with cgutils.for_range(builder, slot_offsets.nitems) as loop:
            bins = _at(builder, first, builder.load(_at(builder, slot_offsets.data, loop.index)))
            for place, mask in enumerate(masks):
                start = builder.load(_at(builder, line_of.data, builder.load(_at(builder, bins, place))))
                allowed = builder.load(
                    builder.bitcast(_at(builder, lines.data, start), line.as_pointer()), align=8
                )
                builder.store(builder.and_(builder.load(mask), allowed), mask)
        results = builder.bitcast(reachable.data, line.as_pointer())
        for place, mask in enumerate(masks):
            builder.store(builder.load(mask), _at(builder, results, place), align=8)

    return types.void(lines, line_of, found, slot_offsets, row, reachable), generate


@intrinsic
def _add_leaves(_: Any, reachable: Any, leaves: Any, totals: Any, row: Any) -> Generated:
    """`totals[row + r] += leaves[lane, lowest bit of reachable[r, lane]]`, lane after lane.

    That is the libraries' order of addition. Written here because the number of lanes is then a constant.
    """
    bits = reachable.dtype.bitwidth
    lanes = LINE_BYTES * 8 // bits

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reachable, leaves, totals, row = _arrays(context, builder, signature, arguments)
        targets = [_at(builder, _at(builder, totals.data, row), place) for place in range(ROW_GROUP)]
        running = [cgutils.alloca_once_value(builder, builder.load(target)) for target in targets]
        wide = ir.IntType(64)
        with cgutils.for_range(builder, wide(lanes)) as loop:
            masks = _at(builder, reachable.data, loop.index)
            values = _at(builder, leaves.data, builder.mul(loop.index, wide(bits)))
            for place, total in enumerate(running):
                # A tree's last leaf is never ruled out, so no mask is 0.
                leaf = builder.cttz(builder.load(_at(builder, masks, place * lanes)), cgutils.true_bit)
                builder.store(
                    builder.fadd(builder.load(total), builder.load(_at(builder, values, leaf))), total
                )
        for total, target in zip(running, targets, strict=True):
            builder.store(builder.load(total), target)

    return types.void(reachable, leaves, totals, row), generate
