"""A tree ensemble in a form that owes nothing to the library that trained it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limesweep.records import Floats, Ints

Bools = NDArray[np.bool_]
Indices = NDArray[np.int32]
Reals = NDArray[np.floating]  # float32 or float64, whichever the library computes in

NONE = -1


class Link(IntEnum):
    """What turns the sums of leaves into outputs."""

    IDENTITY = 0
    SIGMOID = 1
    SOFTMAX = 2
    EXP = 3
    SOFTPLUS = 4
    SIGNED_SQUARE = 5


class Bins(NamedTuple):
    """Intervals of each feature within which no tree tells values apart.

    Only the features that some tree reads have a slot. Bins are numbered across all slots: slot s
    owns `starts[s]:starts[s + 1]`, in rising order, and the last of those is for NaN.
    """

    features: Ints  # (slots,) column of the samples
    starts: Ints  # (slots + 1,)
    tops: Floats  # (bins,) the largest value in the bin; each slot ends with inf, NaN


class Nodes(NamedTuple):
    """The nodes of all trees. A split is either a cut or a set of bins."""

    left: Indices  # (nodes,) NONE at a leaf
    right: Indices  # (nodes,)
    slot: Indices  # (nodes,)
    cut: Indices  # (nodes,) the last bin that goes left; NONE where the split is a set
    missing_left: Bools  # (nodes,) whether NaN goes left at a cut
    set_offset: Ints  # (nodes,) in a set, bin b goes left if `sets[set_offset + b]`
    sets: Bools


@dataclass(frozen=True)
class Forest:
    """Outputs are `link(scale * (base + the leaves reached, added in tree order) / divisor)`."""

    feature_count: int  # columns of the samples, after any transform
    bins: Bins
    nodes: Nodes
    roots: Ints  # (trees + 1,) tree t is the nodes `roots[t]:roots[t + 1]`, its root first
    values: Reals  # (nodes, width) what a leaf adds to `width` consecutive sums
    first_sums: Ints  # (trees,) the first of those sums
    base: Reals  # (sums,)
    divisor: float
    scale: float
    link: Link
    binary: bool  # the one output p is returned as [1 - p, p]
    transform: Callable[[Floats], Floats] | None = None  # applied to the samples first
